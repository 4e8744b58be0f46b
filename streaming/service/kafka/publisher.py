"""Publishing labels, events and rejected records in one transaction."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from kafka import OffsetAndMetadata, TopicPartition
from kafka.errors import KafkaError
from msgspec.json import encode

from warmcut.adapters.options import node_text
from warmcut.streaming.labels.events import Event
from warmcut.streaming.service.errors import ServiceError
from warmcut.streaming.service.kafka.broker import Broker
from warmcut.streaming.service.kafka.compat import Message, is_timeout_too_long
from warmcut.streaming.service.kafka.published import Label, ProgressRecord, home_of
from warmcut.streaming.service.kafka.start import PartitionOffsets, locate
from warmcut.streaming.service.kafka.topics import require_same_ids
from warmcut.streaming.service.kafka.writer import Writer
from warmcut.streaming.service.records.rejections import Rejection
from warmcut.streaming.service.settings import Topics

_BYTES_AN_ID = 24
# A whole epoch goes into one transaction. The first is the longest that a broker allows by default.
_TIMEOUTS_MS = 900_000, 300_000, 60_000, 10_000


@dataclass
class Update:
    """What one transaction says."""

    labels: Sequence[Label] = ()
    gone: Sequence[Hashable] = ()
    rejections: Sequence[Rejection] = ()
    events: list[Event] = field(default_factory=list)
    changes: Sequence[Event] = ()
    """The rows of the epoch's table of changed clusters."""
    strays: Mapping[int, Sequence[bytes | None]] = field(default_factory=dict)
    """By partition of the labels topic, the keys that it holds but which now belong in another."""
    epoch: Event | None = None
    """The event that closes an epoch. Publishing adds its `label_offsets`."""


class Publisher:
    """The one writer of the output topics. Making it fences every earlier one."""

    def __init__(self, broker: Broker, topics: Topics, group: str | None) -> None:
        self._broker = broker
        self._topics = topics
        self._group = group or topics.writer
        self._writer = _transactional_writer(broker, topics.writer)
        self._producer = self._writer.producer
        self.label_offsets: PartitionOffsets = {}

    def publish(self, update: Update, progress: ProgressRecord) -> None:
        """After an error here, connect again: only the progress topic tells what was committed."""
        self._producer.begin_transaction()
        self.write_labels(update)
        self.write_rejections(update)
        self.write_events(update)
        self.write_progress(progress)
        if update.epoch:
            require_same_ids(self._broker, self._topics, progress)
        self.commit()

    def write_labels(self, update: Update) -> None:
        for partition, keys in update.strays.items():
            tombstones = ((key, None) for key in keys)
            self.label_offsets |= self._writer.write(self._topics.labels, partition, tombstones)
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
        self._write_unkeyed(self._topics.events, [*update.changes, *parts, *closing])

    def write_progress(self, progress: ProgressRecord) -> None:
        self._writer.write(self._topics.progress, 0, [(b"progress", encode(progress))])
        offsets = {
            TopicPartition(*locate(self._topics.edges, partition)): OffsetAndMetadata(
                offset, "", -1
            )
            for partition, offset in progress.offsets.items()
        }
        self._broker.call(lambda: self._producer.send_offsets_to_transaction(offsets, self._group))

    def commit(self) -> None:
        self._broker.call(self._producer.commit_transaction)

    def _write_unkeyed(self, topic: str, values: Iterable[object]) -> None:
        self._writer.write(topic, 0, ((None, encode(value)) for value in values))


def _transactional_writer(broker: Broker, name: str) -> Writer:
    """With the user's time-out, or else the longest that the broker takes."""
    given = broker.settings.options.get("transaction_timeout_ms")
    for timeout in [given] if given else _TIMEOUTS_MS:
        writer = Writer(broker, transactional_id=name, transaction_timeout_ms=timeout)
        try:
            broker.call(writer.producer.init_transactions)
        except KafkaError as error:
            if not is_timeout_too_long(error):
                raise
        else:
            return writer
    raise ServiceError(
        f"the broker refuses a transaction time-out of {timeout} ms: set the Kafka setting "
        "transaction_timeout_ms to its transaction.max.timeout.ms"
    )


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
    if count == 1:
        return {0: messages}
    parts = defaultdict(list)
    for message in messages:
        parts[home_of(message[0], count)].append(message)
    return parts
