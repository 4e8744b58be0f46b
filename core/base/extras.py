"""Imports of optional dependencies."""

from collections.abc import Iterator
from contextlib import contextmanager

from warmcut.core.base.errors import MissingExtraError


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import into a message with the command that installs `extra`."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f'{error.name} is not installed. In warmcut\'s checkout, run: pip install ".[{extra}]"'
        ) from error
