"""The `leaklab-ui` command: MLflow's UI on loopback, opened on the list of runs."""

import argparse
import logging
import os
import signal
import socket
import subprocess
import sys
import time
import webbrowser
from pathlib import Path

from leaklab.addresses import public_address
from leaklab.pipeline.cli.command import command
from leaklab.pipeline.tracking.client import given_tracking
from leaklab.pipeline.tracking.store import (
    absolute,
    describe_failure,
    mlflow_environment,
    open_experiment,
)

_HOST = "127.0.0.1"

log = logging.getLogger(__name__)


@command
def main() -> None:
    """Run `leaklab-ui`."""
    parser = argparse.ArgumentParser("leaklab-ui", description="Browse leaklab's runs in MLflow.")
    parser.add_argument("settings", nargs="*", metavar="tracking.uri=… tracking.experiment=…")
    parser.add_argument("--port", type=int, help="default: 5000, or any free port if that is taken")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")
    arguments = parser.parse_args()
    tracking = given_tracking(arguments.settings)
    uri = absolute(tracking.store)
    if uri.startswith("sqlite:") and not Path(uri.removeprefix("sqlite:///")).is_file():
        sys.exit(
            f"Error: There is no store at {uri}. Run leaklab here first, or give tracking.uri=…."
        )
    os.environ.update(mlflow_environment(), MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false")
    try:
        _, experiment = open_experiment(uri, tracking.experiment)
    except Exception as error:
        sys.exit(f"Error: Cannot open {describe_failure(error, uri)}")

    def show(server: str) -> None:
        page = f"{server}/#/experiments/{experiment}/runs?workflowType=machine_learning"
        log.info(f"Runs: {page}")
        if not arguments.no_browser:
            webbrowser.open(page)

    if uri.startswith(("http://", "https://")):
        show(public_address(uri).rstrip("/"))
        return
    port = _free_port(arguments.port)
    words = [sys.executable, "-P", "-m", "mlflow", "server", "--workers=1"]
    words += [f"--host={_HOST}", f"--port={port}", "--uvicorn-opts=--log-level warning"]
    environment = os.environ | {"MLFLOW_BACKEND_STORE_URI": uri}
    server = subprocess.Popen(words, env=environment, start_new_session=True)
    for stop in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        signal.signal(stop, signal.default_int_handler)
    try:
        while not _listening(port):
            if server.poll() is not None:
                sys.exit("Error: MLflow's server did not start. Its own message is above.")
            time.sleep(0.2)
        show(f"http://{_HOST}:{port}")
        log.info("Press Ctrl-C to stop.")
        sys.exit(server.wait())
    except KeyboardInterrupt:
        # MLflow's command starts the real server as a child, so stop the whole group.
        if os.name == "posix":
            os.killpg(server.pid, signal.SIGTERM)
        else:
            server.terminate()
        server.wait()


def _free_port(wanted: int | None) -> int:
    for port in (5000, 0) if wanted is None else (wanted,):
        try:
            with socket.create_server((_HOST, port)) as listener:
                return listener.getsockname()[1]
        except (OSError, OverflowError):
            continue
    sys.exit(f"Error: Port {wanted} is not free. Choose another with --port.")


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((_HOST, port)) == 0
