"""How much memory this process may use."""

import os
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

from leaklab.errors import SettingError

_OWN_GROUPS, _GROUPS_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_LIBRARIES = 500 << 20


def memory_limit() -> int:
    """The least of the machine's memory and the limits of a container or a SLURM job, in bytes."""
    limits = [psutil.virtual_memory().total]
    for file in _limit_files():
        with suppress(OSError, ValueError):
            limits.append(int(file.read_text()))
    if (megabytes := os.environ.get("SLURM_MEM_PER_NODE", "")).isdigit() and int(megabytes):
        limits.append(int(megabytes) << 20)
    return min(limits)


def require_memory(size: float, needed_by: str, cure: str) -> None:
    """Raise unless so many bytes fit beside the libraries."""
    if (needed := _LIBRARIES + size) > (limit := memory_limit()):
        raise SettingError(
            f"{needed_by} needs about {needed / 1e9:,.1f} GB of memory, and there are "
            f"{limit / 1e9:,.1f} GB. {cure}"
        )


def _limit_files() -> list[Path]:
    """A limit on this process's control group, or on any above it, applies. Versions 1 and 2."""
    groups = [PurePosixPath()]
    with suppress(OSError):
        for line in _OWN_GROUPS.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or "memory" in controllers.split(","):
                group = PurePosixPath(path.lstrip("/"))
                groups += [group, *group.parents]
    version_2 = [_GROUPS_ROOT / group / "memory.max" for group in groups]
    version_1 = [_GROUPS_ROOT / "memory" / group / "memory.limit_in_bytes" for group in groups]
    return version_2 + version_1
