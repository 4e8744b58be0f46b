"""Features that follow a changing graph.

Filtering again is never local, as a filter of order m reaches m hops. Nor is it needed: the
features only have to stay a random sketch of the low-pass subspace. Such a sketch F nearly
satisfies F = Â F / θ, where θ is its Rayleigh quotient, and the right side, its *extension*,
takes a row from the node's present edges. So:

1. The features are the extension of the last filtering's result, computed when they are read.
   Storing them back would be a power iteration, and collapse them.
2. Only *unsettled* nodes, which are new or much changed, have their extension stored.
3. No extension shows a community that the last filtering did not. So the unsettled nodes also
   have their signals filtered on the subgraph that they induce.
4. When a share of the whole graph has changed, the next epoch filters everything again.
"""

import numpy as np

from warmcut.core.base.adjacency import Adjacency
from warmcut.core.base.arrays import Flags, Floats, Indices, Keys, Signals
from warmcut.core.base.compiled import bare_kernel, kernel
from warmcut.core.base.interrupts import uninterrupted
from warmcut.core.base.noise import noise
from warmcut.core.base.simd import aligned_zeros, prefetch
from warmcut.core.spectral.chebyshev import Filter, jackson
from warmcut.core.spectral.features import regularizer, sketch
from warmcut.core.spectral.kmeans import unit_rows
from warmcut.core.spectral.laplacian import Laplacian
from warmcut.streaming.graph.growing import Changes, GrowingGraph
from warmcut.streaming.graph.storage import grown

WIDTH = 32

# Changed weight, as a share of a node's degree, at which it is unsettled and extended again.
_UNSETTLED_AT, _NEARLY_ALL, _EXTEND_AT = 0.5, 0.9, 0.2
# A cluster is unsettled when this share of it has changed, beyond twice the whole graph's.
_CLUSTER_DRIFT = 0.05
# Change at the unsettled nodes, as a share of their volume, at which they are filtered again.
_REFRESH_AT = 0.25
# The drift at which an epoch filters everything, and at which a reader no longer waits for one.
# As a share of the graph, that costs a constant for each edge.
_REFILTER_AT, _OVERDUE_AT = 0.5, 0.75
# A batch may filter this many entries, and this many more for each of its edits.
_FREE_WORK, _WORK_PER_EDIT = 1 << 14, 16
# The share of its weight that a node of a new community has inside it, at the least.
_CORE = 0.25
_LOCAL_ORDER = 30
_RAYLEIGH_ROWS = 4096
# A new node starts from a trace of its own signals, which is all it has if its neighbours are new.
_TRACE = 1e-3
_SINCE_FILTERED, _SINCE_EXTENDED = range(2)
_AHEAD = 16


class _Filtering:
    """What the last full filtering found, and how much has changed since."""

    def __init__(self, weight: float = 0.0, edges: int = 0) -> None:
        self.weight, self.edges = weight, edges
        self.rank, self.tau, self.typical_mass = 1, 1.0, 1.0
        self.theta, self.gain = 1.0, 1.0  # the gain is the filter's, at the eigenvalue θ of Â
        self.longest = 1.0  # of the rows; no stored extension may be longer
        self.changed_weight, self.changed_edges, self.edits = 0.0, 0, 0
        self.unsettled_volume, self.unsettled_change = 0.0, 0.0
        self.refreshed_at, self.inspected_at = 0, 0  # in edits
        self.refresh_waits, self.overdue = False, False


