import os
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.helpers import free_port, wait_until

_SETTINGS = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
SlurmUser=root
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={home}/munge.socket
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool
SlurmctldPidFile={home}/controller.pid
SlurmdPidFile={home}/node.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
ReturnToService=2
KillWait=2
SchedulerParameters=batch_sched_delay=0,sched_interval=1
NodeName={host} NodeAddr=127.0.0.1 CPUs=4 RealMemory=64000
PartitionName=all Nodes=ALL Default=YES State=UP
"""
# This cluster keeps no accounts, and submitit asks `sacct` how a job ended.
_SACCT = """#!/bin/sh
echo 'JobID|State|NodeList'
squeue --noheader --array --states=all --format='%i|%T|%N'
"""


@pytest.fixture(scope="session")
def cluster():
    """A real one-node SLURM on loopback. Gives the environment that reaches it."""
    if not os.environ.get("LEAKLAB_TEST_SLURM"):
        pytest.skip("needs root and SLURM's programs: set LEAKLAB_TEST_SLURM=1")
    home = Path(tempfile.mkdtemp())
    home.chmod(0o755)
    host, ports = socket.gethostname().split(".")[0], (free_port(), free_port())
    (home / "slurm.conf").write_text(_SETTINGS.format(host=host, home=home, ports=ports))
    for name in ("state", "spool", "bin"):
        (home / name).mkdir()
    (home / "bin/sacct").write_text(_SACCT)
    (home / "bin/sacct").chmod(0o755)
    own = {"SLURM_CONF": f"{home}/slurm.conf", "PATH": f"{home}/bin:{os.environ['PATH']}"}
    files = {"key-file": "key", "socket": "munge.socket", "pid-file": "munge.pid"}
    files |= {"log-file": "munge.log", "seed-file": "munge.seed"}

    def run(*words):
        return subprocess.run(words, env=os.environ | own, capture_output=True, text=True).stdout

    run("mungekey", "--create", f"--keyfile={home}/key")
    daemons = [subprocess.Popen(["munged", "-F", *(f"--{k}={home}/{v}" for k, v in files.items())])]
    try:
        wait_until((home / "munge.socket").exists, 20)
        daemons += [
            subprocess.Popen([n, "-D"], env=os.environ | own) for n in ("slurmctld", "slurmd")
        ]
        wait_until(lambda: "idle" in run("sinfo", "--noheader"), 60)
        yield own
        run("scancel", "--partition=all")
    finally:
        for daemon in reversed(daemons):
            daemon.send_signal(signal.SIGTERM)
            daemon.wait(30)
        shutil.rmtree(home)
