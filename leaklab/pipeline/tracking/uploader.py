"""The process behind `leaklab.pipeline.tracking.client.Tracker`."""

import gc
import json
import os
import queue
import signal
import sys
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path

from leaklab.conf.schema import Tracking
from leaklab.pipeline.tracking.client import describe_failure
from leaklab.pipeline.tracking.runs import Uploader
from leaklab.processes import end_with

_WATCH_SECONDS = 2
_RETRY_SECONDS = 30


def serve() -> None:
    replies, alerts = (os.fdopen(os.dup(stream), "w", buffering=1) for stream in (1, 2))
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    end_with(os.getppid())
    gc.set_threshold(100_000)
    lines: queue.SimpleQueue[str] = queue.SimpleQueue()
    threading.Thread(target=_read_into, args=(lines,), daemon=True).start()
    message: dict = {}
    problem = None
    while True:
        pause = _RETRY_SECONDS if problem else _WATCH_SECONDS
        try:
            line = lines.get(timeout=pause if message.get("action") == "watch" else None)
        except queue.Empty:
            pass
        else:
            if not line:
                return
            message, problem = json.loads(line), None
            tracking, folder = Tracking(**message["tracking"]), Path(message["folder"])
            uploader = Uploader(tracking, folder, message["scope"], partial(print, file=replies))
        action = {
            "open": uploader.open,
            "watch": uploader.upload_finished,
            "upload": uploader.upload_all,
        }[message["action"]]
        earlier, problem = problem, _attempt(action, uploader.tracking.store)
        if message["action"] == "upload":
            print(json.dumps(problem), file=replies)
        elif problem and not earlier:
            print(f"Warning: MLflow fails, so results stay on disk for now: {problem}", file=alerts)


def _read_into(lines: queue.SimpleQueue[str]) -> None:
    with open(os.dup(0), encoding="utf-8") as requests:
        for line in requests:
            lines.put(line)
    lines.put("")


def _attempt(action: Callable[[], object], store: str) -> str | None:
    # Busy, a stop must unwind to remove drafts. Idle, it need not wait for a tidy exit.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    try:
        action()
    except Exception as error:
        return describe_failure(error, store)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
    return None


if __name__ == "__main__":
    serve()
