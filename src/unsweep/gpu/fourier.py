"""Transforms of many series at once, their whitening, and resampling for acceleration."""

from typing import Any

import cupy
import numpy as np
from cupy.cuda import cufft
from cupyx import jit

from unsweep.gpu.launch import (
    THREADS,
    WARP,
    WARPS,
    Gpu,
    blocks,
    rawkernel,
    thread_index,
    upload,
    warp_and_lane,
    warp_sum,
)
from unsweep.searches.acceleration import RUN
from unsweep.spectrum import CLIP, CLIPPED_MEAN, SETTLED, noise_blocks, smoothed_level
from unsweep.threads import PerThread

# A cuFFT plan is slow to make and fixes the number of rows, so rows go in groups of one size.
_GROUP_SAMPLES, _LARGEST_GROUP = 1 << 23, 64
_PLANS: PerThread[dict[tuple[int, int], Any]] = PerThread(dict)
# On the CPU each block's clipping starts from the level of the one above. That start is soon
# forgotten, so a run of blocks gets the same levels by beginning a few blocks early.
_BLOCK_RUN, _RUN_UP = 32, 12
_RESAMPLED_EACH = 8


def _group(length: int) -> int:
    return min(max(1, _GROUP_SAMPLES // length), _LARGEST_GROUP)


def whole_groups(samples: int, length: int) -> int:
    """How many rows of `length` to take at once, to hold about `samples`."""
    return min(max(1, samples // length // _group(length)), 64) * _group(length)


def empty_rows(count: int, width: int, length: int) -> Gpu:
    """At least `count` float32 rows, for transforms of `length`. The spare ones are zero."""
    rows = cupy.empty((blocks(count, _group(length)) * _group(length), width), np.float32)
    if spare := rows[count:].nbytes:
        rows[count:].data.memset_async(0, spare)
    return rows


def _transform(source: Gpu, length: int, kind: int, width: int) -> Gpu:
    group, plans = _group(length), _PLANS.get()
    if (length, kind) not in plans:
        plans[length, kind] = cufft.Plan1d(length, kind, group)
    out = cupy.empty((len(source), width), np.float32)
    for first in range(0, len(source), group):
        plans[length, kind].fft(source[first : first + group], out[first : first + group], 0)
    return out


def spectra_of(series: Gpu) -> Gpu:
    """The transforms of `empty_rows`, not normalised, as real and imaginary parts in turn."""
    length = series.shape[1]
    return _transform(series, length, cufft.CUFFT_R2C, length + 2)


def low_passed(spectra: Gpu, rows: np.ndarray, length: int) -> Gpu:
    """`fourier.low_passed` of some rows."""
    lowest = empty_rows(len(rows), length + 2, length)
    grid = blocks(length + 2), len(rows)
    _truncate(grid, THREADS, spectra, upload(rows, np.int32), length**-0.5, lowest)
    return _transform(lowest, length, cufft.CUFFT_C2R, length)


def resampled(series: Gpu, nsamples: int, rows: np.ndarray, curvatures: np.ndarray) -> Gpu:
    """`acceleration.resample` of some rows, scaled so that `spectra_of` them is orthonormal."""
    length = series.shape[1]
    out = empty_rows(len(rows), length, length)
    _resample(
        (blocks(length, THREADS * _RESAMPLED_EACH), len(rows)), THREADS, series, nsamples,
        upload(rows, np.int32), upload(curvatures, np.float64), length**-0.5, out,
    )  # fmt: skip
    return out


class Whitener:
    """Whitens spectra of `nbins`, and blanks the `birdies` among them."""

    def __init__(self, nbins: int, birdies: np.ndarray) -> None:
        edges, _, knots = noise_blocks(nbins)
        self._nbins = nbins
        self._edges, self._knots = upload(edges, np.int32), upload(knots, np.int32)
        kept = np.ones(nbins, np.uint8)
        kept[0] = kept[birdies] = 0
        self._kept = upload(kept, np.uint8)

    def __call__(self, spectra: Gpu, count: int) -> Gpu:
        """Whiten `count` rows of `spectra_of` in place, and return their gains."""
        length, nblocks = 2 * (self._nbins - 1), len(self._edges) - 1
        powers = cupy.empty((count, nblocks), np.float32)
        grid = blocks(nblocks, WARPS * _BLOCK_RUN), count
        _clipped_means(grid, THREADS, spectra, self._edges, 1 / length, powers)

        levels = [smoothed_level(row, self._nbins) for row in powers.get().astype(float)]
        relative = upload([(level.white / level.powers) ** 0.5 for level in levels], np.float32)
        scales = upload([(level.white * length) ** -0.5 for level in levels], np.float32)
        gains = cupy.empty((count, self._nbins), np.float32)
        grid = len(self._knots) - 1, count
        _scale(grid, THREADS, spectra, self._knots, relative, scales, self._kept, gains)
        return gains


@rawkernel
def _truncate(spectra: Gpu, rows: Gpu, scale: Gpu, out: Gpu) -> None:
    at, row = thread_index(), jit.blockIdx.y
    last = out.shape[1] - 1
    if at <= last:
        # cuFFT needs the highest bin to be real.
        out[row, at] = spectra[rows[row], at] * scale if at < last else 0.0


@rawkernel
def _resample(series: Gpu, nsamples: Gpu, rows: Gpu, curvatures: Gpu, scale: Gpu, out: Gpu) -> None:
    row = np.int32(jit.blockIdx.y)
    source, target, curvature = series[rows[row]], out[row], curvatures[row]
    first = np.int32(jit.blockIdx.x * THREADS * _RESAMPLED_EACH + jit.threadIdx.x)
    for turn in jit.range(_RESAMPLED_EACH, unroll=True):
        at = first + turn * THREADS
        offset = np.float64(2 * (at & -RUN) + RUN - nsamples) / 2
        bend = curvature * offset
        place = at + np.int32(cupy.rint(bend * offset * (1 + 2 * bend)))
        if at < len(target):
            inside = at < nsamples and place >= 0 and place < nsamples
            target[at] = source[place] * scale if inside else 0.0


@rawkernel
def _clipped_means(spectra: Gpu, edges: Gpu, scale: Gpu, out: Gpu) -> None:
    run, lane = warp_and_lane()
    parts, means = spectra[jit.blockIdx.y], out[jit.blockIdx.y]
    first, stop = run * _BLOCK_RUN, (run + 1) * _BLOCK_RUN
    level = 1.0
    for block in range(min(stop + _RUN_UP, np.int32(len(means))) - 1, first - 1, -1):
        for _ in range(60):
            total = 0.0
            for at in range(2 * (edges[block] + lane), 2 * edges[block + 1], 2 * WARP):
                power = parts[at] * parts[at] + parts[at + 1] * parts[at + 1]
                total += cupy.fmin(power * scale, CLIP * level)
            previous = level
            level = max(warp_sum(total) / ((edges[block + 1] - edges[block]) * CLIPPED_MEAN), 1e-20)
            if cupy.absolute(level - previous) < SETTLED * level:
                break
        if block < stop and lane == 0:
            means[block] = level


@rawkernel
def _scale(spectra: Gpu, knots: Gpu, values: Gpu, scales: Gpu, kept: Gpu, gains: Gpu) -> None:
    knot, row = np.int32(jit.blockIdx.x), np.int32(jit.blockIdx.y)
    first, stop, value = knots[knot], knots[knot + 1], values[row, knot]
    slope = (values[row, knot + 1] - value) / np.float32(stop - first)
    for at in range(first + np.int32(jit.threadIdx.x), stop, THREADS):
        gain = value + slope * (at - first)
        gains[row, at] = cupy.fmin(gain, 1.0 / gain) * kept[at]
        factor = gain * scales[row] * kept[at]
        spectra[row, 2 * at] *= factor
        spectra[row, 2 * at + 1] *= factor
