"""Timing whole processes, each with an empty cache and a new store."""

import json
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import psutil

LEAKLAB = str(Path(sys.executable).with_name("leaklab"))


@dataclass(frozen=True)
class Measured:
    """`memory` is the peak over time of all its processes together, with shared pages once."""

    seconds: float
    memory: float
    output: str
    result: Any = None

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.memory / 1e9:.2f} GB"


def memory_of(pid: int) -> int:
    total = 0
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        for one in [process, *process.children(recursive=True)]:
            with suppress(psutil.Error):
                total += one.memory_full_info().pss
    return total


def timed(command: Sequence[str], folder: str | Path) -> Measured:
    with tempfile.TemporaryFile("w+") as log:
        start, peak = time.perf_counter(), 0
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        while process.poll() is None:
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.5)
            peak = max(peak, memory_of(process.pid))
        seconds = time.perf_counter() - start
        log.seek(0)
        output = log.read()
    if process.returncode:
        raise RuntimeError(f"{shlex.join(command)} failed:\n{output}")
    return Measured(seconds, peak, output)


def measure(arguments: str) -> Measured:
    with tempfile.TemporaryDirectory() as folder:
        places = ["output_dir=out", "cache_dir=cache", "tracking.uri=sqlite:///mlflow.db"]
        job = timed([LEAKLAB, *shlex.split(arguments), *places], folder)
        return replace(job, result=json.loads(Path(folder, "out/result.json").read_text()))
