"""A connection to the Kafka cluster, on which no call waits for ever."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from functools import partial
from typing import Any, Self, TypeVar

from kafka import KafkaConsumer, OffsetSpec, TopicPartition, errors
from kafka.admin import ConfigResource

from warmcut.streaming.service.controls import Controls
from warmcut.streaming.service.errors import ServiceError, Stopped, UnreachableError
from warmcut.streaming.service.kafka.clients import client_config
from warmcut.streaming.service.kafka.compat import (
    Admin,
    BatchProducer,
    ClientErrors,
    NetClient,
    is_final,
)
from warmcut.streaming.service.kafka.start import Extent, Partition, PartitionOffsets, locate
from warmcut.streaming.service.settings import BrokerSettings

T = TypeVar("T")

PATIENCE = 45.0
"""The seconds that one call may take: longer than the client needs to retry a lost request."""
_PATIENCE_WHEN_STOPPING = 3.0
_PAUSE = 0.2
_NOT_SHOWN = errors.UnknownTopicOrPartitionError, errors.TopicAuthorizationFailedError
_NEW_TOPIC_SECONDS = 3.0  # that a topic may take to reach all brokers once it is created


class Broker:
    """Opens clients, closes them all at the end, and asks the cluster about topics."""

    def __init__(self, settings: BrokerSettings, controls: Controls | None = None) -> None:
        self.settings = settings
        self.controls = controls or Controls()
        self.interruption: Exception | None = None
        """Another thread may set this, to end every wait with it."""
        self._clients: list[Future[Any]] = []
        self._client_errors = ClientErrors()

    def __enter__(self) -> Self:
        logging.getLogger("kafka").addHandler(self._client_errors)
        try:
            self._admin = self._open(Admin)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.interruption = Stopped()
        logging.getLogger("kafka").removeHandler(self._client_errors)
        # A producer cannot close until its records for a broker that is away have expired.
        wait(map(_close, self._clients), timeout=1.0)

    def consumer(self, **own: object) -> Any:
        return self._open(KafkaConsumer, **own)

    def producer(self, **own: object) -> Any:
        return self._open(BatchProducer, **own)

    def _open(self, kind: Any, **own: object) -> Any:
        """Try all addresses at once: the client would spend all its time on one that is silent."""
        attempts: dict[Future[Any], threading.Event] = {}
        for address in self.settings.addresses:
            given_up = threading.Event()
            own |= {"bootstrap_servers": [address], "kafka_client": partial(NetClient, given_up)}
            attempts[on_thread(partial(kind, **client_config(kind, self.settings, **own)))] = (
                given_up
            )
        began = time.monotonic()
        try:
            while True:
                for attempt in wait(attempts, _PAUSE, FIRST_COMPLETED).done:
                    del attempts[attempt]
                    if not (attempt.exception() and attempts):
                        self._clients.append(attempt)
                        return attempt.result()
                self._check_waiting(began)
        except errors.KafkaTimeoutError:
            self._check_waiting(time.monotonic())
            cause = self._client_errors.latest or "no answer"
            raise UnreachableError(
                f"cannot reach a Kafka broker at {self.settings.bootstrap}: {cause}"
            ) from None
        except ValueError as error:
            raise ServiceError(f"cannot connect to {self.settings.bootstrap}: {error}") from None
        finally:
            for attempt, given_up in attempts.items():
                given_up.set()
                _close(attempt)

    def call(self, work: Callable[[], T]) -> T:
        """Run a blocking client call, and give up on it in time or when told to stop."""
        future = on_thread(work)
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
        if self.interruption:
            raise self.interruption
        if cause is not None and is_final(cause):
            raise ServiceError(f"the broker at {self.settings.bootstrap} refused us: {cause}")
        if self.controls.stop and waited > _PATIENCE_WHEN_STOPPING:
            raise Stopped
        if waited > PATIENCE:
            why = f" ({cause})" if cause else ""
            raise errors.KafkaTimeoutError(f"no answer from the broker for {waited:.0f} s{why}")

    def metadata(self, *topics: str) -> dict[str, dict[str, Any]]:
        """What the cluster says of each topic. One that is absent or refused has no partitions."""

        def look() -> dict[str, dict[str, Any]]:
            described = {
                found["name"]: found for found in self._admin.describe_topics(list(topics))
            }
            for name, found in described.items():
                error = errors.for_code(found["error_code"])
                found["is_refused"] = error is errors.TopicAuthorizationFailedError
                if error not in (errors.NoError, *_NOT_SHOWN):
                    raise error(name)
            return described

        return self.ask(look)

    def describe(self, *topics: str) -> dict[str, tuple[str | None, int]]:
        """The id and the number of partitions of each of these topics that exists."""
        described = {}
        for name, found in self.metadata(*topics).items():
            if found["is_refused"]:
                raise errors.TopicAuthorizationFailedError(name)
            if not found["error_code"]:
                topic_id = str(found["topic_id"]) if found.get("topic_id") else None
                described[name] = topic_id, len(found["partitions"])
        return described

    def may_commit_offsets(self, group: str) -> bool:
        try:
            found = self.ask(lambda: self._admin.describe_groups([group]))[group]
        except errors.AuthorizationError:
            return False
        return "READ" in (found.get("authorized_operations") or ["READ"])

    def may_see_transactions(self, writer: str) -> bool:
        """Whoever may write may also see. To try the write itself would fence the writer."""
        try:
            self.ask(lambda: self._admin.describe_transactions([writer]))
        except (errors.BrokerResponseError, errors.IncompatibleBrokerVersion) as error:
            return not isinstance(error, errors.AuthorizationError)
        return True

    def extent(self, topic: str) -> Extent:
        if "," in topic:
            return Extent.joined({name: self.extent(name) for name in topic.split(",")})
        deadline = time.monotonic() + _NEW_TOPIC_SECONDS

        def look() -> Extent:
            if not (found := self.describe(topic)):
                if time.monotonic() < deadline:
                    raise errors.UnknownTopicOrPartitionError(topic)
                raise ServiceError(
                    f"the topic {topic!r} does not exist on {self.settings.bootstrap}: "
                    "check its name, or create it (`warmcut produce` creates an edges topic)"
                )
            topic_id, count = found[topic]
            ends = OffsetSpec.EARLIEST, OffsetSpec.LATEST
            return Extent(topic_id, *(self._offsets(topic, range(count), end) for end in ends))

        return self.ask(look)

    def offsets_at(
        self, topic: str, partitions: Iterable[Partition], when: int
    ) -> PartitionOffsets:
        """The first committed offsets at a time in milliseconds (-1: none)."""
        return self.ask(lambda: self._offsets(topic, partitions, when))

    def _offsets(self, topic: str, partitions: Iterable[Partition], when: int) -> PartitionOffsets:
        wanted = {TopicPartition(*locate(topic, partition)): partition for partition in partitions}
        found = self._admin.list_partition_offsets(dict.fromkeys(wanted, when), "read_committed")
        return {partition: found[place].offset for place, partition in wanted.items()}

    def ensure_topic(self, topic: str, configs: Mapping[str, str], partitions: int = -1) -> None:
        """Create a topic unless it exists, with these partitions (-1: the broker's default)."""
        if self.describe(topic):
            return
        wanted = {topic: {"num_partitions": partitions, "configs": dict(configs)}}
        with suppress(errors.TopicAlreadyExistsError):
            self.ask(lambda: self._admin.create_topics(wanted))
        self.ask(lambda: self._admin.wait_for_topics([topic]))

    def configs(self, *topics: str) -> dict[str, dict[str, str]]:
        """The settings of each topic; none where it does not exist, or we may not see them."""
        resources = [ConfigResource("TOPIC", topic) for topic in topics]
        found = self.ask(lambda: self._admin.describe_configs(resources, config_filter="all"))
        seen = {topic: found.get("topic", {}).get(topic, {}) for topic in topics}
        return {topic: {name: c["value"] for name, c in seen[topic].items()} for topic in topics}

    def configure(self, topic: str, configs: Mapping[str, str]) -> bool:
        """Change some settings of a topic, and say if that was allowed."""
        resource = ConfigResource("TOPIC", topic, dict(configs))
        answer = self.ask(lambda: self._admin.alter_configs([resource], raise_on_unknown=False))
        return bool(answer["topic"][topic] == "OK")


def _close(client: Future[Any]) -> Future[None]:
    return on_thread(lambda: client.result().close())


def on_thread(work: Callable[[], T]) -> Future[T]:
    """Run `work` on a thread that, unlike a pool's, does not keep the process alive."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
