"""What the graph databases share: their rows as a Graph, and writing only labels that differ."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from warmcut.adapters.columns import Column
from warmcut.adapters.graph import Graph
from warmcut.adapters.nodes import NodeIds
from warmcut.adapters.numbering import inverse, number_nodes
from warmcut.core.base.arrays import Indices, Offsets
from warmcut.core.base.errors import InputError, WarmcutError


class DatabaseError(WarmcutError):
    """A database that cannot be reached, or that refused a query."""


class NodeRows(NamedTuple):
    """The nodes of one table. A handle is the database's own small number for a node.

    Handles serve one reading alone, since a database may give a deleted node's to a new one.
    """

    keys: Column
    handles: Offsets
    labels: Offsets  # what the label property holds, or -1


class EdgeRows(NamedTuple):
    source: Offsets  # handles
    target: Offsets
    weights: Any = None  # a column that is not checked yet


@dataclass(frozen=True)
class Contents:
    """One reading of a database. `handles` and `labels` are in the order of the graph's nodes."""

    graph: Graph
    handles: Offsets
    labels: Offsets

    @classmethod
    def of(cls, tables: Mapping[Any, NodeRows], edges: EdgeRows, repeats: str) -> "Contents":
        """`tables` are by name, or there is one under None, whose nodes have no type."""
        ordered = {name: _by_key(name, tables[name]) for name in sorted(tables)}
        keys = {name: rows.keys for name, rows in ordered.items()}
        ids = NodeIds(keys[None], in_order=True) if None in keys else NodeIds.typed(keys)
        handles = joined([rows.handles for rows in ordered.values()])
        labels = joined([rows.labels for rows in ordered.values()])
        return cls(_graph(ids, handles, edges, repeats), handles, labels)


class Database(Protocol):
    """The part of a database that is clustered."""

    def selection(self) -> dict[str, Any]:
        """Which part that is, as JSON."""

    def size(self) -> tuple[int, int]:
        """The numbers of nodes and relationships, or upper bounds, without reading them."""

    def read(self, property: str | None, repeats: str) -> Contents:
        """Raises InputError if labels cannot be kept in `property`."""

    def write(self, property: str, contents: Contents, nodes: Indices, labels: Offsets) -> None:
        """Label the nodes at these positions, which ascend. The label -1 is stored as null."""


def write_changes(database: Database, property: str | None, contents: Contents, labels: Any) -> int:
    """Write the labels that the database does not hold already, and count them.

    Comparing with the database, and not with what was last sent to it, mends whatever a failed
    write, a restored backup or a recreated node left behind.
    """
    if property is None:
        return 0
    changed = np.flatnonzero(labels != contents.labels).astype(np.int32)
    database.write(property, contents, changed, labels[changed].astype(np.int64))
    return len(changed)


def joined(parts: Sequence[Offsets]) -> Offsets:
    return np.concatenate([np.empty(0, np.int64), *parts])


def checked_name(name: str) -> str:
    if not isinstance(name, str) or not name or "\0" in name:
        raise InputError(f"{name!r} is not a name that a database can have")
    return name


def check_not_key(property: str, key: str | None) -> None:
    if property == key:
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
    order = inverse(places)
    return NodeRows(keys, rows.handles[order], rows.labels[order])


def _graph(ids: NodeIds, handles: Offsets, edges: EdgeRows, repeats: str) -> Graph:
    # The last entry stands for every handle that is larger than the known ones.
    position = np.full(handles.max(initial=-1) + 2, -1, np.int32)
    position[handles] = np.arange(len(handles))
    source, target = (position.take(end, mode="clip") for end in (edges.source, edges.target))
    weights = edges.weights
    # An end may lie outside the selection, or have been created since the nodes were read.
    if min(source.min(initial=0), target.min(initial=0)) < 0:
        inside = np.flatnonzero((source >= 0) & (target >= 0))
        source, target = source[inside], target[inside]
        weights = None if weights is None else weights[inside]
    return Graph.from_values(ids, source, target, weights, repeats)
