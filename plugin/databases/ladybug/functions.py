"""The bodies of the Cypher functions, which Ladybug calls from any of its threads."""

import threading
from collections.abc import Callable, Iterable
from typing import Any

from warmcut.core.base.errors import InputError
from warmcut.core.base.extras import needs_extra
from warmcut.databases.attachment import Attachment
from warmcut.databases.options import RunOptions
from warmcut.databases.projection import Projection
from warmcut.databases.properties import PropertyError
from warmcut.ladybug.tables import LadybugTables, folded

with needs_extra("ladybug"):
    import ladybug

_Nodes = dict[tuple[bytes, str], tuple[Any, int | None]]


class _Clustered:
    """A live clustering, by keys as Cypher passes them: cast to text."""

    def __init__(self, attachment: Attachment, is_own: bool) -> None:
        self.attachment, self.live, self.is_own = attachment, attachment.live, is_own
        self._epoch = -1
        self._nodes: _Nodes = {}

    def nodes(self) -> _Nodes:
        """Each node and its cluster."""
        if self._epoch != (epoch := self.live.epoch):
            self._nodes = {
                (folded(node[0]), str(node[1])): (node, None if label < 0 else label)
                for node, label in self.live.clustering().to_dict().items()
            }
            self._epoch = epoch
        return self._nodes

    def find(self, kind: str, key: str) -> tuple[Any, int | None]:
        return self.nodes().get((folded(kind), key), (None, None))


class Functions:
    """`tables` is the name of a relationship table, or several with `|` between them."""

    def __init__(
        self,
        database: ladybug.Database,
        attachments: Iterable[Attachment],
        project: Callable[..., Projection],
        property: str | None,
        options: dict[str, Any],
    ) -> None:
        self._database, self._project = database, project
        self._property, self._options = property, options
        self._clustered: dict[frozenset[bytes], _Clustered] = {}
        for each in attachments:
            if not isinstance(tables := each.projection.database, LadybugTables):
                raise InputError(f"{each!r} is not attached to Ladybug")
            self._clustered[_key("|".join(tables.relationships))] = _Clustered(each, False)
        self._lock = threading.Lock()

    def cluster(self, tables: str, k: int | None) -> list[dict[str, Any]]:
        return [
            {"type": kind, "node": str(key), "cluster": cluster}
            for (kind, key), cluster in self._current(tables, k).nodes().values()
        ]

    def stats(self, tables: str, k: int | None) -> dict[str, Any]:
        stats = self._current(tables, k).live.stats()
        return {name: getattr(stats, name) for name in ("nodes", "edges", "k", "modularity")}

    def label(self, tables: str, kind: str, key: str) -> int | None:
        return self._last(tables).find(kind, key)[1]

    def path(self, tables: str, kind: str, key: str) -> list[int] | None:
        found = self._last(tables)
        node, cluster = found.find(kind, key)
        return None if cluster is None else found.live.paths([node])[0].tolist()

    def similar(self, tables: str, kind: str, key: str, n: int) -> list[dict[str, Any]]:
        found = self._last(tables)
        node, cluster = found.find(kind, key)
        return [
            {"type": other[0], "node": str(other[1]), "similarity": cosine}
            for other, cosine in ([] if cluster is None else found.live.similar(node, n))
        ]

    def _current(self, tables: str, k: int | None) -> _Clustered:
        with self._lock:
            found = self._clustered.get(_key(tables))
            if found is None or found.is_own:
                found = self._clustered[_key(tables)] = self._refreshed(tables, k, found)
        if k not in (None, found.live.settings.method.k):
            raise InputError(f"{tables} is attached with another k; pass NULL for it")
        return found

    def _refreshed(self, tables: str, k: int | None, found: _Clustered | None) -> _Clustered:
        """Update the clustering warm, or start one if there is none with this k."""
        given = self._options if k is None else {**self._options, "k": k}
        options = RunOptions.of(**given)
        # The calling query holds its connection, and may hold every worker thread too. With one
        # thread, a query runs on the caller's own and waits for no worker.
        with ladybug.Connection(self._database, num_threads=1) as connection:
            known = LadybugTables(connection, (tables,), None).relationship_tables()
            is_one = folded(tables) in map(folded, known)
            projection = self._project(connection, tables if is_one else _names(tables))
            if found is None or found.live.settings.method.k != options.settings.method.k:
                found = _Clustered(Attachment(projection, None, options), True)
            try:
                contents = projection.contents(
                    options, None if found.live.epoch else self._property
                )
            except PropertyError:  # it is not ours
                contents = projection.contents(options)
        found.attachment.take_in(contents)
        return found

    def _last(self, tables: str) -> _Clustered:
        if (found := self._clustered.get(_key(tables))) is None:
            raise InputError(f"{tables} is not clustered yet: call warmcut_stats first")
        return found


def _names(tables: str) -> list[str]:
    return [name.strip() for name in tables.split("|")]


def _key(tables: str) -> frozenset[bytes]:
    return frozenset(map(folded, filter(None, _names(tables))))
