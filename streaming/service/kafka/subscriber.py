"""Following the service's output from outside, one whole epoch at a time."""

from collections.abc import Iterator

import msgspec

from warmcut.streaming.labels.events import Event
from warmcut.streaming.service.kafka.broker import Broker
from warmcut.streaming.service.kafka.published import TopicLabels
from warmcut.streaming.service.kafka.reader import Reader
from warmcut.streaming.service.settings import Topics


class Subscriber:
    def __init__(self, broker: Broker, topics: Topics) -> None:
        self._events = Reader(broker)
        self._events.seek(topics.events, broker.extent(topics.events).first)
        self.labels = TopicLabels(broker, Reader(broker), topics.labels)

    def poll(self) -> Iterator[Event]:
        """The events that have come. When an epoch's is given, `labels` holds that epoch."""
        for records in self._events.poll().values():
            for record in records:
                event = msgspec.json.decode(record.value or b"")
                if event["type"] == "epoch":
                    self.labels.read({int(p): end for p, end in event["label_offsets"].items()})
                yield event
