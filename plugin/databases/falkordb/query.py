"""A user's own FalkorDB query, whose rows are edges."""

import re
import warnings
from typing import Any

from warmcut.adapters.graph import Graph
from warmcut.adapters.load import to_graph
from warmcut.core.base.errors import InputError
from warmcut.databases.database import EdgeRows
from warmcut.falkordb.client import OverLimitError, ask, plain_errors, quote
from warmcut.falkordb.pages import Pages, read_edges, values, within

_STEP_WITHOUT_RELATIONSHIP = re.compile(r"(Conditional Traverse|Expand Into) \| [^\[]*$")


class EdgeQuery:
    """It runs read-only, as a subquery whose rows are collected into one."""

    def __init__(self, graph: Any, text: str, parameters: dict[str, Any]) -> None:
        if {"first", "last"} & parameters.keys():
            raise InputError("the parameters first and last are taken: they bound a page")
        self.text = text.strip().removesuffix(";")
        self._graph, self._parameters = graph, parameters
        self._call = f"CALL {{\n{self.text}\n}}"
        self._paged = all(re.search(rf"\${bound}\b", text) for bound in ("first", "last"))

    def count(self, pages: Pages) -> int:
        return sum(self._columns(pages, "RETURN count(*)")[0])

    def weight_column(self, weight: str | None) -> str | None:
        """Check the query's columns and plan, and give its weight column if it has one."""
        query = f"{self._call} RETURN * LIMIT 0"
        parameters = self._parameters | {"first": 0, "last": 0}
        with plain_errors():
            columns = [name for _, name in self._graph.ro_query(query, parameters).header]
            plan = self._graph.explain(query, parameters).plan
        for name in "source", "target", weight:
            if name not in (*columns, None, "weight"):
                raise InputError(f"the query must return a column named {name}")
        if any(map(_STEP_WITHOUT_RELATIONSHIP.search, plan)):
            warnings.warn(
                "FalkorDB counts parallel relationships once where a query does not use them; "
                "to count each, name the relationship and return it too",
                stacklevel=2,
            )
        return quote(weight) if weight is not None and weight in columns else None

    def returns_nodes(self, pages: Pages) -> bool:
        (kinds,) = self._columns(pages, "WITH source LIMIT 1 RETURN collect(typeof(source))")
        return set(values(kinds)) <= {"Node"}

    def read_nodes(self, pages: Pages, weight: str | None) -> EdgeRows:
        return read_edges(lambda aggregates: self._columns(pages, f"RETURN {aggregates}"), weight)

    def read_values(self, pages: Pages, weight: str | None, repeats: str) -> Graph:
        """The graph of a query that returns ids of its own choosing."""
        weights = f"collect(coalesce({weight}, 1))" if weight else "[]"
        ending = f"RETURN count(*), collect(source), collect(target), {weights}"
        counts, *columns = self._columns(pages, ending)
        table = dict(zip(("source", "target", "weight"), map(values, columns), strict=True))
        for end in "source", "target":
            if len(table[end]) < sum(counts) or not set(map(type, table[end])) <= {int, str}:
                raise InputError(f"the query's {end} must always be a node, an integer or text")
        return to_graph(table, weight=weight and "weight", repeats=repeats)

    def _columns(self, pages: Pages, ending: str) -> list[Any]:
        query = f"{self._call} {ending}"
        if self._paged:
            return pages.columns(query, self._parameters)
        try:
            return [[value] for value in ask(self._graph, query, self._parameters)]
        except OverLimitError as error:
            advice = f"to read it in pages, limit one of its nodes by {within('n')}"
            raise OverLimitError(f"{error}; {advice}") from None
