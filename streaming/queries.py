"""What can be asked of a live graph. No question changes its graph, features or labels."""

import os
from collections.abc import Hashable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from warmcut.adapters.arrow import from_numpy
from warmcut.adapters.files.atomic import atomic_write
from warmcut.adapters.graph import Graph
from warmcut.adapters.results.clustering import Clustering
from warmcut.core.base.arrays import Indices, Offsets, Signals
from warmcut.core.base.errors import InputError
from warmcut.core.community.scores import cluster_totals
from warmcut.core.spectral.kmeans import unit_rows
from warmcut.streaming.engine import Engine
from warmcut.streaming.graph.store import HUB
from warmcut.streaming.labels.overlap import Event
from warmcut.streaming.labels.published import LabelChanges
from warmcut.streaming.labels.warm import WIDTH


@dataclass(frozen=True)
class Stats:
    nodes: int
    edges: int
    total_weight: float
    k: int
    epoch: int
    modularity: float  # measured once in each epoch, when first asked for
    drift: float  # the share of the graph that has changed since the last full filtering
    refilterings: int
    moved: int  # nodes whose cluster the last re-clustering changed
    churn: float  # those, as a share of the nodes
    clock: float | None  # the latest time seen
    rows: int
    absent_deletes: int
    late_rows: int
    ignored_rows: int
    expired_rows: int


