"""The HTRU2 features of Lyon et al. (2016): four moments of the profile and of the DM curve."""

import numpy as np

from unsweep.candidates import Fold
from unsweep.errors import InputError
from unsweep.features.profiles import rescale

# Skewness comes first in the data, though the UCI and Kaggle descriptions say otherwise.
_MOMENTS = ("mean", "stdev", "skewness", "kurtosis")
PROFILE_NAMES = tuple(f"profile_{name}" for name in _MOMENTS)
LYON8_NAMES = (*PROFILE_NAMES, *(f"dm_{name}" for name in _MOMENTS))


def moments(values: np.ndarray, *, ddof: int = 0) -> np.ndarray:
    """Mean, standard deviation, skewness and excess kurtosis along the last axis.

    `ddof` affects only the standard deviation; HTRU2 uses 0. NaNs are left out, so rows may
    differ in length. Flat rows have NaN for skewness and kurtosis.
    """
    if ddof not in (0, 1):
        raise InputError(f"ddof is 0 or 1, not {ddof}")
    values = np.asarray(values, np.float64)
    present = ~np.isnan(values)
    count = present.sum(-1)
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = values.sum(-1, where=present) / count
        offsets = np.where(present, values - mean[..., None], 0)
        squares = offsets * offsets
        variance = squares.sum(-1) / count
        spread = np.where(variance > (1e-14 * mean) ** 2, variance, np.nan)  # not mere rounding
        skewness = np.vecdot(squares, offsets) / count / spread**1.5
        kurtosis = np.vecdot(squares, squares) / count / spread**2 - 3
        return np.stack([mean, np.sqrt(variance * count / (count - ddof)), skewness, kurtosis], -1)


def profile_moments(profiles: np.ndarray, *, ddof: int = 0, scale: bool = True) -> np.ndarray:
    """PROFILE_NAMES for a profile, or for each row, once scaled to run from 0 to 255."""
    return moments(rescale(profiles, 0, 255) if scale else profiles, ddof=ddof)


def lyon8(fold: Fold, dm_curve: np.ndarray | None = None, *, ddof: int = 0) -> np.ndarray:
    """LYON8_NAMES for a fold. The last four are NaN if it has no DM curve.

    `dm_curve` is used as it is: pass a file's `survey_dm_curve` to match the published tables.
    Without it, the fold's own curve is scaled so that its peak is 255.
    """
    if dm_curve is None:
        dm_curve = np.empty(0) if fold.dm_snr is None else fold.dm_snr.astype(np.float64)
        dm_curve = dm_curve * 255 / (np.fmax.reduce(dm_curve, initial=0) or 255)
    return np.concatenate([profile_moments(fold.profile, ddof=ddof), moments(dm_curve, ddof=ddof)])
