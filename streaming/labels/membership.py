"""Which cluster each node is in, and the ids that the clusters keep."""

from typing import Any

import numpy as np

from warmcut.core.base.arrays import Flags, Floats, Indices, Offsets
from warmcut.core.base.groups import renumber, spread
from warmcut.core.community.scores import cluster_totals
from warmcut.streaming.graph.growing import Changes, GrowingGraph
from warmcut.streaming.graph.storage import NodeLog, grown
from warmcut.streaming.labels import local
from warmcut.streaming.labels.events import Event, events_between

_UNNAMED = -1
_PER_NODE = ("provisional", "pinned", "founder", "touched", "unseen")
_PER_CLUSTER = ("ids", "size", "settled_size", "founders", "mass", "inside", "drift")


class Membership:
    """`labels` numbers clusters 0, 1, 2, …, and `ids` holds the names that users see.

    Between re-clusterings only provisional nodes, which have come since the last, change label.
    """

    def __init__(self, graph: GrowingGraph, k: int | None, resolution: float) -> None:
        self._graph, self._k = graph, k
        self.resolution = resolution  # under a given k, that of the last whole review
        self.labels = np.zeros(0, np.int32)  # -1 without edges
        self.provisional = np.zeros(0, np.bool_)
        self.given = np.zeros(0, np.int64)  # the id that the user has for the node, or -1
        self.pinned = np.zeros(0, np.bool_)  # if not, that id holds until the first epoch
        self.founder = np.zeros(0, np.bool_)  # in its cluster since its birth or last turnover
        self.touched = np.zeros(0, np.uint8)
        self.unseen = np.zeros(0)  # weight that has changed since the node was last reviewed
        self.ids = np.zeros(0, np.int64)
        self.size, self.founders = np.zeros(0, np.int32), np.zeros(0, np.int32)
        self.settled_size = np.zeros(0, np.int32)  # at the last epoch
        self.mass, self.inside = np.zeros(0), np.zeros(0)
        self.drift = np.zeros(0)  # as `unseen`
        self.changed, self.gathered = 0.0, 0.0  # in the whole graph; see `local.gathered`
        self.lately = 0.0  # the part of `changed` that is since the last epoch
        self.next_id = 0
        self._logs: list[NodeLog] = []
        self._since_epoch = self.watch()
        self._moves: list[tuple[Indices, Indices]] = []  # nodes, and the labels that they had
        self._links, self._has_given = np.zeros(0), False

    @property
    def count(self) -> int:
        return int(np.count_nonzero(self.size))

    @property
    def members(self) -> int:
        return int(self.size.sum())

    @property
    def penalty(self) -> float:
        return self.resolution / (2 * self._graph.total_weight)

    def watch(self) -> NodeLog:
        """A log of the nodes that may have come, gone or changed label."""
        self._logs.append(NodeLog(lambda: len(self.labels)))
        return self._logs[-1]

    def grow(self, n: int) -> None:
        if n > min(len(self.labels), len(self.given)):
            self.labels, self.given = grown(self.labels, n, -1), grown(self.given, n, -1)
            for name in _PER_NODE:
                setattr(self, name, grown(getattr(self, name), n))

    def names(self, nodes: Any = slice(None)) -> Offsets:
        """The id of each node's cluster, or -1."""
        labels = self.labels[nodes]
        if not len(self.ids):
            return np.full(len(labels), -1)
        names: Offsets = self.ids.take(labels)
        names[labels < 0] = -1
        return names

    def sizes(self) -> dict[int, int]:
        alive = self.size > 0
        return dict(sorted(zip(self.ids[alive].tolist(), self.size[alive].tolist(), strict=True)))

    def nodes_in(self, clusters: Flags) -> Indices:
        return np.flatnonzero(np.append(clusters, False).take(self.labels)).astype(np.int32)

    def modularity(self) -> float:
        alive = self.size > 0
        if not (volume := self.mass[alive].sum()):
            return 0.0
        return float(
            2 * self.inside[alive].sum() / volume - ((self.mass[alive] / volume) ** 2).sum()
        )

    def recount(self, weights: bool = True) -> None:
        """Add up each cluster afresh."""
        count, self._has_given = len(self.ids), bool((self.given >= 0).any())
        self.size, self.founders = (
            np.bincount(labels + 1, minlength=count + 1)[1:].astype(np.int32)
            for labels in (self.labels, self.labels[self.founder])
        )
        self.settled_size = grown(self.settled_size, count)
        if weights:
            totals = cluster_totals(self._graph.adjacency, self.labels)
            self.mass, self.inside = np.zeros(count), np.zeros(count)
            self.mass[totals.ids] = totals.volume
            self.inside[totals.ids] = (totals.volume - totals.cut) / 2

    def follow(self, changes: Changes) -> Indices:
        """Count `changes`. Nodes that have no edges left lose their label, those that have their
        first take their neighbours', and provisional ones that have changed much do so again.

        Returns the nodes that have their first.
        """
        self._tell(changes.source, changes.target)
        arrived, unsure = np.empty((2, 2 * len(changes.source) + 1), np.int32)
        degree = self._graph.degree
        arrivals, found, changed = local.note(changes, degree, self._arrays(), arrived, unsure)
        self.changed, self.lately = self.changed + changed, self.lately + changed
        if arrivals:
            self.place(arrived[:arrivals])
        if found:
            self._move(unsure[:found], np.zeros(found), may_empty=False)
        self.gathered += local.gathered(changes, degree, self._arrays())
        return np.asarray(arrived[:arrivals])

    def place(self, arrived: Indices) -> None:
        self.labels[arrived], self.provisional[arrived] = -1, True
        if self._has_given:
            is_given = self.given[arrived] >= 0
            self._take_given(arrived[is_given])
            arrived = arrived[~is_given]
        self._drop_empty_clusters()
        first = len(self.ids)
        spare = len(arrived) if self._k is None else min(len(arrived), max(self._k - self.count, 0))
        self._resize(first + spare)
        graph, queue = self._graph.adjacency, np.empty(len(arrived), np.int32)
        own, links = self._arrays(), self._scratch()
        self._resize(first + local.place(graph, own, self.penalty, arrived, first, queue, links))

    def give(self, nodes: Indices, ids: Offsets, pinned: bool) -> None:
        """Put nodes in the user's clusters, now or when they have edges."""
        self.given[nodes], self.pinned[nodes], self._has_given = ids, pinned & (ids >= 0), True
        self.next_id = max(self.next_id, int(ids.max(initial=-1)) + 1)
        self.changed = max(self.changed, self._graph.total_weight)  # the next review is whole
        nodes = np.unique(nodes)
        self._take_given(nodes[(self.labels[nodes] >= 0) & (self.given[nodes] >= 0)])

    def move(self, nodes: Indices, costs: Floats) -> Indices:
        """Local moves within an epoch. Returns the nodes that moved."""
        before = self.labels[nodes]
        self._move(nodes, costs, may_empty=self._k is None)
        moved = self.labels[nodes] != before
        self._tell(nodes[moved])
        self._record(nodes[moved], before[moved])
        return np.asarray(nodes[moved])

    def relabel(self, nodes: Indices, labels: Indices) -> None:
        """Labels beyond those in use are new clusters."""
        self._resize(max(len(self.ids), int(labels.max(initial=-1)) + 1))
        self._record(*self._transfer(nodes, labels))

    def name_new_clusters(self) -> None:
        """Give an id to each cluster that has none. They are the last."""
        if len(self.ids) and self.ids[-1] == _UNNAMED:
            unnamed = np.flatnonzero(self.ids == _UNNAMED)
            self.ids[unnamed] = np.arange(self.next_id, self.next_id + len(unnamed))
            self.next_id += len(unnamed)

    def tidy(self) -> None:
        """Before any id is given: drop empty clusters, and order the others as their nodes are."""
        order = np.empty(self.count, np.int64)
        order[renumber(self.labels)[self.labels >= 0]] = self.labels[self.labels >= 0]
        self._keep_clusters(order)

    def changed_nodes(self) -> Indices:
        """The labelled nodes whose edges have changed since the last epoch."""
        nodes = self._since_epoch.nodes()
        return np.asarray(nodes[(self.touched[nodes] > 0) & (self.labels[nodes] >= 0)])

    def commit_epoch(self) -> tuple[list[Event], int]:
        """End an epoch. Returns its events, and how many settled nodes it moved."""
        self.name_new_clusters()
        nodes, left = (
            np.concatenate(part) for part in zip(*self._moves, [self.labels[:0]] * 2, strict=True)
        )
        nodes, first = np.unique(nodes, return_index=True)
        moved = (left[first] != self.labels[nodes]) & (self.labels[nodes] >= 0)
        left, joined = left[first][moved], self.labels[nodes][moved]

        changed, alive = self._since_epoch.take(), self.size > 0
        renewed = alive & (self.founders == 0) & (self.settled_size > 0)
        is_new = np.append(alive & (self.settled_size == 0), False)
        self.founder[changed[is_new[self.labels[changed]]]] = True
        if renewed.any():
            self.founder[self.nodes_in(renewed)] = True
        self.founders[renewed | is_new[:-1]] = self.size[renewed | is_new[:-1]]
        events = events_between(self.ids, self.settled_size, self.size, left, joined, renewed)

        self.provisional[changed], self.touched[changed] = False, 0
        self.settled_size[:], self._moves, self.lately = self.size, [], 0.0
        self._drop_empty_clusters()
        return events, len(left)

    def adopt(self, nodes: Indices, ids: Offsets, provisional: Flags, next_id: int) -> Indices:
        """Start over from these labels, all due for review. Returns the nodes that lack one."""
        self.labels[:], self.provisional[:], self._moves = -1, False, []
        self.ids, self.labels[nodes] = np.unique(ids, return_inverse=True)
        self.provisional[nodes], self.next_id = (
            provisional,
            max(next_id, int(self.given.max(initial=-1)) + 1),
        )
        self.founder[:] = (self.labels >= 0) & ~self.provisional
        self.settled_size = np.zeros(0, np.int32)
        self.recount()
        self.settled_size[:], self.drift = self.founders, np.zeros(len(self.ids))
        self.changed, self.touched[:] = self._graph.total_weight, local.CHANGED
        self._tell(self._graph.everyone())
        self._take_given(nodes[self.pinned[nodes]])
        return np.flatnonzero((self.labels < 0) & (self._graph.degree > 0)).astype(np.int32)

    def _take_given(self, nodes: Indices) -> None:
        """A node that starts in a cluster of the user's has been there all along."""
        if not len(nodes):
            return
        self.name_new_clusters()
        ids, first = self.given[nodes], len(self.ids)
        lacking = np.setdiff1d(ids, self.ids)
        self._resize(first + len(lacking))
        self.ids[first:] = lacking
        order = np.argsort(self.ids)
        labels = order[np.searchsorted(self.ids, ids, sorter=order)].astype(np.int32)
        self._transfer(nodes, labels)
        starting = nodes[~self.pinned[nodes]]
        self.provisional[starting], self.founder[starting] = False, True
        for counts in self.settled_size, self.founders:
            np.add.at(counts, self.labels[starting], 1)

    def _transfer(self, nodes: Indices, labels: Indices) -> tuple[Indices, Indices]:
        """Returns the nodes that moved, and their labels before."""
        before = self.labels[nodes]
        nodes, labels, before = (each[labels != before] for each in (nodes, labels, before))
        local.transfer_all(self._graph.adjacency, self._arrays(), nodes, labels.astype(np.int32))
        self._tell(nodes)
        return nodes, before

    def _record(self, nodes: Indices, before: Indices) -> None:
        settled = ~self.provisional[nodes]
        self._moves.append((nodes[settled], before[settled]))

    def _tell(self, *nodes: Indices) -> None:
        for log in self._logs:
            log.add(*nodes)

    def _move(self, nodes: Indices, costs: Floats, may_empty: bool) -> None:
        graph, free = self._graph.adjacency, ~self.pinned[nodes]
        own, links = self._arrays(), self._scratch()
        local.move(graph, own, self.penalty, nodes[free], costs[free], may_empty, links)

    def _resize(self, clusters: int) -> None:
        if clusters != (first := len(self.ids)):
            for name in _PER_CLUSTER:
                setattr(self, name, grown(getattr(self, name), clusters)[:clusters])
            self.ids[first:] = _UNNAMED

    def _drop_empty_clusters(self) -> None:
        """Once there are enough to pay for relabelling every node."""
        if (excess := len(self.ids) - len(self.labels) // 64 - 64) > 0:
            needed = (self.size > 0) | (self.settled_size > 0)
            if excess > 2 * np.count_nonzero(needed):
                self._keep_clusters(np.flatnonzero(needed))

    def _keep_clusters(self, kept: Offsets) -> None:
        number = np.full(len(self.ids), -1, np.int32)
        number[kept] = np.arange(len(kept))
        self.labels[:] = spread(number, self.labels)
        self._moves = [(nodes, number[before]) for nodes, before in self._moves]
        for name in _PER_CLUSTER:
            setattr(self, name, getattr(self, name)[kept])

    def _scratch(self) -> Floats:
        self._links = grown(self._links, len(self.ids) + 1)
        return self._links

    def _arrays(self) -> local.Labels:
        return local.Labels._make(getattr(self, name) for name in local.Labels._fields)
