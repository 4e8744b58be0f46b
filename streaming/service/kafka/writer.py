"""Writing records with a bounded buffer, and with every failure raised."""

from collections.abc import Iterable, Iterator
from functools import partial

from warmcut.streaming.service.kafka.broker import Broker
from warmcut.streaming.service.kafka.compat import Message
from warmcut.streaming.service.kafka.start import PartitionOffsets

_BUFFERED_BYTES = 4 << 20
_BYTES_A_RECORD = 64
_USUAL_LIMIT = 1 << 20


class Writer:
    """kafka-python buffers without limit, and its `flush` does not raise for a refused record."""

    def __init__(self, broker: Broker, **config: object) -> None:
        self._broker = broker
        self._rooms: dict[str, int] = {}
        self.producer = broker.producer(**config)

    def room(self, topic: str) -> int:
        """The bytes that a message may have: the topic's limit, less a tenth for the framing."""
        if topic not in self._rooms:
            limit = int(self._broker.configs(topic)[topic].get("max.message.bytes", _USUAL_LIMIT))
            self._rooms[topic] = min(limit, _USUAL_LIMIT) * 9 // 10
        return self._rooms[topic]

    def write(self, topic: str, partition: int, messages: Iterable[Message]) -> PartitionOffsets:
        """Send, wait until the broker has it all, and give the offset after it, if any."""
        ends = {}
        for chunk in _chunks(messages):
            send = partial(self._send, topic, partition, chunk, self.room(topic))
            ends[partition] = self._broker.call(send)
        return ends

    def _send(self, topic: str, partition: int, chunk: list[Message], room: int) -> int:
        sent = self.producer.send_all(topic, partition, chunk, room)
        self.producer.flush()
        return max(int(first.get().offset + count) for first, count in sent)


def _chunks(messages: Iterable[Message]) -> Iterator[list[Message]]:
    chunk, size = [], 0
    for message in messages:
        chunk.append(message)
        size += _BYTES_A_RECORD + len(message[1] or b"")
        if size >= _BUFFERED_BYTES:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk
