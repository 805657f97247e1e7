"""How S/N falls away from a pulse's true DM (Cordes and McLaughlin 2003), and fits of it."""

import math
from typing import NamedTuple

import numpy as np

from unsweep.compiled import kernel

_ZETA_CONSTANT = 6.91e-3  # with widths in ms, bandwidth in MHz and frequency in GHz
_NOISE_SPREAD = 1 / 3  # the lowest part of the range of S/N

# The curve is tabulated, to 1 part in 1e7, since a fit needs it dozens of times at every trial.
_TABLE_END = 5.0  # where erf is 1
_TABLE_STEPS = 8192
_ZETA = np.linspace(0, _TABLE_END, _TABLE_STEPS + 1)
_TAIL = math.sqrt(math.pi) / 2
_SHAPE = np.array([_TAIL * math.erf(zeta) / zeta if zeta else 1.0 for zeta in _ZETA.tolist()])
_GOLDEN = (math.sqrt(5) - 1) / 2


class ResponseFit(NamedTuple):
    """All three are NaN where no curve fits."""

    snr: float
    width_ms: float
    chi2: float  # Pearson's, not reduced


def zeta_ms_per_dm(centre_mhz: float, bandwidth_mhz: float) -> float:
    """The curve's argument for a 1 ms pulse that is one unit of DM off."""
    return _ZETA_CONSTANT * bandwidth_mhz / (centre_mhz / 1e3) ** 3


def dm_response(
    dm_offset: np.ndarray, width_ms: float, centre_mhz: float, bandwidth_mhz: float
) -> np.ndarray:
    """The share of its S/N that a pulse of FWHM `width_ms` keeps, this far from its DM."""
    return shape(dm_offset * zeta_ms_per_dm(centre_mhz, bandwidth_mhz) / width_ms)


def shape(zeta: np.ndarray) -> np.ndarray:
    zeta = np.abs(zeta)
    tail = _TAIL / np.maximum(zeta, _TABLE_END)
    return np.where(zeta < _TABLE_END, np.interp(zeta, _ZETA, _SHAPE), tail)


def pearson_chi2(observed: np.ndarray, model: np.ndarray) -> float:
    return float(((observed - model) ** 2 / model).sum())


def fit_dm_response(
    dm_offset: np.ndarray, snr: np.ndarray, centre_mhz: float, bandwidth_mhz: float
) -> ResponseFit:
    """The peak S/N and width that fit S/N against DM offset best, by least squares."""
    height, scale = fit_curve(dm_offset, snr)
    chi2 = pearson_chi2(snr, height * shape(np.multiply(dm_offset, scale)))
    return ResponseFit(height, zeta_ms_per_dm(centre_mhz, bandwidth_mhz) / scale, chi2)


def fit_clear(dm_offset: np.ndarray, snr: np.ndarray) -> tuple[float, float]:
    """`fit_curve` without the faintest points: noise at the threshold would pass for wings."""
    floor = snr.min()
    clear = snr >= min(floor + _NOISE_SPREAD * (snr.max() - floor), np.sort(snr)[-3:][0])
    return fit_curve(dm_offset[clear], snr[clear])


def fit_curve(dm_offset: np.ndarray, values: np.ndarray) -> tuple[float, float]:
    """The curve's height, and its argument per unit of DM: neither depends on the band."""
    offsets, values = np.abs(dm_offset, dtype=np.float64), np.array(values, np.float64)
    if offsets.shape != values.shape or offsets.ndim != 1:
        raise ValueError("a fit needs one value for each offset")
    return _fit(offsets, values, _SHAPE)


@kernel
def _shape(zeta: float, table: np.ndarray) -> float:
    if not zeta < _TABLE_END:
        return _TAIL / zeta
    place = zeta * (_TABLE_STEPS / _TABLE_END)
    below = min(int(place), _TABLE_STEPS - 1)
    return table[below] + (place - below) * (table[below + 1] - table[below])


@kernel
def _explained(
    log_scale: float, offsets: np.ndarray, values: np.ndarray, table: np.ndarray
) -> tuple[float, float]:
    """The sum of squares that the curve of this scale accounts for, and its best height."""
    scale, cross, norm = math.exp(log_scale), 0.0, 0.0
    for i in range(len(offsets)):
        shape = _shape(offsets[i] * scale, table)
        cross += shape * values[i]
        norm += shape * shape
    return cross * cross / norm, cross / norm


@kernel
def _fit(offsets: np.ndarray, values: np.ndarray, table: np.ndarray) -> tuple[float, float]:
    """The height enters linearly, which leaves a search in one variable that cannot diverge."""
    nearest, furthest = math.inf, 0.0
    for offset in offsets:
        if offset > 0:
            nearest, furthest = min(nearest, offset), max(furthest, offset)
    if len(offsets) < 3 or not 0 < furthest < math.inf:
        return math.nan, math.nan

    # From a curve that is flat across all the data to one that falls away before the next trial.
    flattest = math.log(0.01 / furthest)
    steps = int(math.log(1000 / nearest) - flattest) + 1
    best, most = 0, -1.0
    for step in range(steps + 1):
        explained = _explained(flattest + step, offsets, values, table)[0]
        if explained > most:
            best, most = step, explained
    if best == 0 or best == steps:
        return math.nan, math.nan

    low, high = flattest + best - 1, flattest + best + 1
    inner = low + _GOLDEN * (high - low)
    most = _explained(inner, offsets, values, table)[0]
    for _ in range(30):  # Golden sections; `high` is always the end nearer to `inner`.
        trial = high + _GOLDEN * (low - high)
        explained = _explained(trial, offsets, values, table)[0]
        if explained > most:
            high, inner, most = inner, trial, explained
        else:
            low, high = high, trial
    return _explained(inner, offsets, values, table)[1], math.exp(inner)
