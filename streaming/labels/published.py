"""The labels that a subscriber has been given, so that it can be given only what differs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from warmcut.core.base.arrays import Flags, Indices, Offsets
from warmcut.streaming.graph.storage import grown
from warmcut.streaming.graph.store import EdgeStore
from warmcut.streaming.labels.membership import Membership

_NEVER = -2
_SPARE_IDS = 1024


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
        self._since_arrivals, self._since_changes = membership.watch(), membership.watch()
        self._known = 0  # nodes that have been handed out, and not as gone

    def grow(self, n: int) -> None:
        self.cluster = grown(self.cluster, n, fill=_NEVER)
        self.provisional = grown(self.provisional, n)

    def outstanding(self) -> Flags:
        """The nodes that the subscriber knows of, whose ids are needed to say that they left."""
        return self.cluster > _NEVER

    def recount(self) -> None:
        self._known = int(np.count_nonzero(self.outstanding()))

    def arrivals(self) -> LabelChanges:
        graph, nodes = self._store.graph, self._since_arrivals.take()
        nodes = nodes[(graph.degree[nodes] > 0) & (self.cluster[nodes] < 0)]
        # For a caller who never asks for `changes`, the ids of those who left would pile up.
        is_overdue = self._known > 2 * graph.nodes + _SPARE_IDS
        gone = self._gone(self._since_changes.nodes()) if is_overdue else nodes[:0]
        return self._hand_out(nodes, gone, provisional=True)

    def changes(self) -> LabelChanges:
        nodes = self._since_changes.take()
        self._since_arrivals.clear()
        differs = (self._membership.names(nodes) != self.cluster[nodes]) | self.provisional[nodes]
        present = self._store.graph.present(nodes)
        return self._hand_out(nodes[present & differs], self._gone(nodes), provisional=False)

    def adopt(self, nodes: Indices, clusters: Offsets, provisional: Flags) -> None:
        self.cluster[:], self.provisional[:] = _NEVER, False
        self.cluster[nodes], self.provisional[nodes] = clusters, provisional
        self.recount()

    def _gone(self, nodes: Indices) -> Indices:
        return np.asarray(nodes[~self._store.graph.present(nodes) & (self.cluster[nodes] > _NEVER)])

    def _hand_out(self, nodes: Indices, gone: Indices, provisional: bool) -> LabelChanges:
        clusters = self._membership.names(nodes)
        confirmed = clusters == self.cluster[nodes]
        self._known += int(np.count_nonzero(self.cluster[nodes] == _NEVER)) - len(gone)
        self.cluster[nodes], self.provisional[nodes] = clusters, provisional
        self.cluster[gone], self.provisional[gone] = _NEVER, False
        ids = self._store.nodes.ids
        return LabelChanges(ids(nodes).to_list(), clusters, confirmed, ids(gone).to_list())
