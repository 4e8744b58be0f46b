"""A contextual block model: each cluster has a density of edges, and a centre for its attributes.

A node's score for a cluster is the log-likelihood of its attributes there, plus that of its edges.
Real edges are not independent, as the model has them, so they count only as far as the attributes
bear them out.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from warmcut.core.base.adjacency import Adjacency, neighbour_ahead
from warmcut.core.base.arrays import Flags, Floats, Indices, Signals
from warmcut.core.base.compiled import inlined, kernel
from warmcut.core.base.groups import group_sums, label_count
from warmcut.core.base.simd import prefetch
from warmcut.core.base.threads import over_blocks
from warmcut.core.community.scores import cluster_totals
from warmcut.core.spectral.components import WIDTH
from warmcut.core.spectral.kmeans import sums_by_label

# A cluster's profile is a row. Its first columns weigh the attributes, and these follow them.
BIAS, PRIOR, PULL, PUSH, KNOWN = range(WIDTH, WIDTH + 5)
PROFILE = WIDTH + 5
# Edges count for the most that costs the attributes no more than these nats: four standard errors.
_TEMPERS, _CONTRADICTED = 2 ** -np.arange(0, 7, 0.5), 8
_SAMPLED_SCORES = 1 << 16
# Up to this many clusters a node tries them all, and beyond it those of its neighbours.
_FEW = 32


class Context(NamedTuple):
    """A graph, and the sketch of the attributes of those of its nodes that are `given` any."""

    graph: Adjacency
    sketch: Signals
    given: Flags


class BlockModel(NamedTuple):
    profiles: Signals
    temper: float  # what an edge counts for, up to 1
    edges: float  # their log-likelihood above chance, at full weight
    labels: float  # their log-likelihood, given the attributes
    share: float  # the attributes' share of the evidence for the labels

    @classmethod
    def fit(cls, context: Context, labels: Indices, sample: Indices) -> "BlockModel":
        """To labels, of which -1 is none. `sample` has nodes with attributes, in random order."""
        k = label_count(labels)
        profiles, sizes = np.zeros((k, PROFILE)), group_sums(labels)
        profiles[:, PRIOR], profiles[:, KNOWN] = np.log((sizes + 1e-9) / sizes.sum()), sizes > 0
        sample = sample[labels[sample] >= 0]
        sample = sample[: max(_SAMPLED_SCORES // k, 256)]
        edges = _fit_edges(context.graph, labels, profiles)
        if not len(sample):
            return cls(profiles.astype(np.float32), 1.0, edges, 0.0, 0.0)
        _fit_attributes(context, labels, profiles)

        prior, own = profiles[:, PRIOR], (np.arange(len(sample)), labels[sample])
        by_attributes = context.sketch[sample] @ profiles[:, :WIDTH].T + profiles[:, BIAS]
        by_edges = _links(context.graph, labels, sample) * profiles[:, PULL]
        by_edges -= np.outer(context.graph.degree[sample], profiles[:, PUSH])

        def posterior(scores: Floats) -> Floats:
            return np.asarray(scores + prior - _log_sums(scores + prior))

        # How likely are the nodes' attributes, if only their neighbours' labels are known?
        fits = np.array(
            [_log_sums(posterior(t * by_edges) + by_attributes).sum() for t in _TEMPERS]
        )
        temper = float(_TEMPERS[np.argmax(fits >= fits.max() - _CONTRADICTED)])
        profiles[:, [PULL, PUSH]] *= temper
        told, linked = (
            max((posterior(scores) - prior)[own].mean(), 1e-9)
            for scores in (by_attributes, temper * by_edges)
        )
        labelled = float(told * np.count_nonzero(context.given) + sizes @ prior)
        return cls(profiles.astype(np.float32), temper, edges, labelled, told / (told + linked))


class Switching(NamedTuple):
    """A node pays its `cost` to be anywhere but in its `previous` cluster."""

    previous: Indices
    cost: Floats


def moves(
    context: Context, profiles: Signals, labels: Indices, nodes: Indices, switching: Switching
) -> int:
    """Move each of `nodes` to its likeliest cluster, in place. Returns how many moved.

    `switching` has a row for each of `nodes`. Threads find those that would move, which then do so
    one by one.
    """
    work = len(nodes) * (1 + len(context.graph.neighbours) // len(labels))
    wanted, given = labels[nodes], (context, profiles, labels, nodes, switching)
    over_blocks(_choose, len(nodes), work, *given, wanted, False)
    at = np.flatnonzero(wanted != labels[nodes])
    some, wanted = Switching(switching.previous[at], switching.cost[at]), wanted[at]
    before = labels[nodes[at]]
    _choose(0, len(at), context, profiles, labels, nodes[at], some, wanted, True)
    return int(np.count_nonzero(wanted != before))


def _fit_edges(graph: Adjacency, labels: Indices, profiles: Floats) -> float:
    """Each cluster's density, and the one between clusters, relative to chance."""
    if not graph.degree.any():
        return 0.0
    totals, edge = cluster_totals(graph, labels), graph.degree.sum() / graph.entries
    ends, inside = totals.volume.sum() / edge, (totals.volume - totals.cut) / edge
    shares, cut = totals.volume / graph.degree.sum(), ends - inside.sum()
    within = (inside + 1) / (ends * shares**2 + 1)
    between = (cut + 1) / (ends * (1 - shares @ shares) + 1)
    profiles[totals.ids, PULL] = np.log(within / between) / edge
    profiles[totals.ids, PUSH] = (within - between) * shares / edge
    return float(inside @ np.log(within) + cut * np.log(between)) / 2


