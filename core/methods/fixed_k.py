"""From however many communities a graph has, to exactly k clusters.

Modularity merges them into clusters of even size, and would rather halve a large cluster than keep
a small one apart. The normalized cut has no such leaning, but it takes any dangling part for a
cluster. So both merge, and the spectrum says whether the graph has k clear clusters for the
normalized cut to find.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from warmcut.core.base.arrays import Floats, Indices
from warmcut.core.base.groups import label_count, renumber, spread
from warmcut.core.community.block_model import information, likeliest
from warmcut.core.community.leiden import leiden_iteration
from warmcut.core.community.level import AnyLevel, Labels, Level, Random
from warmcut.core.community.merge import (
    SMALL_COMPONENT,
    absorb_small,
    connect,
    merge_communities,
    small_components,
)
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
    """`rules` are those under which nodes may go on moving. Unless modularity chose the clusters,
    moves of whole groups would undo them."""

    labels: Labels
    rules: Rules
    chosen_by: Literal["modularity", "likelihood", "gap"] = "modularity"

    @property
    def is_modular(self) -> bool:
        return self.chosen_by == "modularity"


class Original(NamedTuple):
    """What a quotient does not tell of the graph that it was made from."""

    edge: float  # the mean weight
    sizes: Callable[[Labels], Floats]  # the number of nodes that each label stands for


def exactly_k(level: AnyLevel, natural: Communities, k: int, graph: Original, rng: Random) -> Found:
    """k clusters of the level's nodes."""
    components = natural.quotient.components_within(np.zeros(natural.quotient.n, np.int32))
    if label_count(components) == k:
        labels = level.run(spread, components, natural.labels)
        return Found(labels, _at_conductance(natural, 0.0), "gap")

    enough = _split(level, natural, k, rng)
    before, after = (c.quotient.modularity(natural.rules.objective) for c in (natural, enough))
    is_torn = after < (1 - TORN) * before
    if enough.quotient.n < k or (enough.quotient.n == k and not is_torn):
        return Found(level.run(_split_off, level.mass, enough.labels, k), enough.rules.keeping_k())

    grouping, rules = _merge_by_modularity(enough, k)
    # The smallest clusters part only at a resolution at which the large are in shreds.
    fine = _split(level, enough, 2 * k, rng) if is_torn else enough
    # Each of several components counts as tied on by one edge, like any dangling part.
    tie = graph.edge * (label_count(components) > 1)
    even = enough.quotient.quotient(grouping)
    found = _by_cut(level, natural, fine, even, graph, tie)
    # A speck may have taken the place of a clear cluster, and so have hidden it.
    if not found and (solid := _without_specks(level, fine, k, graph)):
        found = _by_cut(level, natural, solid, even, graph, tie)
    found = found or Found(level.run(spread, grouping, enough.labels), rules)
    return found._replace(labels=level.move(found.labels, found.rules))


def _by_cut(
    level: AnyLevel,
    natural: Communities,
    fine: Communities,
    even: Level,
    graph: Original,
    tie: float,
) -> Found | None:
    """`fine` merged by the normalized cut, if that beats the `even` clusters of modularity."""
    k, parts = even.n, fine.quotient
    light = (parts.graph.degree == 0) & (k * tie > parts.mass * even.relative_cut(tie))
    grouping = merge_communities(parts, k, Objective.ratio_cut(), light)
    uneven = Level(parts.graph, parts.mass * ~light).quotient(grouping)
    if not uneven.mass.all():
        return None
    labels = level.run(spread, grouping, fine.labels)
    cut, even_cut = uneven.relative_cut(tie), even.relative_cut(tie)
    likelihood, even_likelihood = information(uneven), information(even)
    if cut < even_cut and likelihood > even_likelihood:
        return Found(labels, natural.rules.keeping_k(likeliest(uneven)), "likelihood")

    # Under even weights, a speck has less volume than its share, and is tight only behind a true
    # outline.
    sizes = graph.sizes(labels)
    is_heavy = uneven.mass / sizes > level.volume / sizes.sum()
    is_chance = (sizes <= _speck_size(sizes)) & is_heavy & (uneven.graph.degree > 0)
    # Nor does a dangling part take the place of one of k large communities.
    spare = np.sort(natural.quotient.mass)[:-k].sum()
    if is_chance.any() or 0 < spare < SMALL_COMPONENT * level.volume / k:
        return None
    # The quotient blurs the gap. A cut that is as much smaller for its likelihood shows it too.
    is_clear = even_cut * likelihood > GAP * cut * even_likelihood
    # It does not blur an island's eigenvalue, and the next island's may close the gap.
    islands, all_islands = (np.count_nonzero(each.graph.degree == 0) for each in (uneven, parts))
    is_clear &= not 0 < islands < all_islands
    # One edge more or less could close a gap that rests on a cut of less than an edge.
    floor = graph.edge / uneven.mass.min()
    if is_clear or eigengap(parts.graph, parts.mass, k, tie, floor) >= GAP:
        return Found(labels, _at_conductance(natural, uneven.relative_cut() / k), "gap")
    return None


def _speck_size(sizes: Floats) -> int:
    """Heavy edges make tight sets of up to about log n nodes."""
    return int(np.log2(sizes.sum()))


def _without_specks(
    level: AnyLevel, found: Communities, k: int, graph: Original
) -> Communities | None:
    """Each speck joins a neighbour, if there are any and that leaves k communities."""
    sizes = graph.sizes(found.labels)
    merged = absorb_small(found.quotient, sizes, _speck_size(sizes) + 1, Objective.ratio_cut())
    if not k <= label_count(merged) < len(merged):
        return None
    labels = level.run(spread, merged, found.labels)
    return Communities(labels, found.quotient.quotient(merged), found.rules)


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


def _at_conductance(natural: Communities, conductance: float) -> Rules:
    """To first order, the normalized cut is modularity at a resolution of the conductance."""
    return natural.rules.keeping_k(Objective.modularity(natural.quotient.volume, conductance))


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
