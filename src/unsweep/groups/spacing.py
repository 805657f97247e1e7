"""The common period of a few pulses, as from a rotating radio transient."""

from dataclasses import dataclass

import numpy as np
from scipy import special

_SHORTEST_S = 0.05
_MOST_PULSES = 128
_MOST_FREQUENCIES = 1 << 19
_FINALISTS = 256
_FALSE_CHANCE = 0.02


@dataclass(frozen=True)
class Spacing:
    period_s: float
    error_s: float
    share: float  # of the pulses, that keep it
    log_chance: float


def common_period(times_s: np.ndarray, width_s: float) -> Spacing | None:
    """The longest period that most of the times keep, if chance would hardly do so.

    Give the brightest pulses first, as only so many are used.
    """
    times = np.sort(times_s[:_MOST_PULSES])
    times = times[np.diff(times, prepend=-np.inf) > 3 * width_s]  # components of one pulse
    if len(times) < 3:
        return None
    times = times - times.mean()
    span_s = float(np.ptp(times))
    lowest_hz = 0.9 / float(np.median(np.diff(times)))
    highest_hz = 1 / max(_SHORTEST_S, 6 * width_s)
    count = min(int((highest_hz - lowest_hz) * span_s * 8), _MOST_FREQUENCIES)
    if count < 3:
        return None
    freqs_hz = lowest_hz + np.arange(count) / (8 * span_s)
    sums = _phase_sums(times, lowest_hz, 1 / (8 * span_s), count)
    power = np.abs(sums)
    peaks = 1 + np.flatnonzero((power[1:-1] >= power[:-2]) & (power[1:-1] > power[2:]))
    # Slow periods have few peaks, and must not lose their place to chance among fast ones.
    merit = power[peaks] ** 2 / len(times) - 0.5 * np.log(freqs_hz[peaks])
    peaks = peaks[np.argsort(-merit)[:_FINALISTS]]
    if not len(peaks):
        return None

    freqs_hz = freqs_hz[peaks]
    phases = np.angle(sums[peaks]) / (2 * np.pi)
    for tolerance in (0.2, 0.1, 0.05):
        residuals = _residuals(times, freqs_hz, phases)
        weights = (np.abs(residuals) < tolerance) + 1e-9
        centres = weights @ times / weights.sum(axis=1)
        offsets = times - centres[:, None]
        leverage = (weights * offsets**2).sum(axis=1)
        slopes = (weights * offsets * residuals).sum(axis=1) / leverage
        phases += (weights * residuals).sum(axis=1) / weights.sum(axis=1) - slopes * centres
        freqs_hz = np.maximum(freqs_hz - slopes, 0.5 * lowest_hz)

    # The chance that the best m pulses fall as near by luck; two of them fix the fit.
    n, m = len(times), np.arange(max(3, (len(times) + 1) // 2), len(times) + 1)
    ordered = np.sort(np.abs(_residuals(times, freqs_hz, phases)), axis=1)[:, m - 1]
    spreads = np.maximum(ordered, 0.1 * width_s * freqs_hz[:, None])
    choices = special.gammaln(n + 1) - special.gammaln(m + 1) - special.gammaln(n - m + 1)
    log_chances = choices + (m - 2) * np.log(2 * spreads) + np.log(m**2 / 4 * len(m))
    log_chances += np.log(np.maximum(freqs_hz * span_s, 1))[:, None]
    row, column = np.unravel_index(log_chances.argmin(), log_chances.shape)
    if log_chances[row, column] > np.log(_FALSE_CHANCE):
        return None
    period_s = float(1 / freqs_hz[row])
    error_s = float(0.6 * spreads[row, column] / leverage[row] ** 0.5 * period_s**2)
    return Spacing(period_s, error_s, float(m[column] / n), float(log_chances[row, column]))


def _phase_sums(times: np.ndarray, first_hz: float, step_hz: float, count: int) -> np.ndarray:
    """The sum of exp(2πi f t) over the times at evenly spaced f, as one matrix product."""
    side = int(count**0.5) + 1
    coarse = np.exp(2j * np.pi * np.outer(first_hz + np.arange(side) * side * step_hz, times))
    fine = np.exp(2j * np.pi * np.outer(times, np.arange(side) * step_hz))
    return (coarse @ fine).ravel()[:count]


def _residuals(times: np.ndarray, freqs_hz: np.ndarray, phases: np.ndarray) -> np.ndarray:
    turns = np.outer(freqs_hz, times) - phases[:, None]
    return turns - np.rint(turns)
