"""Times that must be mistakes: one of them would empty a window, and make all later rows late."""

import re

import numpy as np

from warmcut.adapters.columns import RowError
from warmcut.core.base.arrays import Floats
from warmcut.core.base.errors import Option

_EARLIEST, _LATEST = 1e8, 1e11  # Unix seconds of 1973; and its milliseconds
_PACKED_DATE = r"(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:[0-3]\d)?"  # 20250103
# Times that differ by this factor are in different units.
_OTHER_UNIT = 100


def check_seconds(times: Floats, name: str, span: float | None = None) -> None:
    """Refuse times that are no seconds, though the option `name` is a span of real time.

    Give its length, `span`, if these are all the times. Seconds count from 1970, or else from the
    start of a recording, which then outlasts the span.
    """
    wrong = np.abs(times) >= _LATEST
    if span is not None:
        first, last = times.min(), times.max()
        wrong |= all(re.fullmatch(_PACKED_DATE, f"{time:.15g}") for time in (first, last))
        wrong |= last < _EARLIEST and 0 < last - first < span
    if wrong.any():
        row = int(wrong.argmax())
        problem = f"the time {times[row]:.15g} is not in Unix seconds, it seems. Give "
        advice = " as a plain number in the times' own unit, or write them as dates"
        raise RowError(row, problem, Option(name), advice)


def check_jumps(times: Floats, clock: float, window: float) -> None:
    """Refuse a row that is in another unit than the clock, or would move it absurdly far.

    For a date that is two windows and a tenth of the time since 1970. For other times, such as
    counts of steps, it is a thousand windows and a hundred times the clock.
    """
    known = np.append(times, clock)
    if not np.fmax.reduce(known) - np.fmin.reduce(known) > 2 * window:
        return
    clocks = np.fmax.accumulate(np.append(clock, times[:-1]))
    furthest = np.where(
        clocks >= _EARLIEST,
        np.maximum(2 * window, clocks / 10),
        np.maximum(1000 * window, _OTHER_UNIT * np.abs(clocks)),
    )
    ahead = (times - clocks > furthest) & (clocks != 0)  # 0 may be a placeholder
    behind = (times >= _EARLIEST) & (times * _OTHER_UNIT < clocks) & (times < clocks - window)
    if (ahead | behind).any():
        row = int((ahead | behind).argmax())
        problem = f"the time {times[row]:.15g} is so far from the clock, {clocks[row]:.15g}, that "
        advice = ". If it is right, advance() the clock to it first" * bool(ahead[row])
        raise RowError(row, f"{problem}one of them must be in another unit, or a mistake{advice}")


def check_one_unit(times: Floats) -> None:
    """Refuse a table of dates in which some are in another unit. Any other gap is its own."""
    middle = np.median(times)
    others = (times > _OTHER_UNIT * middle) | (times * _OTHER_UNIT < middle)
    if middle >= _EARLIEST and (wrong := others & (times >= _EARLIEST)).any():
        row = int(wrong.argmax())
        raise RowError(row, f"the time {times[row]:.15g} is in another unit than {middle:.15g}")
