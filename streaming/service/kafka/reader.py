"""Reading a topic's committed records, in order within each partition."""

import time
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import msgspec
from kafka import TopicPartition, errors

from warmcut.streaming.service.errors import ServiceError, Stopped
from warmcut.streaming.service.kafka.broker import PATIENCE, Broker
from warmcut.streaming.service.kafka.start import Partition, PartitionOffsets, locate

_POLL_MS = 50


class Record(Protocol):
    partition: Partition
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: Sequence[tuple[str, bytes | None]]


class Rewritten(msgspec.Struct, gc=False):
    """A record of our own making, in the place of one that was read."""

    partition: Partition
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: Sequence[tuple[str, bytes | None]] = ()


class Reader:
    """A consumer outside any group, so that a long pause between polls cannot evict it."""

    def __init__(self, broker: Broker) -> None:
        self._broker = broker
        self._consumer = broker.consumer()
        self._places: dict[Partition, Any] = {}

    def seek(self, topic: str, offsets: PartitionOffsets) -> None:
        """Read these partitions, and no others, from these offsets."""
        self._places = {p: TopicPartition(*locate(topic, p)) for p in offsets}
        self._consumer.assign(list(self._places.values()))
        self._consumer.resume(*self._consumer.paused())
        for partition, place in self._places.items():
            self._consumer.seek(place, offsets[partition])

    def poll(self) -> dict[Partition, list[Record]]:
        try:
            # The client waits on its network thread without a limit, whatever the time-out.
            polled = self._broker.call(lambda: self._consumer.poll(timeout_ms=_POLL_MS))
        except (errors.OffsetOutOfRangeError, errors.LogTruncationError) as error:
            raise ServiceError(
                "records that were still to be read are gone: retention removed them, "
                f"or the topic was recreated or truncated ({error})"
            ) from None
        names = {place: partition for partition, place in self._places.items()}
        return {names[place]: _as_of(names[place], records) for place, records in polled.items()}

    def position(self, partition: Partition) -> int:
        """The next offset. It also passes transaction markers, which no poll returns."""
        place = self._places[partition]
        return int(self._broker.call(lambda: self._consumer.position(place, timeout_ms=0)))

    def ends(self) -> PartitionOffsets:
        """Where the partitions ended at their latest fetch; 0 before the first."""
        return {p: self._consumer.highwater(place) or 0 for p, place in self._places.items()}

    def between(
        self, topic: str, start: PartitionOffsets, end: PartitionOffsets
    ) -> Iterator[list[Record]]:
        """All records from `start` up to, and not including, `end`."""
        left = {
            partition: start[partition] for partition in end if start[partition] < end[partition]
        }
        if left:
            self.seek(topic, left)
        moved = time.monotonic()
        while left:
            if self._broker.controls.stop:
                raise Stopped
            polled = self.poll().items()
            if wanted := [r for p, records in polled for r in records if r.offset < end[p]]:
                yield wanted
            reached = {partition: self.position(partition) for partition in left}
            if reached != left:
                moved = time.monotonic()
            elif time.monotonic() - moved > PATIENCE:
                raise errors.KafkaTimeoutError(f"reading {topic!r} makes no progress")
            left = {p: offset for p, offset in reached.items() if offset < end[p]}
            self._consumer.pause(*(self._places[p] for p in reached.keys() - left.keys()))


def _as_of(partition: Partition, records: list[Record]) -> list[Record]:
    if isinstance(partition, int):
        return records
    return [Rewritten(partition, r.offset, r.timestamp, r.key, r.value, r.headers) for r in records]
