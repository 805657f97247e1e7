"""The formulas of pulse propagation and spin, each written once."""

from typing import Any

import numpy as np

DISPERSION_CONSTANT = 1 / 2.41e-4  # s MHz² cm³/pc
SPEED_OF_LIGHT_M_S = 299_792_458.0
FWHM_PER_SIGMA = 2.3548200450309493
MAINS_HZ = (50.0, 60.0)
MAINS_TOLERANCE = 0.005  # how far grids let their frequency stray

# A number or an array of them.
Values = Any


def dispersion_delay_s(dm: Values, freq_mhz: Values, reference_mhz: Values = np.inf) -> Values:
    """How much later a pulse arrives at `freq_mhz` than at `reference_mhz`."""
    return DISPERSION_CONSTANT * dm * (freq_mhz**-2.0 - reference_mhz**-2.0)


def channel_smearing_s(dm: Values, freq_mhz: Values, channel_width_mhz: Values) -> Values:
    """The sweep across one channel, which no incoherent dedispersion can undo."""
    return 2 * DISPERSION_CONSTANT * abs(dm * channel_width_mhz) / freq_mhz**3


def spin_phase(time_s: Values, period_s: Values, accel_m_s2: Values, duration_s: float) -> Values:
    """Turns since mid-observation, where `period_s` holds. Positive acceleration lengthens it."""
    offset_s = time_s - duration_s / 2
    return offset_s * (1 - accel_m_s2 * offset_s / (2 * SPEED_OF_LIGHT_M_S)) / period_s


def gaussian_harmonics(harmonics: Values, duty_cycle: Values) -> Values:
    """The Fourier amplitudes of a train of Gaussian pulses whose FWHM is `duty_cycle` of a turn."""
    return np.exp(-2 * (np.pi * harmonics * duty_cycle / FWHM_PER_SIGMA) ** 2)
