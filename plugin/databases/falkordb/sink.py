"""A label property in FalkorDB that follows the service's labels."""

import time
from string import whitespace
from typing import Any

from warmcut.core.base.errors import InputError
from warmcut.databases.remote.client import Parameters
from warmcut.databases.remote.sink import ANSWER_SECONDS, PropertySink
from warmcut.falkordb.client import FalkorDBClient, check_url, connect, plain_errors, quote

_READY = "OPERATIONAL"


class FalkorDBSink(PropertySink):
    def __init__(
        self,
        url: str,
        graph: str,
        *,
        label: str | None = None,
        key: str = "id",
        property: str = "cluster",
    ) -> None:
        check_url(url)
        if not graph:
            raise InputError("the name of the FalkorDB graph is missing")
        super().__init__(quote, label, key, property)
        self._url, self._name = url, graph
        self._graph: Any = None

    def close(self) -> None:
        if self._graph is not None:
            self._graph.client.connection.connection_pool.disconnect()

    def _connect(self) -> str:
        if self._graph is None:
            self._graph = connect(self._url, ANSWER_SECONDS).select_graph(self._name)
            self._client = FalkorDBClient(self._graph)
        with plain_errors():
            return str(self._graph.client.connection.info("server")["run_id"])

    def _index(self, label: str) -> None:
        query = (
            "CALL db.indexes() YIELD label, types, entitytype, status "
            "WHERE label = $label AND entitytype = 'NODE' AND 'RANGE' IN types[$key] "
            "RETURN max(status)"
        )
        # The server builds an index in the background, and scans until it is done.
        while (status := self._client.ask(query, {"label": label, "key": self._key})[0]) != _READY:
            if status is None:
                with plain_errors():
                    self._graph.query(f"CREATE INDEX FOR (n:{quote(label)}) ON ({self._node_key})")
            time.sleep(0.02)

    def _finding(self, label: str, keys: list[Any]) -> tuple[str, Parameters]:
        # The index strips white space from text, so it gives only candidates. They are compared
        # in lists, as the server would leave a plain comparison to the index too.
        return (
            f"WITH row, $stripped[row] AS key MATCH (n:{quote(label)} {{{quote(self._key)}: key}}) "
            f"WITH n, row WHERE [{self._node_key}] = [$keys[row]]",
            {"stripped": [key.strip(whitespace) if isinstance(key, str) else key for key in keys]},
        )
