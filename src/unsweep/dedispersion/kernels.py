"""Sums of shifted integer rows, which is all that dedispersion is."""

import numpy as np

from unsweep.compiled import kernel
from unsweep.simd import filled, load, maximum, minimum, prefetch, store

# Rows are summed this many samples at a time, so they must be readable, and the output
# writable, up to the next multiple.
STRIP = 128
_AHEAD = 768


@kernel
def sum_rows(
    source: np.ndarray,
    offsets: np.ndarray,
    edges: np.ndarray,
    count: int,
    out: np.ndarray,
    out_stride: int,
) -> None:
    """Row g of `out` = the sum of source[o : o + count] for o in offsets[edges[g] : edges[g + 1]].

    Bytes are channels, which stream from memory. Wider rows are sub-bands that every group
    shares, so all groups finish a strip while it is in cache.
    """
    zero, streaming = filled(np.int16(0)), source.itemsize == 1
    tile = count if streaming else STRIP
    for first in range(0, count, tile):
        for group in range(len(edges) - 1):
            for time in range(first, first + tile, STRIP):
                a = b = c = d = zero
                for row in range(edges[group], edges[group + 1]):
                    at = offsets[np.uint64(row)] + time
                    if streaming:
                        prefetch(source, at + _AHEAD)
                        prefetch(source, at + _AHEAD + 64)
                    a = a + load(source, at)
                    b = b + load(source, at + 32)
                    c = c + load(source, at + 64)
                    d = d + load(source, at + 96)
                at = group * out_stride + time
                store(out, at, a)
                store(out, at + 32, b)
                store(out, at + 64, c)
                store(out, at + 96, d)


@kernel
def make_subbands(
    source: np.ndarray,
    offsets: np.ndarray,
    edges: np.ndarray,
    count: int,
    shift: int,
    limit: int,
    halves: np.ndarray,
) -> None:
    """Fill `halves`, (batch, row, time); `offsets` and `edges` have a row for each batch.

    A sub-band is two groups of channels, p and q. Its rows are p[t] + q[t] and p[t] + q[t + 1],
    scaled and clipped. Memory is the bottleneck, so its channels serve every batch in turn.
    """
    nbatches, nrows, stride = halves.shape
    rounding = (1 << shift) >> 1
    for row in range(0, nrows, 2):
        for batch in range(nbatches):
            pair = halves[batch, row : row + 2].ravel()
            sum_rows(source, offsets[batch], edges[batch, row : row + 3], count, pair, stride)
            for at in range(0, count, 32):
                early = load(pair, at) + rounding
                whole = (early + load(pair, at + stride)) >> shift
                half = (early + load(pair, at + stride + 1)) >> shift
                store(pair, at, minimum(maximum(whole, -limit), limit))
                store(pair, at + stride, minimum(maximum(half, -limit), limit))


@kernel
def pool(sums: np.ndarray, factor: int, scale: float, offset: float, out: np.ndarray) -> None:
    """out = (the sum of every `factor` samples - offset) * scale."""
    gain, level = np.float32(scale), np.float32(offset)
    if factor == 1:
        for i in range(len(out)):
            out[i] = (np.float32(sums[i]) - level) * gain
    elif factor == 2:
        for i in range(len(out)):
            pair = np.float32(sums[np.uint64(2 * i)]) + np.float32(sums[np.uint64(2 * i + 1)])
            out[i] = (pair - level) * gain
    else:
        for i in range(len(out)):
            total = np.float32(0)
            for j in range(factor):
                total += np.float32(sums[np.uint64(i * factor + j)])
            out[i] = (total - level) * gain


@kernel
def pool_rows(
    sums: np.ndarray,
    stride: int,
    parts: int,
    factor: int,
    scale: float,
    out: np.ndarray,
    first: int,
    count: int,
) -> None:
    """Pool every `parts` rows of `sums` into `count` columns of a row of `out`."""
    extra = np.empty(count, np.float32)
    for row in range(len(out)):
        target = out[row][first : first + count]
        pool(sums[row * parts * stride :], factor, scale, 0.0, target)
        for part in range(1, parts):
            pool(sums[(row * parts + part) * stride :], factor, scale, 0.0, extra)
            for i in range(count):
                target[i] += extra[i]


@kernel
def quarter(block: np.ndarray, out: np.ndarray) -> None:
    """Sum fours of samples and halve them, which keeps the noise at the same number of counts."""
    for channel in range(out.shape[0]):
        words, coarse = block[channel].view(np.int32), out[channel]
        for i in range(len(coarse)):
            word = words[i]
            total = np.int32(np.int8(word)) + np.int32(np.int8(word >> 8))
            total = np.int32(total + np.int32(np.int8(word >> 16)) + np.int32(word >> 24))
            # Ties go to the even count, as rounding them all one way would shift the mean.
            halved = np.int32((total + ((total >> 1) & 1)) >> 1)
            coarse[i] = min(max(halved, np.int32(-127)), np.int32(127))
