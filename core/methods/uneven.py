"""A rival to the k clusters of highest modularity, for graphs whose clusters differ in size.

Modularity would rather cut up a large cluster than keep small ones apart. The normalized cut has
no such leaning, but it loves dangling parts, which tell next to nothing about the graph. So its
clusters win only if what they gain in cut outweighs what they lose in information.
"""

import numpy as np

from warmcut.core.base.arrays import Indices
from warmcut.core.community.block_model import information
from warmcut.core.community.coarsen import Level
from warmcut.core.community.leiden import leiden_iteration, modularity
from warmcut.core.community.merge import SMALL_COMPONENT, merge_communities, small_components
from warmcut.core.community.moves import Rules, local_moves
from warmcut.core.community.objective import Objective
from warmcut.core.methods.communities import raise_resolution

# With volumes for masses, the ratio cut is the normalized cut.
_BY_CUT = Rules(Objective.ratio_cut(), may_empty=False)
# The rival wins with a cut this many times smaller, after the square of the share of the
# information that it keeps. No cut, however clean, counts as more than `_MOST_CREDIT` times.
_CLEANER, _MOST_CREDIT = 1.5, 20
# Fewer nodes than this, tied by heavy edges, can have the volume of a cluster and be none.
_FEWEST_NODES = 10
# Islands count here down to a smaller size, as the test of information guards against them.
_SPECK = SMALL_COMPONENT / 5
# Communities are torn if merges could give back more than this share of plain modularity.
_TORN = 0.05


def uneven_rival(
    level: Level, labels: Indices, objective: Objective, even: Indices, rng: np.random.Generator
) -> Indices | None:
    """k clusters by normalized cut, if they beat the k clusters `even`.

    They are made from the communities `labels`, which were found under `objective`.
    """
    k = int(even.max()) + 1
    was_raised = may_tear(objective, level.mass.sum())
    if labels.max() < k and not was_raised:
        return None
    communities = level.quotient(labels)
    if was_raised and _are_torn(communities, rng):
        # The smallest clusters part only at a resolution at which the large are in shreds.
        labels, _ = raise_resolution(
            leiden_iteration, level, labels, objective, min(3 * k, len(labels)), rng
        )
        communities = level.quotient(labels)
    if communities.graph.n <= k:
        return None

    counted = ~small_components(communities, k, _SPECK)
    grouping = merge_communities(communities, k, _BY_CUT.objective, _SPECK)
    ours = Level(communities.graph, communities.mass * counted).quotient(grouping)
    theirs = Level(level.graph, level.mass * counted[labels]).quotient(even)
    sizes = np.bincount(grouping, np.bincount(labels) * counted)
    if sizes.all() and _beats(
        ours, theirs, sizes.min() > min(_FEWEST_NODES, SMALL_COMPONENT * sizes.mean())
    ):
        return local_moves(level, grouping[labels], _BY_CUT)
    return None


def may_tear(objective: Objective, volume: float) -> bool:
    """Whether the resolution is high enough to tear a large community apart."""
    return bool(objective.penalty * volume > 2)


def _are_torn(communities: Level, rng: np.random.Generator) -> bool:
    plain, apart = Objective.modularity(communities.mass.sum()), communities.singletons()
    merged = leiden_iteration(communities, apart, Rules(plain), rng)
    return modularity(communities, apart, plain) < (1 - _TORN) * modularity(
        communities, merged, plain
    )


def _beats(ours: Level, theirs: Level, has_no_scrap: bool) -> bool:
    our_cut, their_cut = (
        (each.graph.degree / each.mass.clip(np.finfo(float).tiny)).sum() for each in (ours, theirs)
    )
    we_tell, they_tell = information(ours), information(theirs)
    if our_cut < their_cut and we_tell > they_tell:
        return True
    price = _CLEANER * max(our_cut, their_cut / _MOST_CREDIT) * they_tell**2
    return has_no_scrap and bool(their_cut * we_tell**2 > price)
