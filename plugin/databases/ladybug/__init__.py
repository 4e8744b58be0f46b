"""Clustering in Ladybug, from Python and from Cypher. docs/ladybug.md is the manual."""

import threading
from collections.abc import Callable, Hashable, Iterable
from functools import partial
from inspect import Parameter, Signature, signature
from typing import Any, cast

from warmcut.adapters.options import GraphOptions
from warmcut.core.base.errors import InputError
from warmcut.core.base.extras import needs_extra
from warmcut.core.methods.options import MethodOptions
from warmcut.databases.attachment import Attachment
from warmcut.databases.projection import Projection
from warmcut.ladybug.tables import LadybugTables, folded
from warmcut.streaming.live import LiveClustering
from warmcut.streaming.sync import Mirror

with needs_extra("ladybug"):
    import ladybug

_Nodes = dict[tuple[bytes, str], tuple[Any, int | None]]


def project(
    connection: ladybug.Connection,
    relationship: str,
    *,
    weight: str | None = "weight",
    repeats: str = "sum",
    ignore_nodes: Iterable[Hashable] = (),
    max_degree: int | None = None,
) -> Projection:
    """Choose a relationship table to cluster. A node is the pair (table, primary key).

    Args:
        weight: The property with the weights. Null is 1, and None makes all 1.
        repeats, ignore_nodes, max_degree: As in `warmcut.to_graph`.
    """
    tables = LadybugTables(connection, relationship, weight)
    return Projection(
        tables, GraphOptions(repeats, ignore_nodes=ignore_nodes, max_degree=max_degree)
    )


def register(connection: ladybug.Connection, *attachments: Attachment) -> None:
    """Add warmcut_cluster, warmcut_stats, warmcut_label and warmcut_similar to the database.

    For the table of one of `attachments`, they answer as of its last `sync`.
    """
    functions = _Functions(connection.database, attachments)
    node = "type STRING, node STRING"
    figures = "nodes INT64, edges INT64, k INT64, modularity DOUBLE"
    signatures: dict[str, tuple[Callable[..., Any], list[Any], str]] = {
        "cluster": (functions.cluster, ["STRING", "INT64"], f"STRUCT({node}, cluster INT64)[]"),
        "stats": (functions.stats, ["STRING", "INT64"], f"STRUCT({figures})"),
        "label": (functions.label, ["STRING"] * 3, "INT64"),
        "similar": (
            functions.similar,
            ["STRING"] * 3 + ["INT64"],
            f"STRUCT({node}, similarity DOUBLE)[]",
        ),
    }
    listing: Any = connection.execute("CALL show_functions() RETURN name")
    present = {name.lower() for (name,) in listing.get_all()}
    for suffix, (function, parameters, result) in signatures.items():
        if (name := f"warmcut_{suffix}") in present:
            connection.remove_function(name)
        # Only k has a meaning for null; elsewhere a null argument gives null.
        nulls = suffix not in ("cluster", "stats")
        body = _without_annotations(function)
        connection.create_function(name, body, parameters, result, default_null_handling=nulls)


def _without_annotations(function: Callable[..., Any]) -> Callable[..., Any]:
    """Ladybug refuses annotations that it has no type for, even when it is given the types."""
    bare: Any = partial(function)
    names = signature(function).parameters
    bare.__signature__ = Signature([Parameter(name, Parameter.POSITIONAL_ONLY) for name in names])
    return cast(Callable[..., Any], bare)


class _Clustered:
    """A table's live clustering, by keys as Cypher passes them: cast to text."""

    def __init__(self, live: LiveClustering) -> None:
        self.live = live
        self._epoch = -1
        self._nodes: _Nodes = {}

    def nodes(self) -> _Nodes:
        """Each node and its cluster."""
        if self._epoch != (epoch := self.live.epoch):
            self._nodes = {
                (folded(node[0]), str(node[1])): (node, None if label < 0 else label)
                for node, label in self.live.clustering().to_dict().items()
            }
            self._epoch = epoch
        return self._nodes

    def find(self, kind: str, key: str) -> tuple[Any, int | None]:
        return self.nodes().get((folded(kind), key), (None, None))


class _Functions:
    """The bodies of the Cypher functions, which Ladybug calls from any of its threads."""

    def __init__(self, database: ladybug.Database, attachments: Iterable[Attachment]) -> None:
        self._database = database
        self._tables = {
            folded(each.projection.database.selection()["relationship"]): _Clustered(each.live)
            for each in attachments
        }
        self._attached = set(self._tables)
        self._mirrors: dict[bytes, Mirror] = {}  # of the other tables
        self._lock = threading.Lock()

    def cluster(self, relationship: str, k: int | None) -> list[dict[str, Any]]:
        return [
            {"type": kind, "node": str(key), "cluster": cluster}
            for (kind, key), cluster in self._current(relationship, k).nodes().values()
        ]

    def stats(self, relationship: str, k: int | None) -> dict[str, Any]:
        stats = self._current(relationship, k).live.stats()
        return {name: getattr(stats, name) for name in ("nodes", "edges", "k", "modularity")}

    def label(self, relationship: str, kind: str, key: str) -> int | None:
        return self._table(relationship).find(kind, key)[1]

    def similar(self, relationship: str, kind: str, key: str, n: int) -> list[dict[str, Any]]:
        table = self._table(relationship)
        node, cluster = table.find(kind, key)
        return [
            {"type": other[0], "node": str(other[1]), "similarity": cosine}
            for other, cosine in ([] if cluster is None else table.live.similar(node, n))
        ]

    def _current(self, relationship: str, k: int | None) -> _Clustered:
        with self._lock:
            if folded(relationship) not in self._attached:
                self._refresh(relationship, k)
            table = self._table(relationship)
        if k not in (None, table.live.settings.method.k):
            raise InputError(f"{relationship} is attached with another k; pass NULL for it")
        return table

    def _refresh(self, relationship: str, k: int | None) -> None:
        """Update the table's clustering warm, or start one if it has none with this k."""
        name = folded(relationship)
        if name in self._mirrors and self._mirrors[name].live.settings.method.k == k:
            mirror, table = self._mirrors[name], self._tables[name]
        else:
            mirror = Mirror.empty(MethodOptions(k))
            table = _Clustered(mirror.live)
        # The calling query holds its connection, and may hold every worker thread too. With one
        # thread, a query runs on the caller's own and waits for no worker.
        with ladybug.Connection(self._database, num_threads=1) as connection:
            mirror.take_in(project(connection, relationship).read())
        if mirror.live.stale:
            mirror.live.recluster()
        self._mirrors[name], self._tables[name] = mirror, table

    def _table(self, relationship: str) -> _Clustered:
        if (table := self._tables.get(folded(relationship))) is None:
            raise InputError(f"{relationship} is not clustered yet: call warmcut_stats first")
        return table
