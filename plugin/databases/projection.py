"""A part of a graph database, and the ways to cluster it. Every database has the same ones."""

import os
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from functools import partial
from typing import cast

from warmcut.adapters.graph import Graph
from warmcut.adapters.results.clustering import Clustering
from warmcut.api import cluster
from warmcut.core.base.errors import InputError
from warmcut.core.base.memory import available_bytes, run_bytes
from warmcut.databases.database import Contents, Database, write_changes
from warmcut.databases.reports import Estimate, RunReport, Stopwatch, SyncReport
from warmcut.streaming.snapshot import Snapshot
from warmcut.streaming.sync import Mirror, live_bytes

# Rows as they come from a database: two handles and a weight, in pages and then joined, and a
# key, a handle and a label, before and after sorting.
_READ_EDGE_BYTES = 2 * 3 * 8
_READ_NODE_BYTES = 2 * (32 + 8 + 8)


class Projection:
    """Made by `warmcut.ladybug.project` or `warmcut.falkordb.project`.

    It holds no data: each method reads the database anew. `k`, `resolution`, `min_cluster_size`
    and `seed` are those of `warmcut.cluster`.
    """

    def __init__(
        self,
        database: Database,
        repeats: str = "sum",
        ignore_nodes: Iterable[Hashable] = (),
        max_degree: int | None = None,
    ) -> None:
        self.database = database
        self._repeats, self._max_degree = repeats, max_degree
        self._ignored = [ignore_nodes] if isinstance(ignore_nodes, str | int) else [*ignore_nodes]

    def estimate(self) -> Estimate:
        """The memory that a run needs, from the database's counts."""
        nodes, edges = self.database.size()
        reading = nodes * _READ_NODE_BYTES + edges * _READ_EDGE_BYTES
        run = run_bytes(nodes, edges) + reading
        return Estimate(nodes, edges, run, run + live_bytes(nodes, edges), available_bytes())

    def read(self) -> Graph:
        """The graph, for any function of warmcut."""
        return self.contents(None).graph

    def stream(
        self,
        k: int | None = None,
        *,
        resolution: float = 1.0,
        min_cluster_size: int = 1,
        seed: int = 0,
    ) -> Clustering:
        """Each node's cluster. The database is left as it is."""
        return _method(k, resolution, min_cluster_size, seed)(self.read())

    def stats(
        self,
        k: int | None = None,
        *,
        resolution: float = 1.0,
        min_cluster_size: int = 1,
        seed: int = 0,
    ) -> RunReport:
        """The figures of a run. The database is left as it is."""
        return self.run(_method(k, resolution, min_cluster_size, seed))

    def write(
        self,
        property: str = "cluster",
        k: int | None = None,
        *,
        resolution: float = 1.0,
        min_cluster_size: int = 1,
        seed: int = 0,
    ) -> RunReport:
        """Store each node's cluster in `property`, or null if the node has no edges."""
        return self.run(_method(k, resolution, min_cluster_size, seed), property)

    def run(self, method: Callable[[Graph], Clustering], property: str | None = None) -> RunReport:
        """`write`, or `stats` without a property, with any function that clusters a graph."""
        watch = Stopwatch()
        contents = self.contents(property)
        watch.lap()
        result = method(contents.graph)
        if result.graph.ids is not contents.graph.ids:
            raise InputError("the method must cluster the graph that it is given")
        watch.lap()
        written = write_changes(self.database, property, contents, result.labels)
        watch.lap()
        return RunReport.of(result, written, watch.laps)

    def attach(
        self,
        property: str | None = "cluster",
        k: int | None = None,
        *,
        resolution: float = 1.0,
        seed: int = 0,
    ) -> "Attachment":
        """Cluster and write now, and again at each `sync`. With None nothing is written."""
        attachment = Attachment(self, Mirror.empty(k, resolution, seed), property)
        attachment.sync()
        return attachment

    def resume(self, path: str | os.PathLike[str]) -> "Attachment":
        """The attachment that was saved at `path`. Its next `sync` catches up."""
        snapshot = Snapshot.read(path)
        if "selection" not in snapshot.metadata:
            raise InputError(f"{path} is a live graph that was not attached to a database")
        saved, wanted = snapshot.metadata["selection"], self.database.selection()
        if saved != wanted:
            raise InputError(f"{path} was saved for {saved}, not for {wanted}")
        live = cast(Mirror, Mirror.restore(snapshot))
        return Attachment(self, live, snapshot.metadata["property"])

    def contents(self, property: str | None) -> Contents:
        """The graph, and the labels that `property` holds."""
        contents = self.database.read(property, self._repeats)
        return replace(contents, graph=contents.graph.without(self._ignored, self._max_degree))

    def __repr__(self) -> str:
        chosen = (f"{name}={value!r}" for name, value in self.database.selection().items() if value)
        return f"<Projection: {', '.join(chosen)}>"


class Attachment:
    """A live clustering that follows a database. Ask `live` for labels and similar nodes."""

    def __init__(self, projection: Projection, live: Mirror, property: str | None) -> None:
        self.projection, self.live, self.property = projection, live, property

    def sync(self) -> SyncReport:
        """Take in what has changed, update the clusters, and write the labels that differ.

        After an error, call it again: it writes whatever is still missing.
        """
        watch, live = Stopwatch(), self.live
        contents = self.projection.contents(self.property)
        watch.lap()
        difference = live.take_in(contents.graph)
        events = live.recluster().events if live.stale else []
        labels = live.labels_of(contents.graph)
        watch.lap()
        written = write_changes(self.projection.database, self.property, contents, labels)
        watch.lap()
        size = contents.graph.n, contents.graph.edges, len(live.sizes())
        return SyncReport(live.epoch, *size, *difference, written, events, *watch.laps)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the state atomically, for `Projection.resume`."""
        selection = self.projection.database.selection()
        self.live.snapshot({"selection": selection, "property": self.property}).write(path)

    def __repr__(self) -> str:
        return f"<Attachment: {self.live!r} on {self.projection!r}>"


def _method(
    k: int | None, resolution: float, min_cluster_size: int, seed: int
) -> Callable[[Graph], Clustering]:
    return partial(
        cluster, k=k, resolution=resolution, min_cluster_size=min_cluster_size, seed=seed
    )
