"""Churn, quality and cost of a live graph over time, beside Leiden seeded with its last labels.

The first tenth of a stream is the start, and the rest is cut into epochs. Leiden's clusters are
matched from epoch to epoch by the best assignment, and ours are taken by id. Our seconds include
taking in each epoch's rows; Leiden gets the graph ready-made.
"""

import random
from typing import NamedTuple

import igraph
import numpy as np
from common import arguments, header, row, timed
from scipy.optimize import linear_sum_assignment
from scipy.sparse import coo_array
from sklearn.metrics import adjusted_rand_score

import warmcut
from warmcut.core.base.groups import renumber
from warmcut.core.community.scores import cluster_totals

PLANTED_NODES, PLANTED_K = 20_000, 20
COLD_RUNS = 25  # the epochs at which modularity is compared
WAYS = {"plain": {}, "window": {"window": 0.25}, "k": {"k": 20}, "large": {"epochs": 20}}


class Stream(NamedTuple):
    name: str
    source: np.ndarray
    target: np.ndarray
    weight: np.ndarray | None = None
    truth: np.ndarray | None = None  # by node id, at the end
    k: int | None = None
    window: float | None = None  # as a share of the rows
    epochs: int = 100


def planted_streams(data):
    source, target, truth = data.planted(PLANTED_NODES, PLANTED_K)
    yield Stream("planted, edges arrive", source, target, truth=truth, epochs=20)

    # The nodes of two communities come only in the last fifth.
    arrival = np.random.default_rng(0).random(PLANTED_NODES)
    late = np.isin(truth, np.argsort(np.bincount(truth))[[PLANTED_K // 2, PLANTED_K // 2 + 1]])
    arrival[late] = 0.8 + arrival[late] / 5
    order = np.argsort(np.maximum(arrival[source], arrival[target]), kind="stable")
    yield Stream("planted, nodes arrive", source[order], target[order], truth=truth, epochs=20)

    # Four unrelated graphs on the same nodes, each of which pushes the last out of the window.
    graphs = [data.planted(PLANTED_NODES, PLANTED_K, seed=seed) for seed in range(4)]
    source, target = (np.concatenate([graph[end] for graph in graphs]) for end in (0, 1))
    truth = graphs[-1][2]
    yield Stream("planted, window", source, target, truth=truth, window=0.25, epochs=20)


def shared_stream(data, name):
    edges = data.edges(name)
    weight = np.abs(edges["weight"].to_numpy()) if "weight" in edges.column_names else None
    return Stream(name, edges["source"].to_numpy(), edges["target"].to_numpy(), weight)


def leiden(graph, start=None):
    source, target, weights = graph.pairs()
    host = igraph.Graph(graph.n, np.column_stack([source, target]))
    random.seed(0)
    seconds, found = timed(
        lambda: host.community_leiden("modularity", weights.tolist(), initial_membership=start)
    )
    return seconds, np.array(found.membership)


def continued(old, nodes):
    """The old labels of `nodes`, with each new node on its own."""
    return renumber(np.where(old[nodes] < 0, len(old) + nodes, old[nodes]).astype(np.int32))


def churn(old, new, by_id):
    """The share of the nodes of both steps that changed cluster."""
    both = (old >= 0) & (new >= 0)
    if by_id:
        return float(np.mean(old[both] != new[both]))
    shared = coo_array((np.ones(both.sum()), (old[both], new[both]))).toarray()
    return float(1 - shared[linear_sum_assignment(shared, maximize=True)].sum() / both.sum())


def follow(stream):
    """At each epoch, our churn, modularity over a cold Leiden's, and seconds; then Leiden's."""
    count, size = len(stream.source), max(stream.source.max(), stream.target.max()) + 1
    live = warmcut.LiveClustering(stream.k, window=stream.window and stream.window * count)
    bounds = np.linspace(count // 10, count, stream.epochs + 1).astype(int)
    old, rows = None, []
    for epoch, step in enumerate(np.split(np.arange(count), bounds[:-1])):
        weight = None if stream.weight is None else stream.weight[step]
        columns = stream.source[step], stream.target[step], weight, step
        ours, result = timed(lambda c=columns: live.add_edges(*c) or live.recluster())
        graph, nodes = result.graph, np.array(result.nodes)
        theirs, seeded = leiden(graph, None if old is None else continued(old[1], nodes).tolist())
        is_compared = epoch % -(-stream.epochs // COLD_RUNS) == 0 or graph.n < 10_000
        cold = modularity(graph, leiden(graph)[1]) if is_compared else np.nan
        new = np.full((2, size), -1)
        new[:, nodes] = np.where(result.labels >= 0, [result.labels, seeded], -1)
        if old is not None:
            rows.append(
                [
                    [churn(old[0], new[0], by_id=True), result.modularity / cold, ours],
                    [churn(old[1], new[1], by_id=False), modularity(graph, seeded) / cold, theirs],
                ]
            )
        old = new
    return np.array(rows).transpose(1, 2, 0), result


def modularity(graph, labels):
    return cluster_totals(graph.adjacency, labels).modularity()


def report(stream, name):
    (ours, theirs), last = follow(stream)
    churns = [f"{each[0].mean():.1%} / {each[0].max():.1%}" for each in (ours, theirs)]
    ratios = f"{ours[0].mean() / theirs[0].mean():.2f} / {ours[0].max() / theirs[0].max():.2f}"
    quality = f"{np.nanmean(ours[1]):.3f} / {np.nanmin(ours[1]):.3f}"
    scores = ""
    if stream.truth is not None:
        both = last.labels, warmcut.cluster(last.graph).labels
        scores = " / ".join(f"{adjusted_rand_score(stream.truth[last.nodes], x):.3f}" for x in both)
    row(name, *churns, ratios, quality, scores, f"{ours[2].sum():.1f} / {theirs[2].sum():.1f}")
    return ours, theirs


def plot(results, path):
    from matplotlib.figure import Figure

    figure = Figure((4 * len(results), 5), layout="constrained")
    grid = figure.subplots(2, len(results), squeeze=False, sharex=True)
    for axes, (name, methods) in zip(grid.T, results.items(), strict=True):
        for method, values in zip(["warmcut", "seeded Leiden"], methods, strict=True):
            for panel, series in zip(axes, values, strict=False):
                known = np.flatnonzero(~np.isnan(series))
                panel.plot(known + 1, series[known], label=method)
        axes[0].set_title(name)
        axes[1].set_xlabel("epoch")
    grid[0, 0].set_ylabel("share of nodes moved")
    grid[1, 0].set_ylabel("modularity / cold Leiden's")
    grid[0, 0].legend()
    figure.savefig(path, dpi=100)


def main():
    parser = arguments(__doc__)
    shared = ["facebook-wall", "tgc-dblp", "collegemsg", "bitcoin-otc", "primary-school"]
    parser.add_argument("--streams", nargs="+", default=[*shared, "planted"])
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=list(WAYS))
    parser.add_argument("--plot", default="stream_quality.png", help="where to put the picture")
    options = parser.parse_args()
    header(
        *("Stream", "Churn, mean / worst", "Seeded Leiden's", "Ours over Leiden's"),
        *("Modularity over cold Leiden's, mean / worst", "Last ARI, warm / cold"),
        "Seconds, ours / Leiden's",
    )
    results = {}
    for name in options.streams:
        if name == "planted":
            for stream in planted_streams(options.data):
                report(stream, stream.name)
            continue
        for way in options.ways:
            stream = shared_stream(options.data, name)._replace(**WAYS[way])
            found = report(stream, name if way == "plain" else f"{name}, {way}")
            results |= {name: found} if way == "plain" and len(results) < 3 else {}
    if results:
        plot(results, options.plot)


if __name__ == "__main__":
    main()
