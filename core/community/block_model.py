"""A partition seen as a degree-corrected block model. Each function takes its quotient graph."""

import numpy as np

from warmcut.core.base.arrays import Floats, Indices
from warmcut.core.base.groups import group_sums
from warmcut.core.community.level import Level
from warmcut.core.community.objective import Objective


def information(clusters: Level) -> float:
    """The log-likelihood for each unit of weight, above that of a graph without clusters."""
    together = np.zeros(clusters.n, np.int32)
    return float(information_of_each(clusters.mass, clusters.graph.degree, together)[0])


def information_of_each(mass: Floats, cut: Floats, owners: Indices) -> Floats:
    """The same from the clusters' totals, for several graphs, which `owners` tells apart."""
    volume = group_sums(owners, mass)[owners]
    cuts, shares = cut / volume, mass / volume
    between = _surprise(group_sums(owners, cuts), 1 - group_sums(owners, shares**2))
    return group_sums(owners, _surprise(shares - cuts, shares**2)) + between


def _surprise(seen: Floats, chance: Floats) -> Floats:
    known = (seen > 0) & (chance > 0)
    return np.asarray(seen * np.log(np.divide(seen, chance, np.ones(len(seen)), where=known)))


def likeliest(clusters: Level) -> Objective | None:
    """Modularity at the resolution that makes it the likelihood, if there is one.

    That is the logarithmic mean of the densities inside and between the clusters, each relative
    to chance. Any more would only push a few large clusters towards equal size.
    """
    cut, chance = clusters.cut_share, np.square(clusters.mass / clusters.volume).sum()
    inside, between = (1 - cut) * (1 - chance), cut * chance
    if not inside > between > 0:
        return None
    resolution = (inside - between) / np.log(inside / between) / (chance * (1 - chance))
    return Objective.modularity(clusters.volume, resolution)
