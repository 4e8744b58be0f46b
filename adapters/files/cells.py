"""Cells of text as ids and as numbers."""

import re
from collections.abc import Callable
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from warmcut.adapters.arrow import first_true, to_numpy
from warmcut.adapters.columns import RowError
from warmcut.core.base.arrays import Offsets
from warmcut.core.base.errors import Option
from warmcut.core.base.threads import over_blocks

# Thousands may be parted by the other sign, a space of any width or an apostrophe.
_NUMBER = {
    point: rf"[+-]?(?:\d+|[1-9]\d?\d?(?:[{other}\pZ'’]\d\d\d)+)?(?:[{point}]\d*)?(?:[eE][+-]?\d+)?"
    for point, other in (".,", ",.")
}
# Integers that are held as floats: as pandas and numpy.savetxt write them, and as R does.
_INTEGER, _POWER = r"-?(?:0|[1-9]\d{0,14})", r"e\+(?:0\d|1[0-4])"
_WHOLE_FLOATS = rf"{_INTEGER}\.0+|-?\d\.\d{{15,}}{_POWER}", rf"{_INTEGER}|[1-9]{_POWER}"
ERROR_CELL = r"#(?:N/A|[A-Z]+[!?]|DIV/0!)"  # what a formula that fails leaves
_ANY_NUMBER = re.compile(r"[+-]?[.,]?\d+(?:[.,]\d+)*\.?(?:[eE][+-]?\d+)?")


def is_number(cell: str) -> bool:
    return bool(_ANY_NUMBER.fullmatch(cell))


def parse_ids(cells: pa.ChunkedArray, name: str) -> Any:
    """Integers if every cell is one as Python would print it, so that 007 stays text."""
    if (integers := _integers(cells)) is not None:
        return integers
    cells = _by_chunks(pc.utf8_trim_whitespace, cells)
    if (integers := _integers(cells)) is not None:
        return integers
    lengths = to_numpy(pc.binary_length(cells))
    if not lengths.all():
        raise RowError(int(lengths.argmin()), f"the {name} is missing")
    return cells


def parse_ends(
    source: pa.ChunkedArray, target: pa.ChunkedArray, names: tuple[str, str]
) -> list[Any]:
    """Both id columns. A column of 7.0 and the like holds integers, unless the other is text."""
    ends = [parse_ids(source, names[0]), parse_ids(target, names[1])]
    whole = [ids if isinstance(ids, np.ndarray) else _whole_floats(ids) for ids in ends]
    if all(ids is not None for ids in whole):
        return whole
    for ids in ends:
        if not isinstance(ids, np.ndarray) and any(b"+" in _text(c).tobytes() for c in ids.chunks):
            _refuse_rounded(ids)
    return ends


def has_blanks(cells: pa.ChunkedArray) -> bool:
    """Whether some cell is empty or begins with a space, as those of a blank row do."""

    def blank(chunk: pa.Array) -> bool:
        bounds = _bounds(chunk)
        return bool((bounds[1:] == bounds[:-1]).any() or _text(chunk)[bounds[:-1]].min() <= 32)

    return any(map(blank, filter(len, cells.chunks)))


def parse_numbers(cells: pa.ChunkedArray, decimal: str | None) -> Any:
    """Floats, with a null for an empty cell. The decimal sign is the one that all cells fit."""
    if decimal != ",":
        try:
            return _by_chunks(lambda chunk: chunk.cast(pa.float64()), cells)
        except pa.ArrowInvalid:
            pass
    cells = blank_to_null(cells)
    present = to_numpy(cells.is_valid())
    has_digit = _matches(cells, r"[^eE]*\d.*")
    signs = [decimal] if decimal else [".", ","]
    misfits = {sign: present & ~(has_digit & _matches(cells, _NUMBER[sign])) for sign in signs}
    fitting = [sign for sign in signs if not misfits[sign].any()]
    if not fitting:
        row = max(int(misfit.argmax()) for misfit in misfits.values())
        values: list[Any] = [1.0] * len(cells)
        values[row] = cells[row].as_py()  # the check of the weights then names its edge
        return values
    if len(fitting) == 2 and (doubtful := _matches(cells, ".*,.*")).any():
        raise _doubt("comma", cells, int(doubtful.argmax()))
    bare = pc.replace_substring_regex(cells, rf"[^\d{fitting[0]}eE+-]", "")
    return pc.replace_substring(bare, ",", ".").cast(pa.float64())


