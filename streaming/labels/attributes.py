"""Attributes that follow a changing graph: their sketch, smoothed, and the clusters' model.

A whole review finds all three. In between, a node's smoothed row is one step of F's own equation,
from its present attributes and its present neighbours' cached rows.
"""

import numpy as np

from warmcut.core.base.arrays import Flags, Floats, Indices, Signals
from warmcut.core.base.blas import one_blas_thread
from warmcut.core.base.simd import aligned_zeros
from warmcut.core.community.contextual import (
    KNOWN,
    PRIOR,
    PROFILE,
    PULL,
    PUSH,
    BlockModel,
    Context,
    Switching,
    moves,
)
from warmcut.core.methods.attributed import Attributed, Trust, blended, sketch_alone
from warmcut.core.methods.attributed_search import COST, sample_of
from warmcut.core.spectral.components import WIDTH, Matrix, Projection
from warmcut.core.spectral.kmeans import unit_rows
from warmcut.core.spectral.laplacian import Laplacian
from warmcut.core.spectral.smoothing import smooth, walk
from warmcut.streaming.graph.growing import Changes, GrowingGraph
from warmcut.streaming.graph.storage import copied, grown
from warmcut.streaming.labels.attribute_table import AttributeTable
from warmcut.streaming.labels.membership import Membership

# What a view that has earned no trust counts for: enough to decide where the other says nothing.
_TRACE = 1e-4


