"""Reading only what has changed, from notes that an APOC trigger leaves in each transaction.

A note names nodes and holds no values. Those nodes are read again as they are now, so neither the
order of the notes nor one too many matters. Each reader has a node with a lease, and gets notes of
its own while that lasts. Whenever it cannot be sure that it has them all, it reads everything.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from warmcut.core.base.arrays import Offsets
from warmcut.core.base.errors import Option
from warmcut.databases.database import Contents, Cursor, DatabaseError, Request
from warmcut.databases.properties import Values
from warmcut.databases.remote.client import BATCH, flattened
from warmcut.databases.remote.graph import Nodes, RemoteGraph
from warmcut.neo4j.client import CHANGE, READER, Neo4jClient

LEASE_SECONDS = 600  # so that a reader that has died does not fill the database
_FULL_EVERY = 1000  # rounds. That bounds the harm of a trigger that was paused between two of them.

# `nodes` may have come, gone or changed. `starts` have a relationship that has.
_TRIGGER = f"""
MATCH (reader:{READER}) WHERE reader.until > timestamp()
WITH reader, [$assignedRelationshipProperties, $removedRelationshipProperties] AS linkChanges,
    [$assignedNodeProperties, $removedNodeProperties] AS nodeChanges
CREATE (:{CHANGE} {{
    reader: reader.id,
    nodes: [node IN $createdNodes + $deletedNodes | id(node)]
        + reduce(ids = [], changes IN [$assignedLabels, $removedLabels] |
            ids + reduce(own = [], name IN keys(changes) | own + [n IN changes[name] | id(n)]))
        + reduce(ids = [], changes IN nodeChanges |
            ids + reduce(own = [], name IN reader.properties |
                own + [change IN coalesce(changes[name], []) | id(change.node)])),
    starts: [link IN $createdRelationships + $deletedRelationships | id(startNode(link))]
        + reduce(ids = [], changes IN linkChanges | ids +
            [change IN coalesce(changes[reader.weight], []) | id(startNode(change.relationship))]),
    beat: id(reader) IN [change IN coalesce($assignedNodeProperties.round, []) | id(change.node)]
}})
"""
_BEAT = f"""
MERGE (reader:{READER} {{id: $id}})
WITH reader, coalesce(reader.round = $round - 1 AND reader.until > timestamp(), false) AS unbroken
SET reader += {{round: $round, until: timestamp() + $lease}},
    reader.properties = $properties, reader.weight = $weight
RETURN unbroken
"""
_TAKE = f"""
MATCH (note:{CHANGE} {{reader: $id}}) WITH note LIMIT $most
WITH note, {{nodes: note.nodes, starts: note.starts, beat: note.beat}} AS text DELETE note
RETURN collect(text)
"""
_CLEAR = f"""
OPTIONAL MATCH (reader:{READER}) WHERE reader.until > timestamp()
WITH collect(reader.id) AS alive
MATCH (n:{READER}|{CHANGE}) WHERE NOT coalesce(n.reader, n.id) IN alive
WITH n LIMIT $most DELETE n RETURN count(*)
"""


class Held(NamedTuple):
    """What one round leaves for the next."""

    round: int
    nodes: Nodes
    is_noted: bool  # the trigger was at work before the nodes were read


def read_changes(
    graph: RemoteGraph, client: Neo4jClient, request: Request, cursor: Cursor
) -> Contents:
    held, cursor.held = cursor.held, None  # notes that are taken and not applied would be lost
    round = held.round + 1 if held else 0
    reader = {
        "id": cursor.name,
        "round": round,
        "lease": int(LEASE_SECONDS * 1000),
        "properties": request.properties() + ([graph.key] if graph.key else []),
        "weight": graph.weight or "",
    }
    (is_unbroken,) = client.ask(_BEAT, reader, write=True)
    notes = _take(client, cursor.name)
    is_noted, found = any(note["beat"] for note in notes), None
    if held and held.is_noted and is_unbroken and is_noted and round % _FULL_EVERY:
        found = _read_noted(graph, client, request, held.nodes, notes)
    if found is None:
        while client.ask(_CLEAR, {"most": BATCH}, write=True)[0]:
            pass
        if not (held or is_noted):
            _install(client)
        nodes, edges = graph.rows(request)
        found = nodes, nodes.contents(edges, request.repeats)
    cursor.held = Held(round, found[0], is_noted)
    return found[1]


def _take(client: Neo4jClient, reader: str) -> list[Any]:
    notes: list[Any] = []
    while True:
        (page,) = client.ask(_TAKE, {"id": reader, "most": BATCH}, write=True)
        notes += page
        if len(page) < BATCH:
            return notes


def _read_noted(
    graph: RemoteGraph, client: Neo4jClient, request: Request, held: Nodes, notes: list[Any]
) -> tuple[Nodes, Contents] | None:
    """None if the database has other labels than it had, which may rename any node."""
    touched, starts = (
        np.unique(client.numbers([flattened(note[part] for note in notes)]))
        for part in ("nodes", "starts")
    )
    found = graph.nodes(client.pages_of(touched, graph.labels), request)
    if found.labels != held.labels:
        return None
    nodes, new = _patched(held, touched, found)
    renewed = np.union1d(starts, new)
    edges = graph.edges(client.pages_of(renewed, graph.labels), request.repeats, either_way=True)
    contents = nodes.contents(edges, request.repeats)
    return nodes, replace(contents, renewed=np.isin(contents.handles, renewed))


def _patched(held: Nodes, touched: Offsets, found: Nodes) -> tuple[Nodes, Offsets]:
    """The nodes with the `touched` ones as they were `found`, and those that have a new name."""

    def names(nodes: Nodes, rows: slice | Offsets) -> list[tuple[int, int, object]]:
        columns = (column[rows].tolist() for column in (nodes.handles, nodes.kinds, nodes.keys))
        return list(zip(*columns, strict=True))

    kept = ~np.isin(held.handles, touched)
    new = set(names(found, slice(None))).difference(names(held, np.flatnonzero(~kept)))
    columns = (np.append(old[kept], own) for old, own in zip(held[:3], found[:3], strict=True))
    properties = [
        Values.joined(old.name, [old.where(~np.isin(old.nodes, touched)), own])
        for old, own in zip(held.properties, found.properties, strict=True)
    ]
    handles, keys, kinds = columns
    nodes = Nodes(handles, keys, kinds, held.labels, properties)
    return nodes, np.array([handle for handle, _, _ in new], np.int64)


def _install(client: Neo4jClient) -> None:
    """APOC takes up the trigger within its `apoc.trigger.refresh`."""
    (name,) = client.ask("CALL db.info() YIELD name RETURN name", {})
    install = "CALL apoc.trigger.install($name, 'warmcut', $trigger, {phase: 'before'})"
    try:
        with replace(client, database="system").session() as session:
            session.run(install, name=name, trigger=_TRIGGER).consume()
    except DatabaseError as error:
        needs = " needs APOC with triggers enabled, and at first an administrator. "
        raise DatabaseError(Option("outbox"), needs, error) from error