def refuse_thousands(cells: pa.ChunkedArray) -> None:
    """1.250 beside 980 is as likely to be 1250."""
    if not any(ord(".") in _text(chunk) for chunk in filter(len, cells.chunks)):
        return
    grouped = r" *[1-9]\d?\d?(?:\.\d\d\d)+ *"
    if all(_matches(some, rf"{grouped}|[ \d]*").all() for some in (cells[:100], cells)):
        pointed = _matches(cells, grouped)
        if pointed.any() and not pointed.all():
            raise _doubt("point", cells, int(pointed.argmax()))


def blank_to_null(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    cells = pc.utf8_trim_whitespace(cells)
    return pc.if_else(pc.binary_length(cells).cast(pa.bool_()), cells, pa.nulls(1, cells.type)[0])


def _doubt(sign: str, cells: pa.ChunkedArray, row: int) -> RowError:
    problem = f"the {sign} in {cells[row].as_py()!r} may mark decimals or thousands"
    return RowError(
        row, f"{problem}; pass ", Option("decimal", ","), " or ", Option("decimal", ".")
    )


def _whole_floats(cells: pa.ChunkedArray) -> Any:
    forms = (form for form in _WHOLE_FLOATS if _matches(cells[:100], form).all())
    if not any(_matches(cells, form).all() for form in forms):
        return None
    values = to_numpy(cells.cast(pa.float64()))
    return values.astype(np.int64) if (values % 1 == 0).all() else None


def _refuse_rounded(ids: pa.ChunkedArray) -> None:
    rounded = pc.match_substring_regex(ids, r"^\d[.,]\d+[eE]\+\d+$")
    if pc.any(rounded).as_py():
        row = first_true(rounded)
        problem = f"the id {ids[row].as_py()} was rounded, as spreadsheets do to long numbers"
        raise RowError(row, f"{problem}, so ids may have merged; export them as text")


def _matches(cells: pa.ChunkedArray, pattern: str) -> Any:
    found = _by_chunks(lambda chunk: pc.match_substring_regex(chunk, f"^(?:{pattern})$"), cells)
    return to_numpy(pc.and_kleene(found, cells.is_valid()))


def _by_chunks(convert: Callable[[pa.Array], pa.Array], cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Convert the chunks in parallel, which pyarrow's functions do not."""
    chunks = cells.chunks or [pa.nulls(0, cells.type)]

    def block(first: int, last: int) -> list[pa.Array]:
        return [convert(chunk) for chunk in chunks[first:last]]

    return pa.chunked_array(chain(*over_blocks(block, len(chunks), len(cells))))


def _integers(cells: pa.ChunkedArray) -> Any:
    def convert(chunk: pa.Array) -> pa.Array:
        chunk[:16].cast(pa.int64())  # a cast that fails still goes through every cell, slowly
        integers = chunk.cast(pa.int64())
        if len(chunk) and _has_padding(chunk):
            raise pa.ArrowInvalid("an integer with padding is a name")
        return integers

    try:
        return np.concatenate([to_numpy(chunk) for chunk in _by_chunks(convert, cells).chunks])
    except pa.ArrowInvalid:
        return None


def _has_padding(chunk: pa.Array) -> bool:
    """Whether some integer is written with a plus sign or a leading zero."""
    bounds, text = _bounds(chunk), _text(chunk)
    odd = np.flatnonzero(text[bounds[:-1]] <= ord("0"))  # "+", "-" or "0"
    first, length = bounds[odd], bounds[odd + 1] - bounds[odd]
    negative = text[first] == ord("-")
    return bool(((text[first + negative] <= ord("0")) & (length > 1)).any())


def _bounds(chunk: pa.Array) -> Offsets:
    """Where each cell of a `large_string` array begins in its `_text`, and where the last ends."""
    return np.frombuffer(chunk.buffers()[1], np.int64, len(chunk) + 1, 8 * chunk.offset)


def _text(chunk: pa.Array) -> NDArray[np.uint8]:
    return np.frombuffer(chunk.buffers()[2], np.uint8)
