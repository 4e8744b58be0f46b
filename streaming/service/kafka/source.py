"""The edges topic as a stream that is never skipped in silence."""

import time
from itertools import zip_longest

from kafka.errors import KafkaTimeoutError

from warmcut.core.base.errors import Option
from warmcut.streaming.service.errors import ServiceError
from warmcut.streaming.service.kafka.broker import PATIENCE, Broker
from warmcut.streaming.service.kafka.reader import Reader, Record
from warmcut.streaming.service.kafka.start import (
    Extent,
    PartitionOffsets,
    StartFrom,
    locate,
    offsets_in,
)
from warmcut.streaming.service.logs import log

_BUSY_SECONDS = 2.0
_BACKLOG_RECORDS = 2_000
_BACKLOG_BYTES = 512 << 10
START_FROM = Option("start_from")
REBUILD = "To start again, use an empty ", Option("state"), " folder and give ", START_FROM


def start_offsets(broker: Broker, topic: str, start_from: StartFrom | None) -> PartitionOffsets:
    """Where a service without state begins. Unless told otherwise, it needs the whole topic."""
    extent = broker.extent(topic)
    cut = [locate(topic, partition)[0] for partition, first in extent.first.items() if first]
    if start_from is None and cut:
        raise ServiceError(
            f"the topic {cut[0]!r} no longer starts at its first record, so the graph cannot be "
            "built from it alone. Say where to begin with ",
            START_FROM,
            " (earliest, latest, a time or offsets), and give what came before with ",
            Option("initial"),
        )
    if start_from == "latest":
        return extent.end
    if isinstance(start_from, float):
        found = broker.offsets_at(topic, list(extent.end), max(0, int(start_from * 1000)))
        return {p: offset if offset >= 0 else extent.end[p] for p, offset in found.items()}
    chosen = start_from if isinstance(start_from, dict) else {}
    for partition, offset in chosen.items():
        if partition not in extent.end:
            like = f"; they are called like {min(extent.end)}" * ("," in topic)
            raise ServiceError(START_FROM, f": {topic!r} has no partition {partition}{like}")
        if not extent.first[partition] <= offset <= extent.end[partition]:
            raise ServiceError(
                START_FROM,
                f": partition {partition} of {topic!r} runs from offset "
                f"{extent.first[partition]} to {extent.end[partition]}, not {offset}",
            )
    return extent.first | chosen


def is_same_topic(extent: Extent, topic_id: str | None, offsets: PartitionOffsets) -> bool:
    """Whether `offsets` can come from this topic. Not every broker gives topics an id."""
    ids = zip((topic_id or "").split(","), (extent.topic_id or "").split(","), strict=False)
    if any(was and now and was != now for was, now in ids):
        return False
    return all(offset <= extent.end.get(partition, -1) for partition, offset in offsets.items())


def require_same_topic(
    topics: str, extent: Extent, topic_id: str | None, offsets: PartitionOffsets
) -> None:
    parts = ((joined or "").split(",") for joined in (topics, topic_id, extent.topic_id))
    for topic, was, now in zip_longest(*parts):
        read, end = offsets_in(topic, offsets), offsets_in(topic, extent.end)
        if not is_same_topic(Extent(now, {}, end), was, read):
            raise ServiceError(
                f"the topic {topic!r} was recreated or truncated: it was read up to offsets {read} "
                f"(topic id {was or None}), and now ends at {end} (topic id {now or None}). ",
                *REBUILD,
            )


def still_held(
    topic: str, extent: Extent, offsets: PartitionOffsets, allow_gap: bool
) -> PartitionOffsets:
    """`offsets` for every partition of the topic, if retention has left their records."""
    for partition, first in extent.first.items():
        if (needed := offsets.get(partition, 0)) < first:
            name, number = locate(topic, partition)
            gap = (
                f"retention has removed offsets {needed} to {first - 1} of partition {number} "
                f"of {name!r}, which were still to be read"
            )
            _refuse(gap, allow_gap)
    return {p: max(offsets.get(p, 0), first) for p, first in extent.first.items()}


def require_deletes(
    reader: Reader, topic: str, offsets: PartitionOffsets, extent: Extent, allow_gap: bool
) -> None:
    """For a graph that is older than a compacted topic's tombstones: no record may be missing."""
    ends = offsets_in(topic, extent.end)
    held = sum(map(len, reader.between(topic, offsets, ends)))
    if held < sum(end - offsets[partition] for partition, end in ends.items()):
        gap = (
            f"the compacted topic {topic!r} was left unread for longer than its "
            "delete.retention.ms, so compaction may have removed deletes that were still to be read"
        )
        _refuse(gap, allow_gap)


def _refuse(gap: str, allow_gap: bool) -> None:
    if not allow_gap:
        advice = "To go on without them, give ", Option("allow_gap", True)
        raise ServiceError(gap, ". ", *advice, ". ", *REBUILD)
    log.warning("%s; going on without them", gap)


class EdgeSource:
    """Polls the partitions that the topic had when it ended at `ends`."""

    def __init__(
        self,
        broker: Broker,
        reader: Reader,
        topic: str,
        offsets: PartitionOffsets,
        ends: PartitionOffsets,
    ) -> None:
        self._broker, self._reader, self._topic = broker, reader, topic
        self._idle_seconds = 0.0
        self._behind: PartitionOffsets = {}
        self.ends_at_start = ends
        self._busy_until = 0.0
        self._is_behind = False
        self.offsets = dict(offsets)
        reader.seek(topic, offsets)

    def poll(self) -> list[Record]:
        """The next records, or none after a short wait. `offsets` then points past them."""
        began = time.monotonic()
        by_partition, ends = self._reader.poll(), self._reader.ends()
        moving = [p for p, end in ends.items() if p in by_partition or self.offsets[p] < end]
        self.offsets = self.offsets | {p: self._reader.position(p) for p in moving}
        self._is_behind = any(self.offsets[partition] < ends[partition] for partition in moving)
        polled = [record for records in by_partition.values() for record in records]
        sizes = (len(record.value or b"") for record in polled)
        if len(polled) >= _BACKLOG_RECORDS or sum(sizes) >= _BACKLOG_BYTES:
            self._busy_until = time.monotonic() + _BUSY_SECONDS
        self._idle_seconds += 0 if polled else time.monotonic() - began
        if self._idle_seconds > PATIENCE:
            self._require_progress()
        return polled

    def _require_progress(self) -> None:
        """A client that has stopped fetching looks just like a quiet topic, so ask another."""
        if self._behind.items() & self.offsets.items():
            raise KafkaTimeoutError(f"reading {self._topic!r} makes no progress")
        ends, self._idle_seconds = self._broker.extent(self._topic).end, 0.0
        self._behind = {p: at for p, at in self.offsets.items() if at < ends.get(p, 0)}

    @property
    def backlog(self) -> bool:
        """Whether records are waiting. Lag alone may be a producer's open transaction."""
        starting = any(self.offsets.get(p, 0) < end for p, end in self.ends_at_start.items())
        return starting or (self._is_behind and time.monotonic() < self._busy_until)
