"""The fast folding algorithm (Staelin 1969), for any number of rows (Morello et al. 2020).

A profile of b bins is stored with its first 16 repeated after it, so that any rotation of it can
be read a whole vector at a time.
"""

import numpy as np

from unsweep.compiled import kernel
from unsweep.simd import largest, load, maximum, store

_RAMP = np.arange(16, dtype=np.float32)


@kernel
def row_stride(bins: int) -> int:
    return (bins + 31) // 16 * 16


@kernel
def _wrap(work: np.ndarray, row: int, bins: int) -> None:
    if bins >= 16:
        store(work, row + bins, load(work, row))
    else:
        for i in range(16):
            work[np.uint64(row + bins + i)] = work[np.uint64(row + i)]


@kernel
def _merge(work: np.ndarray, source: int, target: int, rows: int, bins: int) -> None:
    """Join the transforms of the two halves of `rows` into the transform of them all."""
    stride, head_rows = row_stride(bins), rows // 2
    # Fixed-point steps: each output's drift is shared between the halves in proportion.
    head_step = ((head_rows - 1) << 32) // (rows - 1)
    tail_step = ((rows - head_rows - 1) << 32) // (rows - 1)
    tails = source + head_rows * stride
    head_place = tail_place = 1 << 31
    rotation = 0
    for _ in range(rows):
        head = source + (head_place >> 32) * stride
        tail = tails + (tail_place >> 32) * stride
        at = rotation
        start = load(work, head) + load(work, tail + at)
        store(work, target, start)
        for i in range(16, bins, 16):
            at += 16
            at -= bins * (at >= bins)
            store(work, target + i, load(work, head + i) + load(work, tail + at))
        if bins >= 16:
            store(work, target + bins, start)
        else:
            _wrap(work, target, bins)
        rotation += 1 - ((tail_place + tail_step >> 32) - (tail_place >> 32))
        rotation -= bins * (rotation >= bins)
        head_place, tail_place = head_place + head_step, tail_place + tail_step
        target += stride


@kernel
def transform(
    samples: np.ndarray, rows: int, bins: int, cumulative: bool, work: np.ndarray
) -> None:
    """Fold `rows` rows of `bins` at every drift; the result starts `work`, a row every stride.

    If the samples are `cumulative` sums, each row's mean is taken out of them. The result is then
    the cumulative sum of each zero-mean profile, in which any boxcar is one subtraction.
    `samples` must be readable 16 past the end, and `work` hold two results.
    """
    stride = row_stride(bins)
    other = rows * stride
    ramp = load(_RAMP, 0)
    # Depth first, so that small transforms are finished while they are in cache.
    stack = np.empty((128, 4), np.int64)
    stack[0, 0], stack[0, 1], stack[0, 2], stack[0, 3] = 0, rows, 0, 0
    depth = 0
    while depth >= 0:
        first, count, side = stack[depth, 0], stack[depth, 1], stack[depth, 2]
        target = side + first * stride
        if count == 1:
            at = first * bins
            origin = samples[at] * np.float32(cumulative)
            mean = (samples[at + bins] - origin) * np.float32(cumulative) / np.float32(bins)
            for i in range(0, bins, 16):
                store(work, target + i, load(samples, at + i) - origin - (ramp + i) * mean)
            _wrap(work, target, bins)
            depth -= 1
        elif stack[depth, 3]:
            _merge(work, other - side + first * stride, target, count, bins)
            depth -= 1
        else:
            stack[depth, 3] = 1
            for start, size in ((first + count // 2, count - count // 2), (first, count // 2)):
                depth += 1
                stack[depth, 0], stack[depth, 1] = start, size
                stack[depth, 2], stack[depth, 3] = other - side, 0


@kernel
def resample(cumulative: np.ndarray, factor: float, out: np.ndarray) -> None:
    """The cumulative sum at every `factor` samples, held level past its end."""
    last = len(cumulative) - 1
    for i in range(len(out)):
        place = min(i * factor, last)
        below = min(int(place), last - 1)
        low, high = cumulative[np.uint64(below)], cumulative[np.uint64(below + 1)]
        out[i] = low + (place - below) * (high - low)


@kernel
def scan(
    cumulative: np.ndarray,
    nsamples: int,
    first_bins: int,
    ntrials: np.ndarray,
    widths: np.ndarray,
    scales: np.ndarray,
    penalties: np.ndarray,
    work: np.ndarray,
    best: np.ndarray,
    best_widths: np.ndarray,
) -> None:
    """For each base period and its first `ntrials` drifts, the best boxcar's S/N less its penalty.

    `scales` and `penalties` are (base period, width); a scale of 0 ends the widths.
    """
    latest = np.empty(len(widths), np.float32)
    due = np.empty(len(widths), np.int64)
    trial = 0
    for base in range(len(ntrials)):
        bins = first_bins + base
        stride = row_stride(bins)
        transform(cumulative, nsamples // bins, bins, True, work)
        nwidths = 0
        while nwidths < len(widths) and scales[base, nwidths] > 0:
            due[nwidths] = 0
            nwidths += 1
        for drift in range(ntrials[base]):
            row = drift * stride
            top, top_width = np.float32(-np.inf), 0
            for index in range(nwidths):
                if due[index] == drift:
                    at = width = widths[index]
                    # A wide boxcar sees no change from one drift to the next.
                    due[index] += max(1, width // 2)
                    heights = load(work, row + at) - load(work, row)
                    for i in range(16, bins, 16):
                        at += 16
                        at -= bins * (at >= bins)
                        heights = maximum(heights, load(work, row + at) - load(work, row + i))
                    latest[index] = largest(heights) * scales[base, index] - penalties[base, index]
                top_width = index if latest[index] > top else top_width
                top = max(top, latest[index])
            best[trial], best_widths[trial] = top, top_width
            trial += 1
