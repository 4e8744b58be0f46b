"""Generated graphs of several kinds, as edge tables with shuffled ids."""

import networkit
import numpy as np
import pyarrow as pa


def table(source, target, seed=0):
    ids = np.random.default_rng(seed).permutation(int(max(source.max(), target.max())) + 1)
    return pa.table({"source": ids[source], "target": ids[target]})


def from_networkit(make, seed=0):
    """Edges of the graph that `make()` generates, on one thread so that the seed decides them."""
    threads = networkit.getMaxNumberOfThreads()
    networkit.setNumberOfThreads(1)
    networkit.setSeed(seed, False)
    matrix = networkit.algebraic.adjacencyMatrix(make().generate()).tocoo()
    networkit.setNumberOfThreads(threads)
    once = matrix.row < matrix.col
    return table(matrix.row[once], matrix.col[once], seed)


def lfr_model(nodes, mixing, sizes, seed):
    networkit.setSeed(seed, False)
    generator = networkit.generators.LFRGenerator(nodes)
    generator.generatePowerlawDegreeSequence(20, 50, -2)
    generator.generatePowerlawCommunitySizeSequence(*sizes, -1)
    generator.setMu(mixing)
    return generator


def lfr(nodes, mixing, sizes=(50, 1000), seed=0):
    return from_networkit(lambda: lfr_model(nodes, mixing, sizes, seed), seed)


def rmat(scale, edges_per_node=12, seed=0):
    """With the Graph500 benchmark's probabilities."""
    shares = 0.57, 0.19, 0.19, 0.05
    return from_networkit(
        lambda: networkit.generators.RmatGenerator(scale, edges_per_node, *shares), seed
    )


def hyperbolic(nodes, degree=16, seed=0):
    return from_networkit(
        lambda: networkit.generators.HyperbolicGenerator(nodes, degree, 2.7), seed
    )


def mesh(*shape):
    nodes = np.arange(np.prod(shape)).reshape(shape)
    lines = [np.moveaxis(nodes, axis, 0) for axis in range(len(shape))]
    ends = [np.concatenate([line[part].ravel() for line in lines]) for part in np.s_[:-1, 1:]]
    return table(*ends)


def blocks(sizes, degree, mixing, seed=0):
    """A block model's edges, and each node's block. A share `mixing` of edges ignores them."""
    rng = np.random.default_rng(seed)
    truth = rng.permutation(np.repeat(range(len(sizes)), sizes))
    members, bounds = np.argsort(truth), np.cumsum([0, *sizes])
    source = rng.integers(len(truth), size=len(truth) * degree // 2)
    inside = members[rng.integers(bounds[truth[source]], bounds[truth[source] + 1])]
    target = np.where(rng.random(len(source)) < mixing, rng.permutation(source), inside)
    return pa.table({"source": source, "target": target}), truth
