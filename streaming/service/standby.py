"""A replica: it follows what the leader publishes, until it is elected itself.

To follow is to repeat the first step of recovery, so a takeover is the rest of a restart.
"""

import time
from collections.abc import Sequence
from contextlib import ExitStack

from warmcut.streaming.service.checkpoints import Checkpoints, ServiceState
from warmcut.streaming.service.errors import Stopped, TopicsChanged
from warmcut.streaming.service.follower import Follower
from warmcut.streaming.service.http.metrics import Monitor
from warmcut.streaming.service.kafka.broker import Broker
from warmcut.streaming.service.kafka.election import Election
from warmcut.streaming.service.kafka.published import ProgressRecord, TopicLabels
from warmcut.streaming.service.kafka.reader import Reader
from warmcut.streaming.service.logs import log
from warmcut.streaming.service.recovery import CatchUp, MakePublisher, Recovery
from warmcut.streaming.service.rehearsal import rehearse
from warmcut.streaming.service.settings import ServiceSettings

_ROUND_SECONDS = 0.3
_SHARE_OF_TIME = 1 / 5  # that taking the labels may use, since it reads the whole graph


class Replica(Recovery):
    def __init__(
        self,
        settings: ServiceSettings,
        state: ServiceState,
        checkpoints: Checkpoints,
        make_publisher: MakePublisher,
        monitor: Monitor,
        sinks: Sequence[Follower],
    ) -> None:
        super().__init__(settings, state, checkpoints, make_publisher)
        self._monitor, self._sinks = monitor, sinks
        self._election: Election | None = None
        self._candidacy = ExitStack()
        self._generation, self._adoption_due = 0, 0.0
        self._adopted: object = None
        monitor.role = "standby"
        for sink in sinks:
            sink.may_write = lambda: bool(self._election and self._election.leads)
        rehearse(state.live.settings)

    def close(self) -> None:
        self._monitor.role, self._adopted = "standby", None
        self._candidacy.close()

    def may_have_had_a_rival(self) -> bool:
        assert self._election
        before, self._generation = self._generation, self._election.generation
        return before != self._generation

    def _await_turn(
        self, broker: Broker, reader: Reader, published: TopicLabels, catch_up: CatchUp
    ) -> None:
        # Whatever a deposed leader still writes, it does so before its successor sees it return.
        for sink in self._sinks:
            sink.await_write()
        published.read()
        identity = published.identity
        election = self._election = self._candidacy.enter_context(Election(broker, self._topics))
        log.info("standing by")
        while not election.leads:
            if broker.interruption:
                raise broker.interruption
            if broker.controls.stop:
                raise Stopped
            last, progress, extent = self._resumed(broker, reader)
            catch_up(last, progress, extent)
            published.read()
            if published.identity != identity:
                raise TopicsChanged(f"the topic {self._topics.labels!r} has changed")
            self._monitor.note_ends(extent.end)
            # Labels that the leader has yet to mend would replace those that the graph still has.
            if last and last.labels_topic == identity and self._is_same_input(last, extent):
                self._follow(published, progress)
            election.won.wait(_ROUND_SECONDS)
        if not self._is_proven:  # the first labels may have come since the last round
            published.read()
            catch_up(*self._resumed(broker, reader))
        log.info("elected: taking over")
        self._monitor.role, self._generation = "leader", election.generation

    def _follow(self, published: TopicLabels, progress: ProgressRecord) -> None:
        position, began = self._state.position, time.monotonic()
        held = dict(published.ends), position.offsets, progress.epoch
        if any(published.ends.values()) and held != self._adopted and began >= self._adoption_due:
            self._adopt(list(published.by_key().values()), progress)
            published.forget_the_long_gone()
            self._adopted = held
            self._adoption_due = began + (time.monotonic() - began) / _SHARE_OF_TIME
        self.has_worked = True
        self._monitor.note_offsets(position.offsets)
        position.caught_up = self._monitor.caught_up or position.caught_up
        if self._is_proven:
            self._checkpoints.save_if_due(self._state)
