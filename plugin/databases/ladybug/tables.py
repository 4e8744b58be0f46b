"""Ladybug relationship tables and the node tables that they join, moved as Arrow."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from warmcut.adapters.arrow import from_numpy, to_numpy
from warmcut.adapters.columns import column_to_arrow, id_column
from warmcut.core.base.arrays import Indices, Offsets
from warmcut.core.base.errors import InputError
from warmcut.core.base.memory import require_room
from warmcut.core.base.progress import report
from warmcut.databases.database import (
    Contents,
    Database,
    DatabaseError,
    EdgeRows,
    NodeRows,
    Request,
    check_not_key,
    checked_name,
    not_found,
)
from warmcut.databases.properties import PropertyError, Values

_INTEGERS = {f"{sign}INT{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)} | {"SERIAL"}
_PLAIN_KEYS = _INTEGERS | {"STRING", "DOUBLE", "FLOAT"}
_NUMBERS = _INTEGERS | {"INT128", "UINT128", "DOUBLE", "FLOAT", "DECIMAL"}
_LABEL_TYPES = {False: [("INT32", ""), ("INT64", "")], True: [("INT64", "[]")]}  # by `nested`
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


class Link(NamedTuple):
    """A pair of node tables that a relationship table joins."""

    table: str
    source: str
    target: str


@dataclass(frozen=True)
class LadybugTables(Database):
    """It begins no transaction, as that would end one that the connection's owner has open."""

    connection: Any
    relationships: tuple[str, ...]
    weight: str | None

    def __post_init__(self) -> None:
        if not hasattr(self.connection, "create_function"):
            found = type(self.connection).__name__
            raise InputError(f"expected a ladybug.Connection, not a {found}")
        if not self.relationships:
            raise InputError("name at least one relationship table")
        once = {folded(name): name for name in self.relationships}
        vars(self).update(relationships=tuple(once.values()))

    def selection(self) -> dict[str, Any]:
        names = sorted(folded(name).decode() for name in self.relationships)
        return {"relationship": names if names[1:] else names[0], "weight": self.weight}

    def size(self) -> tuple[int, int]:
        nodes = sum(self._count(f"(:{quote(table)})") for table in self._schema()[0])
        return nodes, sum(self._count(f"()-[:{quote(name)}]->()") for name in self.relationships)

    def read(self, request: Request) -> Contents:
        report("reading", 0)
        require_room(*self.size())
        keys, links = self._schema()
        # An offset counts within its table, so the tables take turns at the handles.
        handle = {table: f"offset(id({{}})) * {len(keys)} + {at}" for at, table in enumerate(keys)}
        nodes, found = {}, []
        for table, key in keys.items():
            nodes[table], values = self._nodes(table, key, handle[table].format("n"), request)
            found += values
        properties = (
            Values.joined(name, [each for each in found if each.name == name])
            for name in request.properties()
        )
        edges = self._edges(links, handle, request.repeats)
        return Contents.of(nodes, edges, properties, request.repeats)

    def write(self, property: str, contents: Contents, nodes: Indices, labels: Offsets) -> int:
        first, written, keys = 0, 0, self._schema()[0]
        kind = "INT64" if labels.ndim == 1 else "INT64[]"
        for table, ids in contents.graph.ids.columns.items():
            assert table is not None
            report("writing", first / max(contents.graph.n, 1))
            if self._property(table, property) is None:
                self._run(f"ALTER TABLE {quote(table)} ADD {quote(property)} {kind}")
            mine = (nodes >= first) & (nodes < first + len(ids))
            if mine.any():
                wanted = column_to_arrow(ids).take(from_numpy(nodes[mine] - first))
                written += self._set(table, keys[table], property, wanted, labels[mine])
            first += len(ids)
        return written

    def relationship_tables(self) -> list[str]:
        return [name for _, name, kind, *_ in self._rows("CALL show_tables()") if kind == "REL"]

    def _set(self, table: str, key: Property, property: str, ids: pa.Array, labels: Offsets) -> int:
        column, top = from_numpy(labels.ravel()), "cluster"
        if labels.ndim == 2:
            offsets = from_numpy(np.arange(0, labels.size + 1, labels.shape[1], dtype=np.int32))
            column, top = pa.ListArray.from_arrays(offsets, column), "cluster[1]"
        key_type = "INT64" if key.type == "SERIAL" else key.type
        result = self._run(
            f"LOAD FROM $changes WITH CAST(wanted AS {key_type}) AS wanted, cluster "
            f"MATCH (n:{quote(table)}) WHERE n.{quote(key.name)} = wanted "
            f"SET n.{quote(property)} = CASE WHEN {top} >= 0 THEN cluster END RETURN count(*)",
            {"changes": pa.Table.from_arrays([ids, column], ["wanted", "cluster"])},
        )
        return int(result.get_next()[0])

    def _schema(self) -> tuple[dict[str, Property], list[Link]]:
        """The key of each node table, and the pairs of them that are joined."""
        known, links = self.relationship_tables(), []
        names: dict[str, str] = {}
        for table in self.relationships:
            if folded(table) not in map(folded, known):
                raise not_found("relationship table", table, known)
            rows = self._rows(f"CALL show_connection({_literal(table)})")
            names |= {row[end]: row[end + 2] for row in rows for end in (0, 1)}
            links += [Link(table, source, target) for source, target, *_ in rows]
        keys = {table: self._properties(table)[folded(names[table])] for table in sorted(names)}
        return keys, links

    def _properties(self, table: str) -> dict[bytes, Property]:
        rows = self._rows(f"CALL table_info({_literal(table)})")
        return {folded(name): Property(name, kind) for _, name, kind, *_ in rows}

    def _property(self, table: str, name: str) -> Property | None:
        return self._properties(table).get(folded(name))

    def _nodes(
        self, table: str, key: Property, handle: str, request: Request
    ) -> tuple[NodeRows, list[Values]]:
        name = f"n.{quote(key.name)}"
        columns, held = [name if key.type in _PLAIN_KEYS else f"CAST({name} AS STRING)", handle], []
        for name in request.properties():
            if (found := self._property(table, name)) is None:
                continue
            kind, shape = _element_type(found.type)
            if name == request.property:
                check_not_key(found.name, key.name)
                if (kind, shape) not in _LABEL_TYPES[request.nested]:
                    needed = (
                        "paths need INT64[]" if request.nested else "labels need INT32 or INT64"
                    )
                    raise PropertyError(
                        f"{table}.{found.name} has the type {found.type}, and {needed}; "
                        "choose another property"
                    )
            elif kind not in _NUMBERS or shape.count("[") > 1:
                raise PropertyError.of(name)
            as_read = "INT64" if name == request.property else kind if kind == "FLOAT" else "DOUBLE"
            columns.append(f"CAST(n.{quote(found.name)} AS {as_read}{shape})")
            held.append(name)
        returned = ", ".join(f"{column} AS c{at}" for at, column in enumerate(columns))
        keys, handles, *values = self._columns(f"MATCH (n:{quote(table)}) RETURN {returned}")
        rows = NodeRows(id_column(keys), to_numpy(handles))
        pairs = zip(held, values, strict=True)
        return rows, [Values.from_arrow(name, rows.handles, column) for name, column in pairs]

    def _edges(self, links: list[Link], handle: dict[str, str], repeats: str) -> EdgeRows:
        weights, parts = self._weights(), []
        order = " ORDER BY offset(id(r))" if weights and repeats == "last" else ""
        for table, source, target in links:
            columns = [handle[source].format("a"), handle[target].format("b")]
            columns += [weights.get(table, "1.0")] * bool(weights)
            parts.append(
                self._columns(
                    f"MATCH (a:{quote(source)})-[r:{quote(table)}]->(b:{quote(target)}) "
                    f"RETURN {', '.join(columns)}{order}"
                )
            )
        whole = ([to_numpy(part) for part in column] for column in zip(*parts, strict=True))
        return EdgeRows(*map(np.concatenate, whole))

    def _weights(self) -> dict[str, str]:
        """The weight of a relationship `r`, for each table that has them. A null is 1."""
        weights, known = {}, []
        for table in self.relationships if self.weight is not None else ():
            properties = self._properties(table)
            known += [each.name for each in properties.values()]
            if (found := properties.get(folded(str(self.weight)))) is None:
                continue
            if (kind := _element_type(found.type))[0] not in _NUMBERS or kind[1]:
                raise InputError(
                    f"the weight {found.name!r} has the type {found.type}, not a number's"
                )
            weights[table] = f"coalesce(CAST(r.{quote(found.name)} AS DOUBLE), 1.0)"
        if not weights and self.weight not in (None, "weight"):
            raise not_found(f"{' or '.join(self.relationships)} property", str(self.weight), known)
        return weights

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


def _element_type(kind: str) -> tuple[str, str]:
    """The type's name without arguments, and the brackets of a list or an array.

    >>> _element_type("DECIMAL(9, 2)[3]")
    ('DECIMAL', '[3]')
    """
    element, bracket, shape = kind.partition("[")
    return element.partition("(")[0], bracket + shape


def _literal(name: str) -> str:
    """A name as a string, for the catalogue's functions, which take no parameters."""
    return "'" + checked_name(name).replace("\\", "\\\\").replace("'", "\\'") + "'"
