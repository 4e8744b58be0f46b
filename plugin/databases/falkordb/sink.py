"""A label property in FalkorDB that follows the service's labels."""

import time
from collections import defaultdict
from collections.abc import Hashable, Mapping
from functools import partial
from itertools import chain, islice
from string import whitespace
from typing import Any

from warmcut.core.base.errors import InputError
from warmcut.databases.database import check_not_key
from warmcut.falkordb.client import (
    BATCH,
    ask,
    batches,
    check_url,
    connect,
    in_halves,
    plain_errors,
    quote,
    require_graph,
)
from warmcut.falkordb.pages import Pages, values, within

_ANSWER_SECONDS = 60
_READY = "OPERATIONAL"


class FalkorDBSink:
    """Sets `property` on `(:label {key: id})`, or on `(:type {key: id})` for a typed node.

    It creates no nodes. It creates an index on the key if there is none, as each look-up would
    otherwise scan the label.
    """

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
        check_not_key(property, key)
        if not graph:
            raise InputError("the name of the FalkorDB graph is missing")
        for name in (key, property) if label is None else (key, property, label):
            quote(name)
        self._url, self._name = url, graph
        self._label, self._key, self._property = label, key, property
        self._graph: Any = None
        self._server_run: str | None = None
        self._swept = False
        self._indexed: set[str] = set()
        self._labels: dict[Hashable, int] = {}
        self._absent: dict[Hashable, None] = {}  # not in the database yet; oldest attempt first

    def write(self, labels: Mapping[Hashable, int | None]) -> None:
        """Store these labels; None and -1 remove the property. After an error, call it again.

        No labels mean that it has been given all there are, and has time for what is left: stale
        labels, and nodes that the database lacked.
        """
        for node, cluster in labels.items():
            if cluster is None or cluster < 0:
                self._labels.pop(node, None)
            else:
                self._labels[node] = int(cluster)
        run = self._connect()
        if run != self._server_run:  # one that has restarted may have gone back to an older dump
            self._indexed.clear()
            self._send(list(dict.fromkeys(chain(self._labels, labels))))
            self._server_run, self._swept = run, False
        elif labels:
            self._send(list(labels))
        elif self._swept:
            self._send(list(islice(self._absent, BATCH)))
        elif self._labels:
            self._sweep()

    def close(self) -> None:
        if self._graph is not None:
            self._graph.client.connection.connection_pool.disconnect()

    def _connect(self) -> str:
        """Return an id that the server draws each time that it starts."""
        if self._graph is None:
            self._graph = connect(self._url, _ANSWER_SECONDS).select_graph(self._name)
        with plain_errors():
            return str(self._graph.client.connection.info("server")["run_id"])

    def _send(self, nodes: list[Hashable]) -> None:
        by_label = defaultdict(list)
        for node in nodes:
            by_label[node[0] if isinstance(node, tuple) else self._label].append(node)
        if by_label:
            require_graph(self._graph)
        for label, members in by_label.items():
            if label is None:
                raise InputError("nodes without a type need a FalkorDB label to be found by")
            self._index(label)
            for batch in batches(len(members)):
                in_halves(partial(self._set, label, members), batch)

    def _sweep(self) -> None:
        """Remove the labels of nodes that left the graph while one side was not running."""
        for label in sorted(self._indexed):
            key, stored = f"n.{quote(self._key)}", f"n.{quote(self._property)}"
            (pages,) = Pages(self._graph).columns(
                f"MATCH (n:{quote(label)}) WHERE {within('n')} AND typeof({stored}) = 'Integer' "
                f"RETURN collect({key})"
            )
            keys = (key for key in values(pages) if type(key) in (int, str))
            self._send([(label, key) for key in keys if not self._holds(label, key)])
        self._swept = True

    def _holds(self, label: str, key: int | str) -> bool:
        spellings = key, _respell(key)
        untyped = spellings if label == self._label else ()
        return any(node in self._labels for node in (*untyped, *((label, s) for s in spellings)))

    def _index(self, label: str) -> None:
        if label in self._indexed:
            return
        query = (
            "CALL db.indexes() YIELD label, types, entitytype, status "
            "WHERE label = $label AND entitytype = 'NODE' AND 'RANGE' IN types[$key] "
            "RETURN max(status)"
        )
        # The server builds an index in the background, and scans until it is done.
        while (status := ask(self._graph, query, {"label": label, "key": self._key})[0]) != _READY:
            if status is None:
                index = f"CREATE INDEX FOR (n:{quote(label)}) ON (n.{quote(self._key)})"
                with plain_errors():
                    self._graph.query(index)
            time.sleep(0.02)
        self._indexed.add(label)

    def _set(self, label: str, members: list[Hashable], span: range) -> None:
        nodes = members[span.start : span.stop]
        key: dict[Hashable, Any] = {
            node: node[1] if isinstance(node, tuple) else node for node in nodes
        }
        left = self._set_by(label, key)
        # On a topic 17 and "17" are one node, and the database may hold either.
        respelled = {node: other for node in left if (other := _respell(key[node])) is not None}
        left = (left - respelled.keys()) | self._set_by(label, respelled)
        for node in nodes:
            self._absent.pop(node, None)
            if node in left and node in self._labels:
                self._absent[node] = None

    def _set_by(self, label: str, keys: dict[Hashable, Any]) -> set[Hashable]:
        """Label the nodes that have these keys, and return the others."""
        if not keys:
            return set()
        # The index strips white space from text, so it gives only candidates. They are compared
        # in lists, as the server would leave a plain comparison to the index too.
        query = (
            "UNWIND range(0, size($keys) - 1) AS row WITH row, $stripped[row] AS key "
            f"MATCH (n:{quote(label)} {{{quote(self._key)}: key}}) "
            f"WITH n, row WHERE [n.{quote(self._key)}] = [$keys[row]] "
            f"SET n.{quote(self._property)} = $labels[row] RETURN collect(row)"
        )
        nodes = list(keys)
        parameters = {
            "keys": list(keys.values()),
            "stripped": [k.strip(whitespace) if isinstance(k, str) else k for k in keys.values()],
            "labels": list(map(self._labels.get, nodes)),
        }
        (found,) = ask(self._graph, query, parameters, write=True)
        return keys.keys() - {nodes[row] for _, row in found}


def _respell(key: int | str) -> int | str | None:
    """An integer as text, or the integer that a text spells, if FalkorDB can hold it."""
    if isinstance(key, int):
        return str(key)
    digits = key.removeprefix("-")
    is_integer = digits.isdecimal() and len(digits) < 20 and str(int(key)) == key
    return int(key) if is_integer and abs(int(key)) < 2**63 else None
