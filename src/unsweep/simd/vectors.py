"""Vectors of 64 bytes of one real type."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.extending import intrinsic, models, overload, register_model


def aligned_zeros(shape: int | tuple[int, ...], dtype: type = np.float32) -> np.ndarray:
    """An array that starts on a cache line, so that whole-vector stores never straddle two."""
    raw = np.zeros(int(np.prod(shape)) * np.dtype(dtype).itemsize + 64, np.uint8)
    skip = -raw.ctypes.data % 64
    return raw[skip : skip + len(raw) - 64].view(dtype).reshape(shape)


class Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.lanes = 512 // dtype.bitwidth
        self.is_float = isinstance(dtype, types.Float)
        super().__init__(f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def pointer(context: Any, builder: Any, array_type: Any, value: Any, index: Any, lanes: int) -> Any:
    """Point at `lanes` elements of an array, from `index` on."""
    array = context.make_array(array_type)(context, builder, value)
    if config.BOUNDSCHECK:
        for end in (index, builder.add(index, index.type(lanes - 1))):
            cgutils.do_boundscheck(context, builder, end, array.nitems)
    element = context.get_value_type(array_type.dtype)
    address = builder.gep(array.data, [index])
    return builder.bitcast(address, ir.VectorType(element, lanes).as_pointer())


def shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), lanes)
    return builder.shuffle_vector(first, second, mask)


def _broadcast(context: Any, builder: Any, value: Any, value_type: Any, vector: Vector) -> Any:
    if isinstance(value_type, Vector):
        return value
    empty = ir.Constant(context.get_value_type(vector), ir.Undefined)
    scalar = context.cast(builder, value, value_type, vector.dtype)
    first = builder.insert_element(empty, scalar, ir.IntType(32)(0))
    return shuffle(builder, first, empty, [0] * vector.lanes)


@intrinsic
def load(_typing: Any, array: Any, _index: Any) -> Any:
    """The vector at an index. Bytes are widened to int16, the type in which they are summed."""
    widen = array.dtype == types.int8
    vector = Vector(types.int16 if widen else array.dtype)

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        value = builder.load(
            pointer(context, builder, array, args[0], args[1], vector.lanes), align=1
        )
        return builder.sext(value, context.get_value_type(vector)) if widen else value

    return vector(array, types.intp), generate


@intrinsic
def store(_typing: Any, array: Any, _index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        builder.store(
            args[2], pointer(context, builder, array, args[0], args[1], value.lanes), align=1
        )

    return (types.void(array, types.intp, value), generate) if array.dtype == value.dtype else None


@intrinsic
def store_pair(_typing: Any, array: Any, _index: Any, first: Any, second: Any) -> Any:
    """Store two float32 vectors in a row; an int16 array gets them rounded, modulo 2¹⁶."""

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        value = shuffle(builder, args[2], args[3], list(range(32)))
        if array.dtype == types.int16:
            # Adding 1.5 * 2²³ leaves a float's nearest integer in its lowest bits.
            value = builder.fadd(value, ir.Constant(value.type, [1.5 * 2**23] * 32))
            words = builder.bitcast(value, ir.VectorType(ir.IntType(32), 32))
            value = builder.trunc(words, ir.VectorType(ir.IntType(16), 32))
        builder.store(value, pointer(context, builder, array, args[0], args[1], 32), align=1)

    return types.void(array, types.intp, first, second), generate


@intrinsic
def filled(_typing: Any, value: Any) -> Any:
    """A vector with `value`, a float32 or an int16, in every lane."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _broadcast(context, builder, args[0], value, signature.return_type)

    return Vector(value)(value), generate


