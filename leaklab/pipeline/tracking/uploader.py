"""The process behind `Upload`. Its first line of input names the folder, and its second ends it."""

import gc
import json
import os
import signal
import sys
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path

from leaklab.conf.schema import Tracking
from leaklab.pipeline.tracking.runs import RunLogger
from leaklab.pipeline.tracking.store import describe_failure
from leaklab.processes import end_with

_WATCH_SECONDS, _RETRY_SECONDS = 2, 30


def main() -> None:
    """Open the store, log a sweep's jobs as they finish, and at the end log all that is left."""
    # What MLflow prints could hold a secret, so only our own lines reach the parent.
    replies, alerts = (os.fdopen(os.dup(stream), "w", buffering=1) for stream in (1, 2))
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # Unwinding removes any drafts.
    end_with(os.getppid())
    gc.set_threshold(100_000)
    requests = open(os.dup(0), encoding="utf-8")  # noqa: SIM115  (read until the process ends)
    request = json.loads(requests.readline())
    tracking, scope = Tracking(**request["tracking"]), request["scope"]
    runs = RunLogger(tracking, Path(request["folder"]), scope, partial(print, file=replies))
    until_the_end = threading.Thread(target=requests.readline, daemon=True)
    until_the_end.start()
    has_warned = False
    while until_the_end.is_alive():
        problem = _attempt(runs.log_finished if scope == "sweep" else runs.open, tracking)
        if problem and not has_warned and until_the_end.is_alive():
            print(f"Warning: MLflow fails, so results stay on disk for now: {problem}", file=alerts)
            has_warned = True
        until_the_end.join(_RETRY_SECONDS if problem else _WATCH_SECONDS)
    print(json.dumps(_attempt(runs.log_all, tracking)), file=replies)
    os._exit(0)  # A tidy exit would spend half a second on unloading MLflow.


def _attempt(action: Callable[[], object], tracking: Tracking) -> str | None:
    try:
        action()
    except Exception as error:
        return describe_failure(error, tracking.store)
    return None


if __name__ == "__main__":
    main()
