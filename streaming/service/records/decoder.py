"""Records of the edges topic as batches for the live graph. A record counts whole or not at all."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from warmcut.core.base.errors import Option
from warmcut.streaming.graph.batch import Batch
from warmcut.streaming.live import LiveClustering
from warmcut.streaming.service.errors import RecordError, ServiceError
from warmcut.streaming.service.kafka.reader import Record
from warmcut.streaming.service.records.applying import apply_rows
from warmcut.streaming.service.records.arrow import STREAM_START, ArrowReader
from warmcut.streaming.service.records.attributes import Described, apply_described, read_described
from warmcut.streaming.service.records.connect import joined_id, key_columns, key_text, typed
from warmcut.streaming.service.records.edge import MAX_RECORD_BYTES, Edge, IfHeld
from warmcut.streaming.service.records.json import JsonReader
from warmcut.streaming.service.records.keys import KeyCheck, Place
from warmcut.streaming.service.records.layout import Layout, Unseen
from warmcut.streaming.service.records.rejections import Rejection
from warmcut.streaming.service.records.rows import RowReader

if TYPE_CHECKING:
    from warmcut.streaming.service.records.registry.client import Registry

# Where pytz is installed, Arrow raises its KeyError for a time zone that does not exist.
_BAD_RECORD = (ValueError, OverflowError, KeyError, pa.ArrowException)
_OTHER_FORMATS: dict[Any, str] = {
    b"ARROW1": "the record is an Arrow file; write it as an Arrow IPC stream",
    (b"\0", b"\1"): f"the record seems to be for a schema registry; see {Option('registry').flag}",
}
_Read = tuple[Record, Any]
"""A record with its rows: a list of edges, or an Arrow table."""


@dataclass
class Decoded:
    batches: list[Batch] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)
    skipped: int = 0
    """Records without an edge: filtered out, or about something else."""
    dependent: dict[int, list[Edge]] = field(default_factory=dict)
    """By their place in `batches`, the rows of those whose effect depends on the graph."""
    unseen: dict[str, str] = field(default_factory=dict)
    """The paths of the named fields that no record has had since the decoder was made."""
    records: Sequence[Record] = ()
    """Those that were decoded, with JSON in the place of a registry's formats."""
    described: dict[int, list[Described]] = field(default_factory=dict)
    """The records of attributes, by the number of `batches` before them."""

    @property
    def rows(self) -> int:
        return sum(map(len, self.batches))

    def apply_to(self, live: LiveClustering) -> None:
        """Attributes that the graph refuses join the `rejections`."""
        for place, batch in enumerate([*self.batches, None]):
            if place in self.described:
                self.rejections += apply_described(live, self.described[place])
            if batch and place in self.dependent:
                apply_rows(live, batch, self.dependent[place])
            elif batch is not None:
                live.apply(batch)


