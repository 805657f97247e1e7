"""Acceleration trials: resampling a series to the clock of an accelerating pulsar."""

import numpy as np

from unsweep.compiled import kernel
from unsweep.physics import SPEED_OF_LIGHT_M_S
from unsweep.statistics import Values

# The highest frequency that holds much of a pulse's power, times its width.
_PULSE_BANDWIDTH = 0.33
RUN = 32


def trial_accelerations(
    accel_max_m_s2: float, duration_s: float, tsamp_s: float, width_s: float
) -> np.ndarray:
    """The trials besides zero. Pulses of `width_s` drift a bin at most from the nearest one."""
    highest_hz = min(_PULSE_BANDWIDTH / width_s, 0.5 / tsamp_s)
    step = 2 * SPEED_OF_LIGHT_M_S / (highest_hz * duration_s**2)
    count = int(np.ceil(accel_max_m_s2 / step - 0.5))
    positive = np.arange(1, count + 1) * accel_max_m_s2 / (count + 0.5)
    return np.concatenate([-positive[::-1], positive])


def curvature_of(accel_m_s2: Values, tsamp_s: float) -> Values:
    """The delay, in samples, over the square of the samples from the middle."""
    return accel_m_s2 * tsamp_s / (2 * SPEED_OF_LIGHT_M_S)


def resample(series: np.ndarray, tsamp_s: float, accel_m_s2: float, out: np.ndarray) -> None:
    """Write to `out` the series as it would be without that acceleration about its middle."""
    _resample(series, curvature_of(accel_m_s2, tsamp_s), out)


@kernel
def _resample(series: np.ndarray, curvature: float, out: np.ndarray) -> None:
    nsamples = len(series)
    for start in range(0, nsamples, RUN):
        offset = start + RUN / 2 - nsamples / 2
        bend = curvature * offset
        first = start + int(np.rint(bend * offset * (1 + 2 * bend)))
        if first >= 0 and max(start, first) + RUN <= nsamples:
            for i in range(RUN):
                out[np.uint64(start + i)] = series[np.uint64(first + i)]
        else:
            for i in range(min(RUN, nsamples - start)):
                out[start + i] = series[first + i] if 0 <= first + i < nsamples else 0
