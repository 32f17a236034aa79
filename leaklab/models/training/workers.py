"""Running independent tasks with one thread each, on all cores."""

import ctypes
import multiprocessing
import os
import pickle
import platform
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, MutableSequence, Sequence
from concurrent.futures import FIRST_EXCEPTION, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import Any

import joblib
import torch
from threadpoolctl import ThreadpoolController

from leaklab.errors import TrainingError
from leaklab.processes import end_with, is_joblib_worker

Progress = Callable[[float], None]
"""Receives the share of the work that is done."""


@dataclass(frozen=True)
class WorkItem:
    """One piece of work for `run_all`. `weight` is its size beside the others."""

    run: Callable[[Progress], Any]
    device_type: str = "cpu"
    weight: float = 1.0
    survives_a_fork: bool = True
    threads: int = 1


def ignore_progress(share: float) -> None:
    """A `Progress` that shows nothing."""
    pass


def cores() -> int:
    """The cores that this job may use, given affinity, quotas, `LOKY_MAX_CPU_COUNT` and SLURM."""
    shares = ["SLURM_CPUS_PER_TASK"]
    if is_joblib_worker():
        shares.append("OMP_NUM_THREADS")  # joblib divides the cores among its workers by this.
    given = (os.environ.get(name, "") for name in shares)
    return min([joblib.cpu_count(), *(int(value) for value in given if value.isdigit())]) or 1


def run_all(tasks: Sequence[WorkItem], progress: Progress = ignore_progress) -> list[Any]:
    """
    The tasks' results, in order.

    A task has its own number of threads wherever it runs, usually one, because that number changes
    the order of sums, and so the trained weights.
    """
    done: Any = multiprocessing.RawArray("d", len(tasks))
    total = sum(task.weight for task in tasks)

    def report() -> None:
        progress(sum(task.weight * share for task, share in zip(tasks, done, strict=True)) / total)

    def advance(index: int, share: float) -> None:
        done[index] = share
        report()

    workers = min(cores() // max((task.threads for task in tasks), default=1), len(tasks))
    results: Iterator[Any]
    if workers < 2 or any(task.device_type != "cpu" for task in tasks):
        results = (_run(task, partial(advance, index)) for index, task in enumerate(tasks))
    elif _can_fork() and all(task.survives_a_fork for task in tasks):
        results = iter(_run_forked(tasks, workers, done, report))
    else:
        pool = joblib.Parallel(workers, return_as="generator")
        results = pool(joblib.delayed(_run_spawned)(task, os.getpid()) for task in tasks)
    collected = []
    for index, result in enumerate(results):
        collected.append(result)
        advance(index, 1.0)
    return collected


def _can_fork() -> bool:
    """Forking spares each worker seconds of imports, but neither CUDA nor macOS survives it."""
    return sys.platform == "linux" and torch.accelerator.device_count() == 0


def _thread_pools() -> ThreadpoolController:
    """A library imported later brings its own pool, which would hang in a forked worker."""
    return _pools_after(len(sys.modules))


@lru_cache(maxsize=1)
def _pools_after(imports: int) -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep torch, BLAS and OpenMP to one thread within this block."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with _thread_pools().limit(limits=1):
            yield
    finally:
        torch.set_num_threads(threads)


@cache
def _reuse_freed_memory() -> None:
    """By default glibc returns each step's tensors to the kernel, and faults them in again."""
    if sys.platform == "linux" and platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, 256 << 20)
        mallopt(mmap_threshold, 32 << 20)


def _run(task: WorkItem, progress: Progress) -> Any:
    _reuse_freed_memory()
    with one_thread():
        torch.set_num_threads(task.threads)
        return task.run(progress)


def _run_spawned(task: WorkItem, parent_id: int) -> Any:
    if os.getpid() != parent_id:
        end_with(parent_id)
    return _run(task, ignore_progress)


def _stop_openmp_threads() -> None:
    """A forked worker that asks OpenMP for threads would wait for ever for the parent's."""
    soft_pause = 1
    for pool in _thread_pools().select(user_api="openmp").lib_controllers:
        if pause := getattr(pool.dynlib, "omp_pause_resource_all", None):
            pause(soft_pause)


_inherited: tuple[Sequence[WorkItem], MutableSequence[float]]


def _start_worker(
    tasks: Sequence[WorkItem], done: MutableSequence[float], lifeline: tuple[int, int]
) -> None:
    global _inherited
    _inherited = tasks, done
    # The parent alone answers Ctrl-C and a scheduler's warnings.
    for number in (signal.SIGINT, signal.SIGUSR1, signal.SIGUSR2):
        signal.signal(number, signal.SIG_IGN)
    os.close(lifeline[1])

    def die_with_parent() -> None:
        os.read(lifeline[0], 1)
        os._exit(1)

    threading.Thread(target=die_with_parent, daemon=True).start()


def _run_inherited(index: int) -> bytes:
    tasks, done = _inherited
    result = _run(tasks[index], partial(done.__setitem__, index))
    done[index] = 1.0
    # The pool's own pickler would pass one file descriptor per tensor, and run out of them.
    return pickle.dumps(result)


def _run_forked(
    tasks: Sequence[WorkItem],
    workers: int,
    done: MutableSequence[float],
    report: Callable[[], None],
) -> list[Any]:
    # Workers exit as soon as this pipe closes, even if this process is killed.
    lifeline = os.pipe()
    _stop_openmp_threads()
    context = multiprocessing.get_context("fork")
    pool = ProcessPoolExecutor(workers, context, _start_worker, (tasks, done, lifeline))
    try:
        heaviest_first = sorted(range(len(tasks)), key=lambda index: -tasks[index].weight)
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            futures = {index: pool.submit(_run_inherited, index) for index in heaviest_first}
        pending = set(futures.values())
        while pending:
            finished, pending = wait(pending, timeout=0.2, return_when=FIRST_EXCEPTION)
            for future in finished:
                future.result()
            report()
        return [pickle.loads(futures[index].result()) for index in range(len(tasks))]
    except BrokenProcessPool as error:
        raise TrainingError(
            "A training process was killed, most often for lack of memory. Run again with "
            "fewer processes, for example with LOKY_MAX_CPU_COUNT=1."
        ) from error
    finally:
        for end in lifeline:
            os.close(end)
        pool.shutdown(cancel_futures=True)
