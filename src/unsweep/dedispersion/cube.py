"""Cleaned channels at several time resolutions, and dedispersion from them."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, pairwise
from operator import itemgetter
from pathlib import Path

import numpy as np

from unsweep.dedispersion import kernels, tree
from unsweep.dedispersion.base import Dedisperser, Trial
from unsweep.dedispersion.plan import Plan
from unsweep.dedispersion.storage import MemoryRows, Rows, ScratchRows, read_length
from unsweep.observation import Header
from unsweep.progress import track
from unsweep.simd import aligned_zeros
from unsweep.threads import SERIAL, PerThread, Workers

LEVELS = (1, 4, 16, 64)
# More saturated bytes than this could overflow a 16-bit sum.
_MOST_SUMMED = 256
_LARGEST_WINDOW = 192 << 20
MOST_HELD = 3 * tree.MOST_TRIALS  # series that wait to be searched


def level_bytes(header: Header) -> list[int]:
    """The size of each of the LEVELS."""
    return [Rows(header.nchans, header.nsamples // level).nbytes for level in LEVELS]


class Cube(Dedisperser):
    """Channels as bytes with `counts_per_sigma` of noise; only `channels` hold any data.

    Levels that do not fit in `memory_bytes` go to scratch disk, the largest first.
    """

    def __init__(
        self,
        header: Header,
        channels: np.ndarray,
        counts_per_sigma: float,
        *,
        memory_bytes: float = np.inf,
        batch_bytes: int = 128 << 20,
        scratch: Path | None = None,
    ) -> None:
        self.header = header
        self._channels = channels
        self._noise = counts_per_sigma * len(channels) ** 0.5
        self._batch_bytes = batch_bytes
        self._delays = header.delays_s_per_dm(header.freqs_mhz[channels]) / header.tsamp_s
        totals = np.cumsum(level_bytes(header)[::-1])[::-1]
        fits = totals <= memory_bytes
        # Windows on the scratch disk are for folding, when no batch is held.
        spare = (memory_bytes - totals[fits].max(initial=0) + batch_bytes / 2) / max(sum(~fits), 1)
        self.levels: dict[int, Rows] = {}
        for level, in_memory in zip(LEVELS, fits, strict=True):
            shape = header.nchans, header.nsamples // level
            self.levels[level] = (
                MemoryRows(*shape)
                if in_memory
                else ScratchRows(*shape, scratch, int(np.clip(spare, 0, _LARGEST_WINDOW)))
            )
        self._read_length = read_length(header.nchans)
        self.tree = tree.Tree(channels, self._delays, counts_per_sigma, self._read_length)
        most_groups = max(128, 2 * len(channels) // _MOST_SUMMED)
        self._sums = PerThread(lambda: aligned_zeros(most_groups * self._read_length, np.int16))

    def fill(self, clean: Callable[[int, np.ndarray], None], workers: Workers = SERIAL) -> None:
        """Store the whole observation; `clean(start, block)` fills a (channel, time) block."""
        length = min(self._read_length, -(-self.header.nsamples // 1024) * 1024)
        shapes = [(self.header.nchans, length // level) for level in LEVELS]
        blocks = PerThread(lambda: [aligned_zeros(shape, np.int8) for shape in shapes])

        def store(start: int) -> None:
            pyramid = blocks.get()
            clean(start, pyramid[0])
            for finer, coarser in pairwise(pyramid):
                kernels.quarter(finer, coarser)
            for level, block in zip(LEVELS, pyramid, strict=True):
                rows = self.levels[level]
                rows.write(start // level, block[:, : rows.nsamples - start // level])

        starts = range(0, self.header.nsamples, length)
        for _ in track(workers.map(store, starts), "Cleaning", len(starts)):
            pass

    def schedule(self, plan: Plan) -> Iterator[tuple[int, range]]:
        """The level and the plan's indices of each batch."""
        for segment in plan.segments():
            level = _level_for(int(plan.decimations[segment.start]))
            widths = plan.widths_s[segment] / self.header.tsamp_s
            most = self._batch_shape(level)[0]
            for batch in self.tree.group(plan.dms[segment], widths, level, most):
                yield level, range(segment.start + batch.start, segment.start + batch.stop)

    def _batch_shape(self, level: int) -> tuple[int, int]:
        stride = (-(-self.levels[level].nsamples // kernels.STRIP) + 1) * kernels.STRIP + 32
        return min(max(1, self._batch_bytes // (2 * stride)), MOST_HELD), stride

    def trial(self, plan: Plan, index: int, sums: np.ndarray) -> Trial:
        """One of the plan's trials, whose `sums` the tree made."""
        decimation = int(plan.decimations[index])
        nsamples = self.header.nsamples // decimation
        return Trial(
            index=index,
            dm=float(plan.dms[index]),
            tsamp_s=self.header.tsamp_s * decimation,
            nsamples=nsamples,
            ncomplete=nsamples - int(plan.dms[index] * self._delays[-1] / decimation),
            sums=sums,
            pooling=decimation // _level_for(decimation),
            noise=self.tree.noise,
            offset=self.tree.offset,
        )

    def _passes(self, plan: Plan) -> Iterator[tuple[int, list[range]]]:
        """The `schedule` in runs of batches that one pass over a level makes."""
        for level, scheduled in groupby(self.schedule(plan), itemgetter(0)):
            run: list[range] = []
            for _, indices in scheduled:
                dms = plan.dms[(run[0] if run else indices).start : indices.stop]
                fits = len(dms) <= self._batch_shape(level)[0] and len(run) < tree.MOST_BATCHES
                if run and not (fits and self.tree.can_share(np.ptp(dms) / level)):
                    yield level, run
                    run = []
                run.append(indices)
            yield level, run

    def batches(self, plan: Plan, workers: Workers = SERIAL) -> Iterator[list[Trial]]:
        shapes = map(self._batch_shape, LEVELS)
        buffer = aligned_zeros(max(most * stride for most, stride in shapes), np.int16)
        for level, run in self._passes(plan):
            stride = self._batch_shape(level)[1]
            first, count = run[0].start, run[-1].stop - run[0].start
            sums = buffer[: count * stride].reshape(count, stride)
            dms = [plan.dms[indices] / level for indices in run]
            self.tree.dedisperse(self.levels[level], dms, sums, workers)
            for indices in run:
                yield [self.trial(plan, index, sums[index - first]) for index in indices]

    def _subband_edges(self, nsubbands: int) -> np.ndarray:
        return np.arange(nsubbands + 1) * len(self._channels) // nsubbands

    def subband_layout(self, most: int) -> tuple[np.ndarray, np.ndarray]:
        edges = self._subband_edges(min(most, len(self._channels)))
        inverse_squares = self.header.freqs_mhz[self._channels] ** -2.0
        counts = np.diff(edges)
        freqs_mhz = (np.add.reduceat(inverse_squares, edges[:-1]) / counts) ** -0.5
        return freqs_mhz, counts / edges[-1]

    def subbands(
        self, dm: float, decimation: int, start: int, out: np.ndarray, *, bright: bool = False
    ) -> None:
        nsubbands, count = out.shape
        level = _level_for(max(1, decimation // 256) if bright else decimation)
        pooling = decimation // level
        parts = -(-len(self._channels) // (nsubbands * _MOST_SUMMED))
        edges = self._subband_edges(nsubbands * parts)
        delays = np.rint(dm * self._delays / level).astype(np.int64)
        scale = 1 / (self._noise * pooling**0.5)
        sums, stride = self._sums.get(), self._read_length
        step = max(1, stride // pooling)
        for first in range(0, count, step):
            piece = out[:, first : first + step]
            length = -(-piece.shape[1] * pooling // kernels.STRIP) * kernels.STRIP
            starts = delays + (start + first) * pooling
            source, offsets = self.levels[level].locate(self._channels, starts, length)
            kernels.sum_rows(source, offsets, edges, length, sums, stride)
            kernels.pool_rows(sums, stride, parts, pooling, scale, out, first, piece.shape[1])

    def prefetch(self, reads: Sequence[tuple[float, int, int, int]]) -> None:
        for level, rows in self.levels.items():
            own = [read for read in reads if _level_for(read[1]) == level]
            if len(own) > 2:
                dms, _, starts, stops = zip(*own, strict=True)
                delays = np.floor(min(dms) * self._delays / level).astype(np.int64)
                span = max(stops) - min(starts) + (max(dms) - min(dms)) * self._delays[-1]
                count = int(span / level) + 2 * kernels.STRIP
                rows.prefetch(self._channels, delays + min(starts) // level, count)

    def close(self) -> None:
        for rows in self.levels.values():
            rows.close()


def _level_for(decimation: int) -> int:
    return max(level for level in LEVELS if decimation % level == 0)
