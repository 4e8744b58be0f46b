"""`LiveClustering`: a graph that stays clustered while its edges come and go."""

import os
from collections.abc import Hashable, Iterable
from datetime import timedelta
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from warmcut.adapters.attributes import from_columns, read_attributes
from warmcut.adapters.columns import as_list, time_column
from warmcut.adapters.files.options import FileOptions
from warmcut.adapters.graph import Graph
from warmcut.adapters.load import to_graph
from warmcut.adapters.options import ColumnNames, GraphOptions
from warmcut.adapters.results.attributed import keyed, spelled_as
from warmcut.adapters.results.clustering import Clustering
from warmcut.adapters.results.given import Given
from warmcut.adapters.results.hierarchy import Hierarchy
from warmcut.adapters.tables import table_edges
from warmcut.core.base.arrays import Offsets, Signals
from warmcut.core.base.errors import InputError
from warmcut.core.methods.options import MethodOptions
from warmcut.streaming import queries, state
from warmcut.streaming.engine import Engine
from warmcut.streaming.graph.batch import LARGEST_WEIGHT, Batch, BatchReader
from warmcut.streaming.graph.clock import check_seconds
from warmcut.streaming.graph.ids import as_column
from warmcut.streaming.graph.settings import LiveSettings
from warmcut.streaming.labels.events import Event, table_of
from warmcut.streaming.labels.levels import path_table
from warmcut.streaming.labels.published import LabelChanges
from warmcut.streaming.snapshot import Snapshot


