"""Ending a worker process when the process that started it is gone."""

import multiprocessing
import os
import threading
import time
from contextlib import suppress
from functools import cache

import psutil


def is_joblib_worker() -> bool:
    """Whether this process is one of joblib's, as under `hydra/launcher=local`."""
    return multiprocessing.current_process().name.startswith("Loky")


@cache
def end_with(parent_id: int) -> None:
    """Exit within a second of that process's end, however it ends."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(parent_id)
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
