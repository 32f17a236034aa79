"""
CPU time and memory to read and encode a CSV file, in a process of its own.

    python benchmarks/tables.py [ROWS …]

The file is synthetic, and shaped like the Adult census: 6 columns of numbers and 8 of text.
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

CATEGORIES = (9, 16, 7, 15, 6, 5, 2, 42)


def write_table(path: Path, rows: int) -> None:
    rng = np.random.default_rng(0)
    numbers = {f"number{n}": rng.integers(top, size=rows) for n, top in enumerate([90] * 4)}
    numbers |= {"weight": rng.integers(10**6, size=rows), "score": rng.random(rows).round(4)}
    texts = {
        f"text{n}": np.char.add("Kind-of ", rng.integers(count, size=rows).astype(str))
        for n, count in enumerate(CATEGORIES)
    }
    roles = {"label": rng.choice(["no", "yes"], rows), "trained": rng.integers(2, size=rows)}
    pd.DataFrame(numbers | texts | roles).to_csv(path, index=False)


def peak_megabytes() -> float:
    """The kernel's own counter is inherited from the parent, which made the table."""
    status = Path("/proc/self/status")
    if status.exists():
        return int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def read(path: Path) -> None:
    from leaklab.data.user.dataset import UserFile

    before, start = peak_megabytes(), time.process_time()
    inputs = UserFile(path=path, label="label", member="trained").load(Path()).records.inputs
    print(
        f"{len(inputs):,} rows, {path.stat().st_size / 1e6:.0f} MB: "
        f"{time.process_time() - start:.2f} s of CPU, {peak_megabytes() - before:.0f} MB beside "
        f"{before:.0f} MB of libraries; the encoded matrix is {inputs.nbytes / 1e6:.0f} MB"
    )


def main() -> None:
    if sys.argv[1:2] == ["--read"]:
        read(Path(sys.argv[2]))
        return
    for rows in map(int, sys.argv[1:] or (500_000, 5_000_000)):
        with tempfile.TemporaryDirectory() as folder:
            write_table(path := Path(folder, "table.csv"), rows)
            subprocess.run([sys.executable, __file__, "--read", str(path)], check=True)


if __name__ == "__main__":
    main()
