"""Eight rows at a time: vector numbers for Numba, so that loops read as scalar code and run as SIMD.

`Real` and `Complex` values hold one number for each of `LANES` rows and take the usual operators. In memory
a Real is 8 doubles, and a Complex is 8 real parts followed by 8 imaginary parts. LLVM lowers them to
whatever vector width the CPU has; left to auto-vectorise, it gives up on most of these loops.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import intrinsic, lower_builtin, lower_getattr, models, register_model, type_callable

from qmlcli.simulators.jit import compiled as compiled
from qmlcli.simulators.jit import helper, inlined
from qmlcli.support.arrays import Array

LANES = 8

Real = Any
Complex = Any

_DOUBLE = ir.DoubleType()
_VECTOR = ir.VectorType(_DOUBLE, LANES)
_PAIR = ir.LiteralStructType([_VECTOR, _VECTOR])
_FUSE = ("contract",)


class _Lanes(types.Type):
    pass


_REAL, _COMPLEX = _Lanes("RealLanes"), _Lanes("ComplexLanes")
register_model(_Lanes)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, _PAIR if kind == _COMPLEX else _VECTOR)
)


def empty(*shape: int) -> Array:
    """Doubles that start on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    raw = np.empty(size + LANES)
    start = -raw.ctypes.data % 64 // 8
    return raw[start : start + size].reshape(shape)


def blocks(n_rows: int) -> int:
    return -(-n_rows // LANES)


def padded(rows: Array) -> Array:
    """The rows, with the last repeated to fill its block."""
    missing = -len(rows) % LANES
    return np.concatenate([rows, np.repeat(rows[-1:], missing, axis=0)]) if missing else rows


def _parts(context: Any, builder: Any, kind: Any, value: Any) -> list[Any]:
    """A Complex as two vectors; a Real or a plain number as one."""
    if kind == _COMPLEX:
        return [builder.extract_value(value, index) for index in (0, 1)]
    if kind == _REAL:
        return [value]
    scalar = context.cast(builder, value, kind, types.float64)
    first = builder.insert_element(_VECTOR(ir.Undefined), scalar, ir.IntType(32)(0))
    return [builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))]


def _joined(builder: Any, parts: list[Any]) -> Any:
    return cgutils.make_anonymous_struct(builder, parts) if len(parts) == 2 else parts[0]


