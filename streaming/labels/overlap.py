"""How two partitions of the same nodes relate: which cluster continues which, and what happened."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from warmcut.core.base.arrays import Flags, Indices, Offsets

Event = dict[str, Any]


class Overlap(NamedTuple):
    """Cell c holds the nodes that are in cluster `old[c]` of one partition and `new[c]` of the
    other. `cell` gives each node's."""

    old: Indices
    new: Indices
    cell: Indices
    size: Offsets

    @classmethod
    def of(cls, old: Indices, new: Indices) -> "Overlap":
        # Most nodes go where some one member of their cluster goes; only the rest need sorting.
        usual = np.full(old.max(initial=-1) + 1, -1, np.int32)
        usual[old] = new
        used = np.flatnonzero(usual >= 0)
        cell = (np.cumsum(usual >= 0, dtype=np.int32) - 1).take(old)
        others = np.flatnonzero(usual.take(old) != new)
        pairs, place = np.unique(
            old[others].astype(np.int64) << 32 | new[others], return_inverse=True
        )
        cell[others] = len(used) + place
        olds = np.concatenate([used, pairs >> 32]).astype(np.int32)
        news = np.concatenate([usual[used], pairs & 0xFFFFFFFF]).astype(np.int32)
        return cls(olds, news, cell, np.bincount(cell))

    def tally(self, chosen: Flags) -> Offsets:
        """The number of `chosen` nodes in each cell."""
        return self.size - np.bincount(self.cell[~chosen], minlength=len(self.size))

    def predecessors(self, settled: Offsets) -> Indices:
        """The old cluster that each new one continues, or -1.

        Cells are matched in the order of their `settled` nodes, with other nodes to break ties.
        One that is only a sliver of its new cluster makes no match.
        """
        weight = settled + self.size / (len(self.cell) + 1) ** 2
        whole = np.bincount(self.new, weight)
        predecessor = np.full(len(whole), -1, np.int32)
        cells = np.argsort(-weight, kind="stable")
        cells = cells[weight[cells] * 10 >= whole[self.new[cells]]]
        while len(cells):
            _, first_of_old = np.unique(self.old[cells], return_index=True)
            _, first_of_new = np.unique(self.new[cells], return_index=True)
            best = cells[np.intersect1d(first_of_old, first_of_new, assume_unique=True)]
            predecessor[self.new[best]] = self.old[best]
            is_free = (predecessor[self.new[cells]] < 0) & ~np.isin(self.old[cells], self.old[best])
            cells = cells[is_free]
        return predecessor


class Census(NamedTuple):
    """The ids and sizes of a partition's clusters."""

    ids: Offsets
    sizes: Offsets


def events_between(before: Census, after: Census, overlap: Overlap, shared: Offsets) -> list[Event]:
    """Births, deaths, merges and splits, given the number of nodes `shared` in each cell.

    An id that is gone has merged if most of its nodes are now in one cluster, and else died. An
    id that is new has split off if most of its nodes were in one cluster, and else was born.
    """
    cells = shared > 0
    old, new, shared = overlap.old[cells], overlap.new[cells], shared[cells]
    gone, fresh = ~np.isin(before.ids, after.ids), ~np.isin(after.ids, before.ids)
    merged = gone[old] & (2 * shared > before.sizes[old])
    parted = fresh[new] & (2 * shared > after.sizes[new])

    events = []
    for cluster, sources in _grouped(new[merged], before.ids[old[merged]]).items():
        own = [] if fresh[cluster] else [int(after.ids[cluster])]
        events.append(_event("merge", after, cluster) | {"from": own + sources})
    for cluster, parts in _grouped(old[parted], after.ids[new[parted]]).items():
        own = [] if gone[cluster] else [int(before.ids[cluster])]
        events.append(_event("split", before, cluster) | {"into": own + parts})
    gone[old[merged | parted]] = fresh[new[merged | parted]] = False
    events += [_event("death", before, cluster) for cluster in np.flatnonzero(gone).tolist()]
    return events + [_event("birth", after, cluster) for cluster in np.flatnonzero(fresh).tolist()]


def _event(kind: str, census: Census, cluster: int) -> Event:
    return {"type": kind, "cluster": int(census.ids[cluster]), "size": int(census.sizes[cluster])}


def _grouped(clusters: Indices, ids: Offsets) -> dict[int, list[int]]:
    groups = defaultdict(list)
    for cluster, other in sorted(zip(clusters.tolist(), ids.tolist(), strict=True)):
        groups[cluster].append(other)
    return groups
