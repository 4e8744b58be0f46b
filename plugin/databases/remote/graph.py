"""A server's graph, read by label and relationship type or by a query, and labelled in batches."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warmcut.adapters.columns import compact
from warmcut.core.base.arrays import Indices, Offsets
from warmcut.core.base.errors import InputError
from warmcut.core.base.memory import require_room
from warmcut.core.base.progress import report
from warmcut.databases.database import (
    Contents,
    Database,
    EdgeRows,
    NodeRows,
    Request,
    check_not_key,
    joined,
    not_found,
)
from warmcut.databases.properties import PropertyError, Values
from warmcut.databases.remote.client import Client, Pages, batches, flattened, in_halves
from warmcut.databases.remote.query import EdgeQuery


class Nodes(NamedTuple):
    """Where there is no key, `keys` and `kinds` are zeros."""

    handles: Offsets
    keys: NDArray[Any]
    kinds: Offsets  # places in `labels`
    labels: Sequence[str]
    properties: list[Values]

    def contents(self, edges: EdgeRows, repeats: str) -> Contents:
        tables: dict[str | None, NodeRows] = {}
        for kind, label in enumerate(self.labels):
            if (rows := self.kinds == kind).any():
                tables[label] = NodeRows(compact(self.keys[rows].tolist()), self.handles[rows])
        tables = tables or {None: NodeRows(self.handles, self.handles)}
        return Contents.of(tables, edges, self.properties, repeats)


@dataclass(frozen=True)
class RemoteGraph(Database):
    """See `warmcut.neo4j.project` for the meaning of each field."""

    client: Client
    relationships: tuple[str, ...]
    labels: tuple[str, ...]
    key: str | None
    weight: str | None
    query: EdgeQuery | None

    def __post_init__(self) -> None:
        if self.query is not None and self.relationships:
            raise InputError("give relationship types or a query, not both")

    def selection(self) -> dict[str, Any]:
        chosen = {"relationship": sorted(self.relationships), "label": list(self.labels)}
        return chosen | {
            "key": self.key,
            "weight": self.weight,
            "query": self.query and self.query.text,
        }

    def size(self) -> tuple[int, int]:
        self._check_names()
        nodes = self._count("(x{})", self.labels)
        if self.query is None:
            return nodes, self._count("()-[x{}]->()", self.relationships)
        return nodes, self.query.count()

    def read(self, request: Request) -> Contents:
        if self.query is None:
            nodes, edges = self.rows(request)
            return nodes.contents(edges, request.repeats)
        self._check_names()
        weight = self.query.weight_column(self.weight)
        if self.query.returns_nodes():
            edges = self.query.read_nodes(weight)
            nodes = self.nodes(self.client.pages(self.labels), request)
            return nodes.contents(edges, request.repeats)
        if request.properties():
            raise InputError("to read or write a property, return whole nodes as source and target")
        return Contents(self.query.read_values(weight, request.repeats), joined([]), {})

    def write(self, property: str, contents: Contents, nodes: Indices, labels: Offsets) -> int:
        quote, is_null = self.client.quote, (labels if labels.ndim == 1 else labels[:, 0]) < 0
        columns = {"ids": contents.handles[nodes].tolist(), "labels": labels.tolist()}
        for row in np.flatnonzero(is_null).tolist():
            columns["labels"][row] = None
        # The id may have gone to a new node since it was read.
        same_node = self.client.has_label(self.labels)
        if self.key is not None:
            found = contents.graph.ids.take(nodes)
            columns["keys"] = [key for _, key in found]
            same_node += f" AND n.{quote(self.key)} = $keys[row]"
            if len(self.labels) != 1:
                columns["kinds"] = [kind for kind, _ in found]
                same_node += " AND ($kinds[row] IN labels(n) OR $kinds[row] = '')"
        query = (
            "UNWIND range(0, size($ids) - 1) AS row WITH row, $ids[row] AS wanted "
            f"MATCH (n) WHERE id(n) = wanted WITH n, row WHERE {same_node} "
            f"SET n.{quote(property)} = $labels[row] RETURN count(n)"
        )

        def send(rows: range) -> int:
            batch = {name: column[rows.start : rows.stop] for name, column in columns.items()}
            (count,) = self.client.ask(query, batch, write=True)
            report("writing", rows.stop / len(nodes))
            return int(count)

        return sum(sum(in_halves(send, rows)) for rows in batches(len(nodes)))

    def rows(self, request: Request) -> tuple[Nodes, EdgeRows]:
        """All that the labels and the relationship types select."""
        require_room(*self.size())
        pages = self.client.pages(self.labels)
        nodes, edges = self.nodes(pages, request), self.edges(pages, request.repeats)
        if self.weight in (None, "weight") or not len(edges.source):
            return nodes, edges
        if edges.weights is not None:
            count = f"count(r.{self.client.quote(self.weight)})"
            if (edges.weights != 1).any() or any(self._returning(pages, "->", count)[0]):
                return nodes, edges
        raise InputError(f"no relationship has the property {self.weight!r}")

    def nodes(self, pages: Pages, request: Request) -> Nodes:
        check_not_key(request.property, self.key)
        client, names, labels = self.client, request.properties(), []
        aggregates = [client.packed("id(n)")]
        for value in (f"n.{client.quote(name)}" for name in names):
            holder = f"CASE WHEN {value} IS NOT NULL THEN id(n) END"
            aggregates += [client.packed(holder), client.packed(value)]
        if self.key is not None:
            # A node goes under the first of the labels that it has.
            labels = [*(self.labels or client.names("db.labels", "label")), ""]
            cases = (
                f"WHEN n:{client.quote(each)} THEN {at}" for at, each in enumerate(labels[:-1])
            )
            kind = f"CASE {' '.join(cases)} ELSE {len(labels) - 1} END" if labels[1:] else "0"
            aggregates += [
                client.packed(kind),
                f"collect(coalesce(n.{client.quote(self.key)}, []))",
            ]
        columns = iter(pages.returning(", ".join(aggregates)))
        handles = client.numbers(next(columns))
        properties = [self._values(name, next(columns), next(columns)) for name in names]
        kinds = keys = np.zeros(len(handles), np.int64)
        if self.key is not None:
            kinds, keys = client.numbers(next(columns)), self._keys(next(columns), handles)
        return Nodes(handles, keys, kinds, labels, properties)

    def edges(self, pages: Pages, repeats: str, either_way: bool = False) -> EdgeRows:
        """The relationships that start at the nodes of `pages`, or touch them `either_way`."""
        weight = None
        if self.weight and self.weight in self.client.names("db.propertyKeys", "propertyKey"):
            weight = f"r.{self.client.quote(self.weight)}"
        return self.client.edges(
            lambda aggregates: self._returning(pages, "-" if either_way else "->", aggregates),
            weight,
            "id(r)" if either_way or (weight and repeats == "last") else None,
        )

    def _returning(self, pages: Pages, arrow: str, aggregates: str) -> list[Any]:
        types = ":" * bool(self.relationships) + "|".join(
            map(self.client.quote, self.relationships)
        )
        match = f"{pages.match} WITH n AS source MATCH (source)-[r{types}]{arrow}(target)"
        # FalkorDB gives parallel relationships as one row, unless the query uses them.
        return pages.columns(f"{match} RETURN {aggregates}, count(r)", {})[:-1]

    def _check_names(self) -> None:
        self.client.require_graph()
        types = self.client.names("db.relationshipTypes", "relationshipType")
        for kind, pattern, given, known in (
            ("label", "(:{})", self.labels, self.client.names("db.labels", "label")),
            ("relationship type", "()-[:{}]->()", self.relationships, types),
        ):
            for name in given:
                matching = pattern.format(self.client.quote(name))
                if name not in known and not self.client.once_had(matching):
                    raise not_found(kind, name, known)

    def _count(self, pattern: str, kinds: Sequence[str]) -> int:
        """The server keeps these counts, one kind at a time."""
        patterns = [pattern.format(f":{self.client.quote(kind)}") for kind in kinds]
        queries = (f"MATCH {each} RETURN count(x)" for each in patterns or [pattern.format("")])
        return sum(self.client.ask(query, {})[0] for query in queries)

    def _values(self, name: str, holders: Any, cells: Any) -> Values:
        try:
            values = flattened(map(self.client.unpacked, cells))
        except ValueError:
            raise PropertyError.of(name) from None
        return Values.of(name, self.client.numbers(holders), values)

    def _keys(self, cells: Any, handles: Offsets) -> NDArray[Any]:
        keys = self.client.values(cells)
        if not set(map(type, keys)) <= {int, str}:
            row = next(row for row, key in enumerate(keys) if type(key) not in (int, str))
            raise InputError(
                f"the node with ID {handles[row]} has no integer or text under the key "
                f"{self.key!r}; choose labels whose nodes all have one, or no key"
            )
        return np.array(keys, object)
