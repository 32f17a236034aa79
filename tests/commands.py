"""leaklab's commands as processes of their own, without five seconds of imports for each."""

import multiprocessing
import os
import sys
import tempfile
import tomllib
from pathlib import Path
from pkgutil import resolve_name

from joblib.externals.loky import get_reusable_executor

_PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
_SCRIPTS = _PROJECT["scripts"]
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["tests.preloaded"])


class Command:
    """One installed command, in a process group of its own. It is forked after the imports."""

    def __init__(self, name, *arguments, env=None):
        self._output = tempfile.NamedTemporaryFile("w+")  # noqa: SIM115  (as long as this lives)
        words = [name, *map(str, arguments)]
        place = os.getcwd(), dict(env or os.environ), self._output.name
        self._process = _CONTEXT.Process(target=_run, args=(words, *place))
        self._process.start()
        self.pid = self._process.pid
        self.kill, self.terminate = self._process.kill, self._process.terminate

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=900):
        self._process.join(timeout)
        assert self.poll() is not None, self.output
        return self.poll()

    @property
    def output(self):
        """Standard output and standard error so far."""
        self._output.seek(0)
        return self._output.read()


def _run(words, folder, environment, output):
    os.setsid()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    for stream in (1, 2):
        os.dup2(os.open(output, os.O_WRONLY | os.O_APPEND), stream)
    sys.argv = words
    try:
        resolve_name(_SCRIPTS[words[0]])()
    finally:
        # A program's exit stops joblib's idle workers, but a forked one would wait for them.
        if multiprocessing.active_children():
            get_reusable_executor(reuse=True).shutdown()
