"""Every use of kafka-python's internals. Check this file against each of its minor releases."""

import logging
import time
from collections.abc import Iterable, Iterator
from typing import Any

from kafka import KafkaProducer, TopicPartition
from kafka.errors import KafkaConnectionError
from kafka.net.compat import KafkaNetClient
from kafka.producer.producer_batch import ProducerBatch
from kafka.record import MemoryRecordsBuilder

from warmcut.streaming.service.logs import log

Message = tuple[bytes | None, bytes | None]
"""A key and a value."""

_RECORD_FORMAT = 2
_QUIET_SECONDS = 10.0


class NetClient(KafkaNetClient):  # type: ignore[misc]
    def await_ready(self, node_id: object, timeout_ms: int = 30_000) -> bool:
        """Say False for a broker that is away.

        The producer then retries its transactional request. If this raised, as it does in
        kafka-python 3.0, the producer would drop the request and wait for its answer for ever.
        """
        try:
            return bool(super().await_ready(node_id, timeout_ms))
        except KafkaConnectionError:
            return False


class ClientErrors(logging.Handler):
    """Listens to kafka-python, which retries a refused login and only logs why it failed."""

    def __init__(self) -> None:
        super().__init__(logging.ERROR)
        self.latest: BaseException | None = None
        self._shown = -_QUIET_SECONDS

    def emit(self, record: logging.LogRecord) -> None:
        if record.name.startswith("kafka.net") and "Bootstrap" not in str(record.msg):
            causes = [arg for arg in record.args or () if isinstance(arg, BaseException)]
            self.latest = causes[-1] if causes else self.latest
        if time.monotonic() - self._shown >= _QUIET_SECONDS:
            self._shown = time.monotonic()
            log.warning("Kafka client: %.500s", record.getMessage())


class BatchProducer(KafkaProducer):  # type: ignore[misc]
    """Queues whole record batches.

    `KafkaProducer.send` spends three quarters of its time on checks, locks and a future for each
    record, which would make publishing labels slower than computing them.
    """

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
