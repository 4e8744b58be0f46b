"""Keeping one edge for each row of a table, as its change events tell."""

from typing import Any

import msgspec

from warmcut.adapters.times import UNITS
from warmcut.core.base.errors import Option
from warmcut.streaming.service.errors import RecordError
from warmcut.streaming.service.records import changes, connect
from warmcut.streaming.service.records.changes import Change
from warmcut.streaming.service.records.connect import Row
from warmcut.streaming.service.records.edge import Edge, IfHeld, id_by_ends
from warmcut.streaming.service.records.keys import KeyCheck
from warmcut.streaming.service.records.layout import (
    BY_ENDS,
    Layout,
    Unseen,
    is_null,
    lookup,
    matches,
)

_ENDS = "source", "target"


class RowReader:
    """An edge is known by its record's whole key; without one, by its id, or else its old values.

    Args:
        compacted: Whether the topic is, so that any key, and not only one with columns, is a row's.
        earlier_ids: The column, or `BY_ENDS`, by which the graph may still know a row that came
            from an export, or from a release that did not go by keys.
        keys: Checks that keys tell rows apart.
    """

    def __init__(
        self,
        layout: Layout,
        timed: bool,
        compacted: bool,
        earlier_ids: str | None,
        unseen: Unseen,
        keys: KeyCheck | None,
    ) -> None:
        self._unseen, self._keys = unseen, keys
        self._layout, self._compacted, self._earlier_ids = layout, compacted, earlier_ids
        self._paths = {name: path for name, path in layout.paths(timed).items() if name != "op"}
        self._id_path = self._paths.get("id", "")
        self._where = {path.removeprefix("after."): values for path, values in layout.where.items()}
        read = [*self._paths.values(), *self._where, earlier_ids or ""]
        self._columns = {path.partition(".")[0] for path in read} | set(read)
        self._by_commit = timed and "time" not in layout.fields

    def is_row(self, key: bytes | None, message: Row) -> bool:
        """Whether a plain message shows itself to be a flattened change event."""
        if connect.is_wrapped(message):
            return lookup(message, self._paths["source"]) is None
        if "__deleted" in message:
            return True
        is_keyed = message.get(self._id_path) is not None and key is not None and key[:1] == b"{"
        has_op = lookup(message, self._layout.paths(timed=False).get("op", "")) is not None
        own_key = {self._id_path: message.get(self._id_path)}
        return is_keyed and not has_op and connect.key_columns(key)[0] == own_key

    def read(self, key: bytes | None, message: Any) -> list[Edge]:
        message, schema = connect.unwrapped(message)
        if message is None:
            return self.tombstone(key)
        if not isinstance(message, dict):
            raise RecordError("the message is not a JSON object")
        change: Change | list[Any] | None
        if self._layout.format == "neo4j":
            change, key = changes.neo4j(message, self._paths), None
        elif self._layout.format == "debezium":
            change = changes.debezium(message, schema, self._columns)
        else:
            change = changes.flattened(message, schema, self._columns)
        return self._edges(change, key) if isinstance(change, Change) else [*(change or ())]

    def tombstone(self, key: bytes | None) -> list[Edge]:
        columns, schema = connect.key_columns(key)
        is_ours = (
            self._compacted or schema is not connect.NO_SCHEMA or [*columns] == [self._id_path]
        )
        if self._layout.format == "plain" and not is_ours:
            raise RecordError(
                "the record has no value, and its key is no edge's id. For Debezium's flattened "
                f"rows, give {Option('format', 'debezium').flag}"
            )
        # The event before it has the envelope, and only compaction can take that away.
        picks_events = any(path == "op" or path.startswith("source.") for path in self._where)
        if not self._compacted and (picks_events or not columns):
            return []
        row = connect.typed(columns, schema, columns)
        return self._edges(Change("?", row, None), key)

    def _edges(self, change: Change, key: bytes | None) -> list[Edge]:
        """A condition on the envelope picks events. One on the row picks rows, so that an update
        which takes a row out of the selection deletes its edge."""
        on_event = {p: v for p, v in self._where.items() if self._is_in(change.envelope, p)}
        on_row = {p: values for p, values in self._where.items() if p not in on_event}
        if not matches(change.envelope, on_event) or self._changes_nothing(change, on_row):
            return []
        if self._unseen.paths and change.after:
            # An update of a MongoDB document has been given nulls for what it lacks.
            is_new = change.op != "u"
            self._unseen.note({n: v for n, v in change.after.items() if is_new or v is not None})
        unsent = {path for path in on_row if connect.is_unsent(lookup(change.after, path))}
        sent = {path: values for path, values in on_row.items() if path not in unsent}
        added = self._edge(change, change.after, sent)
        raw, schema = connect.key_columns(key)
        columns = connect.typed(raw, schema, raw)
        edge_id = self._id(columns, key, change.after or change.before or {})
        if edge_id is None:
            if change.before is None and change.op not in "cr":
                raise RecordError(
                    "an update or delete needs an id, a primary key, or the row in `before`"
                )
            removed = self._edge(change, change.before, on_row)
            rows = [removed and removed | {"op": "delete"}, added]
            return [msgspec.convert(row, Edge, strict=False) for row in rows if row]
        earlier = self._earlier(change, edge_id, raw, columns)
        # Where no key names the row, no delete is sent when its id changes.
        was = self._id(columns, key, change.before) if change.op == "u" and change.before else None
        if was not in (None, edge_id):
            earlier += self._edges(Change("d", change.before, None), key)
        if self._keys:
            self._keys.note(str(edge_id), change)
        if self._came_without_id(change, key) and (
            old := self._edge(change, change.before, on_row)
        ):
            earlier = [
                msgspec.convert(old | {"op": "delete", "now": edge_id}, IfHeld, strict=False)
            ]
        # A new row that is not selected deletes too: compaction may take the delete before it.
        is_sure = not unsent if added else change.op == "d" and not earlier
        row = (added or {"op": "delete"}) | {"id": edge_id}
        # Databases write decimals as text.
        return [*earlier, msgspec.convert(row, Edge if is_sure else IfHeld, strict=False)]

    def _is_in(self, envelope: Row, path: str) -> bool:
        return path in self._layout.where and not isinstance(lookup(envelope, path), dict | None)

    def _changes_nothing(self, change: Change, on_row: dict[str, list[str]]) -> bool:
        if change.partial and on_row:
            flag = Option("where").flag
            raise RecordError(f"{flag} on a property needs the capture mode FULL, not DIFF")
        weight = self._paths.get("weight", "")
        return change.partial and lookup(change.before, weight) == lookup(change.after, weight)

    def _edge(self, change: Change, row: Row | None, where: dict[str, list[str]]) -> Row | None:
        """The fields of a row's edge; None if it is not selected, or an end is null."""
        if row is None or not matches(row, where):
            return None
        edge = {name: lookup(row, path) for name, path in self._paths.items() if name != "id"}
        for name, value in edge.items():
            if connect.is_unsent(value):
                raise RecordError(f"the {name} was not sent: the table needs REPLICA IDENTITY FULL")
        if empty := [end for end in _ENDS if edge[end] is None]:
            for end in empty:
                if not is_null(row, self._paths[end]):
                    raise RecordError(f"the {end} is missing: the row has no {self._paths[end]!r}")
            return None
        if self._by_commit and edge.get("time") is None:
            edge["time"] = moment = change.committed
            if isinstance(moment, int):
                edge["time"] = moment * UNITS[self._layout.time_unit] / UNITS["ms"]
        return edge | {"weight": 1 if edge.get("weight") is None else edge["weight"]}

    def _id(self, columns: Row, key: bytes | None, row: Row) -> Any:
        if [*columns] == [self._id_path]:
            return columns[self._id_path]
        if columns:
            return connect.joined_id(columns.values())
        own = lookup(row, self._id_path)
        return connect.key_text(key) if own is None and key and self._compacted else own

    def _came_without_id(self, change: Change, key: bytes | None) -> bool:
        """Whether a release that could not read the string converter's keys may have added it."""
        is_unread = self._earlier_ids == self._id_path and (key or b"").startswith(b"Struct{")
        return is_unread and change.op in "ud" and self._id_path not in (change.before or ())

    def _earlier(self, change: Change, edge_id: Any, raw: Row, columns: Row) -> list[Edge]:
        """Deletes of the ids under which the row may have come, unless it is held under its own."""
        if self._earlier_ids is None:
            return []
        old = (change.before or change.after or {}) | columns
        if self._earlier_ids == BY_ENDS:
            ends = [lookup(old, self._paths[end]) for end in _ENDS]
            is_keyed = all(self._paths[end] in columns for end in _ENDS)
            if change.op == "c" and not is_keyed:
                return []  # it may be a second row between these ends
            # PostgreSQL fills the columns of a deleted row with 0 or "", except for its key.
            are_known = is_keyed or (change.before is not None and any(ends))
            is_needed = change.op in "ud" and not are_known
            return [IfHeld(op="delete", id=id_by_ends(*ends), now=edge_id, needed=is_needed)]
        # A tombstone does not show if the row has an id column, which would then have named it.
        is_guess = change.op == "?" and change.after is None and self._earlier_ids == self._id_path
        if (own := lookup(old, self._earlier_ids)) is not None:
            names = [own, raw.get(self._earlier_ids, own)]
        elif len(raw) != 1:
            names = [msgspec.json.encode([*raw.values()]).decode()]
        elif is_null(old, self._earlier_ids) or (is_guess and not self._compacted):
            names = []
        else:
            names = [*raw.values(), *columns.values()]
        texts = {str(name) for name in names} - {str(edge_id)}
        return [IfHeld(op="delete", id=text, now=edge_id) for text in sorted(texts)]
