"""A FalkorDB graph, read by label and relationship type or by a query, and labelled in batches."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from warmcut.adapters.columns import compact
from warmcut.core.base.arrays import Indices, Offsets
from warmcut.core.base.errors import InputError
from warmcut.core.base.memory import require_room
from warmcut.core.base.progress import report
from warmcut.databases.database import (
    Contents,
    EdgeRows,
    NodeRows,
    check_not_key,
    joined,
    not_found,
)
from warmcut.falkordb.client import (
    ask,
    batches,
    in_halves,
    names,
    quote,
    require_graph,
)
from warmcut.falkordb.pages import Pages, packed, read_edges, unpacked, values, within
from warmcut.falkordb.query import EdgeQuery


@dataclass(frozen=True)
class FalkorDBGraph:
    """See `warmcut.falkordb.project` for the meaning of each field."""

    graph: Any
    relationships: tuple[str, ...]
    labels: tuple[str, ...]
    key: str | None
    weight: str | None
    query: EdgeQuery | None

    def __post_init__(self) -> None:
        if not hasattr(self.graph, "ro_query"):
            found = type(self.graph).__name__
            raise InputError(f"expected the result of FalkorDB.select_graph, not a {found}")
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
        return nodes, self.query.count(Pages(self.graph))

    def read(self, property: str | None, repeats: str) -> Contents:
        pages = Pages(self.graph)
        if self.query is None:
            require_room(*self.size())
            edges = self._relationships(pages, repeats)
        else:
            self._check_names()
            weight = self.query.weight_column(self.weight)
            if not self.query.returns_nodes(pages):
                if property is not None:
                    raise InputError("to write labels, return whole nodes as source and target")
                return Contents(self.query.read_values(pages, weight, repeats), *[joined([])] * 2)
            edges = self.query.read_nodes(pages, weight)
        return Contents.of(self._nodes(pages, property), edges, repeats)

    def write(self, property: str, contents: Contents, nodes: Indices, labels: Offsets) -> None:
        columns = {
            "ids": contents.handles[nodes].tolist(),
            "labels": [None if label < 0 else label for label in labels.tolist()],
        }
        # The id may have gone to a new node since it was read.
        same_node = self._has_label()
        if self.key is not None:
            columns["keys"] = [key for _, key in contents.graph.ids.take(nodes)]
            same_node += f" AND n.{quote(self.key)} = $keys[row]"
        query = (
            "UNWIND range(0, size($ids) - 1) AS row WITH row, $ids[row] AS wanted "
            f"MATCH (n) WHERE id(n) = wanted WITH n, row WHERE {same_node} "
            f"SET n.{quote(property)} = $labels[row] RETURN count(n)"
        )

        def send(rows: range) -> None:
            batch = {name: column[rows.start : rows.stop] for name, column in columns.items()}
            ask(self.graph, query, batch, write=True)
            report("writing", rows.stop / len(nodes))

        for rows in batches(len(nodes)):
            in_halves(send, rows)

    def _check_names(self) -> None:
        require_graph(self.graph)
        types = names(self.graph, "db.relationshipTypes", "relationshipType")
        for kind, given, known in (
            ("label", self.labels, self._all_labels()),
            ("relationship type", self.relationships, types),
        ):
            for name in given:
                if quote(name) and name not in known:
                    raise not_found(kind, name, known)

    def _all_labels(self) -> list[str]:
        return names(self.graph, "db.labels", "label")

    def _count(self, pattern: str, kinds: Sequence[str]) -> int:
        """The server keeps these counts, one kind at a time."""
        patterns = [pattern.format(f":{quote(kind)}") for kind in kinds] or [pattern.format("")]
        return sum(ask(self.graph, f"MATCH {each} RETURN count(x)", {})[0] for each in patterns)

    def _has_label(self) -> str:
        return f"({' OR '.join(f'n:{quote(label)}' for label in self.labels) or 'true'})"

    def _page_of_nodes(self) -> str:
        if len(self.labels) == 1:
            return f"MATCH (n:{quote(self.labels[0])}) WHERE {within('n')}"
        return f"MATCH (n) WHERE {within('n')} WITH n WHERE {self._has_label()}"

    def _nodes(self, pages: Pages, property: str | None) -> dict[str | None, NodeRows]:
        stored = "-1"
        if property is not None:
            check_not_key(property, self.key)
            stored = f"coalesce(n.{quote(property)}, -1)"
        aggregates = [packed("id(n)"), packed(stored)]
        kinds = self.labels or self._all_labels()
        if self.key is not None:
            cases = "".join(f"WHEN n:{quote(kind)} THEN {at} " for at, kind in enumerate(kinds))
            aggregates += [packed(f"CASE {cases}ELSE -1 END" if kinds else "-1")]
            aggregates += [f"collect(coalesce(n.{quote(self.key)}, []))"]
        columns = pages.columns(f"{self._page_of_nodes()} RETURN {', '.join(aggregates)}")
        handles = unpacked(columns[0])
        try:
            labels = unpacked(columns[1])
        except msgspec.DecodeError:
            raise InputError(
                f"the property {property!r} holds values that are not labels; choose another"
            ) from None
        if self.key is None or not len(handles):
            return {None: NodeRows(handles, handles, labels)}
        keys, kind_of = self._keys(columns[3], handles), unpacked(columns[2])
        tables: dict[str | None, NodeRows] = {}
        for kind in np.unique(kind_of).tolist():
            rows = np.flatnonzero(kind_of == kind)
            own_keys = compact([keys[row] for row in rows.tolist()])
            tables[kinds[kind] if kind >= 0 else ""] = NodeRows(
                own_keys, handles[rows], labels[rows]
            )
        return tables

    def _keys(self, pages: Any, handles: Offsets) -> list[Any]:
        keys = values(pages)
        if not set(map(type, keys)) <= {int, str}:
            row = next(row for row, key in enumerate(keys) if type(key) not in (int, str))
            raise InputError(
                f"the node with ID {handles[row]} has no integer or text under the key "
                f"{self.key!r}; choose labels whose nodes all have one, or no key"
            )
        return keys

    def _relationships(self, pages: Pages, repeats: str) -> EdgeRows:
        types = ":" * bool(self.relationships) + "|".join(map(quote, self.relationships))
        match = f"{self._page_of_nodes()} WITH n AS source MATCH (source)-[r{types}]->(target)"

        def returning(aggregates: str) -> list[Any]:
            # Parallel relationships come back as one row, unless the query uses them.
            return pages.columns(f"{match} RETURN {aggregates}, count(r)")[:-1]

        properties = names(self.graph, "db.propertyKeys", "propertyKey")
        weight = f"r.{quote(self.weight)}" if self.weight and self.weight in properties else None
        edges = read_edges(returning, weight, "id(r)" if repeats == "last" else None)
        if self.weight in (None, "weight") or not len(edges.source):
            return edges
        if weight and ((edges.weights != 1).any() or any(returning(f"count({weight})")[0])):
            return edges
        raise InputError(f"no relationship has the property {self.weight!r}")
