"""Progress reports from deep inside a run, without an argument on every function."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from warmcut.core.base.errors import InputError

Progress = Callable[[str, float], object]
"""Called with the name of a stage and the share of that stage that is done, from 0 to 1."""

_listener: ContextVar[Progress | None] = ContextVar("progress", default=None)


@contextmanager
def reporting_to(listener: Progress | None) -> Iterator[None]:
    """Send the reports of the enclosed work to `listener`; None keeps the present one."""
    if listener is not None and not callable(listener):
        raise InputError(f"progress must be a function of a stage and a share, not {listener!r}")
    token = _listener.set(listener or _listener.get())
    try:
        yield
    finally:
        _listener.reset(token)


def report(stage: str, done: float) -> None:
    if listener := _listener.get():
        listener(stage, done)
