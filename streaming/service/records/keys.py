"""Noticing that a key, by which change events name an edge, belongs to several rows."""

from collections import OrderedDict
from typing import NamedTuple

from warmcut.core.base.errors import Option
from warmcut.streaming.live import LiveClustering
from warmcut.streaming.service.errors import ServiceError
from warmcut.streaming.service.kafka.reader import Record
from warmcut.streaming.service.records.changes import Change

Place = list[int]
"""When a change was committed, and where it stands in the log of PostgreSQL or MySQL."""

_PLACE = "ts_ms", "lsn", "pos", "row"
_REMEMBERED = 100_000
_AMID_SNAPSHOT = "true", "last", "last_in_data_collection"


class SharedKeyError(ServiceError):
    def __init__(self, key: str) -> None:
        super().__init__(
            f"two rows have the key {key:.80}, so one would replace the other's edge. Either the "
            "connector's message.key.columns do not tell rows apart (add the primary key to them), "
            "or a delete was not sent, as after TRUNCATE. Rebuild from a new snapshot on a new "
            "topic, or give ",
            *(Option("allow_gap", True), " to let such rows replace each other"),
        )
        self.key = key


class _Event(NamedTuple):
    op: str
    place: Place
    row_hash: int


class KeyCheck:
    """Raises `SharedKeyError` when a row comes whose key is that of another, undeleted one.

    A connector that repeats itself after a crash creates a row again, but not at a later place.
    Another snapshot reads a row again, but not at the same place.

    Args:
        latest: The furthest place that has been read, which is kept current. Give it only if every
            edge of the graph, and every delete, has come through this topic.
    """

    def __init__(self, live: LiveClustering, compacted: bool, latest: Place | None) -> None:
        self._live, self._compacted, self._latest = live, compacted, latest
        self._recent: OrderedDict[str, _Event | None] = OrderedDict()  # None: deleted
        self._created: list[str] = []
        self._offsets: dict[int, int] = {}

    def reach(self, record: Record) -> None:
        """Forget all at a gap in the offsets, where compaction may have taken a delete."""
        is_gap = record.offset > self._offsets.get(record.partition, record.offset)
        if is_gap and self._compacted:
            self._recent.clear()
        self._offsets[record.partition] = record.offset + 1

    def note(self, key: str, change: Change) -> None:
        source = change.envelope.get("source")
        source = source if isinstance(source, dict) else {}
        place = [value for name in _PLACE if isinstance(value := source.get(name), int)]
        if self._latest is not None and place > self._latest:
            self._latest[:] = place
            if change.op == "c" and key not in self._recent:
                self._created.append(key)
        event = _Event(change.op, place, hash(repr(change.after))) if change.after else None
        last, self._recent[key] = self._recent.pop(key, None), event
        if last and event and last.row_hash != event.row_hash:
            is_read_twice = last.op == event.op == "r" and source.get("snapshot") in _AMID_SNAPSHOT
            if (event.op == "c" and place > last.place) or (is_read_twice and place == last.place):
                raise SharedKeyError(key)

    def end_poll(self) -> None:
        """Ask the graph, which does not hold this poll yet, about keys that are not recent."""
        created, self._created = self._created, []
        if created and (held := self._live.has_edges(created)).any():
            raise SharedKeyError(created[held.argmax()])
        while len(self._recent) > _REMEMBERED:
            self._recent.popitem(last=False)
