"""Vectors of 16 single-precision numbers for Numba kernels.

Numba vectorises a loop only when it can prove that to be safe and thinks it worthwhile, which it
does not for the butterflies of an FFT. These vectors are explicit. LLVM maps each to one AVX-512
register, two of AVX2 or four of NEON, so one kernel serves every processor.

They support `+`, `-`, `*` and `/` with each other and with scalars, and exist only inside kernels.
Nothing here checks bounds: arrays are contiguous, and offsets count their elements.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from gwdask.arrays import Floats
from gwdask.kernels.compiled import kernel

LANES = 16
Vector = Any
"""One number for each lane. It has no counterpart outside compiled code."""

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_CACHE_LINE = 64


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="gwdask.Vector")


class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector_type: _VectorType) -> None:
        super().__init__(manager, vector_type, _FLOATS)


register_model(_VectorType)(_VectorModel)
_vector = _VectorType()


def aligned_zeros(*shape: int) -> Floats:
    """A float32 array that starts on a cache line, so that no vector in it straddles two."""
    size = math.prod(shape)
    padded = np.zeros(size + LANES, np.float32)
    start = -padded.ctypes.data % _CACHE_LINE // padded.itemsize
    return padded[start : start + size].reshape(shape)


def _as_vector(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _vector:
        return value
    scalar = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_FLOATS(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _operation(operands: int, emit: Callable[..., Any], result: Any = _vector) -> Any:
    """A compiled function of vectors (or scalars, spread over the lanes) from its LLVM code."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_as_vector(context, builder, *pair) for pair in pairs))

    typers = {
        1: lambda _, a: (result(a), generate),
        2: lambda _, a, b: (result(a, b), generate),
        4: lambda _, a, b, c, d: (result(a, b, c, d), generate),
    }
    return intrinsic(typers[operands])


def _call(builder: Any, name: str, result: Any, *operands: Any, **options: Any) -> Any:
    signature = ir.FunctionType(result, [operand.type for operand in operands])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, operands, **options)


def _any_greater(builder: Any, a: Any, b: Any) -> Any:
    bits = builder.bitcast(builder.fcmp_ordered(">", a, b), ir.IntType(LANES))
    return builder.icmp_unsigned("!=", bits, bits.type(0))


def _sum(builder: Any, a: Any) -> Any:
    zero = ir.FloatType()(0)
    return _call(builder, "vector.reduce.fadd", zero.type, zero, a, fastmath=("reassoc",))


spread = _operation(1, lambda builder, a: a)
"""spread(x): the scalar in every lane."""
rounded = _operation(1, lambda builder, a: _call(builder, "rint", _FLOATS, a))
"""rounded(a): the nearest whole numbers."""
root = _operation(1, lambda builder, a: _call(builder, "sqrt", _FLOATS, a))
"""root(a): the square roots."""
larger = _operation(2, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
"""larger(a, b): the larger in each lane."""
total = _operation(1, _sum, types.float32)
"""total(a): the sum over the lanes."""
any_greater = _operation(2, _any_greater, types.boolean)
"""any_greater(a, b): whether a > b in some lane."""
if_greater = _operation(
    4, lambda builder, a, b, x, y: builder.select(builder.fcmp_ordered(">", a, b), x, y)
)
"""if_greater(a, b, x, y): x in the lanes where a > b, and y in the others."""


def _define_operator(symbols: tuple[Any, ...], instruction: str) -> None:
    # "contract" lets LLVM fuse a product with the sum that follows it.
    apply = _operation(
        2, lambda builder, a, b: getattr(builder, instruction)(a, b, flags=("contract",))
    )

    def implementation(a, b):  # type: ignore[no-untyped-def]
        return (lambda a, b: apply(a, b)) if _vector in (a, b) else None

    for symbol in symbols:
        overload(symbol)(implementation)


_define_operator((operator.add, operator.iadd), "fadd")
_define_operator((operator.sub, operator.isub), "fsub")
_define_operator((operator.mul, operator.imul), "fmul")
_define_operator((operator.truediv, operator.itruediv), "fdiv")


def _address(context: Any, builder: Any, signature: Any, values: Any, kind: Any = _FLOATS) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), kind.as_pointer())


def _load(_: Any, array: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4)

    valid = array.dtype == types.float32 and array.layout == "C"
    return (_vector(array, types.intp), generate) if valid else None


def _load_bytes(_: Any, array: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values, ir.VectorType(ir.IntType(8), LANES))
        return builder.uitofp(builder.load(address, align=1), _FLOATS)

    valid = array.dtype == types.uint8 and array.layout == "C"
    return (_vector(array, types.intp), generate) if valid else None


def _prefetch(_: Any, array: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values, ir.IntType(8))
        # For reading, into every level of the cache, as data.
        operands = [address, *map(ir.IntType(32), (0, 3, 1))]
        kind = ir.FunctionType(ir.VoidType(), [operand.type for operand in operands])
        builder.call(
            cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), operands
        )

    return (types.void(array, types.intp), generate) if array.layout == "C" else None


def _store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=4)

    valid = array.dtype == types.float32 and array.layout == "C"
    return (types.void(array, types.intp, _vector), generate) if valid else None


load = intrinsic(_load)
"""load(array, offset): the 16 elements from `offset` on."""
load_bytes = intrinsic(_load_bytes)
"""load_bytes(array, offset): the same, of an array of bytes."""
prefetch = intrinsic(_prefetch)
"""prefetch(array, offset): start to bring that element, of any type, into the cache."""
store = intrinsic(_store)
"""store(array, offset, vector): overwrite the 16 elements from `offset` on."""

LANE_NUMBERS = np.arange(LANES, dtype=np.float32)
# Of the cosine and the sine, side by side.
_TAYLOR = np.array([(-1) ** (n // 2) / math.factorial(n) for n in range(14)], "f4").reshape(-1, 2)


@kernel
def multiply(a_re: Vector, a_im: Vector, b_re: Vector, b_im: Vector) -> tuple[Vector, Vector]:
    """The complex product, in real and imaginary parts."""
    return a_re * b_re - a_im * b_im, a_re * b_im + a_im * b_re


@kernel
def unit_circle(turns: Vector) -> tuple[Vector, Vector]:
    """The cosine and sine of angles in whole turns, to 1e-6."""
    half = (turns - rounded(turns)) * math.pi
    square = half * half
    cos, sin = spread(_TAYLOR[-1, 0]), spread(_TAYLOR[-1, 1])
    for term in range(len(_TAYLOR) - 2, -1, -1):
        cos, sin = cos * square + _TAYLOR[term, 0], sin * square + _TAYLOR[term, 1]
    sin *= half
    return cos * cos - sin * sin, 2.0 * sin * cos
