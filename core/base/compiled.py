"""How kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile `function` on first use, and keep it in numba's disk cache."""
    return _cached(function)


def bare_kernel(function: Function) -> Function:
    """A kernel that creates no array, and so need not count references to any.

    numba counts them with atomic operations each time an array is taken out of a tuple or
    sliced. In a loop over nodes, that costs more than the work itself.
    """
    return _cached(function, _nrt=False)


def inlined(function: Function) -> Function:
    """A helper that creates no array, compiled into the kernels that call it."""
    return _compile(function, forceinline=True, no_cpython_wrapper=True, _nrt=False)


def _cached(function: Function, **options: bool) -> Function:
    try:
        return _compile(function, cache=True, nogil=True, **options)
    except RuntimeError:  # numba has found no folder to write to, so each process compiles
        return _compile(function, nogil=True, **options)


def _compile(function: Function, **options: bool) -> Function:
    compiler = numba.njit(error_model="numpy", no_cfunc_wrapper=True, **options)
    return cast(Function, compiler(function))
