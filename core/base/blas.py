"""Dense algebra whose rounding does not depend on the number of threads."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import RLock

import scipy.linalg  # noqa: F401  (SciPy has a BLAS of its own, which must be loaded to be found)
from threadpoolctl import ThreadpoolController

# The limit belongs to the process, so callers on other threads must not lift it midway.
_TURN = RLock()
_controller = cache(ThreadpoolController)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Where an eigenvalue is repeated, the last bit of a sum decides which vectors come out."""
    with _TURN, _controller().limit(limits=1, user_api="blas"):
        yield
