"""The levels of a live graph's labels. A flat one has only its leaves."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warmcut.core.base.arrays import Flags, Indices, Offsets
from warmcut.core.base.errors import InputError
from warmcut.core.community.scores import ids_and_places
from warmcut.streaming.graph.growing import Changes, GrowingGraph
from warmcut.streaming.graph.settings import LiveSettings
from warmcut.streaming.graph.storage import NodeLog
from warmcut.streaming.labels.events import Event
from warmcut.streaming.labels.membership import Membership


class Levels(list[Membership]):
    """Finest first. Each labels every node, and a cluster's nodes are all in its `parent`.

    Only the leaves place new nodes. All levels take their ids from the leaves' counter.
    """

    def __init__(self, graph: GrowingGraph, leaves: Membership, settings: LiveSettings) -> None:
        super().__init__([leaves])
        self._graph, self.leaves, self.is_nested = graph, leaves, settings.hierarchical
        self._dropped: list[Membership] = []  # in this epoch, coarsest first
        self._logs: list[NodeLog] = []
        if settings.max_cluster_size:  # its leaves are pieces of the smallest communities
            self.add_level()
        self._least = len(self)

    def watch(self) -> NodeLog:
        """A log of the nodes that may have come, gone or changed their path."""
        self._logs.append(self.leaves.watch())
        return self._logs[-1]

    def grow(self, n: int) -> None:
        for level in self:
            level.grow(n)

    def paths(self, nodes: Indices, settled: bool = False) -> Offsets:
        """A row of cluster ids for each node, coarsest first."""
        return np.array([level.names(nodes, settled) for level in reversed(self)]).T

    def follow(self, changes: Changes) -> Indices:
        """As `Membership.follow`."""
        arrived = self.leaves.follow(changes)
        if len(self) > 1:
            ends = np.concatenate([changes.source, changes.target])
            ends = np.unique(ends[self.leaves.provisional[ends] & (self.leaves.labels[ends] >= 0)])
            for level in self[1:]:
                if len(arrived):
                    level.drop_empty_clusters()
                level.note(changes)
                level.provisional[ends] = True
            self._pass_up(0, ends)
        return arrived

    def relabel(self, height: int, nodes: Indices, labels: Indices) -> None:
        """As `Membership.relabel`, and keep the parents true.

        Under a cap, the smallest communities lead, and their pieces must then be cut to fit.
        """
        level = self[height]
        if height >= self._least:
            self[height - 1].parent[self[height - 1].labels[nodes]] = labels
        moved = level.relabel(nodes, labels)
        self._tell(moved)
        if height < self._least - 1:
            level.parent[labels] = self[height + 1].labels[nodes]
        else:
            self._pass_up(height, moved)

    def _pass_up(self, height: int, nodes: Indices) -> None:
        """Have `nodes`, which have moved at this `height`, follow their clusters at those above.

        A new cluster takes the parent of most of its nodes, or a new one if they had none.
        """
        for lower, upper in pairwise(self[height:]):
            if not len(nodes):
                break
            labels = lower.labels[nodes]
            if (is_orphan := lower.parent[labels] < 0).any():
                orphans, parents = _commonest(labels[is_orphan], upper.labels[nodes[is_orphan]])
                parents[parents < 0] = len(upper.ids) + np.arange(np.count_nonzero(parents < 0))
                lower.parent[orphans] = parents
            nodes = upper.relabel(nodes, lower.parent[labels])

    def _tell(self, nodes: Indices) -> None:
        for log in self._logs:
            log.add(nodes)

    def add_level(self) -> Membership:
        """One at the top, in which no node has a label yet."""
        level = Membership(self._graph, None, 1.0)
        level.grow(len(self.leaves.labels))
        level.below, level.provisional[:] = self[-1], self.leaves.provisional
        self.append(level)
        return level

    def drop_level(self) -> None:
        self._dropped.append(self.pop())
        self._dropped[-1].dissolve()
        self._dropped[-1].below, self[-1].parent[:] = None, -1
        self._tell(self._graph.everyone())

    def find_parents(self) -> None:
        """Settled nodes decide: a provisional one may not have been passed up yet."""
        for lower, upper in pairwise(self):
            lower.parent[:], has_both = -1, (lower.labels >= 0) & (upper.labels >= 0)
            for nodes in has_both, has_both & ~lower.provisional:
                lower.parent[lower.labels[nodes]] = upper.labels[nodes]

    def name_new_clusters(self) -> None:
        for level in self:
            level.next_id = self.leaves.next_id
            level.name_new_clusters()
            self.leaves.next_id = level.next_id

    def commit_epoch(self, epoch: int) -> tuple[list[Event], NDArray[Any], int]:
        """Returns its events, its table of changes, and how many nodes went to another leaf."""
        self.name_new_clusters()
        events, tables = [], []
        for depth, level in (*enumerate(self._dropped), *enumerate(reversed(self))):
            account, where = level.commit_epoch(), {"level": depth} if self.is_nested else {}
            events += [{"type": e["type"], "epoch": epoch} | where | e for e in account.events()]
            tables.append(account.table(depth, self._graph.unit))
        self._dropped = []
        return events, np.concatenate(tables), int(np.count_nonzero(account.moved))

    def adopt(
        self, nodes: Indices, paths: Offsets, provisional: Flags, next_id: int, is_current: bool
    ) -> bool:
        """As `Membership.adopt`, with a level for each column of `paths`.

        Returns whether they were of this kind of graph, and gave every node its labels.
        """
        leaves, depth = self.leaves, paths.shape[1]
        leaves.next_id = int(max(paths.max(initial=next_id - 1), leaves.given.max(initial=-1))) + 1
        del self[max(depth, self._least) :]
        while self.is_nested and len(self) < depth:
            self.add_level()
        if len(self) > depth:  # a cap needs a parent for each leaf
            parents = np.int64(leaves.next_id) + ids_and_places(paths[:, 0])[1]
            paths = np.column_stack([np.where(paths[:, 0] < 0, -1, parents), paths])
            leaves.next_id = int(parents.max(initial=leaves.next_id - 1)) + 1
        for level, ids in zip(self, paths.T[::-1], strict=False):
            unplaced = level.adopt(nodes, ids, provisional, is_current)
        if not self.is_nested:
            leaves.changed = self._graph.total_weight  # the next review is whole
        self.find_parents()
        if len(unplaced):
            self.leaves.place(unplaced)
        for level in self:
            level.provisional[unplaced] = True
        self._pass_up(0, unplaced)
        self.name_new_clusters()
        return not len(unplaced) and len(self) == depth


def path_table(paths: Any, leaves: Offsets) -> Offsets:
    """The paths as rows. Raises `InputError` unless they form a tree with these leaves."""
    rows = [path for path, leaf in zip(paths, leaves.tolist(), strict=False) if leaf >= 0]
    if len(paths) != len(leaves) or len(set(map(len, rows))) > 1 or not all(map(len, rows)):
        raise InputError("each node needs a path, and those of all nodes with a cluster one length")
    table = np.full((len(leaves), len(rows[0]) if rows else 1), -1)
    table[leaves >= 0] = known = np.array(rows, np.int64).reshape(len(rows), table.shape[1])
    parents = np.column_stack([np.full(len(rows), -1), known[:, :-1]]).ravel()
    _, first, places = np.unique(known.ravel(), return_index=True, return_inverse=True)
    is_tree = known.min(initial=0) >= 0 and (parents[first][places] == parents).all()
    if not is_tree or (table[:, -1] != leaves).any():
        raise InputError("each path must end in its node's cluster, and a cluster has one parent")
    return table


def _commonest(groups: Indices, labels: Indices) -> tuple[Indices, Indices]:
    """The distinct groups, and the commonest label in each. One below 0 is the last resort."""
    pairs, counts = np.unique(groups.astype(np.int64) << 32 | labels + 2, return_counts=True)
    groups, labels = (pairs >> 32).astype(np.int32), (pairs & 0xFFFFFFFF).astype(np.int32) - 2
    order = np.lexsort((counts * (labels >= 0), groups))
    last = order[np.diff(groups, append=-1) != 0]
    return groups[last], labels[last]
