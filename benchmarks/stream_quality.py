"""Quality, churn and cost of a live graph over time, beside three baselines.

The baselines are cold runs, igraph's Leiden seeded with its old labels, and local moves alone.
Their clusters are matched from step to step by the best assignment, and ours are taken by id.
Our seconds include taking in the 50 batches of each step; the baselines get the graph ready-made.
"""

import random
from typing import NamedTuple

import igraph
import numpy as np
from common import arguments, header, row, timed
from scipy.optimize import linear_sum_assignment
from scipy.sparse import coo_array
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

import warmcut
from warmcut.core.base.groups import renumber
from warmcut.core.community.level import Level
from warmcut.core.community.moves import Rules
from warmcut.core.community.objective import Objective
from warmcut.core.community.scores import cluster_totals

STEPS = 20
BATCHES_A_STEP = 50
PLANTED_NODES, PLANTED_K = 20_000, 20


class Stream(NamedTuple):
    name: str
    source: np.ndarray
    target: np.ndarray
    weight: np.ndarray | None = None
    truth: np.ndarray | None = None  # by node id, at the end
    k: int | None = None
    window: int | None = None  # in rows

    def live(self):
        return warmcut.LiveClustering(self.k, window=self.window)

    def steps(self):
        return np.array_split(np.arange(len(self.source)), STEPS)

    def feed(self, live, step):
        for rows in np.array_split(step, BATCHES_A_STEP):
            weight = None if self.weight is None else self.weight[rows]
            live.add_edges(self.source[rows], self.target[rows], weight, rows)


