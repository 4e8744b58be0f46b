"""Tables out: CSV, Parquet, Arrow or JSON, by the file's extension."""

import gzip
import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from warmcut.adapters.arrow import from_strings, is_text
from warmcut.adapters.files.atomic import atomic_write
from warmcut.core.base.errors import InputError

_FORMULA = r"^'*(?:\s*[=+\-@]|[\t\r])"  # '=1 gains an apostrophe too, to stay apart from =1
_NUMBER = r"^[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?$"
_BATCH_ROWS = 1 << 16


def write_table(table: pa.Table, path: str | os.PathLike[str] | None) -> None:
    """Write a file atomically, or CSV on standard output if `path` is None or `-`."""
    if path is None or os.fspath(path) == "-":
        sys.stdout.flush()
        _write_csv(table, sys.stdout.buffer)
        sys.stdout.buffer.flush()
        return
    write = _writer(Path(path))
    with atomic_write(path) as file:
        if Path(path).suffix.lower() == ".gz":
            with gzip.GzipFile("", "wb", compresslevel=3, fileobj=file, mtime=0) as packed:
                write(table, packed)
        else:
            write(table, file)


def check_output(path: str | os.PathLike[str]) -> None:
    """Fail before the work, if its result could not be written to `path`."""
    _writer(Path(path))
    check_folder(path)


def check_folder(path: str | os.PathLike[str]) -> None:
    if not Path(path).parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {Path(path).parent}")


def _writer(path: Path) -> Callable[[pa.Table, Any], None]:
    extension = Path(path.name.lower().removesuffix(".gz")).suffix
    if extension not in WRITERS:
        known = ", ".join(filter(None, WRITERS))
        raise InputError(f"cannot write {path}: the extension must be one of {known}")
    return WRITERS[extension]


def _write_csv(table: pa.Table, file: Any, delimiter: str = ",") -> None:
    import pyarrow.csv

    columns = [_for_spreadsheets(column) for column in table.columns]
    quoted = any(
        _matching(column, f'["\r\n{delimiter}]').true_count
        for column in columns
        if is_text(column.type)
    )
    options = pyarrow.csv.WriteOptions(
        include_header=False, delimiter=delimiter, quoting_style="needed" if quoted else "none"
    )
    file.write(delimiter.join(table.column_names).encode() + b"\n")
    for batch in pa.Table.from_arrays(columns, table.column_names).to_batches(_BATCH_ROWS):
        text = pa.BufferOutputStream()
        pyarrow.csv.write_csv(batch, text, options)
        file.write(text.getvalue())


def _for_spreadsheets(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    import pyarrow.compute as pc

    if column.type in (pa.binary(), pa.large_binary()) or isinstance(column.type, pa.UuidType):
        column = pa.chunked_array([from_strings([str(value) for value in column.to_pylist()])])
    if not is_text(column.type) or not (risky := _matching(column, _FORMULA)).true_count:
        return column
    escaped = pc.utf8_replace_slice(column, 0, 0, "'")
    return pc.if_else(pc.and_not(risky, _matching(column, _NUMBER)), escaped, column)


def _matching(column: pa.ChunkedArray, pattern: str) -> pa.Array:
    import pyarrow.compute as pc

    return pc.match_substring_regex(column.combine_chunks(), pattern)


def _write_parquet(table: pa.Table, file: Any) -> None:
    import pyarrow.parquet as pq

    pq.write_table(table, file)


def _write_arrow(table: pa.Table, file: Any) -> None:
    with pa.ipc.new_file(file, table.schema) as writer:
        writer.write_table(table)


def _write_json_lines(table: pa.Table, file: Any) -> None:
    import msgspec

    for batch in table.to_batches(_BATCH_ROWS):
        file.write(msgspec.json.Encoder().encode_lines(batch.to_pylist()))


def _write_json(table: pa.Table, file: Any) -> None:
    import msgspec

    file.write(b"[")
    for place, batch in enumerate(filter(len, table.to_batches(_BATCH_ROWS))):
        file.write(b"," * (place > 0) + msgspec.json.encode(batch.to_pylist())[1:-1])
    file.write(b"]\n")


WRITERS: dict[str, Callable[[pa.Table, Any], None]] = {
    "": _write_csv,
    ".csv": _write_csv,
    ".txt": _write_csv,
    ".tsv": partial(_write_csv, delimiter="\t"),
    ".parquet": _write_parquet,
    ".arrow": _write_arrow,
    ".json": _write_json,
    ".jsonl": _write_json_lines,
}
