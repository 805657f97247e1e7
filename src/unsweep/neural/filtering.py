"""Interference that cleaning must leave, for the sake of pulsars that a network does not seek."""

import numpy as np
from scipy import fft

from unsweep.neural.recipe import Recipe
from unsweep.spectrum import bins_within, noise_level
from unsweep.statistics import median, robust_sigma

# Powers are over a sub-band's own noise.
_LINE_POWER = 20.0
_LONE_SHARE = 0.6
_RUINOUS_POWER = 2000.0
_SLOWEST_LINE_HZ = 1.0
_MOST_DROPPED = 4
_WIDEST_LINE_HZ = 20.0  # Notching anything wider would blind the network.
_OUTLIER_SIGMA = 3.0
_RED_SHARE = 16  # of the spectrum, the lowest part in this many can be red


def filtered(
    subbands: np.ndarray, bands_hz: np.ndarray, recipe: Recipe, undispersed_dm: float = 0.0
) -> np.ndarray:
    """The sub-bands without shared red noise, lines of their own, or (centre, width) bands.

    `undispersed_dm` is the model's DM at which, in this pass, a signal of DM 0 appears.
    """
    length = fft.next_fast_len(subbands.shape[1], real=True)
    span_s = length * recipe.tsamp_s
    spectrum = fft.rfft(subbands, length)
    noises = _white_levels(spectrum)
    noises[_remove_lone_lines(spectrum, noises, span_s)] = 0

    red = spectrum[:, : spectrum.shape[1] // _RED_SHARE]
    turns = np.outer(undispersed_dm * recipe.delays_s, np.arange(red.shape[1]) / span_s)
    aligning = np.exp(2j * np.pi * turns).astype(np.complex64)
    red -= _shared_excess(red * aligning, noises) * aligning.conj()

    lines_hz = bands_hz[bands_hz[:, 1] < _WIDEST_LINE_HZ]
    spectrum[:, bins_within(lines_hz, span_s, spectrum.shape[1])] = 0
    return fft.irfft(spectrum, length, overwrite_x=True)[:, : subbands.shape[1]]


def refilled(subbands: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The sub-bands with as much shared white noise as went out with the shared interference.

    A real pulsar loses those frequencies too. One that is injected afterwards does not, and
    would stand out there far beyond its stated S/N.
    """
    length = fft.next_fast_len(subbands.shape[1], real=True)
    spectrum = fft.rfft(subbands, length)
    noises = _white_levels(spectrum)
    lack = np.maximum(1 - _excess(spectrum.sum(axis=0), noises), 0)
    white = fft.rfft(rng.normal(0, (noises.sum() / length) ** 0.5, length))
    shared = fft.irfft(white * np.sqrt(lack), length)[: subbands.shape[1]].astype(np.float32)
    return subbands + np.outer(noises / max(noises.sum(), 1e-20), shared).astype(np.float32)


def _white_levels(spectrum: np.ndarray) -> np.ndarray:
    return median(np.abs(spectrum[:, :: spectrum.shape[1] // 4096 + 1]) ** 2) / np.log(2)


def _excess(total: np.ndarray, noises: np.ndarray) -> np.ndarray:
    """The noise power of the sub-bands' sum at each bin, over that of their own white noise."""
    level = noise_level(total)
    return level.relative(np.arange(len(total))) * level.white / max(noises.sum(), 1e-20)


def _remove_lone_lines(spectrum: np.ndarray, noises: np.ndarray, span_s: float) -> np.ndarray:
    """Zero the lines that one sub-band has alone, and return the sub-bands that went whole.

    A pulsar's lines are in most sub-bands. Strong lines have countless weaker harmonics.
    """
    power = np.square(np.abs(spectrum))
    power /= np.maximum(noises, 1e-20)[:, None]
    rows, bins = np.divmod(np.flatnonzero(power > _LINE_POWER), power.shape[1])
    heights = power[rows, bins]
    alone = heights > _LONE_SHARE * power.sum(axis=0)[bins]
    spectrum[rows[alone], bins[alone]] = 0
    pulsed = alone & (bins > _SLOWEST_LINE_HZ * span_s)
    totals = np.bincount(rows[pulsed], heights[pulsed], len(spectrum))
    worst = np.argsort(-totals)[:_MOST_DROPPED]
    dropped = worst[totals[worst] > _RUINOUS_POWER]
    spectrum[dropped] = 0
    return dropped


def _shared_excess(spectrum: np.ndarray, noises: np.ndarray) -> np.ndarray:
    """What to subtract from each sub-band: their sum, as far as it holds more than white noise."""
    total = spectrum.sum(axis=0)
    # Spikes left in would raise the level, and so cost pulsars at every other moment too.
    spikes = fft.rfft(_outliers(fft.irfft(total)))
    total -= spikes
    excess = _excess(total, noises)
    shares = np.maximum(1 - 1 / np.maximum(excess, 1e-20), 0)
    # Sub-bands feel it unequally. Where there is none to measure, they count by their noise.
    weights = total.conj() * (shares / np.maximum(excess, 1)).astype(np.float32)
    couplings = (spectrum @ weights).real + 10 * noises
    return np.outer(couplings / max(couplings.sum(), 1e-20), shares * total + spikes)


def _outliers(series: np.ndarray, scales: int = 7) -> np.ndarray:
    """What stands out from the noise on any scale, by soft thresholding of Haar wavelets."""
    half = len(series) // 2
    first, second = series[: 2 * half : 2], series[1 : 2 * half : 2]
    steps = (first - second) / 2
    limit = _OUTLIER_SIGMA * robust_sigma(steps)
    steps -= steps.clip(-limit, limit)
    means = _outliers((first + second) / 2, scales - 1) if scales > 1 and half >= 64 else 0
    found = np.zeros_like(series)
    found[: 2 * half : 2], found[1 : 2 * half : 2] = means + steps, means - steps
    return found
