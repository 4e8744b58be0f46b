"""Ids that are neither text nor integers, as JSON, since a saved state holds no pickle."""

from collections.abc import Callable, Hashable
from datetime import date, datetime
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np

from warmcut.core.base.errors import InputError

_AS_TEXT: dict[type, tuple[Callable[[Any], str], Callable[[str], Hashable]]] = {
    int: (hex, lambda text: int(text, 16)),
    float: (float.hex, float.fromhex),
    bytes: (bytes.hex, bytes.fromhex),
    datetime: (datetime.isoformat, datetime.fromisoformat),
    date: (date.isoformat, date.fromisoformat),
    Decimal: (str, Decimal),
    UUID: (str, UUID),
}
_COLLECTIONS = tuple, frozenset


def to_plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | bool):
        return value
    for kind, (write, _) in _AS_TEXT.items():
        if isinstance(value, kind):
            return [kind.__name__, write(value)]
    for collection in _COLLECTIONS:
        if isinstance(value, collection):
            return [collection.__name__, [to_plain(part) for part in value]]
    kinds = ", ".join(kind.__name__ for kind in (str, *_AS_TEXT, *_COLLECTIONS))
    raise InputError(f"the id {value!r:.60} cannot be saved; the kinds that can are {kinds}")


def from_plain(plain: Any) -> Any:
    if not isinstance(plain, list):
        return plain
    name, content = plain
    for collection in _COLLECTIONS:
        if name == collection.__name__:
            return collection(map(from_plain, content))
    return next(read(content) for kind, (_, read) in _AS_TEXT.items() if name == kind.__name__)
