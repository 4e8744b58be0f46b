"""A part of a hierarchy's level, from its earlier labels.

`hierarchy` clusters, and keeps the splits that compress. This re-clusters, and keeps the changes
that shorten the map equation by more than they cost.
"""

from typing import NamedTuple

import numpy as np

from warmcut.core.base.adjacency import Adjacency
from warmcut.core.base.arrays import Floats, Indices
from warmcut.core.base.compiled import bare_kernel
from warmcut.core.base.groups import components_within, group_sums, label_count, renumber
from warmcut.core.community.codes import module_code, x_log_x
from warmcut.core.community.level import Level
from warmcut.core.methods.hierarchy import at_scales
from warmcut.core.methods.recluster import Start, recluster

# What a change must save, in nats times edges, for each cluster that it changes and for each
# settled node that it moves.
CHANGE_COST, NODE_COST = 4.0, 0.5
_ROUNDING = 1e-9


class Walk(NamedTuple):
    """A level's totals. `edge` is the mean weight of an edge."""

    volume: Floats
    cut: Floats
    edge: float

    def saving(self, code_change: Floats, cut_change: Floats) -> Floats:
        """In nats times edges, from the change of some clusters' own codes and of their cuts."""
        exits = self.cut.sum(keepdims=True)
        return (x_log_x(exits) - x_log_x(exits + cut_change) - code_change) / self.edge


class Movers(NamedTuple):
    """Sets of nodes that may each leave their `home` cluster."""

    home: Indices
    volume: Floats
    cut: Floats
    home_link: Floats  # the weight to the rest of it
    settled: Floats  # the nodes that pay to move


def best_moves(
    walk: Walk, movers: Movers, who: Indices, to: Indices, link: Floats, changes: Floats
) -> Indices:
    """Each mover's cluster, given the `link` of the mover `who` to the other cluster `to`, and how
    many clusters of all levels that move `changes`.

    The best moves come first, and no cluster both gains and loses.
    """
    home, volume, cut, home_link, settled = movers
    own = module_code(walk.volume[home], walk.cut[home])
    lost, gained = 2 * home_link - cut, cut[who] - 2 * link
    leaving = module_code(walk.volume[home] - volume, walk.cut[home] + lost) - own
    joining = module_code(walk.volume[to] + volume[who], walk.cut[to] + gained)
    joining -= module_code(walk.volume[to], walk.cut[to])
    saving = walk.saving(leaving[who] + joining, lost[who] + gained)
    cost = CHANGE_COST * changes * (settled[who] > 0) + NODE_COST * settled[who]
    good = np.flatnonzero(saving > cost)
    good, labels = good[np.argsort(-saving[good], kind="stable")], home.copy()
    _take_moves(who[good], to[good], home, labels, np.zeros(len(walk.cut), np.int32))
    return labels


@bare_kernel
def _take_moves(who: Indices, to: Indices, home: Indices, labels: Indices, trend: Indices) -> None:
    for at, mover in enumerate(who):
        if labels[mover] == home[mover] and trend[home[mover]] <= 0 <= trend[to[at]]:
            labels[mover], trend[home[mover]], trend[to[at]] = to[at], -1, 1


def at_fresh_scale(walk: Walk, part: Level, start: Start, fresh: Indices, seed: int) -> Indices:
    """`recluster`, with each node at the resolution of its `fresh` cluster.

    That is the logarithmic mean of the cluster's density and of the density between clusters, at
    which modularity is the likelihood of a block model. The `part` has whole degrees for masses.
    """
    linked = np.flatnonzero(part.graph.degree > 0).astype(np.int32)
    if not start.settled[linked].any() or (fresh == start.labels).all():
        return fresh
    volume, cut = totals(part, fresh)
    exits = walk.cut.sum() + cut.sum() - totals(part, start.labels)[1].sum()
    chance = max(exits, walk.edge) / walk.volume.sum() ** 2
    density = ((volume - cut)[fresh[linked]] / volume[fresh[linked]] ** 2).clip(2 * chance)
    mass = part.mass[linked] * np.sqrt((density - chance) / np.log(density / chance))
    level, options = at_scales(part.graph.subgraph(linked), mass, seed)
    start = Start(renumber(start.labels[linked]), start.settled[linked], start.pinned[linked])
    labels = part.singletons()
    labels[linked] = part.n + recluster(level, start, options, patient=True)[0]
    return renumber(labels)


def if_shorter(walk: Walk, part: Level, start: Start, labels: Indices, settled: Floats) -> Indices:
    """`labels` where they save more than they cost, and elsewhere those of `start`.

    Old and new clusters that share nodes stand or fall together. Those that make up a component
    which `labels` leave whole fall whatever the walk says, as a random graph's do. `settled` counts
    the nodes that pay for each node of the `part`.
    """
    old, labels = start.labels, start.continued_by(labels)
    group = _tied(old, labels, max(label_count(old), label_count(labels)))
    before, after = _codes(part, old, group), _codes(part, labels, group)
    saving = walk.saving(*after - before)
    moved = group_sums(group[old], settled * (labels != old), len(saving))
    is_kept = saving > CHANGE_COST * group_sums(group) + NODE_COST * moved
    is_kept |= after[1] < _ROUNDING * before[1]
    return np.where(is_kept[group[old]], labels, old)


def _tied(old: Indices, new: Indices, count: int) -> Indices:
    """For each of `count` clusters, its component in the graph of the moves between them."""
    moved = old != new
    ends = np.concatenate([old[moved], new[moved]]), np.concatenate([new[moved], old[moved]])
    offsets = np.append(0, np.bincount(ends[0], minlength=count).cumsum())
    moves = Adjacency.from_csr(offsets, ends[1][np.argsort(ends[0])], np.ones(offsets[-1]))
    return components_within(moves, np.zeros(count, np.int32))


def totals(part: Level, labels: Indices) -> tuple[Floats, Floats]:
    """Each cluster's volume and cut in the whole graph."""
    clusters = part.quotient(labels)
    inside = group_sums(labels, part.graph.degree) - clusters.graph.degree
    return clusters.mass, (clusters.mass - inside).clip(0)


def _codes(part: Level, labels: Indices, group: Indices) -> Floats:
    """Two rows: the sums in each group of the clusters' own codes, and of their cuts."""
    (volume, cut), count = totals(part, labels), label_count(group)
    own = module_code(volume, cut)
    return np.array([group_sums(group[: len(cut)], each, count) for each in (own, cut)])
