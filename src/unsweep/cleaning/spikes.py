"""Broadband spikes in the zero-DM series, told apart from dispersed pulses."""

import numpy as np

from unsweep.compiled import kernel
from unsweep.statistics import robust_sigma, running_median

OUTLIER = np.dtype([("start", "i8"), ("stop", "i8"), ("snr", "f8")])

_THRESHOLD = 6.0
_WIDEST_SPIKE_S, _WIDEST_S = 0.04, 0.6
_MOST_OUTLIERS = 200_000
# An outlier is blanked only if its DM is known this well, and is either zero within its errors
# or below that of any pulsar.
_DM_PRECISION = 0.7
_LOWEST_DM = 1.0


def find_outliers(series: np.ndarray, tsamp_s: float) -> np.ndarray:
    """The stretches, of either sign, that stand out from the noise; the strongest first.

    Their S/N is against the white noise, so that hum does not distort which width fits best.
    """
    found = [np.empty(0, OUTLIER)]
    pyramid = [series]
    while len(pyramid[-1]) >= 16:
        finer = pyramid[-1]
        pyramid.append(finer[: len(finer) - 1 : 2] + finer[1::2])
    for level, cells in enumerate(pyramid):
        slow = min(max(level + 4, 8), len(pyramid) - 1)
        if slow < level + 3 or (level and (2 << level) * tsamp_s > _WIDEST_S):
            break
        span = 1 << (slow - level)
        baseline = running_median(pyramid[slow], 5) / span
        flat = cells.copy()
        flat[: len(baseline) * span].reshape(-1, span)[:] -= baseline[:, None]
        flat[len(baseline) * span :] -= baseline[-1]
        for width, sums in ((1, flat), (2, flat[:-1] + flat[1:]))[level > 0 :]:
            # `series` has unit white noise, which stretches of zeros must not pull down.
            white = (width << level) ** 0.5
            sigma = max(float(robust_sigma(sums[:: len(sums) // 16384 | 1])), white)
            is_wide = (width << level) * tsamp_s > _WIDEST_SPIKE_S and level > 0
            if is_wide and sigma > 1.5 * white:
                continue  # Red noise has such humps of its own.
            starts = np.flatnonzero((sums if is_wide else np.abs(sums)) > _THRESHOLD * sigma)
            outliers = np.empty(len(starts), OUTLIER)
            outliers["start"], outliers["stop"] = starts << level, (starts + width) << level
            outliers["snr"] = sums[starts] / white
            found.append(outliers)
    outliers = np.concatenate(found)
    outliers = outliers[np.argsort(-np.abs(outliers["snr"]), kind="stable")]
    distinct = _claim(outliers["start"].copy(), outliers["stop"].copy(), len(series))
    return outliers[distinct][:_MOST_OUTLIERS]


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


def are_spikes(outliers: np.ndarray, subbands: np.ndarray, delays: np.ndarray) -> np.ndarray:
    """Which outliers fill the band and are shown to be undispersed.

    `subbands` are (sub-band, time); `delays` are theirs, in samples for each unit of DM. The DM
    comes from how an outlier's centroid moves from one sub-band to the next.
    """
    starts, stops = with_wings(outliers)
    areas, moments = np.empty((2, len(outliers), len(subbands)))
    _integrate(subbands, starts, stops, areas, moments)
    total = areas.sum(axis=1)
    total[total == 0] = 1
    broadband = total**2 > 0.4 * len(subbands) * np.square(areas).sum(axis=1)

    moments -= areas * (moments.sum(axis=1) / total)[:, None]
    lags = delays - delays.mean()
    leverage = max(float(lags @ lags), 1e-30)
    dms = len(subbands) * (moments @ lags) / (total * leverage)
    widths = outliers["stop"] - outliers["start"]
    spreads = np.sqrt(len(subbands) * (stops - starts) ** 3.0 / (12 * widths * leverage))
    errors = spreads / np.abs(outliers["snr"])
    spikes = broadband & (abs(dms) < np.maximum(3 * errors, _LOWEST_DM)) & (errors < _DM_PRECISION)

    # The wings of a bright pulse are outliers too, and have no sweep of their own to show.
    strongest_pulse = np.zeros(subbands.shape[1], np.float32)
    for index in np.flatnonzero(~spikes & (outliers["snr"] > 0))[::-1]:
        reach = slice(max(starts[index] - widths[index], 0), stops[index] + widths[index])
        strongest_pulse[reach] = outliers["snr"][index]
    nearby = np.maximum(strongest_pulse[outliers["start"]], strongest_pulse[outliers["stop"] - 1])
    return spikes & (np.abs(outliers["snr"]) > nearby)


def with_wings(outliers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The starts and stops, widened to take in the wings; they may lie outside the data."""
    wings = (outliers["stop"] - outliers["start"] + 1) // 2
    return outliers["start"] - wings, outliers["stop"] + wings


@kernel
def _integrate(
    subbands: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    areas: np.ndarray,
    moments: np.ndarray,
) -> None:
    """Each stretch's sum and first moment in each sub-band, above the level on its two sides."""
    nsamples = subbands.shape[1]
    for event in range(len(starts)):
        start, stop = max(starts[event], 0), min(stops[event], nsamples)
        first, last = max(3 * start - 2 * stop, 0), min(3 * stop - 2 * start, nsamples)
        for subband in range(len(subbands)):
            area = moment = sides = 0.0
            for sample in range(first, last):
                value = subbands[subband, sample]
                if start <= sample < stop:
                    area += value
                    moment += value * (sample - (start + stop - 1) / 2)
                else:
                    sides += value
            level = sides / max(last - first - (stop - start), 1)
            areas[event, subband], moments[event, subband] = area - level * (stop - start), moment
