"""Whether a graph has exactly k components, at a cost that follows what has changed."""

from dataclasses import dataclass

import numpy as np

from warmcut.core.base.arrays import Flags
from warmcut.core.base.groups import components_within, label_count
from warmcut.streaming.graph.growing import GrowingGraph
from warmcut.streaming.labels.membership import Membership

_ROUNDING = 1e-9


@dataclass
class Components:
    """Their number when they were last counted, and what bounds it since.

    Each of k clusters is one piece, and perhaps some whole islands.
    """

    count: int = 0
    closed: int = 0  # clusters that no edge left then
    touched: int = 0  # nodes since; every component that is no more had one
    islands: int = 2**31  # at most this many have come since

    def recount(self, graph: GrowingGraph, members: Membership) -> None:
        self.count = label_count(components_within(graph.adjacency, members.labels.clip(max=0)))
        self.closed, self.touched, self.islands = closed_clusters(members).sum().item(), 0, 0

    def call_for_review(self, k: int, graph: GrowingGraph, members: Membership) -> bool:
        """Whether there are k that the clusters do not match, or there have ceased to be k."""
        closed, had_k = closed_clusters(members).sum().item(), self.count == k
        # The clusters that are not closed were in one component or more, and are at least in pairs.
        parted = closed + (k - closed) // 2 - self.closed - (self.closed < k)
        may_have_k = self.count - self.touched <= k <= self.count + self.islands + parted
        if not (self.islands or closed != self.closed if had_k else may_have_k):
            return False
        self.recount(graph, members)
        return closed < k if self.count == k else had_k


def closed_clusters(members: Membership) -> Flags:
    """The clusters that no edge leaves."""
    return np.asarray((members.size > 0) & (2 * members.inside >= (1 - _ROUNDING) * members.mass))
