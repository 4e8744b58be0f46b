"""What the tests of live graphs share."""

from itertools import combinations

import numpy as np


def feed(live, source, target, batches, recluster_every=None):
    """Add the edges in batches. A row's time is its number."""
    for done, rows in enumerate(np.array_split(np.arange(len(source)), batches), 1):
        live.add_edges(source[rows], target[rows], time=rows)
        if recluster_every and done % recluster_every == 0:
            live.recluster()


def random_edges(left, right, count, seed=0):
    """Edges from nodes of `left` to nodes of `right`."""
    rng = np.random.default_rng(seed)
    return rng.choice(left, count), rng.choice(right, count)


def cliques(*groups):
    """(source, target) of a clique on each group of nodes."""
    source, target = zip(
        *(pair for group in groups for pair in combinations(group, 2)), strict=True
    )
    return list(source), list(target)


def weights_of(graph):
    """A Graph's weights, by the set of each pair's two nodes."""
    nodes = graph.nodes
    return {frozenset([nodes[u], nodes[v]]): w for u, v, w in zip(*graph.pairs(), strict=True)}
