"""Publishing labels, events and rejected records in one transaction."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from kafka import OffsetAndMetadata, TopicPartition
from kafka.partitioner import murmur2
from msgspec.json import encode

from warmcut.adapters.options import node_text
from warmcut.streaming.labels.overlap import Event
from warmcut.streaming.service.kafka.broker import Broker
from warmcut.streaming.service.kafka.compat import Message
from warmcut.streaming.service.kafka.published import Label, ProgressRecord
from warmcut.streaming.service.kafka.start import PartitionOffsets
from warmcut.streaming.service.kafka.writer import Writer
from warmcut.streaming.service.logs import log
from warmcut.streaming.service.records.rejections import Rejection
from warmcut.streaming.service.settings import Topics

_BYTES_AN_ID = 24
_HOUR_MS = str(3_600_000)
# Compaction waits an hour, so that a reader who keeps up sees every epoch whole.
_LABELS_CONFIG = {"cleanup.policy": "compact", "min.compaction.lag.ms": _HOUR_MS}
# Every start reads this topic, and transaction markers stay in it as long as tombstones do.
_PROGRESS_CONFIG = {
    "cleanup.policy": "compact",
    "segment.ms": _HOUR_MS,
    "delete.retention.ms": _HOUR_MS,
}


@dataclass
class Update:
    """What one transaction says."""

    labels: Sequence[Label] = ()
    gone: Sequence[Hashable] = ()
    rejections: Sequence[Rejection] = ()
    events: list[Event] = field(default_factory=list)
    epoch: Event | None = None
    """The event that closes an epoch. Publishing adds its `label_offsets`."""


def create_output_topics(broker: Broker, topics: Topics) -> None:
    for topic in topics.events, topics.rejected:
        # A broker may compact by default, and would then refuse these records, which have no key.
        broker.ensure_topic(topic, {"cleanup.policy": "delete"}, partitions=1)
    for topic, config, partitions in [
        (topics.labels, _LABELS_CONFIG, -1),
        (topics.progress, _PROGRESS_CONFIG, 1),
    ]:
        if not broker.ensure_topic(topic, config, partitions):
            _make_compacted(broker, topic, config)


def _make_compacted(broker: Broker, topic: str, config: Mapping[str, str]) -> None:
    """A reader who came first may have had the broker create the topic, with records that expire.

    A topic with records is not changed: they may be someone else's.
    """
    if broker.topic_setting(topic, "cleanup.policy") in ("compact", None):
        return
    if not any(broker.extent(topic).end.values()) and broker.configure(topic, config):
        log.info("made the empty topic %r a compacted one", topic)
    else:
        log.warning("%r will lose old records: set its cleanup.policy to compact", topic)


class Publisher:
    """The one writer of the output topics. Making it fences every earlier one."""

    def __init__(self, broker: Broker, topics: Topics, group: str | None) -> None:
        self._broker = broker
        self._topics = topics
        self._group = group or topics.writer
        self._writer = Writer(broker, topics.writer)
        self._producer = self._writer.producer
        broker.call(self._producer.init_transactions)
        self.label_offsets: PartitionOffsets = {}

    def publish(self, update: Update, progress: ProgressRecord) -> None:
        """After an error here, connect again: only the progress topic tells what was committed."""
        self._producer.begin_transaction()
        self.write_labels(update)
        self.write_rejections(update)
        self.write_events(update)
        self.write_progress(progress)
        self.commit()

    def write_labels(self, update: Update) -> None:
        messages = _label_messages(update)
        for partition, part in _by_partition(messages, len(self.label_offsets)).items():
            self.label_offsets |= self._writer.write(self._topics.labels, partition, part)

    def write_rejections(self, update: Update) -> None:
        room = self._writer.room(self._topics.rejected)
        self._write_unkeyed(self._topics.rejected, (bad.within(room) for bad in update.rejections))

    def write_events(self, update: Update) -> None:
        closing = [update.epoch | {"label_offsets": self.label_offsets}] if update.epoch else []
        most = self._writer.room(self._topics.events) // _BYTES_AN_ID
        parts = [part for event in update.events for part in _in_parts(event, most)]
        self._write_unkeyed(self._topics.events, [*parts, *closing])

    def write_progress(self, progress: ProgressRecord) -> None:
        self._writer.write(self._topics.progress, 0, [(b"progress", encode(progress))])
        offsets = {
            TopicPartition(self._topics.edges, partition): OffsetAndMetadata(offset, "", -1)
            for partition, offset in progress.offsets.items()
        }
        self._broker.call(lambda: self._producer.send_offsets_to_transaction(offsets, self._group))

    def commit(self) -> None:
        self._broker.call(self._producer.commit_transaction)

    def _write_unkeyed(self, topic: str, values: Iterable[object]) -> None:
        self._writer.write(topic, 0, ((None, encode(value)) for value in values))


def _in_parts(event: Event, most: int) -> list[Event]:
    """A merge or split of more clusters than a message can name, as several events."""
    for name in event.keys() & {"from", "into"}:
        ids = event[name]
        return [event | {name: ids[first : first + most]} for first in range(0, len(ids), most)]
    return [event]


def _label_messages(update: Update) -> Iterator[Message]:
    for node in update.gone:
        yield node_text(node).encode(), None
    for label in update.labels:
        yield node_text(label.node).encode(), encode(label)


def _by_partition(messages: Iterable[Message], count: int) -> Mapping[int, Iterable[Message]]:
    """Each key goes where Kafka's own clients would put it, so that readers can join on it."""
    if count == 1:
        return {0: messages}
    parts = defaultdict(list)
    for message in messages:
        parts[(murmur2(message[0]) & 0x7FFFFFFF) % count].append(message)
    return parts
