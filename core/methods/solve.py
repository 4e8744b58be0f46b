"""From a graph and the options of a run, through the method that they name, to labels."""

import numpy as np

from warmcut.core.base.adjacency import Adjacency
from warmcut.core.base.arrays import Indices
from warmcut.core.base.groups import renumber
from warmcut.core.base.units import in_own_units
from warmcut.core.methods.compressive import compressive, connect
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
    if options.k is not None:
        return _solve_for(graph, options.k, options)
    labels = compressive(graph, None, options.seed, options.resolution)
    if not options.is_default_method:
        # The other methods cannot choose k, so they take the default's.
        labels = _solve_for(graph, int(labels.max()) + 1, options)
    return connect(graph, labels, options.resolution, options.min_cluster_size)


def _solve_for(graph: Adjacency, k: int, options: MethodOptions) -> Indices:
    if options.method == "textbook":
        from warmcut.core.methods.textbook import textbook

        return textbook(graph, k, options.objective, options.seed, options.sample)
    if options.method == "exact":
        from warmcut.core.methods.exact import exact

        return exact(graph, k, options.objective, options.seed, options.rounding or "kmeans")
    if k in (1, graph.n):
        return np.arange(graph.n, dtype=np.int32) % k
    if options.objective == "ratio":
        return compressive_ratio(graph, k, options.seed)
    return compressive(graph, k, options.seed, options.resolution)
