"""A Ladybug relationship table and the node tables that it joins, moved as Arrow."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from warmcut.adapters.arrow import from_numpy, to_numpy
from warmcut.adapters.columns import Column, column_to_arrow, id_column
from warmcut.core.base.arrays import Indices, Offsets
from warmcut.core.base.errors import InputError
from warmcut.core.base.memory import require_room
from warmcut.core.base.progress import report
from warmcut.databases.database import (
    Contents,
    DatabaseError,
    EdgeRows,
    NodeRows,
    check_not_key,
    checked_name,
    not_found,
)

_INTEGERS = {f"{sign}INT{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)} | {"SERIAL"}
_PLAIN_KEYS = _INTEGERS | {"STRING", "DOUBLE", "FLOAT"}
_NUMBERS = _INTEGERS | {"INT128", "UINT128", "DOUBLE", "FLOAT", "DECIMAL"}
_CHUNK_ROWS = 1 << 20


class Property(NamedTuple):
    name: str
    type: str


def quote(name: str) -> str:
    """A table's or a property's name as an identifier."""
    return "`" + checked_name(name).replace("`", "``") + "`"


def folded(name: str) -> bytes:
    """Ladybug's names ignore the case of ASCII letters."""
    return checked_name(name).encode().lower()


@dataclass(frozen=True)
class LadybugTables:
    """It begins no transaction, as that would end one that the connection's owner has open."""

    connection: Any
    relationship: str
    weight: str | None

    def __post_init__(self) -> None:
        if not hasattr(self.connection, "create_function"):
            found = type(self.connection).__name__
            raise InputError(f"expected a ladybug.Connection, not a {found}")

    def selection(self) -> dict[str, Any]:
        return {"relationship": folded(self.relationship).decode(), "weight": self.weight}

    def size(self) -> tuple[int, int]:
        keys, _ = self._schema()
        nodes = sum(self._count(f"(:{quote(table)})") for table in keys)
        return nodes, self._count(f"()-[:{quote(self.relationship)}]->()")

    def read(self, property: str | None, repeats: str) -> Contents:
        report("reading", 0)
        require_room(*self.size())
        keys, pairs = self._schema()
        # An offset counts within its table, so the tables take turns at the handles.
        handle = {table: f"offset(id({{}})) * {len(keys)} + {at}" for at, table in enumerate(keys)}
        edges = self._edges(pairs, handle, repeats)
        nodes = {table: self._nodes(table, keys[table], handle[table], property) for table in keys}
        return Contents.of(nodes, edges, repeats)

    def write(self, property: str, contents: Contents, nodes: Indices, labels: Offsets) -> None:
        first, keys = 0, self._schema()[0]
        for table, ids in contents.graph.ids.columns.items():
            assert table is not None
            report("writing", first / max(contents.graph.n, 1))
            if self._property(table, property) is None:
                self._run(f"ALTER TABLE {quote(table)} ADD {quote(property)} INT64")
            mine = (nodes >= first) & (nodes < first + len(ids))
            if mine.any():
                self._set(table, keys[table], property, ids, nodes[mine] - first, labels[mine])
            first += len(ids)

    def _set(
        self, table: str, key: Property, property: str, ids: Column, rows: Indices, labels: Offsets
    ) -> None:
        keys = column_to_arrow(ids).take(from_numpy(rows))
        changes = pa.Table.from_arrays([keys, from_numpy(labels)], ["wanted", "cluster"])
        key_type = "INT64" if key.type == "SERIAL" else key.type
        self._run(
            f"LOAD FROM $changes WITH CAST(wanted AS {key_type}) AS wanted, cluster "
            f"MATCH (n:{quote(table)}) WHERE n.{quote(key.name)} = wanted "
            f"SET n.{quote(property)} = CASE WHEN cluster >= 0 THEN cluster END",
            {"changes": changes},
        )

    def _schema(self) -> tuple[dict[str, Property], list[tuple[str, str]]]:
        """The key of each node table, and the pairs of them that the relationship table joins."""
        known = [name for _, name, kind, *_ in self._rows("CALL show_tables()") if kind == "REL"]
        if folded(self.relationship) not in map(folded, known):
            raise not_found("relationship table", self.relationship, known)
        rows = self._rows(f"CALL show_connection({_literal(self.relationship)})")
        names = {row[end]: row[end + 2] for row in rows for end in (0, 1)}
        keys = {table: self._properties(table)[folded(names[table])] for table in sorted(names)}
        return keys, [(source, target) for source, target, *_ in rows]

    def _properties(self, table: str) -> dict[bytes, Property]:
        rows = self._rows(f"CALL table_info({_literal(table)})")
        return {folded(name): Property(name, kind) for _, name, kind, *_ in rows}

    def _property(self, table: str, name: str) -> Property | None:
        return self._properties(table).get(folded(name))

    def _nodes(self, table: str, key: Property, handle: str, property: str | None) -> NodeRows:
        stored = "-1"
        if property is not None and (held := self._property(table, property)) is not None:
            check_not_key(held.name, key.name)
            if held.type not in ("INT32", "INT64"):
                raise InputError(
                    f"{table}.{held.name} has the type {held.type}, and labels need INT32 or "
                    "INT64; choose another property"
                )
            stored = f"coalesce(n.{quote(held.name)}, -1)"
        name = f"n.{quote(key.name)}"
        name = name if key.type in _PLAIN_KEYS else f"CAST({name} AS STRING)"
        keys, handles, labels = self._columns(
            f"MATCH (n:{quote(table)}) "
            f"RETURN {name} AS a, {handle.format('n')} AS b, CAST({stored} AS INT64) AS c"
        )
        return NodeRows(id_column(keys), to_numpy(handles), to_numpy(labels))

    def _edges(
        self, pairs: list[tuple[str, str]], handle: dict[str, str], repeats: str
    ) -> EdgeRows:
        weight = self._weight()
        order = " ORDER BY offset(id(r))" if weight and repeats == "last" else ""
        parts = [
            self._columns(
                f"MATCH (a:{quote(source)})-[r:{quote(self.relationship)}]->(b:{quote(target)}) "
                f"RETURN {handle[source].format('a')}, {handle[target].format('b')}{weight}{order}"
            )
            for source, target in pairs
        ]
        columns = ([to_numpy(part) for part in column] for column in zip(*parts, strict=True))
        return EdgeRows(*map(np.concatenate, columns))

    def _weight(self) -> str:
        """The column of weights, to follow the others in a RETURN, or nothing. A null is 1."""
        if self.weight is None:
            return ""
        properties = self._properties(self.relationship)
        if (found := properties.get(folded(self.weight))) is None:
            if self.weight == "weight":
                return ""
            known = [each.name for each in properties.values()]
            raise not_found(f"{self.relationship} property", self.weight, known)
        if found.type.partition("(")[0] not in _NUMBERS:
            raise InputError(f"the weight {found.name!r} has the type {found.type}, not a number's")
        return f", coalesce(CAST(r.{quote(found.name)} AS DOUBLE), 1.0)"

    def _count(self, pattern: str) -> int:
        return int(self._run(f"MATCH {pattern} RETURN count(*)").get_next()[0])

    def _rows(self, call: str) -> list[Any]:
        return list(self._run(f"{call} RETURN *").get_all())

    def _columns(self, query: str) -> list[pa.ChunkedArray]:
        with self._run(query) as result:
            return list(result.get_as_arrow(min(result.get_num_tuples() + 1, _CHUNK_ROWS)).columns)

    def _run(self, query: str, parameters: dict[str, Any] | None = None) -> Any:
        try:
            return self.connection.execute(query, parameters)
        except RuntimeError as error:
            raise DatabaseError(f"Ladybug: {error}") from error


def _literal(name: str) -> str:
    """A name as a string, for the catalogue's functions, which take no parameters."""
    return "'" + checked_name(name).replace("\\", "\\\\").replace("'", "\\'") + "'"
