"""Making a live graph equal to a fresh reading of a database.

Neither database keeps a log of changes, and ids of relationships are reused, so the two graphs
are compared pair by pair. That also sees a new weight, and needs no state beside the live graph.
"""

from typing import NamedTuple, Self

import numpy as np

from warmcut.adapters.graph import Graph
from warmcut.core.base.arrays import Floats, Indices, Offsets
from warmcut.core.base.memory import require_memory, run_bytes
from warmcut.streaming.graph.batch import DELETE, DELETE_NODE, Batch
from warmcut.streaming.graph.ids import Ids
from warmcut.streaming.live import LiveClustering

_SAME_WEIGHT = 1e-12  # parallel edges may add up in another order


class Difference(NamedTuple):
    """Counts of pairs of nodes."""

    added: int
    removed: int
    reweighted: int


def live_bytes(nodes: int, edges: int) -> int:
    """The peak memory of taking in a graph: rows with room to grow, features, and the changes."""
    return 3 * run_bytes(nodes, edges)


class Mirror(LiveClustering):
    """A live clustering that is given whole graphs, and finds the changes itself."""

    @classmethod
    def empty(cls, k: int | None, resolution: float = 1.0, seed: int = 0) -> Self:
        return cls(k, seed, repeats="last", resolution=resolution)

    def take_in(self, graph: Graph) -> Difference:
        """Apply all that differs in `graph`."""
        if not len(self):
            require_memory(live_bytes(graph.n, graph.edges), "a live clustering of this graph")
        with self._lock:
            held, slots = self._engine.store.graph, self._slots(graph)
            place = np.full(self._engine.store.nodes.slots, -1, np.int32)
            place[slots[slots >= 0]] = np.flatnonzero(slots >= 0)
            gone = np.flatnonzero(held.present() & (place < 0))

            old_source, old_target, old_weights = self._pairs()
            source, target, weights = graph.pairs()
            old_pairs = _pair_numbers(place[old_source], place[old_target])
            found = _search(_pair_numbers(source, target), old_pairs)
            before = np.zeros(len(weights))
            before[found[found >= 0]] = old_weights[found >= 0]
            changed = np.abs(weights - before) > _SAME_WEIGHT * weights
            dropped = (found < 0) & (old_pairs >= 0)

            if changed.any() or dropped.any() or len(gone) or len(self) != graph.n:
                lost_pairs = self._deletes(DELETE, old_source[dropped], old_target[dropped])
                lost_nodes = self._deletes(DELETE_NODE, gone, gone)
                # Adding comes first, and names every node: so one whose edges are all replaced
                # is never without any, and one whose edges all go stays, with the label -1.
                rows = source[changed], target[changed], weights[changed]
                self.add_graph(Graph.from_positions(graph.ids, *rows, "last"))
                self.apply(lost_pairs)
                self.apply(lost_nodes)
        added = int(np.count_nonzero(before == 0))
        return Difference(added, int(np.count_nonzero(found < 0)), int(changed.sum()) - added)

    def labels_of(self, graph: Graph) -> Offsets:
        """`labels(graph.nodes)`, without a Python object for each node."""
        with self._lock:
            slots, labels = self._slots(graph), np.full(graph.n, -1)
            labels[slots >= 0] = self._engine.members.names(slots[slots >= 0])
            return labels

    def _slots(self, graph: Graph) -> Indices:
        find = self._engine.store.nodes.find
        parts = [find(Ids.of(column, kind)) for kind, column in graph.ids.columns.items()]
        return np.concatenate(parts)

    def _pairs(self) -> tuple[Indices, Indices, Floats]:
        held = self._engine.store.graph
        source, target, weights = held.pairs_at(held.everyone())
        once = np.flatnonzero(source < target)
        return source[once], target[once], weights[once]

    def _deletes(self, op: int, source: Indices | Offsets, target: Indices | Offsets) -> Batch:
        ids, count = self._engine.store.nodes.ids, len(source)
        weight, ops = np.full(count, np.nan), np.full(count, op, np.uint8)
        return Batch(ids(source), ids(target), weight, None, None, ops, self.settings)


def _pair_numbers(source: Indices, target: Indices) -> Offsets:
    """One number for each pair, which is negative if an end is."""
    numbers: Offsets = np.minimum(source, target).astype(np.int64) << 32
    return numbers | np.maximum(source, target)


def _search(ascending: Offsets, wanted: Offsets) -> Offsets:
    """Where each wanted number is, or -1."""
    places: Offsets = np.searchsorted(ascending, wanted)
    places[np.append(ascending, np.iinfo(np.int64).max)[places] != wanted] = -1
    return places
