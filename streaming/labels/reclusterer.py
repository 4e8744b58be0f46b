"""An epoch, at a cost that follows what has changed.

`core.methods.recluster` is the rule. It reviews the whole graph once enough of that has changed.
Until then the nodes whose edges have changed make local moves, at the same cost, and only the
clusters that have changed most, have fallen apart or have become too small are reviewed.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace

import numpy as np

from warmcut.core.base.arrays import Flags, Indices
from warmcut.core.community.level import Level
from warmcut.core.community.moves import Rules
from warmcut.core.community.objective import Objective
from warmcut.core.methods.options import MethodOptions
from warmcut.core.methods.recluster import Start, connected, recluster, switching_costs
from warmcut.streaming.graph.growing import GrowingGraph
from warmcut.streaming.graph.storage import grown
from warmcut.streaming.labels import local
from warmcut.streaming.labels.components import Components, closed_clusters
from warmcut.streaming.labels.membership import Membership

# The share of its weight that must change for a graph of this many edges or more to be reviewed
# whole. A smaller one waits less, in proportion.
_WHOLE_AT, _LARGE = 0.04, 1 << 21
# That share for a cluster, beyond twice the whole graph's in each epoch, and for a node to move.
_CLUSTER_AT, _NODE_AT = 0.005, 0.02
# Much-changed nodes that share this much of the weight across clusters may be a new community.
_GATHERED_AT = 5e-4
_SWEEPS = 8


class Reclusterer:
    def __init__(
        self,
        graph: GrowingGraph,
        members: Membership,
        options: MethodOptions,
        changing: Callable[[], AbstractContextManager[None]],
    ) -> None:
        self._changing = changing  # guards each step that must be done whole
        self._graph, self._members, self._options = graph, members, options
        self._reached, self._queue = np.zeros(0, np.int32), np.zeros(0, np.int32)  # scratch
        self.components = Components()  # under a given k

    def wanted(self) -> int | None:
        """The number of clusters that there should be, if it is given."""
        return self._options.k and min(self._options.k, self._members.members)

    def has_wanted_count(self) -> bool:
        return self.wanted() in (None, self._members.count)

    def improve(self, epoch: int) -> None:
        members, graph = self._members, self._graph
        usual = members.changed / graph.total_weight if graph.edges else 1.0
        if (
            usual < _WHOLE_AT * min(graph.edges / _LARGE, 1)
            and members.gathered < _GATHERED_AT * graph.total_weight
            and self.has_wanted_count()
            and self._improve_locally(epoch)
        ):
            return
        self.review_all(epoch)

    def review_all(self, epoch: int) -> None:
        members = self._members
        if self._graph.edges:
            self._review(np.flatnonzero(members.labels >= 0).astype(np.int32), epoch)
        with self._changing():
            members.recount()
            members.drift[:], members.changed, members.gathered = 0, 0.0, 0.0
            if self._options.k:
                self.components.recount(self._graph, members)

    def _improve_locally(self, epoch: int) -> bool:
        """Returns whether that was enough."""
        members, changed = self._members, self._members.changed_nodes()
        with self._changing():
            moved = self._local_moves(changed)
            usual = members.lately / self._graph.total_weight
            members.drift[:] = (members.drift - 2 * usual * members.mass).clip(0)
        if k := self._options.k:
            # A place that one cluster frees or needs may be filled or made anywhere.
            mass = members.mass.clip(self._graph.total_weight / 2 / members.count)
            if (members.drift > _WHOLE_AT * mass).any():
                return False
            broken, pieces = self._broken(changed, moved)
            if broken.any():
                self._connect()
                pieces = members.members  # the search has stopped at the first
            self.components.islands += pieces + self._new_islands(changed)
            self.components.touched += int(np.count_nonzero(members.touched))
            return not self.components.call_for_review(k, self._graph, members)
        due = (members.size > 0) & (members.drift > _CLUSTER_AT * members.mass)
        due |= self.too_small() | self._broken(changed, moved)[0]
        if due.any():
            nodes = members.nodes_in(due)
            if (partners := self._partners(nodes) & ~due).any():
                nodes = members.nodes_in(due | partners)
            self._review(nodes, epoch)
        return not self.too_small().any()

    def _level(self, nodes: Indices) -> Level:
        graph = self._graph.adjacency
        is_all = len(nodes) == graph.n  # a packed copy, as the slack in rows must decide nothing
        rows = self._graph.rows(nodes) if is_all else graph.subgraph(nodes)
        return Level(rows, graph.degree[nodes])

    def _connect(self) -> None:
        """Under a given k, have the pieces that have come loose join their neighbours."""
        members = self._members
        nodes = members.nodes_in(members.size > 0)
        start = Start(members.labels[nodes], ~members.provisional[nodes], members.pinned[nodes])
        rules = Rules(Objective(False, members.penalty), may_empty=False)
        labels = connected(self._level(nodes), start.labels, start.pinned, 1, rules)
        with self._changing():
            members.relabel(nodes, start.continued_by(labels))

    def _review(self, nodes: Indices, epoch: int) -> None:
        """Apply the rule to `nodes`, which are whole clusters."""
        members, level = self._members, self._level(nodes)
        share = min(level.volume / (2 * self._graph.total_weight), 1.0)
        options = replace(
            self._options,
            k=self.wanted(),
            resolution=self._options.resolution * share,
            seed=self._options.seed + epoch,
        )
        is_there = np.bincount(members.labels[nodes], minlength=len(members.ids)) > 0
        places = (np.cumsum(is_there, dtype=np.int32) - 1).take(members.labels[nodes])
        start = Start(
            places,
            ~members.provisional[nodes],
            members.pinned[nodes],
            members.resolution,
            members.changed / self._graph.total_weight,
        )
        labels, objective = recluster(level, start, options, patient=not epoch)
        numbers = np.append(np.flatnonzero(is_there), len(is_there) + np.arange(labels.max() + 1))
        with self._changing():
            members.drift[is_there], members.unseen[nodes] = 0, 0
            members.relabel(nodes, numbers[labels])
            if members.next_id:  # or else the engine does so, when the first ids are needed
                members.name_new_clusters()
            if options.k:
                members.resolution = objective.penalty * level.volume

    def _local_moves(self, changed: Indices) -> Indices:
        """Move nodes, then the neighbours of those that moved. Returns all that did."""
        members, graph = self._members, self._graph
        costs = switching_costs(members.inside, members.mass, members.size, members.penalty)
        is_due = members.unseen[changed] > _NODE_AT * graph.degree[changed]
        nodes, moved = changed[is_due | members.provisional[changed]], [changed[:0]]
        while len(nodes) and len(moved) <= _SWEEPS:
            paid = costs[members.labels[nodes]] * ~members.provisional[nodes]
            moved.append(members.move(nodes, paid))
            source, target, _ = graph.pairs_at(moved[-1])
            nodes = np.unique(target[members.labels[source] != members.labels[target]])
        return np.concatenate(moved)

    def _broken(self, changed: Indices, moved: Indices) -> tuple[Flags, int]:
        """The clusters that are in pieces. Each piece is next to an edge or a node that left.

        Under a given k, whole islands break no cluster. Also returns how many pieces were seen.
        """
        members, graph = self._members, self._graph
        moved = np.append(moved, changed[members.provisional[changed]])
        frayed = changed[members.touched[changed] & local.LOST_AN_EDGE > 0]
        sources = np.unique(np.concatenate([frayed, moved, graph.rows(moved).neighbours]))
        broken, n = np.zeros(len(members.ids), np.bool_), len(members.labels)
        self._reached, self._queue = grown(self._reached, n), grown(self._queue, n)
        self._queue[: len(sources)] = sources
        apart = np.bincount(members.labels[sources], minlength=len(broken)).astype(np.int32)
        searches = np.arange(len(sources), dtype=np.int32), np.ones(len(sources), np.int32)
        is_island = np.full(len(sources), self._options.k is not None)
        fronts = local.Fronts(self._reached, self._queue, *searches, apart, is_island)
        return broken, local.find_broken(graph.adjacency, members.labels, fronts, broken)

    def _new_islands(self, changed: Indices) -> int:
        """At most this many islands have only new nodes."""
        is_new = self._members.provisional
        source, target, _ = self._graph.pairs_at(new := changed[is_new[changed]])
        return (len(new) - len(np.unique(source[~is_new[target]]))) // 2

    def too_small(self) -> Flags:
        """The clusters below `min_cluster_size` that are no islands."""
        members = self._members
        is_small = (members.size > 0) & (members.size < self._options.min_cluster_size)
        return np.asarray(is_small & ~closed_clusters(members))

    def _partners(self, nodes: Indices) -> Flags:
        """The clusters that those of `nodes` would gain by joining, or must choose among."""
        members, rows = self._members, self._graph.rows(nodes)
        own = np.repeat(members.labels[nodes].astype(np.int64), rows.end - rows.start)
        other = members.labels[rows.neighbours]
        pairs, place = np.unique((own << 32 | other)[own != other], return_inverse=True)
        links = np.bincount(place, rows.weights[own != other], len(pairs))
        own, other = pairs >> 32, pairs & 0xFFFFFFFF
        gains = links - members.penalty * members.mass[own] * members.mass[other]
        by_gain = np.argsort(-gains, kind="stable")
        best = by_gain[np.unique(own[by_gain], return_index=True)[1]]
        partners = np.zeros(len(members.ids), np.bool_)
        partners[other[best[(gains[best] > 0) | self.too_small()[own[best]]]]] = True
        return partners
