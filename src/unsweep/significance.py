"""One scale of significance for every search: how many such peaks pure noise would give.

Trials are counted as if the whole search were as dense as it is at the candidate's own period
and width. A slow, wide pulsar is then not charged for the many trials of fast, narrow ones.
"""

from dataclasses import dataclass

import numpy as np

from unsweep.candidates import Measurement, Odds
from unsweep.physics import FWHM_PER_SIGMA, MAINS_HZ, MAINS_TOLERANCE, SPEED_OF_LIGHT_M_S
from unsweep.statistics import Values, log_false_alarms, sigma_of

# A Gaussian pulse of S/N s is timed to FWHM / (s * _SHARPNESS). A drift or a sweep moves its parts
# by amounts whose spread is _LINEAR of the total, and an acceleration _QUADRATIC of a * T² / 2c.
_SHARPNESS = FWHM_PER_SIGMA / 2**0.5
_LINEAR = 12**-0.5
_QUADRATIC = 180**-0.5
_SAMPLING_ERROR = 0.08  # of a sample, from rounding delays, however bright the pulse
_PERIOD_E_FOLDS = 9.0
_WIDTH_EXTENT = 3.0
# Noise peaks expected at which a candidate is as likely real as not, and the odds that something
# which could be undispersed is interference.
_EVEN_ODDS = 0.1
_INTERFERENCE_ODDS = 30.0
# Strays as rare as this put a pulse at even odds; but a real one can lie on top of interference.
_EVEN_STRAYS = 0.01
_MOST_STRAY_ODDS = 3.0


@dataclass(frozen=True, kw_only=True)
class SearchSpace:
    """How much was searched."""

    duration_s: float
    sweep_s_per_dm: float
    tsamp_s: float = 0.0
    dm_span: float = 0.0
    accel_span_m_s2: float = 0.0

    def time_error_s(self, snr: Values, width_s: Values) -> Values:
        """Of the arrival at the middle of the sweep."""
        return np.hypot(width_s / (_SHARPNESS * snr), _SAMPLING_ERROR * self.tsamp_s)

    def dm_error(self, snr: Values, width_s: Values) -> Values:
        return self.time_error_s(snr, width_s) / (_LINEAR * max(self.sweep_s_per_dm, 1e-30))

    def relative_period_error(self, snr: Values, width_s: Values) -> Values:
        return self.time_error_s(snr, width_s) / (_LINEAR * self.duration_s)

    def accel_error_m_s2(self, snr: Values, width_s: Values) -> Values:
        delay_per_accel = self.duration_s**2 / (2 * SPEED_OF_LIGHT_M_S)
        return self.time_error_s(snr, width_s) / (_QUADRATIC * delay_per_accel)

    def log_false_pulsars(self, snr: Values, period_s: Values, width_s: Values) -> Values:
        extents = (
            period_s / self.time_error_s(1, width_s),
            _PERIOD_E_FOLDS / self.relative_period_error(1, width_s),
            self.dm_span / self.dm_error(1, width_s),
            self.accel_span_m_s2 / self.accel_error_m_s2(1, width_s),
            _WIDTH_EXTENT,
        )
        return log_false_alarms(snr, extents)

    def log_false_bursts(self, snr: Values, width_s: Values) -> Values:
        extents = (
            self.duration_s / self.time_error_s(1, width_s),
            self.dm_span / self.dm_error(1, width_s),
            _WIDTH_EXTENT,
        )
        return log_false_alarms(snr, extents)


@dataclass(frozen=True)
class Verdict:
    score: float  # the probability that the signal is neither noise nor interference
    sigma: float
    notes: str
    odds: Odds


def judge(measurement: Measurement, log_false: float) -> Verdict:
    """Weigh a signal, of whose like noise gives exp(`log_false`), against interference too."""
    log_interference = -np.inf
    if measurement.undispersed_snr is not None:
        gain = measurement.snr**2 - max(measurement.undispersed_snr, 0.0) ** 2
        # Interference is never quite even across the band, so a bright signal must gain more.
        gain /= 1 + (measurement.snr / 30) ** 2
        log_interference = np.log(_INTERFERENCE_ODDS) - max(gain, 0.0) / 2
    undispersed = log_interference > -1
    # Without channels, the frequency is the only sign of the mains.
    cycles = measurement.period_s * np.outer(MAINS_HZ, (1, 2, 3))
    mains = measurement.undispersed_snr is None and bool((abs(cycles - 1) < MAINS_TOLERANCE).any())
    if mains:
        log_interference = np.log(_INTERFERENCE_ODDS)
    log_strays = -np.inf
    if measurement.log_strays < np.log(_EVEN_STRAYS):
        log_strays = min(np.log(_EVEN_STRAYS) - measurement.log_strays, np.log(_MOST_STRAY_ODDS))
    doubts = {
        "may be undispersed": undispersed,
        "at the frequency of the mains": mains,
        "confined to a few channels": measurement.band_share < 0.8,
        "confined to a short time": measurement.time_share < 0.8,
        "also bright at distant DMs": log_strays > 0,
    }
    # Real signals lose no share, so a large loss is damning however bright the rest is.
    log_lopsided = 30 * (0.6 - measurement.band_share * measurement.time_share)
    odds = Odds(
        float(log_false - np.log(_EVEN_ODDS)),
        float(np.logaddexp.reduce([log_interference, log_lopsided, log_strays])),
    )
    return Verdict(
        score=score_of(odds.log_noise, odds.log_interference),
        sigma=float(sigma_of(log_false)),
        notes="; ".join(doubt for doubt, raised in doubts.items() if raised),
        odds=odds,
    )


def score_of(log_noise: float, log_interference: float) -> float:
    """The probability of a real source, given the log odds of the two alternatives."""
    score = np.exp(-np.logaddexp.reduce([0.0, log_noise, log_interference]))
    # Finer differences near 1 mean nothing, and would put a faint source above a bright one.
    return float(f"{score:.2g}")
