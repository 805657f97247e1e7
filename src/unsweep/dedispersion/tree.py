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

MOST_TRIALS, MOST_BATCHES = 40, 5
# The most that a trial's sweep across a sub-band may be off, in narrowest pulse widths.
_TOLERANCE = 0.4
# Samples read beyond a block, for the second stage's shifts.
_MARGIN = 512
_SHORT_MAX = 32767
_CACHED_BYTES, _SHORTEST_BLOCK = 4 << 20, 2048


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
        self._spread = read_length // 8  # of the delays of batches that share a read
        usable = read_length - self._spread - _MARGIN
        nblocks = -(-usable // max(_CACHED_BYTES // len(channels), _SHORTEST_BLOCK))
        self._block = usable // nblocks // kernels.STRIP * kernels.STRIP
        self._read = nblocks * self._block
        self._stride = self._block + _MARGIN + 96

        # Equal sweeps, not equal widths; their number balances the cost of the two stages.
        target = np.ceil(2 * len(channels) ** 0.5)
        sweep = max(delays[-1] - delays[0], 1e-30)
        by_sweep = np.minimum((delays - delays[0]) / sweep * target, target - 1).astype(int)
        places = np.arange(len(channels)) - np.searchsorted(by_sweep, by_sweep)
        self._subband = np.cumsum(places % 128 == 0) - 1  # keeps first-stage sums within 16 bits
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
        shape = MOST_BATCHES, 2 * nsubbands, self._stride
        self._halves = PerThread(lambda: aligned_zeros(shape, np.int16))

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

    def can_share(self, dm_span: float) -> bool:
        """Whether one read serves batches that far apart, in DM divided by the level."""
        return dm_span * (self._delays[-1] + self._widest) + 4 <= self._spread

    def dedisperse(
        self, rows: Rows, batches: list[np.ndarray], out: np.ndarray, workers: Workers
    ) -> None:
        """Fill a row of `out` for each DM, divided by the level, of batches that `can_share`."""
        aligned = [self.alignment(dms) for dms in batches]
        orders = np.searchsorted(self._channels, [each.channels for each in aligned])
        earliest = np.min([a.delays[np.argsort(a.channels)] for a in aligned], axis=0)
        lags = np.array([each.delays for each in aligned]) - earliest[orders]
        pairs = 2 * np.arange(len(self._centres))
        shifts = [(pairs + a.half_shifts % 2) * self._stride + a.half_shifts // 2 for a in aligned]
        extra = _whole_strips(max(int(each.half_shifts.max()) for each in aligned) // 2 + 2)
        beyond, stride = extra + int(lags.max()), out.shape[1]
        edges = np.array([each.edges for each in aligned])
        trial_edges = np.arange(len(out) + 1) * len(self._centres)

        def run(start: int) -> None:
            length = _whole_strips(min(self._read, rows.nsamples - start))
            source, found = rows.locate(self._channels, earliest + start, length + beyond)
            offsets = found[orders] + lags
            halves = self._halves.get()[: len(batches)]
            for done in range(0, length, self._block):
                count, target = min(self._block, length - done), out.ravel()[start + done :]
                kernels.make_subbands(
                    source[done:], offsets, edges, count + extra, self.shift, self.limit, halves
                )
                for subbands, shift in zip(halves, shifts, strict=True):
                    trials = trial_edges[: len(shift) + 1]
                    kernels.sum_rows(subbands.ravel(), shift.ravel(), trials, count, target, stride)
                    target = target[len(shift) * stride :]

        for _ in workers.map(run, range(0, rows.nsamples, self._read)):
            pass


def _whole_strips(count: int) -> int:
    return -(-count // kernels.STRIP) * kernels.STRIP
