"""What keeps the nodes and edges of several topics apart in one graph."""

from dataclasses import replace
from typing import Any, cast

import pyarrow as pa
import pyarrow.compute as pc

from warmcut.streaming.graph.batch import Batch
from warmcut.streaming.live import LiveClustering
from warmcut.streaming.service.settings import ServiceSettings


def seen_by(topic: str, live: LiveClustering, settings: ServiceSettings) -> LiveClustering:
    """The graph as one of the edge topics sees it."""
    if topic == settings.topics.edges:
        return live
    return cast(LiveClustering, TopicView(live, topic, settings.inputs[topic].types))


class TopicView:
    """A live graph that seems to have one topic's node types, and only that topic's edge ids."""

    def __init__(self, live: LiveClustering, topic: str, types: tuple[str, str] | None) -> None:
        self._live, self._prefix = live, f"{topic}:"
        source_type, target_type = types or (None, None)
        self._types: dict[str, Any] = {"source_type": source_type, "target_type": target_type}
        self.settings = replace(live.settings, **self._types)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._live, name)

    def __contains__(self, node: Any) -> bool:
        return node in self._live

    def batch(self, *ends: Any, id: Any = None, **columns: Any) -> Batch:
        columns["id"] = None if id is None else self._prefixed(id)
        return self._live.batch(*ends, **columns | self._types)

    def apply(self, batch: Batch) -> None:
        self._live.apply(replace(batch, settings=self._live.settings))

    def has_edges(self, ids: list[Any]) -> Any:
        return self._live.has_edges(self._prefixed(ids))

    def _prefixed(self, ids: Any) -> Any:
        if isinstance(ids, list):
            return [None if name is None else f"{self._prefix}{name}" for name in ids]
        ids = ids.cast(getattr(ids.type, "value_type", ids.type))
        ids = ids.cast(pa.int64()) if pa.types.is_floating(ids.type) else ids
        texts = ids.cast(pa.large_string())
        named = pc.binary_replace_slice(texts, 0, 0, self._prefix)
        return pc.if_else(pc.equal(pc.binary_length(texts), 0), None, named)  # empty text is no id
