"""An epoch of a hierarchy, from the smallest communities up, at a cost that follows the change.

As under flat labels, what has changed makes local moves, and the clusters that have changed most
are reviewed, here by `core.methods.renest`. An upper level moves whole clusters of the one below.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager

import numpy as np

from warmcut.core.base.arrays import Flags
from warmcut.core.base.groups import group_sums, lift, renumber
from warmcut.core.community.codes import Parts, x_log_x
from warmcut.core.community.level import Level
from warmcut.core.community.scores import ids_and_places
from warmcut.core.methods.compressive import FREE_WORK
from warmcut.core.methods.hierarchy import capped, is_real, smallest_communities
from warmcut.core.methods.options import MethodOptions
from warmcut.core.methods.recluster import NEW_GRAPH, Start
from warmcut.core.methods.renest import at_fresh_scale, if_shorter
from warmcut.streaming.graph.growing import GrowingGraph
from warmcut.streaming.labels.levels import Levels
from warmcut.streaming.labels.reclusterer import Reclusterer
from warmcut.streaming.labels.tier import Tier

# The share of its weight that must change for a node to move, and for a cluster to be reviewed.
_NODE_AT, _CLUSTER_AT = 0.02, 0.1
# A review takes some time however small it is, so it waits for this share or this many edges.
_REVIEW_AT, _REVIEW_EDGES = 0.1, 1 << 14
# It takes as large a share as has changed and this many edges, and as much again in neighbours.
_FREE_EDGES = 1 << 10


class TreeReclusterer(Reclusterer):
    """With a cap of `most` nodes, the leaves are pieces of the smallest communities, which are then
    the level above them."""

    def __init__(
        self,
        graph: GrowingGraph,
        levels: Levels,
        most: int | None,
        options: MethodOptions,
        changing: Callable[[], AbstractContextManager[None]],
    ) -> None:
        super().__init__(graph, levels.leaves, options, changing)
        self._levels, self._most, self._base = levels, most or 0, int(most is not None)

    def has_wanted_count(self) -> bool:
        return not self._most or self._levels.leaves.size.max(initial=0) <= self._most

    def improve(self, epoch: int) -> None:
        self._improve(epoch, self._levels.leaves.lately >= NEW_GRAPH * self._graph.total_weight)

    def review_all(self, epoch: int) -> None:
        self._improve(epoch, afresh=True)

    def _improve(self, epoch: int, afresh: bool) -> None:
        levels, seed, is_busy = self._levels, self._options.seed + epoch, False
        heights = [self._base, *range(self._base), *range(self._base + 1, len(levels))]
        with self._changing():  # between the steps the levels are not nested
            for height in heights if self._graph.edges else ():
                tier = Tier(self._graph, levels, height, self._most)
                members = self._members = tier.members
                if tier.is_capped:
                    tier.cut_by_parents()
                if not afresh:
                    due = self._due(tier, self._move_locally(tier), is_busy)
                    afresh = height == self._base and bool(due.any()) and not self._compresses()
                if afresh:
                    members.changed, due = 0.0, members.size > 0
                if due.any():
                    self._review_clusters(tier, due, afresh, seed)
                    is_busy = True
                if tier.is_capped:
                    tier.fit_to_cap(seed)
            # Each review of the top level may be the first to see a level above it.
            while self._graph.edges and due.any() and self._add_level(seed):
                pass
            while len(levels) > self._base + 1 and not levels[-1].cuts().any():
                levels.drop_level()
            if levels.leaves.next_id:
                levels.name_new_clusters()

    def _move_locally(self, tier: Tier) -> Flags:
        """Nodes move, broken clusters part, and the pieces and the much-changed clusters merge.

        Returns the much-changed clusters if most of the epoch's change is in them.
        """
        members, graph = tier.members, self._graph
        changed = members.changed_nodes()
        if tier.height == self._base:
            tier.found_communities(changed)
        unseen = members.unseen[changed]
        is_due = (unseen > _NODE_AT * graph.degree[changed]) | members.provisional[changed]
        nodes, members.unseen[changed[is_due]] = changed[is_due], 0
        if not tier.is_upper:
            tier.move(nodes, np.arange(len(nodes), dtype=np.int32))
        tier.mend(lambda frayed: self._broken(frayed, frayed[:0])[0])
        lately = group_sums(members.labels[nodes], unseen[is_due], len(members.ids))
        is_shaken = lately > _CLUSTER_AT * members.mass
        tier.merge(is_shaken | (members.settled_size == 0))
        is_focused = lately[is_shaken].sum() > members.lately
        return np.asarray(is_shaken & (members.size > 0) & is_focused)

    def _due(self, tier: Tier, chosen: Flags, is_busy: bool) -> Flags:
        """Besides those `chosen`, the most changed clusters; and then their closest neighbours.

        A level waits longer while another `is_busy`, so that their reviews take turns.
        """
        members, graph, edge = tier.members, self._graph, tier.edge
        enough = min(_REVIEW_AT * graph.edges, _REVIEW_EDGES)
        if tier.is_upper:  # its graph is small, but all the edges add up to it
            enough = NEW_GRAPH * graph.edges * min(graph.edges / FREE_WORK, 1)
        budget = 2 * (members.changed + _FREE_EDGES * edge)
        if members.changed >= enough * edge * (1 + is_busy):
            members.changed = 0.0
            if tier.is_upper:
                return np.asarray(members.size > 0)
            share = members.drift / np.where(members.size > 1, members.mass, np.inf)
            due = np.argsort(-share, kind="stable")[: np.count_nonzero(share > _CLUSTER_AT)]
            is_large = members.mass[due] > budget
            chosen[due[is_large & (share[due] > NEW_GRAPH)]] = True
            chosen[due[~is_large][members.mass[due[~is_large]].cumsum() <= budget]] = True
        if chosen.any():
            others = tier.closest_neighbours(chosen)
            room = max(budget, members.mass[chosen].sum())
            chosen[others[members.mass[others].cumsum() <= room]] = True
        return chosen

    def _compresses(self) -> bool:
        """Whether the clusters that are no islands would be kept as a split of their graph."""
        members, graph, cuts = self._members, self._graph, self._members.cuts()
        nodes, linked = members.nodes_in(cuts > 0), np.flatnonzero(cuts)
        totals = members.size[linked].astype(float), members.mass[linked], cuts[linked]
        edges, visits = graph.lengths(nodes).sum() / 2, x_log_x(graph.degree[nodes]).sum()
        parts = Parts(np.zeros(len(linked), np.int32), *totals)
        return not len(linked) or bool(is_real(parts, edges, visits)[0])

    def _review_clusters(self, tier: Tier, due: Flags, afresh: bool, seed: int) -> None:
        members, graph = tier.members, self._graph
        nodes, walk = members.nodes_in(due), tier.walk()
        members.drift[due], members.unseen[nodes] = 0, 0
        within = self._levels[1].labels if tier.is_capped else None
        part = Level(graph.adjacency.subgraph(nodes, within), graph.degree[nodes])
        units = part.singletons()
        if members.below and tier.is_upper:
            places, units = ids_and_places(members.below.labels[nodes])
            part = Level(part.quotient(units).graph, members.below.cuts()[places])
        if tier.is_capped:
            fresh = capped(part.graph, part.components_within(0 * units), self._most, seed)
        else:
            fresh = smallest_communities(part.graph, tier.edge if tier.is_upper else None, seed)
        is_settled = ~members.provisional[nodes] & (members.settled[nodes] >= 0)
        settled = group_sums(units[is_settled], None, part.n)
        start = Start(renumber(lift(members.labels[nodes], units)), settled > 0, settled < 0)
        labels = at_fresh_scale(walk, part, start, fresh, seed)
        if tier.is_capped:
            labels = capped(part.graph, labels, self._most, seed)
        if not afresh:
            labels = if_shorter(walk, part, start, labels, settled)
        tier.repartition(nodes, labels[units])

    def _add_level(self, seed: int) -> bool:
        """Group the top clusters, unless that gives whole components, which tell nothing new."""
        top, graph = self._levels[-1], self._graph
        if not top.cuts().any():
            return False
        nodes, units = top.nodes_in(top.size > 0), ids_and_places(top.labels)[1]
        between = Level.by_volume(graph.adjacency).quotient(units)
        groups = smallest_communities(between.graph, graph.total_weight / graph.edges, seed)
        if not between.quotient(groups).entries:
            return False
        self._levels.add_level()
        self._levels.relabel(len(self._levels) - 1, nodes, groups[units[nodes]])
        return True