def _fit_attributes(context: Context, labels: Indices, profiles: Floats) -> None:
    """Spherical Gaussians, whose centres are shrunk by what chance would add to them."""
    sketch, counted = context.sketch, np.where(context.given, labels, -1)
    sums, counts = np.zeros((len(profiles), WIDTH)), group_sums(counted, None, len(profiles))
    sums[: label_count(counted)] = sums_by_label(sketch, counted + 1)[1:]
    mean, rows = sums.sum(axis=0) / counts.sum(), counts.sum()
    centres = (sums - np.outer(counts, mean)) / counts.clip(1)[:, None]
    some = sketch[np.flatnonzero(counted >= 0)[:: 1 + int(rows) // _SAMPLED_SCORES * 4]]
    width = max(np.count_nonzero(some.any(axis=0)), 1)
    total = np.square(some - mean).sum(axis=1).mean() / width + 1e-12
    explained, spare = (
        counts @ np.square(centres).sum(axis=1) / rows / width,
        np.count_nonzero(counts),
    )
    noise = max((total - explained) * rows / max(rows - spare, 1), total / 100)
    signal = max(explained - noise * (spare - 1) / rows, noise / rows)
    centres *= (counts * signal / (counts * signal + noise))[:, None]
    profiles[:, :WIDTH] = centres / noise
    profiles[:, BIAS] = -((centres / 2 + mean) * centres).sum(axis=1) / noise


def _log_sums(logs: Floats) -> Floats:
    top = logs.max(axis=1, keepdims=True)
    return np.asarray(top + np.log(np.exp(logs - top).sum(axis=1, keepdims=True)))


def _links(graph: Adjacency, labels: Indices, nodes: Indices) -> Floats:
    """The weight from each of `nodes` to each cluster."""
    rows = some_rows(graph, nodes)
    shape = len(nodes), label_count(labels) + 1
    return np.asarray(
        csr_array((rows.data, labels[rows.indices] + 1, rows.indptr), shape).toarray()
    )[:, 1:]


def some_rows(graph: Adjacency, nodes: Indices) -> csr_array:
    lengths = graph.end[nodes] - graph.start[nodes]
    offsets = np.append(0, lengths.cumsum())
    at = np.repeat(graph.start[nodes] - offsets[:-1], lengths) + np.arange(offsets[-1])
    return csr_array((graph.weights[at], graph.neighbours[at], offsets), (len(nodes), graph.n))


@kernel
def _choose(
    first: int,
    last: int,
    context: Context,
    profiles: Signals,
    labels: Indices,
    nodes: Indices,
    switching: Switching,
    wanted: Indices,
    at_once: bool,
) -> None:
    graph, sketch, given = context
    k = len(profiles)
    links, tried = np.zeros(k), np.empty(k + 2, np.int32)
    for at in range(first, last):
        node, count = nodes[at], 0
        for edge in range(np.uint64(graph.start[node]), np.uint64(graph.end[node])):
            prefetch(labels, neighbour_ahead(graph, edge, 32))
            label = labels[graph.neighbours[edge]]
            if label >= 0:
                tried[count] = label
                count += links[label] == 0
                links[label] += graph.weights[edge]
        if k <= _FEW or not count:
            for label in range(k):
                tried[label] = label
            count = k
        tried[count], tried[count + 1] = labels[node], switching.previous[at]
        best, best_score = labels[node], -np.inf
        for place in range(count + 2):
            label = tried[place]
            if 0 <= label < k and profiles[label, KNOWN]:
                score = links[label] * profiles[label, PULL] + profiles[label, PRIOR]
                score -= graph.degree[node] * profiles[label, PUSH]
                score += switching.cost[at] * (label == switching.previous[at])
                if given[node]:
                    score += _dot(sketch, node, profiles, label) + profiles[label, BIAS]
                if score > best_score:
                    best, best_score = label, score
        for place in range(count):
            links[tried[place]] = 0
        wanted[at] = best
        if at_once:
            labels[node] = best


@inlined
def _dot(sketch: Signals, node: int, profiles: Signals, label: int) -> float:
    """Four sums, so that no addition waits for the one before it."""
    a = b = c = d = np.float32(0)
    row, other = np.uint64(node), np.uint64(label)
    for column in range(0, WIDTH, 4):
        a += sketch[row, column] * profiles[other, column]
        b += sketch[row, column + 1] * profiles[other, column + 1]
        c += sketch[row, column + 2] * profiles[other, column + 2]
        d += sketch[row, column + 3] * profiles[other, column + 3]
    return float(a + b + c + d)
