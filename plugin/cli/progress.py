"""What a command tells its user on standard error while it works."""

import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from warmcut.core.base.errors import with_flags
from warmcut.core.base.progress import reporting_to

_PATIENCE = 0.5  # seconds of work before a bar is worth drawing
_CLEAR_LINE = "\r\x1b[K"
_KEPT = "Compiling kernels. They are kept, so later runs start at once."
_NOT_KEPT = "Compiling kernels. To keep them, set NUMBA_CACHE_DIR to a writable folder."


def say(text: str) -> None:
    """Print a line on standard error, unless the command was told to be quiet."""
    if not _is_quiet():
        click.echo(_CLEAR_LINE * sys.stderr.isatty() + printable(text), err=True)


def printable(text: str) -> str:
    """Ids and column names come from users' data, and must not steer the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


@contextmanager
def progress_bar() -> Iterator[None]:
    """Show the enclosed work's progress on a terminal, and its warnings as plain lines."""
    bar = _Bar()
    drawn = sys.stderr.isatty() and not _is_quiet()
    with reporting_to(bar if drawn else None), _compile_notice(), warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: say(f"Warning: {with_flags(message)}")
        try:
            yield
        finally:
            bar.close()


def _is_quiet() -> bool:
    context = click.get_current_context(silent=True)
    return bool(context and context.meta.get("warmcut.quiet"))


class _Bar:
    """One line for the stage at hand, drawn once the work has proved long."""

    def __init__(self) -> None:
        self._began = time.monotonic()
        self._bar: Any = None

    def __call__(self, stage: str, done: float) -> None:
        if self._bar is None:
            if time.monotonic() - self._began < _PATIENCE:
                return
            from tqdm import tqdm

            layout = "{desc} {percentage:3.0f}% |{bar}| {elapsed}"
            self._bar = tqdm(desc=stage, total=1.0, leave=False, miniters=0, bar_format=layout)
        if stage != self._bar.desc:
            self._bar.set_description_str(stage, refresh=False)
            self._bar.reset()
        self._bar.update(min(done, 1.0) - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


@contextmanager
def _compile_notice() -> Iterator[None]:
    """Say why the first run is slow. numba sends no such event for a kernel in its cache."""
    from numba.core import event

    class Notice(event.Listener):  # type: ignore[misc]
        said = False

        def on_start(self, compiling: Any) -> None:
            if not self.said:
                self.said = True
                say(_KEPT if compiling.data["dispatcher"].stats.cache_path else _NOT_KEPT)

        def on_end(self, _: object) -> None:
            pass

    with event.install_listener("numba:compile", Notice()):
        yield
