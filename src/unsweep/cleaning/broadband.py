"""Interference that all channels share: spikes, lines and drifts.

The usual zero-DM filter subtracts each spectrum's mean, and with it much of any low-DM or wide
pulse. Here that mean is subtracted only at the frequencies, and to the extent, that it holds more
than noise, which is the optimal filter for shared noise.
"""

from dataclasses import dataclass

import numpy as np

from unsweep.cleaning import spikes
from unsweep.cleaning.lines import Lines, find_lines, from_mains, judge_lines
from unsweep.spectrum import NoiseLevel, RealFft, fast_length, low_passed, noise_level
from unsweep.statistics import median_where

# Subtraction leaves a little of a line, where channels feel it unequally.
_STRONG_LINE = 100.0
_SLIGHT_EXCESS = 1.7
_BASELINE_S = 1.5


@dataclass(frozen=True, kw_only=True, eq=False)
class Broadband:
    common: np.ndarray  # what to subtract from the zero-DM series
    blanked: np.ndarray  # bool, for each sample
    spike_times_s: np.ndarray
    birdies_hz: np.ndarray


def find_broadband(
    series: np.ndarray, empty: np.ndarray, subbands: np.ndarray, delays: np.ndarray, tsamp_s: float
) -> Broadband:
    """Find shared interference in the zero-DM `series`, which has unit white noise.

    `empty` marks the samples without data. `subbands` sum to the series up to scale; `delays`
    are theirs, in samples for each unit of DM.
    """
    nsamples = len(series)
    transform = RealFft(fast_length(nsamples))
    span_s = transform.length * tsamp_s
    blanked = np.zeros(nsamples, bool)
    if empty.all():
        empty = blanked
    common = _slow_baseline(series, empty, int(_BASELINE_S / tsamp_s) + 1)
    # A transform joins the two ends, and a step between them would look like red noise.
    trend = np.linspace(common[0], common[-1], nsamples, dtype=np.float32)
    centres = []
    # Spikes hide lines and drifts, which in turn hide weaker spikes.
    for last in (False, False, True):
        outliers = spikes.find_outliers((series - common) * ~(blanked | empty), tsamp_s)
        new = outliers[spikes.are_spikes(outliers, subbands, delays)]
        centres.append((new["start"] + new["stop"]) / 2)
        blanked |= _covered(new, nsamples)
        if last:
            break
        # The other outliers may be pulses, which must not be taken for noise and subtracted.
        set_aside = blanked | empty | _covered(outliers, nsamples)
        spectrum = transform(np.where(set_aside, common, series) - trend)
        level = noise_level(_tapered(spectrum))
        lines = find_lines(spectrum, level)
        undispersed = narrow = from_mains(lines, span_s, tsamp_s)
        if len(lines.peaks):
            undispersed, narrow = judge_lines(lines, subbands, delays, transform, undispersed)
        common = _excess(spectrum, level, lines.select(undispersed), transform)[:nsamples] + trend
    return Broadband(
        common=common,
        blanked=blanked,
        spike_times_s=np.sort(np.concatenate(centres)) * tsamp_s,
        birdies_hz=lines.select(undispersed | narrow).bands_hz(span_s, _STRONG_LINE),
    )


def _slow_baseline(series: np.ndarray, empty: np.ndarray, span: int) -> np.ndarray:
    """Medians of blocks, joined by straight lines that bridge the gaps."""
    span = min(span, len(series))
    blocks, filled = (a[: len(a) // span * span].reshape(-1, span) for a in (series, ~empty))
    known = np.flatnonzero(filled.any(axis=1))
    if not len(known):
        return np.zeros_like(series)
    levels = median_where(blocks, filled)[known]
    coarse = np.interp(np.arange(0, len(series), 8), (known + 0.5) * span, levels)
    return coarse.astype(np.float32).repeat(8)[: len(series)]


def _tapered(spectrum: np.ndarray) -> np.ndarray:
    """As if through a Hann window, so that a bright pulsar's lines do not leak into the noise."""
    return np.convolve(spectrum, np.float32([-1, 2, -1]) / np.float32(6**0.5), "same")


def _covered(outliers: np.ndarray, nsamples: int) -> np.ndarray:
    """The samples of the outliers and of their wings."""
    covered = np.zeros(nsamples, bool)
    for start, stop in zip(*spikes.with_wings(outliers), strict=True):
        covered[max(start, 0) : stop] = True
    return covered


def _excess(
    spectrum: np.ndarray, level: NoiseLevel, lines: Lines, transform: RealFft
) -> np.ndarray:
    """The part of a series that its lines and its coloured noise account for."""
    # A slight excess does little harm, and may be the varying pulses of a low-DM pulsar.
    excess = level.powers / level.white
    knots = np.maximum(1 - 1 / excess, 0) * np.clip(excess / _SLIGHT_EXCESS - 1, 0, 1)
    shares = np.interp(np.arange(len(spectrum)), level.bins, knots)
    shares[0] = shares[lines.bins()] = 1
    spectrum *= shares
    return low_passed(spectrum, transform.length)
