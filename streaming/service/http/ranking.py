"""The largest events of the last epochs."""

from collections import deque
from collections.abc import Callable, Iterable
from heapq import nlargest

from warmcut.streaming.labels.events import Event

_SHOWN = 20


class Ranking:
    """Written by one thread, and read by any."""

    def __init__(self, moved: Callable[[Event], int], epochs: int) -> None:
        self._moved = moved
        self._tops: deque[list[Event]] = deque(maxlen=epochs)

    def add_epoch(self, events: Iterable[Event]) -> None:
        if top := nlargest(_SHOWN, filter(self._moved, events), self._moved):
            # All is new in the first epoch, which would hide every later change.
            if self._tops and self._tops[0][0]["epoch"] == 1:
                self._tops.clear()
            self._tops.appendleft(top)

    def top(self) -> list[Event]:
        """Those that moved most nodes first, and of equal ones the latest."""
        return nlargest(_SHOWN, (event for top in list(self._tops) for event in top), self._moved)
