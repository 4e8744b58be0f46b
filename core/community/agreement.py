"""Whether edges and attributes say anything of each other, and edges anything at all.

Each test predicts what it has held out, and counts standard errors above a shuffled graph.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from warmcut.core.base.adjacency import Adjacency
from warmcut.core.base.arrays import Floats, Indices, Signals
from warmcut.core.base.assemble import assemble
from warmcut.core.base.groups import group_sums
from warmcut.core.community.contextual import some_rows
from warmcut.core.community.scores import cluster_totals
from warmcut.core.spectral.components import WIDTH, NodeRows, Projection
from warmcut.core.spectral.kmeans import sums_by_label

SIGNIFICANT = 5  # standard errors
# The rows that are read. A graph with no more is read until eight times as many edges.
_SURVEYED = 1 << 16
# A cluster's mean is shrunk as if it had this many more rows, all zeros.
_PRIOR_ROWS = 10
_FOLDS = 5


class Prediction(NamedTuple):
    """Of some nodes' attributes, each from those of others alone."""

    cosine: float
    errors: float  # the standard errors by which that is above 0
    covariance: Floats

    @classmethod
    def of(cls, own: Signals, predicted: Signals, squared_weights: float) -> "Prediction":
        products, spread = own.T @ predicted, own.T @ own / max(len(own), 1)
        lengths = float(np.linalg.norm(own) * np.linalg.norm(predicted))
        # Under a shuffled graph, the products along the components are independent. Noise in the
        # many weak ones would hide a signal in the few that stand out, so those are also tried.
        variances, components = np.linalg.eigh(spread.astype(np.float64))
        along = np.diag(components.T @ products @ components)
        errors = (
            weights
            @ along
            / (np.sqrt(2 * squared_weights) * np.linalg.norm(weights * variances) or np.inf)
            for weights in (np.ones(len(along)), (variances - np.median(variances)).clip(0) ** 2)
        )
        covariance = (products + products.T) / 2 / max(len(own), 1)
        return cls(float(along.sum()) / (lengths or 1), float(max(errors, key=abs)), covariance)


class Agreement(NamedTuple):
    neighbours: Prediction  # by the mean of a node's neighbours
    clusters: Prediction  # by the mean of the rest of its cluster
    spread: Floats  # the attributes' own covariance

    @classmethod
    def of(
        cls,
        graph: Adjacency,
        clusters: Indices,
        rows: NodeRows,
        projection: Projection,
        sample: Indices,
    ) -> "Agreement":
        """`sample` has the nodes with attributes, in random order."""
        budget = _SURVEYED * (8 if len(sample) <= _SURVEYED else 1)
        nodes = sample[:_SURVEYED]
        lengths = graph.end[nodes] - graph.start[nodes]
        is_fit = (lengths > 0) & (lengths < budget / 16)
        asked = nodes[is_fit][lengths[is_fit].cumsum() <= budget]
        edges = some_rows(graph, asked)
        read = np.unique(np.concatenate([asked, edges.indices, nodes[: _SURVEYED // 8]]))
        read = read[rows.row[read] >= 0]
        sketch = projection.apply(rows.of(read))[:, : projection.width]
        sketch -= sketch.mean(axis=0, dtype=np.float64).astype(np.float32)
        own = sketch[np.searchsorted(read, asked)]

        edges = edges[:, read]
        loop = edges.data.mean() if edges.nnz else 1.0
        weights = csr_array(edges / (edges.sum(axis=1) + loop)[:, None], dtype=np.float32)
        neighbours = Prediction.of(own, weights @ sketch, np.square(weights.data).sum())

        places = clusters[asked] + 1
        others = group_sums(clusters[read] + 1)[places] - 1
        sums = sums_by_label(np.ascontiguousarray(sketch), clusters[read] + 1)[places] - own
        means = (sums / (others + _PRIOR_ROWS)[:, None]).astype(np.float32)
        by_cluster = Prediction.of(own, means, (others / (others + _PRIOR_ROWS) ** 2).sum())
        return cls(neighbours, by_cluster, (sketch.T @ sketch).astype(np.float64) / len(sketch))

    @property
    def is_significant(self) -> bool:
        return max(abs(self.neighbours.errors), self.clusters.errors) > SIGNIFICANT

    @property
    def is_local(self) -> bool:
        """Under a block model, a cluster's many nodes would predict better than a few of them."""
        near = self.neighbours
        return near.errors > SIGNIFICANT and near.cosine > self.clusters.cosine

    def directions(self, with_edges: bool = True) -> Floats:
        """Those in which the attributes vary most, where what the edges predict counts most."""
        best = max(self.neighbours, self.clusters, key=lambda each: abs(each.cosine))
        steering = 3 * np.sign(best.cosine) * best.covariance * with_edges
        return np.asarray(np.linalg.eigh(self.spread + steering)[1][:, ::-1][:, :WIDTH])


def has_communities(
    graph: Adjacency,
    clusters: Indices,
    solve: Callable[[Adjacency], Indices],
    rng: np.random.Generator,
) -> bool:
    """Whether clusters that are found without some edges hold more of those than chance would."""
    # A random graph's `clusters` have a modularity of about 1 / √d, where uneven weights lower d.
    degree = graph.degree.sum() ** 2 / (graph.weights @ graph.weights) / np.sum(graph.degree > 0)
    if cluster_totals(graph, clusters).modularity() > 2 / np.sqrt(degree):
        return True
    source, target, weights = graph.pairs()
    fold, excess, variance = rng.integers(_FOLDS, size=len(source), dtype=np.int8), 0.0, 0.0
    for turn in range(_FOLDS if len(source) < _SURVEYED // 8 else 1):
        kept, held = fold != turn, np.flatnonzero(fold == turn)
        labels = solve(assemble(graph.n, source[kept], target[kept], weights[kept]))
        held = held[(labels[source[held]] >= 0) & (labels[target[held]] >= 0)]
        left, right, weight = labels[source[held]], labels[target[held]], weights[held]
        volumes = group_sums(np.append(left, right), np.tile(weight, 2))
        chance = np.square(volumes / (volumes.sum() or 1)).sum()
        excess += weight @ ((left == right) - chance)
        variance += weight @ weight * chance * (1 - chance)
        if excess > SIGNIFICANT * np.sqrt(variance):
            break
    # A small graph cannot prove as much. Nor need it, as a held-out edge counts against its ends.
    return bool(excess > min(np.log10(len(source)), SIGNIFICANT - 1) * np.sqrt(variance))
