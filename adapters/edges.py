"""The edge table: which column plays which role, and what a row must hold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

import numpy as np
import pyarrow as pa

from warmcut.adapters.arrow import from_numpy, is_text, text_scalar
from warmcut.adapters.columns import (
    Column,
    column_to_arrow,
    compact,
    id_column,
    time_column,
    unwrap,
    weight_column,
)
from warmcut.adapters.headers import (
    are_two_kinds,
    find_column,
    find_columns,
    hint_at_weight,
    plain_name,
)
from warmcut.adapters.options import ROLES, ColumnNames, GraphOptions
from warmcut.core.base.arrays import Floats
from warmcut.core.base.errors import InputError, Option

Meaning = TypeVar("Meaning", bound=GraphOptions)

INSERT, DELETE, DELETE_NODE = range(3)
_OPERATIONS: dict[str | bool | None, int] = {
    **dict.fromkeys([None, "", "insert", "upsert", False, "false"], INSERT),
    **dict.fromkeys(["delete", True, "true"], DELETE),
    "delete_node": DELETE_NODE,
}


@dataclass(frozen=True)
class EdgeTable:
    """Edge rows: a column of any kind for each of the `ROLES` that they have."""

    columns: dict[str, Any]
    types: tuple[str, str] | None = None  # of the two ends, if a file declares them
    notes: list[str] = field(default_factory=list)  # how it was understood
    locate: Callable[[int], str] | None = None  # where a row stands in its file
    names: dict[str, Any] = field(default_factory=dict)  # of the column in each role

    @classmethod
    def select(cls, table: Any, names: Sequence[Any], roles: dict[str, Any]) -> Self:
        """The columns of `table`, which has `names`, that `choose_roles` chose."""
        columns = {role: table[name] for role, name in roles.items()}
        return cls(columns, notes=describe_roles(names, roles), names=roles)

    def __len__(self) -> int:
        return len(self.columns["source"])

    def checked(self, ends: tuple[str, str] = ("source", "target")) -> Self:
        """With ids, weights and times as `adapters.columns` has them, or else a `RowError`.

        Only beside an op column may a weight or a time be null. It is then NaN. Errors call
        the two ids `ends`.
        """
        columns, optional = dict(self.columns), "op" in self.columns
        source, target = _nodes(columns["source"], ends[0]), _nodes(columns["target"], ends[1])
        if len(source) != len(target):
            raise InputError(f"there are {len(source)} sources but {len(target)} targets")
        if "weight" in columns:
            columns["weight"] = weight_column(columns["weight"], source, target, optional=optional)
        if "time" in columns:
            columns["time"] = time_column(columns["time"], optional=optional)
        return replace(self, columns=columns | {"source": source, "target": target})

    def weights(self) -> Floats | None:
        """The checked weights of rows that all insert, where one that is not given is 1."""
        weights: Floats | None = self.columns.get("weight")
        return (
            weights
            if weights is None or "op" not in self.columns
            else np.nan_to_num(weights, nan=1)
        )

    def typed(self, meaning: Meaning) -> Meaning:
        """`meaning`, with the declared types if it has none of its own."""
        if meaning.types or not self.types:
            return meaning
        return replace(meaning, source_type=self.types[0], target_type=self.types[1])

    def refuse_change_log(self, names: ColumnNames, repeats: str) -> None:
        """As plain edges, a delete or an upsert would count as one more edge."""
        values = _distinct(self.columns.get("op", []))
        operations = set(map(operation, values))
        advice = "so this is a change log: replay it instead"
        if operations & {DELETE, DELETE_NODE}:
            raise InputError(f"the op column holds deletes, {advice}")
        otherwise = ", or pass ", Option("id", False), " to count every row"
        if None in operations and names.id is not False:
            unknown = min(repr(value) for value in values if operation(value) is None)
            raise InputError(
                f"cannot tell whether {unknown:.40} in the op column adds an edge or deletes one. "
                "Write insert or delete there and replay the table",
                *otherwise,
            )
        if self._ids_matter(repeats):
            raise InputError(f"rows replace each other by their id, {advice}", *otherwise)

    def refuse_unasked_ids(self, names: ColumnNames, repeats: str | None = None) -> None:
        """A column that is merely called id may name a mail or a row, and must drop no edge.

        Give `repeats` if no other rows will ever join these: ids that change nothing then pass.
        """
        if names.id is None and "op" not in self.columns and self._ids_matter(repeats):
            raise InputError(
                "cannot tell whether the column 'id' names edges. If a row is to replace the "
                "earlier one with its id, pass ",
                *(Option("id", "id"), "; if every row counts, pass ", Option("id", False)),
            )

    def refuse_two_kinds(self, names: ColumnNames, meaning: GraphOptions) -> None:
        """Without types, user 17 and item 17 would be one node."""
        source, target = (self.names.get(end, end) for end in ("source", "target"))
        if names.one_kind or self.typed(meaning).types or not are_two_kinds(source, target):
            return
        left, right = (_given_ids(self.columns[end]).unique() for end in ("source", "target"))
        shared = {*left.to_pylist()}.intersection(right.to_pylist())
        if shared and are_two_kinds(source, target, numbered=str(min(shared)).isdecimal()):
            raise InputError(
                f"{source!r} and {target!r} may be two kinds of node, yet both have the id "
                f"{min(shared)!r:.40}. Pass ",
                *(Option("bipartite", True), " if these are different nodes, or "),
                *(Option("one_kind", True), " if they are the same"),
            )

    def _ids_matter(self, repeats: str | None) -> bool:
        """Whether the graph may depend on the ids. Rows that add up need a repeated one."""
        ids = _given_ids(self.columns.get("id", []))
        return len(ids) > (len(ids.unique()) if repeats == "sum" else 0)

    def to_arrow(self) -> pa.Table:
        """The table of a file, whose columns are all Arrow arrays."""
        roles = [role for role in ROLES if role in self.columns]
        return pa.Table.from_arrays([self.columns[role] for role in roles], roles)


def choose_roles(
    names: Sequence[Any], asked: ColumnNames, stream: bool, *, needs_ends: bool = True
) -> dict[str, Any]:
    """The column for each role. Only a stream reads times, and only deletes by id need no ends.

    >>> choose_roles(["Time", "to", "from", "note"], ColumnNames(), stream=True)
    {'source': 'from', 'target': 'to', 'time': 'Time'}
    """
    numbered = {str(place + 1): name for place, name in enumerate(names)}
    for name in names:
        numbered.pop(str(name), None)
    source, target, weight, time, id = (
        numbered.get(name, name)
        for name in (asked.source, asked.target, asked.weight, asked.time, asked.id)
    )
    named = [find_column(names, name, required=False) for name in (source, target, weight) if name]
    spare = {plain_name(name): name for name in reversed(names) if name not in named}

    roles = {"time": spare.get("time", spare.get("timestamp")), "id": None, "op": spare.get("op")}
    if time is not None:
        roles["time"] = find_column(names, time)
    if id is not None and id is not False:
        roles["id"] = find_column(names, id)
    elif id is None and roles["op"] is not None:
        roles["id"] = spare.get("id")
    others = [name for name in names if name in named or name not in roles.values()]
    if needs_ends or others or roles["id"] is None:
        chosen = find_columns(others, source, target, weight, shown=names)
        roles = dict(zip(("source", "target", "weight"), chosen, strict=True)) | roles
        if stream and id is None and spare.get("id") not in chosen:
            roles["id"] = spare.get("id")  # for `refuse_unasked_ids`
        if asked.weight == "weight" and roles["weight"] is None:
            hint_at_weight(name for name in others if name not in chosen)
    if not stream:
        del roles["time"]
    return {role: name for role, name in roles.items() if name is not None}


def describe_roles(names: Sequence[Any], roles: dict[str, Any]) -> list[str]:
    used = ", ".join(f"{role}={name}" for role, name in roles.items())
    unused = [str(name) for name in names if name and name not in roles.values()]
    notes = [used] if used else []
    if "weight" not in roles:
        notes.append("no weights")
    if unused:
        notes.append(f"not used: {', '.join(unused[:6])}{', …' * (len(unused) > 6)}")
    return notes


def operation(name: object) -> int | None:
    """The code of a value of the op column, or None if it has none."""
    key = name.casefold() if isinstance(name, str) else name
    return _OPERATIONS.get(key) if isinstance(key, str | bool | None) else None


def missing_ends(op: Any, has_source: Any, has_target: Any, has_id: Any) -> dict[str, Any]:
    """Each fault, with the rows that have it. A delete by id needs no end, and of a node one.

    The arguments are arrays, or the values of one row.
    """
    by_id, whole_node = (op == DELETE) & has_id, op == DELETE_NODE
    return {
        "the source is missing": (has_source | by_id | (whole_node & has_target)) ^ True,
        "the target is missing": (has_target | by_id | whole_node) ^ True,
    }


def _nodes(values: Any, name: str) -> Column:
    ids = id_column(values, name)
    try:
        if isinstance(ids, list) and ids and type(ids[0]) is str:
            "".join(ids).encode()
    except (TypeError, UnicodeEncodeError):  # Arrow cannot hold a file name that is not UTF-8
        return ids
    return compact(ids)


def _distinct(column: Any) -> list[Any]:
    values = unwrap(column, "op")
    if isinstance(values, list):
        return list(
            {value if isinstance(value, str | bool) else str(value) for value in _present(values)}
        )
    values = from_numpy(values) if isinstance(values, np.ndarray) else values
    return [] if pa.types.is_nested(values.type) else list(values.unique().to_pylist())


def _present(values: list[Any]) -> list[Any]:
    """Without None, and without the NaN and NA that pandas leaves where text is missing."""
    values = [value.item() if isinstance(value, np.generic) else value for value in values]
    return [value for value in values if value is not None and (value == value) is True]


def _given_ids(column: Any) -> pa.Array:
    """The edge ids that are neither null nor empty."""
    ids = unwrap(column, "id")
    if isinstance(ids, list):
        ids = _present(ids)
    ids = column_to_arrow(ids)
    if pa.types.is_nested(ids.type):
        return pa.nulls(0)
    if is_text(ids.type):
        import pyarrow.compute as pc

        return ids.filter(pc.not_equal(ids, text_scalar("")))
    return ids.drop_null() if ids.null_count else ids
