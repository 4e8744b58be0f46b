"""Bad records: their message on the rejected topic, and a hint when nearly all are bad."""

import base64
import codecs
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from typing import Literal, Self

import msgspec
import pyarrow as pa

from warmcut.core.base.errors import Option
from warmcut.streaming.service.kafka.reader import Record
from warmcut.streaming.service.kafka.start import Partition, locate
from warmcut.streaming.service.records.arrow import STREAM_START
from warmcut.streaming.service.records.connect import unwrapped
from warmcut.streaming.service.records.layout import Layout, paths_in

# JSON may write a byte as six, and the result must fit a message of 1 MiB.
_KEPT_BYTES = 64 << 10
_KEPT_CHARACTERS = 1024
NEARLY_ALL = 0.9
_FIELDS_SHOWN = 30


class Rejection(msgspec.Struct, omit_defaults=True):
    partition: Partition
    offset: int
    reason: str
    key: str | None
    value: str | None
    encoding: Literal["utf-8", "base64"]
    truncated: bool
    topic: str = ""
    """Named if there are several."""

    def located(self) -> Self:
        """As it is published: with Kafka's own number of the partition."""
        topic, partition = locate("", self.partition)
        return msgspec.structs.replace(self, topic=topic, partition=partition)

    @classmethod
    def of(cls, record: Record, reason: object) -> Self:
        kept = (record.value or b"")[:_KEPT_BYTES]
        truncated = len(record.value or b"") > len(kept)
        encoding: Literal["utf-8", "base64"] = "utf-8"
        try:
            text = codecs.getincrementaldecoder("utf-8")().decode(kept, final=not truncated)
        except UnicodeDecodeError:
            text, encoding = base64.b64encode(kept).decode(), "base64"
        key = None if record.key is None else record.key[:_KEPT_CHARACTERS].decode(errors="replace")
        value = None if record.value is None else text
        why = str(reason)[:_KEPT_CHARACTERS]
        return cls(record.partition, record.offset, why, key, value, encoding, truncated)

    def within(self, room: int) -> Self:
        """This rejection, cut further if it would not fit a message of `room` bytes."""
        if self.value is None or len(msgspec.json.encode(self)) <= room:
            return self
        kept = room // 32 * 4  # an eighth, in whole groups of base64
        return msgspec.structs.replace(self, value=self.value[:kept], truncated=True)


def mismatch(layout: Layout, records: Sequence[Record], last: Rejection) -> str:
    """Why one of `records` was rejected, with the fields that were expected and seen."""
    sample = next(r for r in records if (r.partition, r.offset) == (last.partition, last.offset))
    paths = layout.paths(timed=False)
    return (
        f"{last.reason}. Expected the "
        f"fields {paths['source']!r} and {paths['target']!r} in the format {layout.format}, "
        f"and saw {fields_of(sample)}. See {Option('field').flag} and {Option('format').flag}"
    )


def summary(layout: Layout, records: Sequence[Record], rejected: Sequence[Rejection]) -> str:
    """A line on some rejections, with the fields if nearly all of `records` were rejected."""
    is_nearly_all = len(rejected) >= NEARLY_ALL * len(records)
    why = mismatch(layout, records, rejected[-1]) if is_nearly_all else rejected[-1].reason
    of = f" of {topic!r}" if (topic := rejected[-1].located().topic) else ""
    return f"{len(rejected)} of {len(records)} records{of} were rejected ({why})"


def fields_of(record: Record) -> str:
    return ", ".join(repr(name[:80]) for name in _fields_in(record.value or b"")) or "no fields"


def _fields_in(value: bytes) -> list[str]:
    with suppress(ValueError, OSError, RecursionError, pa.ArrowException):
        if value.startswith(STREAM_START):
            return list(pa.ipc.open_stream(value).schema.names[:_FIELDS_SHOWN])
        found = unwrapped(msgspec.json.decode(value))[0]
        first = found[0] if isinstance(found, list) and found else found
        first = first.get("after") or first if isinstance(first, dict) else None
        if isinstance(first, dict):
            return list(islice(paths_in(first), _FIELDS_SHOWN))
    return []
