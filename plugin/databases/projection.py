"""A part of a graph database, and the ways to cluster it. Every database has the same ones."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from warmcut.adapters.graph import Graph
from warmcut.adapters.options import GraphOptions
from warmcut.adapters.results.clustering import Clustering
from warmcut.adapters.results.hierarchy import Hierarchy
from warmcut.core.base.errors import InputError
from warmcut.core.base.memory import available_bytes, run_bytes
from warmcut.databases.attachment import Attachment
from warmcut.databases.database import Contents, Cursor, Database, Request, checked_name
from warmcut.databases.options import Result, RunOptions, labels_in
from warmcut.databases.reports import Estimate, RunReport, Stopwatch
from warmcut.nesting import hierarchy
from warmcut.streaming.sync import live_bytes

# Rows as they come from a database: two handles and a weight, in pages and then joined, and a
# key, a handle and a label, before and after sorting.
_READ_EDGE_BYTES = 2 * 3 * 8
_READ_NODE_BYTES = 2 * (32 + 8 + 8)


class Projection:
    """Made by the `project` of `warmcut.neo4j`, `warmcut.falkordb` or `warmcut.ladybug`.

    It holds no data: each method reads the database anew. They all take these `options`:

    - `k`, and the method's in `warmcut.cluster`, such as `resolution` and `seed`.
    - `hierarchical` and `max_cluster_size`, for a `warmcut.hierarchy`. A node's label is then its
      path: the list of its clusters, coarsest first.
    - `attributes`: one or more node properties with numbers or lists of them, to cluster by too.
    - `fresh`, which ignores the labels that the property holds. By default they are the start, so
      clusters keep their ids and few nodes move.

    A bad argument or weight raises `InputError`, a failed query `DatabaseError`, and a graph too
    large for memory `TooLargeError`.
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
        return self.contents(RunOptions.of()).graph

    def stream(self, k: int | None = None, **options: Any) -> Any:
        """A `Clustering`, or a `Hierarchy`. The database is left as it is."""
        chosen = RunOptions.of(k, **options)
        return chosen.solve(self.contents(chosen))

    def hierarchy(self, max_cluster_size: int | None = None, *, seed: int = 0) -> Hierarchy:
        """`warmcut.hierarchy` of the graph. The database is left as it is."""
        return hierarchy(self.read(), max_cluster_size, seed=seed)

    def stats(self, k: int | None = None, **options: Any) -> RunReport:
        """The figures of a run. The database is left as it is."""
        chosen = RunOptions.of(k, **options)
        return self._run(chosen, chosen.solve, None)

    def write(self, property: str = "cluster", k: int | None = None, **options: Any) -> RunReport:
        """Store each node's label in `property`, or null if the node has no edges."""
        chosen = RunOptions.of(k, **options)
        return self._run(chosen, chosen.solve, checked_name(property))

    def run(self, method: Callable[[Graph], Clustering], property: str | None = None) -> RunReport:
        """`write`, or `stats` without a property, with any function that clusters a graph."""

        def solve(contents: Contents) -> Clustering:
            result = method(contents.graph)
            if not isinstance(result, Clustering) or result.graph.ids is not contents.graph.ids:
                raise InputError(
                    "the method must return a Clustering of the graph that it is given"
                )
            return result

        return self._run(RunOptions.of(), solve, property)

    def attach(
        self, property: str | None = "cluster", k: int | None = None, **options: Any
    ) -> Attachment:
        """Cluster and write now, and again at each `sync`. With None nothing is written."""
        attachment = Attachment(self, property, RunOptions.of(k, **options))
        attachment.sync()
        return attachment

    def resume(self, path: str | os.PathLike[str]) -> Attachment:
        """The attachment that was saved at `path`. Its next `sync` catches up.

        Raises `InputError` if the file was saved for another part of a database, or is damaged.
        """
        return Attachment.load(self, path)

    @contextmanager
    def holding_ids(self, property: str | None) -> Iterator["Projection"]:
        """The projection for one reading, and for writing `property` after it."""
        if property is None:
            yield self
        else:
            with self.database.holding_ids() as database:
                yield Projection(database, self._options)

    def contents(
        self, options: RunOptions, property: str | None = None, cursor: Cursor | None = None
    ) -> Contents:
        """The graph, or what has changed for `cursor`, and the labels that `property` holds."""
        nested, database = options.settings.hierarchical, self.database
        if property in options.attributes:
            raise InputError(f"the labels would replace the attribute {property!r}")
        request = Request(self._options.repeats, property, nested, options.attributes)
        contents = database.follow(request, cursor) if cursor else database.read(request)
        graph = contents.graph.without(self._options.ignore_nodes, self._options.max_degree)
        if property is None:
            return replace(contents, graph=graph)
        labels = contents.properties[property].labels(graph.n, nested)
        return replace(contents, graph=graph, labels=labels)

    def _run(
        self, options: RunOptions, solve: Callable[[Contents], Result], property: str | None
    ) -> RunReport:
        watch = Stopwatch()
        with self.holding_ids(property) as held:
            contents = held.contents(options, property)
            watch.lap()
            result = solve(contents)
            watch.lap()
            written = held.database.write_changes(property, contents, labels_in(result))
        watch.lap()
        return RunReport.of(result, written, watch.laps)

    def __repr__(self) -> str:
        chosen = (f"{name}={value!r}" for name, value in self.database.selection().items() if value)
        return f"<Projection: {', '.join(chosen)}>"
