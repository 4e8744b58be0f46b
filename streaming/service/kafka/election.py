"""Which replica publishes: the one that a consumer group's assignment names.

The election only says who should try. If two believe that they have won, the transactional id
still lets just one of them commit.
"""

import threading
import time
from concurrent.futures import wait
from typing import Any, Self

from warmcut.streaming.service.errors import Deposed
from warmcut.streaming.service.kafka.broker import Broker, on_thread
from warmcut.streaming.service.kafka.compat import (
    AbstractPartitionAssignor,
    ConsumerProtocolAssignment,
    ConsumerProtocolSubscription,
)
from warmcut.streaming.service.settings import Topics

_SESSION_MS = 6_000  # the shortest that a broker allows by default
_HEARTBEAT_MS = 250  # how soon a replica hears that the leader has left
_POLL_MS = 100
_LEAVING_SECONDS = 1.0
_LEADER = b"leader"


class Incumbency(AbstractPartitionAssignor):  # type: ignore[misc]
    """Names the member that was named last, so that one who joins or wakes unseats nobody."""

    name = "warmcut"

    def __init__(self) -> None:
        self.generation = 0
        self.named_in = 0  # the last generation that named this member

    def metadata(self, topics: set[str]) -> Any:
        return ConsumerProtocolSubscription(0, sorted(topics), b"%d" % self.named_in)

    def assign(self, _: object, members: list[Any]) -> dict[str, Any]:
        leader = max(members, key=lambda member: int(member.metadata.user_data))
        return {
            member.member_id: ConsumerProtocolAssignment(0, [], _LEADER * (member is leader))
            for member in members
        }

    def on_assignment(self, assignment: Any, generation: int) -> None:
        self.generation = generation
        if assignment.user_data == _LEADER:
            self.named_in = generation


class Election:
    """One connection's candidacy. Losing the lead interrupts that connection with `Deposed`."""

    def __init__(self, broker: Broker, topics: Topics) -> None:
        self._broker, self._topics = broker, topics
        self._session_ms = int(str(broker.settings.options.get("session_timeout_ms", _SESSION_MS)))
        self._rule = Incumbency()
        self._is_over = False
        self._awake = time.monotonic()
        self.won = threading.Event()
        self.generation = 0
        """Changes whenever a replica comes or goes."""

    def __enter__(self) -> Self:
        consumer = self._broker.consumer(
            group_id=self._topics.writer,
            group_instance_id=None,  # a static member would not leave when it stops
            heartbeat_interval_ms=_HEARTBEAT_MS,
            session_timeout_ms=self._session_ms,
            retry_backoff_ms=_POLL_MS,  # for which an idle poll sleeps
            partition_assignment_strategy=[self._rule],
        )
        consumer.subscribe([self._topics.progress])
        self._awake = time.monotonic()
        self._standing = on_thread(lambda: self._stand(consumer))
        return self

    def __exit__(self, *_: object) -> None:
        self._is_over = True
        wait([self._standing], _LEAVING_SECONDS)

    @property
    def leads(self) -> bool:
        """False at once in a process that wakes, before it has heard of its successor."""
        return self.won.is_set() and not (self._has_slept() or self._is_over)

    def _has_slept(self) -> bool:
        return time.monotonic() - self._awake > self._session_ms / 1000

    def _stand(self, consumer: Any) -> None:
        try:
            while not self._is_over:
                consumer.poll(_POLL_MS)
                if self._has_slept():
                    raise Deposed("this replica was silent for longer than its session time-out")
                self._awake, self.generation = time.monotonic(), self._rule.generation
                if self.generation and self._rule.named_in == self.generation:
                    self.won.set()
                elif self.won.is_set():
                    raise Deposed("another replica has been elected")
        except Exception as error:
            self._is_over = True
            self._broker.interruption = self._broker.interruption or error
        finally:
            consumer.close()
