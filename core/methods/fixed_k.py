"""From however many communities a graph has, to exactly k clusters."""

import numpy as np

from warmcut.core.base.arrays import Floats, Indices, Signals
from warmcut.core.base.groups import renumber
from warmcut.core.community.block_model import gentler
from warmcut.core.community.coarsen import Level
from warmcut.core.community.leiden import improve, modularity
from warmcut.core.community.merge import merge_communities
from warmcut.core.community.moves import Rules, local_moves
from warmcut.core.community.objective import Objective
from warmcut.core.methods.communities import Communities, is_small
from warmcut.core.methods.uneven import uneven_rival
from warmcut.core.spectral.cells import Sample
from warmcut.core.spectral.kmeans import nearest, sums_by_label, unit_rows

_KMEANS_TRIES = 4


def exactly_k(
    level: Level,
    found: Communities,
    k: int,
    features: Signals,
    sample: Sample,
    rng: np.random.Generator,
) -> tuple[Indices, Objective]:
    """The clusters, and the modularity that suits them."""
    count = int(found.labels.max()) + 1
    if count < k or (count == k and not is_small(level)):
        even, objective = split_off(level.mass, found.labels, k), found.objective
    else:
        even, objective = _merge_by_modularity(level, found, k, features, sample, rng)
    uneven = uneven_rival(level, found.labels, found.objective, even, rng)
    if uneven is None:
        return even, objective
    plain = min(objective, Objective.modularity(level.mass.sum()))
    return uneven, gentler(plain, level.quotient(uneven))


def _merge_by_modularity(
    level: Level,
    found: Communities,
    k: int,
    features: Signals,
    sample: Sample,
    rng: np.random.Generator,
) -> tuple[Indices, Objective]:
    labels, objective, clear = found
    communities = level.quotient(labels)
    groupings = [merge_communities(communities, k, objective)]
    rules = Rules(gentler(objective, communities.quotient(groupings[0])), may_empty=False)
    reshaped = communities.graph.n > 1.5 * k
    if reshaped:
        # Greedy merges see only neighbours. The features see the whole graph.
        directions = unit_rows(sums_by_label(unit_rows(features), labels).astype(np.float32))
        for _ in range(_KMEANS_TRIES):
            groupings.append(renumber(nearest(directions, sample.centres(k, rng, steps=10))[0]))
    settled = [local_moves(communities, each, rules) for each in groupings if each.max() + 1 == k]
    labels = max(settled, key=lambda each: modularity(communities, each, rules.objective))[labels]
    if is_small(level) or (reshaped and not clear):
        return improve(level, labels, rules, rng), rules.objective
    return local_moves(level, labels, rules), rules.objective


def split_off(mass: Floats, labels: Indices, k: int) -> Indices:
    """Make up k clusters by giving the lightest nodes one each."""
    count = int(labels.max()) + 1
    if count == k:
        return labels
    light = np.flatnonzero(mass <= np.partition(mass, k - 1)[k - 1])
    light = light[np.argsort(mass[light], kind="stable")[:k]]
    # Of these k nodes, one from each cluster stays, so that no cluster is emptied.
    _, from_end = np.unique(labels[light[::-1]], return_index=True)
    labels = labels.copy()
    labels[np.delete(light, k - 1 - from_end)[: k - count]] = np.arange(count, k)
    return labels
