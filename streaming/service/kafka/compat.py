"""Every use of kafka-python's internals. A test fails when one of them changes."""

import logging
import threading
import time
from collections.abc import Iterable, Iterator
from functools import lru_cache, partialmethod
from typing import Any

from kafka import KafkaAdminClient, KafkaProducer, TopicPartition, errors
from kafka.consumer.fetcher import Fetcher
from kafka.coordinator.assignors.abstract import (
    AbstractPartitionAssignor as AbstractPartitionAssignor,
)
from kafka.net.compat import KafkaNetClient
from kafka.net.manager import KafkaConnectionManager
from kafka.net.sasl.oauth import AbstractTokenProvider as AbstractTokenProvider
from kafka.net.selector import NetworkSelector
from kafka.net.transport import KafkaSSLTransport, KafkaTCPTransport
from kafka.producer.producer_batch import ProducerBatch
from kafka.protocol.consumer.metadata import (
    ConsumerProtocolAssignment as ConsumerProtocolAssignment,
)
from kafka.protocol.consumer.metadata import (
    ConsumerProtocolSubscription as ConsumerProtocolSubscription,
)
from kafka.protocol.metadata import MetadataRequest
from kafka.record import MemoryRecordsBuilder
from kafka.record.util import encode_varint

from warmcut.streaming.service.logs import log

Message = tuple[bytes | None, bytes | None]
"""A key and a value."""

_RECORD_FORMAT = 2
_QUIET_SECONDS = 10.0
_ASK_ANOTHER_MS = 3_000
_FINAL_ERRORS = (
    errors.AuthorizationError,
    errors.CorruptRecordError,
    errors.IncompatibleBrokerVersion,
    errors.InvalidRecordError,
    errors.KafkaConfigurationError,
    errors.LogTruncationError,
    errors.MessageSizeTooLargeError,
    errors.RecordListTooLargeError,
    errors.SaslAuthenticationFailedError,
    errors.UnsupportedCodecError,
    errors.UnsupportedSaslMechanismError,
    errors.UnsupportedVersionError,
)


def is_final(error: BaseException) -> bool:
    """Whether a new connection would meet the same error. The producer wraps some in others."""
    return any(isinstance(cause, _FINAL_ERRORS) for cause in (error, *error.args))


def is_timeout_too_long(error: BaseException) -> bool:
    """Whether the broker refused the transaction time-out, which the producer says only in text."""
    return errors.InvalidTransactionTimeoutError.__name__ in str(error)


def _contains_abort_marker(_: Any, batch: Any) -> bool:
    """Compaction can leave a marker's batch empty, on which the client's own version raises."""
    marker = next(batch, None) if batch.is_control_batch else None
    return marker is not None and bool(marker.abort)


def _sock_recv(transport: Any, read: Any) -> tuple[bytes, Any]:
    """A broker refuses a login and hangs up. The client drops that answer if it reads both at
    once, so the hang-up is left for its next read."""
    data, error = read(transport)
    return data, None if data else error


Fetcher.PartitionRecords._contains_abort_marker = _contains_abort_marker
for _transport in KafkaTCPTransport, KafkaSSLTransport:
    _transport._sock_recv = partialmethod(_sock_recv, _transport._sock_recv)