class LiveClustering:
    """Clusters that follow a stream of edges, and keep their ids.

    Any thread may call any method. A bad argument or row raises `InputError`, and changes nothing.

    Args:
        k, seed, resolution, min_cluster_size, iterations: As in `warmcut.cluster`.
        repeats, source_type, target_type, bipartite, ignore_nodes: As in `warmcut.to_graph`.
        max_degree: A node that exceeds this many neighbours loses its edges, and gets no more.
        window: Keep only rows later than the latest time less this. A timedelta, or a span such
            as "7d", is seconds.
        text_ids: Tell ids apart by their text, as a topic does, so that 1 and "1" are one node.
        initial: Earlier labels, as in `warmcut.cluster`, from which the first epoch starts.
        pinned: As for `pin`.
        hierarchical: Keep a `hierarchy`. The labels are then those of its leaves.
        max_cluster_size: With that, no leaf has more nodes at the end of an epoch.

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
        seed: Any = 0,
        *,
        repeats: str = "sum",
        window: float | timedelta | str | None = None,
        source_type: str | None = None,
        target_type: str | None = None,
        bipartite: bool = False,
        ignore_nodes: Iterable[Hashable] | Hashable = (),
        max_degree: int | None = None,
        resolution: float = 1.0,
        min_cluster_size: int = 1,
        iterations: int | None = None,
        text_ids: bool = False,
        initial: Any = None,
        pinned: Any = None,
        hierarchical: bool = False,
        max_cluster_size: int | None = None,
    ) -> None:
        method = MethodOptions(
            k,
            resolution=resolution,
            min_cluster_size=min_cluster_size,
            seed=seed,
            iterations=iterations,
        )
        meaning = repeats, source_type, target_type, bipartite, ignore_nodes, max_degree
        nesting = hierarchical, max_cluster_size
        self._engine = Engine(LiveSettings(*meaning, window, text_ids, method, *nesting))
        self._engine.start_from(initial, pinned)

    @classmethod
    def from_graph(cls, graph: Any, k: int | None = None, seed: Any = 0, **settings: Any) -> Self:
        """A live graph after `add_graph` and its first `recluster`, with the keywords of both."""
        reading = FileOptions.take_from(settings) | {"attributes": settings.pop("attributes", None)}
        if (initial := settings.get("initial")) is not None:
            initial = settings["initial"] = Given.of(initial, "initial")
        live = cls(k, seed, **settings)
        live.add_graph(graph, **reading)
        if initial is not None and not live._engine.members.settled_size.any():
            # This raises an error if it names none of the nodes.
            initial.on(live.graph(), strict=False)
        live.recluster()
        return live

    def add_graph(self, graph: Any, *, attributes: Any = None, **reading: Any) -> None:
        """Add anything that `cluster` accepts, with its `attributes`. Its edges never expire.

        `reading` holds the fields of `FileOptions`, such as `weight` and `header`. The nodes that
        a `Graph` ignores stay ignored.
        """
        if not isinstance(graph, Graph):
            reading = dict(**reading, **self.settings.reading())
        built = to_graph(graph, **reading)
        if built.adjacency.weights.max(initial=0) > LARGEST_WEIGHT:
            raise InputError(f"a live graph's weights must not exceed {LARGEST_WEIGHT}")
        nodes = self._engine.store.ids_in(built)
        read = None if attributes is None else keyed(graph, built, attributes)
        with self._engine.lock:
            ids = read and self._engine.check_attributes(read)
            self._engine.change(lambda store: store.add_graph(built, nodes), built.edges, built.n)
            if read and ids:
                self._engine.set_attributes(ids, read)

    def set_attributes(self, nodes: Any, attributes: Any = None) -> None:
        """Replace these nodes' attributes. A new node has a label when this returns.

        Give the nodes and a dense or sparse row for each, or else only a mapping, a table or a file
        that is keyed by node. The row None takes a node's attributes away. Raises `InputError` for
        NaN, or another width than the graph's rows have.

        >>> live = LiveClustering(k=2)
        >>> live.set_attributes({"a": [0, 0], "b": [0, 1], "x": [9, 9], "y": [9, 8]})
        >>> live.recluster().to_dict()
        {'a': 0, 'b': 0, 'x': 1, 'y': 1}
        >>> live.set_attributes(["new"], [[8, 9]])
        >>> live.labels(["new"]).tolist()
        [1]
        """
        if attributes is None:
            read = read_attributes(nodes)
        else:
            read = from_columns(as_column(nodes), {"": attributes})
        with self._engine.lock:
            if read.as_text and read.nodes is not None:
                read = read._replace(nodes=spelled_as(self.graph().nodes, as_list(read.nodes)))
            self._engine.set_attributes(self._engine.check_attributes(read), read)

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
        """Move the window's clock on to `time`, without an edge, and however far that is."""
        moment = float((times := time_column([time]))[0])
        if self.settings.window_in_seconds:
            check_seconds(times, "window")
        with self._engine.lock:
            expiring = self._engine.store.expiring(moment)
            self._engine.change(lambda store: store.advance(moment), expiring)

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
        """Checked rows for `apply`. `op` is "delete", "delete_node", or null to insert."""
        columns = {"source": source, "target": target, "weight": weight, "time": time}
        reader = BatchReader(columns | {"id": id, "op": op}, self.settings)
        types = GraphOptions(source_type=source_type, target_type=target_type).types
        return self._engine.store.checked(reader.read(types or self.settings.types))

    def batch_from(self, table: Any, *, id: Any = None) -> Batch:
        """`batch`, from a table whose columns have the names of its arguments.

        Unless there is an `op` column, `id` must name the column of edge ids, or be False to
        leave a column called id unread.
        """
        names = ColumnNames(id=id)
        edges = table_edges(table, names, stream=True)
        edges.refuse_unasked_ids(names)
        return self._engine.store.checked(
            BatchReader(edges.columns, self.settings).read(self.settings.types)
        )

    def apply(self, batch: Batch) -> None:
        """Apply the rows in order. New nodes have features and labels when this returns."""
        if batch.settings != self.settings:
            raise InputError("the batch was checked for a live graph with other settings")
        with self._engine.lock:
            self._engine.store.check_times(batch, batch.clock)
            self._engine.apply(batch)

    def recluster(self) -> Clustering:
        """End an epoch. Returns the improved labels, with what that changed in `events`."""
        with self._engine.lock:
            self._engine.recluster()
            return queries.clustering(self._engine)

    def pin(self, labels: Any) -> None:
        """Put nodes in these clusters, and keep them there whenever they have edges.

        `labels` is a mapping from node to cluster id, a Clustering or a file. A node need not have
        come yet, and -1 sets it free. Raises `InputError` if over `k` ids would be pinned.
        """
        self._engine.give(Given.of(labels, "pinned"), pinned=True)

    def refilter(self) -> None:
        """Filter all features again now, rather than when enough of the graph has changed."""
        self._engine.refilter()

    def adopt(
        self,
        nodes: Any,
        clusters: Any,
        *,
        epoch: int,
        next_cluster: int,
        provisional: Any = None,
        settled: bool = False,
        paths: Any = None,
    ) -> None:
        """Continue from labels that were published before a restart.

        They become the labels, and what `changes` compares with. The next `recluster` reviews
        every cluster, unless `settled` says that they were made for this very graph. A hierarchy
        needs each node's path in `paths`, or its levels are found anew.
        """
        ids, names = self._engine.store.ids_of(nodes), np.asarray(clusters, np.int64)
        flags = np.array([False] * len(names) if provisional is None else provisional, bool)
        if not len(ids.entries) == len(names) == len(flags) or names.min(initial=0) < -1:
            raise InputError("each node needs one cluster, of -1 or more, and one provisional flag")
        table = None if paths is None else path_table(paths, names)
        self._engine.adopt(ids, names, flags, int(epoch), int(next_cluster), settled, table)

    @property
    def settings(self) -> LiveSettings:
        """The constructor's arguments, checked. `settings.keywords()` lists them."""
        return self._engine.settings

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
        """The births, deaths, merges, splits and turnovers of the last re-clustering."""
        return list(self._engine.events)

    def changed_clusters(self) -> pa.Table:
        """A row for each cluster whose members or inner weight the last epoch changed.

        The columns are level, cluster, size, joined and left, which count nodes, and the weight
        inside with its weight_change.
        """
        return table_of(self._engine.changed_clusters)

    def hierarchy(self) -> Hierarchy:
        """The levels as of the last epoch. Raises `InputError` unless it is `hierarchical`."""
        return queries.hierarchy(self._engine)

    def clustering(self) -> Clustering:
        """Everyone's label now, without re-clustering. Later batches leave the result alone."""
        return queries.clustering(self._engine)

    def graph(self) -> Graph:
        """A copy of the graph."""
        return queries.graph(self._engine)

    def labels(self, nodes: Any) -> Offsets:
        """Each node's cluster, or -1 for a node that is unknown, or lacks edges and attributes."""
        return queries.labels(self._engine, self._engine.store.ids_of(nodes))

    def paths(self, nodes: Any) -> Offsets:
        """As `labels`, with a column for each level, coarsest first. Flat labels have one."""
        return queries.paths(self._engine, self._engine.store.ids_of(nodes))

    def features(self, nodes: Any) -> Signals:
        """A row of length 1 for each node, or zeros for one whose label is -1."""
        return queries.features(self._engine, nodes)

    def similar(self, node: Hashable, n: int = 10) -> list[tuple[Any, float]]:
        """The `n` other nodes whose features are closest to the node's, with their cosines."""
        return queries.similar(self._engine, node, n)

    def export_features(self, path: str | os.PathLike[str]) -> None:
        """Write the columns node, cluster and features to a Parquet file, atomically."""
        queries.export_features(self._engine, path)

    def members(self, cluster: int, limit: int | None = None) -> list[Any]:
        """The nodes that are in a cluster of any level, or the first `limit` of them."""
        return queries.members(self._engine, cluster, limit)

    def sizes(self, every_level: bool = False) -> dict[int, int]:
        """The number of nodes in each cluster, by cluster id. By default those are the leaves."""
        with self._engine.lock:
            self._engine.catch_up()
            levels = self._engine.levels[: None if every_level else 1]
            return dict(size for level in levels for size in level.sizes().items())

    def hubs(self) -> list[Any]:
        """The nodes that `max_degree` has set aside."""
        with self._engine.lock:
            return self._engine.store.hubs().to_list()

    def edge_ids(self) -> list[Any]:
        """The ids of the edges that the graph holds."""
        with self._engine.lock:
            return self._engine.store.held_edge_ids().to_list()

    def has_edges(self, ids: Any) -> NDArray[np.bool_]:
        """For each of these ids, whether the graph holds an edge that has it."""
        with self._engine.lock:
            store = self._engine.store
            return store.log.has(store.edge_ids.find(store.ids_of(ids)))

    def edges_at(self, node: Hashable) -> list[tuple[Any, Any, float, float]]:
        """The id, other end, weight and time (or infinity) of each edge with an id at a node."""
        with self._engine.lock:
            return self._engine.store.named_edges_at(node)

    def arrivals(self) -> LabelChanges:
        """The nodes that have not been handed out with a cluster yet, and their provisional one.

        `gone` is empty, unless more nodes have left since the last `changes` than there are.
        """
        with self._engine.lock:
            self._engine.catch_up()
            return self._engine.published.arrivals()

    def changes(self) -> LabelChanges:
        """All that differs from what this and `arrivals` have handed out, or was provisional."""
        with self._engine.lock:
            self._engine.catch_up()
            return self._engine.published.changes()

    def stats(self) -> queries.Stats:
        """Sizes, modularity, drift, churn and counts of rows."""
        return queries.stats(self._engine)

    def snapshot(
        self, metadata: dict[str, Any] | None = None, arrays: dict[str, NDArray[Any]] | None = None
    ) -> Snapshot:
        """A copy of the state, with the caller's own JSON and arrays, to write at leisure."""
        return Snapshot.of(state.capture(self._engine), metadata or {}, arrays or {})

    @classmethod
    def restore(cls, snapshot: Snapshot, **changes: Any) -> "LiveClustering":
        """An instance that continues exactly as the one in `snapshot` would have.

        `changes` are settings to replace, such as `k`, `hierarchical` or a shorter `window`. The
        next epoch follows them, and keeps the ids of clusters that match. Raises `InputError` for
        one that would change what the stored edges mean.
        """
        return live_on(state.restore(snapshot.state, changes), cls)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole state atomically. Raises `InputError` for an id that cannot be saved."""
        self.snapshot().write(path)

    @classmethod
    def load(cls, path: str | os.PathLike[str], **changes: Any) -> "LiveClustering":
        """`restore`, from a file. Raises `InputError` if it is damaged, or of a newer version."""
        return cls.restore(Snapshot.read(path), **changes)

    def __len__(self) -> int:
        return self._engine.store.graph.nodes

    def __contains__(self, node: Hashable) -> bool:
        with self._engine.lock:
            return self._engine.store.slot_of(node) >= 0

    def __repr__(self) -> str:
        stats = self.stats()
        size = f"{stats.nodes:,} nodes, {stats.edges:,} edges"
        return f"<LiveClustering: {size}, {stats.k:,} clusters, epoch {stats.epoch}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return self.restore, (self.snapshot(),)


def live_on(engine: Engine, kind: type[LiveClustering] = LiveClustering) -> LiveClustering:
    """The user's face of an engine that exists already."""
    live = kind.__new__(kind)
    live._engine = engine
    return live
