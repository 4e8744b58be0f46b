"""Where in the edges topic a service without state begins."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from warmcut.core.base.errors import InputError

Offsets = dict[int, int]
"""By partition, the offset of the next record."""

StartFrom = Literal["earliest", "latest"] | datetime | Offsets


@dataclass(frozen=True)
class Extent:
    """The records that a topic holds now."""

    topic_id: str | None
    first: Offsets
    end: Offsets


def parse_start(text: str) -> StartFrom:
    """Read `earliest`, `latest`, an ISO time (UTC unless it says otherwise) or `0:120,1:95`."""
    if text == "earliest":
        return "earliest"
    if text == "latest":
        return "latest"
    if re.fullmatch(r"\d+:\d+(, ?\d+:\d+)*", text):
        return {int(part): int(offset) for part, offset in re.findall(r"(\d+):(\d+)", text)}
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise InputError(
            f"{text!r} is not earliest, latest, a time such as 2026-03-01T12:00Z, "
            "or PARTITION:OFFSET pairs such as 0:120,1:95"
        ) from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
