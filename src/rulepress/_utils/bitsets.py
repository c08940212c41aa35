"""Bitsets: processor instructions for kernels, and packing for their callers.

A bitset is an array of int64 words; member `i` is bit `i % 64` of word `i // 64`. Words are
signed because Numba turns a mix of signed and unsigned integers into floats.

Each instruction is a Python function with an LLVM lowering, so kernels also run uncompiled. Numba's
cache does not see edits to this file: delete the `__pycache__` directories after changing it.
"""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, type_callable

from rulepress._utils.jit import compile_subroutine
from rulepress._utils.types import Array

_WORD = ir.IntType(64)
LESS_EQUAL, EQUAL, LESS_THAN = range(3)  # the values of `kind` in `compare_word`
_WORD_MASK = (1 << 64) - 1


def count_words(bit_count: int) -> int:
    return (bit_count + 63) >> 6


def pack_bits(flags: Array) -> Array:
    """Turn the last axis of a boolean array into bitsets."""
    packed = np.zeros((*flags.shape[:-1], 8 * count_words(flags.shape[-1])), np.uint8)
    packed[..., : (flags.shape[-1] + 7) >> 3] = np.packbits(flags, axis=-1, bitorder="little")
    return packed.view(np.int64)


def unpack_bits(words: Array, bit_count: int) -> Array:
    flags = np.unpackbits(words.view(np.uint8), axis=-1, count=bit_count, bitorder="little")
    return flags.view(np.bool_)


def count_set_bits(bitsets: Array) -> Array:
    return np.bitwise_count(bitsets.view(np.uint64)).sum(axis=-1, dtype=np.int64)


