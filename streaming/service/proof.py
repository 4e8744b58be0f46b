"""What a new state must show before it may publish, so that a typo cannot wipe the labels."""

from collections.abc import Sequence

from warmcut.adapters.edges import INSERT
from warmcut.core.base.errors import Option
from warmcut.streaming.live import LiveClustering
from warmcut.streaming.service.errors import ServiceError
from warmcut.streaming.service.kafka.published import Label
from warmcut.streaming.service.kafka.reader import Record
from warmcut.streaming.service.records.decoder import Decoded
from warmcut.streaming.service.records.layout import Layout
from warmcut.streaming.service.records.rejections import NEARLY_ALL, mismatch

_ENOUGH_REJECTED = 10  # to tell wrong settings from a stray record
_FAR = 2


class InputTrial:
    """Passed, for good, once the edges added outnumber a ninth of the records rejected.

    Deletes prove nothing: those by key succeed whatever the fields are called.
    """

    def __init__(self, layout: Layout, passed: bool) -> None:
        self._layout = layout
        self._passed = passed
        self._read = self._added = self._rejected = 0
        self._hint = ""
        self._counted: dict[int, int] = {}

    def note(self, records: Sequence[Record], decoded: Decoded) -> bool:
        """Count a poll, unless it has been counted, and say if the trial is passed."""
        if self._passed or all(r.offset <= self._counted.get(r.partition, -1) for r in records):
            return self._passed
        self._counted |= {record.partition: record.offset for record in records}
        self._read += len(records)
        self._added += sum(int((batch.op == INSERT).sum()) for batch in decoded.batches)
        self._rejected += len(decoded.rejections)
        if decoded.rejections:
            self._hint = mismatch(self._layout, records, decoded.rejections[-1])
        self._passed = self._rejected < NEARLY_ALL * (self._rejected + self._added)
        return self._passed

    def require_readable(self) -> None:
        if not self._passed and self._rejected >= _ENOUGH_REJECTED:
            raise ServiceError(
                f"{self._rejected:,} of {self._read:,} records were rejected ({self._hint}), so "
                "no label was changed. To pass over bad records, give ",
                Option("start_from"),
            )


def is_near(live: LiveClustering, labels: Sequence[Label], edges: int | None) -> bool:
    """Whether the graph can be the one of `labels`, which had `edges` pairs if that is known."""
    ours, (kept, clustered) = live.stats().edges, _kept(live, labels)
    # Labels can lag behind deletes by an epoch, but the number of edges does not.
    lacks_nodes = kept * _FAR < clustered and ours != edges
    return not lacks_nodes and (edges is None or max(ours, edges) <= _FAR * min(ours, edges))


def require_near(live: LiveClustering, labels: Sequence[Label], edges: int | None) -> None:
    if not is_near(live, labels, edges):
        ours, (kept, clustered) = live.stats().edges, _kept(live, labels)
        theirs = "" if edges is None else f", against {edges:,}"
        raise ServiceError(
            f"the rebuilt graph is far from the published one, so no label was changed: it has "
            f"{kept:,} of the {clustered:,} clustered nodes, and {ours:,} edges{theirs}. "
            "Check the settings with ",
            *(Option("dry_run"), ". If they are meant, give ", Option("replace_labels", True)),
        )


def _kept(live: LiveClustering, labels: Sequence[Label]) -> tuple[int, int]:
    """How many of the clustered nodes the graph has, and of how many."""
    clustered = [label.node for label in labels if label.cluster >= 0]
    return int((live.labels(clustered) >= 0).sum()), len(clustered)
