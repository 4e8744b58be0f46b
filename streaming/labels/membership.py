"""Which cluster each node is in, and the ids that the clusters keep."""

from typing import Any, NamedTuple

import numpy as np

from warmcut.core.base.adjacency import Adjacency, prefetch_row
from warmcut.core.base.arrays import Flags, Floats, Indices, Offsets
from warmcut.core.base.compiled import bare_kernel, inlined
from warmcut.core.base.groups import renumber
from warmcut.core.base.simd import prefetch
from warmcut.core.community.level import Level
from warmcut.core.community.moves import Partition
from warmcut.core.community.objective import Objective
from warmcut.streaming.graph.growing import Changes, GrowingGraph
from warmcut.streaming.graph.storage import grown
from warmcut.streaming.labels.overlap import Census, Event, Overlap, events_between

_UNNAMED, _QUEUED = -1, -2
_AHEAD = 16
_PER_CLUSTER = ("ids", "size", "mass", "drift", "frayed")


class _Arrays(NamedTuple):
    labels: Indices
    provisional: Flags
    size: Indices
    mass: Floats


class Membership:
    """`labels` numbers clusters 0, 1, 2, …, and `ids` holds the names that users see.

    Between re-clusterings only provisional nodes, which have come since the last, change label.
    """

    def __init__(self, graph: GrowingGraph, k: int | None, resolution: float) -> None:
        self._graph, self._k, self._resolution = graph, k, resolution
        self._links = np.zeros(0)
        self.labels = np.zeros(0, np.int32)  # -1 without edges
        self.provisional = np.zeros(0, np.bool_)
        self.unseen = np.zeros(0)  # weight that has changed since the node was last placed
        self.ids = np.zeros(0, np.int64)
        self.size = np.zeros(0, np.int32)
        self.mass = np.zeros(0)
        self.drift = np.zeros(0)  # weight that has changed since the cluster was last reviewed
        self.frayed = np.zeros(0, np.bool_)  # it has lost an edge, and may have fallen apart
        self.settled_sizes = np.zeros(0, np.int64)  # of the first clusters, at the last epoch
        self.count = 0  # clusters that are not empty
        self.members = 0  # nodes with a label
        self.next_id = 0

    def grow(self, n: int) -> None:
        self.labels = grown(self.labels, n, fill=-1)
        self.provisional, self.unseen = grown(self.provisional, n), grown(self.unseen, n)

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

    def nodes_in(self, cluster: int) -> Offsets:
        label = np.flatnonzero(self.ids == cluster)
        return np.flatnonzero(self.labels == label[0]) if len(label) else label

    def recount(self) -> None:
        self.size = np.bincount(self.labels + 1, minlength=len(self.ids) + 1)[1:].astype(np.int32)
        self.count, self.members = int(np.count_nonzero(self.size)), int(self.size.sum())

    def mark_reviewed(
        self, nodes: Indices | slice = slice(None), clusters: Flags | slice = slice(None)
    ) -> None:
        """Count their changes from now on."""
        self.unseen[nodes], self.drift[clusters] = 0, 0

    def partition(self, labels: Indices) -> Partition:
        """`labels` with their totals added up afresh, and a place for each present cluster."""
        level = Level.by_volume(self._graph.adjacency)
        spare = max(len(self.ids) - 1 - int(labels.max(initial=-1)), 0)
        return Partition.of(level, labels, Objective.modularity(1.0), spare)

    def note(self, changes: Changes) -> Indices:
        """Count `changes`, and unlabel nodes that have no edges left. Returns those that have
        their first, which must then be placed."""
        arrived = np.empty(2 * len(changes.source), np.int32)
        tallies = self.unseen, self.drift, self.frayed
        found, left, emptied = _note(changes, self._graph.degree, self._arrays(), *tallies, arrived)
        self.members -= left
        self.count -= emptied
        return arrived[:found]

    def place(self, arrived: Indices, changed: Indices) -> int:
        """Label the `arrived` nodes by their neighbours, and the provisional `changed` ones anew.

        Returns the number of the first cluster that this may have founded. Those have no id yet.
        """
        unsure = changed[self.provisional[changed] & (self.labels[changed] >= 0)]
        if not len(arrived) and not len(unsure):
            return len(self.ids)
        if len(self.ids) > len(self.settled_sizes) + 2 * self.count + len(self.labels) // 4:
            self._drop_empty_clusters()
        first = len(self.ids)
        spare = len(arrived) if self._k is None else min(len(arrived), max(self._k - self.count, 0))
        self._resize(first + spare)
        self._links = grown(self._links, first + spare)
        self.labels[arrived], self.provisional[arrived] = -1, True
        penalty = self._resolution / (2 * self._graph.total_weight)
        graph, queue = self._graph.adjacency, np.empty(len(arrived), np.int32)
        founded = _place(graph, self._arrays(), penalty, arrived, unsure, first, queue, self._links)
        self._resize(first + founded)
        self.count += founded
        self.members += len(arrived)
        return first

    def name_new_clusters(self, first: int = 0) -> None:
        """Give an id to each cluster from `first` on that has none."""
        unnamed = first + np.flatnonzero(self.ids[first:] == _UNNAMED)
        self.ids[unnamed] = np.arange(self.next_id, self.next_id + len(unnamed))
        self.next_id += len(unnamed)

    def replace(self, labels: Indices) -> tuple[Overlap, Offsets]:
        """Take on a new partition, whose clusters inherit ids by their overlap with the old.

        Returns that overlap, and the number of settled nodes in each of its cells.
        """
        labels = renumber(labels)
        nodes = slice(None) if self.members == len(labels) else labels >= 0
        overlap = Overlap.of(self.labels[nodes], labels[nodes])
        settled = overlap.tally(~self.provisional[nodes])
        predecessor = overlap.predecessors(settled)
        is_new = predecessor < 0
        ids, drift = self.ids[predecessor], self.drift[predecessor]
        self._assign(labels, np.where(is_new, _UNNAMED, ids))
        self.drift[:] = np.where(is_new, 0, drift)
        self.name_new_clusters()
        return overlap, settled

    def commit_epoch(self, labels: Indices) -> tuple[list[Event], int]:
        """`replace`, as the end of an epoch. Returns its events and how many nodes it moved."""
        old_ids = self.ids
        before = Census(old_ids[: len(self.settled_sizes)], self.settled_sizes)
        overlap, settled = self.replace(labels)
        self.provisional[:] = False
        self.settled_sizes = self.size.astype(np.int64)
        events = events_between(before, Census(self.ids, self.settled_sizes), overlap, settled)
        return events, int(settled[old_ids[overlap.old] != self.ids[overlap.new]].sum())

    def adopt(self, nodes: Indices, names: Offsets, provisional: Flags, next_id: int) -> Indices:
        """Start over from these labels, all due for review. Returns the nodes that lack one."""
        self.next_id = next_id
        labels = np.full(len(self.labels), -1, np.int32)
        ids, labels[nodes] = np.unique(names, return_inverse=True)
        self.provisional[:] = False
        self.provisional[nodes] = provisional
        # Clusters of provisional nodes alone go last, as they were never part of an epoch.
        settled = np.bincount(labels[(labels >= 0) & ~self.provisional], minlength=len(ids))
        order = np.argsort(settled == 0, kind="stable")
        self._assign(np.append(np.argsort(order), -1)[labels], ids[order])
        self.settled_sizes = settled[settled > 0]
        self.drift[:], self.frayed[:], self.unseen[:] = self.mass, True, self._graph.degree
        return np.flatnonzero((labels < 0) & (self._graph.degree > 0)).astype(np.int32)

    def _assign(self, labels: Indices, ids: Offsets) -> None:
        """Set all labels, and add up each cluster afresh. None of them may be empty."""
        self.labels[:] = labels
        self.ids = ids
        _, self.size, self.mass, _ = self.partition(self.labels)
        self.drift, self.frayed = np.zeros(len(ids)), np.zeros(len(ids), np.bool_)
        self.count, self.members = len(ids), int(self.size.sum())

    def _resize(self, clusters: int) -> None:
        first = len(self.ids)
        for name in _PER_CLUSTER:
            setattr(self, name, grown(getattr(self, name), clusters)[:clusters])
        self.ids[first:] = _UNNAMED

    def _drop_empty_clusters(self) -> None:
        """Without this, islands that come and go between re-clusterings would pile up."""
        kept = self.size > 0
        kept[: len(self.settled_sizes)] = True
        self.labels[:] = np.where(self.labels < 0, -1, (np.cumsum(kept) - 1)[self.labels])
        for name in _PER_CLUSTER:
            setattr(self, name, getattr(self, name)[kept])

    def _arrays(self) -> _Arrays:
        return _Arrays(self.labels, self.provisional, self.size, self.mass)


