"""A file of nodes' attributes: a table with a row for each node, or a bare matrix."""

import io
import os
import re
from pathlib import Path
from typing import Any, ClassVar
from zipfile import BadZipFile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from warmcut.adapters.attributes import Attributes, from_columns, from_table, key_column
from warmcut.adapters.columns import RowError, unwrap
from warmcut.adapters.files.body import Body
from warmcut.adapters.files.cells import parse_ends, parse_numbers
from warmcut.adapters.files.contents import as_lines, find_format, read_bytes
from warmcut.adapters.files.dialect import find_dialect
from warmcut.adapters.files.options import FileOptions
from warmcut.adapters.files.read import naming
from warmcut.adapters.files.records import as_columns, decode_json
from warmcut.core.base.errors import InputError

# A heading for the nodes, or pandas' names for unnamed columns.
_HEADER = rb'(?i)"?(?:node|id|node_id|)"?[,;\t|]|[^,;\t|\n]*([,;\t|])0\1(?:1)\1(?:2)\b'
_NUMBERED = rb"0([,;\t|])1\1(?:2)\b"
_FRACTION = r"^[+-]?\d*\.\d*[1-9]\d*(?:[eE][+-]?\d+)?$"


class _TableOptions(FileOptions):
    ROWS: ClassVar = "attributes"
    ENDS: ClassVar = "node", "value"
    HEADER_ADVICE: ClassVar = ("Head the first column node",)
    COMMENT_ADVICE: ClassVar = ("Quote the id, or remove the line",)


def read_file(path: str | os.PathLike[str]) -> Attributes:
    """CSV and its kin, Parquet, Arrow or JSON; or a matrix as .npy, SciPy's .npz or .mtx."""
    with naming(path):
        if not os.path.exists(path):
            raise InputError("there is no such file; only NetworkX and igraph take a name")
        data = read_bytes(Path(path))
        if data.startswith((b"\x93NUMPY", b"PK\x03\x04")) and Path(path).suffix != ".xlsx":
            return _matrix(np.load if data[0] == 0x93 else sparse.load_npz, data)
        kind = find_format(Path(path), data)
        if kind == "mtx":
            from scipy.io import mmread

            return _matrix(mmread, data)
        if kind in ("parquet", "arrow"):
            return from_table(_table(data, kind))._replace(as_text=True)
        if kind not in ("csv", "json"):
            raise InputError(f"attributes are not read from {kind}; save them as CSV or Parquet")
        read = _delimited if kind == "csv" else _json
        return read(as_lines(data, "utf-8"))._replace(as_text=True)


def _matrix(load: Any, data: bytes) -> Attributes:
    try:
        rows = load(io.BytesIO(data))
    except (ValueError, KeyError, EOFError, BadZipFile) as error:
        raise InputError(f"it holds no matrix as NumPy or SciPy saves one: {error}") from None
    return from_columns(None, {"": rows})


def _table(data: bytes, kind: str) -> pa.Table:
    import pyarrow.parquet as pq

    if kind == "parquet":
        table = pq.ParquetFile(pa.BufferReader(data)).read()
    else:
        is_file = data.startswith(b"ARROW1")
        table = (pa.ipc.open_file if is_file else pa.ipc.open_stream)(data).read_all()
        table.validate(full=True)
    # pandas saves its index as a column, unless it is a range.
    names, index = table.column_names, (table.schema.pandas_metadata or {}).get("index_columns")
    if not index:
        return table
    if key_column(names) is not None:
        return table.drop_columns([name for name in names if name.startswith("__index_level_")])
    if isinstance(first := index[0], str):
        return table.rename_columns({first: "node"})
    return table.append_column("node", [np.arange(first["start"], first["stop"], first["step"])])


def _json(data: bytes) -> Attributes:
    """Records with a field `node` or `id`, or one object from node to vector."""
    document = decode_json(data)
    if isinstance(document, dict):
        return from_columns(list(document), {"": list(document.values())})
    if not isinstance(document, list) or not all(isinstance(each, dict) for each in document):
        raise InputError("it must hold an object for each node")
    columns = {name: list(cells) for name, cells in as_columns(document).items()}
    if (key := key_column(list(columns))) is None:
        raise InputError("its records need a field node or id")
    return from_columns(columns.pop(key), columns)


def _delimited(data: bytes) -> Attributes:
    """The nodes are the column `node` or `id`, or else the first."""
    has_header = re.match(_HEADER, data) and True
    dialect = find_dialect(data, _TableOptions(header=has_header))
    names = dialect.names
    key = names.index(key_column(names) or names[0])
    # A column without a name is pandas' or R's count of the rows, or follows a last delimiter.
    others = {f"{at} {name}": at for at, name in enumerate(names) if at != key and name}
    places = {"source": key, "target": key, **others}
    body = Body(dialect, places, data, dialect.start, data.count(b"\n", 0, dialect.start) + 1)
    cells = body.parse()
    fractions = pc.match_substring_regex(cells["source"].cast(pa.string()), _FRACTION)
    if not key_column(names) and (re.match(_NUMBERED, data) or pc.any(fractions).as_py()):
        raise InputError("its first column seems to hold no nodes. Add one, and head it node")
    try:
        nodes = parse_ends(cells["source"], cells["source"], _TableOptions.ENDS)[0]
        columns = {name.partition(" ")[2]: _numbers(cells[name]) for name in others}
    except RowError as error:
        raise InputError(f"{body.locate(error.row)}: ", error.problem) from None
    if len(columns) < len(others):
        raise InputError("it has two columns of one name")
    return from_columns(unwrap(nodes, "node"), columns)


def _numbers(cells: pa.ChunkedArray) -> Any:
    numbers = parse_numbers(cells, None)
    if not isinstance(numbers, list):
        return numbers
    try:
        return cells.cast(pa.bool_())
    except pa.ArrowInvalid:
        return numbers  # with the cell that is no number, for the check to name
