"""The speed of a live graph of a million nodes, against running a community detector again."""

import statistics
import tempfile
import time
from pathlib import Path

import igraph
import networkit
import numpy as np
import pyarrow as pa
from common import arguments, header, row, timed
from sklearn.metrics import adjusted_rand_score

from warmcut import Clustering, LiveClustering, cluster

BATCH = 10_000


def plm_seconds(source, target, nodes):
    graph = networkit.Graph(nodes)
    graph.addEdges((source.astype(np.uint64), target.astype(np.uint64)))
    graph.removeMultiEdges()
    return timed(lambda: networkit.community.PLM(graph).run())[0]


def seeded_leiden_seconds(source, target, edges, nodes):
    old = cluster({"source": source[:edges], "target": target[:edges]})
    start = np.full(nodes, old.k)
    start[old.nodes] = old.membership().clip(max=old.k)
    graph = igraph.Graph(nodes, np.column_stack([source, target])[: edges * 101 // 100])
    return timed(lambda: graph.community_leiden("modularity", initial_membership=start.tolist()))[0]


def feed(live, source, target, first, last):
    for at in range(first, last, BATCH):
        rows = slice(at, min(at + BATCH, last))
        live.add_edges(source[rows], target[rows], time=at)


def batch_seconds(live, source, target, first, size, count):
    """The median time of `count` batches of `size` edges, with their nodes' labels read back."""
    seconds = []
    for at in range(first, first + size * count, size):
        ends = source[at : at + size], target[at : at + size]
        began = time.perf_counter()
        live.add_edges(*ends)
        live.labels(np.concatenate(ends))
        seconds.append(time.perf_counter() - began)
    return statistics.median(seconds)


def warm_up(data):
    source, target, _ = data.planted(40_000, 10)
    for live in LiveClustering(10), LiveClustering(window=200_000):
        for first in range(0, len(source) - 20_000, 20_000):
            feed(live, source, target, first, first + 20_000)
            live.recluster()
        live.similar(int(source[first]))
        LiveClustering.restore(live.snapshot())


class Table:
    def __init__(self, plm, truth):
        self.plm, self.truth = plm, truth
        header("Work", "Seconds", "PLM's time / this", "ARI")
        self.add("NetworKit PLM", plm)

    def add(self, work, seconds, result=None):
        ratio, ari = self.plm / seconds, ""
        if isinstance(result, Clustering):
            ari = adjusted_rand_score(self.truth[result.nodes], result.labels)
        row(work, f"{seconds:.3g}", f"{ratio:,.{2 if ratio < 100 else 0}f}", ari)


def time_growth(table, k, source, target, edges):
    """Grow to `edges` rows; the rows beyond those are the updates that are timed."""
    live, half, percent = LiveClustering(k), edges // 2, edges // 100
    first = timed(lambda: live.add_edges(source[:half], target[:half]) or live.recluster())
    table.add(f"k={k}: the first half as one batch, clustered", *first)
    batches = [
        timed(lambda at=at: live.add_edges(source[at : at + 1000], target[at : at + 1000]))[0]
        for at in range(half, edges, 1000)
    ]
    table.add("growing to the whole, 1,000 edges at a time", sum(batches))
    table.add("the median of those batches", statistics.median(batches))
    table.add("the slowest", max(batches))
    table.add("re-clustering after that", *timed(live.recluster))
    runs = []
    for first in range(edges, edges + 3 * percent, percent):
        feed(live, source, target, first, first + percent)
        runs.append(timed(live.recluster))
    table.add("re-clustering after 1% more", statistics.median(run[0] for run in runs), runs[0][1])
    first, runs = edges + 3 * percent + 5000, []
    for at in range(first - 5000, first, 100):
        live.add_edges(source[at : at + 100], target[at : at + 100])
        runs.append(timed(live.recluster)[0])
    table.add("re-clustering after 100 more edges, mean", statistics.mean(runs))
    table.add("one edge, with labels", batch_seconds(live, source, target, first, 1, 1000))
    seconds = batch_seconds(live, source, target, first + 1000, 1000, percent // 2000)
    table.add("1,000 edges, with labels", seconds)


def time_saving(table, k, source, target, edges):
    live = LiveClustering(k)
    first = timed(lambda: live.add_edges(source[:edges], target[:edges]) or live.recluster())
    table.add("all edges as one batch, clustered", *first)
    table.add("a full re-filtering", timed(live.refilter)[0])
    table.add("similar, first after a change", timed(lambda: live.similar(int(source[0])))[0])
    table.add("similar, again", timed(lambda: live.similar(int(source[1])), 5)[0])
    table.add("snapshot", timed(live.snapshot)[0])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "state")
        seconds, _ = timed(lambda: live.save(path))
        table.add(f"save ({path.stat().st_size / 1e6:,.0f} MB)", seconds)
        table.add("load", timed(lambda: LiveClustering.load(path))[0])


def time_second_half(table, name, live, source, target, edges):
    half = edges // 2
    live.add_edges(source[:half], target[:half], time=np.arange(half) // BATCH * BATCH)
    live.recluster()
    seconds, _ = timed(lambda: feed(live, source, target, half, edges))
    table.add(f"the second half, with {name}", seconds)


def main():
    parser = arguments(__doc__)
    parser.add_argument("--nodes", type=int, default=1_000_000)
    parser.add_argument("--clusters", type=int, default=200)
    parts = ["given-k", "chosen-k", "leiden", "saving", "text", "window"]
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts[:1])
    options = parser.parse_args()
    nodes, edges, k = options.nodes, options.nodes * 10, options.clusters
    # A little denser than degree 20, so that the updates come from the same structure.
    source, target, truth = options.data.planted(nodes, k, degree=21)
    warm_up(options.data)
    table = Table(plm_seconds(source[:edges], target[:edges], nodes), truth)
    if "given-k" in options.parts:
        time_growth(table, k, source, target, edges)
    if "chosen-k" in options.parts:
        time_growth(table, None, source, target, edges)
    if "leiden" in options.parts:
        seconds = seeded_leiden_seconds(source, target, edges, nodes)
        table.add("seeded Leiden after 1% more", seconds)
    if "saving" in options.parts:
        time_saving(table, k, source, target, edges)
    if "text" in options.parts:
        texts = (pa.array(end).cast(pa.string()) for end in (source, target))
        time_second_half(table, "text ids", LiveClustering(k), *texts, edges)
    if "window" in options.parts:
        live = LiveClustering(k, window=edges // 2)
        time_second_half(table, "a window of half", live, source, target, edges)


if __name__ == "__main__":
    main()
