"""Kafka Connect's JSON: the schema that wraps a message, its logical types, and record keys."""

import re
from base64 import b64decode, b64encode
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import Any

import msgspec

from warmcut.streaming.service.errors import RecordError
from warmcut.streaming.service.logs import log

Row = dict[str, Any]

_UNIX_EPOCH = datetime.fromtimestamp(0, UTC)
_STRUCT_FIELD = re.compile(r"[{,]([\w.]+)=")
_UNSENT = "__debezium_unavailable_value"
# As text, an array of text, bytes, and an array of numbers.
_UNSENT_FORMS = [_UNSENT, [_UNSENT], b64encode(_UNSENT.encode()).decode(), list(_UNSENT.encode())]


class Schema(msgspec.Struct, gc=False):
    field: str = ""
    name: str | None = None
    parameters: dict[str, str] | None = None
    fields: list["Schema"] = []
    optional: bool | None = None
    default: Any = None

    def of(self, name: str) -> "Schema":
        return next((part for part in self.fields if part.field == name), NO_SCHEMA)


NO_SCHEMA = Schema()


def is_wrapped(message: Any) -> bool:
    return isinstance(message, dict) and message.keys() in ({"schema", "payload"}, {"payload"})


def unwrapped(message: Any) -> tuple[Any, Schema]:
    """A message and its schema, with which the converter wraps it by default."""
    if not is_wrapped(message):
        return message, NO_SCHEMA
    return message["payload"], msgspec.convert(message.get("schema") or {}, Schema)


def typed(row: Row, schema: Schema, columns: Collection[str]) -> Row:
    """`row`, with the decimals in `columns` as numbers, and their times as ISO text."""
    row = dict(row)
    for part in schema.fields:
        if part.optional and part.default is not None and part.field in columns:
            _warn_of_default(part.field)
        read = part.field in columns and LOGICAL_TYPES.get(part.name or "")
        if read and row.get(part.field) is not None and not is_unsent(row[part.field]):
            try:
                row[part.field] = read(row[part.field], part)
            except (ArithmeticError, LookupError, TypeError, ValueError):
                raise RecordError(
                    f"the column {part.field!r} holds no usable {part.name}"
                ) from None
    return row


@lru_cache(maxsize=64)
def _warn_of_default(column: str) -> None:
    """Once. Neither a value nor its schema shows whether the converter has done this."""
    log.warning(
        "the column %r may be null and has a default, which Kafka Connect sends in place of null "
        "unless value.converter.replace.null.with.default is false",
        column,
    )


def _decimal(unscaled: Any, scale: Any) -> Any:
    """Whole numbers stay exact, and others keep their digits, as a `SELECT` would show them."""
    if not isinstance(unscaled, str):  # the converter's decimal.format may be NUMERIC
        return unscaled
    digits, scale = int.from_bytes(b64decode(unscaled, validate=True), signed=True), int(scale)
    if abs(scale) > 1000:  # the most that PostgreSQL lets a column declare
        raise OverflowError
    number = Decimal(f"{digits}e{-scale}")
    return int(number) if number == int(number) else f"{number:f}"


def _time(**unit: float) -> Callable[[Any, Schema], str]:
    return lambda count, _: (_UNIX_EPOCH + timedelta(**unit) * count).isoformat()


def _date(days: Any, _: Schema) -> str:
    return (_UNIX_EPOCH + timedelta(days)).date().isoformat()


LOGICAL_TYPES: dict[str, Callable[[Any, Any], Any]] = {
    "org.apache.kafka.connect.data.Decimal": lambda v, s: _decimal(v, s.parameters["scale"]),
    "org.apache.kafka.connect.data.Date": _date,
    "org.apache.kafka.connect.data.Timestamp": _time(milliseconds=1),
    "io.debezium.data.VariableScaleDecimal": lambda v, _: _decimal(v["value"], v["scale"]),
    "io.debezium.time.Date": _date,
    "io.debezium.time.Timestamp": _time(milliseconds=1),
    "io.debezium.time.MicroTimestamp": _time(microseconds=1),
    "io.debezium.time.NanoTimestamp": lambda v, s: _time(microseconds=1)(v // 1000, s),
}


def is_unsent(value: object) -> bool:
    """Whether this stands for a long value that an update left as it was, and so did not send."""
    return value in _UNSENT_FORMS


def key_columns(key: bytes | None) -> tuple[Row, Schema]:
    """The columns of a key, as the JSON converter or the string converter writes them, if any."""
    with suppress(ValueError, RecursionError):
        if key and key.startswith(b"Struct{"):
            _, *parts = _STRUCT_FIELD.split(key[:-1].decode())
            return dict(zip(parts[::2], parts[1::2], strict=True)), NO_SCHEMA
        columns, schema = unwrapped(msgspec.json.decode(key or b"null"))
        if isinstance(columns, dict):
            return columns, schema
    return {}, NO_SCHEMA


def key_text(key: bytes | None) -> str:
    """A key that is one value, without the quotes or the schema that a converter may add."""
    with suppress(ValueError, RecursionError):
        if isinstance(value := unwrapped(msgspec.json.decode(key or b""))[0], int | str):
            return str(value)
    return (key or b"").decode(errors="replace")


def joined_id(values: Iterable[object]) -> str:
    """The id of the edge whose key has these values. It is the same for 1 as for "1".

    >>> joined_id([1, "a"])
    '["1","a"]'
    """
    return msgspec.json.encode(list(map(str, values))).decode()
