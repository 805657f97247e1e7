"""Matching a Gaussian pulse to a profile's harmonics."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from unsweep.physics import gaussian_harmonics

_WIDEST_DUTY = 0.5
_WIDTH_RATIO = 1.12


@dataclass(frozen=True)
class Match:
    snr: float
    phase: float  # in turns
    duty: float


def rotations(turns: np.ndarray, nharmonics: int) -> np.ndarray:
    """Factors that advance harmonics 1, 2, 3... by `turns`; they add a last axis."""
    angles = (2 * np.pi * (turns % 1)).astype(np.float32)[..., None]
    angles = angles * np.arange(1, nharmonics + 1, dtype=np.float32)
    factors = np.empty(angles.shape, np.complex64)
    factors.real, factors.imag = np.cos(angles), np.sin(angles)
    return factors


def profiles_of(harmonics: np.ndarray, nbins: int) -> np.ndarray:
    """The zero-mean profiles with harmonics 1, 2, 3... along the last axis."""
    padded = np.zeros((*harmonics.shape[:-1], nbins // 2 + 1), np.complex64)
    padded[..., 1 : harmonics.shape[-1] + 1] = harmonics
    return fft.irfft(padded, nbins, norm="forward")


class Matcher:
    """For harmonics 1, 2, 3... that have unit noise, and of a signal only `gains` left."""

    def __init__(self, gains: np.ndarray, narrowest_duty: float) -> None:
        self._gains = gains
        self._orders = np.arange(1, len(gains) + 1)
        self._nphases = max(64, 4 << len(gains).bit_length())
        count = max(1, int(np.log(_WIDEST_DUTY / narrowest_duty) / np.log(_WIDTH_RATIO)) + 1)
        self._templates = self.template(_WIDEST_DUTY / _WIDTH_RATIO ** np.arange(count)[:, None])

    def template(self, duty: float | np.ndarray) -> np.ndarray:
        """Weights such that the real part of their product with the harmonics sums to an S/N."""
        weights = self._gains * gaussian_harmonics(self._orders, duty)
        weights *= np.sqrt(2 / (np.square(weights).sum(axis=-1, keepdims=True) + 1e-12))
        return np.where(weights > 1e-7, weights, 0).astype(np.float32)

    def snr(self, harmonics: np.ndarray, duty: float) -> np.ndarray:
        """The S/N of each row's profile at its best phase."""
        return self._peaks(harmonics * self.template(duty))[0]

    def best(self, harmonics: np.ndarray) -> Match:
        """The best width and phase for one profile."""
        heights, phases = self._peaks(harmonics * self._templates)
        steps = peak_offset(np.arange(len(heights)), heights)
        return Match(
            float(heights.max()),
            float(phases[heights.argmax()]),
            _WIDEST_DUTY / _WIDTH_RATIO**steps,
        )

    def _peaks(self, weighted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The height and phase of each row's peak, from a parabola through its top."""
        table = profiles_of(weighted, self._nphases) / 2
        rows, tops = np.arange(len(table)), table.argmax(axis=1)
        low, middle, high = (table[rows, (tops + step) % self._nphases] for step in (-1, 0, 1))
        shifts = (high - low) / (2 * np.maximum(2 * middle - low - high, 1e-20))
        return middle + (high - low) * shifts / 4, (tops + shifts) / self._nphases

    def parts(self, harmonics: np.ndarray, match: Match) -> np.ndarray:
        """What each row of `harmonics` adds to the match of their sum."""
        aligned = self.template(match.duty) * rotations(np.array(match.phase), len(self._gains))
        return (harmonics @ aligned).real


def peak_offset(offsets: np.ndarray, values: np.ndarray) -> float:
    """Where evenly sampled values peak, from a parabola through the best three."""
    best = int(values.argmax())
    if 0 < best < len(values) - 1:
        low, middle, high = values[best - 1 : best + 2]
        if (curvature := 2 * middle - low - high) > 0:
            return float(offsets[best] + (offsets[1] - offsets[0]) * (high - low) / (2 * curvature))
    return float(offsets[best])
