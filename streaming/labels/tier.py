"""The local steps of an epoch at one level of a hierarchy. Each reads only the rows it needs."""

from collections.abc import Callable

import numpy as np

from warmcut.core.base.arrays import Flags, Floats, Indices
from warmcut.core.base.groups import components_within, group_sums, lift, renumber
from warmcut.core.community.level import Level
from warmcut.core.community.overlap import Overlap
from warmcut.core.community.scores import ids_and_places
from warmcut.core.methods.hierarchy import capped
from warmcut.core.methods.recluster import Start
from warmcut.core.methods.renest import Movers, Walk, best_moves, totals
from warmcut.streaming.graph.growing import GrowingGraph
from warmcut.streaming.labels.levels import Levels


class Tier:
    """The level at this `height`: leaves under a cap of `most` nodes if that is not 0, the
    smallest communities, or an upper level."""

    def __init__(self, graph: GrowingGraph, levels: Levels, height: int, most: int) -> None:
        self._graph, self._levels, self._most = graph, levels, most
        self.members, self.height = levels[height], height
        self.is_capped, self.is_upper = height < bool(most), height > bool(most)
        self.edge = graph.total_weight / graph.edges

    def walk(self) -> Walk:
        """An upper level's walk takes only the edges between the clusters below."""
        members, below = self.members, self.members.below
        if below and self.is_upper:
            volume = group_sums(below.parent, below.cuts(), len(members.ids))
            return Walk(volume, members.cuts(), self.edge)
        return Walk(members.mass, members.cuts(), self.edge)

    def move(self, nodes: Indices, sets: Indices) -> None:
        """One local move for each of the `sets` of `nodes`, to a cluster that is no smaller."""
        if not len(nodes):
            return
        members, graph, size = self.members, self._graph, group_sums(sets)
        who, to, link = self._links(nodes, sets)
        volume, cut = totals(Level(graph.adjacency.subgraph(nodes), graph.degree[nodes]), sets)
        home = lift(members.labels[nodes], sets)
        home_link = group_sums(who, link * (to == home[who]), len(home)) - (volume - cut)
        stayed = (members.labels[nodes] == members.settled[nodes]) & ~members.provisional[nodes]
        settled = group_sums(sets[stayed], None, len(home))
        movers = Movers(home, cut if self.is_upper else volume, cut, home_link, settled)
        may = (to != home[who]) & (size[who] <= members.size[to])
        if self.is_capped:
            may &= size[who] + members.size[to] <= self._most
        who, to, link = who[may], to[may], link[may]
        changes = self._changed_by(home[who], to, size[who] == members.size[home[who]])
        labels = best_moves(self.walk(), movers, who, to, link, changes)
        if (moves := (labels != home)[sets]).any():
            self._relabel(nodes[moves], labels[sets[moves]])

    def merge(self, clusters: Flags) -> None:
        """One local move for each. At an upper level it must have a single child."""
        members, below = self.members, self.members.below
        clusters = clusters & (members.cuts() > 0)
        if below and self.is_upper:
            clusters &= group_sums(below.parent[below.size > 0], None, len(clusters)) == 1
        if clusters.any():
            nodes = members.nodes_in(clusters)
            self.move(nodes, renumber(members.labels[nodes]))

    def found_communities(self, changed: Indices) -> None:
        """New and much-changed nodes become a cluster if they have twice the weight to each other
        that they have to the rest. It takes more than a triangle to tell that from chance."""
        members, graph = self.members, self._graph.adjacency
        is_loose = 2 * members.unseen[changed] > graph.degree[changed]
        nodes = changed[is_loose | members.provisional[changed]]
        among, homes = graph.subgraph(nodes), members.labels[nodes]
        groups = components_within(among, np.zeros(among.n, np.int32))
        is_close = group_sums(groups, 3 * among.degree - 2 * graph.degree[nodes]) > 0
        has_company = group_sums(groups, members.size[homes] - group_sums(homes)[homes]) > 0
        if (chosen := (is_close & has_company & (group_sums(groups) > 3))[groups]).any():
            first = len(members.ids)
            self._relabel(nodes[chosen], first + renumber(groups[chosen]))
            members.drift[first:] = members.mass[first:]

    def mend(self, broken_at: Callable[[Indices], Flags]) -> None:
        """Part the clusters that have fallen apart. Each was connected at the last epoch, so it
        still is if those who stayed are, and all who came are connected to them."""
        members, graph = self.members, self._graph
        labels, nodes = members.labels, members.changed_nodes()
        comers = nodes[(labels[nodes] != members.settled[nodes]) | members.provisional[nodes]]
        source, target, _ = graph.pairs_at(comers)
        stayed = (labels[target] == members.settled[target]) & ~members.provisional[target]
        members.fray(bereft := target[stayed & (labels[target] == members.settled[source])])
        broken = broken_at(np.append(nodes[~members.provisional[nodes]], bereft))

        groups = components_within(graph.adjacency.subgraph(comers), labels[comers])
        homes, anchored = lift(labels[comers], groups), stayed & (labels[target] == labels[source])
        is_apart = group_sums(groups) < members.size[homes]
        is_apart[groups[np.searchsorted(comers, source[anchored])]] = False
        broken[homes[is_apart]] = True
        if broken.any():
            nodes = members.nodes_in(broken)
            suspects = np.full(len(labels), -1, np.int32)
            suspects[nodes] = labels[nodes]
            self._split(nodes, components_within(graph.adjacency, suspects)[nodes])

    def cut_by_parents(self) -> None:
        """Part the leaves whose nodes are no longer in one community."""
        leaves, communities = self._levels[:2]
        nodes, is_cut = communities.changed_nodes(), np.zeros(len(leaves.ids), np.bool_)
        strays = nodes[leaves.parent[leaves.labels[nodes]] != communities.labels[nodes]]
        is_cut[leaves.labels[strays]] = True
        if len(nodes := leaves.nodes_in(is_cut)):
            self._split(nodes, Overlap.of(leaves.labels[nodes], communities.labels[nodes]).cell)
            leaves.parent[leaves.labels[nodes]] = communities.labels[nodes]

    def fit_to_cap(self, seed: int) -> None:
        """Split the leaves that are over it, and unite those of a community that is not."""
        leaves, communities = self._levels[:2]
        whole = communities.size[leaves.parent]
        is_misfit = np.where(whole <= self._most, leaves.size < whole, leaves.size > self._most)
        if len(nodes := leaves.nodes_in(is_misfit)):
            parents = communities.labels[nodes]
            fits = communities.size[parents] <= self._most
            labels = renumber(np.where(fits, parents + len(whole), leaves.labels[nodes]))
            among = self._graph.adjacency.subgraph(nodes)
            self.repartition(nodes, capped(among, labels, self._most, seed))

    def closest_neighbours(self, clusters: Flags) -> Indices:
        """The other clusters to which one of these has most weight, lightest first."""
        members, nodes = self.members, self.members.nodes_in(clusters)
        own, other, link = self._links(nodes, members.labels[nodes])
        order = np.lexsort((-members.mass[other], link * (own != other), own))
        closest = np.unique(other[order[np.diff(own, append=-1) != 0]])
        closest = closest[~clusters[closest]]
        return np.asarray(closest[np.argsort(members.mass[closest], kind="stable")])

    def repartition(self, nodes: Indices, labels: Indices) -> None:
        """Give `nodes`, which are whole clusters, a new partition that keeps what ids it can."""
        members, settled = self.members, ~self.members.provisional[nodes]
        numbers, places = ids_and_places(members.labels[nodes])
        labels = Start(places, settled, np.zeros_like(settled)).continued_by(labels)
        numbers = np.append(numbers, len(members.ids) + np.arange(labels.max() + 1))
        self._relabel(nodes, numbers[labels].astype(np.int32))

    def _split(self, nodes: Indices, parts: Indices) -> None:
        """Each cluster of `nodes` keeps the part that has most of its settled nodes."""
        members, homes = self.members, lift(self.members.labels[nodes], parts)
        settled = group_sums(parts[~members.provisional[nodes]], None, len(homes))
        by_size = np.argsort(settled, kind="stable").astype(np.int32)
        leaving = (lift(by_size, homes[by_size])[homes] != np.arange(len(homes)))[parts]
        self._relabel(nodes[leaving], len(members.ids) + renumber(parts[leaving]))

    def _changed_by(self, home: Indices, to: Indices, is_merge: Flags) -> Floats:
        """How many clusters get other members by each move, at this level and above.

        A merge counts as two, or the many small clusters of a sparse graph would never unite.
        """
        changes = np.zeros(len(home))
        for level in self._levels[self.height :]:
            changes += 2 * (home != to)
            home, to = level.parent[home], level.parent[to]
        return np.where(is_merge, 2.0, changes)

    def _relabel(self, nodes: Indices, labels: Indices) -> None:
        self._levels.relabel(self.height, nodes, labels)

    def _links(self, nodes: Indices, sets: Indices) -> tuple[Indices, Indices, Floats]:
        """Each set of `nodes` with each cluster that it may join, in order, and their weight."""
        rows, labels, parent = self._graph.rows(nodes), self.members.labels, self.members.parent
        ends = np.repeat(sets.astype(np.int64), rows.end - rows.start) << 32
        pairs, place = np.unique(ends | labels[rows.neighbours], return_inverse=True)
        who, to = (pairs >> 32).astype(np.int32), (pairs & 0xFFFFFFFF).astype(np.int32)
        may = parent[to] == lift(parent[labels[nodes]], sets)[who] if self.is_capped else to >= 0
        return who[may], to[may], group_sums(place.astype(np.int32), rows.weights)[may]
