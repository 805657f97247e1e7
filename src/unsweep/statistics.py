"""Robust estimates and tail probabilities, each written once. Probabilities are natural logs."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy import special

# A number or an array of them.
Values = Any

_SIGMA_PER_MAD = 1.482602218505602
_ROOT_TWO_PI = 2.5066282746310002


def median(values: np.ndarray, axis: int = -1) -> np.ndarray:
    """The median of finite values. A vectorised sort is several times faster than np.median."""
    ordered = np.sort(values, axis)
    count = values.shape[axis]
    return (ordered.take((count - 1) // 2, axis) + ordered.take(count // 2, axis)) / 2


def median_where(values: np.ndarray, valid: np.ndarray, axis: int = -1) -> np.ndarray:
    """The median of the values that are `valid`, or 0 where there are none."""
    ordered = np.sort(np.where(valid, values, np.inf), axis)
    count = valid.sum(axis, keepdims=True)
    low, high = (np.take_along_axis(ordered, k // 2, axis) for k in (count - 1, count))
    return np.where(count > 0, (low + high) / 2, 0).squeeze(axis)


def running_median(values: np.ndarray, window: int) -> np.ndarray:
    """The median of `window` neighbours, held level towards the ends."""
    window = min(window, len(values))
    inner = median(np.lib.stride_tricks.sliding_window_view(values, window))
    return inner.take(np.arange(len(values)) - window // 2, mode="clip")


def robust_sigma(values: np.ndarray, axis: int = -1) -> np.ndarray:
    """The standard deviation of the Gaussian bulk, from the median absolute deviation."""
    centre = np.expand_dims(median(values, axis), axis)
    return _SIGMA_PER_MAD * median(np.abs(values - centre), axis)


def log_false_alarms(snr: Values, extents: Iterable[Values]) -> Values:
    """How many peaks of `snr` or more Gaussian noise gives, over continuous parameters.

    Each extent is a parameter's range over the offset that costs a peak of S/N s one standard
    error, divided by s. This is the Euler-characteristic estimate of Worsley et al. (1996).
    """
    snr = np.maximum(snr, 2.0)  # Below this the estimate falls again.
    return special.log_ndtr(-snr) + sum(np.log1p(e * snr / _ROOT_TWO_PI) for e in extents)


def sigma_of(log_expected: Values) -> Values:
    """The Gaussian deviate, floored at 0, as rare as an event expected exp(log_expected) times."""
    expected = np.exp(np.clip(log_expected, -30, 30))
    log_chance = np.where(log_expected < -30, log_expected, np.log(-np.expm1(-expected)))
    return np.maximum(-special.ndtri_exp(log_chance), 0.0)


def without_outliers(parts: np.ndarray) -> float:
    """The share of a sum that is left once no few of its unit-noise parts dominate it.

    A real signal fills at least a seventh of the band, or of the observation.
    """
    if len(parts) < 4 or parts.sum() <= 0:
        return 1.0
    typical_high = np.sort(parts)[-max(2, round(len(parts) / 7))]
    capped = np.minimum(parts, 1.25 * max(typical_high, 1.0) + 1.5)
    return max(float(capped.sum() / parts.sum()), 0.0)
