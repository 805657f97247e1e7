"""Explicit vectors for kernels whose loops are too short or irregular to vectorise by themselves.

LLVM maps a vector to whatever registers the processor has. Indices are flat offsets into C-ordered
arrays, and nothing is checked unless NUMBA_BOUNDSCHECK is set.
"""

from unsweep.simd.vectors import (
    aligned_zeros,
    filled,
    largest,
    load,
    maximum,
    minimum,
    odd_fractions,
    prefetch,
    store,
    store_pair,
    transpose,
)

__all__ = [
    "aligned_zeros",
    "filled",
    "largest",
    "load",
    "maximum",
    "minimum",
    "odd_fractions",
    "prefetch",
    "store",
    "store_pair",
    "transpose",
]
