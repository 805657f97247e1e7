"""One form for pulse profiles, whatever their range, offset, phase and number of bins.

Every function takes one profile, or an array with a profile in each row.
"""

import numpy as np

from unsweep.errors import InputError

BINS = 64
FEWEST_BINS = 8
_OVERSAMPLING = 8


def centre_on_peak(profiles: np.ndarray) -> np.ndarray:
    """Rotate by whole bins, so that the highest is bin `nbins // 2`."""
    profiles = np.asarray(profiles)
    nbins = profiles.shape[-1]
    start = profiles.argmax(axis=-1, keepdims=True) - nbins // 2
    return np.take_along_axis(profiles, (start + np.arange(nbins)) % nbins, axis=-1)


def rescale(profiles: np.ndarray, low: float = 0.0, high: float = 1.0) -> np.ndarray:
    """Stretch to run from `low` to `high`. A flat profile becomes `low`; NaN stays NaN."""
    profiles = np.asarray(profiles, np.float64)
    profiles = profiles - np.fmin.reduce(profiles, -1, keepdims=True)
    top = np.fmax.reduce(profiles, -1, keepdims=True)
    return low + profiles * ((high - low) / np.where(top > 0, top, 1))


def resample(profiles: np.ndarray, nbins: int) -> np.ndarray:
    """The same curve in `nbins` bins, from the harmonics below both Nyquist frequencies."""
    if nbins < 1:
        raise InputError(f"a profile cannot have {nbins} bins")
    return np.fft.irfft(_harmonics(profiles, nbins), nbins, norm="forward")


def _harmonics(profiles: np.ndarray, nbins: int) -> np.ndarray:
    # The Nyquist harmonic is left out, as its size depends on phase.
    profiles = np.asarray(profiles, np.float64)
    return np.fft.rfft(profiles, norm="forward")[..., : (min(profiles.shape[-1], nbins) + 1) // 2]


def canonical(profiles: np.ndarray) -> np.ndarray:
    """64 bins with mean 0 and deviation 1, and the peak exactly in the middle of bin 32.

    NaNs that end a row only pad it, so rows may differ in length; others take the row's median.
    A row that is flat, or has under 8 bins, comes out as NaN.
    """
    profiles = np.asarray(profiles, np.float64)
    if profiles.ndim == 0 or profiles.shape[-1] < FEWEST_BINS:
        raise InputError(f"a profile needs at least {FEWEST_BINS} bins")
    rows = profiles.reshape(-1, profiles.shape[-1])
    filled = np.isfinite(rows)
    lengths = rows.shape[1] - filled[:, ::-1].argmax(axis=1)
    lengths[filled.sum(axis=1) < FEWEST_BINS] = 0
    result = np.full((len(rows), BINS), np.nan)
    for length in np.unique(lengths[lengths > 0]):
        alike = lengths == length
        group = rescale(np.where(filled[alike, :length], rows[alike, :length], np.nan))
        if np.isnan(group).any():
            group = np.where(np.isnan(group), np.nanmedian(group, axis=1, keepdims=True), group)
        result[alike] = _centred(_harmonics(group, BINS))
    return result.reshape(*profiles.shape[:-1], BINS)


def _centred(harmonics: np.ndarray) -> np.ndarray:
    harmonics[:, 0] = 0
    numbers, points = np.arange(harmonics.shape[1]), _OVERSAMPLING * BINS
    peak_rad = np.fft.irfft(harmonics, points).argmax(axis=1) * (2 * np.pi / points)

    def turned(angle_rad: np.ndarray) -> np.ndarray:
        return harmonics * np.exp(1j * angle_rad)[:, None] ** numbers

    for _ in range(3):  # Newton's method takes the peak off the grid
        at_peak = turned(peak_rad)
        step = at_peak.imag @ numbers / np.maximum(at_peak.real @ numbers**2, 1e-12)
        peak_rad -= step.clip(-np.pi / points, np.pi / points)
    centred = np.fft.irfft(turned(peak_rad + np.pi), BINS, norm="forward")
    deviation = centred.std(axis=1, keepdims=True)
    return centred / np.where(deviation > 1e-9, deviation, np.nan)