def _lanewise(combine: Callable[[Any, Vector, Any, Any], Any]) -> Any:
    """An operation on a vector and either another vector or a number."""

    @intrinsic
    def operation(_typing: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
            other = _broadcast(context, builder, args[1], right, left)
            return combine(builder, left, args[0], other)

        return left(left, right), generate

    return operation


def _choose(comparison: str) -> Callable[[Any, Vector, Any, Any], Any]:
    def combine(builder: Any, vector: Vector, left: Any, right: Any) -> Any:
        compare = builder.fcmp_ordered if vector.is_float else builder.icmp_signed
        return builder.select(compare(comparison, left, right), left, right)

    return combine


def _define(symbol: Callable[..., Any], instruction: str) -> None:
    def combine(builder: Any, vector: Vector, left: Any, right: Any) -> Any:
        return getattr(builder, "f" * vector.is_float + instruction)(left, right)

    operation = _lanewise(combine)

    @overload(symbol)
    def _overload(left: Any, right: Any) -> Any:  # noqa: ARG001
        def implementation(left: Any, right: Any) -> Any:
            return operation(left, right)

        return implementation if isinstance(left, Vector) else None


_define(operator.add, "add")
_define(operator.sub, "sub")
_define(operator.mul, "mul")
_define(operator.rshift, "ashr")
maximum = _lanewise(_choose(">"))
minimum = _lanewise(_choose("<"))


@intrinsic
def largest(_typing: Any, vector: Any) -> Any:
    """The largest lane."""

    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        value, half = args[0], vector.lanes // 2
        while half:
            low = shuffle(builder, value, value, list(range(half)))
            high = shuffle(builder, value, value, list(range(half, 2 * half)))
            value, half = _choose(">")(builder, vector, low, high), half // 2
        return builder.extract_element(value, ir.IntType(32)(0))

    return vector.dtype(vector), generate


@intrinsic(prefer_literal=True)
def odd_fractions(_typing: Any, array: Any, block: Any, half: Any, denominator: Any) -> Any:
    """Sum array[round(i * k / denominator)] over odd k below the denominator, a literal up to 32.

    The lanes are i = 32 * block + 16 * half + (0 to 15), where `half` is a literal 0 or 1. Each
    term is then one load and one fixed shuffle, in place of sixteen scattered reads.
    """
    if not all(isinstance(value, types.IntegerLiteral) for value in (half, denominator)):
        return None
    first, parts = 16 * half.literal_value, denominator.literal_value

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        total = None
        for k in range(1, parts, 2):
            lanes = [(i * k + parts // 2) // parts for i in range(first, first + 16)]
            index = builder.mul(args[1], args[1].type(32 * k // parts))
            index = builder.add(index, index.type(lanes[0]))
            value = builder.load(pointer(context, builder, array, args[0], index, 16), align=1)
            term = shuffle(builder, value, value, [lane - lanes[0] for lane in lanes])
            total = term if total is None else builder.fadd(total, term)
        return total

    return Vector(array.dtype)(array, types.unliteral(block), half, denominator), generate


@intrinsic
def transpose(
    _typing: Any, source: Any, _at: Any, _step: Any, out: Any, _out_at: Any, _out_step: Any
) -> Any:
    """Copy a square of 16 by 16 four-byte values, turning its rows into columns."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def row(side: int, number: int) -> Any:
            array, first, stride = args[side : side + 3]
            index = builder.add(first, builder.mul(stride, stride.type(number)))
            return pointer(context, builder, signature.args[side], array, index, 16)

        rows = [builder.load(row(0, number), align=1) for number in range(16)]
        # Four perfect shuffles make a transposition.
        for _ in range(4):
            rows = [
                shuffle(builder, rows[pair], rows[pair + 8], interleaved(first, 8))
                for pair in range(8)
                for first in (0, 8)
            ]
        for number, value in enumerate(rows):
            builder.store(value, row(3, number), align=1)

    return types.void(source, types.intp, types.intp, out, types.intp, types.intp), generate


def interleaved(first: int, count: int) -> list[int]:
    """The lanes that take turns between two vectors of 16."""
    return [lane + side for lane in range(first, first + count) for side in (0, 16)]


@intrinsic
def prefetch(_typing: Any, array: Any, _index: Any) -> Any:
    """Start to bring a cache line from memory. The index may lie outside the array."""

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        address = builder.gep(context.make_array(array)(context, builder, args[0]).data, args[1:])
        word = ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        for_reading, every_level, data = word(0), word(3), word(1)
        byte = builder.bitcast(address, cgutils.voidptr_t)
        builder.call(function, [byte, for_reading, every_level, data])

    return types.void(array, types.intp), generate
