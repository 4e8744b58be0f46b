"""What a user can say about a file that does not speak for itself."""

from dataclasses import dataclass

from warmcut.core.base.errors import InputError

FORMATS = ("csv", "parquet", "arrow", "json", "mtx", "graphml", "gml", "pajek")


@dataclass(frozen=True)
class FileOptions:
    """None means that the file decides. A column is given by its name, or its number from 1."""

    source: str | None = None
    target: str | None = None
    weight: str | None = "weight"  # None reads no weights
    time: str | None = None
    format: str | None = None
    delimiter: str | None = None  # a space stands for any run of spaces and tabs
    header: bool | None = None
    decimal: str | None = None
    encoding: str = "utf-8"

    def __post_init__(self) -> None:
        if self.format not in (None, *FORMATS):
            raise InputError(f"the format is one of {', '.join(FORMATS)}, not {self.format!r}")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"the decimal sign is '.' or ',', not {self.decimal!r}")
        delimiter = self.delimiter
        if delimiter is not None and (len(delimiter.encode()) != 1 or delimiter in '"\r\n\0'):
            raise InputError(f"the delimiter is one ASCII character, not {delimiter!r}")
