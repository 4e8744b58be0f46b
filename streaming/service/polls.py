"""A poll of one or several edge topics, in which each has its own decoder."""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from operator import attrgetter

from warmcut.streaming.graph.batch import Batch
from warmcut.streaming.live import LiveClustering
from warmcut.streaming.service.checkpoints import Position
from warmcut.streaming.service.errors import ServiceError
from warmcut.streaming.service.kafka.reader import Record
from warmcut.streaming.service.kafka.start import locate
from warmcut.streaming.service.logs import log
from warmcut.streaming.service.proof import InputTrial
from warmcut.streaming.service.records.decoder import Decoded, Decoder
from warmcut.streaming.service.records.keys import SharedKeyError
from warmcut.streaming.service.records.rejections import NEARLY_ALL, Rejection, summary
from warmcut.streaming.service.records.scope import seen_by
from warmcut.streaming.service.settings import ServiceSettings

_QUIET_SECONDS = 30.0


@dataclass(frozen=True)
class Poll:
    settings: ServiceSettings
    by_topic: Mapping[str, Decoded]

    @property
    def batches(self) -> list[Batch]:
        return [batch for decoded in self.by_topic.values() for batch in decoded.batches]

    @property
    def rows(self) -> int:
        return sum(decoded.rows for decoded in self.by_topic.values())

    @property
    def skipped(self) -> int:
        return sum(decoded.skipped for decoded in self.by_topic.values())

    @property
    def rejections(self) -> list[Rejection]:
        return [bad.located() for decoded in self.by_topic.values() for bad in decoded.rejections]

    def apply_to(self, live: LiveClustering) -> None:
        for topic, decoded in self.by_topic.items():
            decoded.apply_to(seen_by(topic, live, self.settings))


class Decoders:
    def __init__(self, settings: ServiceSettings, by_topic: Mapping[str, Decoder]) -> None:
        self._settings, self._decoders = settings, by_topic

    def decode(self, records: Sequence[Record]) -> Poll:
        parts = self._split(records).items()
        return Poll(self._settings, {topic: self._decode(topic, part) for topic, part in parts})

    def _decode(self, topic: str, records: Sequence[Record]) -> Decoded:
        try:
            return self._decoders[topic].decode(records)
        except SharedKeyError as error:
            raise SharedKeyError(f"{topic}:" * (len(self._decoders) > 1) + error.key) from None

    def _split(self, records: Sequence[Record]) -> Mapping[str, Sequence[Record]]:
        if len(self._decoders) == 1:
            return dict.fromkeys(self._decoders, records) if records else {}
        parts: dict[str, list[Record]] = defaultdict(list)
        for partition, run in groupby(records, attrgetter("partition")):
            parts[locate("", partition)[0]].extend(run)
        return parts


class Trials:
    """Each topic must show that its own settings can read it."""

    def __init__(self, settings: ServiceSettings, position: Position) -> None:
        self._trials = {
            topic: InputTrial(
                replace(settings, layout=own.layout, optional_fields=own.optional_fields),
                position.of(topic, settings.topics),
            )
            for topic, own in settings.inputs.items()
        }

    def note(self, poll: Poll) -> bool:
        """Count a poll, and say if its topics have passed."""
        passed = [self._trials[name].note(own.records, own) for name, own in poll.by_topic.items()]
        return all(passed)

    def require_readable(self) -> None:
        for topic, trial in self._trials.items():
            try:
                trial.require_readable()
            except ServiceError as error:
                named = f"in the topic {topic!r}, " * (len(self._trials) > 1)
                raise ServiceError(named, *error.parts) from None


class RejectionLog:
    """Logs each topic's rejected records, at most twice a minute."""

    def __init__(self, settings: ServiceSettings) -> None:
        self._inputs = settings.inputs
        self._logged: dict[tuple[str, bool], float] = defaultdict(lambda: -_QUIET_SECONDS)

    def note(self, poll: Poll) -> None:
        for topic, decoded in poll.by_topic.items():
            records, rejected = decoded.records, decoded.rejections
            kind = topic, len(rejected) >= NEARLY_ALL * len(records)
            if rejected and time.monotonic() - self._logged[kind] >= _QUIET_SECONDS:
                self._logged[kind] = time.monotonic()
                log.warning("%s", summary(self._inputs[topic].layout, records, rejected))
