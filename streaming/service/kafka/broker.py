"""A connection to the Kafka cluster, on which no call waits for ever."""

import logging
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any, Self, TypeVar

from kafka import KafkaAdminClient, KafkaConsumer, OffsetSpec, TopicPartition, errors
from kafka.admin import ConfigResource

from warmcut.streaming.service.controls import Controls
from warmcut.streaming.service.errors import ServiceError, Stopped, UnreachableError
from warmcut.streaming.service.kafka.clients import client_config
from warmcut.streaming.service.kafka.compat import BatchProducer, ClientErrors
from warmcut.streaming.service.kafka.start import Extent, PartitionOffsets
from warmcut.streaming.service.settings import BrokerSettings

T = TypeVar("T")

PATIENCE = 45.0
"""The seconds that one call may take: longer than the client needs to retry a lost request."""
_PATIENCE_WHEN_STOPPING = 3.0
_PAUSE = 0.2
_NEW_TOPIC_SECONDS = 1.0  # that a topic may take to reach all brokers once it is created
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


class Broker:
    """Opens clients, closes them all at the end, and asks the cluster about topics."""

    def __init__(self, settings: BrokerSettings, controls: Controls | None = None) -> None:
        self.settings = settings
        self.controls = controls or Controls()
        self._clients: list[Any] = []
        self._client_errors = ClientErrors()

    def __enter__(self) -> Self:
        logging.getLogger("kafka").addHandler(self._client_errors)
        try:
            self._admin = self._open(KafkaAdminClient)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        logging.getLogger("kafka").removeHandler(self._client_errors)
        # A producer cannot close until its records for a broker that is away have expired.
        wait([_on_thread(client.close) for client in self._clients], timeout=1.0)

    def consumer(self) -> Any:
        return self._open(KafkaConsumer)

    def producer(self, transactional_id: str | None = None) -> Any:
        return self._open(BatchProducer, transactional_id=transactional_id)

    def _open(self, kind: Any, **own: object) -> Any:
        config = client_config(kind, self.settings) | own
        try:
            self._clients.append(self.call(lambda: kind(**config)))
        except errors.KafkaTimeoutError:
            cause = self._client_errors.latest or "no answer"
            raise UnreachableError(
                f"cannot reach a Kafka broker at {self.settings.bootstrap}: {cause}"
            ) from None
        except ValueError as error:
            raise ServiceError(f"cannot connect to {self.settings.bootstrap}: {error}") from None
        return self._clients[-1]

    def call(self, work: Callable[[], T]) -> T:
        """Run a blocking client call, and give up on it in time or when told to stop."""
        future = _on_thread(work)
        began = time.monotonic()
        while not wait([future], timeout=_PAUSE).done:
            self._check_waiting(began)
        return future.result()

    def ask(self, question: Callable[[], T]) -> T:
        """`call` for a request that is safe to repeat, as it must be while leaders change."""
        began = time.monotonic()
        while True:
            with suppress(errors.RetriableError, errors.UnknownBrokerIdError):
                return self.call(question)
            self._check_waiting(began)
            time.sleep(_PAUSE)

    def _check_waiting(self, began: float) -> None:
        waited, cause = time.monotonic() - began, self._client_errors.latest
        if cause is not None and is_final(cause):
            raise ServiceError(f"the broker at {self.settings.bootstrap} refused us: {cause}")
        if self.controls.stop and waited > _PATIENCE_WHEN_STOPPING:
            raise Stopped
        if waited > PATIENCE:
            why = f" ({cause})" if cause else ""
            raise errors.KafkaTimeoutError(f"no answer from the broker for {waited:.0f} s{why}")

    def describe(self, topic: str) -> dict[str, Any] | None:
        """The topic's metadata, or None if there is no such topic."""

        def look() -> dict[str, Any] | None:
            (found,) = self._admin.describe_topics([topic])
            error = errors.for_code(found["error_code"])
            if error not in (errors.NoError, errors.UnknownTopicOrPartitionError):
                raise error(topic)
            return found if error is errors.NoError else None

        return self.ask(look)

    def extent(self, topic: str) -> Extent:
        deadline = time.monotonic() + _NEW_TOPIC_SECONDS
        while (found := self.describe(topic)) is None and time.monotonic() < deadline:
            time.sleep(_PAUSE)
        if found is None:
            raise ServiceError(
                f"the topic {topic!r} does not exist on {self.settings.bootstrap}: "
                "check its name, or create it (`warmcut produce` creates an edges topic)"
            )
        partitions = sorted(partition["partition_index"] for partition in found["partitions"])
        return Extent(
            topic_id=str(found["topic_id"]) if found.get("topic_id") else None,
            first=self.offsets_at(topic, partitions, OffsetSpec.EARLIEST),
            end=self.offsets_at(topic, partitions, OffsetSpec.LATEST),
        )

    def offsets_at(self, topic: str, partitions: list[int], when: int) -> PartitionOffsets:
        """The first committed offsets at a time in milliseconds (-1: none), or at either end."""
        wanted = {TopicPartition(topic, partition): when for partition in partitions}
        found = self.ask(lambda: self._admin.list_partition_offsets(wanted, "read_committed"))
        return {place.partition: found[place].offset for place in wanted}

    def ensure_topic(self, topic: str, configs: Mapping[str, str], partitions: int = -1) -> bool:
        """Create a topic unless it exists (-1: the broker's default), and say if it was created."""
        if self.describe(topic) is not None:
            return False
        wanted = {topic: {"num_partitions": partitions, "configs": dict(configs)}}
        with suppress(errors.TopicAlreadyExistsError):
            self.ask(lambda: self._admin.create_topics(wanted))
        self.ask(lambda: self._admin.wait_for_topics([topic]))
        return True

    def topic_setting(self, topic: str, name: str) -> str | None:
        """One setting of a topic, or None if we may not see it."""
        resource = ConfigResource("TOPIC", topic, {name: None})
        with suppress(errors.AuthorizationError, KeyError):
            found = self.ask(lambda: self._admin.describe_configs([resource], config_filter="all"))
            return str(found["topic"][topic][name]["value"])
        return None

    def configure(self, topic: str, configs: Mapping[str, str]) -> bool:
        """Change some settings of a topic, and say if that was allowed."""
        resource = ConfigResource("TOPIC", topic, dict(configs))
        answer = self.ask(lambda: self._admin.alter_configs([resource], raise_on_unknown=False))
        return bool(answer["topic"][topic] == "OK")


def _on_thread(work: Callable[[], T]) -> Future[T]:
    """Run `work` on a thread that, unlike a pool's, does not keep the process alive."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
