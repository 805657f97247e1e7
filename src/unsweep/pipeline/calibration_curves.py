"""Completeness against S/N, from sources that were found or missed."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import special

_CURVE_POINTS = 61
_DRAWS = 400
_SOFTNESSES = np.geomspace(0.02, 0.6, 16)  # in log S/N
# Some sources are lost however bright, but mostly few.
_CEILINGS = 1 - np.geomspace(0.001, 0.7, 16)


@dataclass(frozen=True, kw_only=True, eq=False)
class Completeness:
    """The share found at each S/N, and the ends of its 68% credible interval."""

    snr: np.ndarray
    share: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def limit(self, share: float) -> float | None:
        """The S/N at which this share is found; None if that is outside the range injected."""
        return self._crossing(self.share, share)

    def limit_interval(self, share: float) -> tuple[float | None, float | None]:
        return self._crossing(self.high, share), self._crossing(self.low, share)

    def _crossing(self, curve: np.ndarray, share: float) -> float | None:
        return float(np.interp(share, curve, self.snr)) if curve[0] <= share <= curve[-1] else None


def fit_completeness(
    snr: Iterable[float], found: Iterable[bool], ends: tuple[float, float]
) -> Completeness:
    """A logistic curve in log S/N under a ceiling, averaged over a grid of its three parameters."""
    middles = np.linspace(np.log(ends[0]) - 0.5, np.log(ends[1]) + 0.5, 120)
    grid = np.stack([axis.ravel() for axis in np.meshgrid(middles, _SOFTNESSES, _CEILINGS)])

    def curve(at: np.ndarray | float, parameters: np.ndarray) -> np.ndarray:
        middle, softness, ceiling = parameters
        return 1e-9 + ceiling * special.expit((np.log(at) - middle) / softness)

    log_chances = np.zeros(grid.shape[1])
    for value, hit in zip(snr, found, strict=True):
        log_chances += np.log(curve(value, grid) if hit else 1 - curve(value, grid))
    draws = special.softmax(log_chances).cumsum().searchsorted((np.arange(_DRAWS) + 0.5) / _DRAWS)
    shown = np.geomspace(*ends, _CURVE_POINTS)
    low, share, high = np.quantile(curve(shown[:, None], grid[:, draws]), [0.16, 0.5, 0.84], axis=1)
    return Completeness(snr=shown, share=share, low=low, high=high)
