"""From however many communities a graph has, to exactly k clusters.

Modularity merges them into clusters of even size, and would rather halve a large cluster than keep
a small one apart. The normalized cut has no such leaning, but it takes any dangling part for a
cluster. So both merge, and the spectrum says whether the graph has k clear clusters for the
normalized cut to find.
"""

from typing import NamedTuple

import numpy as np

from warmcut.core.base.arrays import Floats, Indices
from warmcut.core.base.groups import label_count, renumber, spread
from warmcut.core.community.block_model import information, likeliest
from warmcut.core.community.leiden import leiden_iteration
from warmcut.core.community.level import AnyLevel, Labels, Level, Random
from warmcut.core.community.merge import connect, merge_communities, small_components
from warmcut.core.community.moves import Rules
from warmcut.core.community.objective import Objective
from warmcut.core.spectral.eigengap import eigengap

# k clusters are clear if λₖ₊₁ / λₖ is this much. A long path comes closest without any, with
# (k / (k − 1))²: that is 4 for k = 2, where it is halved either way, and then 9/4.
GAP = 9 / 4
# The resolution rises at least this much at a time.
LEAST_RAISE = 1.25
# A higher resolution has torn communities, and not just parted them, if it cost this share of the
# modularity.
TORN = 0.05


class Communities(NamedTuple):
    """The `labels` of a level's nodes, their `quotient`, and the `rules` that led to them."""

    labels: Labels
    quotient: Level
    rules: Rules

    @classmethod
    def found(cls, level: AnyLevel, start: Labels, rules: Rules, rng: Random) -> "Communities":
        labels = leiden_iteration(level, start, rules, rng)
        return cls(labels, level.quotient(labels), rules)


class Found(NamedTuple):
    labels: Labels
    rules: Rules  # under which nodes may go on moving
    is_modular: bool = True  # if not, moves of whole groups would undo the clusters


def exactly_k(level: AnyLevel, natural: Communities, k: int, edge: float, rng: Random) -> Found:
    """k clusters of the level's nodes. `edge` is the mean weight of the graph's own edges."""
    rules = natural.rules
    components = natural.quotient.components_within(np.zeros(natural.quotient.n, np.int32))
    if label_count(components) == k:
        return Found(level.run(spread, components, natural.labels), _by_cut(rules, 0), False)

    enough = _split(level, natural, k, rng)
    modularity = natural.quotient.modularity(rules.objective)
    is_torn = enough.quotient.modularity(rules.objective) < (1 - TORN) * modularity
    if enough.quotient.n < k or (enough.quotient.n == k and not is_torn):
        return Found(level.run(_split_off, level.mass, enough.labels, k), enough.rules.keeping_k())

    by_modularity, kept = _merge_by_modularity(enough, k)
    even = enough.quotient.quotient(by_modularity)

    # The smallest clusters part only at a resolution at which the large are in shreds.
    fine = _split(level, enough, 2 * k, rng) if is_torn else enough
    # Each of several components counts as tied on by one edge, like any dangling part.
    parts, tie = fine.quotient, edge * (label_count(components) > 1)
    light = (parts.graph.degree == 0) & (k * tie > parts.mass * even.relative_cut(tie))
    by_cut = merge_communities(parts, k, Objective.ratio_cut(), light)
    uneven = Level(parts.graph, parts.mass * ~light).quotient(by_cut)
    if uneven.mass.all():
        ours, theirs = uneven.relative_cut(tie), even.relative_cut(tie)
        we_tell, they_tell = information(uneven), information(even)
        if ours < theirs and we_tell > they_tell:
            return _moved(level, by_cut, fine, rules.keeping_k(likeliest(uneven)), False)
        # A dangling part has a small cut too, but it tells little about the edges.
        is_cleaner = theirs * we_tell > GAP * ours * they_tell
        # One edge more or less could close a gap that rests on a cut of less than an edge.
        floor = edge / uneven.mass.min()
        if is_cleaner or eigengap(parts.graph, parts.mass, k, tie, floor) >= GAP:
            conductance = uneven.relative_cut() / k
            return _moved(level, by_cut, fine, _by_cut(rules, conductance / level.volume), False)
    return _moved(level, by_modularity, enough, kept, True)


def _moved(
    level: AnyLevel, grouping: Indices, merged: Communities, rules: Rules, is_modular: bool
) -> Found:
    return Found(level.move(level.run(spread, grouping, merged.labels), rules), rules, is_modular)


def _split(level: AnyLevel, found: Communities, wanted: int, rng: Random) -> Communities:
    """Raise the resolution until there are `wanted` communities, small components aside."""
    factor, before = 1.0, 0
    while found.quotient.entries < level.entries:
        count = int(np.count_nonzero(~small_components(found.quotient, wanted)))
        if not 0 < count < wanted:
            break
        # The number of communities grows about as the resolution does, but it has plateaus.
        factor = max(wanted / count, LEAST_RAISE * (factor if count == before else 1))
        before = count
        higher = Objective(False, found.rules.objective.penalty * factor)
        found = Communities.found(level, found.labels, found.rules._replace(objective=higher), rng)
    return found


def _merge_by_modularity(found: Communities, k: int) -> tuple[Indices, Rules]:
    """Each community's cluster, and the rules that suit those clusters."""
    _, communities, rules = found
    grouping = merge_communities(communities, k, rules.objective, small_components(communities, k))
    kept = rules.keeping_k(likeliest(communities.quotient(grouping)))
    return connect(communities, communities.move(grouping, kept), 1, kept), kept


def _by_cut(rules: Rules, penalty: float) -> Rules:
    """To first order, the normalized cut is modularity at a resolution of the conductance."""
    return rules.keeping_k(Objective(False, float(penalty)))


def _split_off(mass: Floats, labels: Indices, k: int) -> Indices:
    """Make up k clusters by giving the lightest nodes one each."""
    count, linked = int(labels.max()) + 1, np.flatnonzero(labels >= 0)
    if count == k:
        return labels
    light = linked[np.argsort(mass[linked], kind="stable")[:k]]
    # Of these k nodes, one from each cluster stays, so that no cluster is emptied.
    _, from_end = np.unique(labels[light[::-1]], return_index=True)
    labels = labels.copy()
    labels[np.delete(light, k - 1 - from_end)[: k - count]] = np.arange(count, k)
    return renumber(labels)
