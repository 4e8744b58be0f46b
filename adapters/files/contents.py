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
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa

from warmcut.adapters.headers import known_ends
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
    "graphml": _LEAD + rb"(?s:<.*)?<graphml",
    "gexf": _LEAD + rb"(?s:<.*)?<gexf",
    "gml": _LEAD + rb"(?:(?:Creator|Version|#)[^\n]*\n\s*)*graph\s*\[",
    "pajek": _LEAD + rb"(?:[%#/][^\n]*+\s*)*\*(?i:vertices|network)",
    "json": _LEAD + rb'(?:\{\s*"|\[\s*[\[{]|\[["\d][^\n]*\]\s*\n\[)',
}
_EXTENSIONS = {f".{name}": name for name in ("parquet", "arrow", "json", "graphml", "gexf", "gml")}
_EXTENSIONS |= {".jsonl": "json", ".ndjson": "json", ".feather": "arrow"}

# These would pass for edge lists. Each has its extensions, how it begins, and what does read it.
_LGL = rb"(?:# (?:\d+\n(?:\d+(?: [\d.]+)?\n)+|\S+\n(?:[^#\d\s]\S*(?: [\d.]+)?\n)+)){2}"
_UNREAD = {
    "METIS": (".metis", rb"(?!)", "networkit.readGraph"),
    "an adjacency list": (".adjlist", rb"#.*\n# GMT .*\n#.*\n", "networkx.read_adjlist"),
    "DIMACS": (".dimacs", rb"(?:c\b.*\n|\n)*+p[ \t]+[a-z]+\s+\d+\s+\d+", "its e or a lines"),
    "UCINET DL": (".dl", rb"\s*(?i:dl[\s,]+(?:n[rcm]?[ =]+\d|format))", "igraph.Graph.Read_DL"),
    "LGL": (".lgl", _LGL, "igraph.Graph.Read_Lgl"),
    "GDF": (".gdf", rb"\s*nodedef>", "Gephi"),
    "TGF": (".tgf", rb"(?!)", "its lines below the #"),
    "SIF with several targets on a line": ("", rb"(?!)", "Cytoscape"),
    "LEDA": (".leda .gw", rb"(?:#.*\n)*LEDA\.GRAPH", "networkx.read_leda"),
    "DOT": (".dot .gv", rb"(?:/.*\n)*(?:strict )?(?:di)?graph\b.*\s*\{\s", "networkx.nx_pydot"),
    "graph6": (".g6 .s6", rb">>(?:graph|sparse)6", "networkx.read_graph6"),
    "MATLAB": (".mat", rb"MATLAB \d\.\d MAT", "scipy.io.loadmat"),
    "a Python pickle": (".pkl .pickle .gpickle", rb"\x80[\x02-\x05]", "pickle, if you trust it"),
    "a NumPy array": (".npy .npz", rb"\x93NUMPY", "numpy.load or scipy.sparse.load_npz"),
    "a spreadsheet": (".xls .xlsx .ods", rb"\xd0\xcf\x11\xe0", "its own program"),
    "an archive": (".zip .tar .tgz", rb"PK\x03\x04|(?s:.{257})ustar[\0 ]", "unzip or tar"),
}


def unread(name: str) -> InputError:
    advice = f"Get the edges from {_UNREAD[name][2]}, and save them as CSV or GraphML"
    return InputError(f"it looks like {name}, which is not read. {advice}")


def parts_of(folder: Path) -> list[Path]:
    """The files of a folder, without the markers and checksums that Spark adds."""
    paths = (path for path in sorted(folder.rglob("*")) if path.is_file() and path.stat().st_size)
    return [path for path in paths if not re.search(r"(^|/)[._]", str(path.relative_to(folder)))]


def read_bytes(path: Path) -> bytes:
    """The contents of a file, a folder of parts or standard input (`-`), decompressed."""
    if path.is_dir():
        parts = parts_of(path)
        stems = {re.sub(r"[\da-f]{8,}|(?<=-)[\da-f]{4}\b|\d+", "", part.name) for part in parts}
        if len(stems) > 1:
            raise InputError("its files are not numbered parts of one table; name one of them")
        require_memory(_COPIES * sum(part.stat().st_size for part in parts), f"reading {path}")
        texts = [read_bytes(part).removesuffix(b"\n") for part in parts]
        heads = {text[: 1 << 12].partition(b"\n")[0] for text in texts if text[:1] != b"{"}
        if sum(bool(known_ends(re.split(r"[,;|\s]", x.decode("latin1")))) for x in heads) > 1:
            raise InputError("its parts have different headers")
        return b"\n".join(texts)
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
    suffixes = {suffix.lower() for suffix in path.suffixes[-2:]}
    for name, (extensions, opening, _) in _UNREAD.items():
        if suffixes.intersection(extensions.split()) or re.match(opening, data):
            raise unread(name)
    if data.find(b"#") > 0 and _is_tgf(data):
        raise unread("TGF")
    return _EXTENSIONS.get(path.suffix.lower(), "csv")


def _is_tgf(data: bytes) -> bool:
    """A line for each node, a lone `#`, and edges between those nodes."""
    above, _, below = data.partition(b"\n#\n")
    ends = {*chain(*re.findall(rb"(?m)^(\S+)[ \t]+(\S+)", below[: below.rfind(b"\n", 0, 1 << 12)]))}
    ids = re.findall(rb"(?m)^\S+", above) if ends else []
    return len({*ids}) == len(ids) > 1 and ends <= {*ids}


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
        raise InputError(f"it has NUL bytes, so it is binary, or is not {encoding} text", *advice)
    if b"\r" in data:
        data = data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data if data.endswith(b"\n") else data.removesuffix(b"\x1a") + b"\n"


def _drain(stream: Any) -> bytes:
    """Read a stream of unknown length, stopping before it outgrows the memory."""
    contents = io.BytesIO()
    while contents.write(stream.read(_PIECE)):
        require_memory(_COPIES * contents.tell(), f"over {contents.tell():,} bytes of input")
    return contents.getvalue()
