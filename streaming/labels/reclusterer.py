"""Re-clustering from the old labels, at a cost that follows what has changed.

1. Nodes whose edges have changed make local moves.
2. Clusters that have changed enough are clustered afresh from the features, and what is worth
   its switching costs is taken over. That is how splits, merges and births are found.
3. With k unknown, a cluster that has fallen apart is split into its pieces.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from warmcut.core.base.adjacency import Adjacency
from warmcut.core.base.arrays import Flags, Floats, Indices
from warmcut.core.base.groups import components_within
from warmcut.core.community.level import Level
from warmcut.core.community.merge import connect
from warmcut.core.community.moves import Partition, Rules, move_nodes
from warmcut.core.community.objective import Objective
from warmcut.core.community.scores import cluster_totals
from warmcut.core.methods.compressive import compressive
from warmcut.core.methods.options import MethodOptions
from warmcut.core.spectral.cells import assign_cells
from warmcut.streaming.graph.growing import GrowingGraph
from warmcut.streaming.labels.membership import Membership
from warmcut.streaming.labels.proposals import Standing, reconcile
from warmcut.streaming.labels.warm import WarmFeatures

# To move, a node must gain this share of its mean edge weight: so ties leave it where it is.
_SWITCHING_COST = 0.4
# A node is looked at again when this share of its degree has changed, and a cluster is due.
_NODE_DUE_AT, _DUE_AT = 0.02, 0.04
# A graph of this many entries is always reviewed whole. In a larger one, as many may be read
# beyond those of the clusters that are due.
_SPARE_WORK = 1 << 19
# Much-changed nodes that share this much of the volume across clusters may be a new community.
_HIDDEN_VOLUME = 5e-4
# Under a given k, a fresh partition whose normalized cut is this many times smaller is taken whole,
# if the difference is that of a community torn in two: between two clean cuts the ratio is noise.
_CLEANER, _TORN = 1.5, 0.25


class _Plan(NamedTuple):
    region: Flags  # the clusters to be clustered afresh
    due: Flags


class Reclusterer:
    def __init__(
        self,
        graph: GrowingGraph,
        features: WarmFeatures,
        members: Membership,
        options: MethodOptions,
    ) -> None:
        self._graph, self._features, self._members = graph, features, members
        self._options = options
        # Under a given k, the cold method may raise or lower it; warm moves must agree.
        self.resolution = options.resolution
        self.reviews = 0

    def wanted(self) -> int | None:
        """The number of clusters that there should be, if it is given."""
        k = self._options.k
        return k and min(k, self._members.members)

    def has_wanted_count(self) -> bool:
        return self.wanted() in (None, self._members.count)

    def fresh_labels(self) -> Indices:
        """A partition from the features alone, which ignores the present one."""
        labels = np.full(len(self._members.labels), -1, np.int32)
        nodes = np.flatnonzero(self._graph.degree).astype(np.int32)
        if len(nodes):
            labels[nodes], self.resolution = self._propose(self._subgraph(nodes), nodes)
        self._members.mark_reviewed()
        return labels

    def improved_labels(self) -> Indices:
        """A better partition that stays close to the present one."""
        members, graph = self._members, self._graph.adjacency
        if members.members == np.count_nonzero(members.provisional & (members.labels >= 0)):
            return self.fresh_labels()
        level, partition = Level.by_volume(graph), members.partition(members.labels.copy())
        settled_degree = np.where(members.provisional, 0, graph.degree)
        switching_cost = _SWITCHING_COST * settled_degree / self._graph.lengths().clip(1)
        active = np.flatnonzero(members.unseen > _NODE_DUE_AT * settled_degree).astype(np.int32)
        plan = self._plan(active, partition.mass)

        def move(partition: Partition, nodes: Indices) -> None:
            rules = self._rules()._replace(previous=members.labels, switching_cost=switching_cost)
            move_nodes(level, partition, rules, nodes)

        move(partition, active)
        if plan.region.any():
            nodes = np.flatnonzero(np.append(plan.region, False)[partition.labels]).astype(np.int32)
            partition = self._review(partition, nodes, plan.due)
            move(partition, nodes)
        members.mark_reviewed(active, plan.region & plan.due)
        return partition.labels if self._options.k else self._connected(partition)

    def without_small_clusters(self, labels: Indices) -> Indices:
        """`labels`, after each cluster below `min_cluster_size` has joined a neighbour."""
        least = self._options.min_cluster_size
        if least == 1:
            return labels
        nodes = np.flatnonzero(labels >= 0).astype(np.int32)
        in_small = nodes[np.bincount(labels[nodes])[labels[nodes]] < least]
        source, target, _ = self._graph.pairs_at(in_small)
        if (labels[source] == labels[target]).all():  # only islands are small
            return labels
        labels, graph = labels.copy(), self._subgraph(nodes)
        labels[nodes] = connect(Level.by_volume(graph), labels[nodes], least, self._rules())
        return labels

    def _plan(self, active: Indices, mass: Floats) -> _Plan:
        members = self._members
        alive = members.size > 0
        due = alive & (members.drift >= _DUE_AT * mass)
        is_small = 2 * self._graph.edges <= _SPARE_WORK
        if is_small or 2 * mass[due].sum() > mass.sum() or self._hides_community(active):
            return _Plan(alive, due)
        if self._options.k:
            # A place that one cluster frees or needs may be filled or made anywhere.
            return _Plan(alive & self._is_upset(mass), due)
        return _Plan(due | self._restless(active, mass, ~due), due)

    def _is_upset(self, mass: Floats) -> bool:
        """Whether a cluster is missing, or one has changed by much and more than the others."""
        drift = self._members.drift
        unusual = drift > (_DUE_AT + 2 * drift.sum() / mass.sum()) * mass
        notable = drift * 100 > mass.sum() / self._members.count
        return bool((unusual & notable).any()) or not self.has_wanted_count()

    def _restless(self, active: Indices, mass: Floats, eligible: Flags) -> Flags:
        """The clusters that have just changed more than most, as many as there is work for.

        The last step of a slow split or merge may be far too small to make them due.
        """
        members = self._members
        lately = np.bincount(members.labels[active] + 1, members.unseen[active], len(mass) + 1)[1:]
        usual = lately.sum() / mass.sum()
        found = np.flatnonzero(eligible & (mass > 0) & (lately > 1.5 * usual * mass))
        found = found[np.argsort(-lately[found] / mass[found], kind="stable")]
        entries = np.cumsum(mass[found]) / mass.sum() * 2 * self._graph.edges
        restless = np.zeros(len(mass), np.bool_)
        restless[found[entries <= _SPARE_WORK]] = True
        return restless

    def _hides_community(self, active: Indices) -> bool:
        """Whether nodes of many clusters have turned to each other, which no cluster shows."""
        nodes = active[self._features.unsettled[active] & (self._members.labels[active] >= 0)]
        if not len(nodes):
            return False
        totals = cluster_totals(self._graph.adjacency.subgraph(nodes), self._members.labels[nodes])
        return bool(totals.cut.sum() > _HIDDEN_VOLUME * 2 * self._graph.total_weight)

    def _review(self, partition: Partition, nodes: Indices, due: Flags) -> Partition:
        """Cluster `nodes`, which are whole clusters, afresh and keep what is worth it."""
        if not len(nodes):
            return partition
        graph, labels = self._subgraph(nodes), partition.labels[nodes]
        proposal, resolution = self._propose(graph, nodes)
        if self._options.k and _is_much_cleaner(graph, proposal, labels):
            # Modularity, by which the two would be mixed, is no judge of very uneven clusters.
            partition.labels[nodes], self.resolution = len(partition.size) + proposal, resolution
            return self._members.partition(partition.labels)
        if 2 * partition.mass[due].sum() > partition.mass.sum():
            self.resolution = resolution
        rules = self._rules()
        standing = Standing(labels, ~self._members.provisional[nodes], due[labels])
        level, clusters = Level.by_volume(graph), len(partition.size)
        partition.labels[nodes] = reconcile(level, standing, proposal, rules, clusters)
        return self._members.partition(partition.labels)

    def _subgraph(self, nodes: Indices) -> Adjacency:
        """The graph on `nodes`, which keep the degrees that they have in the whole."""
        graph = self._graph.adjacency
        if len(nodes) == graph.n:
            return self._graph.rows(nodes)  # packed: the slack in its rows must decide nothing
        return graph.subgraph(nodes)._replace(degree=graph.degree[nodes])

    def _propose(self, graph: Adjacency, nodes: Indices) -> tuple[Indices, float]:
        """Clusters from the features of `nodes`, and the resolution that they were found at."""
        volume = float(graph.degree.sum())
        share = min(volume / (2 * self._graph.total_weight), 1.0)
        seed, self.reviews = self._options.seed + self.reviews, self.reviews + 1
        k, resolution = self.wanted(), self._options.resolution * share

        def cells(rank: int, rng: np.random.Generator) -> Indices:
            warm = self._features
            features = warm.of(nodes) if warm.last.edits else warm.base.take(nodes, axis=0)
            return assign_cells(features, graph.degree, rank, rng)

        options = replace(self._options, k=k, resolution=resolution, seed=seed)
        labels, rules, _ = compressive(Level.by_volume(graph), options, cells)
        return labels, float(rules.objective.penalty * volume) if k else self.resolution

    def _rules(self) -> Rules:
        objective = Objective.modularity(2 * self._graph.total_weight, self.resolution)
        return Rules(objective, may_empty=self._options.k is None)

    def _connected(self, partition: Partition) -> Indices:
        """Split the clusters that have lost an edge or changed members into their pieces."""
        labels, before = partition.labels, self._members.labels
        suspect = np.zeros(len(partition.size) + 1, np.bool_)  # the last stands for label -1
        suspect[: len(self._members.frayed)] = self._members.frayed
        moved = np.flatnonzero((labels != before) | self._members.provisional)
        suspect[labels[moved]] = suspect[before[moved]] = True
        parts = components_within(self._graph.adjacency, np.where(suspect[labels], labels, -1))
        return np.where(parts < 0, labels, parts + len(partition.size))


def _is_much_cleaner(graph: Adjacency, proposal: Indices, labels: Indices) -> bool:
    fresh, present = (cluster_totals(graph, each).normalized_cut() for each in (proposal, labels))
    return present > max(_CLEANER * fresh, fresh + _TORN)
