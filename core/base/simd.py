"""Vectors of float32 lanes for kernels, which numba would not vectorise unaided.

They are generic LLVM vectors, so each processor gets its own widest instructions. A kernel
learns its lane count at compile time from the length of a tuple: pass it `lanes(16)`.
numba has no float16, so `load` and `store` take an array of uint16 to hold such values.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic as _intrinsic
from numba.extending import models, register_model
from numpy.typing import DTypeLike, NDArray

Lanes = tuple[int, ...]

_CACHE_LINE = 64
_FLOAT, _INT = ir.FloatType(), ir.IntType(32)

# An intrinsic takes types and returns code, so its callers see another signature.
intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = _intrinsic


def lanes(count: int) -> Lanes:
    return (0,) * count


def compact_type() -> DTypeLike:
    """The type that holds float16, or float32 on a processor that cannot convert to it."""
    triple, _, features = cpu_target.target_context.codegen().magic_tuple()
    converts = "+f16c" in features or triple.startswith(("aarch64", "arm64"))
    return np.uint16 if converts else np.float32


def aligned_zeros(rows: int, width: int, dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """Zeros that start on a cache line, so that reading a row touches as few as possible."""
    buffer = np.zeros(rows * width + _CACHE_LINE, dtype)
    skip = -buffer.ctypes.data % _CACHE_LINE // buffer.itemsize
    return buffer[skip : skip + rows * width].reshape(rows, width)


class _Vector(types.Type):  # type: ignore[misc]
    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(f"Vector({count})")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(_FLOAT, vector.count))


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [index])


def _stored_as(array_type: Any, count: int) -> Any:
    return ir.VectorType(ir.HalfType() if array_type.dtype == types.uint16 else _FLOAT, count)


def _spread(builder: Any, value: Any, count: int) -> Any:
    empty = ir.Constant(ir.VectorType(_FLOAT, count), None)
    first = builder.insert_element(empty, value, _INT(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(_INT, count), None))


@intrinsic
def fill(_: Any, value: Any, like: Any) -> Any:
    """A vector with `value` in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _spread(builder, args[0], like.count)

    return _Vector(like.count)(types.float32, like), emit


@intrinsic
def load(_: Any, array: Any, index: Any, like: Any) -> Any:
    """The vector that starts at `array.flat[index]`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, array, args[0], args[1])
        pointer = builder.bitcast(address, _stored_as(array, like.count).as_pointer())
        return builder.fpext(builder.load(pointer, align=2), ir.VectorType(_FLOAT, like.count))

    return _Vector(like.count)(array, types.intp, like), emit


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write `vector` from `array.flat[index]` on."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, array, args[0], args[1])
        value = builder.fptrunc(args[2], _stored_as(array, vector.count))
        builder.store(value, builder.bitcast(address, value.type.as_pointer()), align=2)

    return types.void(array, types.intp, vector), emit


@intrinsic
def add_scaled(_: Any, total: Any, factor: Any, vector: Any) -> Any:
    """`total + factor * vector`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        product = builder.fmul(_spread(builder, args[1], total.count), args[2], flags=["contract"])
        return builder.fadd(args[0], product, flags=["contract"])

    return total(total, types.float32, vector), emit


@intrinsic
def where_greater(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """In each lane, `then if left > right else otherwise`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", args[0], args[1]), args[2], args[3])

    return then(left, right, then, otherwise), emit


@intrinsic
def largest(_: Any, vector: Any) -> Any:
    """The largest lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        name = f"llvm.vector.reduce.fmax.v{vector.count}f32"
        shape = ir.FunctionType(_FLOAT, [args[0].type])
        reduce = cgutils.get_or_insert_function(builder.module, shape, name)
        return builder.call(reduce, args, fastmath=["nnan", "nsz"])

    return types.float32(vector), emit


@intrinsic
def per_cache_line(_: Any, array: Any) -> Any:
    """How many of the array's items fit in a cache line, as a constant."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.get_constant(types.intp, _CACHE_LINE * 8 // array.dtype.bitwidth)

    return types.intp(array), emit


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Ask for the cache line of `array.flat[index]`. Any index is safe, as nothing is read."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, array, args[0], args[1])
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        read, keep, data = _INT(0), _INT(3), _INT(1)
        builder.call(function, [builder.bitcast(address, cgutils.voidptr_t), read, keep, data])

    return types.void(array, types.intp), emit
