"""A heap of expiry times for kernels, earliest on top. Its owner keeps count of its size.

Arrival breaks ties, so the order in which entries leave does not depend on how the heap was built.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from warmcut.core.base.compiled import bare_kernel, inlined

EXPIRY = np.dtype([("time", np.float64), ("arrival", np.int32), ("record", np.int32)])
Heap = NDArray[np.void]

# Four children share a cache line or two, and halve the depth.
_CHILDREN = 4


@inlined
def push(heap: Heap, size: int, time: float, arrival: int, record: int) -> None:
    place = size
    while place and _is_earlier(time, arrival, heap[(place - 1) // _CHILDREN]):
        heap[place] = heap[(place - 1) // _CHILDREN]
        place = (place - 1) // _CHILDREN
    heap[place]["time"], heap[place]["arrival"], heap[place]["record"] = time, arrival, record


@inlined
def pop(heap: Heap, size: int) -> None:
    """Remove the top."""
    last, place = size - 1, 0
    while _CHILDREN * place + 1 < last:
        earliest = first = _CHILDREN * place + 1
        for child in range(first + 1, min(first + _CHILDREN, last)):
            if _is_earlier(heap[child]["time"], heap[child]["arrival"], heap[earliest]):
                earliest = child
        if not _is_earlier(heap[earliest]["time"], heap[earliest]["arrival"], heap[last]):
            break
        heap[place] = heap[earliest]
        place = earliest
    heap[place] = heap[last]


@bare_kernel
def count_until(heap: Heap, size: int, time: float) -> int:
    """The number of entries that are no later than `time`, by a walk that meets few others."""
    count = place = 0
    while True:
        if place < size and heap[place]["time"] <= time:
            count, place = count + 1, _CHILDREN * place + 1
            continue
        while place and place % _CHILDREN == 0:  # the last of its parent's
            place = (place - 1) // _CHILDREN
        if not place:
            return count
        place += 1


@inlined
def _is_earlier(time: float, arrival: int, other: Any) -> bool:
    return bool(arrival < other["arrival"] if time == other["time"] else time < other["time"])
