"""Clustering with attributes: quality, harm from noise, live labels and speed."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from common import arguments, header, row, timed
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.metrics import normalized_mutual_info_score as nmi
from sklearn.preprocessing import normalize

import warmcut

SEEDS = range(3)


def matrix(source, target, n):
    pairs = sparse.csr_array((1.0 * (source != target), (source, target)), (n, n))
    return ((pairs + pairs.T) > 0).astype(float)


def published(data):
    for folder in sorted((data.folder / "attributed").iterdir()):
        edges, truth = (pq.read_table(folder / f"{name}.parquet") for name in ("edges", "truth"))
        classes = np.unique(truth.sort_by("node")["label"], return_inverse=True)[1]
        ends = (edges[end].to_numpy() for end in ("source", "target"))
        rows = sparse.csr_array(sparse.load_npz(folder / "attributes.npz"))
        yield folder.name, matrix(*ends, len(classes)), rows, classes


def embedding(truth, width, apart, rng):
    """Unit Gaussian noise, about centres that are `apart` from the origin."""
    centres = rng.standard_normal((truth.max() + 1, width), np.float32) * (apart / width**0.5)
    return centres[truth] + rng.standard_normal((len(truth), width), np.float32)


def generated(data, n=4000, k=6):
    def planted(degree, mixing):
        *ends, truth = data.planted(n, k, degree, mixing, seed=7)
        return matrix(*ends, n), truth

    rng = np.random.default_rng(7)
    graph, truth = planted(20, 0.6)
    yield "clear edges, faint embedding", graph, embedding(truth, 128, 1, rng), truth
    graph, truth = planted(6, 0.7)
    yield "faint edges, clear embedding", graph, embedding(truth, 128, 3, rng), truth
    graph, truth = planted(8, 0.55)
    nodes = np.repeat(np.arange(n), 30)
    own = rng.integers(100, size=len(nodes)) * k + truth[nodes]
    words = np.where(rng.random(len(nodes)) < 0.15, own, rng.integers(3000, size=len(nodes)))
    yield "word counts", graph, sparse.csr_array((np.ones(len(nodes)), (nodes, words))), truth
    yield "5 columns in 5 units", graph, embedding(truth, 5, 2.5, rng) * 30.0 ** np.arange(5), truth
    rows = embedding(truth, 64, 3, rng) * (rng.random((n, 1)) < 0.5)
    yield "half the rows missing", graph, rows, truth
    truth, (source, target) = np.arange(n) % 3, rng.integers(n, size=(2, 8 * n))
    differ = truth[source] != truth[target]
    graph = matrix(source[differ], target[differ], n)
    yield "linked nodes differ", graph, embedding(truth, 64, 1.5, rng), truth


def fixed_smoothing(graph, rows, k, seed):
    """TF-IDF, 64 components, F = 0.2 Z + 0.8 P F, and k-means on k components of that."""
    if sparse.issparse(rows):
        rows = TruncatedSVD(65, random_state=seed).fit_transform(
            TfidfTransformer().fit_transform(rows)
        )
    smoothed = own = normalize(PCA(min(64, rows.shape[1]), random_state=seed).fit_transform(rows))
    walk = normalize(graph + sparse.eye_array(len(own)), "l1")
    for _ in range(30):
        smoothed = 0.2 * own + 0.8 * (walk @ smoothed)
    points = normalize(PCA(min(k, own.shape[1]), random_state=seed).fit_transform(smoothed))
    return KMeans(k, n_init=10, random_state=seed).fit_predict(points)


def quality(data):
    header(
        "NMI", "Edges", "Attributes", "Fixed smoothing", "Both", "Worst seed", "`k=None`", "Trust"
    )
    for name, graph, rows, truth in (*published(data), *generated(data)):
        k = int(truth.max()) + 1
        both = [warmcut.cluster(graph, k, attributes=rows, seed=seed) for seed in SEEDS]
        scores = [nmi(truth, each.labels) for each in both]
        free = warmcut.cluster(graph, attributes=rows)
        row(
            name,
            nmi(truth, warmcut.cluster(graph, k).labels),
            nmi(truth, warmcut.cluster(0 * graph, k, attributes=rows).labels),
            np.mean([nmi(truth, fixed_smoothing(graph, rows, k, seed)) for seed in SEEDS]),
            np.mean(scores),
            min(scores),
            f"{nmi(truth, free.labels):.3f}, {free.k} for {k}",
            f"{both[0].trust.attributes:.2f}",
        )


def harm(data):
    header(
        "ARI lost", "To Gaussian noise", "To shuffled rows", "To random edges", "To rewired edges"
    )
    rng = np.random.default_rng(0)
    for name, graph, rows, truth in published(data):

        def score(graph, rows, truth=truth):
            return ari(truth, warmcut.cluster(graph, truth.max() + 1, attributes=rows).labels)

        n, ends = len(truth), np.concatenate(sparse.triu(graph).nonzero())
        noise = rng.normal(size=(n, 128)), rows[rng.permutation(n)]
        random = rng.integers(n, size=len(ends)), rng.permutation(ends)
        edges, alone = score(graph, None), score(0 * graph, rows)
        row(
            name,
            *(edges - score(graph, each) for each in noise),
            *(alone - score(matrix(*each.reshape(2, -1), n), rows) for each in random),
        )


def live(data):
    """The edges come in random order: half at first, and the rest over 20 epochs."""
    header("Stream", "Warm less cold NMI, mean", "At worst", "Churn", "Without attributes")
    for name, graph, rows, truth in (*published(data), *list(generated(data))[:3]):
        k, nodes = int(truth.max()) + 1, np.arange(len(truth))
        edges = np.random.default_rng(0).permutation(np.transpose(sparse.triu(graph).nonzero()))
        warm, plain, gaps, churn = warmcut.LiveClustering(k), warmcut.LiveClustering(k), [], []
        warm.set_attributes(nodes, rows)
        for epoch, part in enumerate(np.split(edges, np.arange(20, 40) * len(edges) // 40)):
            for each in warm, plain:
                each.add_edges(*part.T)
                each.recluster()
            churn += [[warm.stats().churn, plain.stats().churn]] * bool(epoch)
            if epoch and epoch % 4 == 0:
                cold = warmcut.cluster(warm.graph(), k, attributes=rows, seed=epoch)
                gaps.append(nmi(truth, warm.labels(nodes)) - nmi(truth[cold.nodes], cold.labels))
        row(name, np.mean(gaps), min(gaps), *(f"{each:.1%}" for each in np.mean(churn, axis=0)))


def speed(data, n=1_000_000, k=200):
    header("Attributes", "Seconds", "Times the edges alone", "ARI", "Of the edges alone")
    source, target, truth = data.planted(n, k)
    edges, rng = pa.table({"source": source, "target": target}), np.random.default_rng(0)
    noise, rows = embedding(truth, 128, 0, rng), embedding(truth, 128, 4, rng)
    graph = matrix(source, target, n).astype(np.float32)
    shared = noise + 2 * (graph @ noise) / np.sqrt(graph.sum(axis=1) + 1)[:, None]
    cases = {"By cluster": rows, "Noise": noise, "Noise that neighbours share": rows + 2 * shared}
    for name, attributes in cases.items():
        warmcut.cluster(graph[:20_000, :20_000], 9, attributes=attributes[:20_000])
        base, alone = timed(lambda: warmcut.cluster(edges, k), 3)
        seconds, both = timed(lambda x=attributes: warmcut.cluster(edges, k, attributes=x), 3)
        row(
            name,
            seconds,
            f"{seconds / base:.1f}",
            *(ari(truth[r.nodes], r.labels) for r in (both, alone)),
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (quality, harm, live, speed)}
    parser = arguments(__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    options = parser.parse_args()
    for name in options.parts:
        parts[name](options.data)
