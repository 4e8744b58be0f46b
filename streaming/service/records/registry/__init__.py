"""Avro, Protobuf and JSON Schema records, which name their schema in a registry."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

from warmcut.core.base.extras import needs_extra


def open_registry(options: Mapping[str, str], broker: Any, patient: bool = True) -> Any:
    """A `Registry` that has not connected yet, or None without options.

    Raises `InputError` for bad options, and `MissingExtraError`.
    """
    if not options:
        return None
    with needs_extra("registry"):
        return import_module(f"{__name__}.framing").Registry(options, broker, patient)
