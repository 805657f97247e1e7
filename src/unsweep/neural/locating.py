"""From a period that the network found to a DM, a width and an S/N."""

import numpy as np
from scipy import fft

from unsweep.neural.recipe import Recipe
from unsweep.physics import gaussian_harmonics

_MOST_BINS = 256
_LINE_POWER = 10.0


def locate(
    subbands: np.ndarray, period_s: float, dms: tuple[float, float], recipe: Recipe
) -> tuple[float, float, float, float]:
    """Fold the sub-bands. Returns the period, the best of the model's `dms`, the width and S/N."""
    nbins = min(_MOST_BINS, 2 * int(period_s / recipe.tsamp_s / 2))
    turns = np.arange(subbands.shape[1]) * (recipe.tsamp_s / period_s)
    bins = (turns * nbins).astype(np.intp) % nbins
    harmonics = fft.rfft([np.bincount(bins, row, nbins) for row in subbands])[:, 1:-1]
    orders = np.arange(1, nbins // 2)

    step = 2 * recipe.tsamp_s / recipe.delays_s[-1]
    trials = np.arange(dms[0], dms[1] + step, step)
    shifts = np.multiply.outer(np.outer(trials, recipe.delays_s / period_s), orders)
    summed = (np.exp(2j * np.pi * shifts) * harmonics).sum(axis=1)

    duties = np.geomspace(2 / nbins, 0.35, 12)
    templates = gaussian_harmonics(orders, duties[:, None])
    templates /= np.linalg.norm(templates, axis=1, keepdims=True)
    matched = np.pad(summed[:, None] * templates, ((0, 0), (0, 0), (1, 0)))
    heights = fft.irfft(matched, nbins, norm="forward").max(axis=-1)
    trial, duty = np.unravel_index(heights.argmax(), heights.shape)
    variance = max(float(np.einsum("ij,ij", subbands, subbands)), 1e-20)

    # A pulsar too fast for the classifiers is seen at a multiple of its period.
    powers = np.abs(summed[trial]) ** 2 / variance
    multiple = int(np.gcd.reduce(orders[powers > _LINE_POWER], initial=0))
    if 4 <= multiple <= nbins // 6 and powers.max() > 3 * _LINE_POWER:
        return locate(subbands, period_s / multiple, dms, recipe)
    snr = float(heights.max() / (2 * variance) ** 0.5)
    return period_s, float(trials[trial]), float(duties[duty] * period_s), snr
