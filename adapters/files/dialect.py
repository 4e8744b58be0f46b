"""The dialect of a delimited file, judged from its first lines: delimiter, title and header."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain, islice, zip_longest
from typing import NamedTuple

from warmcut.adapters.files.cells import ERROR_CELL, is_number
from warmcut.adapters.files.options import FileOptions
from warmcut.adapters.headers import known_ends, paired_ends, plain_name, words
from warmcut.core.base.errors import InputError, Option

# "# note" may be a comment anywhere. "#tag" is an id, unless the ids are numbers.
# Database shells rule off their header, and count their rows at the end.
_DECORATION = rb"[ \t|+:]*---[-+|:,; \t]*|\(\d+ rows(?: affected)?\)"
_SPACED = rb"[ \t]*(?:[#%]+|//)(?:[ \t=*-][^\n]*)?|" + _DECORATION
_MARKED = rb"[ \t]*(?:[#%]|//)[^\n]*|" + _DECORATION
_COMMENTS = {None: _SPACED, True: _MARKED, False: _DECORATION}
COMMENT_MARKS = b"#", b"%", b"//", b"---", b" rows"

_SAMPLE_LINES = 200
_LONGEST_LINE = 1 << 17
_DELIMITERS = "\t;,|"
_FILLER = b' \t\f\n,;|"'


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    names: list[str]  # without a header: "1", "2", ...
    named: bool  # whether the names are more than numbers
    header: bytes | None  # a line that may come again, where files were joined
    start: int  # where the edge rows begin
    comment: bytes  # the pattern of a comment line
    options: FileOptions
    sample: list[list[str]]  # the first edge rows
    skipped: Counter[str]  # the lines that are no edges, by their kind

    @cached_property
    def _numeric(self) -> list[bool]:
        columns = zip_longest(*self.sample, fillvalue="")
        return [all(map(is_number, filter(None, cells))) for cells in columns]

    def check_comment(self, line: str, place: Callable[[], int], on_top: bool = False) -> None:
        """Refuse a comment that has the cells of an edge. `place()` is its line number."""
        cells = split(line[: _LONGEST_LINE - 1], self.delimiter)
        if self.options.comments is not None or re.fullmatch(_DECORATION, line.encode()):
            return
        fits = len(cells) > 1 and any(len(row) == len(cells) for row in self.sample)
        pairs = zip(cells[1:], self._numeric[1:], strict=False)
        fits &= all(is_number(cell) or not numeric for cell, numeric in pairs) and all(cells[:2])
        remark = self._numeric[0] and re.fullmatch(_SPACED, line.encode())
        prose = on_top and self.delimiter == " "
        if re.fullmatch(ERROR_CELL, cells[0]) or (fits and not remark and not prose):
            doubt = f"line {place()}, {line!r:.60}, may be a comment or an edge. "
            raise InputError(doubt, *self.options.COMMENT_ADVICE)


class _Line(NamedTuple):
    text: str
    start: int
    end: int


def find_dialect(data: bytes, options: FileOptions) -> Dialect:
    lines, comments = _first_lines(data, _COMMENTS[options.comments])
    delimiter, hint = options.delimiter, None
    if lines and (hint := re.fullmatch(r'"?sep=(.)"?', lines[0].text)):  # Excel's own note
        delimiter, lines = delimiter or hint[1], lines[1:]
    if not lines:
        raise InputError(f"there are no {options.ROWS} in it")
    delimiter = delimiter or _choose_delimiter([line.text for line in lines])

    marked = [line for line in lines if re.fullmatch(_MARKED, line.text.encode())]
    unmarked = [line for line in lines if line not in marked]
    numbered = [_begins_with_numbers(split(line.text, delimiter)) for line in unmarked]
    loose = any(numbered) and all(numbered[numbered.index(True) :]) and options.comments is None
    if loose:
        comments, lines = sorted(comments + marked, key=lambda line: line.start), unmarked
    rows = [split(line.text, delimiter) for line in lines]
    first = _first_row(rows, options)
    if first and _lacks_row_names(lines[first - 1 :], rows[first - 1 :]):
        first -= 1
    if _lacks_row_names(lines[first:], rows[first:]):
        rows[first].insert(0, "")
        options = replace(options, header=True)
    width = max(_usual_width(rows[first + 1 :] or rows[first:]), len(rows[first]))

    has_header = options.header
    if has_header is None:
        has_header = _is_header(rows[first], rows[first + 1 :], data, lines[first], options)
    if not rows[first + has_header :]:
        raise InputError(f"there are no {options.ROWS} in it")
    above = [line for line in comments if line.start < lines[first].start]
    skipped = Counter(header=int(has_header), title=first + bool(hint), comment=len(above))
    sample, names = rows[first + has_header :], rows[first] if has_header else None
    if names and all(map(is_number, names)) and names != [*map(str, range(len(names)))]:
        if options.format != "matrix":  # counts
            names, width = None, max(_usual_width(sample), 2)
    elif names and options.source is None:
        _refuse_shifted(names, sample)
    elif not names and (names := _commented_names(above, delimiter, width, options)):
        skipped.update(header=1, comment=-1)
        above.pop()
    named = not all(map(is_number, filter(None, names or [])))
    dialect = Dialect(
        delimiter,
        names + [""] * (width - len(names)) if names else [str(n + 1) for n in range(width)],
        named or (bool(names) and options.format == "matrix"),
        lines[first].text.encode() if has_header and named else None,
        lines[first].end if has_header else lines[first].start,
        _MARKED if loose else _COMMENTS[options.comments],
        options,
        sample,
        skipped,
    )
    for line in [] if names else above:
        dialect.check_comment(line.text, partial(data.count, b"\n", 0, line.end), on_top=True)
    return dialect


def split(line: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        line = line.replace("\t", " ").strip()
    if '"' not in line:
        return [cell.strip() for cell in line.split(delimiter) if cell or delimiter != " "] or [""]
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _first_lines(data: bytes, comment: bytes) -> tuple[list[_Line], list[_Line]]:
    """The first lines that hold something, and the comments among them."""
    stream = io.BytesIO(data)
    lines: list[_Line] = []
    comments: list[_Line] = []
    while len(lines) < _SAMPLE_LINES and (raw := stream.readline(_LONGEST_LINE)):
        if len(raw) == _LONGEST_LINE:
            raise InputError(f"it has a line of over {_LONGEST_LINE:,} bytes, so is no edge list")
        line = _Line(raw.rstrip(b"\n").decode(), stream.tell() - len(raw), stream.tell())
        if re.fullmatch(comment, raw.rstrip(_FILLER)):
            comments.append(line)
        elif raw.strip(_FILLER):
            lines.append(line)
    return lines, comments


def _choose_delimiter(lines: list[str]) -> str:
    for line in islice(lines, 20):
        for delimiter in _DELIMITERS:
            if known_ends(split(line, delimiter)):
                return delimiter
    lines = [re.sub(r'"[^"]*"', "quoted", line) for line in lines]
    body = lines[len(lines) // 2 :]
    even = len({len(line.split()) for line in body}) == 1
    if even and any(" " in line for line in body) and all(map(_parted_by_blanks, body)):
        return " "

    def evenness(delimiter: str) -> int:
        widths = [len(split(line, delimiter)) for line in lines]
        parted = [width for width in widths if width > 1]
        return max(Counter(parted).values()) if 2 * len(parted) >= len(lines) else 0

    best = max(_DELIMITERS, key=evenness)
    return best if evenness(best) else " "


def _parted_by_blanks(line: str) -> bool:
    """Whether it is so in spite of tabs among numbers (`1 2<tab>5`) or decimal commas."""
    words = line.split()
    ends, rest = words[:2], words[2:]
    if len(ends) < 2 or {*",;|"}.intersection("".join(ends)) or not all(map(is_number, rest)):
        return False
    return "\t" not in line or all(map(is_number, ends))


def _begins_with_numbers(row: list[str]) -> bool:
    return len(row) > 1 and is_number(row[0]) and is_number(row[1])


def _usual_width(rows: list[list[str]]) -> int:
    return Counter(map(len, reversed(rows))).most_common(1)[0][0]


def _first_row(rows: list[list[str]], options: FileOptions) -> int:
    """The header, or else the first edge: the first row below any title."""
    width = _usual_width(rows)
    for place, row in enumerate(rows[:20]):
        if _begins_with_numbers(row):
            break
        below = rows[place + 1 :] or [row]
        if _names_the_ends(row, options) and len(row) <= max(map(len, below)) + 1:
            # Among words, "from to" can be an edge; a title is no more than a few loose lines.
            full = [above for above in rows[:place] if sum(map(bool, above)) == len(row)]
            prose = not any("".join(above).isalpha() for above in full)
            apart = {*chain(row, *full)}.isdisjoint(chain(*below))
            certain = plain_name(row[0]) in ("source", "src") or is_number(below[0][0])
            if not full or (prose and apart) or certain:
                return place
    numeric = all(is_number(row[0]) for row in rows[len(rows) // 2 :])
    for place, row in enumerate(rows):
        filled = sum(map(bool, row))
        odd = (numeric and not is_number(row[0])) or row[0].startswith(("#", "%", "//"))
        prose = odd and len(row) != width
        if (filled > 1 and not prose) or (is_number(row[0]) and len(row) > 1):
            return place
    raise InputError(
        f"no line has two columns, for a {' and a '.join(options.ENDS)}. "
        "If the columns are parted by something unusual, pass ",
        Option("delimiter", ...),
    )


def _lacks_row_names(lines: list[_Line], rows: list[list[str]]) -> bool:
    """R's `write.table` begins each row with its name in quotes, and gives these no heading."""
    names = [row[0] for row in rows[1:] if len(row) == len(rows[0]) + 1 > 2 and row[-1]]
    quoted = all(line.text.startswith('"') for line in lines) and lines[0].text.endswith('"')
    return quoted and all(map(str.isdecimal, names)) and len({*names}) == len(rows) - 1 > 0


