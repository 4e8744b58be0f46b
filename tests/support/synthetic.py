"""Graphs with known clusters."""

import numpy as np
import scipy.sparse as sp

from warmcut.core.base.adjacency import Adjacency


def drawn(*scales, seed=0):
    """Edges from each node to others of its block, for each (blocks, degree) in `scales`."""
    rng, ends = np.random.default_rng(seed), []
    for truth, degree in scales:
        bounds = np.searchsorted(truth, np.arange(truth.max() + 2))
        source = rng.integers(len(truth), size=int(len(truth) * degree / 2))
        ends.append([source, rng.integers(bounds[truth[source]], bounds[truth[source] + 1])])
    return dict(zip(["source", "target"], np.hstack(ends), strict=True))


def blocks(nodes, k, degree=20, mixing=0.2, seed=0):
    """(source, target, truth) of k even clusters; a share `mixing` of the edges ignores them."""
    rng = np.random.default_rng(seed)
    source = rng.integers(nodes, size=nodes * degree // 2)
    inside = rng.integers(nodes // k, size=len(source)) * k + source % k
    anywhere = rng.integers(nodes, size=len(source))
    target = np.where(rng.random(len(source)) < mixing, anywhere, inside)
    keep = source != target
    return source[keep], target[keep], np.arange(nodes) % k


def adjacency(source, target, weight=None, nodes=None):
    """An Adjacency built by SciPy, so that kernel tests do not depend on the adapters."""
    nodes = nodes or int(max(np.max(source), np.max(target))) + 1
    weight = np.ones(len(source)) if weight is None else np.asarray(weight, float)
    directed = sp.coo_array((weight, (source, target)), shape=(nodes, nodes)).tocsr()
    matrix = directed + directed.T
    matrix.setdiag(0)
    matrix.eliminate_zeros()
    return Adjacency.from_csr(
        matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data
    )
