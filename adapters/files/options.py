"""What a user can say about a file that does not speak for itself."""

from dataclasses import dataclass, fields
from typing import Any, ClassVar, Literal, TypedDict

from warmcut.adapters.options import ColumnNames
from warmcut.core.base.checks import check_choice
from warmcut.core.base.errors import InputError, Option

FORMATS = ("csv", "parquet", "arrow", "json", "mtx", "matrix", "graphml", "gexf", "gml", "pajek")


def _either(name: str) -> tuple[object, ...]:
    return "Pass ", Option(name, True), " or ", Option(name, False)


class FileKeywords(TypedDict, total=False):
    """The fields of `FileOptions` that `to_graph` and its kin pass on."""

    id: str | Literal[False] | None
    format: str | None
    delimiter: str | None
    header: bool | None
    decimal: str | None
    encoding: str
    comments: bool | None
    node_id: str | None
    one_kind: bool


@dataclass(frozen=True)
class FileOptions(ColumnNames):
    """How to read a file. None means that the file decides.

    `source`, `target`, `weight`, `time` and `id` each give a column by its name, or its number
    from 1. `weight=None` reads no weights, and `id=False` no edge ids.
    """

    # What messages call the rows and their two columns, and how to settle a doubt.
    ROWS: ClassVar = "edges"
    ENDS: ClassVar = "source", "target"
    HEADER_ADVICE: ClassVar[tuple[object, ...]] = _either("header")
    COMMENT_ADVICE: ClassVar[tuple[object, ...]] = _either("comments")

    format: str | None = None
    delimiter: str | None = None  # a space stands for any run of spaces and tabs
    header: bool | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    comments: bool | None = None  # whether every line that begins with #, % or // is one, or none
    node_id: str | None = None  # the attribute of the nodes that holds their ids

    def __post_init__(self) -> None:
        if self.format is not None:
            check_choice("format", self.format, FORMATS)
        if self.decimal not in (None, ".", ","):
            raise InputError(f"the decimal sign is '.' or ',', not {self.decimal!r}")
        if self.delimiter == "" or {*(self.delimiter or "")} & {*'"\r\n\0'}:
            raise InputError(f"{self.delimiter!r} cannot be the delimiter")

    @classmethod
    def take_from(cls, keywords: dict[str, Any]) -> dict[str, Any]:
        """Remove the keywords that are fields of this class, and return them."""
        return {each.name: keywords.pop(each.name) for each in fields(cls) if each.name in keywords}

    def refuse_text_options(self, given: str) -> None:
        """Refuse all but the names of columns, for what is `given` in place of a file to parse."""
        for option in fields(self)[len(fields(ColumnNames)) :]:
            if getattr(self, option.name) != option.default:
                raise InputError(Option(option.name), f" does not apply to {given}")
