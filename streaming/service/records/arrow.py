"""Arrow IPC records as tables of edges."""

import struct

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from warmcut.adapters.arrow import from_numpy, is_text
from warmcut.adapters.columns import time_column
from warmcut.adapters.times import UNITS
from warmcut.streaming.service.errors import RecordError
from warmcut.streaming.service.kafka.reader import Record
from warmcut.streaming.service.records.edge import (
    MAX_ID_LENGTH,
    MAX_RECORD_BYTES,
    MAX_ROWS,
    check_not_ahead,
)
from warmcut.streaming.service.records.layout import RECORD_TIME, Layout, Unseen

STREAM_START = b"\xff\xff\xff\xff"


class ArrowReader:
    def __init__(self, layout: Layout, timed: bool, unseen: Unseen) -> None:
        self._layout, self._unseen = layout, unseen
        self._paths = layout.paths(timed)

    def read(self, record: Record, value: bytes) -> pa.Table:
        try:
            table = self._selected(open_table(value))
            self._unseen.note(dict.fromkeys(table.column_names))
            columns = {
                name: table[path]
                for name, path in self._paths.items()
                if path in table.column_names
            }
            if "id" not in columns and (missing := {"source", "target"} - columns.keys()):
                raise RecordError(f"there is no column {self._paths[min(missing)]!r}")
            for name in columns.keys() & {"source", "target", "id"}:
                check_ids(name, columns[name])
            if self._paths.get("time") == RECORD_TIME:
                columns["time"] = pa.repeat(record.timestamp / 1000, len(table))
            elif "time" in columns and len(table):
                columns["time"] = self._seconds(columns["time"], record)
            absent = dict.fromkeys(["source", "target"], pa.nulls(len(table)))
            return pa.table(absent | columns)
        except (pa.ArrowException, OSError, KeyError, UnicodeError, struct.error) as error:
            raise RecordError(f"broken Arrow stream: {error}") from None

    def _selected(self, table: pa.Table) -> pa.Table:
        for path, wanted in self._layout.where.items():
            if path not in table.column_names:
                return table if "null" in wanted else table.slice(0, 0)
            text = table[path].cast(pa.string()).fill_null("null")
            table = table.filter(pc.is_in(text, pa.array(wanted)))
        return table

    def _seconds(self, times: pa.ChunkedArray, record: Record) -> pa.Array:
        seconds = time_column(times, optional=True)
        if pa.types.is_integer(times.type) or pa.types.is_floating(times.type):
            seconds = seconds / UNITS[self._layout.time_unit]
        check_not_ahead(np.nanmax(seconds, initial=0), record.timestamp)
        return pa.array(seconds, from_pandas=True) if times.null_count else from_numpy(seconds)


def open_table(value: bytes) -> pa.Table:
    """The stream as a checked table, in which the field b of a struct a is the column a.b."""
    messages = pa.ipc.MessageReader.open_stream(value)
    if sum(map(_unpacked_bytes, messages)) > MAX_RECORD_BYTES:
        raise RecordError(f"the Arrow stream unpacks to over {MAX_RECORD_BYTES >> 20} MiB")
    table = pa.ipc.open_stream(value).read_all()
    if len(table) > MAX_ROWS:
        raise RecordError(f"the Arrow stream has over {MAX_ROWS:,} rows")
    table.validate(full=True)
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    return table


def check_ids(name: str, ids: pa.ChunkedArray) -> None:
    for chunk in ids.chunks:
        values = chunk.dictionary if pa.types.is_dictionary(chunk.type) else chunk
        if pa.types.is_integer(values.type) or values.null_count == len(values):
            continue
        if pa.types.is_floating(values.type) and pc.floor(values).equals(values):
            continue
        if not is_text(values.type):
            raise RecordError(f"the {name} column holds {values.type}, not integers or text")
        lengths = pc.min_max(pc.utf8_length(values.cast(pa.large_string()))).as_py()
        if lengths["min"] == 0 or lengths["max"] > MAX_ID_LENGTH:
            raise RecordError(f"an id in {name} is empty or longer than {MAX_ID_LENGTH} characters")


def _unpacked_bytes(message: pa.ipc.Message) -> int:
    """The size that the message's buffers declare, read before anything is decompressed.

    pyarrow does not expose it, so this follows the tables of the format's Message.fbs.
    """
    if message.type not in ("record batch", "dictionary"):
        return 0
    meta, body = message.metadata.to_pybytes(), message.body
    batch = _child(meta, _follow(meta, 0), 2)
    if message.type == "dictionary":
        batch = _child(meta, batch, 1)
    buffers, compression = _child(meta, batch, 2), _child(meta, batch, 3)
    if not (buffers and compression):
        return len(body)
    (count,) = struct.unpack_from("<I", meta, buffers)
    spans = struct.iter_unpack("<qq", meta[buffers + 4 : buffers + 4 + 16 * count])
    # A compressed buffer begins with its full length, or with -1 if it was left as it is.
    return sum(max(size, *struct.unpack_from("<q", body, at)) for at, size in spans if size)


def _follow(meta: bytes, at: int) -> int:
    return at + int(struct.unpack_from("<I", meta, at)[0])


def _child(meta: bytes, table: int, slot: int) -> int:
    """Where a FlatBuffers table's field points to, or 0 if the field is absent."""
    index = table - struct.unpack_from("<i", meta, table)[0]
    entry = 4 + 2 * slot
    if entry >= struct.unpack_from("<H", meta, index)[0]:
        return 0
    (offset,) = struct.unpack_from("<H", meta, index + entry)
    return _follow(meta, table + offset) if offset else 0
