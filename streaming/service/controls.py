"""What signals and other threads ask of the running service."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, repeat

_GLANCE = 0.05


@dataclass
class Controls:
    """Plain flags: a signal handler that took a lock could deadlock the thread it interrupts."""

    stop: bool = False
    refilter: bool = False

    def sleep(self, seconds: float) -> None:
        """Wait, but no longer than until `stop` is set."""
        until = time.monotonic() + seconds
        while not self.stop and (left := until - time.monotonic()) > 0:
            time.sleep(min(left, _GLANCE))


def backoff() -> Iterator[float]:
    """The seconds to pause after each of a series of failures."""
    return chain([0.5, 1.0, 2.0, 4.0, 8.0], repeat(15.0))
