"""A part of a Neo4j database."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from warmcut.databases.database import Contents, Cursor, Database, Request
from warmcut.databases.remote.graph import RemoteGraph
from warmcut.databases.remote.query import EdgeQuery
from warmcut.neo4j.client import Neo4jClient, in_share, is_node
from warmcut.neo4j.outbox import read_changes


@dataclass(frozen=True)
class Neo4jGraph(RemoteGraph):
    client: Neo4jClient
    outbox: bool

    def selection(self) -> dict[str, Any]:
        return super().selection() | {"database": self.client.database}

    def follow(self, request: Request, cursor: Cursor) -> Contents:
        if self.outbox:
            return read_changes(self, self.client, request, cursor)
        return self.read(request)

    @contextmanager
    def holding_ids(self) -> Iterator[Database]:
        if self.key is not None:  # which the write compares
            yield self
        else:
            with self.client.holding_ids() as client:
                yield replace(self, client=client)


class Neo4jQuery(EdgeQuery):
    _client: Neo4jClient

    def column_names(self) -> list[str]:
        with self._client.session() as session:
            return list(session.run(f"EXPLAIN {self._call} RETURN *", self._parameters).keys())

    def returns_nodes(self) -> bool:
        query = f"{self._call} WITH source, target LIMIT 1 RETURN collect(source), collect(target)"
        sources, targets = self._client.ask(query, self._parameters)
        return all(map(is_node, sources + targets))

    def returning(self, aggregates: str) -> list[Any]:
        query = f"{self._call} RETURN {aggregates}"
        return [[cell] for cell in self._client.ask(query, self._parameters)]

    def _returning_nodes(self, aggregates: str) -> list[Any]:
        query = f"{self._call} WITH * WHERE {in_share('source')} RETURN {aggregates}"
        return self._client.shares().columns(query, self._parameters)
