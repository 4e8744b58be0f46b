"""The edges topic as a stream that is never skipped in silence."""

import time

from warmcut.core.base.errors import Option
from warmcut.streaming.service.errors import ServiceError
from warmcut.streaming.service.kafka.broker import Broker
from warmcut.streaming.service.kafka.reader import Reader, Record
from warmcut.streaming.service.kafka.start import Extent, PartitionOffsets, StartFrom
from warmcut.streaming.service.logs import log

_LOOK_SECONDS = 2.0
_BACKLOG_RECORDS = 2_000
_BACKLOG_BYTES = 512 << 10
START_FROM = Option("start_from")
REBUILD = "To start again, use an empty ", Option("state"), " folder and give ", START_FROM


def start_offsets(broker: Broker, topic: str, start_from: StartFrom | None) -> PartitionOffsets:
    """Where a service without state begins. Unless told otherwise, it needs the whole topic."""
    extent = broker.extent(topic)
    if start_from is None and any(extent.first.values()):
        raise ServiceError(
            f"the topic {topic!r} no longer starts at its first record, so the graph cannot be "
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
            raise ServiceError(START_FROM, f": {topic!r} has no partition {partition}")
        if not extent.first[partition] <= offset <= extent.end[partition]:
            raise ServiceError(
                START_FROM,
                f": partition {partition} of {topic!r} runs from offset "
                f"{extent.first[partition]} to {extent.end[partition]}, not {offset}",
            )
    return extent.first | chosen


def is_same_topic(extent: Extent, topic_id: str | None, offsets: PartitionOffsets) -> bool:
    """Whether `offsets` can come from this topic. Not every broker gives topics an id."""
    if topic_id and extent.topic_id and topic_id != extent.topic_id:
        return False
    return all(offset <= extent.end.get(partition, -1) for partition, offset in offsets.items())


def require_same_topic(
    topic: str, extent: Extent, topic_id: str | None, offsets: PartitionOffsets
) -> None:
    if not is_same_topic(extent, topic_id, offsets):
        raise ServiceError(
            f"the topic {topic!r} was recreated or truncated: it was read up to offsets {offsets} "
            f"(topic id {topic_id}), and now ends at {extent.end} (topic id {extent.topic_id}). ",
            *REBUILD,
        )


def still_held(
    topic: str, extent: Extent, offsets: PartitionOffsets, allow_gap: bool
) -> PartitionOffsets:
    """`offsets` for every partition of the topic, if retention has left their records."""
    for partition, first in extent.first.items():
        if (needed := offsets.get(partition, 0)) < first:
            gap = (
                f"retention has removed offsets {needed} to {first - 1} of partition {partition} "
                f"of {topic!r}, which were still to be read"
            )
            if not allow_gap:
                advice = "To go on without them, give ", Option("allow_gap", True)
                raise ServiceError(gap, ". ", *advice, ". ", *REBUILD)
            log.warning("%s; going on without them", gap)
    return {p: max(offsets.get(p, 0), first) for p, first in extent.first.items()}


class EdgeSource:
    """Polls all partitions, and looks now and then for new ones and for a replaced topic."""

    def __init__(
        self, broker: Broker, reader: Reader, topic: str, offsets: PartitionOffsets
    ) -> None:
        self._broker = broker
        self._reader = reader
        self._topic = topic
        self._at_start = broker.extent(topic)
        self._looked = time.monotonic()
        self._busy_until = 0.0
        self.offsets = dict(offsets)
        self.lag = 0
        reader.seek(topic, offsets)

    def poll(self) -> list[Record]:
        """The next records, or none after a short wait. `offsets` then points past them."""
        if time.monotonic() - self._looked > _LOOK_SECONDS:
            self._look()
        by_partition, ends = self._reader.poll(), self._reader.ends()
        moving = [p for p, end in ends.items() if p in by_partition or self.offsets[p] < end]
        self.offsets = self.offsets | {p: self._reader.position(p) for p in moving}
        self.lag = sum(max(0, ends[partition] - self.offsets[partition]) for partition in moving)
        polled = [record for records in by_partition.values() for record in records]
        sizes = (len(record.value or b"") for record in polled)
        if len(polled) >= _BACKLOG_RECORDS or sum(sizes) >= _BACKLOG_BYTES:
            self._busy_until = time.monotonic() + _LOOK_SECONDS
        return polled

    @property
    def backlog(self) -> bool:
        """Whether records are waiting. Lag alone may be a producer's open transaction."""
        starting = any(self.offsets.get(p, 0) < end for p, end in self._at_start.end.items())
        return starting or (self.lag > 0 and time.monotonic() < self._busy_until)

    def _look(self) -> None:
        extent = self._broker.extent(self._topic)
        require_same_topic(self._topic, extent, self._at_start.topic_id, self.offsets)
        if added := sorted(extent.end.keys() - self.offsets.keys()):
            log.info("reading the new partitions %s of %r", added, self._topic)
            self.offsets = self.offsets | dict.fromkeys(added, 0)
            self._reader.seek(self._topic, self.offsets)
        self._looked = time.monotonic()
