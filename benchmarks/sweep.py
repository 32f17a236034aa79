"""
What a job of a sweep costs when its models are cached, and whether memory grows.

    python benchmarks/sweep.py [ARGUMENT …]

It runs sweeps of 20 and of 200 jobs that differ only in the policy, as whole processes with the
upload and the summary. Overhead is all of a job's time but its attacks' own.
"""

import json
import sys
import tempfile
from pathlib import Path

from processes import LEAKLAB, timed


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        command = [LEAKLAB, "cache_dir=cache", "tracking.uri=sqlite:///mlflow.db", *sys.argv[1:]]
        timed(command, folder)
        for jobs in (20, 200):
            limits = ",".join(f"{0.05 + job / 1000:.3f}" for job in range(jobs))
            sweep = timed(
                [*command, f"policy.max_tpr={limits}", f"output_dir={jobs}", "-m"], folder
            )
            results = [
                json.loads(f.read_text()) for f in Path(folder).glob(f"{jobs}/*/result.json")
            ]
            assert [result["models_trained"] for result in results] == [0] * jobs
            attacks = sum(a["seconds"] for result in results for a in result["attacks"].values())
            overhead = (sweep.seconds - attacks) / jobs
            print(
                f"{jobs} jobs: {sweep}; each {overhead:.2f} s, and {attacks / jobs:.2f} s attacking"
            )


if __name__ == "__main__":
    main()
