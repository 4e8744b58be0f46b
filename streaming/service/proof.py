"""What a new state must show before it may publish, so that a typo cannot wipe the labels."""

from collections.abc import Sequence

from warmcut.adapters.edges import INSERT
from warmcut.core.base.errors import Option
from warmcut.streaming.live import LiveClustering
from warmcut.streaming.service.checkpoints import Position
from warmcut.streaming.service.errors import ServiceError
from warmcut.streaming.service.kafka.published import Label, ProgressRecord
from warmcut.streaming.service.kafka.reader import Record
from warmcut.streaming.service.records.decoder import Decoded
from warmcut.streaming.service.records.layout import Unseen
from warmcut.streaming.service.records.rejections import NEARLY_ALL, fields_of, mismatch
from warmcut.streaming.service.settings import ServiceSettings

_ENOUGH_REJECTED = 10  # to tell wrong settings from a stray record
_FAR = 2


class InputTrial:
    """Passed, for good, once the edges added outnumber a ninth of the records rejected, and each
    field that was named has been seen.

    Deletes prove nothing: those by key succeed whatever the fields are called.
    """

    def __init__(self, settings: ServiceSettings, position: Position) -> None:
        self._layout, self._position = settings.layout, position
        self._unseen = Unseen(settings.layout).paths.keys() - set(settings.optional_fields)
        self._adds_edges = False
        self._read = self._added = self._rejected = 0
        self._hint = self._fields = ""
        self._counted: dict[int, int] = {}

    def note(self, records: Sequence[Record], decoded: Decoded) -> bool:
        """Count a poll, unless it has been counted, and say if the trial is passed."""
        is_new = (record.offset > self._counted.get(record.partition, -1) for record in records)
        if self._position.is_readable or not any(is_new):
            return self._position.is_readable
        self._counted |= {record.partition: record.offset for record in records}
        self._read += len(records)
        self._added += sum(int((batch.op == INSERT).sum()) for batch in decoded.batches)
        self._rejected += len(decoded.rejections)
        self._unseen &= decoded.unseen.keys()
        self._fields = fields_of(max(decoded.records, key=lambda record: len(record.value or b"")))
        if decoded.rejections:
            self._hint = mismatch(self._layout, decoded.records, decoded.rejections[-1])
        good = self._added + sum(map(len, decoded.described.values()))
        self._adds_edges |= self._rejected < NEARLY_ALL * (self._rejected + good)
        self._position.is_readable = self._adds_edges and not self._unseen
        return self._position.is_readable

    def require_readable(self) -> None:
        if not self._adds_edges and self._rejected >= _ENOUGH_REJECTED:
            raise ServiceError(
                f"{self._rejected:,} of {self._read:,} records were rejected ({self._hint}), so "
                "no label was changed. To pass over bad records, give ",
                Option("start_from"),
            )
        if self._added and self._unseen:
            name = min(self._unseen)
            raise ServiceError(
                f"none of {self._read:,} records has the field {self._layout.fields[name]!r} that "
                f"was named as the {name} (one has {self._fields}), so no label was changed. If "
                "only later records will have it, give ",
                Option("optional_field", name),
            )


def distance(live: LiveClustering, labels: Sequence[Label], last: ProgressRecord | None) -> str:
    """How the graph is too far from that of `labels` and `last` to be the same, if it is."""
    stats, clustered = live.stats(), [label.node for label in labels if label.cluster >= 0]
    kept = int((live.labels(clustered) >= 0).sum())
    edges, weight = (last.edges, last.total_weight) if last else (None, None)
    # Labels can lag behind deletes by an epoch, but the number of edges does not.
    lacks_nodes = kept * _FAR < len(clustered) and stats.edges != edges
    if lacks_nodes or _is_far(stats.edges, edges):
        theirs = "" if edges is None else f", against {edges:,}"
        nodes = f"{kept:,} of the {len(clustered):,} clustered nodes"
        return f"it has {nodes}, and {stats.edges:,} edges{theirs}"
    if stats.edges and _is_far(stats.total_weight, weight):
        return f"its edges weigh {stats.total_weight:g}, against {weight:g}"
    return ""


def require_near(
    live: LiveClustering, labels: Sequence[Label], last: ProgressRecord | None
) -> None:
    if how := distance(live, labels, last):
        raise ServiceError(
            f"the rebuilt graph is far from the published one, so no label was changed: {how}. "
            "Check the settings with ",
            *(Option("dry_run"), ". If they are meant, give ", Option("replace_labels", True)),
        )


def _is_far(ours: float, theirs: float | None) -> bool:
    return theirs is not None and max(ours, theirs) > _FAR * min(ours, theirs)
