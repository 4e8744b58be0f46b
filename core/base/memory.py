"""How much memory a run needs, and whether it is there."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from warmcut.core.base.errors import TooLargeError

# An edge is two entries of 12 bytes, and 16 more bytes: its positions while it is assembled, and
# then its rescaled weights. A node is its rows of signals and some small arrays.
_EDGE_BYTES = 40
_NODE_BYTES = 400
_ALWAYS_FITS = 128 << 20  # not worth the time that it takes to look
_MOST_NODES = 2**31 - 1

# The mount point, and the names of the limit, the usage and its reclaimable part.
_CGROUP_V2 = "sys/fs/cgroup", "memory.max", "memory.current", "inactive_file"
_CGROUP_V1 = (
    "sys/fs/cgroup/memory",
    "memory.limit_in_bytes",
    "memory.usage_in_bytes",
    "total_inactive_file",
)


def run_bytes(nodes: int, edges: int) -> int:
    """An estimate of the peak memory of building and clustering a graph, above its input."""
    return edges * _EDGE_BYTES + nodes * _NODE_BYTES


def require_room(nodes: int, edges: int) -> None:
    """Refuse a graph that cannot be clustered here, before anything is allocated for it."""
    what = f"a graph of {nodes:,} nodes and {edges:,} edges" if nodes else f"{edges:,} edges"
    require_memory(run_bytes(nodes, edges), what)
    if nodes > _MOST_NODES:
        raise TooLargeError(f"{nodes:,} nodes are over the limit of {_MOST_NODES:,}")


def require_memory(needed: int, what: str) -> None:
    if needed > _ALWAYS_FITS and (free := available_bytes()) is not None and needed > free:
        raise TooLargeError(
            f"not enough memory for {what}: about {needed / 1e9:,.2f} GB is needed, "
            f"and {free / 1e9:,.2f} GB is available"
        )


def available_bytes(root: Path = Path("/")) -> int | None:
    """What this process can still take from the machine and its container, if that is known."""
    limits = list(_cgroup_headroom(root))
    try:
        limits.append(_field(root / "proc/meminfo", "MemAvailable:") * 1024)
    except (OSError, LookupError):
        with suppress(AttributeError, ValueError):  # Windows has no sysconf
            limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    return min(limits, default=None)


def _cgroup_headroom(root: Path) -> Iterator[int]:
    """The room under the limit of this process's control group, and of each one above it."""
    membership = root / "proc/self/cgroup"
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controllers, name = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        mount, limit, usage, cache = _CGROUP_V1 if controllers else _CGROUP_V2
        group = Path(name.lstrip("/"))
        for folder in (root / mount / level for level in (group, *group.parents)):
            with suppress(OSError, ValueError, LookupError):  # no such group, or no limit
                used = int((folder / usage).read_text()) - _field(folder / "memory.stat", cache)
                yield max(int((folder / limit).read_text()) - used, 0)


def _field(path: Path, name: str) -> int:
    rows = map(str.split, path.read_text().splitlines())
    return int({row[0]: row[1] for row in rows}[name])
