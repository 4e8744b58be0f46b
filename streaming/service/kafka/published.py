"""The messages that the service publishes, and reading them back after a restart."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import islice
from operator import attrgetter
from typing import Annotated, Any

import msgspec
from kafka.partitioner import murmur2
from numpy.typing import NDArray

from warmcut.core.base.errors import Option
from warmcut.streaming.service.errors import ServiceError, TopicsChanged
from warmcut.streaming.service.kafka.broker import Broker
from warmcut.streaming.service.kafka.reader import Reader, Record
from warmcut.streaming.service.kafka.start import PartitionOffsets, from_json

PROGRESS_VERSION = 1
_GONE_KEPT = 100_000


class Label(msgspec.Struct, omit_defaults=True, gc=False):
    node: int | str | tuple[str, int | str]
    cluster: Annotated[int, msgspec.Meta(ge=-1, le=2**62)]
    epoch: int
    provisional: bool = False
    path: list[int] | None = None
    """In a hierarchy, its clusters, coarsest first."""


def labels_of(
    nodes: Iterable[Any],
    clusters: NDArray[Any],
    epoch: int,
    provisional: bool,
    paths: NDArray[Any] | None = None,
) -> list[Label]:
    pairs = zip(nodes, clusters.tolist(), strict=True)
    labels = [Label(node, cluster, epoch, provisional) for node, cluster in pairs]
    for label, path in zip(labels, [] if paths is None else paths.tolist(), strict=False):
        label.path = path if label.cluster >= 0 else []
    return labels


_decode_label = msgspec.json.Decoder(Label).decode


class ProgressRecord(msgspec.Struct, frozen=True):
    """What the output topics reflect. Every transaction holds one."""

    owner: str
    """The instance that wrote it."""
    edges_topic: str
    topic_id: str | None
    offsets: PartitionOffsets
    whole_topic: bool
    """Whether the graph was built from the edges topic alone, from its first record on."""
    epoch: int = 0
    next_cluster: int = 0
    settled: bool = False
    """Whether no edge has come since the epoch."""
    edges: int | None = None
    """The pairs in the graph at `offsets`."""
    total_weight: float | None = None
    labels_topic: tuple[str | None, dict[int, int]] | None = None
    """The id and the first offsets of the labels topic when it was last known to be in order."""
    version: int = PROGRESS_VERSION

    def __post_init__(self) -> None:
        msgspec.structs.force_setattr(self, "offsets", from_json(self.offsets))


def home_of(key: bytes | None, partitions: int) -> int:
    """Where Kafka's own clients would put a key, so that readers can join on it."""
    return int(murmur2(key or b"") & 0x7FFFFFFF) % partitions if partitions > 1 else 0


class TopicLabels:
    """What a reader of the labels topic holds."""

    def __init__(self, broker: Broker, reader: Reader, topic: str) -> None:
        self._broker = broker
        self._reader = reader
        self._topic = topic
        # Apart, since added partitions give a key records in two, with no order between them.
        self._held: dict[int, dict[bytes | None, Label]] = defaultdict(dict)
        self._gone: dict[bytes | None, Label] = {}
        self.identity: tuple[str | None, PartitionOffsets] = None, {}
        """The topic's id and first offsets."""
        self.ends: PartitionOffsets = {}
        """By partition, the offset after the last record that was read."""

    def read(self, until: PartitionOffsets | None = None) -> None:
        """Read on, up to an epoch's `label_offsets` or to the end."""
        extent = self._broker.extent(self._topic)
        if self.ends and extent.topic_id != self.identity[0]:
            raise TopicsChanged(f"the topic {self._topic!r} was recreated")
        self.identity = extent.topic_id, extent.first
        self.ends = dict.fromkeys(extent.end, 0) | self.ends
        start = {p: max(first, self.ends[p]) for p, first in extent.first.items()}
        for records in self._reader.between(self._topic, start, until or extent.end):
            for record in records:
                self._take(record)

    def by_key(self) -> dict[bytes | None, Label]:
        """The newest label of each node. A provisional one is newer than the rest of its epoch."""
        newest: dict[bytes | None, Label] = {}
        for held in self._held.values():
            newest |= held | {
                key: max(held[key], newest[key], key=attrgetter("epoch", "provisional"))
                for key in newest.keys() & held.keys()
            }
        return newest

    def gone(self) -> list[Any]:
        """The nodes whose label has been deleted."""
        held = self._held.values()
        return [last.node for key, last in self._gone.items() if not any(key in h for h in held)]

    def forget_the_long_gone(self) -> None:
        """For a reader who stays: remember only the latest, in proportion to the labels."""
        excess = len(self._gone) - _GONE_KEPT - sum(map(len, self._held.values()))
        for key in list(islice(self._gone, max(excess, 0))):
            del self._gone[key]

    def strays(self) -> dict[int, list[bytes | None]]:
        """By partition, the keys that it holds but which belong in another."""
        count, held = len(self.ends), self._held.items()
        return {p: [key for key in keys if home_of(key, count) != p] for p, keys in held}

    def _take(self, record: Record) -> None:
        self.ends[record.partition], held = record.offset + 1, self._held[record.partition]
        if record.value is None:
            if last := held.pop(record.key, None):
                self._gone.pop(record.key, None)  # so that they stay in order
                self._gone[record.key] = last
            return
        try:
            held[record.key] = _decode_label(record.value)
        except ValueError as error:
            raise ServiceError(
                f"the topic {self._topic!r} holds a record that is no label (partition "
                f"{record.partition}, offset {record.offset}: {error}). Give the service its own ",
                Option("labels_topic"),
            ) from None


def read_progress(broker: Broker, reader: Reader, topic: str) -> ProgressRecord | None:
    last = last_record(broker, reader, topic)
    return decode_progress(last, topic) if last else None


def last_record(broker: Broker, reader: Reader, topic: str) -> Record | None:
    """The last that is committed to a topic of one partition, sought backwards from the end."""
    if not broker.describe(topic):
        return None
    extent, last, span = broker.extent(topic), None, 8
    first, end = extent.first[0], extent.end[0]
    while last is None:
        for records in reader.between(topic, {0: max(first, end - span)}, {0: end}):
            last = records[-1]
        if last is None and end - span <= first:
            return None
        span *= 16
    return last


def decode_progress(last: Record, topic: str) -> ProgressRecord:
    try:
        progress = msgspec.json.decode(last.value or b"", type=ProgressRecord)
    except ValueError as error:
        raise ServiceError(f"the last record of {topic!r} is not warmcut's: {error}") from None
    if progress.version > PROGRESS_VERSION:
        raise ServiceError(f"the topic {topic!r} was written by a newer warmcut")
    return progress
