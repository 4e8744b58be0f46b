"""The messages that the service publishes, and reading them back after a restart."""

from collections.abc import Iterable
from typing import Annotated, Any

import msgspec
from numpy.typing import NDArray

from warmcut.core.base.errors import Option
from warmcut.streaming.service.errors import ServiceError
from warmcut.streaming.service.kafka.broker import Broker
from warmcut.streaming.service.kafka.reader import Reader, Record
from warmcut.streaming.service.kafka.start import PartitionOffsets

PROGRESS_VERSION = 1


class Label(msgspec.Struct, omit_defaults=True, gc=False):
    node: int | str | tuple[str, int | str]
    cluster: Annotated[int, msgspec.Meta(ge=-1, le=2**62)]
    epoch: int
    provisional: bool = False


def labels_of(
    nodes: Iterable[Any], clusters: NDArray[Any], epoch: int, provisional: bool
) -> list[Label]:
    pairs = zip(nodes, clusters.tolist(), strict=True)
    return [Label(node, cluster, epoch, provisional) for node, cluster in pairs]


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
    version: int = PROGRESS_VERSION


class TopicLabels:
    """What a reader of the labels topic holds."""

    def __init__(self, broker: Broker, reader: Reader, topic: str) -> None:
        self._reader = reader
        self._topic = topic
        self._extent = broker.extent(topic)
        self.by_key: dict[bytes | None, Label] = {}
        self.gone: dict[bytes | None, Label] = {}
        self.ends = dict.fromkeys(self._extent.end, 0)
        """By partition, the offset after the last record that was read."""

    def read(self, until: PartitionOffsets | None = None) -> None:
        """Read on, up to an epoch's `label_offsets` or to where the topic ended."""
        start = {p: max(first, self.ends[p]) for p, first in self._extent.first.items()}
        for records in self._reader.between(self._topic, start, until or self._extent.end):
            for record in records:
                self._take(record)

    def _take(self, record: Record) -> None:
        self.ends[record.partition] = record.offset + 1
        if record.value is None:
            if last := self.by_key.pop(record.key, None):
                self.gone[record.key] = last
            return
        try:
            self.by_key[record.key] = _decode_label(record.value)
        except ValueError as error:
            raise ServiceError(
                f"the topic {self._topic!r} holds a record that is no label (partition "
                f"{record.partition}, offset {record.offset}: {error}). Give the service its own ",
                Option("labels_topic"),
            ) from None
        self.gone.pop(record.key, None)


def read_progress(broker: Broker, reader: Reader, topic: str) -> ProgressRecord | None:
    """The last committed progress record. Compaction keeps its topic short."""
    extent, last = broker.extent(topic), None
    for records in reader.between(topic, extent.first, extent.end):
        last = records[-1]
    if last is None:
        return None
    try:
        progress = msgspec.json.decode(last.value or b"", type=ProgressRecord)
    except ValueError as error:
        raise ServiceError(f"the last record of {topic!r} is not warmcut's: {error}") from None
    if progress.version > PROGRESS_VERSION:
        raise ServiceError(f"the topic {topic!r} was written by a newer warmcut")
    return progress