@bare_kernel
def _note(
    changes: Changes,
    degree: Floats,
    own: _Arrays,
    unseen: Floats,
    drift: Floats,
    frayed: Flags,
    arrived: Indices,
) -> tuple[int, int, int]:
    """Returns the numbers of nodes that arrived, nodes that left, and clusters that emptied."""
    found = left = emptied = 0
    for at in range(len(changes.source)):
        ahead = min(at + _AHEAD, len(changes.source) - 1)
        for node in (changes.source[ahead], changes.target[ahead]):
            prefetch(own.labels, node)
            prefetch(unseen, node)
        change = changes.after[at] - changes.before[at]
        if change == 0 or changes.source[at] == changes.target[at]:
            continue
        for node in (changes.source[at], changes.target[at]):
            label = own.labels[node]
            unseen[node] += abs(change)
            if label >= 0:
                own.mass[label] += change
                drift[label] += abs(change)
                frayed[label] |= changes.after[at] == 0
            elif label == -1 and degree[node] > 0:
                own.labels[node], arrived[found] = _QUEUED, node
                found += 1
    for at in range(len(changes.source)):
        for node in (changes.source[at], changes.target[at]):
            if changes.after[at] == 0 and degree[node] == 0 and own.labels[node] >= 0:
                own.size[own.labels[node]] -= 1
                left, emptied = left + 1, emptied + (own.size[own.labels[node]] == 0)
                own.labels[node] = -1
    return found, left, emptied


