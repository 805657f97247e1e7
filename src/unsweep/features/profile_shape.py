"""Features of a profile's canonical form. Unlike moments, most depend on the order of the bins."""

from itertools import pairwise

import numpy as np

from unsweep.features.lyon import moments
from unsweep.features.profiles import BINS, canonical

VERSION = 1  # models record it: raise it with any change here or in `canonical`
_WIDTHS = (1, 3, 5, 9, 17)
_OCTAVES = (1, 2, 3, 5, 9, 17, 32)
_NEAR_BINS = 6
SHAPE_NAMES = (
    "skewness",
    "kurtosis",
    "peak",
    "trough",
    "median",
    "noise",
    *(f"snr_{width}_bins" for width in _WIDTHS),
    *(f"fall_{offset}_bins" for offset in (1, 2, 4)),
    "off_pulse_peak",
    "off_pulse_trough",
    "off_pulse_memory",
    "interpulse",
    "asymmetry",
    *(f"power_from_harmonic_{first}" for first in _OCTAVES[:-1]),
    *(f"in_phase_from_harmonic_{first}" for first in _OCTAVES[:-1]),
)
_BLOCK_ROWS = 2048


def shape_features(profiles: np.ndarray) -> np.ndarray:
    """SHAPE_NAMES for a profile of any length, or for each row. A flat profile gives NaN."""
    profiles = np.asarray(profiles)
    rows = np.atleast_2d(profiles)
    result = np.empty((len(rows), len(SHAPE_NAMES)))
    for start in range(0, len(rows), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        result[block] = _describe(canonical(rows[block]))
    # Rounding errors differ with range and phase, and a tree would split on them.
    return result.round(6).reshape(*profiles.shape[:-1], len(SHAPE_NAMES))


def _describe(profiles: np.ndarray) -> np.ndarray:
    middle = BINS // 2
    offsets = np.abs(np.arange(BINS) - middle)
    lowest, quartile, median = np.sort(profiles, axis=1)[:, [0, BINS // 4, middle]].T
    # From neighbouring bins, so that a wide pulse does not count as noise.
    steps = np.sort(np.abs(profiles - np.roll(profiles, 1, axis=1)), axis=1)
    noise = np.maximum(steps[:, : 3 * BINS // 4].mean(axis=1) / 0.73, 1e-3)
    above = profiles - median[:, None]
    apart = offsets[(np.arange(BINS)[:, None] - np.arange(BINS) + middle) % BINS]
    snrs = [(above @ (apart <= w // 2)).max(axis=1) / (noise * np.sqrt(w)) for w in _WIDTHS]
    height = np.maximum(profiles[:, middle] - quartile, 1e-3)
    falls = [(profiles[:, middle] - profiles[:, offsets == i].mean(1)) / height for i in (1, 2, 4)]

    turned = np.roll(profiles, -middle, axis=1)
    off = turned[:, _NEAR_BINS + 1 : -_NEAR_BINS]
    off = off - off.mean(axis=1, keepdims=True)
    off /= np.maximum(off.std(axis=1, keepdims=True), 1e-3)
    off_pulse = off.max(axis=1), off.min(axis=1), (off[:, 1:] * off[:, :-1]).mean(axis=1)
    interpulse = above[:, offsets >= middle - 1].max(axis=1) / height
    sides = turned[:, 1 : _NEAR_BINS + 1] - turned[:, : -_NEAR_BINS - 1 : -1]

    harmonics = np.fft.rfft(turned, norm="forward")
    octaves = [harmonics[:, first:stop] for first, stop in pairwise(_OCTAVES)]
    return np.column_stack(
        [
            moments(profiles)[:, 2:],
            *(profiles[:, middle], lowest, median, noise, *snrs, *falls, *off_pulse),
            *(interpulse, sides.sum(axis=1) / height),
            *(np.sqrt(2 * (np.abs(octave) ** 2).sum(axis=1)) for octave in octaves),
            *(octave.real.mean(axis=1) for octave in octaves),
        ]
    )
