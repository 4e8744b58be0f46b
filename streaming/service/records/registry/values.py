"""What the three formats share: values as Kafka Connect's JSON gives them once it is typed."""

import math
from base64 import b64encode
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from warmcut.streaming.service.errors import RecordError
from warmcut.streaming.service.records.connect import LOGICAL_TYPES, Schema, is_unsent

Convert = Callable[[Any], Any]

MAX_VALUES = 1_000_000
"""In one record. A byte can stand for a whole object, so its size is no bound on its memory."""


@dataclass(frozen=True)
class Source:
    """A registered schema, with those that it refers to."""

    kind: str
    text: str
    references: Mapping[str, str]
    """By name, each after those that it refers to itself."""


@dataclass(frozen=True)
class Reading:
    read: Callable[[bytes], Any]
    """What follows the schema's id, as plain objects."""
    by_connect: bool
    """Whether a converter of Kafka Connect wrote the schema."""


def logical(name: str | None, parameters: dict[str, str] | None = None) -> Convert | None:
    """The conversion for one of Connect's logical types, if that needs any."""
    if not (read := LOGICAL_TYPES.get(name or "")):
        return None
    schema = Schema(name=name, parameters=parameters)

    def convert(value: Any) -> Any:
        value = as_text(value)
        try:
            return value if value is None or is_unsent(value) else read(value, schema)
        except (ArithmeticError, LookupError, TypeError, ValueError):
            # Such as a date of infinity. No field of an edge takes this, and others do not matter.
            return {name: value}

    return convert


def as_text(value: Any) -> Any:
    """Bytes in base64, also those of a decimal that has its scale beside it."""
    if isinstance(value, dict):
        return {name: as_text(item) for name, item in value.items()}
    return b64encode(value).decode() if isinstance(value, bytes) else value


def double(number: float) -> float | str:
    """JSON would write NaN as null, which is a weight of 1."""
    return number if math.isfinite(number) else str(number)


def single(number: float) -> float | str:
    """The shortest decimal that gives this 32-bit number, as a JSON writer would choose."""
    return double(float(str(np.float32(number))))


def too_many_values() -> RecordError:
    return RecordError(f"the record has over {MAX_VALUES:,} values")
