"""JSON records with a registered schema, which tells only what their logical types are."""

from typing import Any

import msgspec

from warmcut.streaming.service.records.registry import values
from warmcut.streaming.service.records.registry.values import Convert, Reading, Source


def reading(source: Source, is_key: bool) -> Reading:
    """Only Kafka Connect has such types. It writes a schema whole, and numbers its properties."""
    schema = msgspec.json.decode(source.text)
    convert = _conversion(schema, schema.get("definitions", {}) if isinstance(schema, dict) else {})
    by_connect = '"connect.index"' in source.text
    if convert is None:
        return Reading(msgspec.Raw, by_connect)
    return Reading(lambda data: convert(msgspec.json.decode(data)), by_connect)


def _conversion(schema: Any, definitions: dict[str, Any]) -> Convert | None:
    if not isinstance(schema, dict):
        return None
    if (name := str(schema.get("$ref")).removeprefix("#/definitions/")) in definitions:
        return _conversion(definitions[name], definitions | {name: None})
    branches = [branch for branch in schema.get("oneOf", ()) if branch != {"type": "null"}]
    if len(branches) == 1:
        return _conversion(branches[0], definitions)
    if convert := values.logical(schema.get("title"), schema.get("connect.parameters")):
        return convert
    found = {n: _conversion(part, definitions) for n, part in schema.get("properties", {}).items()}
    parts = {name: convert for name, convert in found.items() if convert}

    def convert_parts(row: Any) -> Any:
        if not isinstance(row, dict):
            return row
        return row | {name: convert(row[name]) for name, convert in parts.items() if name in row}

    return convert_parts if parts else None
