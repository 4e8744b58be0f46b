"""A user's own FalkorDB query."""

import re
import warnings
from typing import Any

from warmcut.databases.remote.client import OverLimitError
from warmcut.databases.remote.query import EdgeQuery
from warmcut.falkordb.client import WITHIN, FalkorDBClient, plain_errors

_STEP_WITHOUT_RELATIONSHIP = re.compile(r"(Conditional Traverse|Expand Into) \| [^\[]*$")


class FalkorDBQuery(EdgeQuery):
    """If it uses $first and $last, it is run once for each page of ids."""

    _client: FalkorDBClient

    def column_names(self) -> list[str]:
        query, graph = f"{self._call} RETURN * LIMIT 0", self._client.graph
        parameters = self._parameters | {"first": 0, "last": 0}
        with plain_errors():
            columns = [name for _, name in graph.ro_query(query, parameters).header]
            plan = graph.explain(query, parameters).plan
        if any(map(_STEP_WITHOUT_RELATIONSHIP.search, plan)):
            warnings.warn(
                "FalkorDB counts parallel relationships once where a query does not use them; "
                "to count each, name the relationship and return it too",
                stacklevel=2,
            )
        return columns

    def returns_nodes(self) -> bool:
        sources, targets = self._columns(
            "WITH source, target LIMIT 1 RETURN collect(typeof(source)), collect(typeof(target))"
        )
        return set(self._client.values(sources + targets)) <= {"Node", "Null"}

    def returning(self, aggregates: str) -> list[Any]:
        return self._columns(f"RETURN {aggregates}")

    def _columns(self, ending: str) -> list[Any]:
        query = f"{self._call} {ending}"
        if all(re.search(rf"\${bound}\b", self.text) for bound in ("first", "last")):
            return self._client.pages(()).columns(query, self._parameters)
        try:
            return [[cell] for cell in self._client.ask(query, self._parameters)]
        except OverLimitError as error:
            advice = f"to read it in pages, limit one of its nodes by {WITHIN}"
            raise OverLimitError(f"{error}; {advice}") from None
