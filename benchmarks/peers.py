"""Other libraries' clusterings of a warmcut Graph. Each is built first, and timed when called."""

import random
import re
import subprocess
import tempfile
import warnings

import igraph
import networkit
import numpy as np
import scipy
from sklearn.cluster import spectral_clustering


def leiden(graph):
    source, target, weights = graph.pairs()
    built = igraph.Graph(graph.n, np.column_stack([source, target]))
    weights = weights.tolist() if weights.max() != weights.min() else None

    def run(seed=0):
        random.seed(seed)
        return np.array(built.community_leiden("modularity", weights=weights).membership)

    return run


def networkit_method(graph, name="PLM"):
    source, target, weights = graph.pairs()
    ends = (source.astype(np.uint64), target.astype(np.uint64))
    weighted = bool(weights.max() != weights.min())
    built = networkit.GraphFromCoo((weights, ends), n=graph.n, weighted=weighted)
    # Reading the partition out is slow in Python, so it is left until the clock has stopped.
    return lambda: getattr(networkit.community, name)(built).run()


def networkit_labels(finished):
    return np.unique(finished.getPartition().getVector(), return_inverse=True)[1]


def scikit_learn(graph, k, solver="lobpcg", rounding="kmeans"):
    matrix = graph.to_scipy()
    matrix.indices, matrix.indptr = matrix.indices.astype("i4"), matrix.indptr.astype("i4")

    def run(seed=0):
        with warnings.catch_warnings(action="ignore"):
            return spectral_clustering(
                matrix, n_clusters=k, eigen_solver=solver, assign_labels=rounding, random_state=seed
            )

    return run


def gve_leiden(graph, binary):
    """The seconds and modularity that GVE-Leiden's own program reports: means of its runs."""
    with tempfile.NamedTemporaryFile(suffix=".mtx") as file:
        matrix = scipy.sparse.tril(graph.to_scipy())
        scipy.io.mmwrite(file.name, matrix, field="real", symmetry="symmetric")
        output = subprocess.check_output([binary, file.name, "1", "1"], text=True)
    found = re.search(r"\{([\d.]+)ms.* ([\d.]+) modularity.*leidenStatic", output)
    return float(found[1]) / 1000, float(found[2])
