"""Which cluster each node is in, and the ids that the clusters keep."""

from copy import deepcopy
from typing import Any

import numpy as np

from warmcut.core.base.arrays import Flags, Floats, Indices, Offsets
from warmcut.core.base.groups import group_sums, renumber, spread
from warmcut.core.community.scores import cluster_totals
from warmcut.streaming.graph.growing import Changes, GrowingGraph
from warmcut.streaming.graph.storage import NodeLog, grown
from warmcut.streaming.labels import local
from warmcut.streaming.labels.events import Account

_UNNAMED = -1
ABSENT = -2
_ROUNDING = 1e-9
_PER_NODE = ("provisional", "pinned", "founder", "touched", "unseen")
_TOTALS = ("size", "settled_size", "founders", "mass", "inside", "settled_inside", "drift")
_PER_CLUSTER = ("ids", "parent", *_TOTALS)


class Membership:
    """`labels` numbers clusters 0, 1, 2, …, and `ids` holds the names that users see.

    Between re-clusterings only provisional nodes, which have come since the last, change label.
    """

    def __init__(self, graph: GrowingGraph, k: int | None, resolution: float) -> None:
        self._graph, self._k = graph, k
        self.resolution = resolution  # under a given k, that of the last whole review
        self.labels = np.zeros(0, np.int32)  # -1 without edges or attributes
        self.settled = np.zeros(0, np.int32)  # the labels at the last epoch, or `ABSENT`
        self.provisional = np.zeros(0, np.bool_)
        self.given = np.zeros(0, np.int64)  # the id that the user has for the node, or -1
        self.pinned = np.zeros(0, np.bool_)  # if not, that id holds until the first epoch
        self.founder = np.zeros(0, np.bool_)  # in its cluster since its birth or last turnover
        self.touched = np.zeros(0, np.uint8)
        self.unseen = np.zeros(0)  # weight that has changed since the node was last reviewed
        self.ids = np.zeros(0, np.int64)
        self.size, self.founders = np.zeros(0, np.int32), np.zeros(0, np.int32)
        self.settled_size, self.settled_inside = np.zeros(0, np.int32), np.zeros(0)
        self.mass, self.inside = np.zeros(0), np.zeros(0)
        self.drift = np.zeros(0)  # as `unseen`
        self.changed, self.gathered = 0.0, 0.0  # in the whole graph; see `local.gathered`
        self.lately = 0.0  # the part of `changed` that is since the last epoch
        self.next_id = 0
        self.below: Membership | None = None  # in a hierarchy, the level whose parents these are
        self.parent = np.zeros(0, np.int32)  # each cluster's place in the level above, or -1
        self._logs: list[NodeLog] = []
        self._since_epoch = self.watch()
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
        if n > min(len(self.labels), len(self.given), len(self.settled)):
            self.labels, self.given = grown(self.labels, n, -1), grown(self.given, n, -1)
            self.settled = grown(self.settled, n, ABSENT)
            for name in _PER_NODE:
                setattr(self, name, grown(getattr(self, name), n))

    def names(self, nodes: Any = slice(None), settled: bool = False) -> Offsets:
        """The id of each node's cluster, now or at the last epoch, or -1."""
        labels = (self.settled if settled else self.labels)[nodes]
        if not len(self.ids):
            return np.full(len(labels), -1)
        names: Offsets = self.ids.take(labels, mode="clip")
        names[labels < 0] = -1
        return names

    def sizes(self) -> dict[int, int]:
        alive = self.size > 0
        return dict(sorted(zip(self.ids[alive].tolist(), self.size[alive].tolist(), strict=True)))

    def nodes_in(self, clusters: Flags) -> Indices:
        return np.flatnonzero(np.append(clusters, False).take(self.labels)).astype(np.int32)

    def cuts(self) -> Floats:
        """The weight that leaves each cluster."""
        cuts = self.mass - 2 * self.inside
        return np.asarray(cuts * ((self.size > 0) & (cuts > _ROUNDING * self.mass)))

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
        self.parent = grown(self.parent, count, -1)
        if weights:
            totals = cluster_totals(self._graph.adjacency, self.labels)
            self.mass, self.inside = np.zeros(count), np.zeros(count)
            self.mass[totals.ids] = totals.volume
            self.inside[totals.ids] = (totals.volume - totals.cut) / 2
        if len(self.settled_inside) != count:  # not on record, so changes count from now
            self.settled_inside = self.inside * (self.settled_size > 0)

    def follow(self, changes: Changes) -> Indices:
        """Count `changes`. Nodes that have no edges left lose their label, those that have their
        first take their neighbours', and provisional ones that have changed much do so again.

        Returns the nodes that have their first.
        """
        arrived, unsure = self.note(changes)
        if len(arrived):
            self.place(arrived)
        if len(unsure):
            self._move(unsure, np.zeros(len(unsure)), may_empty=False)
        self.gathered += local.gathered(changes, self._graph.degree, self._arrays())
        return arrived

    def note(self, changes: Changes) -> tuple[Indices, Indices]:
        """The counting of `follow`. Returns the nodes to be given a label, and a new one."""
        self._tell(changes.source, changes.target)
        arrived, unsure = np.empty((2, 2 * len(changes.source) + 1), np.int32)
        degree = self._graph.degree
        arrivals, found, changed = local.note(changes, degree, self._arrays(), arrived, unsure)
        self.changed, self.lately = self.changed + changed, self.lately + changed
        return arrived[:arrivals], unsure[:found]

    def place(self, arrived: Indices) -> None:
        self.labels[arrived], self.provisional[arrived] = -1, True
        if self._has_given:
            is_given = self.given[arrived] >= 0
            self._take_given(arrived[is_given])
            arrived = arrived[~is_given]
        self.drop_empty_clusters()
        first = len(self.ids)
        spare = len(arrived) if self._k is None else min(len(arrived), max(self._k - self.count, 0))
        self._resize(first + spare)
        graph, queue = self._graph.adjacency, np.empty(len(arrived), np.int32)
        own, links = self._arrays(), self._scratch()
        self._resize(first + local.place(graph, own, self.penalty, arrived, first, queue, links))

    def admit(self, nodes: Indices, labels: Indices) -> None:
        """Label nodes that have no edges."""
        is_new = self.settled[nodes] < 0
        self.provisional[nodes] |= is_new
        self.relabel(nodes, labels)
        self._take_given(nodes[self.pinned[nodes] | (is_new & (self.given[nodes] >= 0))])

    def release(self, nodes: Indices) -> None:
        """Undo that."""
        nodes = nodes[self.labels[nodes] >= 0]
        np.subtract.at(self.size, self.labels[nodes], 1)
        np.subtract.at(self.founders, self.labels[nodes[self.founder[nodes]]], 1)
        self.labels[nodes], self.founder[nodes] = -1, False
        self._tell(nodes)

    def touch(self, nodes: Indices) -> None:
        """Count the nodes among the `changed_nodes`."""
        self.touched[nodes] |= local.CHANGED
        self._tell(nodes)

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
        return np.asarray(nodes[moved])

    def relabel(self, nodes: Indices, labels: Indices) -> Indices:
        """Labels beyond those in use are new clusters. Returns the nodes that moved."""
        self._resize(max(len(self.ids), int(labels.max(initial=-1)) + 1))
        return self._transfer(nodes, labels)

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
        """The labelled nodes whose edges have changed since the last epoch, or were relabelled."""
        nodes = self._since_epoch.nodes()
        return np.asarray(nodes[(self.touched[nodes] > 0) & (self.labels[nodes] >= 0)])

    def fray(self, nodes: Indices) -> None:
        """Note that each has lost a neighbour in its cluster."""
        self.touched[nodes] |= local.LOST_AN_EDGE
        self._since_epoch.add(nodes)

    def commit_epoch(self) -> Account:
        changed, alive = self._since_epoch.take(), self.size > 0
        old, new = self.settled[changed], self.labels[changed]
        renewed = alive & (self.founders == 0) & (self.settled_size > 0)
        totals = self.ids, self.settled_size, self.size, self.settled_inside, self.inside
        account = Account(*deepcopy(totals), renewed, old[old != new], new[old != new])

        is_new = np.append(alive & (self.settled_size == 0), False)
        self.founder[changed[is_new[new]]] = True
        if renewed.any():
            self.founder[self.nodes_in(renewed)] = True
        self.founders[renewed | is_new[:-1]] = self.size[renewed | is_new[:-1]]
        self.settled[changed] = np.where(self._graph.present(changed), new, ABSENT)
        self.provisional[changed], self.touched[changed] = False, 0
        self.settled_size[:], self.settled_inside[:], self.lately = self.size, self.inside, 0.0
        self.drop_empty_clusters()
        return account

    def dissolve(self) -> None:
        """Take every node out of its cluster."""
        self.labels[:], self.size[:], self.founders[:] = -1, 0, 0
        self._tell(self._graph.everyone())

    def adopt(self, nodes: Indices, ids: Offsets, provisional: Flags, is_current: bool) -> Indices:
        """Start over from these labels. Returns the nodes that lack one.

        What has changed since their epoch is known only if that `is_current`, the last one here.
        """
        earlier = self.ids, self.drift, self.settled_inside
        self.labels[:], self.settled[:], self.provisional[:] = -1, ABSENT, False
        self.ids, self.labels[nodes[ids >= 0]] = np.unique(ids[ids >= 0], return_inverse=True)
        self.settled[nodes[~provisional]] = self.labels[nodes[~provisional]]
        self.labels[self._graph.degree == 0] = -1
        self.provisional[nodes] = provisional & (self.labels[nodes] >= 0)
        self.founder[:] = (self.labels >= 0) & ~self.provisional
        count = len(self.ids)
        self.settled_size = group_sums(self.settled.clip(-1), None, count).astype(np.int32)
        self.settled_inside, self.parent = np.zeros(0), np.zeros(0, np.int32)
        self.recount()
        self.drift, self.touched[:] = np.zeros(count), local.CHANGED | local.LOST_AN_EDGE
        if is_current:
            _, now, then = np.intersect1d(self.ids, earlier[0], return_indices=True)
            self.drift[now], self.settled_inside[now] = earlier[1][then], earlier[2][then]
        else:
            self.unseen[:], self.changed, self.lately = 0, 0.0, 0.0
        self._tell(self._graph.everyone())
        self._take_given(nodes[self.pinned[nodes] & (self.labels[nodes] >= 0)])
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
        self.settled[starting] = self.labels[starting]
        for counts in self.settled_size, self.founders:
            np.add.at(counts, self.labels[starting], 1)

    def _transfer(self, nodes: Indices, labels: Indices) -> Indices:
        """Returns the nodes that moved."""
        differs = labels != self.labels[nodes]
        nodes, labels = np.asarray(nodes[differs]), labels[differs].astype(np.int32)
        local.transfer_all(self._graph.adjacency, self._arrays(), nodes, labels)
        self.touched[nodes] |= local.CHANGED
        self._tell(nodes)
        return nodes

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
            self.ids[first:], self.parent[first:] = _UNNAMED, -1

    def drop_empty_clusters(self) -> None:
        """Once there are enough to pay for relabelling every node."""
        if (excess := len(self.ids) - len(self.labels) // 64 - 64) > 0:
            needed = (self.size > 0) | (self.settled_size > 0)
            if excess > 2 * np.count_nonzero(needed):
                self._keep_clusters(np.flatnonzero(needed))

    def _keep_clusters(self, kept: Offsets) -> None:
        number = np.full(len(self.ids), -1, np.int32)
        number[kept] = np.arange(len(kept))
        labels = spread(number, self.labels)
        settled = np.append(number, [ABSENT, -1]).take(self.settled)
        per_cluster = {name: getattr(self, name)[kept] for name in _PER_CLUSTER}
        if self.below:
            self.below.parent[:] = spread(number, self.below.parent)
        # Nothing is allocated from here on, so a lack of memory leaves no half-renumbered state.
        self.labels[:], self.settled[:] = labels, settled
        vars(self).update(per_cluster)

    def _scratch(self) -> Floats:
        self._links = grown(self._links, len(self.ids) + 1)
        return self._links

    def _arrays(self) -> local.Labels:
        return local.Labels._make(getattr(self, name) for name in local.Labels._fields)
