"""Protobuf records, each read with the schema that it was written with."""

from base64 import b64decode
from collections.abc import Callable
from datetime import date
from io import BytesIO
from typing import Any

import confluent_kafka.schema_registry.protobuf  # noqa: F401 (the files that a registry builds in)
from fastavro import schemaless_reader
from google.protobuf import descriptor_pool
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from warmcut.streaming.service.errors import RecordError, ServiceError
from warmcut.streaming.service.logs import log
from warmcut.streaming.service.records.registry import values
from warmcut.streaming.service.records.registry.values import MAX_VALUES, Reading, Source

# The library builds all of a record's objects before they can be counted.
_MAX_BYTES = 4 << 20
_WRAPPERS = "google/protobuf/wrappers.proto"
_BY_CONNECT = "Key", "Value", "Envelope", "ConnectDefault1"

_decimal: Any = values.logical("io.debezium.data.VariableScaleDecimal")
_time: Any = values.logical("io.debezium.time.NanoTimestamp")


def _day(day: Any) -> Any:
    try:
        return date(day.year, day.month, day.day).isoformat()
    except ValueError:
        return {"year": day.year, "month": day.month, "day": day.day}


_SINGLE_VALUES: dict[str, Callable[[Any], Any]] = {
    "confluent.type.Decimal": lambda m: _decimal({"value": m.value, "scale": m.scale}),
    "VariableScaleDecimal": lambda m: _decimal({"value": m.value, "scale": m.scale}),
    "google.protobuf.Timestamp": lambda m: _time(m.seconds * 10**9 + m.nanos),
    "google.type.Date": _day,
    "google.type.TimeOfDay": lambda m: (
        (m.hours * 3600 + m.minutes * 60 + m.seconds) * 1000 + m.nanos // 10**6
    ),
}


def reading(source: Source, is_key: bool) -> Reading:
    pool = descriptor_pool.DescriptorPool()
    for name, text in source.references.items():
        _add(pool, _parsed(name, text))
    _add(pool, file := _parsed("warmcut/record.proto", source.text))
    by_connect = file.message_type[0].name in _BY_CONNECT
    if by_connect and not is_key:
        _warn_unless_it_has_nulls(file)
    classes: dict[tuple[int, ...], Any] = {}

    def read(data: bytes) -> Any:
        if len(data) > _MAX_BYTES:
            raise RecordError(f"the Protobuf record is larger than {_MAX_BYTES >> 20} MiB")
        place, start = ((0,), 1) if data[:1] == b"\0" else _message_indexes(data)
        if place not in classes:
            found = pool.FindMessageTypeByName(_full_name(file, place))
            classes[place] = GetMessageClass(found)
        return _Walk(is_key).message(classes[place].FromString(data[start:]))

    return Reading(read, by_connect)


def _parsed(name: str, text: str) -> Any:
    try:
        file = FileDescriptorProto.FromString(b64decode(text, validate=True))
    except (ValueError, DecodeError):
        raise ServiceError(
            "the schema registry gives Protobuf schemas only as text, and not with "
            "format=serialized; it needs an upgrade"
        ) from None
    file.name = name
    return file


def _add(pool: Any, file: Any) -> None:
    for name in file.dependency:
        try:
            pool.FindFileByName(name)
        except KeyError:
            built_in = descriptor_pool.Default().FindFileByName(name)
            _add(pool, FileDescriptorProto.FromString(built_in.serialized_pb))
    pool.Add(file)


def _warn_unless_it_has_nulls(file: Any) -> None:
    has_optional = any(field.proto3_optional for m in file.message_type for field in m.field)
    if file.syntax == "proto3" and not has_optional and _WRAPPERS not in file.dependency:
        log.warning(
            "Kafka Connect sends a null number of %r as 0, unless "
            "value.converter.optional.for.nullables is true",
            file.package or file.message_type[0].name,
        )


def _message_indexes(data: bytes) -> tuple[tuple[int, ...], int]:
    """Which of a file's messages follows, and where. The numbers are written as Avro's are."""
    stream = BytesIO(data[:256])
    numbers: Any = iter(lambda: schemaless_reader(stream, "int", None), None)
    return tuple([next(numbers) for _ in range(next(numbers))]), stream.tell()


def _full_name(file: Any, place: tuple[int, ...]) -> str:
    names, messages = [file.package] if file.package else [], file.message_type
    for index in place:
        if not 0 <= index < len(messages):
            raise RecordError(f"the Protobuf schema has no message {list(place)}")
        names.append(messages[index].name)
        messages = messages[index].nested_type
    return ".".join(names)


class _Walk:
    """One message as plain objects."""

    def __init__(self, is_key: bool) -> None:
        self._is_key, self._left = is_key, MAX_VALUES

    def message(self, message: Any) -> Any:
        kind = message.DESCRIPTOR
        if single := _SINGLE_VALUES.get(kind.full_name) or _SINGLE_VALUES.get(kind.name):
            return single(message)
        if kind.file.name == _WRAPPERS:
            return self._value(kind.fields[0], message.value)
        return {field.name: self._field(field, message) for field in kind.fields}

    def _field(self, field: Any, message: Any) -> Any:
        value = getattr(message, field.name)
        self._left -= 1 + len(value) if field.is_repeated else 1
        if self._left < 0:
            raise values.too_many_values()
        if field.is_repeated:
            if field.message_type and field.message_type.GetOptions().map_entry:
                item = field.message_type.fields_by_name["value"]
                return {str(key): self._value(item, value[key]) for key in sorted(value)}
            return [self._value(field, item) for item in value]
        if field.has_presence:
            is_set = message.HasField(field.name) or field.has_default_value
            return self._value(field, value) if is_set else None
        # Text that is not set reads as empty. So does a number as 0, but that is a usable id.
        return None if value == "" and not self._is_key else self._value(field, value)

    def _value(self, field: Any, value: Any) -> Any:
        if field.message_type:
            return self.message(value)
        if field.enum_type:
            return getattr(field.enum_type.values_by_number.get(value), "name", value)
        if isinstance(value, float):
            return (values.single if field.type == field.TYPE_FLOAT else values.double)(value)
        return value