def _generator(emit: Callable[..., list[Any]]) -> Any:
    """Numba's code generator for `emit(builder, *operands)`, which works on lists of vectors."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = [_parts(context, builder, *each) for each in zip(signature.args, values, strict=True)]
        return _joined(builder, emit(builder, *operands))

    return generate


def _widest(*kinds: Any) -> Any:
    return _COMPLEX if _COMPLEX in kinds else _REAL if _REAL in kinds else None


def _operation(emit: Callable[..., list[Any]], result: Any = None, arity: int = 2) -> Any:
    def define(*kinds: Any) -> Any:
        return (result or _widest(_REAL, *kinds))(*kinds), _generator(emit)

    typers = {
        1: lambda typing, a: define(a),
        2: lambda typing, a, b: define(a, b),
        3: lambda typing, a, b, c: define(a, b, c),
    }
    return intrinsic(typers[arity])


def _sum(builder: Any, a: list[Any], b: list[Any]) -> list[Any]:
    shared = [builder.fadd(x, y, flags=_FUSE) for x, y in zip(a, b, strict=False)]
    return shared + max(a, b, key=len)[len(shared) :]


def _negation(builder: Any, a: list[Any]) -> list[Any]:
    return [builder.fneg(part) for part in a]


def _multiply_add(builder: Any, a: list[Any], b: list[Any], total: list[Any]) -> list[Any]:
    result = [*total, None, None][: max(len(a), len(b), len(total))]
    for i, x in enumerate(a):
        for j, y in enumerate(b):
            product = builder.fmul(builder.fneg(x) if i and j else x, y, flags=_FUSE)
            so_far = result[i ^ j]
            result[i ^ j] = product if so_far is None else builder.fadd(so_far, product, flags=_FUSE)
    return result


def _rounded_down(builder: Any, a: list[Any]) -> list[Any]:
    name = f"llvm.floor.v{LANES}f64"
    return [builder.call(cgutils.get_or_insert_function(builder.module, ir.FunctionType(_VECTOR, [_VECTOR]), name), a)]


fma = _operation(_multiply_add, arity=3)  # a * b + c, in fused steps only
conj = _operation(lambda builder, a: [a[0], builder.fneg(a[1])], arity=1)
times_i = _operation(lambda builder, a: [builder.fneg(a[1]), a[0]], arity=1)
floor = _operation(_rounded_down, arity=1)
splat = _operation(lambda builder, a: a, arity=1)  # a plain number in every lane
complex_of = _operation(lambda builder, real, imag: real + imag, _COMPLEX)


@infer_getattr
class _Attributes(AttributeTemplate):
    key = _COMPLEX

    def resolve_real(self, kind: Any) -> Any:
        return _REAL

    resolve_imag = resolve_real


lower_getattr(_Lanes, "real")(lambda context, builder, kind, value: builder.extract_value(value, 0))
lower_getattr(_Lanes, "imag")(lambda context, builder, kind, value: builder.extract_value(value, 1))
type_callable(operator.neg)(lambda context: lambda a: _widest(a))
lower_builtin(operator.neg, _Lanes)(_generator(_negation))


def _overload_binary(operators: list[Any], emit: Callable[..., list[Any]]) -> None:
    for each in operators:
        type_callable(each)(lambda context: lambda a, b: _widest(a, b))
        for kinds in ((_Lanes, _Lanes), (_Lanes, types.Number), (types.Number, _Lanes)):
            lower_builtin(each, *kinds)(_generator(emit))


_overload_binary([operator.add, operator.iadd], _sum)
_overload_binary([operator.sub, operator.isub], lambda builder, a, b: _sum(builder, a, _negation(builder, b)))
_overload_binary([operator.mul, operator.imul], lambda builder, a, b: _multiply_add(builder, a, b, []))


def _addresses(context: Any, builder: Any, signature: Any, values: Any, width: int) -> list[Any]:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    vectors = builder.bitcast(data, _VECTOR.as_pointer())
    index = context.cast(builder, values[1], signature.args[1], types.intp)
    first = builder.mul(index, index.type(width))
    return [builder.gep(vectors, [builder.add(first, first.type(part))]) for part in range(width)]


def _loader(kind: Any, width: int) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        addresses = _addresses(context, builder, signature, values, width)
        return _joined(builder, [builder.load(address, align=8) for address in addresses])

    return intrinsic(lambda typing, array, index: (kind(array, index), generate))


# `load(array, i)` is the i-th Complex in a contiguous array of doubles of any shape. Nothing checks i.
load = _loader(_COMPLEX, 2)
load_real = _loader(_REAL, 1)


_intrinsic: Callable[[Any], Any] = intrinsic  # callers leave out the first argument


@_intrinsic
def store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    """Writes the index-th Complex, or the index-th Real (or plain number), of the array."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        parts = _parts(context, builder, value, values[2])
        for part, address in zip(parts, _addresses(context, builder, signature, values, len(parts)), strict=True):
            builder.store(part, address, align=8)

    return types.none(array, index, value), generate


@_intrinsic
def bit_count(typing: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, signature, values: builder.ctpop(values[0])


@inlined
def lowest_bit(bits: int) -> int:
    return bit_count((bits & -bits) - 1)


@helper
def cis(angle: Real) -> Complex:
    """exp(i angle), to the last bit or two. The C library's sine takes one lane at a time."""
    half_turns = floor(angle * (1 / math.pi) + 0.5)
    # Pi in three pieces, the first two short enough for exact products.
    rest = angle - half_turns * 3.1415926218032837 - half_turns * 3.1786509424591713e-08
    rest = rest - half_turns * 1.2246467991473532e-16
    square = rest * rest
    cosine = sine = splat(1.0)
    for order in range(22, 0, -2):
        cosine = fma(square * (-1.0 / (order * (order - 1))), cosine, 1.0)
        sine = fma(square * (-1.0 / (order * (order + 1))), sine, 1.0)
    sign = 1.0 - 2.0 * half_turns + 4.0 * floor(half_turns * 0.5)
    return complex_of(cosine * sign, sine * rest * sign)
