"""The harmonic sums of `searches.harmonics`, for many spectra at once."""

from functools import partial

import cupy
import numpy as np
from cupyx import jit

from unsweep.gpu.launch import (
    THREADS,
    WARP,
    WARPS,
    Gpu,
    add_hit,
    blocks,
    gather_hits,
    rawkernel,
    rawkernel_part,
    upload,
    warp_and_lane,
)
from unsweep.searches.harmonics import (
    MOST_PEAKS,
    SAME_PEAK,
    STAGES,
    best_of_stages,
    fundamentals,
    power_ceiling,
    sum_thresholds,
)

_TURNS = 8  # how many runs of 32 half bins a warp sums


def harmonic_peaks(
    whitened: Gpu, nrows: int, lowest_bin: float, highest_bin: float, noise_peaks: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the row, the fundamental in bins and the harmonic count of each strong sum."""
    count = whitened.shape[1] - 2
    thresholds = sum_thresholds(count, lowest_bin, highest_bin, noise_peaks)
    powers = cupy.empty((nrows, count), np.float32)
    ceiling = float(power_ceiling(thresholds))
    grid = blocks(count // 2, 4 * THREADS), nrows
    _interbin(grid, THREADS, whitened, ceiling, powers)
    grid = blocks(count, WARPS * WARP * _TURNS), nrows
    limits = upload(thresholds.ravel(), np.float32)
    rows, hits = gather_hits(
        partial(_sum_harmonics, grid, THREADS, powers, limits, len(thresholds))
    )

    bins, harmonics = fundamentals(hits)
    wanted = (bins >= lowest_bin) & (bins <= highest_bin)
    for row in np.flatnonzero(np.bincount(rows[wanted]) > MOST_PEAKS):
        first, stop = np.searchsorted(rows, [row, row + 1])
        crowd = first + np.flatnonzero(wanted[first:stop])
        wanted[crowd] = False
        wanted[crowd[best_of_stages(hits[crowd])]] = True
    return rows[wanted], bins[wanted], harmonics[wanted]


@rawkernel
def _interbin(whitened: Gpu, ceiling: Gpu, powers: Gpu) -> None:
    parts, out = whitened[jit.blockIdx.y], powers[jit.blockIdx.y]
    first = np.int32(jit.blockIdx.x * 4 * THREADS + jit.threadIdx.x)
    for turn in jit.range(4, unroll=True):
        at = 2 * (first + turn * THREADS)
        if at < len(out):
            real, imaginary = parts[at], parts[at + 1]
            real_step, imaginary_step = real - parts[at + 2], imaginary - parts[at + 3]
            between = 0.5 * (real_step * real_step + imaginary_step * imaginary_step)
            out[at] = cupy.fmin(real * real + imaginary * imaginary, ceiling)
            out[at + 1] = cupy.fmin(between, ceiling)


@rawkernel_part
def _fraction(index: Gpu, numerator: Gpu, stage: Gpu) -> Gpu:
    """round(index * numerator / 2**stage), without overflow."""
    rest = ((index & 31) * numerator + ((1 << stage) >> 1)) >> stage
    return (index >> 5) * (numerator << (5 - stage)) + rest


@rawkernel_part
def _octave(index: Gpu, noctaves: Gpu) -> Gpu:
    octave = 0
    while index >> (octave + 6) > 0 and octave < noctaves - 1:
        octave += 1
    return octave


@rawkernel_part
def _excess(powers: Gpu, thresholds: Gpu, noctaves: Gpu, index: Gpu, stage: Gpu) -> Gpu:
    """One sum less its threshold, added in the order of `_sum_harmonics`."""
    if index < 0 or index >= len(powers):
        return -1.0
    total = 0.0
    for level in range(stage + 1):
        for numerator in range(1, max(2, 1 << level), 2):
            total += powers[_fraction(index, numerator, level)]
    return total - thresholds[STAGES * _octave(index, noctaves) + stage]


@rawkernel_part
def _add_run(
    powers: Gpu, thresholds: Gpu, noctaves: Gpu, first: Gpu, stage: Gpu, hits: Gpu, nhits: Gpu
) -> None:
    """If a run of sums above the threshold starts at `first`, add its peaks."""
    best, height = -1, 0.0
    index, last = first - SAME_PEAK, first
    while index <= last + SAME_PEAK:
        excess = _excess(powers, thresholds, noctaves, index, stage)
        if excess > 0:
            if index < first:
                return
            if best >= 0 and index - best > SAME_PEAK:
                add_hit(hits, nhits, jit.blockIdx.y, best, stage, height)
                height = 0.0
            if excess > height:
                best, height = index, excess
            last = index
        index += 1
    add_hit(hits, nhits, jit.blockIdx.y, best, stage, height)


@rawkernel
def _sum_harmonics(all_powers: Gpu, thresholds: Gpu, noctaves: Gpu, hits: Gpu, nhits: Gpu) -> None:
    powers = all_powers[jit.blockIdx.y]
    warp, lane = warp_and_lane()
    first = warp * _TURNS * WARP + lane
    octave = _octave(first, noctaves)
    for index in range(first, min(first + _TURNS * WARP, np.int32(len(powers))), WARP):
        if index >> (octave + 6) > 0 and octave < noctaves - 1:
            octave += 1
        total, above = 0.0, 0
        for stage in jit.range(STAGES, unroll=True):
            for numerator in jit.range(1, 1 << (STAGES - 1), 2, unroll=True):
                if numerator < max(2, 1 << stage):
                    total += powers[_fraction(index, numerator, stage)]
            above |= np.int32(total > thresholds[STAGES * octave + stage]) << stage
        stage = 0
        while above >> stage:
            if (above >> stage) & 1:
                _add_run(powers, thresholds, noctaves, index, stage, hits, nhits)
            stage += 1
