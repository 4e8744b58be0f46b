"""One edge of a message, and the limits that every record must keep."""

import sys
from functools import lru_cache
from typing import Annotated, Any

import msgspec

from warmcut.adapters.edges import missing_ends, operation
from warmcut.adapters.times import unix_seconds
from warmcut.core.base.errors import Option
from warmcut.streaming.service.errors import RecordError

MAX_RECORD_BYTES = 64 << 20
"""Also of an Arrow record once it is decompressed."""
MAX_ROWS = 4_000_000
MAX_DEPTH = 64
MAX_ID_LENGTH = 1024
_TOO_LONG = 10**MAX_ID_LENGTH
_MAX_SECONDS_AHEAD = 86_400

# pandas writes the ids of a row as floats if its weight is one.
_WholeFloat = Annotated[float, msgspec.Meta(multiple_of=1, gt=-(2**53), lt=2**53)]
Id = int | _WholeFloat | Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_ID_LENGTH)]


class Edge(msgspec.Struct, gc=False):
    """A row of the edge table, typed so that msgspec can decode and check it in one step."""

    source: Id | None = None
    target: Id | None = None
    weight: Annotated[float, msgspec.Meta(ge=0, le=sys.float_info.max)] | None = None
    time: Any = None
    id: Id | None = None
    op: str | None = None

    def __post_init__(self) -> None:
        if type(self.source) is float or type(self.target) is float or type(self.id) is float:
            ids = (self.source, self.target, self.id)
            self.source, self.target, self.id = (int(i) if type(i) is float else i for i in ids)
        if self.source is None or self.target is None:
            # A batch would find this too, but only by halving itself down to the one record.
            has_source, has_target = self.source is not None, self.target is not None
            if fault := _missing_end(self.op, has_source, has_target, self.id is not None):
                raise ValueError(fault)


class IfHeld(Edge, gc=False):
    """A row that applies only if the graph holds an edge with its id, if it has one."""

    now: Any = None
    """For a delete under an earlier id, the present one. If the graph holds that, this is moot."""
    needed: bool = False
    """Whether the graph would be wrong if it held neither."""


class Renamed(Edge, gc=False):
    """The delete of a node whose edges first move to another."""

    new: Id = 0


def id_by_ends(source: object, target: object) -> str:
    """The id that an exported row without one has until its first change event."""
    return f"{source}\x1f{target}"


@lru_cache(maxsize=64)
def _missing_end(op: str | None, *given: bool) -> str | None:
    faults = missing_ends(operation(op), *given)
    return next(filter(faults.get, faults), None)


def check_long_integers(edges: list[Edge]) -> None:
    ids = (value for edge in edges for value in (edge.source, edge.target, edge.id))
    if any(type(value) is int and abs(value) >= _TOO_LONG for value in ids):
        raise RecordError(f"an id is longer than {MAX_ID_LENGTH} characters")


def seconds_of(time: object, per_second: int) -> float:
    """Unix seconds from a number of units, or from ISO text (UTC unless it says)."""
    if isinstance(time, str) and (seconds := unix_seconds(time)) is not None:
        return seconds
    if (type(time) is int or type(time) is float) and abs(time) <= sys.float_info.max:
        return time / per_second
    raise RecordError(f"the time {time!r:.80} is neither a number nor an ISO 8601 time")


def is_far_ahead(seconds: float, now: float) -> bool:
    """One time in the far future would push every edge out of the window."""
    return seconds > now + _MAX_SECONDS_AHEAD


def check_not_ahead(seconds: float, record_ms: int) -> None:
    if record_ms > 0 and is_far_ahead(seconds, record_ms / 1000):
        late = f"the time {seconds:.0f} s is over a day later than its record"
        raise RecordError(f"{late}; is {Option('time_unit').flag} right?")
