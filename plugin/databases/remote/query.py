"""A user's own query, whose rows are edges."""

from abc import ABC, abstractmethod
from typing import Any

from warmcut.adapters.graph import Graph
from warmcut.adapters.load import to_graph
from warmcut.core.base.errors import InputError
from warmcut.databases.database import EdgeRows
from warmcut.databases.remote.client import Client, Parameters


class EdgeQuery(ABC):
    """It runs read-only, as a subquery whose rows are collected into one."""

    def __init__(self, client: Client, text: str, parameters: Parameters) -> None:
        if {"first", "last"} & parameters.keys():
            raise InputError("the parameters first and last are taken: they bound a page")
        self.text = text.strip().removesuffix(";")
        self._client, self._parameters = client, parameters
        self._call = f"CALL {{\n{self.text}\n}}"

    @abstractmethod
    def column_names(self) -> list[str]: ...

    @abstractmethod
    def returns_nodes(self) -> bool: ...

    @abstractmethod
    def returning(self, aggregates: str) -> list[Any]:
        """The columns of these aggregates over the query's rows."""

    def count(self) -> int:
        return sum(self.returning("count(*)")[0])

    def weight_column(self, weight: str | None) -> str | None:
        """Check the query's columns, and give its weight column if it has one."""
        columns = self.column_names()
        for name in "source", "target", weight:
            if name not in (*columns, None, "weight"):
                raise InputError(f"the query must return a column named {name}")
        return self._client.quote(weight) if weight is not None and weight in columns else None

    def read_nodes(self, weight: str | None) -> EdgeRows:
        def returning(aggregates: str) -> list[Any]:
            *columns, rows, sources, targets = self._returning_nodes(
                f"{aggregates}, count(*), count(source), count(target)"
            )
            if not rows == sources == targets:  # `collect` skips nulls, and the ends would shift
                raise InputError("the query's source and target must never be null")
            return columns

        return self._client.edges(returning, weight)

    def read_values(self, weight: str | None, repeats: str) -> Graph:
        """The graph of a query that returns ids of its own choosing."""
        weights = f"collect(coalesce({weight}, 1))" if weight else "[]"
        counts, *columns = self.returning(f"count(*), collect(source), collect(target), {weights}")
        values = map(self._client.values, columns)
        table = dict(zip(("source", "target", "weight"), values, strict=True))
        for end in "source", "target":
            if len(table[end]) < sum(counts) or not set(map(type, table[end])) <= {int, str}:
                raise InputError(f"the query's {end} must always be a node, an integer or text")
        return to_graph(table, weight=weight and "weight", repeats=repeats)

    def _returning_nodes(self, aggregates: str) -> list[Any]:
        return self.returning(aggregates)
