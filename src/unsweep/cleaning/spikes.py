"""Broadband spikes in the zero-DM series, told apart from dispersed pulses."""

import numpy as np

from unsweep.compiled import kernel
from unsweep.statistics import robust_sigma, running_median

OUTLIER = np.dtype([("start", "i8"), ("stop", "i8"), ("snr", "f8")])
UNDECIDED, SPIKE, PULSE = 0, 1, 2

_THRESHOLD = 6.0
_WIDEST_S = 0.07
_MOST_OUTLIERS = 200_000
# An outlier is blanked only if a pulse of this DM would plainly have looked different.
_LOWEST_PROTECTED_DM = 5.0
_COLUMNS = 160


def find_outliers(series: np.ndarray, tsamp_s: float) -> np.ndarray:
    """The stretches, of either sign, that stand out from the noise; the strongest first."""
    found = [np.empty(0, OUTLIER)]
    pyramid = [series]
    while len(pyramid[-1]) >= 16:
        finer = pyramid[-1]
        pyramid.append(finer[: len(finer) - 1 : 2] + finer[1::2])
    for level, cells in enumerate(pyramid):
        slow = max(level + 4, 8)
        if slow >= len(pyramid) or (level and (2 << level) * tsamp_s > _WIDEST_S):
            break
        span = 1 << (slow - level)
        baseline = running_median(pyramid[slow], 5) / span
        flat = cells.copy()
        flat[: len(baseline) * span].reshape(-1, span)[:] -= baseline[:, None]
        flat[len(baseline) * span :] -= baseline[-1]
        for width, sums in ((1, flat), (2, flat[:-1] + flat[1:]))[level > 0 :]:
            # `series` has unit white noise, which stretches of zeros must not pull down.
            measured = robust_sigma(sums[:: len(sums) // 16384 | 1])
            sigma = max(float(measured), (width << level) ** 0.5)
            starts = np.flatnonzero(np.abs(sums) > _THRESHOLD * sigma)
            outliers = np.empty(len(starts), OUTLIER)
            outliers["start"], outliers["stop"] = starts << level, (starts + width) << level
            outliers["snr"] = sums[starts] / sigma
            found.append(outliers)
    outliers = np.concatenate(found)
    outliers = outliers[np.argsort(-np.abs(outliers["snr"]), kind="stable")]
    return outliers[_claim(outliers["start"].copy(), outliers["stop"].copy(), len(series))][
        :_MOST_OUTLIERS
    ]


@kernel
def _claim(starts: np.ndarray, stops: np.ndarray, nsamples: int) -> np.ndarray:
    """Keep each stretch that overlaps no earlier kept one."""
    taken = np.zeros(nsamples, np.bool_)
    kept = np.zeros(len(starts), np.bool_)
    for i in range(len(starts)):
        sample = starts[i]
        while sample < stops[i] and not taken[sample]:
            sample += 1
        if sample == stops[i]:
            kept[i] = True
            for sample in range(starts[i], stops[i]):
                taken[sample] = True
    return kept


def classify(outliers: np.ndarray, subbands: np.ndarray, delays: np.ndarray) -> np.ndarray:
    """Call each outlier a SPIKE, a PULSE or UNDECIDED.

    `subbands` are (sub-band, time); `delays` are theirs, in samples for each unit of DM.
    """
    sweep = float(np.ptp(delays))
    fractions = (delays - delays.mean()) / max(sweep, 1e-30)
    gains, evenness = np.empty((2, len(outliers)))
    starts, stops, snr = (outliers[name].copy() for name in ("start", "stop", "snr"))
    _try_sweeps(subbands, fractions, starts, stops, np.sign(snr), gains, evenness)

    power = snr**2
    dispersed = (snr > 0) & (power * gains > 9 + 0.05 * power)
    smearing = _LOWEST_PROTECTED_DM * sweep / (stops - starts)
    would_show = power * (1 - (1 + smearing**2 / 2) ** -0.5) > 12
    spike = (evenness > 0.4) & (would_show | (snr < 0))
    return np.where(dispersed, PULSE, np.where(spike, SPIKE, UNDECIDED))


@kernel
def _try_sweeps(
    subbands: np.ndarray,
    fractions: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    signs: np.ndarray,
    gains: np.ndarray,
    evenness: np.ndarray,
) -> None:
    """Find the fractional gain in S/N² from dedispersing, and how evenly the band is filled."""
    nsubbands, nsamples = subbands.shape
    middle = _COLUMNS // 2
    sums = np.zeros((nsubbands, _COLUMNS + 1))
    shifts = np.zeros(nsubbands, np.int64)
    for event in range(len(starts)):
        step = max(1, (stops[event] - starts[event]) // 8)
        width = (stops[event] - starts[event]) // step
        origin = starts[event] - middle * step
        for subband in range(nsubbands):
            for column in range(_COLUMNS):
                total, first = 0, origin + column * step
                for sample in range(max(first, 0), min(first + step, nsamples)):
                    total += subbands[subband, sample]
                sums[subband, column + 1] = sums[subband, column] + signs[event] * total
            # The baseline comes from both ends, clear of the event.
            outer = sums[subband, 48] + sums[subband, _COLUMNS] - sums[subband, _COLUMNS - 48]
            for column in range(_COLUMNS + 1):
                sums[subband, column] -= column * outer / 96

        # An undispersed but uneven spike gains as much from a sweep of the wrong sign.
        best_undispersed = best_dispersed = 1e-30
        for sweep in (0.0, -0.5, -1.0, 0.25, 0.5, 0.75, 1.0, 1.5, 2.0, 3.0):
            for subband in range(nsubbands):
                shifts[subband] = np.rint(sweep * width * fractions[subband])
            for box in (1, 2, 3, 4, 6, 8, 12, 16):
                for column in range(middle - width - box // 2, middle + 2 * width - box // 2):
                    height = 0.0
                    for subband in range(nsubbands):
                        at = column + shifts[subband]
                        height += sums[subband, at + box] - sums[subband, at]
                    power = max(height, 0.0) ** 2 / box
                    if sweep > 0:
                        best_dispersed = max(best_dispersed, power)
                    else:
                        best_undispersed = max(best_undispersed, power)
        gains[event] = best_dispersed / best_undispersed - 1

        plain = squares = 0.0
        for subband in range(nsubbands):
            height = sums[subband, middle + width] - sums[subband, middle]
            plain, squares = plain + height, squares + height**2
        evenness[event] = plain**2 / (nsubbands * squares + 1e-30)
