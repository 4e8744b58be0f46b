"""The labels that a subscriber has been given, so that it can be given only what differs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from warmcut.core.base.arrays import Flags, Indices, Keys, Offsets
from warmcut.streaming.graph.storage import grown
from warmcut.streaming.graph.store import EdgeStore
from warmcut.streaming.labels.levels import Levels

_NEVER = -2
_SPARE_IDS = 1024


@dataclass(frozen=True)
class LabelChanges:
    """`nodes[i]` is now in `clusters[i]`, and the nodes in `gone` have left the graph."""

    nodes: list[Any]
    clusters: Offsets
    confirmed: Flags  # the node was handed out as provisional, in this same cluster
    gone: list[Any]
    previous: Offsets  # the cluster that each of `nodes` was last handed out with, or -1
    gone_from: Offsets  # the same for `gone`
    paths: Offsets | None  # in a hierarchy, a row for each of `nodes`: its clusters, coarsest first

    def __len__(self) -> int:
        return len(self.nodes) + len(self.gone)


class PublishedLabels:
    def __init__(self, store: EdgeStore, levels: Levels) -> None:
        self._store, self._levels = store, levels
        self.cluster = np.zeros(0, np.int64)
        self.ancestors = np.zeros(0, np.uint64)  # a `_digest` of the clusters above that one
        self.provisional = np.zeros(0, np.bool_)
        self._since_arrivals, self._since_changes = levels.watch(), levels.watch()
        self._known = 0  # nodes that have been handed out, and not as gone

    def grow(self, n: int) -> None:
        self.cluster = grown(self.cluster, n, fill=_NEVER)
        self.provisional, self.ancestors = grown(self.provisional, n), grown(self.ancestors, n)

    def outstanding(self) -> Flags:
        """The nodes that the subscriber knows of, whose ids are needed to say that they left."""
        return self.cluster > _NEVER

    def recount(self) -> None:
        self._known = int(np.count_nonzero(self.outstanding()))

    def arrivals(self) -> LabelChanges:
        graph, nodes = self._store.graph, self._since_arrivals.take()
        nodes = nodes[(self._levels.leaves.labels[nodes] >= 0) & (self.cluster[nodes] < 0)]
        # For a caller who never asks for `changes`, the ids of those who left would pile up.
        is_overdue = self._known > 2 * graph.nodes + _SPARE_IDS
        gone = self._gone(self._since_changes.nodes()) if is_overdue else nodes[:0]
        return self._hand_out(nodes, gone, provisional=True)

    def changes(self) -> LabelChanges:
        nodes = self._since_changes.take()
        self._since_arrivals.clear()
        differs = ~self._is_known(nodes, self._levels.paths(nodes)) | self.provisional[nodes]
        present = self._store.graph.present(nodes)
        return self._hand_out(nodes[present & differs], self._gone(nodes), provisional=False)

    def adopt(self, nodes: Indices, paths: Offsets, provisional: Flags) -> None:
        self.cluster[:], self.provisional[:] = _NEVER, False
        self._record(nodes, paths, provisional)
        self.recount()

    def _gone(self, nodes: Indices) -> Indices:
        return np.asarray(nodes[~self._store.graph.present(nodes) & (self.cluster[nodes] > _NEVER)])

    def _is_known(self, nodes: Indices, paths: Offsets) -> Flags:
        is_same = paths[:, -1] == self.cluster[nodes]
        return np.asarray(is_same & (_digest(paths) == self.ancestors[nodes]))

    def _record(self, nodes: Indices, paths: Offsets, provisional: Flags | bool) -> None:
        self.cluster[nodes], self.ancestors[nodes] = paths[:, -1], _digest(paths)
        self.provisional[nodes] = provisional

    def _hand_out(self, nodes: Indices, gone: Indices, provisional: bool) -> LabelChanges:
        paths, ids = self._levels.paths(nodes), self._store.nodes.ids
        changes = LabelChanges(
            nodes=ids(nodes).to_list(),
            clusters=paths[:, -1],
            confirmed=self._is_known(nodes, paths),
            gone=ids(gone).to_list(),
            previous=self.cluster[nodes].clip(-1),
            gone_from=self.cluster[gone],
            paths=paths if self._levels.is_nested else None,
        )
        self._known += int(np.count_nonzero(self.cluster[nodes] == _NEVER)) - len(gone)
        self._record(nodes, paths, provisional)
        self.cluster[gone], self.provisional[gone] = _NEVER, False
        return changes


def _digest(paths: Offsets) -> Keys:
    """64 bits for each path but its last cluster, or 0 if that leaves none."""
    digests = np.zeros(len(paths), np.uint64)
    for ids in paths.T[:-1]:
        digests = (digests + (ids + 1).view(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        digests ^= digests >> np.uint64(29)
    return digests