class LiveAttributes:
    def __init__(self, graph: GrowingGraph, members: Membership, seed: int) -> None:
        self._graph, self._members, self._seed = graph, members, seed
        self.table = AttributeTable()
        self._forget()

    def _forget(self) -> None:
        self.verdict: list[float] = []  # the `trust` of the last whole review
        self.is_local, self.loop = False, 1.0
        self.projection = Projection()
        self.fitted_rows, self.changed_rows = 0, 0  # at its fit, and since the last whole review
        self.sketch, self.smoothed, self._evidence = (aligned_zeros(0, WIDTH) for _ in range(3))
        self.profiles = np.zeros((0, PROFILE), np.float32)
        self.profile_ids = np.zeros(0, np.int64)  # what the clusters were called then
        self._pending, self._directions = np.zeros(0, np.int32), aligned_zeros(0, WIDTH)

    @property
    def trust(self) -> Trust | None:
        return Trust(*self.verdict) if self.verdict else None

    @property
    def are_trusted(self) -> bool:
        return bool(self.trust and self.trust.attributes)

    @property
    def changed_share(self) -> float:
        return self.changed_rows / max(self.table.count, 1)

    def grow(self, n: int) -> None:
        self.table.row = grown(self.table.row, n, -1)
        if self.fitted_rows:
            self.sketch, self.smoothed = grown(self.sketch, n), grown(self.smoothed, n)

    def set(self, nodes: Indices, matrix: Matrix, given: Flags) -> None:
        """The next `follow` does the rest."""
        self.table.set(nodes, matrix, given)
        self.changed_rows, self._pending = self.changed_rows + len(nodes), nodes

    def follow(self, changes: Changes) -> None:
        """Bring the rows and the provisional labels up to date, after `Membership.follow`."""
        table, members, graph = self.table, self._members, self._graph
        if not table.count and not len(self._pending):
            return
        loops = changes.source[changes.source == changes.target]
        gone = np.unique(loops[~graph.kept[loops] & (table.row[loops] >= 0)])
        table.drop(gone)
        renewed, self._directions = np.union1d(self._pending, gone), self._directions[:0]
        members.release(renewed[(table.row[renewed] < 0) & (graph.degree[renewed] == 0)])
        members.touch(renewed)
        if not table.count:
            members.changed = max(members.changed, graph.total_weight)  # the next review is whole
            self._forget()
            return
        if self.fitted_rows and len(renewed):
            with one_blas_thread():
                self.sketch[renewed] = self.projection.apply(table.rows.of(renewed))
        # `Membership` has just placed the provisional nodes that have no unseen change.
        ends = np.concatenate([changes.source, changes.target])
        is_placed = members.provisional[ends] & (members.unseen[ends] == 0)
        nodes = np.union1d(renewed, ends[is_placed | (members.labels[ends] < 0)])
        if self.fitted_rows:
            self.extend(nodes)
        is_free = members.provisional[nodes] & (members.labels[nodes] >= 0)
        if self.are_trusted:
            self.move(nodes[is_free], 0.0)
        else:
            self.move(nodes[is_free & (graph.degree[nodes] == 0)], 0.0)
        self.admit(nodes)
        self._pending = self._pending[:0]

    def admit(self, nodes: Indices, previous: Indices | None = None) -> None:
        """Label those of `nodes` that have attributes but no label, as they have no edges.

        A settled node keeps its cluster, unless this is an epoch and says where each was.
        """
        members, is_epoch = self._members, previous is not None
        previous = members.settled[nodes] if previous is None else previous
        lacks = (members.labels[nodes] < 0) & (self.table.row[nodes] >= 0)
        stays = lacks & (previous >= 0) & (not is_epoch)
        members.admit(nodes[stays], previous[stays])
        nodes, previous = nodes[lacks & ~stays], previous[lacks & ~stays]
        if len(nodes):
            labels = self._best(nodes, previous, COST) if members.members else previous
            members.admit(nodes, np.where(labels < 0, len(members.ids), labels))

    def move(self, nodes: Indices, cost: float) -> Indices:
        """Move labelled nodes to their likeliest clusters. Returns those that moved."""
        members, nodes = self._members, nodes[~self._members.pinned[nodes]]
        if not len(nodes):
            return nodes
        before = members.labels[nodes]
        after = self._best(nodes, before, cost)
        # A cluster that is younger than the model keeps its nodes until the next whole review.
        is_modelled = before < len(self.profiles)
        return members.relabel(nodes[is_modelled], after[is_modelled])

    def take(self, found: Attributed, loop: float) -> None:
        """Keep what a whole review has found."""
        self.verdict, self.is_local, self.loop = list(found.trust), found.is_local, float(loop)
        self._start_over(found.projection, found.sketch)
        self.changed_rows = 0

    def refilter(self) -> None:
        if self.fitted_rows:
            laplacian = walk(self._graph.rows(self._graph.everyone()), self.loop)
            self.smoothed = copied(smooth(laplacian, self.sketch, self._strength))
            self._directions = self._directions[:0]

    def fit_clusters(self) -> None:
        """Model the present clusters."""
        members = self._members
        context = self._context(self._graph.everyone())
        with one_blas_thread():
            model = BlockModel.fit(context, members.labels, sample_of(context.given, self._seed))
        profiles = grown(model.profiles, len(members.ids))
        if self.trust and not self.trust.edges:  # as k-means has it
            profiles[:, PRIOR], profiles[:, [PULL, PUSH]] = 0, _TRACE * profiles[:, [PULL, PUSH]]
        self.profiles, self.profile_ids = profiles, members.ids.copy()

    def extend(self, nodes: Indices) -> None:
        self.smoothed[nodes] = self._extension(nodes)

    def beside(self, features: Signals, nodes: Indices) -> Signals:
        """The edges' `features` of some nodes, and then their smoothed attributes, by trust."""
        if not self.table.count:
            return features
        self._fit_if_due()
        parts = zip((features, self._extension(nodes)), self._weights, strict=True)
        return unit_rows(np.hstack([unit_rows(part) * weight**0.5 for part, weight in parts]))

    def cosines(self, node: int, by_edges: Floats) -> Floats:
        """Each node's with this one, by trust in the views that both have. NaN is for none."""
        if not self.table.count:
            return by_edges
        self._fit_if_due()
        if not len(self._directions):
            self._directions = unit_rows(self._extension(self._graph.everyone()))
        has_edges, has_rows = (
            ~np.isnan(by_edges),
            self._directions.any(axis=1) | (self.table.row >= 0),
        )
        edges, rows = self._weights[0] * has_edges, self._weights[1] * has_rows * has_rows[node]
        total = edges * np.nan_to_num(by_edges) + rows * (self._directions @ self._directions[node])
        return np.asarray(total / np.where(edges + rows > 0, edges + rows, np.nan))

    @property
    def _weights(self) -> list[float]:
        return [max(share, _TRACE) for share in self.verdict[:2] or (0.5, 0.5)]

    @property
    def _strength(self) -> float:
        return self.trust.smoothing if self.trust else 0.0

    def _fit_if_due(self) -> None:
        """A sketch does not wait for a review if there is none, or its rows have doubled."""
        if self.table.count > 2 * self.fitted_rows:
            self._start_over(*sketch_alone(self.table.rows, self._seed))

    def _start_over(self, projection: Projection, sketch: Signals) -> None:
        self.projection, self.sketch, self.fitted_rows = (
            projection,
            copied(sketch),
            self.table.count,
        )
        self.profile_ids = self.profile_ids[:0]
        self.refilter()

    def _extension(self, nodes: Indices) -> Signals:
        rows, strength = self._graph.rows(nodes), self._strength
        mass, zeros = rows.degree + (1 - strength) * self.loop, np.zeros(rows.n)
        out = aligned_zeros(rows.n, WIDTH)
        out[:] = self.sketch[nodes] * ((1 - strength) * (rows.degree + self.loop) / mass)[:, None]
        minus_walk = Laplacian(rows, zeros, 1 / mass, zeros, 2.0)
        minus_walk.step(out, self.smoothed, out, (-strength, 0.0, 0.0, 1.0))
        return out

    def _context(self, nodes: Indices) -> Context:
        """One that holds for `nodes`."""
        self._fit_if_due()
        evidence, given = self.sketch, np.empty(len(self.sketch), np.bool_)
        given[nodes] = self.table.row[nodes] >= 0
        if self.is_local:
            evidence = self._evidence = grown(self._evidence, len(evidence))
            evidence[nodes] = blended(self.sketch[nodes], self._extension(nodes))
        return Context(self._graph.adjacency, evidence, given)

    def _best(self, nodes: Indices, previous: Indices, cost: float) -> Indices:
        members = self._members
        self._fit_if_due()
        count = len(self.profile_ids)
        is_current = count and np.array_equal(members.ids[:count], self.profile_ids)
        if not is_current or not (self.profiles[:, KNOWN] * members.size[:count]).any():
            self.fit_clusters()
        profiles = np.zeros((len(members.ids), PROFILE), np.float32)
        profiles[: len(self.profiles)] = self.profiles
        profiles[:, KNOWN] *= members.size > 0
        before, switching = (
            members.labels[nodes],
            Switching(previous, np.where(members.provisional[nodes], 0.0, cost)),
        )
        context = self._context(nodes)
        try:
            moves(context, profiles, members.labels, nodes, switching)
            return np.asarray(members.labels[nodes])
        finally:
            members.labels[nodes] = before  # for `Membership` to change, with its totals
