"""The noise at each harmonic of a fold, from the spectrum of the same dedispersed series."""

from dataclasses import dataclass

import numpy as np

from unsweep.folding.accumulate import RawFold
from unsweep.fourier import RealFft, fast_length
from unsweep.physics import spin_phase
from unsweep.spectrum import bins_within, noise_between_lines
from unsweep.statistics import robust_sigma

# A pulsar this bright would raise the noise level by its own leakage and varying pulses.
_BRIGHT_SNR = 25.0
_MANY_TURNS = 100


@dataclass(frozen=True, kw_only=True, eq=False)
class HarmonicNoise:
    white: float  # the power of a harmonic of the whole fold, where the noise is white
    whitening: np.ndarray  # factors that then bring each harmonic's noise to that
    gains: np.ndarray  # what whitening leaves of a signal; 0 on a birdie
    dof: np.ndarray


def harmonic_noise(raw: RawFold, count: int, birdies_hz: np.ndarray) -> HarmonicNoise:
    """For harmonics 1 to `count`."""
    series, share = _off_pulse(raw)
    transform = RealFft(fast_length(len(series)))
    level = noise_between_lines(transform(series - series.mean()))
    freqs_hz = np.arange(1, count + 1) / raw.guess.period_s
    bins = freqs_hz * transform.length * raw.pooling * raw.tsamp_s
    measured = bins < transform.nbins  # Beyond the coarse series the noise is white.
    places = np.rint(freqs_hz * raw.duration_s)
    on_birdie = np.isin(places, bins_within(birdies_hz, raw.duration_s, int(places[-1]) + 1))
    return HarmonicNoise(
        white=level.white * transform.length / share,
        whitening=np.where(measured, level.relative(bins) ** -0.5, 1).astype(np.float32),
        gains=np.where(measured, level.gains(bins), 1) * ~on_birdie,
        dof=level.dof(bins),
    )


def exposure(raw: RawFold, period_s: float, phase: float, duty: float) -> float:
    """The variance at a pulse's phase over the mean: some phases have a turn more of data."""
    turns = int(raw.duration_s / period_s)
    if not 1 <= turns < _MANY_TURNS:
        return 1.0
    middle_s, step_s, present = raw.duration_s / 2, raw.pooling * raw.tsamp_s, raw.series != 0
    across = duty * np.linspace(-0.5, 0.5, 9)
    offsets = phase + np.arange(-turns - 2, turns + 2)[:, None] + across
    places = np.floor((middle_s + offsets * period_s) / step_s).astype(int)
    seen = present[places[(places >= 0) & (places < len(present))]].sum() / len(across)
    return max(float(seen), 1.0) / max(float(present.sum() * step_s / period_s), 1.0)


def _off_pulse(raw: RawFold) -> tuple[np.ndarray, float]:
    """The coarse series without a bright pulsar's pulses, and the share of it that is left."""
    series, guess = raw.series, raw.guess
    step_s = raw.pooling * raw.tsamp_s
    turn = int(guess.period_s / step_s)
    profile = raw.cube.sum(axis=(0, 1))
    # The data have unit white noise, and a pulse must stand clear of any red noise too.
    heights = (profile - np.quantile(profile, 0.3)) / (raw.nsamples / len(profile)) ** 0.5
    on = heights > max(3 * float(robust_sigma(np.sort(heights)[: len(heights) * 2 // 3])), 3)
    if np.square(heights[on]).sum() < _BRIGHT_SNR**2 or turn < 4:
        return series, 1.0

    times_s = (np.arange(len(series)) + 0.5) * step_s
    phases = spin_phase(times_s, guess.period_s, guess.accel_m_s2, raw.duration_s)
    bins = np.rint(phases * len(on)).astype(int) % len(on)
    counts = np.bincount(bins, minlength=len(on))
    series = series - (np.bincount(bins, series, len(on)) / np.maximum(counts, 1))[bins]
    share = 1 - np.count_nonzero(counts) / len(series)

    reach = 1 + len(profile) // turn + max(1, int(on.sum()) // 6)
    on = np.convolve(np.tile(on, 3), np.ones(2 * reach + 1), "same")[len(on) : 2 * len(on)] > 0
    off = ~on[bins]
    if turn < 32 or off.mean() < 0.4:
        return series.astype(np.float32), share
    # Gaps take the level of the turn around them, so that red noise carries on through.
    sums, counts = (np.cumsum(np.pad(a, (turn // 2 + 1, turn))) for a in (series * off, off))
    levels = (sums[turn:] - sums[:-turn]) / np.maximum(counts[turn:] - counts[:-turn], 1)
    return np.where(off, series, levels[: len(series)]).astype(np.float32), share * off.mean()
