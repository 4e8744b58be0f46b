"""The service from start to stop: sessions, and the pauses between them."""

import gc
import time
from collections.abc import Sequence
from contextlib import closing
from functools import partial

from kafka.errors import KafkaError, KafkaTimeoutError, ProducerFencedError

from warmcut.streaming.service.checkpoints import Checkpoints, ServiceState
from warmcut.streaming.service.controls import Controls, backoff
from warmcut.streaming.service.errors import (
    Deposed,
    ServiceError,
    Stopped,
    TopicsChanged,
    UnreachableError,
)
from warmcut.streaming.service.follower import Follower
from warmcut.streaming.service.http.metrics import Monitor
from warmcut.streaming.service.interim import LabelsByNode
from warmcut.streaming.service.kafka.broker import Broker, on_thread
from warmcut.streaming.service.kafka.compat import is_final
from warmcut.streaming.service.kafka.publisher import Publisher, Update
from warmcut.streaming.service.kafka.topics import watch
from warmcut.streaming.service.logs import log
from warmcut.streaming.service.recovery import MakePublisher, Recovery
from warmcut.streaming.service.session import Session
from warmcut.streaming.service.settings import ServiceSettings
from warmcut.streaming.service.standby import Replica

_STEADY_SECONDS = 10.0
_NEVER_WORKED = (
    "Check that the brokers' advertised listeners can be reached from here, and that there are as "
    "many brokers as transaction.state.log.replication.factor and "
    "offsets.topic.replication.factor ask for (3 by default)"
)


def collect_rarely() -> None:
    """Keep each poll's thousands of short-lived records from setting off garbage collections."""
    gc.freeze()
    gc.set_threshold(50_000)


class Service:
    def __init__(
        self,
        settings: ServiceSettings,
        state: ServiceState,
        checkpoints: Checkpoints,
        followers: Sequence[Follower] = (),
        make_publisher: MakePublisher = Publisher,
    ) -> None:
        self._settings = settings
        self._state = state
        self._checkpoints = checkpoints
        self._followers = followers
        self._has_connected = False
        self.monitor = Monitor(state.live, checkpoints)
        parts = settings, state, checkpoints, make_publisher
        self._recovery = (
            Replica(*parts, self.monitor, followers) if settings.standby else Recovery(*parts)
        )

    def run(self, controls: Controls) -> None:
        """Serve until told to stop. A failure leaves the last checkpoint as it is."""
        pauses = backoff()
        while not controls.stop:
            began = time.monotonic()
            try:
                with Broker(self._settings.broker, controls) as broker, closing(self._recovery):
                    self._has_connected = True
                    self._recover(broker).run(broker, self._checkpoints)
            except Stopped:
                break
            except (KafkaError, UnreachableError, TopicsChanged, Deposed) as error:
                self._raise_unless_passing(error)
                if time.monotonic() - began > _STEADY_SECONDS:
                    pauses = backoff()
                pause = next(pauses)
                log.warning("%s; connecting again in %.1f s", error, pause)
                self.monitor.note_outage()
                controls.sleep(pause)
        if self._checkpoints.exists():
            self._checkpoints.save(self._state)
        log.info("stopped")

    def _recover(self, broker: Broker) -> Session:
        connection, published = self._recovery.connect(broker)
        labels: LabelsByNode = {label.node: label for label in published.by_key().values()}
        if self._followers:
            self._tell_followers(Update(list(labels.values()), published.gone()))
        edges, topics, monitor = connection.source, self._settings.topics, self.monitor
        monitor.note_connected(edges.offsets, edges.ends_at_start)
        on_thread(
            lambda: watch(
                broker, topics, connection.shapes, lambda: edges.offsets, monitor.note_ends
            )
        )
        log.info("reading %r from offsets %s", topics.edges, edges.offsets)
        on_published = partial(self._on_published, labels)
        return Session(self._settings, self._state, connection, labels, monitor, on_published)

    def _on_published(self, labels: LabelsByNode, update: Update) -> None:
        self.monitor.note_published(update)
        self._tell_followers(update)
        if self._followers and self._recovery.may_have_had_a_rival():
            self._tell_followers(Update(list(labels.values())))

    def _tell_followers(self, update: Update) -> None:
        for follower in self._followers:
            follower.offer(update)

    def _raise_unless_passing(self, error: Exception) -> None:
        """Once the service has worked, only a known few errors are taken to be lasting."""
        if not isinstance(error, KafkaError):
            if not self._has_connected:
                raise error
            return
        failure = f"Kafka at {self._settings.broker.bootstrap}: {error}"
        if isinstance(error, KafkaTimeoutError) and not self._recovery.has_worked:
            raise ServiceError(f"{failure}. {_NEVER_WORKED}") from None
        may_pass = getattr(error, "retriable", False) or isinstance(error, ProducerFencedError)
        if is_final(error) or not (may_pass or self._recovery.has_worked):
            raise ServiceError(failure) from None
