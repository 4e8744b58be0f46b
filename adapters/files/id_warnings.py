"""Ids are taken exactly as they are written. These are the signs that a file did not mean that."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from warmcut.adapters.arrow import is_text, to_numpy
from warmcut.adapters.files.cells import ERROR_CELL
from warmcut.adapters.nodes import NodeIds
from warmcut.core.base.errors import Option

_NEARLY_ALL = 0.8


def id_warnings(ids: NodeIds) -> Iterator[str]:
    for column in ids.columns.values():
        if isinstance(column, pa.Array) and is_text(column.type):
            yield from _strays(column)
            yield from _lookalikes(column)


def _strays(ids: pa.Array) -> Iterator[str]:
    """`NULL` or `#N/A` among numbers is most likely a missing value."""
    import pyarrow.compute as pc

    numeric = to_numpy(pc.match_substring_regex(ids, r"^-?\d+$"))
    flag = Option("ignore_nodes").flag
    if errors := ids.filter(pc.match_substring_regex(ids, f"^{ERROR_CELL}$")).to_pylist():
        yield f"the id {errors[0]!r} is a spreadsheet's error; {flag} leaves a node out"
    elif _NEARLY_ALL <= numeric.mean() < 1:
        stray = ids[int(numeric.argmin())].as_py()
        yield f"nearly all ids are numbers, but {stray!r} is not; {flag} leaves a node out"


def _lookalikes(ids: pa.Array) -> Iterator[str]:
    """Ids that differ only in letter case, or in how Unicode spells them."""
    import pyarrow.compute as pc

    folded = pc.utf8_lower(pc.utf8_normalize(ids, "NFKC"))
    if folded.equals(ids):
        return
    codes = to_numpy(folded.dictionary_encode().indices)
    counts = np.bincount(codes)
    if counts.max() > 1:
        first, second = (
            ids[place].as_py() for place in np.flatnonzero(codes == counts.argmax())[:2]
        )
        yield f"{first!a} and {second!a} are different nodes, as ids are compared exactly"
