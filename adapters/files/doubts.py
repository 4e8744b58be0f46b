"""Delimited text that could mean something other than an edge a line, ends first."""

import re
from collections import Counter
from dataclasses import replace
from itertools import chain, pairwise
from typing import Any

from warmcut.adapters.columns import unwrap
from warmcut.adapters.files.cells import is_number
from warmcut.adapters.files.contents import unread
from warmcut.adapters.files.dialect import Dialect
from warmcut.adapters.files.options import FileOptions
from warmcut.core.base.errors import InputError, Option

_UNIX_TIME = re.compile(r"(?:[6-9]\d{8}|[12]\d{9})(?:\d{3})?(?:\.\d+)?")  # 1989 to 2065, s or ms
_MANY_ROWS = 20  # in fewer, numbers fall into a pattern by chance


def refuse_other_shapes(dialect: Dialect, data: bytes) -> None:
    """Refuse a matrix or an adjacency list, whose first two columns would pass for edges."""
    edges = "; if each line is one edge, pass ", Option("format", "csv")
    if _is_matrix(dialect):
        raise InputError("it is a matrix, it seems: pass ", Option("format", "matrix"), *edges)
    if _is_metis(dialect.sample, data):
        raise unread("METIS")
    if _lists_neighbours(dialect):
        seconds = [row[1] for row in dialect.sample if row[2:]]
        others = {cell for row in dialect.sample for cell in (row[0], *row[2:])}
        sif = len({*seconds}) < len(seconds) and others.isdisjoint(seconds)
        name = "SIF with several targets on a line" if sif else "an adjacency list"
        raise InputError(unread(name), *edges)


def refuse_first_row(dialect: Dialect, source: Any, target: Any) -> None:
    """Refuse a first row of integers that may be pandas' header, or count the rows below it."""
    row, below = [cell for cell in dialect.sample[0] if cell], len(source) - 1
    if not all(map(str.isdecimal, row)) or below < 2 or dialect.options.source == "2":
        return
    numbers, ends, meaning = [*map(int, row)], (source[1:], target[1:]), None
    if numbers == [*range(len(row))] and dialect.start == 0:
        twice = [x for x, count in Counter(map(tuple, dialect.sample)).items() if count > 1]
        signs = len(row) > 2, twice == [tuple(row)] or not any(0 in each for each in ends)
        if all(signs) if dialect.delimiter == " " else any(signs):  # pandas seldom writes blanks
            meaning = "the numbered header that pandas writes"
    elif len(row) < 4:  # n m, m n, or rows columns m; an edge may be listed from both ends
        other = numbers[::-1] if len(row) == 2 else [max(numbers[:2]), numbers[2]]
        for nodes in (n for n, m in (numbers[:2], other) if below in (m, 2 * m)):
            ids = {*chain(*(unwrap(each, "id").tolist() for each in ends))}
            if nodes == len(ids) or all(isinstance(node, str) or node <= nodes for node in ids):
                meaning = "the counts of nodes and edges"
    if meaning:
        advice = Option("header", True), " to skip it, or ", Option("header", False)
        raise InputError(f"the first line, {' '.join(row)}, may be {meaning}. Pass ", *advice)


def by_position(dialect: Dialect, options: FileOptions) -> FileOptions:
    """Unnamed columns are source, target, weight and time, unless they look odd."""
    index = dialect.names[0] == ""  # pandas' own
    names, rows = dialect.names[index:], [row[index:] + [""] * 4 for row in dialect.sample]
    columns = [[row[place] for row in rows] for place in range(4)]
    width = min(max(len(row) - row.count("") for row in rows), len(names))
    weighty = [2 * sum(map(is_number, cells)) >= sum(map(bool, cells)) > 0 for cells in columns]
    timed = [all(map(_UNIX_TIME.fullmatch, cells)) for cells in columns]
    if all(cell.startswith("(") and ")" not in cell for cell in columns[0]):
        raise InputError(f"the id {rows[0][0]!r} is part of a tuple; remove or quote the brackets")
    if options.source is None and options.target is None and width > 2:
        why, place = _other_ends(columns[:3], timed[0] and not timed[1])
        ends: list[object] = [Option("source", names[place]), " ", Option("target", names[2])]
        if why:
            if width > 3 and weighty[3] and not timed[3]:
                ends += " ", Option("weight", names[3])
            raise InputError(f"{why}. Pass ", *ends, ", or else the numbers of the true ends")
        if width > 4:
            ends = [Option("source", ...), " and ", Option("target", ...)]
            raise InputError(f"it has {width} columns and no header. Number the ends with ", *ends)
    source, target = options.source or names[0], options.target or names[1]
    weight, time, usual = options.weight, options.time, {source, target} == {*names[:2]}
    if weight == "weight" and usual and width > 2 and weighty[2] and time != names[2]:
        if timed[2]:
            raise InputError(
                f"column {names[2]} has no name and looks like a time ({rows[0][2]}). Pass ",
                *(Option("time", names[2]), " if it is one, or "),
                *(Option("weight", names[2]), " if it is the weight"),
            )
        weight = names[2]
    if time is None and usual and width == 4 and timed[3]:
        time = names[3]
    return replace(options, source=source, target=target, weight=weight, time=time)


