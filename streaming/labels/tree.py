"""An epoch of a hierarchy, from the smallest communities up, at a cost that follows the change.

As under flat labels, what has changed makes local moves, and the clusters that have changed most
are reviewed, here by `core.methods.renest`. An upper level moves whole clusters of the one below.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager

import numpy as np

from warmcut.core.base.arrays import Flags, Floats, Indices, Offsets
from warmcut.core.base.groups import components_within, group_sums, lift, renumber
from warmcut.core.community.level import Level
from warmcut.core.community.overlap import Overlap
from warmcut.core.community.scores import ids_and_places
from warmcut.core.methods.hierarchy import capped, smallest_communities
from warmcut.core.methods.options import MethodOptions
from warmcut.core.methods.recluster import NEW_GRAPH, Start
from warmcut.core.methods.renest import Movers, Walk, at_fresh_scale, best_moves, if_shorter, totals
from warmcut.streaming.graph.growing import GrowingGraph
from warmcut.streaming.labels.levels import Levels
from warmcut.streaming.labels.membership import Membership
from warmcut.streaming.labels.reclusterer import Reclusterer

# The share of its weight that must change for a node to move, and for a cluster to be reviewed.
_NODE_AT, _CLUSTER_AT = 0.02, 0.1
# A unit of changed weight pays for reviewing this much, and this many edges are free.
_BUDGET, _FREE_EDGES = 2, 1 << 10
# A review takes some time however small it is, so it waits for this share or this many edges.
_REVIEW_AT, _REVIEW_EDGES = 0.1, 1 << 14
_MERGE_AT = 0.1
_ROUNDING = 1e-9


class TreeReclusterer(Reclusterer):
    """With a cap of `most` nodes, the leaves are pieces of the smallest communities, which are then
    the level above them. A level's height is its place in `levels`."""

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
        self._seed, self._shaken = 0, np.zeros(0, np.int32)

    def has_wanted_count(self) -> bool:
        return not self._most or self._levels.leaves.size.max(initial=0) <= self._most

    def improve(self, epoch: int) -> None:
        self._improve(epoch, self._levels.leaves.lately >= NEW_GRAPH * self._graph.total_weight)

    def review_all(self, epoch: int) -> None:
        self._improve(epoch, afresh=True)

    def _improve(self, epoch: int, afresh: bool) -> None:
        levels, self._seed = self._levels, self._options.seed + epoch
        heights = [self._base, *range(self._base), *range(self._base + 1, len(levels))]
        with self._changing():  # between the steps the levels are not nested
            for height in heights if self._graph.edges else ():
                is_reviewed = self._improve_level(height, afresh)
                while is_reviewed and height == len(levels) - 1 and self._add_level():
                    height += 1
            while len(levels) > self._base + 1 and not _cuts(levels[-1]).any():
                levels.drop_level()
            if levels.leaves.next_id:
                levels.name_new_clusters()

    def _improve_level(self, height: int, afresh: bool) -> bool:
        """Returns whether that took a review."""
        members = self._members = self._levels[height]
        if height < self._base:
            self._fit_under_cap()
        if afresh:
            members.changed, due = 0.0, members.size > 0
        else:
            self._move_locally(height)
            self._mend(height)
            due = self._due(height)
        if due.any():
            self._review_clusters(height, due, afresh)
        if height < self._base:
            self._split_over_cap()
        return bool(due.any())

    def _move_locally(self, height: int) -> None:
        """Nodes move, and then the much-changed clusters, which merge. Where one of those is an
        only child, it goes on to choose a parent."""
        members, nodes = self._members, self._shaken
        if height <= self._base:
            changed = members.changed_nodes()
            if height == self._base:
                self._found_communities(changed)
            unseen, members.unseen[changed] = members.unseen[changed], 0
            is_due = (unseen > _NODE_AT * self._graph.degree[changed]) | members.provisional[
                changed
            ]
            members.unseen[changed[~is_due]] = unseen[~is_due]
            self._move(height, changed[is_due], np.arange(np.count_nonzero(is_due), dtype=np.int32))
            lately = group_sums(members.labels[changed], unseen, len(members.ids))
            nodes = members.nodes_in((lately > _MERGE_AT * members.mass) & (_cuts(members) > 0))
            self._shaken = nodes if height == self._base else self._shaken
        else:
            below = self._levels[height - 1]
            nodes = nodes[members.size[members.labels[nodes]] == below.size[below.labels[nodes]]]
            nodes = self._shaken = nodes[
                group_sums(sets := renumber(members.labels[nodes]))[sets]
                == members.size[members.labels[nodes]]
            ]
        self._move(height, nodes, renumber(members.labels[nodes]))

    def _move(self, height: int, nodes: Indices, sets: Indices) -> None:
        """One local move for each of the `sets` of `nodes`, to a cluster that is no smaller."""
        if not len(nodes):
            return
        members, size = self._members, group_sums(sets)
        who, to, link = self._links(height, nodes, sets)
        home, (volume, cut) = lift(members.labels[nodes], sets), totals(self._level(nodes), sets)
        home_link = np.bincount(who, link * (to == home[who]), len(home)) - (volume - cut)
        settled = group_sums(sets[~members.provisional[nodes]], None, len(size))
        movers = Movers(home, cut if height > self._base else volume, cut, home_link, settled)
        may = (to != home[who]) & (size[who] <= members.size[to])
        if height < self._base:
            may &= size[who] + members.size[to] <= self._most
        labels = best_moves(self._walk(height), movers, who[may], to[may], link[may])
        if (moves := (labels != home)[sets]).any():
            self._levels.relabel(height, nodes[moves], labels[sets[moves]])

    def _found_communities(self, changed: Indices) -> None:
        """New and much-changed nodes that mostly link to each other become a cluster."""
        members, graph = self._members, self._graph.adjacency
        is_loose = 2 * members.unseen[changed] > graph.degree[changed]
        nodes = changed[is_loose | members.provisional[changed]]
        among, homes = graph.subgraph(nodes), members.labels[nodes]
        groups = components_within(among, np.zeros(among.n, np.int32))
        is_close = group_sums(groups, 3 * among.degree - 2 * graph.degree[nodes]) > 0
        is_close &= group_sums(groups, members.size[homes] - group_sums(homes)[homes]) > 0
        is_close &= group_sums(groups) > 3
        if len(chosen := np.flatnonzero(is_close[groups])):
            first = len(members.ids)
            self._levels.relabel(self._base, nodes[chosen], first + renumber(groups[chosen]))
            members.drift[first:] = members.mass[first:]

    def _mend(self, height: int) -> None:
        """Split the clusters that have fallen apart. Each was connected at the last epoch.

        So it still is if those who stayed are, and all who came are connected to them.
        """
        members, graph = self._members, self._graph
        labels, nodes = members.labels, members.changed_nodes()
        comers = nodes[(labels[nodes] != members.settled[nodes]) | members.provisional[nodes]]
        source, target, _ = graph.pairs_at(comers)
        stayed = (labels[target] == members.settled[target]) & ~members.provisional[target]
        members.fray(target[stayed & (labels[target] == members.settled[source])])
        nodes = members.changed_nodes()
        broken = self._broken(nodes[~members.provisional[nodes]], nodes[:0])[0]

        groups = components_within(graph.adjacency.subgraph(comers), labels[comers])
        homes = lift(labels[comers], groups)
        is_apart = group_sums(groups) < members.size[homes]
        is_apart[
            groups[np.searchsorted(comers, source[stayed & (labels[target] == labels[source])])]
        ] = False
        broken[homes[is_apart]] = True
        if broken.any():
            nodes = members.nodes_in(broken)
            self._continue(
                height, nodes, components_within(graph.adjacency.subgraph(nodes), labels[nodes])
            )

    def _fit_under_cap(self) -> None:
        """Cut the leaves that now span two communities, and unite those of one that fits."""
        leaves, communities = self._levels[:2]
        nodes = communities.changed_nodes()
        is_cut = np.zeros(len(leaves.ids), np.bool_)
        is_cut[
            leaves.labels[nodes[leaves.parent[leaves.labels[nodes]] != communities.labels[nodes]]]
        ] = True
        if is_cut.any():
            nodes = leaves.nodes_in(is_cut)
            self._continue(
                0, nodes, Overlap.of(leaves.labels[nodes], communities.labels[nodes]).cell
            )

    def _split_over_cap(self) -> None:
        leaves, communities = self._levels[:2]
        whole = communities.size[leaves.parent]
        is_misfit = (leaves.size > self._most) | ((leaves.size < whole) & (whole <= self._most))
        if (is_misfit := is_misfit & (leaves.size > 0)).any():
            nodes = leaves.nodes_in(is_misfit)
            labels, parents = leaves.labels[nodes], communities.labels[nodes]
            labels = renumber(
                np.where(communities.size[parents] <= self._most, parents + len(whole), labels)
            )
            self._continue(
                0,
                nodes,
                capped(self._graph.adjacency.subgraph(nodes), labels, self._most, self._seed),
            )

    def _due(self, height: int) -> Flags:
        """The most changed clusters, and then their closest neighbours, as far as change pays."""
        members, total = self._members, self._graph.total_weight
        chosen, edge = np.zeros(len(members.ids), np.bool_), total / self._graph.edges
        due = np.flatnonzero((members.size > 1) & (members.drift > _CLUSTER_AT * members.mass))
        is_focused = FOCUS and members.drift[due].sum() > members.changed
        if not is_focused and members.changed < min(_REVIEW_AT * total, _REVIEW_EDGES * edge):
            return chosen
        budget = 2 * (_BUDGET * members.changed + _FREE_EDGES * edge)
        due = due[np.argsort(-members.drift[due] / members.mass[due], kind="stable")]
        chosen[due[members.mass[due].cumsum() <= budget / 2]] = True
        nodes = members.nodes_in(chosen)
        own, other, link = self._links(height, nodes, members.labels[nodes])
        order = np.lexsort((-members.mass[other], link * (own != other), own))
        partners = np.unique(other[order[np.diff(own, append=-1) != 0]])
        partners = partners[~chosen[partners]]
        partners = partners[np.argsort(members.mass[partners], kind="stable")]
        spent = members.mass[chosen].sum() + members.mass[partners].cumsum()
        chosen[partners[spent <= budget]] = True
        if chosen.any() or not len(due):
            members.changed = 0.0
        return chosen

    def _review_clusters(self, height: int, due: Flags, afresh: bool) -> None:
        members, graph, seed = self._members, self._graph, self._seed
        nodes, walk = members.nodes_in(due), self._walk(height)
        members.drift[due], members.unseen[nodes] = 0, 0
        communities = self._levels[1].labels if height < self._base else None
        part = Level(graph.adjacency.subgraph(nodes, communities), graph.degree[nodes])
        units = part.singletons()
        if height > self._base:
            places, units = ids_and_places(self._levels[height - 1].labels[nodes])
            part = Level(part.quotient(units).graph, _cuts(self._levels[height - 1])[places])
        if height < self._base:
            fresh = capped(part.graph, part.components_within(0 * units), self._most, seed)
        else:
            fresh = smallest_communities(
                part.graph, walk.edge if height > self._base else None, seed
            )
        is_settled = ~members.provisional[nodes] & (members.settled[nodes] >= 0)
        settled = group_sums(units[is_settled], None, part.n) > 0
        start = Start(renumber(lift(members.labels[nodes], units)), settled, settled & False)
        labels = at_fresh_scale(walk, part, start, fresh, seed)
        if height < self._base:
            labels = capped(part.graph, labels, self._most, seed)
        self._continue(
            height, nodes, (labels if afresh else if_shorter(walk, part, start, labels))[units]
        )

    def _add_level(self) -> bool:
        """Group the top clusters, unless that gives whole components, which tell nothing new."""
        top, graph = self._levels[-1], self._graph
        if not _cuts(top).any():
            return False
        nodes, units = top.nodes_in(top.size > 0), ids_and_places(top.labels)[1]
        between = Level.by_volume(graph.adjacency).quotient(units)
        groups = smallest_communities(between.graph, graph.total_weight / graph.edges, self._seed)
        if not between.quotient(groups).entries:
            return False
        self._levels.add_level()
        self._levels.relabel(len(self._levels) - 1, nodes, groups[units[nodes]])
        return True

    def _continue(self, height: int, nodes: Indices, labels: Indices) -> None:
        """Give `nodes`, which are whole clusters, a new partition that keeps what ids it can."""
        members = self._members
        numbers, places = ids_and_places(members.labels[nodes])
        settled = ~members.provisional[nodes]
        labels = Start(places, settled, settled & False).continued_by(labels)
        numbers = np.append(numbers, len(members.ids) + np.arange(labels.max() + 1))
        self._levels.relabel(height, nodes, numbers[labels].astype(np.int32))

    def _links(self, height: int, nodes: Indices, sets: Indices) -> tuple[Offsets, Offsets, Floats]:
        """Each set of `nodes` with each cluster that it links to, in order, and that weight."""
        rows, labels = self._graph.rows(nodes), self._members.labels
        row = np.repeat(np.arange(len(nodes)), rows.end - rows.start)
        pairs, place = np.unique(
            sets[row].astype(np.int64) << 32 | labels[rows.neighbours], return_inverse=True
        )
        who, to, link = (
            pairs >> 32,
            pairs & 0xFFFFFFFF,
            group_sums(place.astype(np.int32), rows.weights),
        )
        if height < self._base:
            parent = self._members.parent
            within = parent[to] == lift(parent[labels[nodes]], sets)[who]
            return who[within], to[within], link[within]
        return who, to, link

    def _walk(self, height: int) -> Walk:
        members, edge = self._members, self._graph.total_weight / self._graph.edges
        if height <= self._base:
            return Walk(members.mass, _cuts(members), edge)
        below = self._levels[height - 1]
        return Walk(group_sums(below.parent, _cuts(below), len(members.ids)), _cuts(members), edge)


FOCUS = True


def _cuts(members: Membership) -> Floats:
    cuts = members.mass - 2 * members.inside
    return np.asarray(cuts * ((members.size > 0) & (cuts > _ROUNDING * members.mass)))