class WarmFeatures:
    """`base[i]` sketches node i's row of the first eigenvectors, in the form of `Laplacian`."""

    def __init__(self, graph: GrowingGraph, k: int | None, seed: int) -> None:
        self._graph, self._k, self._seed = graph, k, seed
        self.base = np.zeros((0, WIDTH), np.float32)
        self.changed = np.zeros((0, 2))  # weight, since the node was filtered and extended
        self.unsettled = np.zeros(0, np.bool_)
        self.last = _Filtering()
        self.refilterings = 0
        self._directions: Signals | None = None

    @property
    def drift(self) -> float:
        """The share of the weight, or of the pairs if more, that has changed since filtering."""
        last = self.last
        if not last.edges:
            return float(last.edits > 0)
        return max(last.changed_weight / last.weight, last.changed_edges / last.edges)

    def of(self, nodes: Indices) -> Signals:
        """The features of some distinct nodes: their rows of Â `base` / θ."""
        rows = self._graph.rows(nodes)
        out, zeros = aligned_zeros(rows.n, WIDTH), np.zeros(rows.n)
        minus_adjacency = Laplacian(rows, zeros, 1 / (rows.degree + self.last.tau), zeros, 2.0)
        minus_adjacency.step(out, self.base, out, (-1 / self.last.theta, 0.0, 0.0, 0.0))
        return out

    def directions(self) -> Signals:
        """The features of all nodes at length 1. They are kept until the next change."""
        if self._directions is None:
            self._directions = unit_rows(self.of(self._graph.everyone()))
        return self._directions

    def grow(self, n: int) -> None:
        self.base, self.changed = grown(self.base, n), grown(self.changed, n)
        self.unsettled, self._directions = grown(self.unsettled, n), None

    def follow(self, changes: Changes, arrived: Indices, keys: Keys, labels: Indices) -> None:
        """Count `changes`, and apply rules 2 and 3. The `arrived` nodes had no edges before."""
        last, due = self.last, np.empty(2 * len(changes.source), np.int32)
        # Where everything turns over, only a node that changes more than the others stands out.
        much = min(_UNSETTLED_AT + self._usual_change(), _NEARLY_ALL)
        found, weight, edges, edits, unsettled = _note(
            changes, self._graph.degree, much, self.changed, self.unsettled, due
        )
        last.changed_weight += weight
        last.changed_edges += edges
        last.edits += edits
        last.unsettled_change += unsettled
        self._directions = None
        if self.is_overdue():
            return
        if len(arrived):
            trace = np.full(len(arrived), _TRACE * last.longest / WIDTH**0.5)
            self.base[arrived] = noise(keys[arrived], trace, WIDTH, self._seed)
        self._extend(due[:found])
        self._extend(arrived)  # again, for those whose neighbours are all new
        self._inspect(keys, labels, _FREE_WORK + _WORK_PER_EDIT * edits)

    def is_overdue(self) -> bool:
        """Once it is, rule 2 is no longer applied, so it stays so until the next filtering."""
        self.last.overdue |= self._has_drifted(_OVERDUE_AT)
        return self.last.overdue

    def catch_up(self, keys: Keys, labels: Indices) -> None:
        """What has waited for an epoch."""
        if self._has_drifted(_REFILTER_AT) or self.is_overdue():
            self.refilter(keys)
        else:
            self._inspect(keys, labels, np.inf)

    def refilter(self, keys: Keys) -> None:
        """Filter every node's signals down to the first k eigenvectors."""
        everyone = self._graph.everyone()
        graph = self._graph.rows(everyone)  # packed, as the filter fetches ahead along the edges
        last = _Filtering(float(graph.degree.sum()) / 2, self._graph.edges)
        if not last.edges:
            self._start_over(last)
            return
        last.tau = regularizer(graph)
        last.typical_mass = float(graph.degree.mean()) + last.tau
        laplacian = Laplacian.normalized(graph, last.tau)
        k = self._k and min(self._k, int(np.count_nonzero(graph.degree)))
        features, low_pass, last.rank = sketch(laplacian, k, self._seed, keys=keys, width=WIDTH)
        with uninterrupted():
            self._start_over(last)
            last.longest = _store_rows(self.base, everyone, features, np.inf)
            last.theta = self._rayleigh_quotient()
            last.gain = float(np.clip(low_pass.gain(1 - last.theta), 0.01, 1))

    def _has_drifted(self, share: float) -> bool:
        # One heavy edge that comes and goes must not cost a pass over the graph each time.
        return self.drift >= share and self.last.edits * 64 >= self._graph.edges

    def _inspect(self, keys: Keys, labels: Indices, most: float) -> None:
        """Rule 3, if it takes at `most` this many entries. It reads something of every node, so it
        waits for edits in proportion."""
        last, graph = self.last, self._graph
        if (last.edits - last.inspected_at) * 8 >= len(labels) > 0:
            self._unsettle_drifting_clusters(labels)
        if (last.edits - last.refreshed_at) * 256 >= len(labels) > 0:
            last.refreshed_at = last.edits
            if np.count_nonzero(self.unsettled) * 2 * graph.edges <= most * max(graph.nodes, 1):
                self._refresh(keys)
            else:
                last.refresh_waits = True
        if last.refresh_waits and most == np.inf:
            self._refresh(keys)

    def _usual_change(self) -> float:
        return self.last.changed_weight / (self._graph.total_weight or 1.0)

    def _start_over(self, filtering: _Filtering) -> None:
        self.last, self._directions = filtering, None
        self.changed[:], self.unsettled[:] = 0, False
        self.refilterings += 1

    def _unsettle_drifting_clusters(self, labels: Indices) -> None:
        """A split by deletions changes few nodes by much, but its cluster more than the others."""
        last, degree = self.last, self._graph.degree
        last.inspected_at = last.edits
        shares = _changed_shares(labels, self.changed, degree, int(labels.max(initial=-1)) + 2)
        drifting = shares > _CLUSTER_DRIFT + 2 * self._usual_change()
        if drifting.any():
            nodes = drifting[labels] & ~self.unsettled
            last.unsettled_change += float(degree[nodes].sum())
            self.unsettled |= nodes

    def _refresh(self, keys: Keys) -> None:
        """Filter the unsettled nodes on their own, if enough of their volume has changed."""
        last, degree = self.last, self._graph.degree
        last.refresh_waits = False
        if last.unsettled_change <= _REFRESH_AT * last.unsettled_volume:
            return
        nodes = np.flatnonzero(self.unsettled).astype(np.int32)
        last.unsettled_volume, last.unsettled_change = float(degree[nodes].sum()), 0.0
        self._directions = None
        inside = self._graph.adjacency.subgraph(nodes)
        linked = nodes[inside.degree > 0]
        for _ in range(2):
            core = np.flatnonzero(inside.degree > _CORE * degree[nodes]).astype(np.int32)
            nodes, inside = nodes[core], inside.subgraph(core)
        if len(nodes):
            self._filter_locally(nodes, inside, keys)
            self._extend(linked)
            self._extend(linked)

    def _filter_locally(self, nodes: Indices, inside: Adjacency, keys: Keys) -> None:
        last = self.last
        mass = self._graph.degree[nodes] + last.tau
        scale = np.sqrt(last.typical_mass / mass)
        laplacian = Laplacian(inside, np.ones(len(nodes)), 1 / mass, scale, 2.0)
        # The spectrum may have left its old bounds, so this filter holds on all of [0, 2].
        low_pass = Filter.low_pass(1 - 0.8 * last.theta, (0.0, 2.0), jackson(_LOCAL_ORDER))
        signals = noise(keys[nodes], last.gain * scale, WIDTH, self._seed)
        filtered = low_pass.run(laplacian, signals) + _TRACE * signals
        _store_rows(self.base, nodes, filtered, last.longest)

    def _extend(self, nodes: Indices) -> None:
        if len(nodes):
            _store_rows(self.base, nodes, self.of(nodes), self.last.longest)

    def _rayleigh_quotient(self) -> float:
        """From a sample of the rows, while θ is still 1."""
        nodes = np.flatnonzero(self._graph.degree).astype(np.int32)
        nodes = nodes[:: 1 + len(nodes) // _RAYLEIGH_ROWS].copy()
        mass = (self._graph.degree[nodes] + self.last.tau) / self.last.typical_mass
        weighted = self.base[nodes] * mass[:, None]
        quotient = (weighted * self.of(nodes)).sum() / ((weighted * self.base[nodes]).sum() or 1.0)
        # Where k is a large share of the nodes, the kept eigenvalues of Â reach down to zero.
        return float(np.clip(quotient, 0.1, 1))


@kernel
def _changed_shares(labels: Indices, changed: Floats, degree: Floats, clusters: int) -> Floats:
    """The share of each cluster's volume that has changed, and last a 0 for the label -1."""
    change, volume = np.zeros(clusters), np.zeros(clusters)
    for node, label in enumerate(labels):
        if label >= 0:
            change[label] += changed[node, _SINCE_FILTERED]
            volume[label] += degree[node]
    for label in range(clusters):
        change[label] = change[label] / volume[label] if volume[label] else 0.0
    return change


@bare_kernel
def _note(
    changes: Changes, degree: Floats, much: float, changed: Floats, unsettled: Flags, due: Indices
) -> tuple[int, float, int, int, float]:
    """Returns the number of nodes put in `due`, the changed weight, the pairs that came or went,
    the edits that did anything, and the change at unsettled nodes."""
    found, weight, edges, edits, at_unsettled = 0, 0.0, 0, 0, 0.0
    for at in range(len(changes.source)):
        ahead = min(at + _AHEAD, len(changes.source) - 1)
        prefetch(changed, 2 * changes.source[ahead])
        prefetch(changed, 2 * changes.target[ahead])
        change = abs(changes.after[at] - changes.before[at])
        if change == 0 or changes.source[at] == changes.target[at]:
            continue
        weight, edits = weight + change, edits + 1
        edges += changes.before[at] == 0 or changes.after[at] == 0
        for node in (changes.source[at], changes.target[at]):
            changed[node, _SINCE_FILTERED] += change
            changed[node, _SINCE_EXTENDED] += change  # -∞ while the node is in `due`
            if unsettled[node] or changed[node, _SINCE_FILTERED] > much * degree[node]:
                at_unsettled += change if unsettled[node] else degree[node]
                unsettled[node] = True
                if changed[node, _SINCE_EXTENDED] > _EXTEND_AT * degree[node]:
                    changed[node, _SINCE_EXTENDED], due[found] = -np.inf, node
                    found += 1
    for node in due[:found]:
        changed[node, _SINCE_EXTENDED] = 0
    return found, weight, edges, edits, at_unsettled


@bare_kernel
def _store_rows(rows: Signals, nodes: Indices, values: Signals, longest: float) -> float:
    """rows[nodes] = values, each cut down to the length `longest`. Returns the longest given."""
    found = 0.0
    for at, node in enumerate(nodes):
        for line in range(0, WIDTH, 16):
            prefetch(rows, nodes[min(at + _AHEAD, len(nodes) - 1)] * WIDTH + line)
        square = np.float32(0)
        for column in range(WIDTH):
            square += values[at, column] * values[at, column]
        length = np.sqrt(square)
        found = max(found, length)
        factor = np.float32(longest / length if length > longest else 1)
        for column in range(WIDTH):
            rows[node, column] = values[at, column] * factor
    return found
