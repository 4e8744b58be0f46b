"""What every graph database gives: its rows as a Graph, and a way to write labels."""

import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from warmcut.adapters.columns import Column
from warmcut.adapters.graph import Graph
from warmcut.adapters.nodes import NodeIds
from warmcut.adapters.numbering import inverse, number_nodes
from warmcut.core.base.arrays import Flags, Indices, Offsets
from warmcut.core.base.errors import InputError, WarmcutError
from warmcut.databases.properties import Values, differing


class DatabaseError(WarmcutError):
    """A database that cannot be reached, or that refused a query."""


class NodeRows(NamedTuple):
    """The nodes of one table. A handle is the database's own small number for a node.

    Handles serve one reading alone, since a database may give a deleted node's to a new one.
    """

    keys: Column
    handles: Offsets


class EdgeRows(NamedTuple):
    source: Offsets  # handles
    target: Offsets
    weights: Any = None  # a column that is not checked yet


class Request(NamedTuple):
    """What a reading is for."""

    repeats: str
    property: str | None = None  # the one for labels
    nested: bool = False  # it is for paths
    attributes: tuple[str, ...] = ()

    def properties(self) -> list[str]:
        return list(self.attributes) if self.property is None else [self.property, *self.attributes]


@dataclass(frozen=True)
class Contents:
    """One reading of a database. All is in the order of the graph's nodes.

    After `Database.follow`, the graph may have only the edges of the nodes that are `renewed`.
    """

    graph: Graph
    handles: Offsets
    properties: Mapping[str, Values]
    renewed: Flags | None = None
    labels: Offsets | None = None  # in the property, which `Projection` has checked

    @classmethod
    def of(
        cls,
        tables: Mapping[Any, NodeRows],
        edges: EdgeRows,
        properties: Iterable[Values],
        repeats: str,
    ) -> "Contents":
        """`tables` are by name, or there is one under None, whose nodes have no type."""
        ordered = {name: _by_key(name, tables[name]) for name in sorted(tables)}
        keys = {name: rows.keys for name, rows in ordered.items()}
        ids = NodeIds(keys[None], in_order=True) if None in keys else NodeIds.typed(keys)
        handles = joined([rows.handles for rows in ordered.values()])
        # The last entry stands for every handle that is larger than the known ones.
        position = np.full(handles.max(initial=-1) + 2, -1, np.int32)
        position[handles] = np.arange(len(handles))
        placed = {each.name: each._replace(nodes=position[each.nodes]) for each in properties}
        return cls(_graph(ids, position, edges, repeats), handles, placed)


@dataclass
class Cursor:
    """One follower's place among a database's changes."""

    name: str = field(default_factory=lambda: uuid.uuid4().hex)
    held: Any = None  # the database's own; None asks it to read everything


class Database(ABC):
    """The part of a database that is clustered."""

    @abstractmethod
    def selection(self) -> dict[str, Any]:
        """Which part that is, as JSON."""

    @abstractmethod
    def size(self) -> tuple[int, int]:
        """The numbers of nodes and relationships, or upper bounds, without reading them."""

    @abstractmethod
    def read(self, request: Request) -> Contents:
        """Raises InputError if labels cannot be kept in the property."""

    @abstractmethod
    def write(self, property: str, contents: Contents, nodes: Indices, labels: Offsets) -> int:
        """Store a label or a row of them for the nodes at these positions, which ascend.

        The label -1 is stored as null. Returns how many of the nodes were still there.
        """

    def write_changes(self, property: str | None, contents: Contents, labels: Offsets) -> int:
        """Write the labels that the database does not hold already, and count them.

        Comparing with the database, and not with what was last sent to it, mends whatever a failed
        write, a restored backup or a recreated node left behind.
        """
        if property is None or contents.labels is None:
            return 0
        changed = np.flatnonzero(differing(labels, contents.labels)).astype(np.int32)
        return self.write(property, contents, changed, labels[changed])

    def follow(self, request: Request, cursor: Cursor) -> Contents:
        """Read at least what has changed since the last call with this cursor."""
        return self.read(request)

    def holding_ids(self) -> AbstractContextManager["Database"]:
        """The database for one reading and the write that goes with it."""
        return nullcontext(self)


def joined(parts: Sequence[Offsets]) -> Offsets:
    return np.concatenate([np.empty(0, np.int64), *parts])


def name_tuple(names: str | Iterable[str] | None) -> tuple[str, ...]:
    """One name, several or none."""
    several = [names] if isinstance(names, str) else names or ()
    return tuple(dict.fromkeys(map(checked_name, several)))


def checked_name(name: str) -> str:
    if not isinstance(name, str) or not name or "\0" in name:
        raise InputError(f"{name!r} is not a name that a database can have")
    return name


def check_not_key(property: str | None, key: str | None) -> None:
    if property is not None and property == key:
        raise InputError(f"the labels would replace the key {key!r}; choose another property")


def not_found(kind: str, name: str, known: Sequence[str]) -> InputError:
    listed = ", ".join(map(repr, sorted(known)[:10])) + ", …" * (len(known) > 10)
    return InputError(f"there is no {kind} {name!r}" + f", only {listed}" * bool(known))


def _by_key(table: str | None, rows: NodeRows) -> NodeRows:
    """Key order makes the labels independent of where the database happens to store a node."""
    keys, places = number_nodes(rows.keys)
    if len(keys) < len(places):
        (key,) = NodeIds(keys).take([np.bincount(places).argmax()])
        raise InputError(f"several {table} nodes have the key {key!r}; a key must be unique")
    return NodeRows(keys, rows.handles[inverse(places)])


def _graph(ids: NodeIds, position: Indices, edges: EdgeRows, repeats: str) -> Graph:
    source, target = (position.take(end, mode="clip") for end in (edges.source, edges.target))
    weights = edges.weights
    # An end may lie outside the selection, or have been created since the nodes were read.
    if min(source.min(initial=0), target.min(initial=0)) < 0:
        inside = np.flatnonzero((source >= 0) & (target >= 0))
        source, target = source[inside], target[inside]
        weights = None if weights is None else weights[inside]
    return Graph.from_values(ids, source, target, weights, repeats)
