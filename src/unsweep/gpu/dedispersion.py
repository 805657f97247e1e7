"""The two stages of `dedispersion.tree`, which give the same integer sums here."""

from collections.abc import Sequence

import cupy
import numpy as np
from cupyx import jit

from unsweep.dedispersion import Cube, Plan, Trial
from unsweep.fourier import fast_length
from unsweep.gpu.fourier import empty_rows
from unsweep.gpu.launch import THREADS, Gpu, blocks, rawkernel, rawkernel_part, thread_index, upload
from unsweep.threads import Workers

_ZEROS = 8  # on both sides of each channel
_BLOCK = 1 << 18


def series_rows(trials: Sequence[Trial]) -> Gpu:
    """Zeros, with room for the trials' series and the padding of their transforms."""
    length = fast_length(trials[0].nsamples)
    rows = empty_rows(len(trials), length, length)
    rows.data.memset_async(0, rows.nbytes)
    return rows


def upload_series(trials: Sequence[Trial]) -> Gpu:
    """What `GpuCube.dedisperse` would give, from sums that the CPU made."""
    rows = series_rows(trials)
    for row, trial in enumerate(trials):
        rows[row, : trial.nsamples].set(trial.series())
    return rows


def _shapes(cube: Cube, plan: Plan) -> dict[int, tuple[int, int]]:
    return {
        level: (cube.header.nchans, cube.levels[level].nsamples + 2 * _ZEROS)
        for level, _ in cube.schedule(plan)
    }


class GpuCube:
    """A copy of the levels of a cube that a plan needs."""

    @staticmethod
    def nbytes(cube: Cube, plan: Plan) -> int:
        return sum(nchans * length for nchans, length in _shapes(cube, plan).values())

    def __init__(self, cube: Cube, plan: Plan, workers: Workers) -> None:
        self._cube, self._plan = cube, plan
        shapes = _shapes(cube, plan)
        self._levels = {level: cupy.zeros(shape, np.int8) for level, shape in shapes.items()}

        def copy(first: int) -> None:
            for level, rows in self._levels.items():
                for channel in range(first, len(rows), workers.count):
                    rows[channel, _ZEROS:-_ZEROS].set(cube.levels[level].row(channel))

        list(workers.map(copy, range(workers.count)))
        cupy.cuda.Device().synchronize()

    def dedisperse(self, level: int, indices: range) -> tuple[list[Trial], Gpu]:
        """One batch of `Cube.schedule`: its trials, without sums, and their `series_rows`."""
        plan, tree, source = self._plan, self._cube.tree, self._levels[level]
        trials = [self._cube.trial(plan, index, np.empty(0)) for index in indices]
        nsamples, pooling = trials[0].nsamples, trials[0].pooling
        *groups, half_shifts = tree.alignment(plan.dms[indices] / level)
        channels, delays, edges = (upload(values, np.int32) for values in groups)

        nsubbands = half_shifts.shape[1]
        step = min(nsamples, max(1, _BLOCK // pooling))
        tiles = blocks(step * pooling + int(half_shifts.max()) // 2, 4 * THREADS)
        halves = cupy.empty((2 * nsubbands, tiles * 4 * THREADS), np.int16)
        half_rows = 2 * np.arange(nsubbands) + half_shifts % 2
        shifts = upload(half_rows * halves.shape[1] + half_shifts // 2, np.int32)

        series = series_rows(trials)
        offset, scale = tree.offset * pooling, 1 / (tree.noise * pooling**0.5)
        for start in range(0, nsamples, step):
            count = min(step, nsamples - start)
            _sum_channels(
                (tiles, nsubbands), THREADS, source.ravel(), source.shape[1], channels, delays,
                edges, start * pooling, tree.shift, tree.limit, halves,
            )  # fmt: skip
            _sum_subbands(
                (len(trials), blocks(count)), THREADS, halves.ravel(), shifts, pooling,
                offset, scale, start, count, series,
            )  # fmt: skip
        return trials, series


@rawkernel_part
def _store_halves(
    out: Gpu, time: Gpu, early: Gpu, late: Gpu, later: Gpu, shift: Gpu, limit: Gpu
) -> None:
    row = 2 * np.int32(jit.blockIdx.y)
    early += (1 << shift) >> 1
    out[row, time] = min(max((early + late) >> shift, -limit), limit)
    out[row + 1, time] = min(max((early + later) >> shift, -limit), limit)


@rawkernel
def _sum_channels(
    source: Gpu, stride: Gpu, channels: Gpu, delays: Gpu, edges: Gpu, start: Gpu, shift: Gpu,
    limit: Gpu, out: Gpu,
) -> None:  # fmt: skip
    """Each thread makes four samples of a sub-band, at whole and at half samples of delay."""
    time, group = 4 * thread_index(), 2 * np.int32(jit.blockIdx.y)
    a, b, c, d = 0, 0, 0, 0
    p, q, r, s, t = 0, 0, 0, 0, 0
    middle = edges[group + 1]
    for index in range(edges[group], edges[group + 2]):
        inside = min(max(start + time + delays[index] + _ZEROS, 0), stride - _ZEROS)
        at = np.int64(channels[index]) * stride + inside
        if index < middle:
            a, b, c, d = a + source[at], b + source[at + 1], c + source[at + 2], d + source[at + 3]
        else:
            p, q, r, s = p + source[at], q + source[at + 1], r + source[at + 2], s + source[at + 3]
            t += source[at + 4]
    _store_halves(out, time, a, p, q, shift, limit)
    _store_halves(out, time + 1, b, q, r, shift, limit)
    _store_halves(out, time + 2, c, r, s, shift, limit)
    _store_halves(out, time + 3, d, s, t, shift, limit)


@rawkernel
def _sum_subbands(
    halves: Gpu,
    shifts: Gpu,
    pooling: Gpu,
    offset: Gpu,
    scale: Gpu,
    start: Gpu,
    count: Gpu,
    out: Gpu,
) -> None:
    """Neighbouring blocks are other trials at the same time, so they find `halves` in cache."""
    trial, time = np.int32(jit.blockIdx.x), np.int32(jit.blockIdx.y * THREADS + jit.threadIdx.x)
    if time >= count:
        return
    places = shifts[trial]
    total = 0
    for at in range(time * pooling, (time + 1) * pooling):
        for subband in range(np.int32(len(places))):
            total += halves[places[subband] + at]
    out[trial, start + time] = (total - offset) * scale
