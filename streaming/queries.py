"""What can be asked of a live graph."""

import os
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from warmcut.adapters.arrow import from_numpy
from warmcut.adapters.files.atomic import atomic_write
from warmcut.adapters.graph import Graph
from warmcut.adapters.results.clustering import Clustering
from warmcut.adapters.results.hierarchy import Hierarchy
from warmcut.core.base.arrays import Offsets, Signals
from warmcut.core.base.checks import check_integer
from warmcut.core.base.errors import InputError
from warmcut.core.spectral.kmeans import unit_rows
from warmcut.streaming.engine import Engine
from warmcut.streaming.graph.ids import Ids
from warmcut.streaming.graph.settings import HIERARCHICAL
from warmcut.streaming.labels.membership import ABSENT


@dataclass(frozen=True)
class Stats:
    nodes: int
    edges: int
    total_weight: float
    k: int
    epoch: int
    modularity: float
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


def stats(engine: Engine) -> Stats:
    with engine.lock:
        engine.catch_up(ids=False)
        graph = engine.store.graph
        return Stats(
            nodes=graph.nodes,
            edges=graph.edges,
            total_weight=graph.given_weight,
            k=engine.members.count,
            epoch=engine.epoch,
            modularity=engine.members.modularity(),
            drift=engine.features.drift,
            refilterings=engine.features.refilterings,
            moved=engine.moved,
            churn=engine.churn,
            clock=engine.store.clock,
            **vars(engine.store.counts),
        )


def clustering(engine: Engine) -> Clustering:
    """The labels as they are now, and the graph as it is now, each recovered when it is read."""
    with engine.lock:
        engine.catch_up()
        now, events = engine.history.mark(), [] if engine.stale else engine.events
        trust = engine.attributes.trust
    return Clustering(now.labels, now.graph, nodes=now.nodes, events=events, trust=trust)


def graph(engine: Engine) -> Graph:
    with engine.lock:
        store = engine.store
        slots = np.flatnonzero(store.graph.present()).astype(np.int32)
        ignored = store.nodes.ids(np.intersect1d(store.excluded_slots, slots)).to_list()
        return Graph(
            store.graph.as_given.subgraph(slots), store.nodes.ids(slots).to_column(), ignored
        )


def labels(engine: Engine, ids: Ids) -> Offsets:
    with engine.lock:
        engine.catch_up()
        slots = engine.store.nodes.find(ids)
        found = np.full(len(slots), -1)
        found[slots >= 0] = engine.members.names(slots[slots >= 0])
        return found


def paths(engine: Engine, ids: Ids) -> Offsets:
    with engine.lock:
        engine.catch_up()
        slots = engine.store.nodes.find(ids)
        found = np.full((len(slots), len(engine.levels)), -1)
        found[slots >= 0] = engine.levels.paths(slots[slots >= 0])
        return found


def hierarchy(engine: Engine) -> Hierarchy:
    """Its graph has the present edges among its nodes."""
    if not engine.settings.hierarchical:
        raise InputError("this live graph has flat labels: make it with ", HIERARCHICAL)
    with engine.lock:
        engine.catch_up()
        is_in = engine.members.settled > ABSENT if engine.epoch else engine.store.graph.present()
        slots = np.flatnonzero(is_in).astype(np.int32)
        then, levels = engine.history.mark(slots), engine.levels.paths(slots, engine.epoch > 0).T
    nodes, whole = cache(then.nodes), cache(then.graph)
    return Hierarchy([Clustering(labels, whole, nodes=nodes) for labels in levels])


def members(engine: Engine, cluster: int, limit: int | None) -> list[Any]:
    if limit is not None:
        check_integer("limit", limit, least=0)
    with engine.lock:
        engine.catch_up()
        level = next((each for each in engine.levels if cluster in each.ids), engine.members)
        nodes = level.nodes_in(level.ids == cluster)
        return engine.store.nodes.ids(nodes[:limit]).to_list()


def features(engine: Engine, nodes: Any) -> Signals:
    with engine.reading_features():
        found = engine.store.nodes.find(engine.store.ids_of(nodes))
        slots, places = np.unique(found, return_inverse=True)
        known = engine.attributes.beside(engine.features.of(slots[slots >= 0]), slots[slots >= 0])
        rows = np.zeros((len(slots), known.shape[1]), np.float32)
        rows[slots >= 0] = known
    return unit_rows(rows).take(places, axis=0)


def similar(engine: Engine, node: Hashable, n: int) -> list[tuple[Any, float]]:
    check_integer("n", n, least=0)
    with engine.reading_features():
        if (slot := engine.store.slot_of(node)) < 0:
            raise InputError(f"there is no node {node!r:.60}")
        has_edges, directions = engine.store.graph.degree > 0, engine.features.directions()
        cosines = np.einsum("ij,j->i", directions, directions[slot])
        cosines[~(has_edges & has_edges[slot])] = np.nan
        cosines = engine.attributes.cosines(slot, cosines)
        cosines[slot] = np.nan
        slots = np.flatnonzero(~np.isnan(cosines))
        cosines = cosines[slots].clip(-1, 1)
        best = np.argpartition(-cosines, n)[:n] if n < len(slots) else np.arange(len(slots))
        best = best[np.lexsort((best, -cosines[best]))]
        nodes = engine.store.nodes.ids(slots[best]).to_list()
    return list(zip(nodes, cosines[best].tolist(), strict=True))


def export_features(engine: Engine, path: str | os.PathLike[str]) -> None:
    import pyarrow.parquet as pq

    with engine.reading_features():
        result, directions = clustering(engine), engine.features.directions()
        slots = np.flatnonzero(engine.store.graph.present()).astype(np.int32)
        values = engine.attributes.beside(directions[slots], slots)
    vectors = pa.FixedSizeListArray.from_arrays(from_numpy(values.ravel()), values.shape[1])
    table = result.to_arrow().append_column("features", vectors)
    with atomic_write(path) as file:
        pq.write_table(table, file, use_dictionary=["cluster"])
