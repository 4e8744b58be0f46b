"""First labels while the graph is busy with an epoch or a checkpoint's copy.

That work needs a graph that stands still, so it runs on another thread, and the records that come
meanwhile are held. A new node among them gets the published label of its neighbours. It is a guess,
which the graph confirms, corrects or withdraws once it has those records.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, TypeVar

import numpy as np
from msgspec.structs import replace

from warmcut.adapters.edges import INSERT
from warmcut.adapters.options import node_text, spellings
from warmcut.streaming.graph.batch import Batch
from warmcut.streaming.live import LiveClustering
from warmcut.streaming.service.kafka.broker import on_thread
from warmcut.streaming.service.kafka.published import Label
from warmcut.streaming.service.kafka.publisher import Update
from warmcut.streaming.service.kafka.reader import Record
from warmcut.streaming.service.kafka.source import EdgeSource
from warmcut.streaming.service.polls import Decoders

T = TypeVar("T")
LabelsByNode = dict[Hashable, Label]

_HELD_BYTES, _BYTES_A_RECORD = 64 << 20, 400


class Interim:
    def __init__(
        self, live: LiveClustering, source: EdgeSource, decoder: Decoders, published: LabelsByNode
    ) -> None:
        """`decoder` must need nothing of `live`. The `published` labels are kept up to date."""
        self._live, self._source, self._decoder = live, source, decoder
        self._ignored = set(map(node_text, live.settings.ignore_nodes))
        self._held: list[Record] = []
        self._held_bytes = 0
        self._guessed: dict[str, Label] = {}
        self._published = published
        self.is_ahead = False
        """Whether a label has been published for a record that is held."""

    def run(self, work: Callable[[], T], publish: Callable[[list[Label]], None], epoch: int) -> T:
        """Do `work`, and meanwhile `publish` first labels. It ends before any error is raised."""
        clock, window = self._live.stats().clock, self._live.settings.window
        expired = -np.inf if clock is None or window is None else clock - window
        working = on_thread(work)
        try:
            while not (working.done() or self._source.backlog or self._held_bytes > _HELD_BYTES):
                records = self._source.poll()
                self._held += records
                self._held_bytes += sum(_BYTES_A_RECORD + len(r.value or b"") for r in records)
                batches = self._decoder.decode(records).batches
                if labels := self._guess(_edges(batches, expired), epoch):
                    self.is_ahead = True
                    publish(labels)
        finally:
            result = working.result()  # its own error comes first: the graph may be half changed
        return result

    def take(self) -> list[Record]:
        """The records that are held."""
        held, self._held, self._held_bytes, self.is_ahead = self._held, [], 0, False
        return held

    def reconcile(self, update: Update) -> None:
        """Take note of what the graph is about to publish, and settle the guesses in it.

        A first label is not said twice, and an epoch withdraws those of nodes that never came.
        """
        for node in update.gone:
            for spelling in [node] if node in self._published else spellings(node):
                self._published.pop(spelling, None)
        self._published.update((label.node, label) for label in update.labels)
        if guessed := self._guessed:
            update.labels = [n for n in update.labels if guessed.pop(node_text(n.node), None) != n]
            if update.epoch:
                update.gone = [*update.gone, *(label.node for label in guessed.values())]
                update.epoch["changed"] += len(guessed)
                guessed.clear()

    def _guess(self, edges: Iterable[tuple[Any, Any, float]], epoch: int) -> list[Label]:
        """Each new node follows its heaviest edge to a node that has a cluster."""
        best: dict[str, tuple[float, Label]] = {}
        for source, target, weight in edges:
            if source in self._published and target in self._published:
                continue
            for node, other in (source, target), (target, source):
                name, beside = node_text(node), self._label_of(other)
                is_new = not (self._label_of(node) or name in self._ignored)
                if is_new and beside and beside.cluster >= 0 and weight > best.get(name, [0])[0]:
                    best[name] = weight, replace(beside, node=node, epoch=epoch, provisional=True)
        labels = {name: label for name, (_, label) in best.items()}
        self._guessed |= labels
        return list(labels.values())

    def _label_of(self, node: Hashable) -> Label | None:
        known = (self._published[each] for each in spellings(node) if each in self._published)
        return self._published.get(node) or next(known, self._guessed.get(node_text(node)))


def _edges(batches: Iterable[Batch], expired: float) -> Iterator[tuple[Any, Any, float]]:
    """The rows that add an edge."""
    for batch in batches:
        is_late = np.False_ if batch.time is None else batch.time <= expired
        rows = batch.take(np.flatnonzero((batch.op == INSERT) & ~is_late))
        weights = np.nan_to_num(rows.weight, nan=1.0).tolist()
        yield from zip(rows.source.to_list(), rows.target.to_list(), weights, strict=True)
