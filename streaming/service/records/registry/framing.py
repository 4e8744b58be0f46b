"""Records that name a registered schema, as the JSON records that would say the same."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any
from uuid import UUID

import msgspec

from warmcut.streaming.service.errors import RecordError, ServiceError
from warmcut.streaming.service.kafka.reader import Record, Rewritten
from warmcut.streaming.service.records.edge import MAX_RECORD_BYTES
from warmcut.streaming.service.records.registry import avro, json_schema, protobuf
from warmcut.streaming.service.records.registry.client import Registry
from warmcut.streaming.service.records.registry.values import Reading

Faults = dict[tuple[Any, int], str]
"""Why records are rejected, by partition and offset."""

_FORMATS = {"AVRO": avro.reading, "JSON": json_schema.reading, "PROTOBUF": protobuf.reading}
_NAME_ENDS = {0: 5, 1: 17}  # by the first byte, after which comes an id or a GUID
_NOT_EMPTY = b" "  # which is broken JSON, and no tombstone
_encode: Callable[[Any], bytes] = msgspec.json.Encoder().encode


class Unframer:
    """`by_keys` says that keys name edges, so that a record is bad if its key is."""

    def __init__(self, registry: Registry, by_keys: bool) -> None:
        self._by_keys = by_keys
        self._keys = _Side(registry, "__key_schema_id", is_key=True)
        self._values = _Side(registry, "__value_schema_id", is_key=False)

    def values(self, records: Sequence[Record], faults: Faults) -> list[bytes | None]:
        """The first step. Both add to `faults`, and wait for a registry that is away."""
        self._keys.unknown.clear()
        self._values.unknown.clear()
        values = self._values.json_if_alike(records)
        for record in records[len(values) :]:
            try:
                values.append(self._values.json(record.value, record))
            except RecordError as error:
                values.append(record.value)
                faults[record.partition, record.offset] = str(error)
        return values

    def records(
        self, records: Sequence[Record], values: list[bytes | None], faults: Faults
    ) -> list[Record]:
        """The second step, for who needs more than the values."""
        return [
            Rewritten(r.partition, r.offset, r.timestamp, r.key and self._key(r, v, faults), v)
            for r, v in zip(records, values, strict=True)
        ]

    def _key(self, record: Record, value: bytes | None, faults: Faults) -> bytes | None:
        """Other keys are left alone: a plain 64-bit number also begins with 0."""
        if self._by_keys or not value or b'"payload"' in value or b'"__deleted"' in value:
            try:
                return self._keys.json(record.key, record)
            except RecordError as error:
                if self._by_keys:
                    faults.setdefault((record.partition, record.offset), f"in the key, {error}")
        return record.key


class _Side:
    """The keys, or the values."""

    def __init__(self, registry: Registry, header: str, is_key: bool) -> None:
        self._registry, self._header, self._is_key = registry, header, is_key
        self._readings: dict[bytes, Reading] = {}
        self.unknown: dict[bytes, str] = {}

    def json_if_alike(self, records: Sequence[Record]) -> list[bytes | None]:
        """In one sweep, if all values are good and begin with one known id; or else none."""
        values = [b"" if record.headers else record.value or b"" for record in records]
        prefixes = {value[:5] for value in values}
        reading = len(prefixes) == 1 and self._readings.get(prefixes.pop())
        if reading and not reading.by_connect and max(map(len, values)) <= MAX_RECORD_BYTES:
            with suppress(Exception):
                read = reading.read
                return [_encode(read(value[5:])) or _NOT_EMPTY for value in values]
        return []

    def json(self, data: bytes | None, record: Record) -> bytes | None:
        if record.headers and data is not None:
            data = (dict(record.headers).get(self._header) or b"") + data
        if not data or not (end := _NAME_ENDS.get(data[0])) or len(data) > MAX_RECORD_BYTES:
            return data
        reading = self._readings.get(data[:end]) or self._look_up(data[:end], record)
        try:
            found = reading.read(data[end:])
            # As the JSON converter would, which shows a plain message to be a table's row.
            return _encode({"payload": found} if reading.by_connect else found) or _NOT_EMPTY
        except RecordError:
            raise
        except Exception as error:  # the libraries raise whatever wrong bytes lead to
            raise RecordError(f"the record does not fit its schema ({_told(error)})") from None

    def _look_up(self, prefix: bytes, record: Record) -> Reading:
        if len(prefix) < _NAME_ENDS[prefix[0]]:
            raise RecordError("the record ends within its schema's id")
        if prefix in self.unknown:
            raise RecordError(self.unknown[prefix])
        name = UUID(bytes=prefix[1:]) if prefix[0] else int.from_bytes(prefix)
        try:
            self._readings[prefix] = self._reading(name, record)
        except RecordError as error:
            self.unknown[prefix] = str(error)
            raise
        return self._readings[prefix]

    def _reading(self, name: int | UUID, record: Record) -> Reading:
        source = self._registry.source(name, record.timestamp / 1000)
        try:
            return _FORMATS[source.kind](source, self._is_key)
        except ServiceError:
            raise
        except Exception as error:
            raise RecordError(f"the schema {name} cannot be used ({_told(error)})") from None


def _told(error: Exception) -> str:
    return str(error) if isinstance(error, RecordError) else f"{type(error).__name__}: {error}"
