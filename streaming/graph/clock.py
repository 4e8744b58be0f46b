"""Times that must be mistakes: one of them would empty a window, and make all later rows late."""

import numpy as np

from warmcut.adapters.columns import RowError
from warmcut.adapters.times import EARLIEST, LATEST
from warmcut.core.base.arrays import Floats
from warmcut.streaming.graph.settings import LiveSettings

# Times that differ by this factor are in different units.
_OTHER_UNIT = 100


def check_seconds(times: Floats, settings: LiveSettings) -> Floats:
    """Refuse times that are no Unix seconds, if the window was given as a span of real time."""
    if settings.window_in_seconds and (wrong := np.abs(times) >= LATEST).any():
        row = int(wrong.argmax())
        raise RowError(
            row,
            f"the time {times[row]:.15g} is not in Unix seconds, as the window is. Convert the "
            "times, or give the window as a number in their unit",
        )
    return times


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
        clocks >= EARLIEST,
        np.maximum(2 * window, clocks / 10),
        np.maximum(1000 * window, _OTHER_UNIT * np.abs(clocks)),
    )
    ahead = (times - clocks > furthest) & (clocks != 0)  # 0 may be a placeholder
    behind = (times >= EARLIEST) & (times * _OTHER_UNIT < clocks) & (times < clocks - window)
    if (ahead | behind).any():
        row = int((ahead | behind).argmax())
        problem = f"the time {times[row]:.15g} is so far from the clock, {clocks[row]:.15g}, that "
        advice = ". If it is right, advance() the clock to it first" * bool(ahead[row])
        raise RowError(row, f"{problem}one of them must be in another unit, or a mistake{advice}")


def check_one_unit(times: Floats) -> None:
    """Refuse a table of dates in which some are in another unit. Any other gap is its own."""
    middle = np.median(times)
    others = (times > _OTHER_UNIT * middle) | (times * _OTHER_UNIT < middle)
    if middle >= EARLIEST and (wrong := others & (times >= EARLIEST)).any():
        row = int(wrong.argmax())
        raise RowError(row, f"the time {times[row]:.15g} is in another unit than {middle:.15g}")
