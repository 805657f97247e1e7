"""Folding many candidates in one pass over the data."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from unsweep.compiled import kernel
from unsweep.dedispersion import Dedisperser
from unsweep.physics import spin_phase
from unsweep.progress import track
from unsweep.simd import aligned_zeros, load, store, transpose
from unsweep.threads import PerThread, Workers

# The band's sum is also folded over this many turns, to tell whether the period is 2 or 3 of them.
TURNS = 6
_MOST_SUBBANDS = 32
_MOST_PARTS = 32
_BLOCK = 1 << 14
_STEP = 1 << 13
_NOISE_SAMPLES = 1 << 17


@dataclass(frozen=True)
class Guess:
    """Where to fold. The width only sets the resolution."""

    period_s: float
    dm: float
    accel_m_s2: float = 0.0
    width_s: float = 0.0


class RawFold:
    """Sums of samples by part of the observation, sub-band and phase."""

    def __init__(self, data: Dedisperser, guess: Guess) -> None:
        header = data.header
        self.guess = guess
        self.subband_mhz, self.subband_shares = data.subband_layout(_MOST_SUBBANDS)
        finest_s = min(guess.width_s / 5, guess.period_s / 64)
        self.decimation = _power_of_two_below(min(finest_s / header.tsamp_s, 1024))
        self.tsamp_s = header.tsamp_s * self.decimation
        self.nsamples = header.nsamples // self.decimation
        self.duration_s = header.duration_s

        wanted = min(max(4 * guess.period_s / max(guess.width_s, 1e-9), 64), 1024)
        nbins = 2 * _power_of_two_below(min(wanted, 2 * guess.period_s / self.tsamp_s) - 0.5)
        nparts = int(np.clip(self.duration_s / guess.period_s, 1, min(_MOST_PARTS, self.nsamples)))
        # Sub-bands lie side by side in memory, so that a sample is added to 16 at once.
        shape = nparts, max(nbins, 16), -(-len(self.subband_mhz) // 16) * 16
        self._sums = aligned_zeros(shape)
        self.cube = self._sums[:, :, : len(self.subband_mhz)].swapaxes(1, 2)
        self.turns = np.zeros((nparts, TURNS * self.cube.shape[2]), np.float32)
        # A coarse copy of the series, whose spectrum gives the noise at each harmonic.
        self.pooling = _power_of_two_below(2 * (self.nsamples - 1) / _NOISE_SAMPLES)
        self.series = np.zeros(-(-self.nsamples // self.pooling), np.float32)

    @property
    def nbytes(self) -> int:
        return self._sums.nbytes + self.turns.nbytes + self.series.nbytes

    def add(self, data: Dedisperser, start: int, stop: int, buffer: np.ndarray) -> None:
        """Fold the file's samples from `start` to `stop`."""
        guess = self.guess
        stop = min(stop // self.decimation, self.nsamples)
        nsubbands = len(self.subband_mhz)
        for first in range(start // self.decimation, stop, _STEP):
            count = min(_STEP, stop - first)
            block = buffer[: nsubbands * count].reshape(nsubbands, count)
            data.subbands(guess.dm, self.decimation, first, block)
            # Three points fix the parabola that the phase follows.
            before, now, after = (
                spin_phase(
                    (first + 0.5 + step * _STEP) * self.tsamp_s,
                    guess.period_s, guess.accel_m_s2, self.duration_s,
                )
                for step in (-1, 0, 1)
            )  # fmt: skip
            rate, bend = (after - before) / (2 * _STEP), (after + before - 2 * now) / (2 * _STEP**2)
            _fold(
                buffer, nsubbands, count, first, self.nsamples, now % TURNS, rate, bend,
                self._sums, self.turns, self.pooling.bit_length() - 1, self.series,
            )  # fmt: skip


def accumulate(data: Dedisperser, folds: Sequence[RawFold], workers: Workers) -> None:
    """Fill the folds, a stretch of the data at a time so that it is read only once."""
    buffers = PerThread(lambda: aligned_zeros(_MOST_SUBBANDS * _STEP + 16))

    def add(job: tuple[RawFold, int, int]) -> None:
        job[0].add(data, *job[1:], buffers.get())

    nsamples = data.header.nsamples
    # Neighbours in DM find much of their data in cache.
    folds = sorted(folds, key=lambda fold: (fold.decimation, fold.guess.dm))
    for stop in track(range(_BLOCK, nsamples + _BLOCK, _BLOCK), "Folding"):
        # A coarse fold waits until it has a block's worth of its own samples to add.
        jobs = []
        for fold in folds:
            span = max(_BLOCK, _STEP * fold.decimation)
            if stop % span == 0 or stop >= nsamples:
                jobs.append((fold, (stop - 1) // span * span, stop))
        data.prefetch([(fold.guess.dm, fold.decimation, start, stop) for fold, start, _ in jobs])
        for _ in workers.map(add, jobs):
            pass


def _power_of_two_below(value: float) -> int:
    return 1 << max(0, int(value).bit_length() - 1)


@kernel
def _fold(
    rows: np.ndarray,
    nsubbands: int,
    count: int,
    first: int,
    nsamples: int,
    phase: float,
    rate: float,
    bend: float,
    sums: np.ndarray,
    turns: np.ndarray,
    pooling_bits: int,
    series: np.ndarray,
) -> None:
    """`rows` are flat, with room for as many sub-bands as `sums` and 16 samples more."""
    nparts, nbins, width = sums.shape
    bins = np.empty(count, np.uint32)
    total = np.zeros(count, np.float32)
    for i in range(count):
        place = (phase + i * (rate + i * bend)) / TURNS
        nearest = np.uint32((place - np.floor(place)) * (TURNS * nbins) + 0.5)
        bins[i] = nearest if nearest < TURNS * nbins else 0
    for subband in range(nsubbands):
        samples = rows[subband * count :]
        for i in range(count):
            total[i] += samples[i]
    square, start = np.empty(256, np.float32), 0
    while start < count:
        part = (first + start) * nparts // nsamples
        stop = min(count, -(-(part + 1) * nsamples // nparts) - first)
        for subband in range(0, width, 16):
            for time in range(start, stop, 16):
                transpose(rows, subband * count + time, count, square, 0, 16)
                for i in range(time, min(time + 16, stop)):
                    at = (part * nbins + (bins[np.uint64(i)] & nbins - 1)) * width + subband
                    store(sums, at, load(sums, at) + load(square, 16 * (i - time)))
        for i in range(start, stop):
            turns[part, bins[np.uint64(i)]] += total[np.uint64(i)]
            series[np.uint64(first + i >> pooling_bits)] += total[np.uint64(i)]
        start = stop
