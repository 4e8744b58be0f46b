"""Where in the edges topic a service without state begins."""

import re
from dataclasses import dataclass
from typing import Literal

from warmcut.adapters.times import unix_seconds
from warmcut.core.base.errors import InputError

PartitionOffsets = dict[int, int]
"""By partition, the offset of the next record."""

StartFrom = Literal["earliest", "latest"] | float | PartitionOffsets
"""A float is a Unix time."""


@dataclass(frozen=True)
class Extent:
    """The records that a topic holds now."""

    topic_id: str | None
    first: PartitionOffsets
    end: PartitionOffsets


def parse_start(text: str) -> StartFrom:
    """Read `earliest`, `latest`, an ISO time (UTC unless it says otherwise) or `0:120,1:95`."""
    if text == "earliest":
        return "earliest"
    if text == "latest":
        return "latest"
    if re.fullmatch(r"\d+:\d+(, ?\d+:\d+)*", text):
        return {int(part): int(offset) for part, offset in re.findall(r"(\d+):(\d+)", text)}
    if (moment := unix_seconds(text)) is None:
        raise InputError(
            f"{text!r} is not earliest, latest, a time such as 2026-03-01T12:00Z, "
            "or PARTITION:OFFSET pairs such as 0:120,1:95"
        )
    return moment