def _refuse_shifted(header: list[str], below: list[list[str]]) -> None:
    """Refuse a header that does not stand above columns of edges."""
    firsts = [row[0] for row in below]
    counting = firsts == [str(row + 1) for row in range(len(below))]
    if counting and all(len(row) == len(header) + 1 and row[-1] for row in below):
        raise InputError(
            "the header is one name short, and the first column may only count the rows. "
            "Give the numbers of the ends, as in ",
            *(Option("source", "2"), " and ", Option("target", "3")),
        )


def _names_the_ends(row: list[str], options: FileOptions) -> bool:
    asked = [name for name in (options.source, options.target) if name and not name.isdigit()]
    if asked:
        return {*map(plain_name, asked)} <= {*map(plain_name, row)}
    return known_ends(row) is not None


def _is_header(
    row: list[str], below: list[list[str]], data: bytes, line: _Line, options: FileOptions
) -> bool:
    if _names_the_ends(row, options) or (len(row) > 2 and not row[0] and all(row[1:])):
        return True  # the latter is what pandas writes above its index
    if len(row) > 2 and "weight" in map(plain_name, row):
        return True
    if not below:
        return False
    if row == [*map(str, range(len(row)))] and not any(is_number(cells[0]) for cells in below):
        return True  # pandas again, without its index
    if any(map(is_number, row)):
        lone_word = row[0].isalpha() and not _occurs(row[0], data, line.end)
        if lone_word and len(below) > 1 and all(map(_begins_with_numbers, below)):
            raise _unsure(line, options)  # a title such as "Friends 2024"
        return False
    columns = [[cells[place] for cells in below if cells[place:]] for place in range(len(row))]
    columns = [cells if name else [] for name, cells in zip(row, columns, strict=True)]
    if any(cells and sum(map(is_number, cells)) > 0.9 * len(cells) for cells in columns[2:]):
        return True
    repeated = data.find(b"\n%b\n" % line.text.encode(), line.start) >= 0
    if not repeated and any(_occurs(name, data, line.end) for name in row[:2] if name):
        return False
    if twin := _twin_name(row, below):
        if len(twin) > 2:
            return True
        if twin.isalnum() and _shape(twin) == _shape(below[0][0]):
            raise _unsure(line, options)  # V1, V2 above u7, i3
    for name, cells in zip(row[:2], columns, strict=False):
        shapes = set(map(_shape, cells))
        if shapes and all(digits for _, digits in shapes):
            return _shape(name) not in shapes
    raise _unsure(line, options)