def _other_ends(columns: list[list[str]], time_first: bool) -> tuple[str | None, int]:
    """Why the third column may be the target, and which column is then the source."""
    first, second, third = columns
    one, two, three = ({*cells} - {""} for cells in columns)
    kinds = [{*map(_kind, cells)} for cells in (one, two, three)]
    words, many = kinds[2] == {"word"}, len(first) >= _MANY_ROWS
    if time_first or (words and len(two & three) > max(len(one & two), len(one & three))):
        return "column 1 may be a time, or count the rows", 1
    if kinds[0] == {"integer"} and kinds[1] == kinds[2] and len(three) > 1:
        steps = {int(b) - int(a) for a, b in pairwise(filter(None, first))} or {0}
        rises = min(steps) > 0 if many else steps == {1} and len(first) > 2
        path = second[:-1] == first[1:] and third[:-1] != second[1:]  # 1 2, 2 3, 3 4, with weights
        if rises and not path:
            return "column 1 may only count the rows", 1
    # A relation has few values of its own, and stands between columns that share theirs.
    linked = len(one & three) > len(one & two)
    own = kinds[1] == {"word"} and not two & (one | three) and len(two) <= len(three)
    named = own and (words or linked or len(two) < len(second))
    numbered = linked and many and 4 * len(two) <= len(three)
    arrows = not re.search(r"\w", "".join(two))
    if arrows or (kinds[0] & kinds[2] and (named or numbered or (linked and words))):
        return "column 2 may be a relation between columns 1 and 3", 0
    return None, 0


def _kind(cell: str) -> str:
    return "integer" if cell.isdecimal() else "number" if is_number(cell) else "word"


def _is_matrix(dialect: Dialect) -> bool:
    rows, names = dialect.sample, dialect.names
    if not any(row[-1] for row in rows):  # a trailing delimiter
        rows, names = [row[:-1] or [""] for row in rows], names[:-1]
    if len(rows) == len(names) + 1 > 5 and len({*rows[0]}) == len(names):
        rows = rows[1:]  # numbers name its columns
    size, firsts = len(rows), [row[0] for row in rows]
    if dialect.named and size > 1 and firsts in (names[:size], names[1 : size + 1]):
        return True
    if size < 3 or len(names) < size or (len(names) > size + 1 and size < _MANY_ROWS):
        return False
    cells = [row[-size:] for row in rows]
    if not all(len(row) == size for row in cells) or not all(map(is_number, chain(*cells))):
        return False
    symmetric = cells == [list(column) for column in zip(*cells, strict=True)]
    hollow = not any(row[place].strip("0.,e+") for place, row in enumerate(cells))
    return size > 4 or symmetric or hollow or {*chain(*cells)} == {"0", "1"}


def _is_metis(sample: list[list[str]], data: bytes) -> bool:
    """`n m [format]`, and n lines that list each edge twice."""
    first, widths = sample[0], {*map(len, sample[1:])}
    if not (2 <= len(first) <= 4 and all(map(str.isdecimal, first))):
        return False
    nodes, edges, form, weights = [*map(int, first), *[0, 1][len(first) - 2 :]]
    expected = 2 * edges * (1 + form % 10) + nodes * (weights * (form // 10 % 10) + form // 100)
    fits = len(widths) > 1 or expected == nodes * sum(widths)
    if not fits or {*str(form)} - {"0", "1"} or data.count(b"\n") <= nodes:
        return False
    lines = [line.split() for line in re.findall(rb"(?m)^[ \t]*\d.*", data)[1 : nodes + 2]]
    if len(lines) > nodes or sum(map(len, lines)) != expected:
        return False
    # Lines of two may be n edges below their counts, unless they list each other, as in a ring.
    pairs = {(b"%d" % node, end) for node, line in enumerate(lines, 1) for end in line}
    return widths != {2} or form > 0 or pairs == {(v, u) for u, v in pairs if u != v}


def _lists_neighbours(dialect: Dialect) -> bool:
    """`1<tab>2,3`, `1: 2 3`, or `1 2 3 4` in lines that differ in length or list each other."""
    rows = dialect.sample
    if max(map(len, rows)) > 3:  # a spreadsheet fills up short rows
        rows = [[cell for cell in row if cell] for row in rows]
    sources = {row[0] for row in rows}
    lists = [row[1] for row in rows if len(row) == 2 and row[1] not in sources]
    packed = {*re.findall(r"[^\s,;\[\]']+", " ".join(x for x in lists if re.search("[ ,;]", x)))}
    known = all(map(str.isdecimal, sources | packed)) or 2 * len(sources & packed) >= len(packed)
    if packed and known and len(sources) == len(rows) > 1:
        return True
    if dialect.named or len(rows) < 2:
        return False
    if all(re.search(r":($| )", source) for source in sources):
        return True
    pairs = {(row[0], cell) for row in rows for cell in row[1:]}
    if len(pairs) > 2 * len(rows) and pairs == {pair[::-1] for pair in pairs}:
        return True
    # A first line of counts is no sign, nor is an odd line among many: errors name those.
    widths, few = [*map(len, rows)], len(rows) <= _MANY_ROWS
    if rows[0][0].isdecimal() and (not few or rows[0][2:] in ([], [str(len(rows) - 1)])):
        widths = widths[widths.count(widths[0]) == 1 :]
    usual, alike = Counter(reversed(widths)).most_common(1)[0]
    short = few and min(widths) < max(usual, widths[0])
    surplus = {_kind(cell) for row in rows for cell in row[2:] if cell}
    ragged = short or len(widths) - alike >= max(2, len(rows) / 10)
    return ragged and bool(surplus) and surplus <= {*map(_kind, sources)}
