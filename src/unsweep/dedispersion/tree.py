"""Two-stage dedispersion: channels to sub-bands once for a batch of DMs, then to each DM.

Sub-bands are made at whole and at half samples of delay, at no extra cost in reads. The second
stage then rounds by a quarter of a sample at most, and the result is close to brute force.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from unsweep.dedispersion import kernels
from unsweep.dedispersion.storage import Rows
from unsweep.simd import aligned_zeros
from unsweep.threads import PerThread, Workers

MOST_TRIALS = 48
# The most that a trial's sweep across a sub-band may be off, in narrowest pulse widths.
_TOLERANCE = 0.4
# Samples read beyond a block, for the second stage's shifts.
_MARGIN = 512
_SHORT_MAX = 32767


class Alignment(NamedTuple):
    channels: np.ndarray
    delays: np.ndarray  # of each of those, in samples
    edges: np.ndarray  # two groups a sub-band; half a sample more delays the second by one
    half_shifts: np.ndarray  # (trial, sub-band), in half samples


class Tree:
    """Dedisperses `channels`, whose `delays` are in samples for each unit of DM."""

    def __init__(
        self, channels: np.ndarray, delays: np.ndarray, counts_per_sigma: float, read_length: int
    ) -> None:
        self._channels, self._delays = channels, delays
        self._block = read_length - _MARGIN
        self._stride = read_length + 96

        # Equal sweeps, not equal widths; their number balances the cost of the two stages.
        target = np.ceil(2 * len(channels) ** 0.5)
        sweep = max(delays[-1] - delays[0], 1e-30)
        by_sweep = np.minimum((delays - delays[0]) / sweep * target, target - 1).astype(int)
        by_count = np.arange(len(channels)) // 128  # keeps first-stage sums within 16 bits
        self._subband = np.unique(by_sweep + by_count, return_inverse=True)[1]
        sizes = np.bincount(self._subband)
        self._centres = np.bincount(self._subband, delays) / sizes
        self._widest = 2 * np.abs(delays - self._centres[self._subband]).max()

        # Sub-bands are scaled down and clipped so that their sum cannot overflow either.
        nsubbands = len(sizes)
        self.shift = max(0, int(np.log2(counts_per_sigma * np.median(sizes) ** 0.5 / 5)))
        self.limit = _SHORT_MAX // nsubbands
        unit = 2.0**-self.shift
        rounding = nsubbands * (1 - unit**2) / 12
        self.noise = (len(channels) * (counts_per_sigma * unit) ** 2 + rounding) ** 0.5
        self.offset = nsubbands * unit / 2 if self.shift else 0.0
        self._halves = PerThread(lambda: aligned_zeros(2 * nsubbands * self._stride, np.int16))

    def group(self, dms: np.ndarray, widths: np.ndarray, level: int, most: int) -> Iterator[slice]:
        """Split `dms` into batches that can share sub-bands; `widths` are in the file's samples."""
        first = 0
        while first < len(dms):
            by_loss = 2 * _TOLERANCE * widths[first] / max(self._widest, 1e-30)
            by_margin = (_MARGIN - 130) * level / max(self._delays[-1], 1e-30)
            stop = np.searchsorted(dms, dms[first] + min(by_loss, by_margin), "right")
            stop = min(int(stop), first + most, first + MOST_TRIALS)
            yield slice(first, stop)
            first = stop

    def alignment(self, dms: np.ndarray) -> Alignment:
        """What to sum for one batch. `dms` are divided by the level."""
        nominal = (dms[0] + dms[-1]) / 2
        half_shifts = np.rint(2 * np.outer(dms - nominal, self._centres)).astype(np.int64)
        lead = half_shifts.min(axis=0) // 2

        # Half a sample more moves only the channels that were rounded down.
        exact = nominal * self._delays
        rounded = np.floor(exact + 0.5)
        groups = 2 * self._subband + (exact >= rounded)
        order = np.argsort(groups, kind="stable")
        return Alignment(
            channels=self._channels[order],
            delays=(rounded.astype(np.int64) + lead[self._subband])[order],
            edges=np.searchsorted(groups[order], np.arange(2 * len(self._centres) + 1)),
            half_shifts=half_shifts - 2 * lead,
        )

    def dedisperse(
        self, rows: Rows, dms: np.ndarray, out: np.ndarray, stride: int, workers: Workers
    ) -> None:
        """Write one series every `stride` samples of `out`. `dms` are divided by the level."""
        nsubbands = len(self._centres)
        channels, delays, edges, half_shifts = self.alignment(dms)
        half_rows = 2 * np.arange(nsubbands) + half_shifts % 2
        shifts = (half_rows * self._stride + half_shifts // 2).ravel()
        trial_edges = np.arange(len(dms) + 1) * nsubbands
        extra = _whole_strips(int(half_shifts.max()) // 2 + 2)

        def run(start: int) -> None:
            count = _whole_strips(min(self._block, rows.nsamples - start))
            length = count + extra
            halves = self._halves.get()
            source, offsets = rows.locate(channels, delays + start, length)
            kernels.sum_rows(source, offsets, edges, length, length, halves, self._stride)
            kernels.join_halves(halves, nsubbands, self._stride, length, self.shift, self.limit)
            kernels.sum_rows(halves, shifts, trial_edges, count, 512, out[start:], stride)

        for _ in workers.map(run, range(0, rows.nsamples, self._block)):
            pass


def _whole_strips(count: int) -> int:
    return -(-count // kernels.STRIP) * kernels.STRIP
