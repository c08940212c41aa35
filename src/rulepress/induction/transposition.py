"""Transpose a matrix of bits."""

import numpy as np

from rulepress._utils.bitsets import count_words, transpose_block
from rulepress._utils.jit import compile_kernel
from rulepress._utils.types import Array


@compile_kernel
def _transpose(source: Array, block: Array, target: Array) -> None:
    for column in range(source.shape[1]):
        for band in range(target.shape[1]):
            for i in range(64):
                row = band * 64 + i
                block[i] = source[row, column] if row < source.shape[0] else 0
            transpose_block(block)
            for i in range(64):
                target[column * 64 + i, band] = block[i]


def transpose_bitsets(bitsets: Array) -> Array:
    """The same bit matrix, with one bitset for each member."""
    target = np.empty((bitsets.shape[1] * 64, count_words(len(bitsets))), np.int64)
    _transpose(bitsets, np.empty(64, np.int64), target)
    return target