@compile_subroutine
def transpose_block(block: Array) -> None:
    """Transpose 64 words in place, by swapping off-diagonal blocks of halving size."""
    span, mask = 32, 0xFFFFFFFF
    for _ in range(6):
        for square in range(32 // span):
            for offset in range(span):
                i = 2 * span * square + offset
                swapped = ((block[i] >> span) ^ block[i + span]) & mask
                block[i] ^= swapped << span
                block[i + span] ^= swapped
        span >>= 1
        mask ^= mask << span


def popcount(word: int) -> int:
    return (int(word) & _WORD_MASK).bit_count()


def find_lowest_bit(word: int) -> int:
    """Return the index of the lowest set bit of a nonzero word."""
    return (int(word) & -int(word)).bit_length() - 1


def make_bit_mask(index: int) -> int:
    """Return the word in which only bit `index % 64` is set."""
    return int(np.int64(1) << np.int64(index & 63))


def clear_lowest_bit(word: int) -> int:
    return word ^ make_bit_mask(find_lowest_bit(word))


def add_where(totals: Array, start: int, word: int, increment: int) -> None:
    """Add `increment` to the int32 `totals[start + i]` for each set bit `i`."""
    totals[start : start + 64] += unpack_bits(np.array([word]), 64) * np.int32(increment)


def compare_word(kind: int, left: Array, right: Array, start: int, offset: float) -> int:
    """Compare 64 float64 of `left`, from `start`, with those of `right` plus an offset."""
    compare = (np.less_equal, np.equal, np.less)[kind]
    return int(pack_bits(compare(left[start : start + 64], right[start : start + 64] + offset))[0])


def compare_int16_word(kind: int, left: Array, right: Array, start: int, offset: int) -> int:
    """As `compare_word`, for int16 and for LESS_EQUAL or EQUAL. The sum must not overflow."""
    return compare_word(kind, left, right, start, offset)


def prefetch_byte(array: Array, offset: int) -> None:
    """Start to load the cache line at a byte offset into `array`. Any offset is safe."""


def _register_lowering(
    function: Callable[..., Any], result: Any, *parameters: Any
) -> Callable[..., Any]:
    """Register the decorated code generator as the compiled form of `function`."""

    def typer(*argument_types: Any) -> Any:
        return result(
            *(
                actual if declared is types.Array else declared
                for declared, actual in zip(parameters, argument_types, strict=True)
            )
        )

    typer.__signature__ = inspect.signature(function)  # type: ignore[attr-defined]
    type_callable(function)(lambda context: typer)
    return lower_builtin(function, *parameters)


def _get_vector_pointer(
    context: Any, builder: Any, kind: Any, array: Any, start: Any, lane_width: int
) -> Any:
    """Return a pointer to 64 consecutive elements of a contiguous array, as one vector."""
    pointer = builder.gep(context.make_array(kind)(context, builder, array).data, [start])
    return builder.bitcast(pointer, ir.VectorType(ir.IntType(lane_width), 64).as_pointer())


@_register_lowering(popcount, types.int64, types.int64)
def _lower_popcount(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.ctpop(args[0])


@_register_lowering(find_lowest_bit, types.int64, types.int64)
def _lower_find_lowest_bit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.cttz(args[0], ir.IntType(1)(1))


@_register_lowering(make_bit_mask, types.int64, types.int64)
def _lower_make_bit_mask(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.shl(_WORD(1), builder.and_(args[0], _WORD(63)))


@_register_lowering(clear_lowest_bit, types.int64, types.int64)
def _lower_clear_lowest_bit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.and_(args[0], builder.sub(args[0], _WORD(1)))


@_register_lowering(add_where, types.none, types.Array, types.int64, types.int64, types.int32)
def _lower_add_where(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    totals, start, word, increment = args
    pointer = _get_vector_pointer(context, builder, signature.args[0], totals, start, 32)
    zeros = ir.VectorType(ir.IntType(32), 64)(None)
    increments = builder.insert_element(zeros, increment, _WORD(0))
    increments = builder.shuffle_vector(increments, zeros, zeros)
    mask = builder.bitcast(word, ir.VectorType(ir.IntType(1), 64))
    previous = builder.load(pointer, align=4)
    builder.store(
        builder.select(mask, builder.add(previous, increments), previous), pointer, align=4
    )
    return context.get_dummy_value()


@_register_lowering(
    compare_word, types.int64, types.int64, types.Array, types.Array, types.int64, types.float64
)
def _lower_compare_word(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kind, start, float_vector = args[0], args[3], ir.VectorType(ir.DoubleType(), 64)
    left, right = (
        builder.bitcast(
            builder.load(
                _get_vector_pointer(
                    context, builder, signature.args[index], args[index], start, 64
                ),
                align=8,
            ),
            float_vector,
        )
        for index in (1, 2)
    )
    offsets = builder.insert_element(float_vector(None), args[4], _WORD(0))
    offsets = builder.shuffle_vector(offsets, offsets, ir.VectorType(ir.IntType(32), 64)(None))
    right = builder.fadd(right, offsets)
    # The kind is a constant wherever this is inlined, so only one comparison is left.
    word = _WORD(0)
    for comparison, operator in ((LESS_EQUAL, "<="), (EQUAL, "=="), (LESS_THAN, "<")):
        result = builder.bitcast(builder.fcmp_ordered(operator, left, right), _WORD)
        word = builder.select(builder.icmp_signed("==", kind, _WORD(comparison)), result, word)
    return word


@_register_lowering(
    compare_int16_word, types.int64, types.int64, types.Array, types.Array, types.int64, types.int16
)
def _lower_compare_int16_word(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    left, right = (
        builder.load(
            _get_vector_pointer(context, builder, signature.args[index], args[index], args[3], 16),
            align=2,
        )
        for index in (1, 2)
    )
    offsets = builder.insert_element(left.type(None), args[4], _WORD(0))
    offsets = builder.shuffle_vector(offsets, offsets, ir.VectorType(ir.IntType(32), 64)(None))
    right = builder.add(right, offsets)
    equal, less_equal = (
        builder.bitcast(builder.icmp_signed(operator, left, right), _WORD)
        for operator in ("==", "<=")
    )
    return builder.select(builder.icmp_signed("==", args[0], _WORD(EQUAL)), equal, less_equal)


@_register_lowering(prefetch_byte, types.none, types.Array, types.int64)
def _lower_prefetch_byte(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    address = builder.gep(builder.bitcast(data, ir.IntType(8).as_pointer()), [args[1]])
    int32 = ir.IntType(32)
    prototype = ir.FunctionType(ir.VoidType(), [address.type, int32, int32, int32])
    prefetch = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=prototype)
    builder.call(prefetch, [address, int32(0), int32(3), int32(1)])  # read, keep cached, data
    return context.get_dummy_value()
