"""
The membership workload through leaklab and SACRO-ML in turn, as whole processes.

    PEER_PYTHON=/path/to/python python benchmarks/peers.py

Location from $LEAKLAB_DATA; 2,000 members and non-members; MLP 446-128-30 for 30 epochs; online
LiRA with 64 shadows. Each figure is the median over three seeds.
"""

import json
import os
import shutil
import statistics
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from processes import measure, timed

from leaklab.conf.schema import Options
from leaklab.data.named.location import Location

WORKLOAD = (
    "dataset=location split.members=2000 target.epochs=30 target.batch_size=64 "
    "adversary=lira shadows.count=64"
)
FIGURES = ("auc", "tpr_at_fpr_0.01")


def main() -> None:
    archive = Location.sources[0].fetch(Options().data_folder / Location.folder).absolute()
    peer, rows = os.environ.get("PEER_PYTHON"), defaultdict(list)
    if not peer:
        print("Set PEER_PYTHON to a Python with sacroml to time it too.", file=sys.stderr)
    for seed in range(3):
        for precision in ("float32", "bfloat16"):
            job = measure(f"{WORKLOAD} seed={seed} precision={precision}")
            power = map(job.result["attacks"]["lira"].get, FIGURES)
            rows[f"leaklab, {precision}"].append((job.seconds, job.memory, *power))
        if peer:
            with tempfile.TemporaryDirectory() as folder:
                script = shutil.copy(Path(__file__).with_name("sacroml_workload.py"), folder)
                job = timed([peer, script, str(archive), str(seed)], folder)
            power = map(json.loads(job.output.splitlines()[-1]).get, FIGURES)
            rows["SACRO-ML"].append((job.seconds, job.memory, *power))
    medians = {
        name: [*map(statistics.median, zip(*runs, strict=True))] for name, runs in rows.items()
    }
    for name, (seconds, memory, auc, tpr) in medians.items():
        ratio = f"  {medians['SACRO-ML'][0] / seconds:.1f}×" if peer else ""
        print(
            f"{name:18}{seconds:6.1f} s {memory / 1e9:5.2f} GB  AUC {auc:.3f}  TPR {tpr:.3f}{ratio}"
        )


if __name__ == "__main__":
    main()
