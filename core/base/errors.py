"""The errors that warmcut raises on purpose. The command line prints them as one line."""

from collections.abc import Callable
from operator import attrgetter
from typing import NamedTuple


class Option(NamedTuple):
    """An option that a message names, and perhaps a value to give it.

    Python and the shell each spell it their own way:

    >>> for option in Option("max_degree"), Option("time", "3"), Option("header", False):
    ...     print(option, option.flag)
    max_degree --max-degree
    time='3' --time 3
    header=False --no-header
    """

    name: str
    value: object = ()  # () names the option alone, and ... stands for any value

    def __str__(self) -> str:
        if self.value == ():
            return self.name
        return f"{self.name}={'' if self.value is ... else repr(self.value)}"

    @property
    def flag(self) -> str:
        word = "ignore-node" if self.name == "ignore_nodes" else self.name.replace("_", "-")
        if self.value is None or self.value is False:
            return f"--no-{word}"
        flag = f"-{word}" if len(word) == 1 else f"--{word}"
        return flag if self.value is True or self.value in ((), ...) else f"{flag} {self.value}"


class WarmcutError(Exception):
    """Something that the user can mend, with a message that names the cause.

    The arguments are the message's parts: text, options, and errors that it passes on.

    >>> error = InputError("a.csv: ", InputError("pass ", Option("header", True)))
    >>> str(error), with_flags(error)
    ('a.csv: pass header=True', 'a.csv: pass --header')
    """

    @property
    def parts(self) -> tuple[object, ...]:
        return self.args

    def __str__(self) -> str:
        return "".join(map(str, self.parts))


class InputError(WarmcutError, ValueError):
    """A graph, file or argument that cannot be used as given."""


class TooLargeError(WarmcutError, MemoryError):
    """Work that would not fit in memory, refused before it starts."""


class ClusterError(WarmcutError, RuntimeError):
    """A Dask cluster that cannot finish a run."""


class MissingExtraError(WarmcutError, ImportError):
    """A feature whose optional dependency is not installed."""


def with_flags(message: object, spell: Callable[[Option], str] = attrgetter("flag")) -> str:
    """An error, or a part of one, for a user of the command line."""
    if isinstance(message, WarmcutError):
        return "".join(with_flags(part, spell) for part in message.parts)
    return spell(message) if isinstance(message, Option) else str(message)
