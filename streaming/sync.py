"""Making a live graph equal to a fresh reading of a database.

Ids of relationships are reused, so the two graphs are compared pair by pair. That also sees a new
weight, and needs no state beside the live graph.
"""

from typing import NamedTuple, Self

import numpy as np

from warmcut.adapters.attributes import Attributes
from warmcut.adapters.edges import DELETE, DELETE_NODE
from warmcut.adapters.graph import Graph
from warmcut.adapters.results.clustering import Clustering
from warmcut.core.base.arrays import Flags, Floats, Indices, Offsets
from warmcut.core.base.memory import require_memory, run_bytes
from warmcut.streaming.engine import Engine
from warmcut.streaming.graph.batch import Batch
from warmcut.streaming.graph.settings import LiveSettings
from warmcut.streaming.live import live_on
from warmcut.streaming.queries import labels, paths

_SAME_WEIGHT = 1e-12  # parallel edges may add up in another order


class Difference(NamedTuple):
    """Counts of pairs of nodes."""

    added: int
    removed: int
    reweighted: int


def live_bytes(nodes: int, edges: int) -> int:
    """The peak memory of taking in a graph: rows with room to grow, features, and the changes."""
    return 3 * run_bytes(nodes, edges)


class Mirror:
    """Is given whole graphs, and finds the changes itself. `live` is its face for questions."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._store, self.live = engine, engine.store, live_on(engine)

    @classmethod
    def empty(cls, settings: LiveSettings) -> Self:
        """The settings must have `repeats="last"`."""
        return cls(Engine(settings))

    def start_from(self, labels: Clustering) -> None:
        """Have the first epoch begin with these."""
        self._engine.start_from(labels, None)

    def adopt(self, graph: Graph, paths: Offsets, settled: bool) -> None:
        """Go on from these paths of the graph's nodes. Unless `settled`, an epoch mends them."""
        live = self.live
        live.adopt(
            graph.nodes,
            paths[:, -1],
            epoch=1,
            next_cluster=0,
            settled=settled,
            paths=paths.tolist(),
        )
        self.end_epoch()

    def end_epoch(self) -> None:
        if self.live.stale:
            self.live.recluster()

    @property
    def edges(self) -> int:
        return self._store.graph.edges

    def take_in(self, graph: Graph, renewed: Flags | None = None) -> Difference:
        """Apply all that differs in `graph`. If it has the edges of `renewed` nodes alone, the
        others stay."""
        if not len(self.live):
            require_memory(live_bytes(graph.n, graph.edges), "a live clustering of this graph")
        with self._engine.lock:
            held, nodes = self._store.graph, self._store.nodes
            slots = self._slots(graph)
            place = np.full(nodes.slots, -1, np.int32)
            place[slots[slots >= 0]] = np.flatnonzero(slots >= 0)
            gone = np.flatnonzero(held.present() & (place < 0))

            old_source, old_target, old_weights = (
                held.pairs()
                if renewed is None
                else self._pairs_at(np.append(slots[renewed & (slots >= 0)], gone))
            )
            source, target, weights = graph.pairs()
            old_pairs = _pair_numbers(place[old_source], place[old_target])
            found = _search(_pair_numbers(source, target), old_pairs)
            before = np.zeros(len(weights))
            before[found[found >= 0]] = old_weights[found >= 0]
            changed = np.abs(weights - before) > _SAME_WEIGHT * weights
            dropped = (found < 0) & (old_pairs >= 0)

            if changed.any() or dropped.any() or len(gone) or held.nodes != graph.n:
                lost_pairs = self._deletes(DELETE, old_source[dropped], old_target[dropped])
                lost_nodes = self._deletes(DELETE_NODE, gone, gone)
                # Adding comes first, and names every node: so one whose edges are all replaced
                # is never without any, and one whose edges all go stays, with the label -1.
                rows = source[changed], target[changed], weights[changed]
                self.live.add_graph(Graph.from_positions(graph.ids, *rows, "last"))
                self.live.apply(lost_pairs)
                self.live.apply(lost_nodes)
        added = int(np.count_nonzero(before == 0))
        return Difference(added, int(np.count_nonzero(found < 0)), int(changed.sum()) - added)

    def take_attributes(self, graph: Graph, read: Attributes) -> None:
        """Set the rows that differ. `read` has one for each node of the graph last taken in."""

        def set_rows(chosen: Flags, given: Flags) -> None:
            if len(at := np.flatnonzero(chosen)):
                self.live.set_attributes(Attributes(read.rows[at], given[at], graph.ids.take(at)))

        with self._engine.lock:
            held = self._engine.attributes.table.rows.of(self._slots(graph))
            differs = held.given | read.given
            if held.matrix.shape[1] != read.rows.shape[1]:  # a live graph has one width at a time
                set_rows(held.given, np.zeros_like(read.given))
            elif len(both := np.flatnonzero(held.given & read.given)):
                rows = held.matrix[held.row[both]]
                differs[both] = np.any(rows != read.rows[both].astype(np.float32), axis=1)
            set_rows(differs, read.given)

    def labels_of(self, graph: Graph) -> Offsets:
        """`live.labels`, or a hierarchy's `live.paths`, without a Python object for each node."""
        ask = paths if self.live.settings.hierarchical else labels
        return np.concatenate([ask(self._engine, ids) for ids in self._store.ids_in(graph)])

    def _slots(self, graph: Graph) -> Indices:
        return np.concatenate([self._store.nodes.find(ids) for ids in self._store.ids_in(graph)])

    def _pairs_at(self, slots: Offsets) -> tuple[Indices, Indices, Floats]:
        source, target, weights = self._store.graph.pairs_at(slots.astype(np.int32))
        once = np.flatnonzero((source < target) | ~np.isin(target, slots))
        return source[once], target[once], weights[once]

    def _deletes(self, op: int, source: Indices | Offsets, target: Indices | Offsets) -> Batch:
        ids, count = self._store.nodes.ids, len(source)
        weight, ops = np.full(count, np.nan), np.full(count, op, np.uint8)
        return Batch(ids(source), ids(target), weight, None, None, ops, self.live.settings)


def _pair_numbers(source: Indices, target: Indices) -> Offsets:
    """One number for each pair, which is negative if an end is."""
    numbers: Offsets = np.minimum(source, target).astype(np.int64) << 32
    return numbers | np.maximum(source, target)


def _search(ascending: Offsets, wanted: Offsets) -> Offsets:
    """Where each wanted number is, or -1."""
    places: Offsets = np.searchsorted(ascending, wanted)
    places[np.append(ascending, np.iinfo(np.int64).max)[places] != wanted] = -1
    return places
