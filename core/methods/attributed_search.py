"""From smoothed attributes to labels, which keep to k, the pins and the earlier labels."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from warmcut.core.base.adjacency import Adjacency
from warmcut.core.base.arrays import Flags, Indices, Signals
from warmcut.core.base.assemble import assemble
from warmcut.core.base.blas import one_blas_thread
from warmcut.core.base.groups import group_sums, label_count, renumber
from warmcut.core.base.progress import report
from warmcut.core.community.contextual import BlockModel, Context, Switching, moves
from warmcut.core.community.level import Random
from warmcut.core.community.scores import cluster_totals
from warmcut.core.methods.options import MethodOptions
from warmcut.core.methods.recluster import SLACK, Start
from warmcut.core.methods.solve import solve
from warmcut.core.spectral.components import floor_for, softly_unit
from warmcut.core.spectral.kmeans import lloyd, nearest, sums_by_label
from warmcut.core.spectral.rounding import best_kmeans, fill_empty, ward_centres

# A settled node moves only to a cluster that is this many nats likelier. At 2 live labels fall
# behind a fresh run's where attributes are faint, and at 1/2 they are less still than without any.
COST = 1.0
_PINNED = 1e30
# Refining ends when this share of the nodes has moved in a sweep, or ten times that in a large
# graph, or when this many entries have been read.
LARGE = 1 << 21
_STILL, _MOST_SWEEPS, _SWEEP_WORK = 0.002, 8, 1 << 25
_SAMPLE, _SAMPLES_PER_CLUSTER, _NEIGHBOUR_SAMPLE, _STEPS = 1 << 14, 100, 3000, 100


class Fit(NamedTuple):
    labels: Indices
    model: BlockModel


def sample_of(given: Flags, seed: int) -> Indices:
    return np.random.default_rng([seed, 1]).permutation(np.flatnonzero(given)).astype(np.int32)


def placed(context: Context, labels: Indices, sample: Indices) -> Fit:
    """The labels, with the likeliest for each node that has edges or attributes but none yet."""
    with one_blas_thread():
        model = BlockModel.fit(context, labels, sample)
    labels = labels.copy()
    nodes = np.flatnonzero((labels < 0) & (context.given | (context.graph.degree > 0)))
    free = Switching(labels[nodes], np.zeros(len(nodes)))
    moves(context, model.profiles, labels, nodes.astype(np.int32), free)
    return Fit(labels, model)


class Search:
    def __init__(
        self,
        context: Context,
        sample: Indices,
        options: MethodOptions,
        start: Start | None,
        rng: Random,
    ) -> None:
        self.context, self._sample, self._options, self._rng = context, sample, options, rng
        self._nodes = np.flatnonzero(context.given | (context.graph.degree > 0)).astype(np.int32)
        self._start = start and Start._make(
            [*(each[self._nodes] for each in start[:3]), *start[3:]]
        )
        self._switching = Switching(
            np.full(len(self._nodes), -1, np.int32), np.zeros(len(self._nodes))
        )
        if self._start:
            previous, settled, pinned = self._start[:3]
            self._switching = Switching(previous, COST * settled + _PINNED * pinned)

    def alone(self) -> Indices:
        """The attributes' own clusters. A node without any follows its neighbours."""
        labels = self.continued(self.rounded(self.context.sketch.copy()))
        if len(self._sample) < len(self._nodes) and len(self._sample) >= (self._options.k or 0):
            is_free = ~self.context.given[self._nodes] & (self._switching.cost < _PINNED)
            labels[self._nodes[is_free]] = -1
            labels = placed(self.context, labels, self._sample).labels
        return self._without_small(labels)

    def rounded(self, features: Signals) -> Indices:
        """k-means on a sample of the rows, from the earlier clusters unless they fall behind."""
        k, rng = self._options.k, self._rng
        size = max(_SAMPLE, _SAMPLES_PER_CLUSTER * k) if k else _NEIGHBOUR_SAMPLE
        sample = self._sample[:size]
        points = softly_unit(features, floor_for(features[sample]))[sample]
        if k:
            count = min(k, len(points))
            seeds = ward_centres(points, count, rng) if count < len(points) else points
            found = best_kmeans(points, seeds, count, rng)
        else:
            graph = _nearest_neighbours(points)
            found = solve(graph, replace(self._options, min_cluster_size=1)).clip(0)

        def merit(centres: Signals) -> float:
            labels, distances = nearest(points, centres)
            if k:
                return float(points.var(axis=0).sum() - distances.mean())
            return cluster_totals(graph, labels).modularity(self._options.resolution)

        centres = lloyd(points, _centres(points, found), _STEPS)
        earlier = self._switching.previous[np.searchsorted(self._nodes, sample)]
        if (earlier >= 0).any():
            warm = lloyd(points, _centres(points[earlier >= 0], earlier[earlier >= 0]), _STEPS)
            if k in (None, len(warm)) and merit(warm) >= (1 - SLACK) * merit(centres):
                centres = warm
        labels, (own, misfit) = np.full(len(features), -1, np.int32), nearest(features, centres)
        misfit = (misfit + 5 * self.context.given)[self._nodes]
        labels[self._nodes] = fill_empty(own[self._nodes], misfit, k or 0)
        return labels

    def continued(self, labels: Indices) -> Indices:
        """In the numbers of the earlier clusters, and with the pinned nodes in theirs."""
        if not self._start:
            return labels
        previous, _, pinned = self._start[:3]
        labels, own, spare = labels.copy(), labels[self._nodes], label_count(previous)
        has = own >= 0
        known = np.where(previous < 0, spare, previous)
        own[has] = Start(known[has], self._start.settled[has], pinned[has]).continued_by(own[has])
        if self._options.k:
            # Pins that no cluster continues take over the smallest that hold no pin.
            lacking = np.setdiff1d(previous[pinned], own)
            numbers, sizes = np.unique(
                own[has & ~np.isin(own, previous[pinned])], return_counts=True
            )
            for number, pin in zip(numbers[sizes.argsort(kind="stable")], lacking, strict=False):
                own[own == number] = pin
        labels[self._nodes] = np.where(pinned, previous, own)
        return labels

    def refined(self, labels: Indices) -> Fit:
        """Fit the block model, move each node to its likeliest cluster, and again."""
        report("refining", 0.0)
        labels, model = placed(self.context, self.continued(labels), self._sample)
        entries = self.context.graph.entries
        for _ in range(np.clip(_SWEEP_WORK // entries, 2, _MOST_SWEEPS)):
            before = labels.copy()
            moved = moves(self.context, model.profiles, labels, self._nodes, self._switching)
            if self._options.k:
                _refill(labels, before)
            if moved < _STILL * len(self._nodes) * (10 if entries > LARGE else 1):
                break
            with one_blas_thread():
                model = BlockModel.fit(self.context, labels, self._sample)
        return Fit(labels, model)

    def best(self, fits: list[Fit]) -> Fit:
        """The likeliest, less the cost of moves. The first says how much the edges count."""
        previous, cost = self._switching

        def merit(fit: Fit) -> tuple[bool, float]:
            has_k = self._options.k in (None, np.count_nonzero(group_sums(fit.labels)))
            paid = cost[fit.labels[self._nodes] != previous].sum()
            return has_k, fits[0].model.temper * fit.model.edges + fit.model.labels - paid

        labels, model = max(fits, key=merit)
        return Fit(self._without_small(labels), model)

    def _without_small(self, labels: Indices) -> Indices:
        sizes = group_sums(labels)
        is_small = sizes < min(self._options.min_cluster_size, sizes.max())
        is_small[self._switching.previous[self._switching.cost >= _PINNED]] = False
        if not sizes[is_small].any():
            return labels
        return placed(self.context, np.where(is_small[labels], -1, labels), self._sample).labels


def _centres(points: Signals, labels: Indices) -> Signals:
    labels = renumber(labels)
    return np.asarray(sums_by_label(points, labels) / np.bincount(labels)[:, None], np.float32)


def _nearest_neighbours(points: Signals) -> Adjacency:
    """Each of m points is joined to its √m nearest, so that a blob is no chain of communities."""
    size, count = len(points), int(len(points) ** 0.5)
    with one_blas_thread():
        distances = np.square(points).sum(axis=1) / 2 - points @ points.T
    # Ties all count, so that equal rows stay one cluster.
    farthest = np.partition(distances, min(count, size - 1), axis=1)[:, min(count, size - 1)]
    source, target = np.nonzero(distances <= farthest[:, None] + 1e-6)
    return assemble(size, source.astype(np.int32), target.astype(np.int32), None)


def _refill(labels: Indices, before: Indices) -> None:
    """Undo the moves that have emptied a cluster."""
    count = label_count(before)
    while (empty := (group_sums(labels, None, count) == 0) & (group_sums(before) > 0)).any():
        back = np.append(empty, False)[before]
        labels[back] = before[back]
