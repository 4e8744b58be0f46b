"""What edge rows mean, checked once for every entry point. Nothing heavy is imported here."""

from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any

from warmcut.core.base.checks import check_choice, check_integer
from warmcut.core.base.errors import InputError, Option

REPEATS = ("sum", "last")
ROLES = ("source", "target", "weight", "time", "id", "op")
"""The columns of an edge table, and the fields of an edge in a message."""


@dataclass(frozen=True)
class ColumnNames:
    """The columns that the user names, or numbers from "1". None leaves the choice to the table."""

    source: Any = None
    target: Any = None
    weight: Any = "weight"  # None reads no weights
    time: Any = None
    id: Any = field(default=None, kw_only=True)  # False reads no edge ids
    one_kind: bool = field(default=False, kw_only=True)  # whatever the ends' names suggest


@dataclass(frozen=True)
class GraphOptions:
    """The arguments of `warmcut.to_graph` that go by these names.

    `ignore_nodes` may be None, one node or any collection of them, and is kept as a frozenset.

    >>> options = GraphOptions(bipartite=True, ignore_nodes=("source", 17))
    >>> options.types, options.ignore_nodes
    (('source', 'target'), frozenset({('source', 17)}))
    """

    repeats: str = "sum"
    source_type: str | None = None
    target_type: str | None = None
    bipartite: bool = False
    ignore_nodes: Any = frozenset()
    max_degree: int | None = None

    def __post_init__(self) -> None:
        check_choice("repeats", self.repeats, REPEATS)
        given = self.source_type, self.target_type
        if given != (None, None) and not all(isinstance(kind, str) for kind in given):
            both = Option("source_type"), " and ", Option("target_type")
            raise InputError("give both ", *both, ", as text, or neither")
        if self.bipartite and not self.has_two_types:
            raise InputError(f"a bipartite graph needs two types of node, not {given[0]!r} twice")
        if self.max_degree is not None:
            check_integer("max_degree", self.max_degree, least=1)
        vars(self).update(
            bipartite=bool(self.bipartite),
            ignore_nodes=_node_set(self.ignore_nodes, self.types or ()),
            max_degree=self.max_degree and int(self.max_degree),
        )

    @property
    def types(self) -> tuple[str, str] | None:
        """The types of an edge's two ends, or None if nodes have no types."""
        if self.source_type is None or self.target_type is None:
            return ("source", "target") if self.bipartite else None
        return self.source_type, self.target_type

    @property
    def has_two_types(self) -> bool:
        return len(set(self.types or ())) == 2

    def ignored_spellings(self) -> list[Hashable]:
        """Every id that `ignore_nodes` may stand for, in a fixed order."""
        return sorted({form for node in self.ignore_nodes for form in spellings(node)}, key=repr)

    def absent(self, found: Collection[Hashable]) -> list[str]:
        """Those of `ignore_nodes` that name nothing in a graph in which `found` do."""
        absent = set(self.ignore_nodes).difference(found)
        for node in self.ignore_nodes:
            if isinstance(node, tuple) and self.ignore_nodes.issuperset(node):
                absent -= set(node) if node in found else {node}  # its other reading
        return sorted(map(node_text, absent))


def is_typed(node: object) -> bool:
    return isinstance(node, tuple) and len(node) == 2 and isinstance(node[0], str)


def is_missing(value: Any) -> bool:
    """None, or NaN and NaT, which differ from themselves, or pandas.NA, which will not say."""
    try:
        return value is None or bool(value != value)
    except TypeError:
        return True


def node_text(node: Any) -> str:
    """A node as a shell, a file or a topic names it: `17`, or `user:17` if it has a type."""
    return f"{node[0]}:{node[1]}" if is_typed(node) else str(node)


def spellings(node: Hashable) -> list[Hashable]:
    """`node`, and the ids of text or integers that are written as it is.

    >>> spellings("user:17")
    ['user:17', ('user', '17'), ('user', 17)]
    """

    def readings(name: str) -> list[Hashable]:
        is_integer = name.removeprefix("-").isdecimal() and str(int(name)) == name
        return [name, int(name)] if is_integer else [name]

    text = node_text(node)
    kind, colon, name = text.partition(":")
    typed = [(kind, reading) for reading in readings(name) if colon]
    return list(dict.fromkeys([node, *readings(text), *typed]))


def _node_set(nodes: Any, types: tuple[str, ...]) -> frozenset[Hashable]:
    if nodes is None:
        return frozenset()
    nodes = _python(nodes)
    if isinstance(nodes, str | bytes) or not isinstance(nodes, Iterable):
        nodes = [nodes]
    elif isinstance(nodes, tuple) and len(nodes) > 1 and not any(map(is_typed, nodes)):
        # One node, or several? Unless the types tell, only the graph can: both are kept.
        nodes = [nodes] if is_typed(nodes) and nodes[0] in types else [nodes, *nodes]
    nodes = list(map(_python, nodes))
    for node in nodes:
        if not _is_hashable(node) or is_missing(node):
            raise InputError(Option("ignore_nodes"), f" holds {node!r:.60}, which is no id")
    return frozenset(nodes)


def _python(value: Any) -> Any:
    """NumPy's and Arrow's values as Python's own, and 17.0 as 17."""
    if type(value) is tuple:
        return tuple(map(_python, value))
    value = value.tolist() if hasattr(value, "tolist") else value
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _is_hashable(value: object) -> bool:
    try:
        hash(value)
    except TypeError:
        return False
    return True
