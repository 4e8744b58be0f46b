"""The change events of Debezium and Neo4j, read as inserts, upserts and deletes of edges."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec

from warmcut.core.base.errors import Option
from warmcut.streaming.service.errors import RecordError
from warmcut.streaming.service.records.layout import lookup, matches

Row = dict[str, Any]

_NEO4J_OPERATIONS = {"c": "c", "u": "u", "d": "d", "CREATE": "c", "UPDATE": "u", "DELETE": "d"}


@dataclass(frozen=True)
class Change:
    """One row of a table, or one relationship, before and after it changed."""

    envelope: Row
    before: Row | None
    after: Row | None
    """None if it was deleted."""
    is_update: bool
    key: object = None
    """What identifies the row, if none of its fields does."""
    committed: object = None
    partial: bool = False
    """Whether `before` and `after` hold only what changed."""


def debezium(message: Row, key: bytes | None) -> Change | None:
    """None for a logical decoding message, which is about no row."""
    op = message.get("op")
    if op == "m":
        return None
    if op == "t":
        raise RecordError("the table was truncated; that cannot be applied, so its edges stay")
    if op not in ("c", "r", "u", "d"):
        raise RecordError(f"op is {op!r:.40}, where a Debezium envelope has c, r, u or d")
    before, after = message.get("before"), message.get("after")
    if op != "d" and not isinstance(after, dict):
        raise RecordError("the Debezium envelope has no row in `after`")
    milliseconds = lookup(message, "source.ts_ms") or message.get("ts_ms")
    return Change(
        envelope=message,
        before=before if isinstance(before, dict) else None,
        after=None if op == "d" else after,
        is_update=op == "u",
        key=_primary_key(key),
        committed=milliseconds if isinstance(milliseconds, int) else None,
    )


def _primary_key(key: bytes | None) -> object:
    with suppress(ValueError, RecursionError):
        columns = without_schema(msgspec.json.decode(key or b"null"))
        if isinstance(columns, dict) and columns:
            values = list(columns.values())
            return values[0] if len(values) == 1 else msgspec.json.encode(values).decode()
    return None


def neo4j(message: Row, key: bytes | None) -> Change | None:
    """None for a node's event: its relationships have events of their own."""
    message = _untagged(message)
    event = message.get("event")
    kind = lookup(event, "eventType")
    if kind in ("n", "NODE"):
        return None
    operation = _NEO4J_OPERATIONS.get(str(lookup(event, "operation")))
    if not isinstance(event, dict) or kind not in ("r", "RELATIONSHIP") or operation is None:
        raise RecordError("not a Neo4j change event: see event.eventType and event.operation")

    def row(side: str) -> Row:
        properties = lookup(event, f"state.{side}.properties")
        ends = {name: event.get(name) for name in ("start", "end", "elementId")}
        return (properties if isinstance(properties, dict) else {}) | ends

    return Change(
        envelope={**message, "type": event.get("type"), **row("none")},
        before=None if operation == "c" else row("before"),
        after=None if operation == "d" else row("after"),
        is_update=operation == "u",
        committed=lookup(message, "metadata.txCommitTime"),
        partial=operation == "u" and lookup(message, "metadata.captureMode") == "DIFF",
    )


def _untagged(value: Any) -> Any:
    """The connector's extended payload writes 1.5 as {"type": "F64", "F64": 1.5, ...}."""
    if isinstance(value, list):
        return [_untagged(item) for item in value]
    if not isinstance(value, dict):
        return value
    if isinstance(tag := value.get("type"), str) and tag.isupper() and tag in value:
        return value[tag]
    return {name: _untagged(item) for name, item in value.items()}


def without_schema(message: Any) -> Any:
    """Kafka Connect's JSON converter may wrap a message with its schema."""
    wrapped = isinstance(message, dict) and message.keys() in ({"schema", "payload"}, {"payload"})
    return message["payload"] if wrapped else message


READERS: dict[str, Callable[[Row, bytes | None], Change | None]] = {
    "debezium": debezium,
    "neo4j": neo4j,
}


def edges_of(change: Change, paths: Mapping[str, str], where: Mapping[str, list[str]]) -> list[Row]:
    """The edge rows that bring the graph in line with `change`.

    A condition on the envelope picks events. One on the row picks rows, so that an update which
    takes a row out of the selection deletes its edge.
    """
    on_event = {p: values for p, values in where.items() if _is_in(change.envelope, p)}
    on_row = {p: values for p, values in where.items() if p not in on_event}
    if not matches(change.envelope, on_event):
        return []
    before, after = (
        None if row is None else {name: lookup(row, path) for name, path in paths.items()}
        for row in (change.before, change.after)
    )
    if change.partial:
        if on_row:
            flag = Option("where").flag
            raise RecordError(f"{flag} on a property needs the capture mode FULL, not DIFF")
        if lookup(before, "weight") == lookup(after, "weight"):
            return []
    added = [after] if after is not None and matches(change.after, on_row) else []
    edge_id = (after or before or {}).get("id")
    edge_id = change.key if edge_id is None else edge_id
    if edge_id is not None:
        if added:
            return [added[0] | {"id": edge_id, "weight": _weight(added[0])}]
        return [{"op": "delete", "id": edge_id}] if change.is_update or after is None else []
    if before is None and (change.is_update or after is None):
        raise RecordError("an update or delete needs an id, a primary key, or the row in `before`")
    if before is not None and matches(change.before, on_row):
        return [before | {"op": "delete", "weight": _weight(before)}, *added]
    return added


def _is_in(envelope: Row, path: str) -> bool:
    return not isinstance(lookup(envelope, path), dict | None)


def _weight(edge: Row) -> object:
    return 1 if edge.get("weight") is None else edge["weight"]
