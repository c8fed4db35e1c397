"""Choosing the private Redis's memory limit."""

import os
import resource
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

_MIB = 2**20
_FOR_THE_GATEWAY, _LEAST = 256 * _MIB, 32 * _MIB


def default_limit(root: Path = Path("/")) -> int:
    """Return half of the memory that the gateway leaves: rewriting Redis's file can double it."""
    machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    own = (resource.getrlimit(each)[0] for each in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
    memory = min(each for each in (machine, *own, *_container_limits(root)) if each > 0)
    return max(_LEAST, (memory - _FOR_THE_GATEWAY) // 2)


def _container_limits(root: Path) -> Iterator[int]:
    """Yield the limits of this process's control group and of those above it, in v1 or v2."""
    listing = root / "proc/self/cgroup"
    for line in listing.read_text().splitlines() if listing.exists() else ():
        group = PurePosixPath(line.split(":", 2)[2].lstrip("/"))
        for each in (group, *group.parents):
            for name in (f"{each}/memory.max", f"memory/{each}/memory.limit_in_bytes"):
                with suppress(OSError, ValueError):
                    yield int((root / "sys/fs/cgroup" / name).read_text())