@inlined
def _vote(graph: Adjacency, own: _Arrays, penalty: float, node: int, links: Floats) -> int:
    """The best cluster among the labelled neighbours of an unlabelled node, or -1."""
    best, best_gain = -1, -np.inf
    for edge in range(graph.start[node], graph.end[node]):
        label = own.labels[graph.neighbours[edge]]
        if label >= 0:
            links[label] += graph.weights[edge]
            gain = links[label] - penalty * graph.degree[node] * own.mass[label]
            if gain > best_gain:
                best, best_gain = label, gain
    for edge in range(graph.start[node], graph.end[node]):
        links[max(own.labels[graph.neighbours[edge]], 0)] = 0
    return best


@inlined
def _join(graph: Adjacency, own: _Arrays, node: int, label: int, sign: int) -> None:
    own.labels[node] = label if sign > 0 else -1
    own.size[label] += sign
    own.mass[label] += sign * graph.degree[node]


@inlined
def _lightest(own: _Arrays) -> int:
    lightest = -1
    for label in range(len(own.size)):
        if own.size[label] and (lightest < 0 or own.mass[label] < own.mass[lightest]):
            lightest = label
    return lightest


@bare_kernel
def _place(
    graph: Adjacency,
    own: _Arrays,
    penalty: float,
    arrived: Indices,
    unsure: Indices,
    first_spare: int,
    queue: Indices,
    links: Floats,
) -> int:
    """Spread labels into the `arrived` nodes, breadth first. An island takes a spare cluster, or
    shares the lightest when there is none. Returns the number of spare clusters taken."""
    head = tail = founded = 0
    for node in arrived:
        if _vote(graph, own, penalty, node, links) >= 0:
            own.labels[node], queue[tail] = _QUEUED, node
            tail += 1
    island = 0
    while head < len(arrived):
        if head == tail:
            while own.labels[arrived[island]] >= 0:
                island += 1
            queue[tail], tail = arrived[island], tail + 1
        node = queue[head]
        label = _vote(graph, own, penalty, node, links)
        if label < 0 and first_spare + founded < len(own.size):
            label, founded = first_spare + founded, founded + 1
        _join(graph, own, node, label if label >= 0 else _lightest(own), 1)
        for edge in range(graph.start[node], graph.end[node]):
            if own.labels[graph.neighbours[edge]] == -1:
                own.labels[graph.neighbours[edge]], queue[tail] = _QUEUED, graph.neighbours[edge]
                tail += 1
        head += 1
    for at, node in enumerate(unsure):
        prefetch_row(graph, unsure, at)
        if own.size[own.labels[node]] > 1:
            _join(graph, own, node, own.labels[node], -1)
            _join(graph, own, node, _vote(graph, own, penalty, node, links), 1)
    return founded