def planted_streams(data):
    source, target, truth = data.planted(PLANTED_NODES, PLANTED_K)
    yield Stream("planted, edges arrive", source, target, truth=truth, k=PLANTED_K)

    # The nodes of two communities come only in the last fifth.
    arrival = np.random.default_rng(0).random(PLANTED_NODES)
    late = np.isin(truth, np.argsort(np.bincount(truth))[[PLANTED_K // 2, PLANTED_K // 2 + 1]])
    arrival[late] = 0.8 + arrival[late] / 5
    order = np.argsort(np.maximum(arrival[source], arrival[target]), kind="stable")
    yield Stream("planted, nodes arrive", source[order], target[order], truth=truth, k=PLANTED_K)

    # Four unrelated graphs on the same nodes, each of which pushes the last out of the window.
    graphs = [data.planted(PLANTED_NODES, PLANTED_K, seed=seed) for seed in range(4)]
    source, target = (np.concatenate([graph[end] for graph in graphs]) for end in (0, 1))
    last, _, truth = graphs[-1]
    yield Stream("planted, window", source, target, truth=truth, k=PLANTED_K, window=len(last))


def shared_stream(data, name):
    edges, classes = data.edges(name), data.truth(name)
    source, target = edges["source"].to_numpy(), edges["target"].to_numpy()
    weight = edges["weight"].to_numpy() if "weight" in edges.column_names else None
    truth = None
    if classes:
        truth = np.full(max(source.max(), target.max(), *classes) + 1, -1)
        truth[list(classes)] = np.unique(list(classes.values()), return_inverse=True)[1]
    return Stream(name, source, target, weight, truth)


def leiden(graph, start=None):
    source, target, weights = graph.pairs()
    host = igraph.Graph(graph.n, np.column_stack([source, target]))
    random.seed(0)
    seconds, found = timed(
        lambda: host.community_leiden("modularity", weights.tolist(), initial_membership=start)
    )
    return seconds, np.array(found.membership)


def moves_alone(graph, start):
    level = Level.by_volume(graph.adjacency)
    rules = Rules(Objective.modularity(2 * graph.total_weight))
    return timed(lambda: level.move(start, rules))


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
    """For each method, a row (modularity, ARI, churn, seconds) at each step."""
    live, size = stream.live(), max(stream.source.max(), stream.target.max()) + 1
    old, rows = {}, {}
    for step in stream.steps():
        seconds, result = timed(lambda step=step: (stream.feed(live, step), live.recluster())[1])
        graph, nodes = result.graph, np.array(result.nodes)
        cold = timed(lambda graph=graph: warmcut.cluster(graph, stream.k).labels)
        found = {"warm": (seconds, result.labels), "cold": cold}
        if old:
            found["seeded Leiden"] = leiden(graph, continued(old["seeded Leiden"], nodes).tolist())
            found["moves alone"] = moves_alone(graph, continued(old["moves alone"], nodes))
        else:
            found |= {"seeded Leiden": leiden(graph), "moves alone": cold}
        for method, (seconds, labels) in found.items():
            new = np.full(size, -1)
            new[nodes] = np.where(graph.adjacency.degree > 0, labels, -1)
            moved = churn(old[method], new, method == "warm") if method in old else np.nan
            ari = (
                np.nan if stream.truth is None else adjusted_rand_score(stream.truth[nodes], labels)
            )
            rows.setdefault(method, []).append((modularity(graph, labels), ari, moved, seconds))
            old[method] = new
    return {method: np.array(values) for method, values in rows.items()}, live


def modularity(graph, labels):
    return cluster_totals(graph.adjacency, labels).modularity()


def features_alone(stream, live):
    """The ARI of k-means on the warm features, and then on freshly filtered ones.

    On uneven clusters k-means++ varies by more than the features do, so it is also run from the
    means of the planted clusters.
    """
    nodes = np.array(live.clustering().nodes)
    truth = stream.truth[nodes]

    def scores():
        features = live.features(nodes)
        means = np.array([features[truth == cluster].mean(axis=0) for cluster in np.unique(truth)])
        runs = KMeans(stream.k, n_init=10, random_state=0), KMeans(len(means), init=means)
        return [adjusted_rand_score(truth, run.fit_predict(features)) for run in runs]

    drift, warm = live.stats().drift, scores()
    live.refilter()
    return drift, *(f"{one:.3f} / {other:.3f}" for one, other in zip(warm, scores(), strict=True))


def plot(results, path):
    from matplotlib.figure import Figure

    figure = Figure((12, 2.2 * len(results)), layout="constrained")
    grid = figure.subplots(len(results), 4, squeeze=False)
    for axes, (name, methods) in zip(grid, results.items(), strict=True):
        for column, title in enumerate(["modularity", "ARI", "churn", "seconds a step"]):
            for method, values in methods.items():
                axes[column].plot(np.arange(STEPS) + 1, values[:, column], label=method)
            axes[column].set_title(title, fontsize=9)
        axes[0].set_ylabel(name)
        axes[1].set_visible(not np.isnan(methods["warm"][:, 1]).all())
        axes[3].set_yscale("log")
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    figure.savefig(path, dpi=100)


def main():
    parser = arguments(__doc__)
    shared = ["facebook-wall", "tgc-dblp", "collegemsg", "primary-school", "gc-emerging-20000"]
    parser.add_argument("--streams", nargs="+", default=["planted", *shared, "gc-snowball-50000"])
    parser.add_argument("--plot", default="stream_quality.png", help="where to put the picture")
    options = parser.parse_args()
    planted = list(planted_streams(options.data)) if "planted" in options.streams else []
    others = [shared_stream(options.data, name) for name in options.streams if name != "planted"]

    results, features = {}, []
    header(
        "Stream", "Method", "Modularity / cold Leiden's", "ARI", "Churn, median / mean", "Seconds"
    )
    for stream in planted + others:
        results[stream.name], live = follow(stream)
        best = modularity(live.graph(), leiden(live.graph())[1])
        for method, values in results[stream.name].items():
            (quality, ari, *_), moved = values[-1], values[1:, 2]
            ari = "" if np.isnan(ari) else ari
            row(
                stream.name,
                method,
                quality / best,
                ari,
                f"{np.median(moved):.1%} / {moved.mean():.1%}",
                values[:, 3].sum(),
            )
        if stream.k:
            never = stream.live()
            for step in stream.steps():
                stream.feed(never, step)
            features.append((stream.name, "20", *features_alone(stream, live)))
            features.append((stream.name, "none", *features_alone(stream, never)))

    header("Stream", "Re-clusterings", "Drift", "k-means++, warm / cold", "From the means")
    for cells in features:
        row(*cells)
    plot(results, options.plot)


if __name__ == "__main__":
    main()
