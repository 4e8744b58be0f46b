"""Graphs with known clusters."""

import numpy as np
import scipy.sparse as sp

from warmcut.core.base.adjacency import Adjacency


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
