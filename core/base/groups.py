"""Nodes grouped by their labels, and the connected parts of each group."""

from typing import NamedTuple

import numpy as np

from warmcut.core.base.adjacency import Adjacency, prefetch_row
from warmcut.core.base.arrays import Floats, Indices, Offsets
from warmcut.core.base.compiled import bare_kernel, inlined
from warmcut.core.base.threads import over_blocks


class Groups(NamedTuple):
    """Group g has the nodes `members[offsets[g]:offsets[g + 1]]`. Label −1 is in no group."""

    labels: Indices
    offsets: Offsets
    members: Indices

    @classmethod
    def of(cls, labels: Indices) -> "Groups":
        offsets = np.zeros(int(labels.max(initial=-1)) + 3, np.int64)
        members = np.empty(len(labels), np.int32)
        _sort_by_label(labels, offsets, members)
        return cls(labels, offsets[:-1], members[: offsets[-1]])

    @property
    def total(self) -> int:
        return len(self.offsets) - 1


def renumber(labels: Indices) -> Indices:
    """The same partition with labels 0..k−1, in the order in which they first appear."""
    out = np.empty(len(labels), np.int32)
    _renumber(labels, np.full(int(labels.max(initial=0)) + 1, -1, np.int32), out)
    return out


def label_count(labels: Indices) -> int:
    return int(labels.max(initial=-1)) + 1


def group_sums(groups: Indices, values: Floats | None = None, count: int = 0) -> Floats:
    """The sum of the nodes' `values` in each of at least `count` groups, or else their sizes."""
    return np.bincount(groups + 1, values, count + 1)[1:].astype(np.float64)


def lift(labels: Indices, groups: Indices) -> Indices:
    """The label of each group, where no group spans two labels."""
    lifted = np.empty(label_count(groups) + 1, np.int32)  # the last takes the nodes in no group
    lifted[groups] = labels
    return lifted[:-1]


def spread(labels: Indices, groups: Indices) -> Indices:
    """Each node's label, from that of its group."""
    return np.append(labels, np.int32(-1)).take(groups)


def components_within(graph: Adjacency, labels: Indices) -> Indices:
    """Split each cluster into its connected pieces."""
    groups = Groups.of(labels)
    roots, queue = np.full(graph.n, -1, np.int32), np.empty(graph.n, np.int32)
    unseen = labels.copy()
    over_blocks(_flood, groups.total, len(graph.neighbours), graph, groups, unseen, queue, roots)
    return renumber(roots)


@inlined
def find_root(parent: Indices, node: int) -> int:
    """The root of a node's tree in a union-find forest. The path to it is halved on the way."""
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


@bare_kernel
def _sort_by_label(labels: Indices, offsets: Offsets, members: Indices) -> None:
    for label in labels:
        offsets[label + 2] += label >= 0
    for group in range(2, len(offsets)):
        offsets[group] += offsets[group - 1]
    for node, label in enumerate(labels):
        if label >= 0:
            members[offsets[label + 1]] = node
            offsets[label + 1] += 1


@bare_kernel
def _renumber(labels: Indices, names: Indices, out: Indices) -> None:
    count = 0
    for node, label in enumerate(labels):
        if label >= 0 and names[label] < 0:
            names[label] = count
            count += 1
        out[node] = names[label] if label >= 0 else -1


@bare_kernel
def _flood(
    first: int,
    last: int,
    graph: Adjacency,
    groups: Groups,
    unseen: Indices,
    queue: Indices,
    roots: Indices,
) -> None:
    for group in range(first, last):
        head = tail = groups.offsets[group]
        stop = groups.offsets[group + 1]
        for at in range(head, stop):
            root = groups.members[at]
            if unseen[root] != group:
                continue
            queue[tail], roots[root], unseen[root] = root, root, -1
            tail += 1
            # Once every member is queued, the remaining rows can add nothing.
            while head < tail < stop:
                prefetch_row(graph, queue[:tail], head)
                row = np.uint32(queue[head])
                for edge in range(np.uint64(graph.start[row]), np.uint64(graph.end[row])):
                    node = np.uint32(graph.neighbours[edge])
                    if unseen[node] == group:
                        queue[np.uint64(tail)], roots[node], unseen[node] = node, root, -1
                        tail += 1
                head += 1