class Decoder:
    """Decoding leaves the graph alone, and gives the same rows for a record every time.

    `compacted` and `earlier_ids` are as for `RowReader`, and `latest` as for `KeyCheck`. A record
    that could replace another edge's, by compaction or by their key, raises `ServiceError`, unless
    `allow_gap` is given.
    """

    def __init__(
        self,
        layout: Layout,
        live: LiveClustering,
        *,
        compacted: bool = False,
        allow_gap: bool = False,
        earlier_ids: str | None = None,
        latest: Place | None = None,
        registry: "Registry | None" = None,
    ) -> None:
        self._live = live
        self._timed = live.settings.window is not None
        self._end = layout.paths(timed=False)["source"]
        self._is_plain = layout.format == "plain"
        # Neo4j's connector keys a record by its element, or by all of itself.
        self._checks_keys = compacted and not allow_gap and layout.format != "neo4j"
        sees_deletes = layout.format == "debezium" and "op" not in layout.where
        keys = KeyCheck(live, compacted, latest) if sees_deletes and not allow_gap else None
        self._keys = keys
        self._unseen = unseen = Unseen(layout)
        self._changes = RowReader(layout, self._timed, self._checks_keys, earlier_ids, unseen, keys)
        self._json = JsonReader(layout, self._timed, self._changes, unseen)
        self._arrow = ArrowReader(layout, self._timed, unseen)
        self._unframer = None
        if registry:
            from warmcut.streaming.service.records.registry.framing import Unframer

            self._unframer = Unframer(registry, self._checks_keys or layout.format == "debezium")

    def decode(self, records: Sequence[Record]) -> Decoded:
        faults: dict[tuple[Any, int], str] = {}
        unframer = self._unframer
        values = unframer.values(records, faults) if unframer else [r.value for r in records]
        if not (self._checks_keys or faults) and (edges := self._json.read_if_simple(values)):
            with suppress(*_BAD_RECORD):
                return Decoded([self._batch([edges])], records=records)
        plain = unframer.records(records, values, faults) if unframer else records
        good = [r for r in plain if (r.partition, r.offset) not in faults] if faults else plain
        decoded = self._decode(good)
        decoded.records = plain
        if unframer and (faults or decoded.rejections):  # to be sent on as they came
            faults |= {(bad.partition, bad.offset): bad.reason for bad in decoded.rejections}
            places = ((record, (record.partition, record.offset)) for record in records)
            decoded.rejections = [Rejection.of(r, faults[at]) for r, at in places if at in faults]
        return decoded

    def _decode(self, records: Sequence[Record]) -> Decoded:
        decoded = Decoded()
        good: list[_Read] = []
        described: list[Described] = []
        for record in records:
            if self._keys:
                self._keys.reach(record)
            try:
                if found := read_described(record, self._live.settings.types, self._end):
                    described.append(found.keyed() if self._checks_keys else found)
                    continue
                rows = self._rows(record)
                if self._checks_keys and record.value:
                    rows = self._in_place_of_its_key(record, rows)
            except _BAD_RECORD as error:
                decoded.rejections.append(Rejection.of(record, error))
                continue
            if described and _may_delete(rows):  # only then does their order matter
                self._add(good, described, decoded)
                good, described = [], []
            if len(rows):
                good.append((record, rows))
            else:
                decoded.skipped += 1
        if self._keys:
            self._keys.end_poll()
        self._add(good, described, decoded)
        decoded.unseen = self._unseen.paths
        return decoded

    def _add(self, good: list[_Read], described: list[Described], decoded: Decoded) -> None:
        for _, run in groupby(good, lambda read: getattr(read[1], "schema", None)):
            self._add_run(list(run), decoded)
        if described:
            decoded.described.setdefault(len(decoded.batches), []).extend(described)

    def _rows(self, record: Record) -> Any:
        value = record.value
        if not value:
            return self._changes.tombstone(record.key)
        if len(value) > MAX_RECORD_BYTES:
            raise RecordError(f"the record is larger than {MAX_RECORD_BYTES >> 20} MiB")
        for start, reason in _OTHER_FORMATS.items():
            if value.startswith(start):
                raise RecordError(reason)
        return (self._arrow if value.startswith(STREAM_START) else self._json).read(record, value)

    def _in_place_of_its_key(self, record: Record, rows: Any) -> Any:
        """Compaction keeps the last record of a key, so each must say all about that key."""
        if not len(rows):  # it is not selected, and will take the place of one that was
            return self._changes.tombstone(record.key) if self._is_plain else rows
        columns, schema = key_columns(record.key)
        values = list(typed(columns, schema, columns).values())
        names = {key_text(record.key), joined_id(values), *map(str, values[: len(values) == 1])}
        if isinstance(rows, pa.Table):
            ids = rows["id"].to_pylist() if "id" in rows.column_names else [None]
        else:
            ids = [edge.id for edge in rows if not isinstance(edge, IfHeld)]
        if all(name is not None and str(name) in names for name in ids):
            return rows
        raise ServiceError(
            f"the edges topic is compacted, and the key of its record at partition "
            f"{record.partition}, offset {record.offset} is not the id of that record's edge, so "
            "compaction can lose edges. Key each edge by its id, use a topic whose cleanup.policy "
            "is delete, or give ",
            *(Option("allow_gap", True), " to go on with whatever compaction leaves"),
        )

    def _add_run(self, run: list[_Read], decoded: Decoded) -> None:
        """Join records of one kind into one batch, halving the run until its bad ones are found."""
        try:
            decoded.batches.append(self._batch([rows for _, rows in run]))
        except _BAD_RECORD as error:
            if len(run) == 1:
                decoded.rejections.append(Rejection.of(run[0][0], error))
            else:
                self._add_run(run[: len(run) // 2], decoded)
                self._add_run(run[len(run) // 2 :], decoded)
            return
        edges = [edge for _, rows in run if isinstance(rows, list) for edge in rows]
        if set(map(type, edges)) - {Edge}:
            decoded.dependent[len(decoded.batches) - 1] = edges

    def _batch(self, parts: list[Any]) -> Batch:
        if isinstance(parts[0], pa.Table):
            table = pa.concat_tables(parts)
            return self._live.batch(**dict(zip(table.column_names, table.columns, strict=True)))
        edges = [edge for part in parts for edge in part]
        return self._live.batch(
            [edge.source for edge in edges],
            [edge.target for edge in edges],
            weight=_optional_column(edges, "weight"),
            time=_optional_column(edges, "time") if self._timed else None,
            id=_optional_column(edges, "id"),
            op=_optional_column(edges, "op"),
        )


def _may_delete(rows: Any) -> bool:
    return "op" in rows.column_names if isinstance(rows, pa.Table) else any(e.op for e in rows)


def _optional_column(edges: list[Edge], name: str) -> list[Any] | None:
    values = list(map(attrgetter(name), edges))
    return None if values.count(None) == len(values) else values
