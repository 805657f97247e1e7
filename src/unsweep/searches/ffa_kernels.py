"""The fast folding algorithm (Staelin 1969), for any number of rows (Morello et al. 2020).

A profile of b bins is stored with its first 32 repeated after it, so that any rotation of it can
be read a whole vector at a time. Profiles are float32 or, for twice the speed, int16.
"""

from typing import Any

import numpy as np

from unsweep.compiled import kernel
from unsweep.simd import filled, largest, load, maximum, store, store_pair

_RAMP = np.arange(32, dtype=np.float32)


@kernel
def row_stride(bins: int) -> int:
    return (bins + 63) // 32 * 32


@kernel
def _lanes(work: np.ndarray) -> int:
    """As a number that the compiler cannot foresee, or it would unroll these short loops."""
    return 64 // work.itemsize + (len(work) >> 60)


@kernel
def _around(phase: Any, bins: int) -> Any:
    """phase % bins, below two turns; as unsigned numbers, a negative difference is the larger."""
    return np.int64(min(np.uint64(phase), np.uint64(phase - bins)))


@kernel
def transform(
    samples: np.ndarray, rows: int, bins: int, cumulative: bool, work: np.ndarray
) -> None:
    """Fold `rows` rows of `bins` at every drift; the result starts `work`, a row every stride.

    If the samples are `cumulative` sums, each row's mean is taken out of them. The result is then
    the cumulative sum of each zero-mean profile, in which any boxcar is one subtraction, and
    integers may wrap around harmlessly. `samples` must be readable 32 past the end, and `work`
    hold two results.
    """
    stride, lanes = row_stride(bins), _lanes(work)
    other = rows * stride
    low_ramp, high_ramp, keep = load(_RAMP, 0), load(_RAMP, 16), np.float32(cumulative)
    per_bin = keep / np.float32(bins)
    # Depth first, so that small transforms are finished while they are in cache.
    firsts, counts, done = np.zeros((3, 64), np.int64)
    counts[0], level = rows, 0
    while level >= 0:
        first, count = firsts[level], counts[level]
        heads = count >> 1
        if count > 2 and done[level] < 2:
            firsts[level + 1] = first + heads * done[level]
            counts[level + 1] = count - heads if done[level] else heads
            done[level], done[level + 1] = done[level] + 1, 0
            level += 1
            continue
        target = (level & 1) * other + first * stride
        source = (~level & 1) * other + first * stride if count > 1 else target
        level -= 1

        for row in range(count if count <= 2 else 0):
            at, to = (first + row) * bins, source + row * stride
            origin = samples[np.uint64(at)] * keep
            mean = (samples[np.uint64(at + bins)] - origin) * per_bin
            low, high, i = low_ramp * mean + origin, high_ramp * mean + origin, 0
            starts = load(samples, at) - low, load(samples, at + 16) - high
            while i < bins:
                store_pair(
                    work, to + i, load(samples, at + i) - low, load(samples, at + i + 16) - high
                )
                low, high = low + np.float32(32) * mean, high + np.float32(32) * mean
                i += lanes * work.itemsize >> 1
            i = bins
            while i < bins + 32 and i + 32 <= stride:
                store_pair(work, to + i, starts[0], starts[1])
                i += bins
            for j in range(i, bins + 32):
                work[to + j] = work[to + j - bins]
        if count == 1:
            continue

        # Fixed-point steps: each output's drift is shared between the halves in proportion.
        unit = np.int64(4294967296.0 / (count - 1))
        head_step, tail_step = (heads - 1) * unit, (count - heads - 1) * unit
        head_place = tail_place = 1 << 31
        tails, rotation = source + heads * stride, 0
        for _ in range(count):
            head = source + (head_place >> 32) * stride
            tail = tails + (tail_place >> 32) * stride
            start, i = load(work, head) + load(work, tail + rotation), lanes
            store(work, target, start)
            while i < bins:
                turned = load(work, tail + _around(rotation + i, bins))
                store(work, target + i, load(work, head + i) + turned)
                i += lanes
            store(work, target + bins, start)
            turn = 1 - ((tail_place + tail_step >> 32) - (tail_place >> 32))
            rotation = _around(rotation + turn, bins)
            head_place, tail_place = head_place + head_step, tail_place + tail_step
            target += stride


@kernel
def resample(cumulative: np.ndarray, factor: float, scale: float, out: np.ndarray) -> None:
    """The cumulative sum at every `factor` samples, held level past its end, times `scale`."""
    last = len(cumulative) - 1
    for i in range(len(out)):
        place = min(i * factor, last)
        below = min(int(place), last - 1)
        low, high = cumulative[np.uint64(below)], cumulative[np.uint64(below + 1)]
        out[i] = scale * (low + (place - below) * (high - low))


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
) -> int:
    """For each base period and its first `ntrials` drifts, the best boxcar's S/N less its penalty.

    `scales` and `penalties` are (base period, width); a scale of 0 ends the widths. Returns the
    highest boxcar in counts, which tells whether any came near to overflowing.
    """
    held = np.empty(len(best) + widths[-1] + 16, np.float32)
    trial, highest, lanes = 0, 0, _lanes(work)
    for base in range(len(ntrials)):
        bins, count = first_bins + base, ntrials[base]
        stride = row_stride(bins)
        transform(cumulative, nsamples // bins, bins, True, work)
        tops, top_widths = best[trial : trial + count], best_widths[trial : trial + count]
        trial += count
        for index in range(len(widths)):
            width, scale, penalty = widths[index], scales[base, index], penalties[base, index]
            if scale == 0:
                break
            # A wide boxcar sees no change from one drift to the next.
            step = max(1, width // 2)
            for drift in range(0, count, step):
                row = drift * stride
                heights, i = load(work, row + width) - load(work, row), lanes
                while i < bins:
                    ends = load(work, row + _around(width + i, bins))
                    heights = maximum(heights, ends - load(work, row + i))
                    i += lanes
                height = largest(heights)
                highest = max(highest, height)
                excess, i = filled(np.float32(height) * scale - penalty), 0
                while i < step:
                    store(held, drift + i, excess)
                    i += lanes >> 1
            for drift in range(count):
                better = held[drift] > tops[drift] or index == 0
                top_widths[drift] = index if better else top_widths[drift]
                tops[drift] = held[drift] if better else tops[drift]
    return highest


@kernel
def describe(
    trials: np.ndarray,
    widths: np.ndarray,
    firsts: np.ndarray,
    bins: np.ndarray,
    rows: np.ndarray,
    periods: np.ndarray,
    duties: np.ndarray,
) -> None:
    """The period and duty cycle of each trial; `firsts`, `bins` and `rows` are by base period."""
    base = 0
    for i in range(len(trials)):
        while trials[i] < firsts[base]:
            base -= 1
        while base + 1 < len(firsts) and trials[i] >= firsts[base + 1]:
            base += 1
        steps = rows[base] - 1
        periods[i] = bins[base] ** 2 * steps / (bins[base] * steps - trials[i] + firsts[base])
        duties[i] = widths[i] / bins[base]
