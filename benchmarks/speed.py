"""warmcut beside NetworKit, igraph and scikit-learn, on graphs already built for each.

Then the other speed benchmarks in this folder, unless --only names a part of this one.
"""

import subprocess
import sys
import tracemalloc
from pathlib import Path

import peers
from common import arguments, header, planted_graph, row, timed
from sklearn.metrics import adjusted_rand_score

import warmcut

OTHER_BENCHMARKS = [
    "suite",
    "kernel",
    "adapters",
    "stream_speed",
    "service_speed",
    "methods",
    "databases",
]


def race(name, graph, truth, ks, rivals, repeats=3):
    """One row for each of our runs and each rival, with its time as a multiple of our first."""
    runs = [(f"warmcut, k={k}", lambda k=k: warmcut.cluster(graph, k).labels, repeats) for k in ks]
    runs.append(("NetworKit PLM", peers.networkit_method(graph), repeats))
    ours = None
    for method, run, times in runs + [(*rival, 1) for rival in rivals]:
        seconds, found = timed(run, times)
        labels = peers.networkit_labels(found) if method.startswith("NetworKit") else found
        ours = ours or seconds
        ari = "" if truth is None else adjusted_rand_score(truth, labels)
        modularity = warmcut.Clustering(labels, graph).modularity
        row(name, method, seconds, f"{seconds / ours:.1f}x", modularity, ari)
        name = ""


def million(data):
    graph, truth = planted_graph(data, 1_000_000, 200)
    rivals = [
        ("NetworKit ParallelLeiden", peers.networkit_method(graph, "ParallelLeiden")),
        ("igraph Leiden", peers.leiden(graph)),
    ]
    race("`planted(1_000_000, 200)`", graph, truth, [200, None], rivals)


def hundred_thousand(data):
    graph, truth = planted_graph(data, 100_000, 50)
    rivals = [("scikit-learn, LOBPCG and QR", peers.scikit_learn(graph, 50, rounding="cluster_qr"))]
    race("`planted(100_000, 50)`", graph, truth, [50], rivals, repeats=7)


def scaling(data, sizes):
    header(
        "Nodes", "Edges", "k", "Seconds", "Seconds per 10M edges", "Peak GB above the graph", "ARI"
    )
    for nodes, k in sizes:
        graph, truth = planted_graph(data, nodes, k)
        seconds, result = timed(lambda graph=graph, k=k: warmcut.cluster(graph, k))
        tracemalloc.start()
        warmcut.cluster(graph, k)
        peak = tracemalloc.get_traced_memory()[1] / 1e9
        tracemalloc.stop()
        counts = (f"{count:,}" for count in (nodes, graph.edges, k))
        ari = adjusted_rand_score(truth, result.labels)
        row(*counts, seconds, seconds / graph.edges * 1e7, peak, ari)


if __name__ == "__main__":
    races = {part.__name__: part for part in (million, hundred_thousand)}
    growth = {
        "edges": [(nodes, 200) for nodes in (100_000, 1_000_000, 10_000_000)],
        "k": [(1_000_000, k) for k in (20, 500, 2000)],
    }
    parser = arguments(__doc__)
    parser.add_argument("--only", choices=[*races, *growth])
    options = parser.parse_args()
    for k in (2, 300):  # load the kernels
        warmcut.cluster(planted_graph(options.data, 20_000, k)[0], k)

    if chosen := [part for name, part in races.items() if options.only in (None, name)]:
        header("Graph", "Method", "Seconds", "Against the first", "Modularity", "ARI")
    for part in chosen:
        part(options.data)
    for name, sizes in growth.items():
        if options.only in (None, name):
            scaling(options.data, sizes)
    for name in [] if options.only else OTHER_BENCHMARKS:
        script = Path(__file__).with_name(f"{name}.py")
        subprocess.run([sys.executable, script, options.data.folder], check=True)
