"""Graphs whose nodes have attributes, with their true clusters."""

import numpy as np
from scipy import sparse


def adjacency(source, target, n):
    kept = source != target
    matrix = sparse.csr_array((np.ones(kept.sum()), (source[kept], target[kept])), (n, n))
    return ((matrix + matrix.T) > 0).astype(float)


def block_edges(truth, degree, inside, seed=0):
    """A share `inside` of the edges keeps to a cluster, and the rest go anywhere."""
    rng, n = np.random.default_rng(seed), len(truth)
    source, target = rng.integers(n, size=(2, n * degree // 2))
    by_cluster, sizes = np.argsort(truth, kind="stable"), np.bincount(truth)
    first = (sizes.cumsum() - sizes)[truth[source]]
    fellow = by_cluster[first + rng.integers(sizes[truth[source]])]
    return source, np.where(rng.random(len(source)) < inside, fellow, target)


def blocks(n, k, degree, inside, seed=0):
    truth = np.random.default_rng([seed, 1]).integers(k, size=n)
    return adjacency(*block_edges(truth, degree, inside, seed), n), truth


def embedding(truth, width, apart, seed=0):
    """Unit Gaussian noise, about centres that are `apart` from the origin."""
    rng = np.random.default_rng([seed, 2])
    centres = rng.normal(size=(truth.max() + 1, width)) * apart / width**0.5
    return centres[truth] + rng.normal(size=(len(truth), width))


def counts(truth, width, length, topical, seed=0):
    """`length` words a node, of which the share `topical` is from its cluster's own."""
    rng, n, k = np.random.default_rng([seed, 3]), len(truth), truth.max() + 1
    nodes = np.repeat(np.arange(n), length)
    own = rng.integers(width // k // 4, size=len(nodes)) * k + truth[nodes]
    words = np.where(rng.random(len(nodes)) < topical, own, rng.integers(width, size=len(nodes)))
    return sparse.csr_array((np.ones(len(nodes)), (nodes, words)), (n, width))
