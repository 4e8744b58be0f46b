"""The settings of the service, apart from those of its graph."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from warmcut.core.base.checks import check_positive
from warmcut.core.base.errors import InputError, Option
from warmcut.streaming.service.kafka.start import StartFrom
from warmcut.streaming.service.records.layout import Layout

_TOPIC_NAME = re.compile(r"[A-Za-z0-9._-]{1,240}")
_ADDRESS = re.compile(r"(\w+://)?([\w.-]+|\[[0-9A-Fa-f:.]+(%\w+)?\])(:(?P<port>[0-9]{1,5}))?")


@dataclass(frozen=True)
class BrokerSettings:
    bootstrap: str
    options: Mapping[str, object] = field(default_factory=dict, repr=False)
    """kafka-python's own settings, such as those for TLS and SASL."""

    def __post_init__(self) -> None:
        """The client would turn a bad address into another one, such as localhost:9092."""
        for address in self.addresses:
            found = _ADDRESS.fullmatch(address)
            if not (found and 0 < int(found["port"] or 1) < 2**16):
                shown = address.rpartition("@")[2]  # what comes before may be a password
                rule = " must be HOST:PORT, or several with commas between, and ports up to 65535"
                raise InputError(Option("bootstrap"), f"{rule}; it holds {shown!r}")

    @property
    def addresses(self) -> list[str]:
        return [address.strip() for address in self.bootstrap.split(",")]


def check_topic_name(name: str) -> None:
    if not _TOPIC_NAME.fullmatch(name):
        raise InputError(f"{name!r} is no topic name: use up to 240 letters, digits, . _ and -")


def check_backup_uri(uri: str | None) -> None:
    """Without the store's client, which may go to the network as soon as it is made."""
    if uri is not None and not re.match(r"file:///|(s3|gs)://[^/?]", uri):
        raise InputError(
            Option("backup"), " must be file:///PATH, s3://BUCKET/PATH or gs://BUCKET/PATH"
        )


@dataclass(frozen=True)
class Topics:
    edges: str = "edges"
    """One topic, or several with commas between."""
    labels: str = "labels"

    def __post_init__(self) -> None:
        vars(self)["edges"] = ",".join(sorted({name.strip() for name in self.inputs}))
        check_topic_name(self.labels)
        for name in self.inputs:
            check_topic_name(name)
            if name in self.outputs:
                raise InputError(f"the service would write to its own edges topic, {name!r}")

    @property
    def inputs(self) -> list[str]:
        return self.edges.split(",")

    @property
    def events(self) -> str:
        return f"{self.labels}.events"

    @property
    def rejected(self) -> str:
        return f"{self.labels}.rejected"

    @property
    def progress(self) -> str:
        return f"{self.labels}.progress"

    @property
    def outputs(self) -> list[str]:
        return [self.labels, self.events, self.rejected, self.progress]

    @property
    def writer(self) -> str:
        """The transactional id. It follows the labels topic alone, so that two writers fence."""
        return f"warmcut-{self.labels}"


@dataclass(frozen=True)
class Input:
    """How the records of one edges topic are read."""

    layout: Layout = field(default_factory=Layout)
    optional_fields: Sequence[str] = ()
    types: tuple[str, str] | None = None
    """Of the source and the target, in a graph that has none of its own."""


@dataclass(frozen=True)
class ServiceSettings:
    broker: BrokerSettings
    state: Path
    topics: Topics = field(default_factory=Topics)
    layout: Layout = field(default_factory=Layout)
    interval: float = 10.0
    group: str | None = None
    start_from: StartFrom | None = None
    allow_gap: bool = False
    replace_labels: bool = False
    optional_fields: Sequence[str] = ()
    by_topic: Mapping[str, Input] = field(default_factory=dict)
    """In the place of `layout` and `optional_fields`, for some of the edge topics."""
    registry: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The settings of a schema registry's client."""
    export_features: Path | None = None
    backup: str | None = field(default=None, repr=False)
    backup_interval: float = 300.0
    standby: bool = False

    def __post_init__(self) -> None:
        check_positive("interval", self.interval)
        check_positive("backup_interval", self.backup_interval)
        check_backup_uri(self.backup)
        if self.standby and self.start_from == "latest":
            raise InputError(
                *(Option("start_from", "latest"), " would give each replica another graph. With "),
                *(Option("standby", True), ", give a time or offsets"),
            )

    @property
    def inputs(self) -> dict[str, Input]:
        shared = Input(self.layout, self.optional_fields)
        return {topic: self.by_topic.get(topic, shared) for topic in self.topics.inputs}
