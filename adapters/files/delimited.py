"""CSV and its kin, as people save them."""

import re
from dataclasses import replace

from warmcut.adapters.columns import RowError
from warmcut.adapters.edges import EdgeTable, choose_roles, describe_roles
from warmcut.adapters.files.body import Body
from warmcut.adapters.files.cells import (
    blank_to_null,
    is_number,
    parse_ends,
    parse_numbers,
    refuse_thousands,
)
from warmcut.adapters.files.dialect import Dialect, find_dialect
from warmcut.adapters.files.options import FileOptions
from warmcut.core.base.errors import InputError, Option
from warmcut.core.base.memory import require_room

_UNIX_TIME = re.compile(r"(?:[6-9]\d{8}|[12]\d{9})(?:\d{3})?(?:\.\d+)?")  # 1989 to 2065, s or ms
_ATTRIBUTES = re.compile(rb"(?:#.*\n)*[^\s{,]+([ ,\t])[^\s{,]+\1\{.*\}\n")
_REMARK = re.compile(rb"(?m)^(\d+[ \t,;]+\d+(?:[ \t,;]+[\d.]+)*) +# .*")  # after a row of numbers


def read_delimited(data: bytes, options: FileOptions, stream: bool) -> EdgeTable:
    if attributes := _ATTRIBUTES.match(data):
        data = _flatten_attributes(data, attributes[1], options.weight)
        options = replace(options, weight=options.weight and "3")
    if b"#" in data and b" # " in data:
        data = _REMARK.sub(rb"\1", data)
    dialect = find_dialect(data, options)
    names = dialect.names
    if dialect.header is None and names[0] == "1":
        options = _by_position(dialect, options)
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
        if "weight" in roles:
            if dialect.delimiter == ";" and options.decimal is None:
                refuse_thousands(cells["weight"])
            columns["weight"] = parse_numbers(cells["weight"], options.decimal)
    except RowError as error:
        raise InputError(f"{body.locate(error.row)}: ", error.problem) from None
    notes = describe_roles(names, roles)
    if dialect.titles:
        notes.append(f"skipped {dialect.titles} title line{'s' * (dialect.titles > 1)}")
    return EdgeTable(columns, _declared_types(data, roles), notes, body.locate)


def _flatten_attributes(data: bytes, gap: bytes, weight: str | None) -> bytes:
    """`u v {'weight': 2}`, which NetworkX writes by default, as three columns."""
    key = re.escape(repr(weight).encode())
    data, found = re.subn(
        rb"%b\{.*%b: (?:np\.\w+\()?([^,)}\n]+).*\}" % (gap, key), gap + rb"\1", data
    )
    if not found and weight not in (None, "weight"):
        raise InputError(f"no edge has the attribute {weight!r}")
    return re.sub(rb"%b\{.*\}" % gap, gap + b"1", data)


def _by_position(dialect: Dialect, options: FileOptions) -> FileOptions:
    """Without a header the columns are source, target, weight and time, unless they look odd."""
    rows = [row + [""] * 4 for row in dialect.sample]
    first, second, third, fourth = ([row[place] for row in rows] for place in range(4))
    timed = [all(map(_UNIX_TIME.fullmatch, cells)) for cells in (first, second, third)]
    width = min(max(len(row) - row.count("") for row in rows), len(dialect.names))
    if all(cell.startswith("(") and ")" not in cell for cell in first):
        raise InputError(f"the id {first[0]!r} is part of a tuple; remove or quote the brackets")
    numeric = width > 2 and 2 * sum(map(is_number, third)) >= sum(map(bool, third)) > 0
    if options.source is None and options.target is None and width > 2:
        shared = max(len({*ids} & {*third} - {""}) for ids in (first, second))
        ids_in_third = not numeric and shared > len({*first} & {*second})
        arrows = not any(re.search(r"\w", cell) for cell in second)
        if width > 4 or ids_in_third or arrows or (timed[0] and not timed[1]):
            raise InputError(
                f"it has {width} columns and no header, and the first two may not be the ends of "
                "an edge. Give their numbers, as in ",
                *(Option("source", "1"), " and ", Option("target", "2")),
            )
    source, target = options.source or "1", options.target or "2"
    weight, time, usual = options.weight, options.time, {source, target} == {"1", "2"}
    if weight == "weight" and usual and numeric and time != "3":
        if timed[2]:
            raise InputError(
                f"column 3 has no name and looks like a time ({third[0]}). Pass ",
                *(Option("time", "3"), " if it is one, or "),
                *(Option("weight", "3"), " if it is the weight"),
            )
        weight = "3"
    if time is None and usual and width == 4 and all(map(_UNIX_TIME.fullmatch, fourth)):
        time = "4"
    return replace(options, source=source, target=target, weight=weight, time=time)


def _declared_types(data: bytes, roles: dict[str, str]) -> tuple[str, str] | None:
    """KONECT marks a bipartite file with `% bip`; Neo4j names id spaces, as in `:END_ID(Film)`."""
    if re.match(rb"% ?bip\b", data):
        return "source", "target"
    start, end = (re.search(r"_ID\((.+)\)", roles[role]) for role in ("source", "target"))
    return (start[1], end[1]) if start and end and start[1] != end[1] else None
