"""JSON records as edges."""

import codecs
import re
from collections.abc import Sequence
from contextlib import suppress

import msgspec
import numpy as np

from warmcut.adapters.edges import INSERT, operation
from warmcut.adapters.times import UNITS
from warmcut.streaming.service.errors import RecordError
from warmcut.streaming.service.kafka.reader import Record
from warmcut.streaming.service.records.edge import (
    MAX_DEPTH,
    MAX_ID_LENGTH,
    Edge,
    check_long_integers,
    check_not_ahead,
    seconds_of,
)
from warmcut.streaming.service.records.layout import RECORD_TIME, Layout, Unseen, lookup, matches
from warmcut.streaming.service.records.rows import RowReader

_STRINGS = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_SHORT = 2 * MAX_DEPTH  # the bytes of the shortest JSON that can be nested so deep
_DELETE_MARK = b'"__deleted"'
_decode_edge = msgspec.json.Decoder(Edge).decode


class JsonReader:
    def __init__(self, layout: Layout, timed: bool, rows: RowReader, unseen: Unseen) -> None:
        self._layout, self._unseen = layout, unseen
        self._paths = layout.paths(timed)
        self._timed, self._per_second = timed, UNITS[layout.time_unit]
        self._rows = rows
        # Our own field names go straight from bytes to edges, with no dictionary in between.
        is_native = layout.format == "plain" and not layout.fields and not layout.where
        self._native = msgspec.json.Decoder(Edge | list[Edge]).decode if is_native else None

    def read_if_simple(self, sent: Sequence[bytes | None]) -> list[Edge] | None:
        """One edge a record in one sweep, if all are good edges too short to pass any limit."""
        values = [value or b"" for value in sent]
        if self._native and not self._timed and max(map(len, values), default=0) <= _SHORT:
            with suppress(ValueError):
                return None if _DELETE_MARK in b"".join(values) else list(map(_decode_edge, values))
        return None

    def read(self, record: Record, value: bytes) -> list[Edge]:
        value = value.removeprefix(codecs.BOM_UTF8)
        if len(value) > _SHORT:
            _check_depth(value)
        may_be_row = (
            (record.key or b"")[:1] == b"{" or _DELETE_MARK in value or b'"payload"' in value
        )
        native = None if may_be_row else self._native
        try:
            found = native(value) if native else self._mapped(record, value)
        except msgspec.ValidationError as error:
            raise RecordError(str(error)) from None
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise RecordError(f"broken JSON: {error}") from None
        edges = found if isinstance(found, list) else [found]
        if len(value) > MAX_ID_LENGTH:
            check_long_integers(edges)
        if self._timed:
            for edge in edges:
                self._set_time(edge, record)
        return edges

    def _mapped(self, record: Record, value: bytes) -> list[Edge]:
        found = msgspec.json.decode(value)
        edges: list[Edge] = []
        for message in found if isinstance(found, list) else [found]:
            is_plain = self._layout.format == "plain"
            if is_plain and not isinstance(message, dict):
                raise RecordError("the message is not a JSON object")
            if not is_plain or self._rows.is_row(record.key, message):
                edges += self._rows.read(record.key, message)
            elif matches(message, self._layout.where):
                self._unseen.note(message)
                row = {name: lookup(message, path) for name, path in self._paths.items()}
                edges.append(msgspec.convert(row, Edge))
        return edges

    def _set_time(self, edge: Edge, record: Record) -> None:
        if self._paths.get("time") == RECORD_TIME:
            edge.time = record.timestamp / 1000
        elif edge.time is not None:
            edge.time = seconds_of(edge.time, self._per_second)
            check_not_ahead(edge.time, record.timestamp)
        elif operation(edge.op) == INSERT:
            raise RecordError("the time is missing, and the window needs it")


def _check_depth(value: bytes) -> None:
    if value.count(b"[") + value.count(b"{") > MAX_DEPTH:
        steps = _STRINGS.sub(b"", value).translate(_STEPS, _NOT_BRACKETS)
        if np.frombuffer(steps, np.int8).cumsum(dtype=np.int32).max(initial=0) > MAX_DEPTH:
            raise RecordError(f"the JSON is nested more than {MAX_DEPTH} levels deep")
