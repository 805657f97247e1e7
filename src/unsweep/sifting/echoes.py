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
_DOPPLER_SPREAD = 1e-4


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
    return _sift(rows, most)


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
        # Broader than a Gaussian's harmonics, for pulses with sharp features.
        height = weight / (1 + (2.3 * order * duty) ** 2) / max(1.0, 2.2 * place * sweep)
        spread = 1 + place * drift
        height /= np.sqrt(spread)
        distance = abs(place - order * turns) - spread + 1
        if distance < 0.5:
            shared += height
        else:
            shared += height * max(0.0, 1.5 - 1.5 * distance)
            leaked += (height / (np.pi * distance)) ** 2
    own_energy = max(0.332 / duty - 0.5, 0.17)
    return source[2] * (shared + 1.5 * np.sqrt(leaked)) / np.sqrt(energy * own_energy)


@kernel
def _sift(rows: np.ndarray, most: int) -> np.ndarray:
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
