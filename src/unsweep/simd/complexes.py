"""Vectors of 16 complex numbers, held as their real parts and then their imaginary parts."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from unsweep.simd.vectors import interleaved, pointer, shuffle

_CONTRACT = ("contract",)


class Complexes(types.Type):
    pass


_COMPLEXES = Complexes("Complexes")


@register_model(Complexes)
class _ComplexesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Complexes) -> None:
        super().__init__(manager, kind, ir.VectorType(ir.FloatType(), 32))


def _parts(builder: Any, value: Any, kind: Any = _COMPLEXES) -> list[Any]:
    """The real and the imaginary lanes; a single complex64 fills them all."""
    if kind == _COMPLEXES:
        return [shuffle(builder, value, value, list(range(at, at + 16))) for at in (0, 16)]
    empty = ir.Constant(ir.VectorType(ir.FloatType(), 16), ir.Undefined)
    scalars = (builder.extract_value(value, part) for part in (0, 1))
    firsts = (builder.insert_element(empty, scalar, ir.IntType(32)(0)) for scalar in scalars)
    return [shuffle(builder, first, empty, [0] * 16) for first in firsts]


def _whole(builder: Any, real: Any, imaginary: Any) -> Any:
    return shuffle(builder, real, imaginary, list(range(32)))


def _product(builder: Any, a: Any, b: Any, c: Any, d: Any) -> tuple[Any, Any]:
    ac, bd, ad, bc = (
        builder.fmul(*pair, flags=_CONTRACT) for pair in ((a, c), (b, d), (a, d), (b, c))
    )
    return builder.fsub(ac, bd, flags=_CONTRACT), builder.fadd(ad, bc, flags=_CONTRACT)


def _define(symbol: Callable[..., Any], combine: Callable[..., tuple[Any, Any]]) -> None:
    @type_callable(symbol)
    def _typer(_context: Any) -> Any:
        others = _COMPLEXES, types.complex64
        return lambda left, right: left if left == _COMPLEXES and right in others else None

    @lower_builtin(symbol, Complexes, Complexes)
    @lower_builtin(symbol, Complexes, types.complex64)
    def _lower(_context: Any, builder: Any, signature: Any, args: Any) -> Any:
        parts = _parts(builder, args[0]) + _parts(builder, args[1], signature.args[1])
        return _whole(builder, *combine(builder, *parts))


_define(operator.add, lambda builder, a, b, c, d: (builder.fadd(a, c), builder.fadd(b, d)))
_define(operator.sub, lambda builder, a, b, c, d: (builder.fsub(a, c), builder.fsub(b, d)))
_define(operator.mul, _product)


def _unary(change: Callable[[Any, Any, Any], tuple[Any, Any]]) -> Any:
    @intrinsic
    def operation(_typing: Any, value: Any) -> Any:
        def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
            return _whole(builder, *change(builder, *_parts(builder, args[0])))

        return value(value), generate

    return operation


def _backwards(builder: Any, *parts: Any) -> Any:
    return tuple(shuffle(builder, part, part, list(range(15, -1, -1))) for part in parts)


conjugate = _unary(lambda builder, real, imaginary: (real, builder.fneg(imaginary)))
over_i = _unary(lambda builder, real, imaginary: (imaginary, builder.fneg(real)))
backwards = _unary(_backwards)


@intrinsic
def read(_typing: Any, array: Any, _index: Any) -> Any:
    """The 32 float32 at an index, taken as 16 real parts and 16 imaginary ones."""

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.load(pointer(context, builder, array, args[0], args[1], 32), align=1)

    return _COMPLEXES(array, types.intp), generate


def _writer(lanes: list[int]) -> Any:
    @intrinsic
    def operation(_typing: Any, array: Any, _index: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, _signature: Any, args: Any) -> None:
            ordered = shuffle(builder, args[2], args[2], lanes)
            builder.store(ordered, pointer(context, builder, array, args[0], args[1], 32), align=1)

        return types.void(array, types.intp, value), generate

    return operation


write = _writer(list(range(32)))
write_pairs = _writer(interleaved(0, 16))  # as NumPy lays out complex64
