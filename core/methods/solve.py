"""From a graph and the options of a run, through the method that they name, to labels."""

import numpy as np

from warmcut.core.base.adjacency import Adjacency
from warmcut.core.base.arrays import Indices
from warmcut.core.base.groups import renumber
from warmcut.core.base.units import in_own_units
from warmcut.core.community.level import Level
from warmcut.core.community.merge import connect
from warmcut.core.methods.compressive import compressive
from warmcut.core.methods.options import MethodOptions
from warmcut.core.methods.ratio_cut import compressive_ratio


def solve(graph: Adjacency, options: MethodOptions) -> Indices:
    """Labels 0..k−1 in the order in which they first appear; −1 for a node without edges."""
    linked = np.flatnonzero(graph.degree > 0).astype(np.int32)
    options.check_room(len(linked))
    labels = np.full(graph.n, -1, np.int32)
    if len(linked):
        graph = graph if len(linked) == graph.n else graph.subgraph(linked)
        labels[linked] = _solve(in_own_units(graph), options)
    return renumber(labels)


def _solve(graph: Adjacency, options: MethodOptions) -> Indices:
    level, k = Level.by_volume(graph), options.k
    if k in (1, graph.n):
        return level.singletons() % k
    if options.is_default_method:
        return np.asarray(compressive(level, options).labels)
    if k is not None:
        return _solve_for(graph, k, options)
    # The other methods cannot choose k, so they take the default's.
    chosen = compressive(level, options)
    labels = _solve_for(graph, int(chosen.labels.max()) + 1, options)
    return np.asarray(connect(level, labels, options.min_cluster_size, chosen.rules))


def _solve_for(graph: Adjacency, k: int, options: MethodOptions) -> Indices:
    if options.method == "textbook":
        from warmcut.core.methods.textbook import textbook

        return textbook(graph, k, options.objective, options.seed, options.sample)
    if options.method == "exact":
        from warmcut.core.methods.exact import exact

        return exact(graph, k, options.objective, options.seed, options.rounding or "kmeans")
    return compressive_ratio(graph, k, options.seed)
