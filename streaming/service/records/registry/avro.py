"""Avro records, each read with the schema that it was written with."""

from functools import partial
from io import BytesIO
from typing import Any
from uuid import UUID

import msgspec
from fastavro import parse_schema, schemaless_reader
from fastavro.read import LOGICAL_READERS

from warmcut.streaming.service.errors import RecordError
from warmcut.streaming.service.records.registry import values
from warmcut.streaming.service.records.registry.values import MAX_VALUES, Convert, Reading, Source

_CONNECT_NAMES = {
    "date": "org.apache.kafka.connect.data.Date",
    "decimal": "org.apache.kafka.connect.data.Decimal",
    "timestamp-millis": "io.debezium.time.Timestamp",
    "timestamp-micros": "io.debezium.time.MicroTimestamp",
    "timestamp-nanos": "io.debezium.time.NanoTimestamp",
}
_FLOATS = {"float": values.single, "double": values.double}

# Conversions run as a logical type of ours, since only the reader knows which branch a union took.
_OURS = "warmcut"


def _convert(value: Any, schema: Any, _: Any) -> Any:
    return schema[_OURS](value)


for _kind in "int", "long", "float", "double", "bytes", "fixed", "record":
    LOGICAL_READERS[f"{_kind}-{_OURS}"] = _convert


def reading(source: Source, is_key: bool) -> Reading:
    marker = _Marker(is_key)
    named: dict[str, Any] = {}
    for text in source.references.values():
        parse_schema(marker.marked(msgspec.json.decode(text)), named)
    schema = marker.marked(msgspec.json.decode(source.text))
    by_connect = isinstance(schema, dict) and "connect.name" in schema
    if isinstance(schema, dict) and schema["type"] == "record":
        return Reading(partial(_read, parse_schema(schema, named)), by_connect)
    # Only a record stays parsed, and keeps its references.
    holder = {"type": "record", "name": "warmcut.Holder", "fields": [{"name": "v", "type": schema}]}
    parsed = parse_schema(holder, named)
    return Reading(lambda data: _read(parsed, data)["v"], by_connect)


def _read(schema: Any, data: bytes) -> Any:
    stream = BytesIO(data) if len(data) <= MAX_VALUES else _Counted(data)
    found = schemaless_reader(stream, schema, None)
    if stream.tell() < len(data):
        raise RecordError("the record is longer than its Avro schema says")
    return found


class _Counted(BytesIO):
    _reads = 0

    def read(self, size: int | None = -1, /) -> bytes:
        self._reads += 1
        if self._reads > MAX_VALUES:
            raise values.too_many_values()
        return super().read(size)


class _Marker:
    """Puts our conversions in the place of a schema's logical types."""

    def __init__(self, is_key: bool) -> None:
        self._is_key = is_key
        self._empty = {"null"}  # the types that take no bytes

    def marked(self, schema: Any) -> Any:
        if isinstance(schema, list):
            return list(map(self.marked, schema))
        if isinstance(schema, str):
            return self.marked({"type": schema}) if schema in _FLOATS else schema
        convert, schema = self._conversion(schema), dict(schema)
        schema.pop("logicalType", None)
        for part in schema.keys() & {"items", "values"}:
            schema[part] = self.marked(schema[part])
        if schema["type"] == "record":
            # A default is for readers with another schema, and may not fit a type that is marked.
            fields = [{"name": f["name"], "type": self.marked(f["type"])} for f in schema["fields"]]
            schema["fields"] = fields
            if all(self._is_empty(field["type"]) for field in fields):
                self._empty.add(_short_name(schema))
        elif schema["type"] == "fixed" and not schema["size"]:
            self._empty.add(_short_name(schema))
        elif schema["type"] == "array" and self._is_empty(schema["items"]):
            raise RecordError("it has an array of empty items, which could be of any length")
        return schema | {"logicalType": _OURS, _OURS: convert} if convert else schema

    def _is_empty(self, schema: Any) -> bool:
        return not isinstance(schema, list) and _short_name(schema) in self._empty

    def _conversion(self, schema: dict[str, Any]) -> Convert | None:
        kind = str(schema.get("logicalType")).removeprefix("local-")
        name = _CONNECT_NAMES.get(kind) or schema.get("connect.name")
        if convert := values.logical(name, {"scale": str(schema.get("scale", 0))}):
            return convert
        if kind == "uuid" and schema["type"] == "fixed":
            return lambda value: str(UUID(bytes=value))
        fields = () if self._is_key else schema.get("fields", ())
        # A field that was renamed is still found under its earlier names.
        if aliases := {old: field["name"] for field in fields for old in field.get("aliases", ())}:
            return lambda row: {old: row[name] for old, name in aliases.items()} | row
        return _FLOATS.get(str(schema["type"]))


def _short_name(schema: Any) -> str:
    name = schema if isinstance(schema, str) else schema.get("name", schema["type"])
    return str(name).rpartition(".")[2]