class Queries:
    """The reading half of `LiveClustering`."""

    _engine: Engine
    _lock: AbstractContextManager[object]
    _modularity = (-1, 0.0)  # the number of the review that it was measured after, and its value

    @property
    def epoch(self) -> int:
        """The number of re-clusterings so far."""
        return self._engine.epoch

    @property
    def next_cluster(self) -> int:
        """The id that the next new cluster will get."""
        return self._engine.members.next_id

    @property
    def stale(self) -> bool:
        """Whether the graph has changed since the last re-clustering."""
        return self._engine.stale

    @property
    def events(self) -> list[Event]:
        """The births, deaths, merges and splits of the last re-clustering."""
        return list(self._engine.events)

    def clustering(self) -> Clustering:
        """Everyone's label now, without re-clustering. Later batches leave the result alone."""
        with self._lock:
            return self._engine.clustering()

    def graph(self) -> Graph:
        """A copy of the graph."""
        return self.clustering().graph

    def labels(self, nodes: Any) -> Offsets:
        """Each node's cluster, or -1 for a node that is unknown or has no edges."""
        with self._lock:
            slots = self._find(nodes)
            labels = np.full(len(slots), -1)
            labels[slots >= 0] = self._engine.members.names(slots[slots >= 0])
            return labels

    def features(self, nodes: Any) -> Signals:
        """A row of length 1 for each node, or zeros for one that is unknown or has no edges."""
        with self._lock:
            slots, places = np.unique(self._find(nodes), return_inverse=True)
            rows = np.zeros((len(slots), WIDTH), np.float32)
            rows[slots >= 0] = self._engine.features.of(slots[slots >= 0])
        return unit_rows(rows).take(places, axis=0)

    def similar(self, node: Hashable, n: int = 10) -> list[tuple[Any, float]]:
        """The `n` other nodes whose features are closest to the node's, with their cosines."""
        _check_count("n", n)
        with self._lock:
            if node not in self:
                raise InputError(f"there is no node {node!r:.60}")
            slot, has_edges = self._find([node])[0], self._engine.store.graph.degree > 0
            slots = np.flatnonzero(has_edges & has_edges[slot])
            slots, directions = slots[slots != slot], self._engine.features.directions()
            cosines = np.einsum("ij,j->i", directions, directions[slot])[slots].clip(-1, 1)
            best = np.argpartition(-cosines, n)[:n] if n < len(slots) else np.arange(len(slots))
            best = best[np.lexsort((best, -cosines[best]))]
            return list(zip(self._ids(slots[best]), cosines[best].tolist(), strict=True))

    def export_features(self, path: str | os.PathLike[str]) -> None:
        """Write the columns node, cluster and features to a Parquet file, atomically."""
        import pyarrow.parquet as pq

        with self._lock:
            result, directions = self.clustering(), self._engine.features.directions()
            values = directions[self._engine.store.graph.present()].ravel()
        vectors = pa.FixedSizeListArray.from_arrays(from_numpy(values), WIDTH)
        table = result.to_arrow().append_column("features", vectors)
        with atomic_write(path) as file:
            pq.write_table(table, file, use_dictionary=["cluster"])

    def members(self, cluster: int, limit: int | None = None) -> list[Any]:
        """The nodes that are in a cluster, or the first `limit` of them."""
        if limit is not None:
            _check_count("limit", limit)
        with self._lock:
            members = self._engine.members
            label = np.flatnonzero(members.ids == cluster)
            return (
                self._ids(np.flatnonzero(members.labels == label[0])[:limit]) if len(label) else []
            )

    def sizes(self) -> dict[int, int]:
        """The number of nodes in each cluster, by cluster id."""
        with self._lock:
            ids, size = self._engine.members.ids, self._engine.members.size
            return dict(sorted(zip(ids[size > 0].tolist(), size[size > 0].tolist(), strict=True)))

    def hubs(self) -> list[Any]:
        """The nodes that `max_degree` has set aside."""
        with self._lock:
            return self._ids(np.flatnonzero(self._engine.store.barred == HUB))

    def edge_ids(self) -> list[Any]:
        """The ids of the edges that the graph holds."""
        with self._lock:
            store = self._engine.store
            return store.edge_ids.ids(np.flatnonzero(store.ledger.record_of >= 0)).to_list()

    def arrivals(self) -> LabelChanges:
        """The nodes that have not been handed out with a cluster yet, and their provisional one."""
        with self._lock:
            return self._engine.handouts.arrivals()

    def changes(self) -> LabelChanges:
        """All that differs from what this and `arrivals` have handed out, or was provisional."""
        with self._lock:
            return self._engine.handouts.changes()

    def stats(self) -> Stats:
        with self._lock:
            engine, store = self._engine, self._engine.store
            counts, nodes = store.counts.copy(), len(self)
            counts["absent_deletes"] += store.ledger.absent_deletes
            return Stats(
                nodes=nodes,
                edges=store.graph.edges,
                total_weight=store.graph.total_weight,
                k=engine.members.count,
                epoch=engine.epoch,
                modularity=self._measured_modularity(),
                drift=engine.features.drift,
                refilterings=engine.features.refilterings,
                moved=engine.moved,
                churn=engine.churn,
                clock=store.clock,
                expired_rows=store.ledger.expired_rows,
                **counts,
            )

    def __len__(self) -> int:
        return self._engine.store.graph.nodes

    def __contains__(self, node: Hashable) -> bool:
        with self._lock:
            slots = self._find([node])
            return bool(slots[0] >= 0 and self._engine.store.graph.present(slots)[0])

    def __repr__(self) -> str:
        engine = self._engine
        size = f"{len(self):,} nodes, {engine.store.graph.edges:,} edges"
        return f"<LiveClustering: {size}, {engine.members.count:,} clusters, epoch {self.epoch}>"

    def _find(self, nodes: Any) -> Indices:
        store = self._engine.store
        return store.nodes.find(store.ids_of(nodes))

    def _ids(self, slots: Indices | Offsets) -> list[Any]:
        return self._engine.store.nodes.ids(slots).to_list()

    def _measured_modularity(self) -> float:
        engine = self._engine
        when = engine.epoch + engine.reviewer.reviews
        if self._modularity[0] != when:
            totals = cluster_totals(engine.store.graph.adjacency, engine.members.labels)
            self._modularity = when, totals.modularity()
        return self._modularity[1]


def _check_count(name: str, value: Any) -> None:
    if not isinstance(value, int | np.integer) or value < 0:
        raise InputError(f"{name} must be an integer that is not negative, not {value!r}")
