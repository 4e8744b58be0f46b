"""CSV and its kin, as people save them."""

import re
from dataclasses import replace

from warmcut.adapters.columns import RowError
from warmcut.adapters.edges import EdgeTable, choose_roles, describe_roles
from warmcut.adapters.files.body import Body
from warmcut.adapters.files.cells import blank_to_null, parse_ends, parse_numbers, refuse_thousands
from warmcut.adapters.files.dialect import find_dialect
from warmcut.adapters.files.doubts import by_position, refuse_first_row, refuse_other_shapes
from warmcut.adapters.files.options import FileOptions
from warmcut.adapters.headers import hint_at_weight, known_ends
from warmcut.core.base.errors import InputError
from warmcut.core.base.memory import require_room

_ATTRIBUTES = re.compile(rb"(?:#.*\n)*[^\s{,]+([ ,\t])[^\s{,]+\1\{.*\}\n")
_REMARK = re.compile(rb"(?m)^(\d+[ \t,;]+\d+(?:[ \t,;]+[\d.]+)*) +# .*")  # after a row of numbers


def read_delimited(data: bytes, options: FileOptions, stream: bool) -> EdgeTable:
    if attributes := _ATTRIBUTES.match(data):
        data = _flatten_attributes(data, attributes[1], options.weight)
        options = replace(
            options, source=options.source or "1", weight=options.weight and "3", header=False
        )
    if b"#" in data and b" # " in data:
        data = _REMARK.sub(rb"\1", data)
    delimiter = options.delimiter or "::" * bool(re.match(rb"\w+(?:::[\w.]+)+\n", data))
    if len(delimiter.encode()) > 1:  # parsers take one byte
        data = data.replace(delimiter.encode(), b"\x01")
        options = replace(options, delimiter="\x01")
    dialect = find_dialect(data, options)
    names = dialect.names
    unexplained = options.format is None and options.source is None and options.target is None
    if unexplained and options.ROWS == "edges" and not known_ends(names):
        refuse_other_shapes(dialect, data)
    if not dialect.named:
        options = by_position(dialect, options)
    roles = choose_roles(names, options, stream)
    sampled = data[dialect.start : dialect.start + (1 << 16)]
    require_room(0, len(data) * sampled.count(b"\n") // max(len(sampled), 1))
    places = {role: names.index(name) for role, name in roles.items()}
    body = Body(dialect, places, data, dialect.start, data.count(b"\n", 0, dialect.start) + 1)
    cells = body.parse()

    columns = {role: blank_to_null(cells[role]) for role in roles.keys() & {"time", "id", "op"}}
    try:
        columns["source"], columns["target"] = parse_ends(
            cells["source"], cells["target"], options.ENDS
        )
        if options.header is None and not dialect.skipped["header"] and options.ROWS == "edges":
            refuse_first_row(dialect, columns["source"], columns["target"])
        if "weight" in roles:
            if options.decimal is None:
                refuse_thousands(cells["weight"])
            columns["weight"] = parse_numbers(cells["weight"], options.decimal)
    except RowError as error:
        raise InputError(f"{body.locate(error.row)}: ", error.problem) from None
    kinds = {options.ROWS[:-1]: len(cells), **dialect.skipped}
    counts = ", ".join(f"{count:,} {kind}{'s' * (count != 1)}" for kind, count in kinds.items())
    notes = [*describe_roles(names, roles), f"lines: {counts}"]
    return EdgeTable(columns, _declared_types(data, roles), notes, body.locate, roles)


def _flatten_attributes(data: bytes, gap: bytes, weight: str | None) -> bytes:
    """`u v {'weight': 2}`, which NetworkX writes by default, as three columns."""
    key = re.escape(repr(weight).encode())
    data, found = re.subn(
        rb"%b\{.*%b: (?:np\.\w+\()?([^,)}\n]+).*\}" % (gap, key), gap + rb"\1", data
    )
    if not found and weight not in (None, "weight"):
        raise InputError(f"no edge has the attribute {weight!r}")
    if weight and not found:
        hint_at_weight(re.findall(r"'([^']*)': ", data[: 1 << 12].decode(errors="replace")))
    return re.sub(rb"%b\{.*\}" % gap, gap + b"1", data)


def _declared_types(data: bytes, roles: dict[str, str]) -> tuple[str, str] | None:
    """KONECT marks a bipartite file with `% bip`; Neo4j names id spaces, as in `:END_ID(Film)`."""
    if re.match(rb"% ?bip\b", data):
        return "source", "target"
    start, end = (re.search(r"_ID\((.+)\)", roles[role]) for role in ("source", "target"))
    return (start[1], end[1]) if start and end and start[1] != end[1] else None
