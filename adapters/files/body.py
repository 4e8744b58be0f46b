"""The edge rows of a delimited file, as columns of text.

pyarrow parses a regular file as it is. An irregular one is cut into parts, and only the parts at
fault are tidied, in ways that keep each row on its line, so that an error can name the line.
"""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import pyarrow as pa
import pyarrow.csv

from warmcut.adapters.files.cells import has_blanks
from warmcut.adapters.files.dialect import COMMENT_MARKS, Dialect
from warmcut.core.base.errors import InputError, Option

_PART_BYTES = 1 << 21
_LINE_END = re.compile(rb"\n(?<=[^\n]\n)")  # of a line that is not empty


@dataclass(frozen=True)
class Body:
    """The rows `text[start:]`, of which the first is on `first_line` of the file."""

    dialect: Dialect
    places: dict[str, int]  # the column of each role
    text: bytes
    start: int
    first_line: int

    def parse(self) -> pa.Table:
        """A column for each role."""
        table = self._as_it_is()
        if table is None:
            table = pa.concat_tables([part._repaired()[1] for part in self._parts()])
        return table

    def locate(self, row: int) -> str:
        for part in self._parts():
            part, table = part._repaired()
            if row < len(table):
                break
            row -= len(table)
        filled = (line for line, cells in part._records(strict=False) if cells)
        return f"line {next(islice(filled, row, None))}"

    def _parts(self) -> Iterator["Body"]:
        text, line = self.text, self.first_line
        first = last = self.start
        quotes = 0
        while last < len(text):
            cut = text.find(b"\n", last + (1 << 10 if quotes % 2 else _PART_BYTES)) + 1 or len(text)
            quotes += text.count(b'"', last, cut)
            last = cut
            if quotes % 2 == 0 or last == len(text):  # not inside a quoted value
                yield replace(self, text=text[first:last], start=0, first_line=line)
                line += text.count(b"\n", first, last)
                first = last

    def _as_it_is(self) -> pa.Table | None:
        tab = b"\t" if self.dialect.delimiter == " " else None
        if any(map(self._holds, filter(None, [*COMMENT_MARKS, self.dialect.header, tab]))):
            return None
        table = self._try_arrow()
        if table is None or any(has_blanks(table[end]) for end in ("source", "target")):
            return None
        return None if self._has_doubtful_quotes(table) else table

    def _repaired(self) -> tuple["Body", pa.Table]:
        """The rows and their table, after as little repair as they need."""
        if (table := self._as_it_is()) is not None:
            return self, table
        body = self._tidied()
        table = body._try_arrow()
        if table is None or body._has_doubtful_quotes(table):
            body = body._squared()
            table = body._try_arrow()
        if table is None:
            raise InputError("its rows cannot be parsed as CSV")
        return body, table

    def _holds(self, mark: bytes) -> bool:
        # One byte is found much faster than several.
        return all(self.text.find(part, self.start) >= 0 for part in (mark[:1], mark))

    def _try_arrow(self) -> pa.Table | None:
        names = [str(place) for place in range(len(self.dialect.names))]
        wanted = [str(place) for place in self.places.values()]
        try:
            table = pa.csv.read_csv(
                pa.BufferReader(pa.py_buffer(self.text)[self.start :]),
                pa.csv.ReadOptions(column_names=names),
                pa.csv.ParseOptions(
                    delimiter=self.dialect.delimiter, newlines_in_values=self._holds(b'"')
                ),
                pa.csv.ConvertOptions(
                    column_types=dict.fromkeys(wanted, pa.large_string()),
                    include_columns=wanted,
                    check_utf8=False,
                ),
            )
        except pa.ArrowInvalid:
            return None
        return table.rename_columns(list(self.places))

    def _has_doubtful_quotes(self, table: pa.Table) -> bool:
        """pyarrow lets an open quote swallow lines, and does not see one that follows a space."""
        if not self._holds(b'"'):
            return False
        if self._holds(f'{self.dialect.delimiter} "'.encode()):
            return True
        if table.num_rows == self.text.count(b"\n", self.start):
            return False
        return bool(table.num_rows < len(_LINE_END.findall(self.text, self.start)))

    def _tidied(self) -> "Body":
        """Empty the lines that hold no edge, and part columns by single spaces if by blanks."""
        dialect = self.dialect
        text, header = b"\n" + self.text[self.start :], dialect.header
        if dialect.delimiter == " ":
            text, header = _single_spaces(text), header and _single_spaces(header).strip()
        text = re.sub(rb'\n[ \t\f"%b]+(?=\n)' % re.escape(dialect.delimiter.encode()), b"\n", text)
        if header:
            text, repeats = re.subn(rb"\n%b(?=\n)" % re.escape(header), b"\n", text)
            dialect.skipped["header"] += repeats

        def drop(comment: re.Match[bytes]) -> bytes:
            line = lambda: self.first_line + text.count(b"\n", 0, comment.start())  # noqa: E731
            dialect.check_comment(comment[1].decode(), line)
            dialect.skipped["comment"] += 1
            return b"\n"

        return replace(self, text=re.sub(rb"\n(%b)(?=\n)" % dialect.comment, drop, text), start=1)

    def _squared(self) -> "Body":
        """Give every row the same number of cells, or name the line that has too many."""
        width, squared = len(self.dialect.names), io.StringIO()
        writer = csv.writer(squared, delimiter=self.dialect.delimiter, lineterminator="\n")
        for line, cells in self._records(strict=True):
            if any(map(str.strip, cells[width:])):
                raise InputError(
                    f"line {line} has {len(cells)} columns where others have {width}: "
                    f"{self.dialect.delimiter.join(cells)!r:.80}. An adjacency list is not read. "
                    "Quote a value that holds the delimiter, or pass ",
                    Option("delimiter", ...),
                )
            writer.writerow((cells + [""] * width)[:width] if cells else [])
        return replace(self, text=squared.getvalue().encode(), start=0)

    def _records(self, strict: bool) -> Iterator[tuple[int, list[str]]]:
        """Each record's cells, with the line on which it begins."""
        lines = io.TextIOWrapper(io.BytesIO(self.text[self.start :]), "utf-8", newline="\n")
        delimiter = self.dialect.delimiter
        reader = csv.reader(
            lines, delimiter=delimiter, skipinitialspace=delimiter != " ", strict=strict
        )
        line = self.first_line
        try:
            for cells in reader:
                yield line, cells
                line = self.first_line + reader.line_num
        except csv.Error as error:
            raise InputError(f"line {line} has a quote that is not closed properly") from error


def _single_spaces(text: bytes) -> bytes:
    text = text.replace(b"\t", b" ")
    while b"  " in text:
        text = text.replace(b"  ", b" ")
    return text.replace(b"\n ", b"\n").replace(b" \n", b"\n")
