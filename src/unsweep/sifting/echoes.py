"""Sifting periodic peaks: dropping those that a stronger one explains.

A pulsar echoes at wrong DMs and accelerations, and at every fraction of its frequency whose
harmonics share some of its own. Here each echo's S/N is predicted from the stronger peak's
harmonics, so a second pulsar survives beside a bright one unless it truly overlaps it.
"""

import numpy as np

from unsweep.compiled import kernel
from unsweep.physics import SPEED_OF_LIGHT_M_S
from unsweep.significance import SearchSpace

_MOST_HARMONICS = 600
# Real profiles are not Gaussian, so an echo may be this much stronger than predicted.
_MARGIN = 1.3
# An orbit that was not searched spreads a pulsar over this fraction of its frequency.
_DOPPLER_SPREAD = 1e-3
_CHANCE_PULSES = 4.0
_COINCIDENCE = 0.03


def sift_peaks(
    peaks: np.ndarray, needed_snr: np.ndarray, space: SearchSpace, most: int
) -> np.ndarray:
    """For each peak, best first, the index of the one that explains it.

    That is its own index if it keeps `needed_snr` without its predicted echoes, and -1 for a peak
    that no source explains once `most` of them are found.
    """
    periods_s = peaks["period_s"]
    turns = space.duration_s / periods_s
    rows = np.column_stack(
        [
            turns,
            np.minimum(peaks["width_s"] / periods_s, 0.5),
            peaks["snr"],
            needed_snr,
            peaks["dm"] * space.sweep_s_per_dm / space.duration_s,
            peaks["accel_m_s2"] * space.duration_s / (2 * SPEED_OF_LIGHT_M_S),
        ]
    )
    return _sift(rows, space.duration_s / space.tsamp_s if space.tsamp_s else 0.0, most)


@kernel
def _echo(source: np.ndarray, peak: np.ndarray) -> float:
    """The S/N that `source` gives a fold at `peak`. Both are rows as `sift_peaks` makes them."""
    turns, duty = source[0], source[1]
    # In Fourier bins: the sweep left over, and half of the drift left over, for each bin.
    sweep, drift = abs(source[4] - peak[4]), abs(source[5] - peak[5])
    shared = leaked = energy = 0.0
    for harmonic in range(1, min(int(1 / peak[1]) + 2, _MOST_HARMONICS)):
        weight = 1 / (1 + (2.6 * harmonic * peak[1]) ** 3)
        energy += weight * weight
        place = harmonic * peak[0]
        order = max(1.0, np.rint(place / turns))
        # Broader than a Gaussian's harmonics, for pulses with sharp features. Masked channels
        # keep a wrong DM from ever cancelling them fully.
        height = weight / (1 + (2.3 * order * duty) ** 2) / min(max(1.0, 2.2 * place * sweep), 15)
        spread = 1 + place * drift
        height /= np.sqrt(spread)
        distance = abs(place - order * turns) - spread + 1
        if distance < 0.5:
            shared += height
        else:
            shared += height * max(0.0, 1.5 - 1.5 * distance)
            leaked += (height / (np.pi * distance)) ** 2
    own_energy = max(0.332 / duty - 0.5, 0.17)
    from_lines = (shared + 1.5 * np.sqrt(leaked)) / np.sqrt(energy * own_energy)

    # A few bright single pulses line up by chance at any period.
    width, peak_width = duty / turns, peak[1] / peak[0]
    smeared = np.hypot(width, sweep)
    overlap = np.sqrt(2 * width * peak_width / (smeared**2 + peak_width**2))
    return source[2] * (from_lines + _CHANCE_PULSES * overlap / np.sqrt(turns * peak[0]))


@kernel
def _is_harmonic(source: np.ndarray, peak: np.ndarray, nsamples: float) -> bool:
    """Whether they share a DM, and a ratio of frequencies too exact for chance.

    This catches what `_echo` cannot predict, from profiles with sharp or several components.
    """
    widest = max(source[1] / source[0], peak[1] / peak[0])
    if abs(peak[4] - source[4]) > 2 * widest:
        return False
    # The first round tries the peak as the alias of a harmonic above the Nyquist frequency.
    for round_ in range(17):
        denominator, place = max(round_, 1), peak[0] if round_ else nsamples - peak[0]
        numerator = np.rint(denominator * place / source[0])
        slack = 6 * (denominator * peak[1] / peak[2] + numerator * source[1] / source[2]) + 0.1
        if 0 < numerator * denominator * round_ <= 8:
            slack += _DOPPLER_SPREAD * denominator * place
        unlikely = 2 * slack * denominator < _COINCIDENCE * source[0]
        exact = abs(denominator * place - numerator * source[0]) < slack
        if unlikely and exact and 0 < numerator * source[1] < 8:
            return True
    return False


@kernel
def _sift(rows: np.ndarray, nsamples: float, most: int) -> np.ndarray:
    parents = np.full(len(rows), -1)
    sources = np.empty(most, np.int64)
    count = 0
    for index in range(len(rows)):
        peak = rows[index]
        strongest, parent = 0.0, -1
        for other in sources[:count]:
            source = rows[other]
            near = abs(peak[0] - source[0]) < 1 + _DOPPLER_SPREAD * source[0]
            if near and abs(peak[4] - source[4]) * source[0] < 3 * max(source[1], peak[1]):
                strongest, parent = np.inf, other
                break
            if source[2] > peak[2] and _is_harmonic(source, peak, nsamples):
                strongest, parent = np.inf, other
                break
            # A peak that noise could have made explains nothing but itself.
            if source[2] > source[3] + 0.5:
                echo = _echo(source, peak)
                if echo > strongest:
                    strongest, parent = echo, other
        if strongest > 0.3 * peak[2] and peak[2] - _MARGIN * strongest < peak[3]:
            parents[index] = parent
        elif count < most:
            parents[index] = sources[count] = index
            count += 1
    return parents
