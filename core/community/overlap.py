"""How two partitions of the same nodes cut each other, and which cluster continues which."""

from typing import NamedTuple

import numpy as np

from warmcut.core.base.arrays import Floats, Indices


class Overlap(NamedTuple):
    """Cell c holds the nodes that are in cluster `old[c]` of one partition and `new[c]` of the
    other. `cell` gives each node's."""

    old: Indices
    new: Indices
    cell: Indices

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
        return cls(olds, news, cell)

    def predecessors(self, weight: Floats) -> Indices:
        """The old cluster that each new one continues, or -1.

        Cells are matched in the order of their `weight`. One that is only a sliver of its new
        cluster makes no match.
        """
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
