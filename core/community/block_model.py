"""A partition seen as a degree-corrected block model. Each function takes its quotient graph."""

import numpy as np

from warmcut.core.community.level import Level
from warmcut.core.community.objective import Objective


def information(clusters: Level) -> float:
    """The log-likelihood for each unit of weight, above that of a graph without clusters."""
    volume = clusters.volume
    cuts, shares = clusters.graph.degree / volume, clusters.mass / volume
    seen = np.append(shares - cuts, cuts.sum())
    chance = np.append(shares**2, 1 - np.square(shares).sum())
    known = (seen > 0) & (chance > 0)
    return float((seen[known] * np.log(seen[known] / chance[known])).sum())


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
