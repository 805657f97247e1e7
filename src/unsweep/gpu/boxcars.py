"""The single-pulse search of `searches.boxcars`, for many series at once."""

from collections.abc import Sequence
from functools import partial

import cupy
import numpy as np
from cupyx import jit

from unsweep.dedispersion import Trial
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
    thread_index,
    upload,
    warp_and_lane,
    warp_max,
    warp_sum,
)
from unsweep.searches.boxcars import (
    BASELINE_BLOCKS,
    CLIPPED_VARIANCE,
    KEPT,
    MOST_STRETCHES,
    NOISE_SAMPLES,
    THRESHOLD,
    events_of,
    pyramid_levels,
)

_STRIDE = 8 * WARP  # cells that a warp checks at once


def find_events(series: Gpu, trials: Sequence[Trial], max_width_s: float) -> np.ndarray:
    """The events (EVENT_DTYPE) in the trials' series, which are the first rows of `series`."""
    nrows, nsamples, tsamp_s = len(trials), trials[0].nsamples, trials[0].tsamp_s
    levels = pyramid_levels(nsamples, max_width_s / tsamp_s)
    counts = [blocks(nsamples, 1 << level) for level in range(levels)]
    starts = np.cumsum([0, *counts]).tolist()
    pyramid = cupy.empty((nrows, starts[-1]), np.float32)

    block = 2 << levels
    nblocks = max(1, nsamples // block)
    ngroups = max(1, nblocks // BASELINE_BLOCKS)
    means, baselines = (cupy.empty((nrows, size), np.float32) for size in (nblocks, ngroups))
    _block_means((blocks(nblocks, WARPS), nrows), THREADS, series, min(block, nsamples), means)
    _middle_means((blocks(ngroups), nrows), THREADS, means, baselines)
    _detrend(
        (blocks(nsamples), nrows), THREADS, series, nsamples, levels + 1,
        np.float64(ngroups / nblocks), baselines, pyramid,
    )  # fmt: skip
    for level in range(1, levels):
        _halve((blocks(counts[level]), nrows), THREADS, pyramid, starts[level - 1], starts[level])

    edges = upload(starts, np.int32)
    complete = upload([trial.ncomplete or nsamples for trial in trials], np.int32)
    sigmas = cupy.empty((nrows, levels), np.float32)
    _noise((levels, nrows), WARP, pyramid, edges, complete, sigmas)
    grid = MOST_STRETCHES, nrows, levels
    rows, hits = gather_hits(partial(_search, grid, WARP, pyramid, edges, sigmas))
    return events_of(hits, tsamp_s, np.array([trial.dm for trial in trials])[rows])


@rawkernel
def _block_means(series: Gpu, size: Gpu, out: Gpu) -> None:
    block, lane = warp_and_lane()
    samples = series[jit.blockIdx.y]
    if block < out.shape[1]:
        total = 0.0
        for at in range(block * size + lane, (block + 1) * size, WARP):
            total += samples[at]
        total = warp_sum(total)
        if lane == 0:
            out[jit.blockIdx.y, block] = total / size


@rawkernel
def _middle_means(all_means: Gpu, baselines: Gpu) -> None:
    """The mean of the middle half of each group."""
    group = thread_index()
    means, out = all_means[jit.blockIdx.y], baselines[jit.blockIdx.y]
    if group >= len(out):
        return
    first = np.int32(group * len(means) // len(out))
    stop = np.int32((group + 1) * len(means) // len(out))
    low = (stop - first) >> 2
    high, total = stop - first - low, 0.0
    for block in range(first, stop):
        rank = 0
        for other in range(first, stop):
            rank += means[other] < means[block] or (means[other] == means[block] and other < block)
        if rank >= low and rank < high:
            total += means[block]
    out[group] = total / (high - low)


@rawkernel
def _detrend(
    series: Gpu, nsamples: Gpu, block_bits: Gpu, groups_per_block: Gpu, baselines: Gpu, out: Gpu
) -> None:
    at, row = thread_index(), jit.blockIdx.y
    if at < nsamples:
        last = np.int32(baselines.shape[1]) - 1
        position = (np.float64(at >> block_bits) + 0.5) * groups_per_block - 0.5
        position = cupy.fmin(cupy.fmax(position, 0), last)
        below = np.int32(position)
        low, high = baselines[row, below], baselines[row, min(below + 1, last)]
        out[row, at] = series[row, at] - (low + np.float32(position - below) * (high - low))


@rawkernel_part
def _cell(cells: Gpu, at: Gpu, stop: Gpu) -> Gpu:
    return cells[at] if at < stop else 0.0


@rawkernel
def _halve(pyramid: Gpu, first: Gpu, stop: Gpu) -> None:
    cells, index = pyramid[jit.blockIdx.y], thread_index()
    at = first + 2 * index
    if at < stop:
        cells[stop + index] = cells[at] + _cell(cells, at + 1, stop)


@rawkernel
def _noise(pyramid: Gpu, edges: Gpu, complete: Gpu, sigmas: Gpu) -> None:
    """The noise of a level's cells: white, unless pairs of them are significantly noisier."""
    level, lane = warp_and_lane()
    cells, count = pyramid[jit.blockIdx.y], complete[jit.blockIdx.y] >> level
    size, white, excess = min(NOISE_SAMPLES, count >> 1), np.float32(1 << level), np.float32(1)
    if size >= 16:
        variance, step = 2 * white, count // size
        for _ in range(30):
            total = 0.0
            for at in range(edges[level] + lane * step, edges[level] + size * step, WARP * step):
                pair = cells[at] + cells[at + 1]
                total += cupy.fmin(pair * pair, 9 * variance)
            previous, variance = variance, warp_sum(total) / size / CLIPPED_VARIANCE
            if variance < 1.02 * previous:
                break
        if variance / (2 * white) > 1 + 2.5 * cupy.sqrt(2.0 / size):
            excess = variance / (2 * white)
    if lane == 0:
        sigmas[jit.blockIdx.y, level] = cupy.sqrt(white * excess)


@rawkernel_part
def _keep(kept: Gpu, count: Gpu, centre: Gpu, width: Gpu, snr: Gpu) -> Gpu:
    """Offer a hit, in place of one that it overlaps or of the weakest."""
    place = count if count < KEPT else 0
    for row in range(count):
        if 2 * cupy.absolute(kept[3 * row] - centre) < kept[3 * row + 1] + width:
            place = row
            break
        if place < count and kept[3 * row + 2] < kept[3 * place + 2]:
            place = row
    if place == count or kept[3 * place + 2] < snr:
        kept[3 * place], kept[3 * place + 1], kept[3 * place + 2] = centre, width, snr
    return max(count, place + 1)


@rawkernel_part
def _scale(width: Gpu, level: Gpu, sigma: Gpu) -> Gpu:
    """Single cells repeat the pairs of the level below."""
    return 1 / (cupy.sqrt(np.float32(width)) * sigma) if width > 1 or level == 0 else 0.0


@rawkernel
def _search(pyramid: Gpu, edges: Gpu, sigmas: Gpu, hits: Gpu, nhits: Gpu) -> None:
    """A warp skims one stretch of one level, and its first lane goes through what stands out."""
    kept = jit.shared_memory(np.float64, 3 * KEPT)
    stretch, lane = warp_and_lane()
    row, level = np.int32(jit.blockIdx.y), np.int32(jit.blockIdx.z)
    cells, sigma, nsamples = pyramid[row], sigmas[row, level], edges[1]
    origin, end, size = edges[level], edges[level + 1], 1 << level
    length = (nsamples + MOST_STRETCHES - 1) // MOST_STRETCHES
    stop = min(origin + (((stretch + 1) * length + size - 1) >> level), end)
    ones, twos, threes = _scale(1, level, sigma), _scale(2, level, sigma), _scale(3, level, sigma)
    count = 0
    for start in range(origin + ((stretch * length + size - 1) >> level), stop, _STRIDE):
        best = 0.0
        for turn in jit.range(0, _STRIDE, WARP, unroll=True):
            at = start + turn + lane
            one = _cell(cells, at, end)
            two = one + _cell(cells, at + 1, end)
            best = cupy.fmax(best, cupy.fmax(one * ones, two * twos))
            best = cupy.fmax(best, (two + _cell(cells, at + 2, end)) * threes)
        best = warp_max(best)
        if best < THRESHOLD or lane > 0:
            continue
        for at in range(start, min(start + _STRIDE, stop)):
            total = 0.0
            for width in jit.range(1, 4, unroll=True):
                total += _cell(cells, at + width - 1, end)
                snr = total * (ones if width == 1 else twos if width == 2 else threes)
                if snr >= THRESHOLD:
                    centre = (np.float64(at - origin) + 0.5 * width) * size
                    centre = min(centre, np.float64(nsamples) - 0.5)
                    count = _keep(kept, count, centre, width * size, snr)
    for place in range(count):
        add_hit(hits, nhits, row, kept[3 * place], kept[3 * place + 1], kept[3 * place + 2])
