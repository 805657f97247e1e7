"""The FFT search: sums of up to 32 harmonics of an interbinned power spectrum."""

from functools import cache

import numpy as np
from scipy import special

from unsweep.compiled import kernel
from unsweep.simd import aligned_zeros, largest, load, maximum, odd_fractions, store

STAGES = 6
_CAPACITY = 1 << 15
MOST_PEAKS = 800
SAME_PEAK = 3  # half bins of the highest harmonic


class HarmonicSums:
    """Searches spectra of up to `nbins`, reusing its buffers.

    The threshold is low on purpose: noise gives about `noise_peaks` for each number of harmonics,
    and a coherent check decides among them.
    """

    def __init__(self, nbins: int) -> None:
        self._powers = aligned_zeros(2 * nbins + 96)
        self._hits = np.empty((_CAPACITY, 3))

    def __call__(
        self, whitened: np.ndarray, lowest_bin: float, highest_bin: float, noise_peaks: float = 40
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the fundamentals, in bins, of the strongest sums, and their harmonic counts."""
        count = 2 * (len(whitened) - 1)
        thresholds = sum_thresholds(count, lowest_bin, highest_bin, noise_peaks)
        _interbin(whitened.view(np.float32), power_ceiling(thresholds), self._powers)
        hits = self._hits[: _sum_harmonics(self._powers, count, thresholds, self._hits)]
        bins, harmonics = fundamentals(hits)
        wanted = np.flatnonzero((bins >= lowest_bin) & (bins <= highest_bin))
        if len(wanted) > MOST_PEAKS:
            wanted = wanted[best_of_stages(hits[wanted])]
        return bins[wanted], harmonics[wanted]


def power_ceiling(thresholds: np.ndarray) -> float:
    """Without it, one strong line would lift the sum of every fundamental that it divides."""
    return thresholds[:, 0][np.isfinite(thresholds[:, 0])].max(initial=10) + 2


def fundamentals(hits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The bins and harmonic counts of rows of (index of the highest harmonic, stage, excess)."""
    harmonics = 2 ** hits[:, 1]
    return hits[:, 0] / (2 * harmonics), harmonics


def best_of_stages(hits: np.ndarray) -> np.ndarray:
    """Which hits to keep, in turn from each stage: a bright source floods the deepest ones."""
    order = np.lexsort((-hits[:, 2], hits[:, 1]))
    places = np.arange(len(order)) - np.searchsorted(hits[order, 1], hits[order, 1])
    return order[np.argsort(places, kind="stable")[:MOST_PEAKS]]


@cache
def sum_thresholds(count: int, lowest_bin: float, highest_bin: float, peaks: float) -> np.ndarray:
    """For each octave of the highest harmonic's half-bin index, from 32 up, and each stage."""
    starts = 32.0 * 2 ** np.arange(max(1, (count // 32).bit_length()))[:, None]
    harmonics = 2.0 ** np.arange(STAGES)
    reach = np.minimum(count, 2 * highest_bin * harmonics)
    # Slow pulsars are as common as fast ones but have fewer trials, so they get lower thresholds.
    chance = np.minimum(peaks / 2 / np.sqrt(1.4 * starts * reach), 0.003)
    thresholds = special.gammainccinv(harmonics, chance)
    thresholds[(starts > reach) | (starts < lowest_bin * harmonics)] = np.inf
    return thresholds.astype(np.float32)


@kernel
def _interbin(parts: np.ndarray, ceiling: float, powers: np.ndarray) -> None:
    """Powers at whole and half bins; the noise has a mean of 1 in both."""
    top, count = np.float32(ceiling), len(parts) // 2 - 1
    for i in range(count):
        real, imaginary = parts[np.uint64(2 * i)], parts[np.uint64(2 * i + 1)]
        real_step = real - parts[np.uint64(2 * i + 2)]
        imaginary_step = imaginary - parts[np.uint64(2 * i + 3)]
        between = np.float32(0.5) * (real_step * real_step + imaginary_step * imaginary_step)
        powers[np.uint64(2 * i)] = min(real * real + imaginary * imaginary, top)
        powers[np.uint64(2 * i + 1)] = min(between, top)
    for i in range(2 * count, 2 * count + 64):
        powers[i] = 0


@kernel
def _sum_harmonics(powers: np.ndarray, count: int, thresholds: np.ndarray, hits: np.ndarray) -> int:
    """Write rows of (index of the highest harmonic, stage, excess), and return their number."""
    excesses = np.empty(STAGES * 32, np.float32)
    latest = np.full(STAGES, -1)
    nhits, nblocks = 0, (count + 31) // 32
    for octave in range(len(thresholds)):
        t0, t1, t2 = thresholds[octave, 0], thresholds[octave, 1], thresholds[octave, 2]
        t3, t4, t5 = thresholds[octave, 3], thresholds[octave, 4], thresholds[octave, 5]
        for block in range((1 << octave) * (octave > 0), min(2 << octave, nblocks)):
            a0, b0 = load(powers, 32 * block), load(powers, 32 * block + 16)
            a1 = a0 + odd_fractions(powers, block, 0, 2)
            b1 = b0 + odd_fractions(powers, block, 1, 2)
            a2 = a1 + odd_fractions(powers, block, 0, 4)
            b2 = b1 + odd_fractions(powers, block, 1, 4)
            a3 = a2 + odd_fractions(powers, block, 0, 8)
            b3 = b2 + odd_fractions(powers, block, 1, 8)
            a4 = a3 + odd_fractions(powers, block, 0, 16)
            b4 = b3 + odd_fractions(powers, block, 1, 16)
            a5 = a4 + odd_fractions(powers, block, 0, 32)
            b5 = b4 + odd_fractions(powers, block, 1, 32)
            best = maximum(maximum(a0, b0) - t0, maximum(a1, b1) - t1)
            best = maximum(best, maximum(maximum(a2, b2) - t2, maximum(a3, b3) - t3))
            best = maximum(best, maximum(maximum(a4, b4) - t4, maximum(a5, b5) - t5))
            if largest(best) <= 0:
                continue
            at = 0
            for sums in (a0, b0, a1, b1, a2, b2, a3, b3, a4, b4, a5, b5):
                store(excesses, at, sums - thresholds[octave, at // 32])
                at += 16
            for at in range(STAGES * 32):
                if excesses[at] <= 0:
                    continue
                stage, index = at // 32, 32 * block + at % 32
                row = latest[stage]
                if row < 0 or index - hits[row, 0] > SAME_PEAK:
                    if nhits == len(hits):
                        return nhits
                    row = latest[stage] = nhits
                    nhits += 1
                elif excesses[at] <= hits[row, 2]:
                    continue
                hits[row, 0], hits[row, 1], hits[row, 2] = index, stage, excesses[at]
    return nhits
