"""A part of a graph database, and the ways to cluster it. Every database has the same ones."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from warmcut.adapters.graph import Graph
from warmcut.adapters.options import GraphOptions
from warmcut.adapters.results.clustering import Clustering
from warmcut.adapters.results.hierarchy import Hierarchy
from warmcut.api import cluster
from warmcut.core.base.errors import InputError
from warmcut.core.base.memory import available_bytes, run_bytes
from warmcut.core.methods.options import MethodOptions
from warmcut.databases.attachment import Attachment
from warmcut.databases.database import Contents, Database, write_changes
from warmcut.databases.reports import Estimate, RunReport, Stopwatch
from warmcut.nesting import hierarchy
from warmcut.streaming.sync import Mirror, live_bytes

# Rows as they come from a database: two handles and a weight, in pages and then joined, and a
# key, a handle and a label, before and after sorting.
_READ_EDGE_BYTES = 2 * 3 * 8
_READ_NODE_BYTES = 2 * (32 + 8 + 8)


class Projection:
    """Made by `warmcut.ladybug.project` or `warmcut.falkordb.project`.

    It holds no data: each method reads the database anew. `k` and `options` are the method's
    in `warmcut.cluster`, such as `resolution` and `seed`. A bad argument or weight raises
    `InputError`, a failed query `DatabaseError`, and a graph too large for memory `TooLargeError`.
    """

    def __init__(self, database: Database, options: GraphOptions) -> None:
        self.database, self._options = database, options

    def estimate(self) -> Estimate:
        """The memory that a run needs, from the database's counts."""
        nodes, edges = self.database.size()
        reading = nodes * _READ_NODE_BYTES + edges * _READ_EDGE_BYTES
        run = run_bytes(nodes, edges) + reading
        return Estimate(nodes, edges, run, run + live_bytes(nodes, edges), available_bytes())

    def read(self) -> Graph:
        """The graph, for any function of warmcut."""
        return self.contents(None).graph

    def stream(self, k: int | None = None, **options: Any) -> Clustering:
        """Each node's cluster. The database is left as it is."""
        return _method(k, options)(self.read())

    def hierarchy(self, max_cluster_size: int | None = None, *, seed: int = 0) -> Hierarchy:
        """`warmcut.hierarchy` of the graph. The database is left as it is."""
        return hierarchy(self.read(), max_cluster_size, seed=seed)

    def stats(self, k: int | None = None, **options: Any) -> RunReport:
        """The figures of a run. The database is left as it is."""
        return self.run(_method(k, options))

    def write(self, property: str = "cluster", k: int | None = None, **options: Any) -> RunReport:
        """Store each node's cluster in `property`, or null if the node has no edges."""
        return self.run(_method(k, options), property)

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
        min_cluster_size: int = 1,
        seed: int = 0,
    ) -> Attachment:
        """Cluster and write now, and again at each `sync`. With None nothing is written."""
        method = MethodOptions(
            k, resolution=resolution, min_cluster_size=min_cluster_size, seed=seed
        )
        attachment = Attachment(self, Mirror.empty(method), property)
        attachment.sync()
        return attachment

    def resume(self, path: str | os.PathLike[str]) -> Attachment:
        """The attachment that was saved at `path`. Its next `sync` catches up.

        Raises `InputError` if the file was saved for another part of a database, or is damaged.
        """
        return Attachment.load(self, path)

    def contents(self, property: str | None) -> Contents:
        """The graph, and the labels that `property` holds."""
        contents = self.database.read(property, self._options.repeats)
        graph = contents.graph.without(self._options.ignore_nodes, self._options.max_degree)
        return replace(contents, graph=graph)

    def __repr__(self) -> str:
        chosen = (f"{name}={value!r}" for name, value in self.database.selection().items() if value)
        return f"<Projection: {', '.join(chosen)}>"


def _method(k: int | None, options: dict[str, Any]) -> Callable[[Graph], Clustering]:
    return partial(cluster, **vars(MethodOptions(k, **options)))
