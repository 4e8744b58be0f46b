"""What an epoch did to the clusters."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from warmcut.adapters.arrow import from_numpy
from warmcut.core.base.arrays import Flags, Floats, Indices, Offsets

Event = dict[str, Any]

_COUNTS = "level", "cluster", "size", "joined", "left"
CHANGE = np.dtype(
    [(name, "<i8") for name in _COUNTS] + [("weight", "<f8"), ("weight_change", "<f8")]
)
"""A row of an epoch's table."""

_ROUNDING = 1e-12


class Account(NamedTuple):
    """Each cluster at the last epoch and now, and the nodes whose cluster differs."""

    ids: Offsets
    before: Indices  # sizes
    after: Indices
    weight_before: Floats  # inside
    weight: Floats
    renewed: Flags  # none of its founders is left
    left: Indices  # for each of those nodes; below 0 if it had no edges
    joined: Indices

    @property
    def moved(self) -> Flags:
        """Which of those nodes were in a cluster both times."""
        return np.asarray((self.left >= 0) & (self.joined >= 0))

    def table(self, level: int, unit: float) -> NDArray[Any]:
        """A `CHANGE` for each cluster whose members or inner weight have changed."""
        joined = np.bincount(self.joined[self.joined >= 0], minlength=len(self.ids))
        left, weight = self.before + joined - self.after, self.weight * (self.after > 1)
        change = weight - self.weight_before * (self.before > 1)
        # Weights are rounded to 24 bits, which leaves counts of edges exact.
        change *= np.abs(change) > np.where(change % 1, 2**-23, _ROUNDING) * weight
        rows = np.flatnonzero((joined > 0) | (left > 0) | (change != 0))
        table: NDArray[Any] = np.full(len(rows), level, CHANGE)
        table["cluster"], table["size"] = self.ids[rows], self.after[rows]
        table["joined"], table["left"] = joined[rows], left[rows]
        table["weight"], table["weight_change"] = weight[rows] * unit, change[rows] * unit
        return table

    def events(self) -> list[Event]:
        """An id that is gone has merged if most of its nodes are now in one cluster, and else died.
        An id that is new has split off if most of its nodes were in one cluster, and else was born.
        """
        ids, before, after = self.ids, self.before, self.after
        gone, fresh = (before > 0) & (after == 0), (before == 0) & (after > 0)
        moves = (self.left.astype(np.int64) << 32 | self.joined)[self.moved]
        pairs, shared = np.unique(moves, return_counts=True)
        old, new = pairs >> 32, pairs & 0xFFFFFFFF
        merged = gone[old] & (2 * shared > before[old])
        parted = fresh[new] & (2 * shared > after[new])

        def event(kind: str, sizes: Indices, cluster: int, moved: int) -> Event:
            size = int(sizes[cluster])
            return {"type": kind, "cluster": int(ids[cluster]), "size": size, "moved": int(moved)}

        events = []
        for cluster, sources, moved in _grouped(new[merged], ids[old[merged]], shared[merged]):
            own = [] if fresh[cluster] else [int(ids[cluster])]
            events.append(event("merge", after, cluster, moved) | {"from": own + sources})
        for cluster, parts, moved in _grouped(old[parted], ids[new[parted]], shared[parted]):
            own = [] if gone[cluster] else [int(ids[cluster])]
            events.append(event("split", before, cluster, moved) | {"into": own + parts})
        gone[old[merged | parted]] = fresh[new[merged | parted]] = False
        left = np.bincount(self.left[self.left >= 0], minlength=len(ids))
        for kind, sizes, clusters, counts in (
            ("death", before, gone, before),
            ("birth", after, fresh, after),
            ("turnover", after, self.renewed, left),
        ):
            events += [
                event(kind, sizes, at, counts[at]) for at in np.flatnonzero(clusters).tolist()
            ]
        return events


def table_of(changes: NDArray[Any]) -> pa.Table:
    names = list(CHANGE.names or ())
    return pa.Table.from_arrays([from_numpy(changes[name]) for name in names], names)


def _grouped(clusters: Offsets, ids: Offsets, nodes: Offsets) -> list[tuple[int, list[int], int]]:
    """Each cluster, with its `ids` and the sum of its `nodes`."""
    groups, totals = defaultdict(list), np.bincount(clusters, nodes)
    for cluster, other in sorted(zip(clusters.tolist(), ids.tolist(), strict=True)):
        groups[cluster].append(other)
    return [(cluster, others, totals[cluster]) for cluster, others in groups.items()]
