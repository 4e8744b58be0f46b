"""A file's bytes and its format."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyarrow as pa

from warmcut.core.base.errors import InputError, Option
from warmcut.core.base.memory import require_memory

_COMPRESSION: dict[bytes, Callable[[io.BytesIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda packed: pa.CompressedInputStream(packed, "zstd"),
}
_PIECE = 1 << 26
_COPIES = 5  # of a file's text, while it is parsed

# How each format begins. What begins in no such way is delimited text.
_LEAD = rb"(?:\xef\xbb\xbf)?\s*"
_OPENINGS = {
    "parquet": rb"PAR1\x15",
    "arrow": rb"ARROW1\0|\xff\xff\xff\xff",
    "mtx": _LEAD + rb"(?i:%+\s*MatrixMarket)",
    "graphml": rb"(?s:" + _LEAD + rb"<.*graphml)",
    "gml": _LEAD + rb"(?:(?:Creator|Version|#)[^\n]*\n\s*)*graph\s*\[",
    "pajek": _LEAD + rb"(?:%[^\n]*\n\s*)*\*(?i:vertices|network)",
    "json": _LEAD + rb'(?:\{\s*"|\[\s*[\[{]|\[["\d][^\n]*\]\s*\n\[)',
}
_EXTENSIONS = {
    **{f".{name}": name for name in ("parquet", "arrow", "json", "graphml", "gml")},
    ".jsonl": "json",
    ".ndjson": "json",
    ".feather": "arrow",
}
# These would pass for edge lists, or fail with a message that misleads.
_UNREAD = {".adjlist", ".dimacs", ".dot", ".gexf", ".metis", ".npy", ".npz", ".ods", ".tar"}
_UNREAD |= {".tgz", ".xls", ".xlsx", ".zip"}


def read_bytes(path: Path) -> bytes:
    """The contents of a file or of standard input (`-`), decompressed."""
    if unread := _UNREAD.intersection(suffix.lower() for suffix in path.suffixes[-2:]):
        raise InputError(f"{unread.pop()} files are not read; export the edges as CSV or Parquet")
    if str(path) == "-":
        data = _drain(sys.stdin.buffer)
    else:
        require_memory(_COPIES * path.stat().st_size, f"reading {path}")
        data = path.read_bytes()
    for magic, unpack in _COMPRESSION.items():
        if data.startswith(magic):
            try:
                return _drain(unpack(io.BytesIO(data)))
            except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
                raise InputError(f"its compressed data is damaged or cut short: {error}") from None
    return data


def find_format(path: Path, data: bytes) -> str:
    for name, opening in _OPENINGS.items():
        if re.match(opening, data[: 1 << 14]):
            return name
    return _EXTENSIONS.get(path.suffix.lower(), "csv")


def as_lines(data: bytes, encoding: str) -> bytes:
    """The text in UTF-8, without a byte-order mark, and with a newline at each line's end."""
    examples = Option("encoding", "cp1252"), " or ", Option("encoding", "utf-16")
    advice = ". Name its encoding, as in ", *examples
    try:
        if not (data.isascii() and codecs.lookup(encoding).name == "utf-8"):
            # Files that were joined have a mark each.
            data = data.decode(encoding).removeprefix("\ufeff").replace("\n\ufeff", "\n").encode()
    except LookupError:
        raise InputError(f"there is no encoding called {encoding!r}") from None
    except UnicodeError as error:
        raise InputError(str(error), *advice) from None
    if b"\0" in data:
        raise InputError(f"it has NUL bytes, so it is damaged or is not {encoding} text", *advice)
    if b"\r" in data:
        data = data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data if data.endswith(b"\n") else data.removesuffix(b"\x1a") + b"\n"


def _drain(stream: Any) -> bytes:
    """Read a stream of unknown length, stopping before it outgrows the memory."""
    contents = io.BytesIO()
    while contents.write(stream.read(_PIECE)):
        require_memory(_COPIES * contents.tell(), f"over {contents.tell():,} bytes of input")
    return contents.getvalue()