class _Connections(KafkaConnectionManager):  # type: ignore[misc]
    """Gives up on a frozen broker when its cluster does, and not a request time-out later.

    A short time-out would do that too, but would never let a large fetch through a slow link.
    """

    def __init__(self, net: Any, given_up: threading.Event, **configs: Any) -> None:
        super().__init__(net, **configs)
        self._given_up = given_up
        self.cluster.add_listener(self._hang_up_on_the_absent)

    def _hang_up_on_the_absent(self, cluster: Any) -> None:
        present = {str(broker.node_id) for broker in cluster.brokers()}
        for node_id, connection in list(self._conns.items()):
            is_present = str(node_id).removeprefix("coordinator-") in present
            if not (is_present or cluster.is_bootstrap(node_id)):
                connection.close(errors.KafkaConnectionError(f"broker {node_id} has left"))

    def get_connection(self, node_id: Any, **options: Any) -> Any:
        if self._given_up.is_set():
            raise errors.Cancelled
        return super().get_connection(node_id, **options)

    def send(self, request: Any, node_id: Any = None, request_timeout_ms: Any = None) -> Any:
        """What any broker can answer fails early, so that its retry goes to a less busy one."""
        answer = super().send(request, node_id, request_timeout_ms)
        is_for_any = node_id is None or isinstance(request, MetadataRequest)
        if is_for_any and len(self.cluster.brokers()) > 1:
            return self.call_soon(self._soon, answer)
        return answer

    async def _soon(self, answer: Any) -> Any:
        try:
            return await self.wait_for(answer, _ASK_ANOTHER_MS)
        except errors.KafkaTimeoutError:
            raise errors.RequestTimedOutError("one of the brokers does not answer") from None

    def bootstrap(self, timeout_ms: Any = None, refresh: bool = True) -> None:
        """A client whose constructor fails cannot be closed, and would leave its thread behind."""
        try:
            super().bootstrap(timeout_ms, refresh)
        except errors.KafkaError:
            self.close()
            self._net.close()
            raise


class NetClient(KafkaNetClient):  # type: ignore[misc]
    def __init__(self, given_up: threading.Event, **configs: Any) -> None:
        """Setting `given_up` ends the client's constructor, which retries even a refused login."""
        net = NetworkSelector(**configs)
        super().__init__(net, _Connections(net, given_up, **configs))

    def await_ready(self, node_id: object, timeout_ms: int = 30_000) -> bool:
        """Say False for a broker that is away.

        The producer then retries its transactional request. If this raised, as it does in
        kafka-python 3.0, the producer would drop the request and wait for its answer for ever.
        """
        try:
            return bool(super().await_ready(node_id, timeout_ms))
        except (errors.KafkaConnectionError, errors.UnknownBrokerIdError):
            return False


class Admin(KafkaAdminClient):  # type: ignore[misc]
    def create_topics(self, topics: Any) -> Any:
        self._controller_id = None  # or else it keeps to a broker that may have left
        return super().create_topics(topics)


class ClientErrors(logging.Handler):
    """Listens to kafka-python, which retries a refused login and only logs why it failed."""

    def __init__(self) -> None:
        super().__init__(logging.ERROR)
        self.latest: BaseException | None = None
        """A final error stays, since the broker follows it by hanging up."""
        self._shown = -_QUIET_SECONDS

    def emit(self, record: logging.LogRecord) -> None:
        if record.name.startswith("kafka.net") and "Bootstrap" not in str(record.msg):
            for cause in record.args or ():
                if isinstance(cause, BaseException) and not (self.latest and is_final(self.latest)):
                    self.latest = cause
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
            first = batch.try_append(now, *message, [])
            message = _fill(records, left, size)
            yield batch, first


def _fill(records: Any, messages: Iterator[Message], size: int) -> Message | None:
    """`records.append` with its first record's time, in a third of the time that takes.

    Gives the first message for which there was no room.
    """
    builder, count, left_over = records._builder, records._next_offset, None
    buffer = builder._buffer
    for key, value in messages:
        # Attributes, the time and offset within the batch, the key, the value, and no headers.
        body = b"\0\0%b%b%b%b%b\0" % (
            _varint(count),
            _varint(-1 if key is None else len(key)),
            key or b"",
            _varint(-1 if value is None else len(value)),
            value or b"",
        )
        record = _varint(len(body)) + body
        if len(buffer) + len(record) > size:
            left_over = key, value
            break
        buffer += record
        count += 1
    records._next_offset = builder._num_records = count
    builder._last_offset = count - 1
    return left_over


@lru_cache(maxsize=1 << 16)
def _varint(number: int) -> bytes:
    encoded = bytearray()
    encode_varint(number, encoded.append)
    return bytes(encoded)
