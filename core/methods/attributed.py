"""Clustering by edges and attributes: sketch the attributes, test what the edges predict of them,
smooth them as signals, round, and refine under a block model of both."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from warmcut.core.base.adjacency import Adjacency
from warmcut.core.base.arrays import Indices, Offsets, Signals
from warmcut.core.base.blas import one_blas_thread
from warmcut.core.base.errors import InputError
from warmcut.core.base.groups import label_count, renumber
from warmcut.core.base.progress import report
from warmcut.core.base.units import in_own_units
from warmcut.core.community.agreement import SIGNIFICANT, Agreement, has_communities
from warmcut.core.community.contextual import Context
from warmcut.core.community.scores import ids_and_places
from warmcut.core.methods.attributed_search import LARGE, Search, placed, sample_of
from warmcut.core.methods.options import MethodOptions
from warmcut.core.methods.recluster import Start, solve_from
from warmcut.core.methods.solve import solve
from warmcut.core.spectral.components import WIDTH, NodeRows, Projection, softly_unit
from warmcut.core.spectral.smoothing import choose_strength, smooth, walk

# A large graph's own clusters need no rival if the attributes move under this share of the nodes.
_CONFIRMED = 0.05


class Trust(NamedTuple):
    """The shares of the evidence for the labels, which add up to 1, and how far the attributes were
    smoothed along the edges, from 0 to 1."""

    edges: float
    attributes: float
    smoothing: float = 0.0


class Attributed(NamedTuple):
    labels: Indices  # -1 for a node with neither edges nor attributes
    trust: Trust
    projection: Projection
    sketch: Signals
    is_local: bool = False  # nodes were placed by their `blended` rows


def solve_attributed(
    graph: Adjacency,
    rows: NodeRows,
    options: MethodOptions,
    initial: Offsets,
    pinned: Offsets,
    first_new: int,
) -> tuple[Offsets, Trust]:
    """As `solve_from`, for a graph whose nodes have `rows`."""
    if not rows.given.any():
        return solve_from(graph, options, initial, pinned, first_new), Trust(1.0, 0.0)
    graph, is_present = in_own_units(graph), rows.given | (graph.degree > 0)
    ids, places = ids_and_places(np.where(is_present, np.where(pinned >= 0, pinned, initial), -1))
    start = Start(places, places >= 0, is_present & (pinned >= 0)) if len(ids) else None
    labels, trust, _, sketch, _ = attributed(graph, rows, options, start)
    if not trust.attributes:
        if start:
            pins = np.where(start.pinned, places, -1)
            found = solve_from(graph, options, places.astype(np.int64), pins, len(ids))
            is_kept = np.isin(places, found) | start.pinned
            labels = np.where((found < 0) & is_kept, places, found).astype(np.int32)
        context = Context(graph, sketch, rows.given)
        labels = placed(context, labels, sample_of(rows.given, options.seed)).labels
    is_new = labels >= len(ids)
    named = np.append(ids, -1)[np.where(is_new, -1, labels)]
    named[is_new] = np.int64(first_new) + renumber(labels[is_new])
    return named, trust


def attributed(
    graph: Adjacency, rows: NodeRows, options: MethodOptions, start: Start | None = None
) -> Attributed:
    """Cluster a graph in its own units, some of whose nodes have `rows`.

    Clusters that continue those of `start` have their numbers, as in `recluster`. But where the
    attributes earn no trust, these are the labels of `solve`, and `start` is left to the caller.
    """
    k, linked = options.k, int(np.count_nonzero(graph.degree))
    if k and k > (room := int(np.count_nonzero(rows.given | (graph.degree > 0)))):
        raise InputError(f"k is {k:,}, but only {room:,} nodes have edges or attributes")

    by_edges = partial(_by_edges, options)
    own = by_edges(graph)
    report("sketching attributes", 0.0)
    sketching, testing, rounding = np.random.default_rng(options.seed).spawn(3)
    sample = sample_of(rows.given, options.seed)
    with one_blas_thread():
        projection = Projection.fit(rows, sketching)
        agreement = Agreement.of(graph, own, rows, projection, sample)
        is_joint = agreement.is_significant and linked >= (k or 0)
        projection = projection.along(agreement.directions(is_joint))
        sketch = projection.apply(rows)
    search = Search(Context(graph, sketch, rows.given), sample, options, start, rounding)

    if not is_joint:
        # The two are unrelated, so at most one can be right. It is not the attributes if most nodes
        # lack them, or if no clusters stand out in their many dimensions.
        is_noise = projection.white_width >= 4 * label_count(own) or not agreement.spread.any()
        is_moot = k == 1 or is_noise or 2 * len(sample) < linked
        if linked >= (k or 1) and (is_moot or has_communities(graph, own, by_edges, testing)):
            return Attributed(own, Trust(1.0, 0.0), projection, sketch)
        return Attributed(search.alone(), Trust(0.0, 1.0), projection, sketch)

    # Smoothed attributes cannot span more clusters than they have dimensions.
    is_local = agreement.is_local and projection.width >= (k or min(label_count(own), WIDTH))
    fits, strength = [search.refined(own)], 0.0
    moved = np.mean(fits[0].labels != search.continued(own))
    is_confirmed = not is_local and graph.entries > LARGE and moved < _CONFIRMED
    if start and start.settled.any() and not is_local:
        fits.append(search.refined(start.labels))
    if not is_confirmed:
        laplacian = walk(graph, graph.degree.sum() / graph.entries)
        if agreement.neighbours.errors > -SIGNIFICANT:  # or else linked nodes tend to differ
            with one_blas_thread():
                strength = choose_strength(laplacian, sketch, rows.given, testing)
        smoothed = smooth(laplacian, sketch, strength)
        if is_local:
            search.context = Context(graph, blended(sketch, smoothed), rows.given)
        fits.append(search.refined(search.rounded(smoothed)))
    labels, model = search.best(fits)
    is_local &= model is fits[-1].model
    trust = Trust(float(1 - model.share), float(model.share), strength)
    return Attributed(labels, trust, projection, sketch, is_local)


def _by_edges(options: MethodOptions, graph: Adjacency) -> Indices:
    """`solve`, for at most k clusters. It would copy the weights to leave out the lone nodes."""
    labels, is_linked = np.full(graph.n, -1, np.int32), graph.degree > 0
    if not is_linked.all():
        neighbours = (is_linked.cumsum(dtype=np.int32) - 1).take(graph.neighbours, mode="clip")
        start, end = graph.start[is_linked], graph.end[is_linked]
        graph = Adjacency(start, end, neighbours, graph.weights, graph.degree[is_linked])
    labels[is_linked] = solve(graph, replace(options, k=min(options.k or 0, graph.n) or None))
    return labels


def sketch_alone(rows: NodeRows, seed: int) -> tuple[Projection, Signals]:
    """The first principal components, and the rows along them."""
    with one_blas_thread():
        projection = Projection.fit(rows, np.random.default_rng(seed))
        some = projection.apply(rows.of(sample_of(rows.given, seed)[: 1 << 13]))[
            :, : projection.width
        ]
        projection = projection.along(np.linalg.eigh(some.T @ some)[1][:, -WIDTH:])
        return projection, projection.apply(rows)


def blended(sketch: Signals, smoothed: Signals) -> Signals:
    """What a node is, where its neighbourhood says more of that than its cluster does."""
    return softly_unit(sketch + smoothed, 0.01)
