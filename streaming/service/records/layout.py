"""Where the fields of an edge stand in the user's messages."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from warmcut.adapters.options import ROLES
from warmcut.core.base.errors import InputError

FORMATS = ("plain", "debezium", "neo4j")
OPTIONAL = ("weight", "id", "op")
RECORD_TIME = "@record"
"""As the path of `time`: the timestamp of the Kafka record."""

BY_ENDS = "@ends"
"""In place of the id column of an export that has none."""

_PRESETS = {"neo4j": {"source": "start.elementId", "target": "end.elementId", "id": "elementId"}}


@dataclass(frozen=True)
class Layout:
    format: str = "plain"
    fields: Mapping[str, str] = field(default_factory=dict)
    """The dotted paths that differ from the format's. An empty path leaves a field unread."""
    where: Mapping[str, list[str]] = field(default_factory=dict)
    """Each of these paths must hold one of its values."""
    time_unit: str = "s"

    def __post_init__(self) -> None:
        if unknown := sorted(self.fields.keys() - set(ROLES)):
            raise InputError(f"an edge has no field {unknown[0]!r}, only {', '.join(ROLES)}")
        if "" in (self.fields.get("source"), self.fields.get("target")):
            raise InputError("the fields source and target need a path")

    def paths(self, timed: bool) -> dict[str, str]:
        """The path of each field that is read. Times are read only for a window."""
        paths = {name: name for name in ROLES} | _PRESETS.get(self.format, {}) | dict(self.fields)
        unread = {"time": not timed, "op": self.format != "plain"}
        return {name: path for name, path in paths.items() if path and not unread.get(name)}


class Unseen:
    """The fields that were named, that an edge can do without, and that no row has had yet."""

    def __init__(self, layout: Layout) -> None:
        named = layout.fields.keys() & OPTIONAL
        self.paths = {name: path for name, path in layout.paths(False).items() if name in named}

    def note(self, row: dict[str, Any]) -> None:
        if self.paths:
            absent = (item for item in self.paths.items() if lookup(row, item[1]) is None)
            self.paths = {name: path for name, path in absent if not is_null(row, path)}


def lookup(value: Any, path: str) -> Any:
    """The value at a dotted path through objects and arrays, or None.

    >>> lookup({"to": [{"id": 7}], "a.b": 1}, "to.0.id"), lookup({"a.b": 1}, "a.b")
    (7, 1)
    """
    if isinstance(value, dict) and path in value:
        return value[path]
    for step in path.split("."):
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            return None
    return value


def is_null(row: dict[str, Any], path: str) -> bool:
    """Whether the row says that there is nothing at `path`, rather than having no such field."""
    parent, _, last = path.rpartition(".")
    if path in row or not parent:
        return path in row
    holder = lookup(row, parent)
    return last in holder if isinstance(holder, dict) else holder is None and is_null(row, parent)


def matches(value: Any, where: Mapping[str, list[str]]) -> bool:
    return all(_holds(lookup(value, path), wanted) for path, wanted in where.items())


def _holds(found: Any, wanted: list[str]) -> bool:
    """Values compare as JSON spells them, and an array holds each of its items."""
    if isinstance(found, list):
        return any(_holds(item, wanted) for item in found)
    if found is None:
        return "null" in wanted
    return (str(found).lower() if isinstance(found, bool) else str(found)) in wanted


def paths_in(value: Any, prefix: str = "") -> Iterator[str]:
    """The dotted path of every field of a JSON object."""
    for name, item in value.items():
        if isinstance(item, dict) and item:
            yield from paths_in(item, f"{prefix}{name}.")
        else:
            yield prefix + name
