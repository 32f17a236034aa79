"""The released commit, for tests of what its users have written and stored."""

import io
import subprocess
import tarfile

import pytest

from tests.helpers import ROOT

COMMIT = "d0f6f0f"


def unpack_released(folder, *paths):
    """Write those paths of the released commit under `folder`."""
    archive = subprocess.run(["git", "archive", COMMIT, *paths], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"needs a git checkout that has commit {COMMIT}")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        tar.extractall(folder, filter="data")
    return folder
