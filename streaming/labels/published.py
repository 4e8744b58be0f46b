"""The labels that a subscriber has been given, so that it can be given only what differs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from warmcut.core.base.arrays import Flags, Indices, Offsets
from warmcut.streaming.graph.storage import grown
from warmcut.streaming.graph.store import EdgeStore
from warmcut.streaming.labels.membership import Membership

_NEVER = -2


@dataclass(frozen=True)
class LabelChanges:
    """`nodes[i]` is now in `clusters[i]`, and the nodes in `gone` have left the graph."""

    nodes: list[Any]
    clusters: Offsets
    confirmed: Flags  # the node was handed out as provisional, in this same cluster
    gone: list[Any]

    def __len__(self) -> int:
        return len(self.nodes) + len(self.gone)


class PublishedLabels:
    def __init__(self, store: EdgeStore, membership: Membership) -> None:
        self._store, self._membership = store, membership
        self.cluster = np.zeros(0, np.int64)
        self.provisional = np.zeros(0, np.bool_)
        # The nodes that have come since `arrivals`, listed only while someone keeps asking.
        self.waiting = np.zeros(0, np.int32)
        self.listing = False

    def grow(self, n: int) -> None:
        self.cluster = grown(self.cluster, n, fill=_NEVER)
        self.provisional = grown(self.provisional, n)

    def outstanding(self) -> Flags:
        """The nodes that the subscriber knows of, whose ids are needed to say that they left."""
        return self.cluster > _NEVER

    def note(self, arrived: Indices) -> None:
        count = len(self.waiting)
        self.listing = self.listing and count + len(arrived) <= len(self.cluster)
        if self.listing and len(arrived):
            self.waiting = grown(self.waiting, count + len(arrived))
            self.waiting[count:] = arrived

    def arrivals(self) -> LabelChanges:
        graph = self._store.graph
        nodes = np.unique(self.waiting) if self.listing else graph.everyone()
        self.waiting, self.listing = self.waiting[:0], True
        nodes = nodes[graph.present(nodes) & (self.cluster[nodes] < 0)]
        nodes = nodes[self._membership.names(nodes) != self.cluster[nodes]]
        return self._hand_out(nodes, nodes[:0], provisional=True)

    def changes(self) -> LabelChanges:
        present = self._store.graph.present()
        differs = (self._membership.names() != self.cluster) | self.provisional
        gone = np.flatnonzero(~present & self.outstanding())
        self.waiting, self.listing = self.waiting[:0], True
        return self._hand_out(np.flatnonzero(present & differs), gone, provisional=False)

    def adopt(self, nodes: Indices, clusters: Offsets, provisional: Flags) -> None:
        self.cluster[:], self.provisional[:], self.listing = _NEVER, False, False
        self.cluster[nodes], self.provisional[nodes] = clusters, provisional

    def _hand_out(self, nodes: Any, gone: Any, provisional: bool) -> LabelChanges:
        clusters = self._membership.names(nodes)
        confirmed = clusters == self.cluster[nodes]
        self.cluster[nodes], self.provisional[nodes] = clusters, provisional
        self.cluster[gone], self.provisional[gone] = _NEVER, False
        ids = self._store.nodes.ids
        return LabelChanges(ids(nodes).to_list(), clusters, confirmed, ids(gone).to_list())
