"""`warmcut.hierarchy` beside Infomap and graspologic-native, which must be installed by hand."""

from pathlib import Path

import generated
import graspologic_native
import infomap
import numpy as np
from common import arguments, header, row, timed
from sklearn.metrics import adjusted_rand_score
from suite import load

import warmcut


def run_infomap(graph):
    """Its seconds, and each node's finest module."""
    search = infomap.Infomap(silent=True)
    search.add_links(zip(*(column.tolist() for column in graph.pairs()), strict=True))
    seconds, result = timed(search.run)
    paths = dict(result.multilevel_modules())
    return seconds, [str(paths.get(node)) for node in range(graph.n)]


def run_graspologic(graph):
    """With the defaults of graspologic's own `hierarchical_leiden`."""
    pairs = zip(*(column.tolist() for column in graph.pairs()), strict=True)
    edges = [(str(one), str(other), weight) for one, other, weight in pairs]
    return timed(lambda: graspologic_native.hierarchical_leiden(edges, max_cluster_size=1000))[0]


def quality(_):
    header("LFR, 20,000 nodes; mixing", "ARI of the leaves", "Infomap's", "The flat default's")
    for mixing in 0.2, 0.4, 0.6:
        model = generated.lfr_model(20_000, mixing, (10, 100), seed=1).run()
        graph = warmcut.to_graph(generated.networkit.algebraic.adjacencyMatrix(model.getGraph()))
        runs = warmcut.hierarchy(graph).leaves.labels, run_infomap(graph)[1]
        truth = model.getPartition().getVector()
        scores = (adjusted_rand_score(truth, run) for run in (*runs, warmcut.cluster(graph).labels))
        row(mixing, *scores)


def speed(options):
    header("Graph", "Edges", "Clusters by level", "Seconds", "Infomap", "graspologic")
    warmcut.hierarchy(generated.mesh(30, 30))  # load the kernels
    for name in options.graphs:
        graph = load(options.data, name, options.cache)
        seconds, tree = timed(lambda graph=graph: warmcut.hierarchy(graph), 3)
        rivals = np.array([run_infomap(graph)[0], run_graspologic(graph)]) / seconds
        counts = ", ".join(str(level.k) for level in tree.levels)
        row(name, f"{graph.edges:,}", counts, seconds, *(f"{each:.1f}x" for each in rivals))


if __name__ == "__main__":
    parser = arguments(__doc__)
    names = ["tgc-dblp", "blogcatalog", "facebook-wall", "gc-snowball-50000", "com-dblp", "lfr"]
    parser.add_argument("--graphs", nargs="+", default=names, help="of suite.py")
    parser.add_argument("--cache", type=Path, default="build/suite", help="as for suite.py")
    for part in quality, speed:
        part(parser.parse_args())
