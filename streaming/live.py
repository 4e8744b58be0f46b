"""`LiveClustering`: a graph that stays clustered while its edges come and go."""

import os
import threading
from collections.abc import Hashable, Iterable
from datetime import timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warmcut.adapters.columns import time_column
from warmcut.adapters.graph import Graph
from warmcut.adapters.load import to_graph
from warmcut.adapters.nodes import node_types
from warmcut.adapters.results.clustering import Clustering
from warmcut.core.base.errors import InputError
from warmcut.core.base.interrupts import uninterrupted
from warmcut.streaming.engine import Engine
from warmcut.streaming.graph.batch import LARGEST_WEIGHT, Batch, BatchReader, table_columns
from warmcut.streaming.graph.ids import as_column
from warmcut.streaming.graph.settings import Settings, duration
from warmcut.streaming.queries import Queries
from warmcut.streaming.snapshot import Snapshot


class LiveClustering(Queries):
    """Clusters that follow a stream of edges, and keep their ids.

    Args:
        k: The number of clusters, or None to choose it.
        repeats: Whether the rows of one pair add up ("sum") or replace each other ("last").
        window: Keep only rows later than the latest time less this; a timedelta is seconds.
        source_type, target_type: Make each node a pair (type, id).
        ignore_nodes: Nodes whose edges are left out.
        max_degree: A node that exceeds this many neighbours loses its edges, and gets no more.
        resolution: Above 1 gives more and smaller clusters.
        text_ids: Tell ids apart by their text, as a topic does, so that 1 and "1" are one node.

    Any thread may call any method.

    >>> live = LiveClustering(k=2)
    >>> live.add_edges(list("abcxyzc"), list("bcayzxx"))
    >>> [sorted(members) for members in live.recluster().communities()]
    [['a', 'b', 'c'], ['x', 'y', 'z']]
    >>> live.add_edges(["new"], ["z"])
    >>> live.labels(["a", "z", "new"]).tolist()
    [0, 1, 1]
    """

    def __init__(
        self,
        k: int | None = None,
        seed: int = 0,
        *,
        repeats: str = "sum",
        window: float | timedelta | None = None,
        source_type: str | None = None,
        target_type: str | None = None,
        ignore_nodes: Iterable[Hashable] = (),
        max_degree: int | None = None,
        resolution: float = 1.0,
        text_ids: bool = False,
    ) -> None:
        ignored = [ignore_nodes] if isinstance(ignore_nodes, str | int) else ignore_nodes
        self.settings = Settings(
            k=k,
            seed=seed,
            repeats=repeats,
            window=None if window is None else duration(window),
            source_type=source_type,
            target_type=target_type,
            ignore_nodes=tuple(sorted(ignored, key=repr)),  # a set has no order of its own
            max_degree=max_degree,
            resolution=resolution,
            text_ids=bool(text_ids),
        )
        self._lock = threading.RLock()
        self._engine = Engine(self.settings, self._lock)

    @classmethod
    def from_graph(cls, graph: Any, k: int | None = None, seed: int = 0) -> "LiveClustering":
        """Start from anything that `cluster` accepts. For other settings, see `add_graph`."""
        live = cls(k, seed)
        live.add_graph(graph)
        live.recluster()
        return live

    def add_graph(self, graph: Any) -> None:
        """Add the nodes and edges of anything that `cluster` accepts. They never expire."""
        if not isinstance(graph, Graph):
            settings = self.settings
            graph = to_graph(
                graph,
                repeats=settings.repeats,
                source_type=settings.source_type,
                target_type=settings.target_type,
            )
        if graph.adjacency.weights.max(initial=0) > LARGEST_WEIGHT:
            raise InputError(f"a live graph's weights must not exceed {LARGEST_WEIGHT}")
        with self._lock:
            self._engine.change(lambda store: store.add_graph(graph))

    def add_edges(
        self, source: Any, target: Any, weight: Any = None, time: Any = None, id: Any = None
    ) -> None:
        """Add rows. One with an `id` replaces the edge that has that id."""
        columns = {"source": source, "target": target, "weight": weight, "time": time, "id": id}
        self.apply(BatchReader(columns, self.settings).read(self.settings.types, needs_weight=True))

    def remove_edges(
        self, source: Any = None, target: Any = None, weight: Any = None, id: Any = None
    ) -> None:
        """Drop pairs, or subtract `weight` from them, or drop the edges with these ids."""
        self.apply(self.batch(source, target, weight, id=id, op="delete"))

    def remove_nodes(self, nodes: Any) -> None:
        """Drop nodes with all their edges. A typed node is given as (type, id)."""
        self.apply(
            BatchReader({"source": as_column(nodes), "op": "delete_node"}, self.settings).read(None)
        )

    def advance(self, time: Any) -> None:
        """Move the window's clock on to `time`, without an edge."""
        moment = float(time_column([time])[0])
        with self._lock:
            self._engine.change(lambda store: store.advance(moment))

    def batch(
        self,
        source: Any,
        target: Any,
        weight: Any = None,
        time: Any = None,
        id: Any = None,
        op: Any = None,
        *,
        source_type: str | None = None,
        target_type: str | None = None,
    ) -> Batch:
        """Check rows of inserts and deletes for `apply`, and change nothing.

        `op` is "delete", "delete_node", or null to insert.
        """
        columns = {"source": source, "target": target, "weight": weight, "time": time}
        reader = BatchReader(columns | {"id": id, "op": op}, self.settings)
        types = node_types(source_type, target_type) or self.settings.types
        return reader.read(types)

    def batch_from(self, table: Any) -> Batch:
        """`batch`, from a table whose columns have the names of its arguments."""
        return BatchReader(table_columns(table), self.settings).read(self.settings.types)

    def apply(self, batch: Batch) -> None:
        """Apply the rows in order. New nodes have features and labels when this returns."""
        if batch.settings != self.settings:
            raise InputError("the batch was checked for a live graph with other settings")
        if len(batch):
            with self._lock:
                self._engine.change(lambda store: store.apply(batch))

    def recluster(self) -> Clustering:
        """End an epoch: improve the labels, and report what that changed in `events`."""
        with self._lock:
            self._engine.recluster()
            return self._engine.clustering()

    def refilter(self) -> None:
        """Filter all features again now, rather than when enough of the graph has changed."""
        with self._lock:
            self._engine.features.refilter(self._engine.store.nodes.keys)

    def adopt(
        self,
        nodes: Any,
        clusters: Any,
        *,
        epoch: int,
        next_cluster: int,
        provisional: Any = None,
        settled: bool = False,
    ) -> None:
        """Continue from labels that were published before a restart.

        They become the labels, and what `changes` compares with. The next `recluster` reviews
        every cluster, unless `settled` says that they were made for this very graph.
        """
        ids, names = self._engine.store.ids_of(nodes), np.asarray(clusters, np.int64)
        flags = (
            np.zeros(len(names), np.bool_) if provisional is None else np.array(provisional, bool)
        )
        if not len(ids.entries) == len(names) == len(flags) or names.min(initial=0) < -1:
            raise InputError("each node needs one cluster, of -1 or more, and one provisional flag")
        with self._lock, uninterrupted():
            engine = self._engine
            engine.epoch = int(epoch)
            engine.members.next_id = max(int(next_cluster), int(names.max(initial=-1)) + 1)
            engine.adopt(engine.store.add_nodes(ids), names, flags, settled)

    def snapshot(
        self, metadata: dict[str, Any] | None = None, arrays: dict[str, NDArray[Any]] | None = None
    ) -> Snapshot:
        """A copy of the state, with the caller's own JSON and arrays, to write at leisure."""
        with self._lock:
            state = self._engine.state() | {"settings": self.settings.as_dict()}
        return Snapshot.of(state, metadata or {}, arrays or {})

    @classmethod
    def restore(cls, snapshot: Snapshot) -> "LiveClustering":
        live = cls(**Settings.arguments(snapshot.state["settings"]))
        live._engine.set_state(snapshot.state)
        return live

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole state atomically."""
        self.snapshot().write(path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "LiveClustering":
        """An instance that continues exactly as the saved one would have."""
        return cls.restore(Snapshot.read(path))

    def __reduce__(self) -> tuple[Any, ...]:
        return self.restore, (self.snapshot(),)
