"""The change events of Debezium and Neo4j, as a row before and after it changed."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import msgspec

from warmcut.streaming.service.errors import RecordError
from warmcut.streaming.service.records.connect import Row, Schema, typed
from warmcut.streaming.service.records.edge import Renamed
from warmcut.streaming.service.records.layout import lookup

_NEO4J_OPERATIONS = {"c": "c", "u": "u", "d": "d", "CREATE": "c", "UPDATE": "u", "DELETE": "d"}
_MONGODB_TYPES = {
    "$oid": str,
    "$date": lambda moment: moment,
    "$numberInt": int,
    "$numberLong": int,
    "$numberDouble": float,
    "$numberDecimal": str,
}


@dataclass(frozen=True)
class Change:
    """One row of a table, or one relationship."""

    op: str
    """c(reated), r(ead in a snapshot), u(pdated) or d(eleted); ? if the event does not say."""
    before: Row | None
    after: Row | None
    """None if it was deleted."""
    envelope: Row = field(default_factory=dict)
    committed: object = None
    partial: bool = False
    """Whether `before` and `after` hold only what changed."""


def debezium(message: Row, schema: Schema, columns: Collection[str]) -> Change | None:
    """An envelope, or a flattened row. None for a logical decoding message, which has no row."""
    op = message.get("op")
    if op == "m":
        return None
    if op == "t":
        raise RecordError("the table was truncated; that cannot be applied, so its edges stay")
    if not ("op" in message and message.keys() & {"before", "after"}):
        return flattened(message, schema, columns)
    if op not in ("c", "r", "u", "d"):
        raise RecordError(f"op is {op!r:.40}, where a Debezium envelope has c, r, u or d")

    def row(side: str) -> Row | None:
        found = message.get(side)
        if isinstance(found, str):  # a document of MongoDB, in which a null may be left out
            found = _plain_document(msgspec.json.decode(found))
            found = dict.fromkeys(columns) | found if op == "u" and type(found) is dict else found
        return typed(found, schema.of(side), columns) if isinstance(found, dict) else None

    after = None if op == "d" else row("after")
    if op != "d" and after is None:
        raise RecordError("the Debezium envelope has no row in `after`")
    milliseconds = lookup(message, "source.ts_ms") or message.get("ts_ms")
    return Change(op, row("before"), after, message, _integer(milliseconds))


def flattened(message: Row, schema: Schema, columns: Collection[str]) -> Change:
    """A row as the transformation ExtractNewRecordState leaves it."""
    row, committed = typed(message, schema, columns), _integer(message.get("__source_ts_ms"))
    if message.get("__deleted") in ("true", True) or message.get("__op") == "d":
        return Change("d", row, None, committed=committed)
    return Change("?", None, row, committed=committed)


def _integer(value: object) -> int | None:
    return value if isinstance(value, int) else None


def _plain_document(value: Any) -> Any:
    """MongoDB's extended JSON writes 2 as {"$numberLong": "2"}."""
    if isinstance(value, list):
        return list(map(_plain_document, value))
    if not isinstance(value, dict):
        return value
    plain = {name: _plain_document(item) for name, item in value.items()}
    for tag in plain.keys() & _MONGODB_TYPES.keys():
        if isinstance(plain[tag], int | str):
            return _MONGODB_TYPES[tag](plain[tag])
    return plain


def neo4j(message: Row, paths: Mapping[str, str]) -> Change | list[Renamed]:
    """A relationship's change; or for a node's event, what it does to the node's id."""
    message = _untagged(message)
    event = message.get("event")
    kind = lookup(event, "eventType")
    if kind in ("n", "NODE"):
        return list(_renamed(event, paths))
    operation = _NEO4J_OPERATIONS.get(str(lookup(event, "operation")))
    if not isinstance(event, dict) or kind not in ("r", "RELATIONSHIP") or operation is None:
        raise RecordError("not a Neo4j change event: see event.eventType and event.operation")
    ends = {end: _with_joined_keys(event.get(end)) for end in ("start", "end")}
    ends["elementId"] = event.get("elementId")

    def row(side: str) -> Row:
        properties = lookup(event, f"state.{side}.properties")
        return (properties if isinstance(properties, dict) else {}) | ends

    return Change(
        op=operation,
        before=None if operation == "c" else row("before"),
        after=None if operation == "d" else row("after"),
        envelope={**message, "type": event.get("type"), **ends},
        committed=lookup(message, "metadata.txCommitTime"),
        partial=operation == "u" and lookup(message, "metadata.captureMode") == "DIFF",
    )


def _with_joined_keys(node: Any) -> Any:
    """A label lists one key for each of its constraints, in no set order. Let each hold all."""
    if isinstance(keys := lookup(node, "keys"), dict):
        for label, listed in keys.items():
            if isinstance(listed, list) and all(isinstance(key, dict) for key in listed):
                joined = {name: v for key in listed for name, v in key.items() if v is not None}
                keys[label] = [joined] * len(listed)
    return node


def _renamed(event: Any, paths: Mapping[str, str]) -> Iterator[Renamed]:
    for role in "source", "target":
        match paths[role].split(".", 4):
            case [_, "keys", label, _, name]:
                old, new = (
                    lookup(lookup(event, f"state.{side}.properties"), name)
                    for side in ("before", "after")
                )
                labels = event.get("labels")
                is_ours = not isinstance(labels, list) or label in labels
                if is_ours and old is not None and new is not None and str(old) != str(new):
                    yield msgspec.convert({"op": "delete_node", role: old, "new": new}, Renamed)


def _untagged(value: Any) -> Any:
    """The connector's extended payload writes 1.5 as {"type": "F64", "F64": 1.5, ...}."""
    if isinstance(value, list):
        return [_untagged(item) for item in value]
    if not isinstance(value, dict):
        return value
    if isinstance(tag := value.get("type"), str) and tag.isupper() and tag in value:
        return value[tag]
    return {name: _untagged(item) for name, item in value.items()}
