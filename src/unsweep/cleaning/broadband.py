"""Interference that all channels share: spikes, lines and drifts.

The usual zero-DM filter subtracts each spectrum's mean, and with it much of any low-DM or wide
pulse. Here that mean is subtracted only at the frequencies, and to the extent, that it holds more
than noise, which is the optimal filter for shared noise.
"""

from dataclasses import dataclass

import numpy as np

from unsweep.cleaning import spikes
from unsweep.cleaning.lines import Lines, find_lines, from_mains, judge_lines
from unsweep.fourier import RealFft, fast_length
from unsweep.spectrum import NoiseLevel, noise_level

# Subtraction leaves a little of a line, where channels feel it unequally.
_STRONG_LINE = 100.0
_SLIGHT_EXCESS = 1.7
_END_SAMPLES = 256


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
    common = np.zeros(nsamples, np.float32)
    centres = []
    # Spikes hide lines and drifts, which in turn hide weaker spikes.
    for last in (False, False, True):
        outliers = spikes.find_outliers(_bridged(series - common, blanked | empty), tsamp_s)
        new = outliers[spikes.are_spikes(outliers, subbands, delays)]
        centres.append((new["start"] + new["stop"]) / 2)
        blanked |= _covered(new, nsamples)
        if last:
            break
        # The other outliers may be pulses, which must not be taken for noise and subtracted.
        quiet = _bridged(series - common, blanked | empty | _covered(outliers, nsamples)) + common
        # A transform joins the two ends, and a step between them would look like red noise.
        ends = quiet[:_END_SAMPLES].mean(), quiet[-_END_SAMPLES:].mean()
        trend = np.linspace(*ends, nsamples, dtype=np.float32)
        spectrum = transform(quiet - trend)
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


def _bridged(series: np.ndarray, missing: np.ndarray) -> np.ndarray:
    """Replace each missing stretch, in place, by a line between the levels on its two sides."""
    series[missing] = 0
    edges = np.flatnonzero(np.diff(missing, prepend=False, append=False))
    if not len(edges):
        return series
    starts, stops = edges[::2], edges[1::2]
    reach = np.clip((stops - starts) // 4, 32, _END_SAMPLES)
    firsts = np.maximum(starts - reach, np.append(0, stops[:-1]))
    lasts = np.minimum(stops + reach, np.append(starts[1:], len(series)))
    sides = np.column_stack([firsts, starts, stops, lasts]).reshape(-1, 2)
    sides = sides[sides[:, 1] > sides[:, 0]]
    if len(sides):
        sums = np.add.reduceat(np.append(series, np.float32(0)), sides.ravel())[::2]
        centres, levels = sides.mean(axis=1), sums / np.diff(sides)[:, 0]
        order = np.argsort(centres, kind="stable")
        series[missing] = np.interp(np.flatnonzero(missing), centres[order], levels[order])
    return series


def _tapered(spectrum: np.ndarray) -> np.ndarray:
    """As if through a Hann window, so that a bright pulsar's lines do not leak into the noise."""
    return np.convolve(spectrum, np.array([-1, 2, -1], np.float32) / 6**0.5, "same")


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
    return transform.inverse(spectrum)
