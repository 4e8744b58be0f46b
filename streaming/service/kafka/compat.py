"""A producer that queues whole record batches. No other module uses kafka-python's internals.

`KafkaProducer.send` spends three quarters of its time on checks, locks and a future for each
record, which would make publishing labels slower than computing them.
"""

import time
from collections.abc import Iterable, Iterator
from typing import Any

from kafka import KafkaProducer, TopicPartition
from kafka.producer.producer_batch import ProducerBatch
from kafka.record import MemoryRecordsBuilder

Message = tuple[bytes | None, bytes | None]
"""A key and a value."""

_RECORD_FORMAT = 2


class BatchProducer(KafkaProducer):  # type: ignore[misc]
    def send_all(
        self, topic: str, partition: int, messages: Iterable[Message], room: int
    ) -> list[Any]:
        """Queue messages as `send` would. Gives a future and a record count for each batch.

        Batches keep to `room` bytes: the client would lose track of one that it had to split.
        """
        self.partitions_for(topic)
        place, queue = TopicPartition(topic, partition), self._accumulator
        sent = []
        for batch, first in self._batches(place, messages, min(room, self.config["batch_size"])):
            if self.config["transactional_id"]:
                self._transaction_manager.maybe_add_partition_to_transaction(place)
            sent.append((first, batch.record_count))
            with queue._tp_lock(place):
                queue._incomplete.add(batch)
                queue._batches[place].append(batch)
            self._sender.wakeup()
        return sent

    def _batches(
        self, place: Any, messages: Iterable[Message], size: int
    ) -> Iterator[tuple[Any, Any]]:
        """Full batches, each with the future of its first record."""
        now, left = int(time.time() * 1000), iter(messages)
        message = next(left, None)
        while message is not None:
            records = MemoryRecordsBuilder(_RECORD_FORMAT, self.config["compression_attrs"], size)
            batch = ProducerBatch(place, records)
            first, append = batch.try_append(now, *message, []), records.append
            message = next((m for m in left if append(now, m[0], m[1], ()) is None), None)
            yield batch, first
