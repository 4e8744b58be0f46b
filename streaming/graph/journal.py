"""Lets a change that ran out of memory halfway go on later.

It is simply run again from its start. That is safe because whatever it reads of the state that it
changes goes through a journal, and so do the arrays in which the kernels note what they have done.
"""

from collections.abc import Callable
from typing import Any, Protocol, TypeVar

Result = TypeVar("Result")


class Once(Protocol):
    """Calls a function that changes nothing, or recalls what it returned."""

    def __call__(self, read: Callable[..., Result], /, *arguments: Any) -> Result: ...


class Journal:
    """A `Once` for one run of a change. All its runs share their `results`."""

    def __init__(self, results: list[Any]) -> None:
        self._results, self._calls = results, 0

    def __call__(self, read: Callable[..., Any], /, *arguments: Any) -> Any:
        if self._calls == len(self._results):
            self._results.append(read(*arguments))
        self._calls += 1
        return self._results[self._calls - 1]
