"""A heap of alarms for kernels, earliest on top. Its owner keeps count of its size."""

import numpy as np
from numpy.typing import NDArray

from warmcut.core.base.compiled import inlined

ALARM = np.dtype([("time", np.float64), ("record", np.int64)])
Alarms = NDArray[np.void]

# Four children share a cache line or two, and halve the depth.
_CHILDREN = 4


@inlined
def push(alarms: Alarms, size: int, time: float, record: int) -> None:
    place = size
    while place and alarms[(place - 1) // _CHILDREN]["time"] > time:
        alarms[place] = alarms[(place - 1) // _CHILDREN]
        place = (place - 1) // _CHILDREN
    alarms[place]["time"], alarms[place]["record"] = time, record


@inlined
def pop(alarms: Alarms, size: int) -> int:
    """Remove the earliest alarm, and return its record."""
    record, last, place = alarms[0]["record"], size - 1, 0
    while _CHILDREN * place + 1 < last:
        earliest = first = _CHILDREN * place + 1
        for child in range(first + 1, min(first + _CHILDREN, last)):
            if alarms[child]["time"] < alarms[earliest]["time"]:
                earliest = child
        if alarms[earliest]["time"] >= alarms[last]["time"]:
            break
        alarms[place] = alarms[earliest]
        place = earliest
    alarms[place] = alarms[last]
    return int(record)
