"""What each part and each constant of the default method earns. Means over graphs and seeds."""

import time
from types import SimpleNamespace
from unittest.mock import patch

import generated
import numpy as np
from common import arguments, header, row
from quality import LABELLED, agreement
from sklearn.datasets import make_blobs

import warmcut
from warmcut.core.community import merge, moves
from warmcut.core.methods import compressive, fixed_k
from warmcut.core.spectral import cells, features, projector

UNLABELLED = ["pubmed", "mesh-4elt", "tgc-dblp", "facebook-wall", "power-grid", "lastfm-asia"]
# The number of blocks, their size, the mean degree and the mixing.
FAINT = [(2, 8000, 8, 0.46), (3, 6000, 5, 0.3), (4, 4000, 8, 0.48), (20, 800, 20, 0.66)]
UNEVEN_BLOBS = [([2000, 200], 6), ([5000, 100], 8), ([5000, 500, 500], 6), ([1000, 40], 7)]
UNEVEN_BLOCKS = [[1800, 200], [5000, 300, 100], 900 // np.arange(1, 151)]


def noise_for_features(laplacian, rank, seed):
    shape = laplacian.graph.n, features.SIGNALS
    return SimpleNamespace(features=np.random.default_rng(seed).standard_normal(shape, "f4"))


VARIANTS = {
    "As it is": (compressive, "STALLED", compressive.STALLED),
    "No filter": (compressive, "STALLED", np.inf),
    "Noise for features": (cells, "sketch", noise_for_features),
    "No eigengap": (fixed_k, "GAP", np.inf),
}
for module, values in {
    compressive: {
        "FIRST_SWEEPS": 1,
        "FINER": 1,
        "HUBS": 1,
        "STALLED": 0,
        "FAINT": np.inf,
        "FREE_WORK": 0,
        "MOST_FREE_ITERATIONS": 2,
        "NODES_PER_CLUSTER": 1,
    },
    fixed_k: {"GAP": 3, "LEAST_RAISE": 2, "TORN": np.inf},
    merge: {"SMALL_COMPONENT": 0, "MERGE_BATCH": 2},
    moves: {"TOLERANCE": 3e-3},
    cells: {"CELLS_PER_CLUSTER": 1, "SAMPLES_PER_CELL": 10, "KMEANS_ROUNDS": 1},
    features: {"TAU": 0, "PROBES": 1},
    projector: {"FIT": 0.5, "IMAGINED": 1, "MOST_STEPS": 15},
}.items():
    VARIANTS |= {f"`{name}` = {value}": (module, name, value) for name, value in values.items()}


def with_truth(edges, truth):
    graph = warmcut.to_graph(edges)
    return graph, [truth.get(node) for node in graph.nodes], len(set(truth.values()))


def block_model(*shape):
    edges, truth = generated.blocks(*shape)
    return with_truth(edges, dict(enumerate(truth)))


def blobs(sizes, apart):
    centres = [[0, 0], [apart, 0], [0, apart]][: len(sizes)]
    points, truth = make_blobs(sizes, centers=centres, random_state=0)
    return with_truth(warmcut.knn_graph(points), dict(enumerate(truth)))


def main(data, seeds):
    labelled = [with_truth(data.edges(name), data.truth(name)) for name in LABELLED]
    faint = [block_model([size] * count, *rest) for count, size, *rest in FAINT]
    uneven = [blobs(*shape) for shape in UNEVEN_BLOBS]
    uneven += [block_model(sizes, 16, 0.15) for sizes in UNEVEN_BLOCKS]
    sets = [labelled, uneven, faint, [(graph, truth, None) for graph, truth, _ in faint]]
    real = [warmcut.to_graph(data.edges(name)) for name in UNLABELLED]

    def ari(graph, truth, k):
        return agreement(truth, (warmcut.cluster(graph, k, seed=s).labels for s in seeds))[1]

    header("Variant", "Labelled", "Uneven", "Faint", "Faint, `k=None`", "Modularity", "ms")
    for title, change in VARIANTS.items():
        with patch.object(*change):
            scores = [np.mean([ari(*case) for case in cases]) for cases in sets]
            began = time.process_time()
            results = [warmcut.cluster(graph, seed=seed) for graph in real for seed in seeds]
            each = 1000 * (time.process_time() - began) / len(results)
        row(title, *scores, f"{np.mean([r.modularity for r in results]):.4f}", f"{each:.0f}")


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    main(options.data, range(options.seeds))
