"""A label property that follows the service's labels."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from itertools import chain, islice
from typing import Any

from warmcut.core.base.errors import InputError
from warmcut.databases.database import check_not_key
from warmcut.databases.remote.client import BATCH, Client, Parameters, batches, in_halves

ANSWER_SECONDS = 60


class PropertySink(ABC):
    """Sets `property` on `(:label {key: id})`, or on `(:type {key: id})` for a typed node.

    It creates no nodes. It creates an index on the key if there is none, as each look-up would
    otherwise scan the label.
    """

    _client: Client

    def __init__(
        self, quote: Callable[[str], str], label: str | None, key: str, property: str
    ) -> None:
        check_not_key(property, key)
        if label is not None:
            quote(label)
        self._label, self._key = label, key
        self._node_key, self._stored = f"n.{quote(key)}", f"n.{quote(property)}"
        self._server_run: Hashable = None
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

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _connect(self) -> Hashable:
        """Make `_client` ready. Returns something that is new whenever the server may be."""

    @abstractmethod
    def _index(self, label: str) -> None:
        """Create the index on the key if there is none, and wait for it."""

    @abstractmethod
    def _finding(self, label: str, keys: list[Any]) -> tuple[str, Parameters]:
        """Clauses that bind `n` to the node with the key `$keys[row]`, and their own parameters."""

    def _send(self, nodes: list[Hashable]) -> None:
        by_label = defaultdict(list)
        for node in nodes:
            by_label[node[0] if isinstance(node, tuple) else self._label].append(node)
        if by_label:
            self._client.require_graph()
        for label, members in by_label.items():
            if label is None:
                raise InputError("nodes without a type need a label to be found by")
            if label not in self._indexed:
                self._index(label)
                self._indexed.add(label)
            for batch in batches(len(members)):
                in_halves(partial(self._set, label, members), batch)

    def _sweep(self) -> None:
        """Remove the labels of nodes that left the graph while one side was not running."""
        for label in sorted(self._indexed):
            keys, stored = self._client.pages([label]).returning(
                f"collect(coalesce({self._node_key}, [])), collect(coalesce({self._stored}, []))"
            )
            stale = [
                (label, key)
                for key, held in zip(*map(self._client.values, (keys, stored)), strict=True)
                if type(held) is int and type(key) in (int, str) and not self._holds(label, key)
            ]
            self._send(list(stale))
        self._swept = True

    def _holds(self, label: str, key: int | str) -> bool:
        spellings = key, _respell(key)
        untyped = spellings if label == self._label else ()
        return any(node in self._labels for node in (*untyped, *((label, s) for s in spellings)))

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
        nodes = [node for node, key in keys.items() if isinstance(key, str) or _fits(key)]
        if not nodes:
            return set(keys)
        columns = {"keys": list(map(keys.get, nodes)), "labels": list(map(self._labels.get, nodes))}
        finding, own = self._finding(label, columns["keys"])
        query = (
            f"UNWIND range(0, size($keys) - 1) AS row {finding} "
            f"SET {self._stored} = $labels[row] RETURN collect(row)"
        )
        found = self._client.values(self._client.ask(query, columns | own, write=True))
        return keys.keys() - {nodes[row] for row in found}


def _respell(key: int | str) -> int | str | None:
    """An integer as text, or the integer that a text spells, if a database can hold it."""
    if isinstance(key, int):
        return str(key)
    digits = key.removeprefix("-")
    is_integer = digits.isdecimal() and len(digits) < 20 and str(int(key)) == key
    return int(key) if is_integer and _fits(int(key)) else None


def _fits(key: int) -> bool:
    return abs(key) < 2**63