def _unsure(line: _Line, options: FileOptions) -> InputError:
    doubt = (
        f"cannot tell whether the line {line.text!r:.80} names the columns or is a row of data. "
    )
    return InputError(doubt, *options.HEADER_ADVICE)


def _occurs(name: str, data: bytes, start: int) -> bool:
    """Whether `name` is a whole cell further on. A pattern that begins with it is found fast."""
    word, other = re.escape(name.encode()), rb'[^\n\t ,;|"]'
    return bool(re.compile(rb"%b(?<!%b%b)(?!%b)" % (word, other, word, other)).search(data, start))


def _twin_name(row: list[str], below: list[list[str]]) -> str | None:
    """The first of `name1, name2` or `column_0, column_1`, unless the ids below look so too."""
    from_zero = row[0].endswith("0") and row[1:2] == [row[0][:-1] + "1"]
    one, other = paired_ends(row) or (row[:2] if from_zero else ("", ""))
    stem = {*words(one)} & {*words(other)}
    return None if stem and any(stem <= {*words(cell)} for cell in chain(*below)) else one


def _shape(cell: str) -> tuple[bool, bool]:
    """Whether it has letters, and whether digits: `u17` is like `u2`, and unlike `user`."""
    return bool(re.search(r"[^\W\d]", cell)), bool(re.search(r"\d", cell))


def _commented_names(
    above: list[_Line], delimiter: str, width: int, options: FileOptions
) -> list[str] | None:
    """The names in a comment such as `# source target weight`, just above the edges."""
    # The mark itself may name a column of row numbers.
    for text in [above[-1].text.lstrip("#%/ \t"), above[-1].text] if above else []:
        names = split(text, delimiter)
        wide = width > 4 and delimiter != " " and not any(map(is_number, names))
        if len(names) == width and (wide or _names_the_ends(names, options) or paired_ends(names)):
            return names
    return None
