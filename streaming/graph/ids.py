"""Ids of any kind in one layout that kernels can hash and compare."""

from collections.abc import Hashable, Mapping, Set
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from warmcut.adapters.arrow import from_numpy, from_strings, text_scalar, to_numpy
from warmcut.adapters.columns import Column, RowError, as_list, compact
from warmcut.core.base.compiled import bare_kernel

# The forms of an id. From TEXT on, `number` is where its `length` bytes start in the text.
MISSING, INTEGER, OBJECT, TEXT, DIGITS, TYPED_TEXT, TYPED_DIGITS = range(7)
ENTRY = np.dtype([("number", np.int64), ("length", np.int32), ("form", np.int32)])

Entries = NDArray[np.void]
Bytes = NDArray[np.uint8]


class Ids(NamedTuple):
    """A column of ids. A typed node (type, id) is held as the text `type:id`."""

    entries: Entries
    text: Bytes
    objects: Mapping[int, Hashable]  # by `number`

    @classmethod
    def of(cls, column: Column, node_type: str | None = None, as_text: bool = False) -> "Ids":
        """Lay out checked ids. With `as_text` integers are spelled out, and objects are refused."""
        column = compact(column)
        plain_type = node_type is None or ":" not in node_type
        if isinstance(column, np.ndarray) and node_type is None and not as_text:
            entries = np.zeros(len(column), ENTRY)
            entries["number"], entries["form"] = column, INTEGER
            return cls(entries, np.zeros(0, np.uint8), {})
        array = from_numpy(column) if isinstance(column, np.ndarray) else column
        if plain_type and isinstance(array, pa.Array) and array.type != pa.large_binary():
            return _from_arrow(array, node_type, as_text)
        nodes = as_list(column)
        return _from_objects(
            nodes if node_type is None else [(node_type, n) for n in nodes], as_text
        )

    def take(self, rows: Any) -> "Ids":
        entries = self.entries.take(rows)
        numbers = entries["number"][entries["form"] == OBJECT].tolist() if self.objects else []
        return Ids(entries, self.text, {number: self.objects[number] for number in numbers})

    def spread(self, rows: NDArray[np.int64], count: int) -> "Ids":
        """A column of `count` ids, with these at `rows` and the others missing."""
        entries = np.zeros(count, ENTRY)
        entries[rows] = self.entries
        return self._replace(entries=entries)

    def packed(self) -> "Ids":
        """A copy whose text holds these ids alone, in order."""
        entries = self.entries.copy()
        text = np.zeros(entries["length"].sum(), np.uint8)
        _pack_text(entries, self.text, text)
        return Ids(entries, text, self.objects)

    def to_column(self) -> Column:
        """The ids as they came in: an array if they are all integers or all text."""
        forms = self.entries["form"]
        if (forms == INTEGER).all():
            return np.array(self.entries["number"])
        offsets = np.concatenate([[0], np.cumsum(self.entries["length"], dtype=np.int64)])
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(self.packed().text)]
        texts = pa.Array.from_buffers(pa.large_string(), len(forms), buffers)
        if (forms == TEXT).all():
            return texts
        parts = forms.tolist(), self.entries["number"].tolist(), texts.to_pylist()
        return compact(list(map(self._decode, *parts)))

    def to_list(self) -> list[Any]:
        return as_list(self.to_column())

    def _decode(self, form: int, number: int, text: str) -> Hashable:
        if form < TEXT:
            return number if form == INTEGER else self.objects[number]
        if form < TYPED_TEXT:
            return text if form == TEXT else int(text)
        node_type, _, name = text.partition(":")
        return node_type, name if form == TYPED_TEXT else int(name)


def as_column(nodes: Any) -> Any:
    """Some nodes as a column, also when they come as a set or as the keys of a dict."""
    return list(nodes) if isinstance(nodes, Set | Mapping) else nodes


def has_text(node: Hashable) -> bool:
    """Whether a graph that tells ids apart by their text can hold this one."""
    return _spell(node, as_text=True)[0] != OBJECT


def _from_arrow(array: pa.Array, node_type: str | None, as_text: bool) -> Ids:
    """Lay out a column of text or of integers."""
    is_integer = pa.types.is_integer(array.type)
    texts, form = array.cast(pa.large_string()), DIGITS if is_integer else TEXT
    if node_type is not None:
        import pyarrow.compute as pc

        texts = pc.binary_join_element_wise(text_scalar(node_type), texts, text_scalar(":"))
        form = TYPED_DIGITS if is_integer else TYPED_TEXT
    ids = _from_texts(texts, form)
    if form == DIGITS and not as_text:  # unsigned integers, most of which a signed one can hold
        signed = to_numpy(array).view(np.int64)
        small = signed >= 0
        ids.entries[small] = Ids.of(signed[small]).entries
    return ids


def _from_texts(texts: pa.Array, forms: Any) -> Ids:
    entries = np.zeros(len(texts), ENTRY)
    if not len(texts):
        return Ids(entries, np.zeros(0, np.uint8), {})
    _, offset_bytes, text_bytes = texts.buffers()
    offsets = np.frombuffer(offset_bytes, np.int64, len(texts) + 1, 8 * texts.offset)
    entries["number"], entries["length"] = offsets[:-1] - offsets[0], np.diff(offsets)
    entries["form"] = forms
    return Ids(entries, np.frombuffer(text_bytes, np.uint8)[offsets[0] : offsets[-1]].copy(), {})


def _from_objects(nodes: list[Any], as_text: bool) -> Ids:
    forms, texts = (
        zip(*(_spell(node, as_text) for node in nodes), strict=True) if nodes else ((), ())
    )
    ids = _from_texts(from_strings(texts), forms)
    integers = np.flatnonzero(ids.entries["form"] == INTEGER)
    ids.entries["number"][integers] = [int(nodes[row]) for row in integers]
    others = np.flatnonzero(ids.entries["form"] == OBJECT)
    if as_text and len(others):
        row = int(others[0])
        raise RowError(row, f"the id {nodes[row]!r:.60} is neither text nor an integer")
    ids.entries["number"][others] = others
    return ids._replace(objects={row: nodes[row] for row in others.tolist()})


def _spell(node: Hashable, as_text: bool) -> tuple[int, str]:
    """The form of an id, and its text if it has one. Ids that Python holds equal are one."""
    if isinstance(node, str):
        return TEXT, node
    if isinstance(node, int | np.integer) or (isinstance(node, float) and node.is_integer()):
        fits = -(2**63) <= int(node) < 2**63
        return (INTEGER, "") if fits and not as_text else (DIGITS, str(int(node)))
    if type(node) is tuple and len(node) == 2 and isinstance(node[0], str) and ":" not in node[0]:
        form, text = _spell(node[1], as_text=True)
        if form in (TEXT, DIGITS):
            return TYPED_TEXT if form == TEXT else TYPED_DIGITS, f"{node[0]}:{text}"
    return OBJECT, ""


@bare_kernel
def _pack_text(entries: Entries, text: Bytes, packed: Bytes) -> None:
    filled = 0
    for entry in entries:
        if entry["form"] >= TEXT:
            for offset in range(entry["length"]):
                packed[filled + offset] = text[entry["number"] + offset]
            entry["number"] = filled
            filled += entry["length"]
