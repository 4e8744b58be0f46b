"""`warmcut.hierarchy` beside Infomap and graspologic-native, which must be installed by hand, and
a live hierarchy beside a fresh one."""

from functools import partial
from pathlib import Path

import generated
import graspologic_native
import infomap
import numpy as np
from common import arguments, header, row, timed
from scipy.special import xlogy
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


def code_length(leaves):
    """The two-level map equation, in nats times the graph's volume."""
    volume, cut, degree = leaves.totals.volume, leaves.totals.cut, leaves.graph.adjacency.degree
    terms = [(1, cut.sum()), (1, volume + cut), (-2, cut), (-1, degree)]
    return sum(factor * xlogy(each, each).sum() for factor, each in terms)


def grow(edges, most, epochs):
    """Add 1% at a time, up to all. For each epoch: the shares of the communities that changed
    members and that new nodes were placed in, and its seconds."""
    ends = (len(edges) / 1.01 ** np.arange(epochs, -1, -1)).astype(int)
    live = warmcut.LiveClustering(hierarchical=True, max_cluster_size=most)
    live.add_edges(*edges[: ends[0]].T)
    live.recluster()
    figures = []
    for batch in np.split(edges, ends[:-1])[1:]:
        new = batch.ravel()[live.labels(batch.ravel()) < 0]
        live.add_edges(*batch.T)
        joined, seconds = len(np.unique(live.paths(new))), timed(live.recluster)[0]
        table, count = live.changed_clusters(), len(live.sizes(every_level=True))
        changed = np.count_nonzero(np.add(table["joined"], table["left"]))
        figures.append([changed / count, joined / count, seconds])
    return np.array(figures), live.hierarchy().leaves


def live(options):
    one, many = ["One epoch: changed", "Time", "Code"], ["70 epochs: changed, mean; worst"]
    header("Graph", "Order", "Cap", *one, *many, "By new nodes", "Time, median; mean", "Code")
    grow(np.random.default_rng(0).integers(2000, size=(3000, 2)), 3, 30)  # load the kernels
    for name, order in (stream.split(":") for stream in options.streams):
        table = options.data.edges(name)
        edges = np.column_stack([table["source"], table["target"]])
        if order == "random":
            edges = np.random.default_rng(0).permutation(np.unique(np.sort(edges), axis=0))
        for most in None, 10:
            (first, early), (all_, late) = grow(edges, most, 1), grow(edges, most, 70)
            seconds, fresh = timed(partial(warmcut.hierarchy, late.graph, most), 3)
            code = [code_length(leaves) / code_length(fresh.leaves) for leaves in (early, late)]
            changed, joined, times = all_.T
            cells = f"{first[0, 0]:.1%}", f"{first[0, 2] / seconds:.2f}", code[0]
            cells += f"{changed.mean():.1%}; {changed.max():.0%}", f"{joined.mean():.1%}"
            cells += f"{np.median(times) / seconds:.2f}; {times.mean() / seconds:.2f}", code[1]
            row(name, order, most or "", *cells)


if __name__ == "__main__":
    parser, parts = arguments(__doc__), {part.__name__: part for part in (quality, speed, live)}
    names = ["tgc-dblp", "blogcatalog", "facebook-wall", "gc-snowball-50000", "com-dblp"]
    streams = [f"{name}:random" for name in ("pubmed", "tgc-dblp", "facebook-wall", "com-dblp")]
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--graphs", nargs="+", default=[*names, "planted-1m"], help="of suite.py")
    parser.add_argument("--streams", nargs="+", default=[*streams, "facebook-wall:time"])
    parser.add_argument("--cache", type=Path, default="build/suite", help="as for suite.py")
    options = parser.parse_args()
    for name in options.parts:
        parts[name](options)
