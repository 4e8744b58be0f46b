"""The default method beside PLM, GVE-Leiden and Leiden, on many kinds of graph.

Each is timed on a graph already built for it, in turns, and the median counts.
"""

import json
import time
from pathlib import Path

import generated
import numpy as np
import peers
import pyarrow as pa
import pyarrow.parquet as pq
from common import arguments, header, row, timed

import warmcut

REAL = [
    *("pubmed", "mesh-4elt", "usps-knn10", "pendigits-knn10", "gc-static-5000", "tgc-dblp"),
    *("blogcatalog", "facebook-wall", "gc-emerging-20000", "gc-snowball-50000", "com-dblp"),
]


def planted(data, *shape, **more):
    return pa.table(data.planted(*shape, **more)[:2], names=["source", "target"])


GENERATED = {
    "mesh-3d": lambda _: generated.mesh(75, 75, 75),
    "planted-faint": lambda data: planted(data, 150_000, 30, mixing=0.65),
    "r-mat": lambda _: generated.rmat(18),
    "lfr": lambda _: generated.lfr(400_000, 0.35),
    "hyperbolic": lambda _: generated.hyperbolic(500_000),
    "planted-1m": lambda data: planted(data, 1_000_000, 200),
}
# The method was not tuned on these, but for `HUBS` on the sparse R-MAT graph.
HELD_OUT = {
    "mesh-2d": lambda _: generated.mesh(700, 900),
    "lfr-mixed": lambda _: generated.lfr(150_000, 0.55, (30, 400), seed=1),
    "r-mat-sparse": lambda _: generated.rmat(18, 5, seed=1),
    "hyperbolic-dense": lambda _: generated.hyperbolic(100_000, 40, seed=1),
    "planted-sparse": lambda data: planted(data, 400_000, 80, degree=8, mixing=0.3, seed=1),
}


def load(data, name, cache):
    if name in REAL:
        return warmcut.to_graph(data.edges(name))
    if not (path := cache / f"{name}.parquet").exists():
        cache.mkdir(parents=True, exist_ok=True)
        pq.write_table((GENERATED | HELD_OUT)[name](data), path)
    return warmcut.to_graph(path)


def leiden_modularity(graph, path, seeds):
    if not path.exists():
        runs = map(peers.leiden(graph), seeds)
        path.write_text(json.dumps([warmcut.Clustering(run, graph).modularity for run in runs]))
    return np.mean(json.loads(path.read_text()))


def race(graph, gve, seeds):
    """Our seconds; PLM's, GVE's, k's and 3 iterations' over those; and both our modularities."""
    plm, chosen = peers.networkit_method(graph), warmcut.cluster(graph)
    # The chosen clusters, but for islands and leftovers.
    k = int(np.count_nonzero(chosen.totals.volume > chosen.totals.volume.mean() / 10))
    seconds, scores = [], []
    for seed in seeds:
        runs = [
            timed(lambda seed=seed, options=options: warmcut.cluster(graph, seed=seed, **options))
            for options in ({}, {"k": k}, {"iterations": 3})
        ]
        seconds.append([timed(plm)[0], *(took for took, _ in runs)])
        time.sleep(0.1)  # PLM's threads spin for a while after their work
        scores.append([runs[0][1].modularity, runs[2][1].modularity])
    theirs, ours, given, longer = np.median(seconds, axis=0)
    fastest = peers.gve_leiden(graph, gve)[0] if gve else np.nan
    return ours, np.array([theirs, fastest, given, longer]) / ours, np.mean(scores, axis=0)


def cells(ratios, scores):
    return *(f"{ratio:.1f}x" for ratio in ratios), *(f"{score:.4f}" for score in scores)


def main(options):
    header(
        *("Graph", "Edges", "ms", "PLM", "GVE-Leiden", "With k", "3 iterations"),
        *("Modularity / Leiden's", "With 3 iterations"),
    )
    options.cache.mkdir(parents=True, exist_ok=True)
    for title, names in {"": [*REAL, *GENERATED], ", held out": HELD_OUT}.items():
        table = []
        for name in (name for name in names if name in (options.only or names)):
            graph = load(options.data, name, options.cache)
            seeds = range(9 if graph.edges < 10**6 else 3)
            peer = leiden_modularity(graph, options.cache / f"{name}.json", seeds[::3])
            ours, ratios, scores = race(graph, options.gve, seeds)
            table.append([*ratios, *scores / peer])
            row(name, f"{graph.edges:,}", f"{1000 * ours:.0f}", *cells(ratios, scores / peer))
        if table:
            means = np.exp(np.log(table).mean(axis=0))
            row(f"**Geometric mean{title}**", "", "", *cells(means[:4], means[4:]))


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--gve", help="the path of GVE-Leiden's program")
    parser.add_argument("--only", nargs="+", choices=[*REAL, *GENERATED, *HELD_OUT])
    parser.add_argument(
        "--cache",
        type=Path,
        default="build/suite",
        help="keeps graphs and Leiden's scores",
    )
    main(parser.parse_args())
