"""Offsets in the edges topic, and where a service without state begins.

Several edge topics are read as one topic, whose name joins theirs by commas, as its id does, and
whose partitions are called `TOPIC:NUMBER`. So recovery has one set of offsets either way.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from warmcut.adapters.times import unix_seconds
from warmcut.core.base.errors import InputError

Partition = Any
"""A number, or among several topics `TOPIC:NUMBER`."""

PartitionOffsets = dict[Partition, int]
"""By partition, the offset of the next record."""

StartFrom = Literal["earliest", "latest"] | float | PartitionOffsets
"""A float is a Unix time."""


def locate(topics: str, partition: Partition) -> tuple[str, int]:
    """The topic and the number by which Kafka knows a partition of `topics`.

    >>> locate("cards", 1), locate("cards,devices", "devices:1")
    (('cards', 1), ('devices', 1))
    """
    if isinstance(partition, int):
        return topics, partition
    topic, _, number = partition.rpartition(":")
    return topic, int(number)


def offsets_in(topic: str, offsets: PartitionOffsets) -> PartitionOffsets:
    """Those of one of the topics."""
    return {p: offset for p, offset in offsets.items() if locate(topic, p)[0] == topic}


def from_json(offsets: Mapping[Any, int]) -> PartitionOffsets:
    return {int(p) if str(p).isdecimal() else p: offset for p, offset in offsets.items()}


@dataclass(frozen=True)
class Extent:
    """The records that a topic holds now."""

    topic_id: str | None
    first: PartitionOffsets
    end: PartitionOffsets

    @classmethod
    def joined(cls, parts: Mapping[str, "Extent"]) -> "Extent":
        ids = ",".join(part.topic_id or "" for part in parts.values())
        first, end = (
            {f"{t}:{p}": at for t, part in parts.items() for p, at in getattr(part, side).items()}
            for side in ("first", "end")
        )
        return cls(ids, first, end)


def parse_start(text: str) -> StartFrom:
    """Read `earliest`, `latest`, an ISO time (UTC unless it says otherwise) or `0:120,1:95`.

    Among several topics, offsets are as in `cards:0:120,devices:0:95`.
    """
    if text == "earliest":
        return "earliest"
    if text == "latest":
        return "latest"
    if re.fullmatch(r"\d+:\d+(, ?\d+:\d+)*", text):
        return {int(part): int(offset) for part, offset in re.findall(r"(\d+):(\d+)", text)}
    if (moment := unix_seconds(text)) is not None:
        return moment
    named = [re.fullmatch(r"([\w.-]+:\d+):(\d+)", part.strip()) for part in text.split(",")]
    if all(named):
        return {found[1]: int(found[2]) for found in named if found}
    raise InputError(
        f"{text!r} is not earliest, latest, a time such as 2026-03-01T12:00Z, "
        "or PARTITION:OFFSET pairs such as 0:120,1:95"
    )
