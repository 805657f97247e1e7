"""Filling and scaling, measured on the rows given and on nothing else."""

import numpy as np

from unsweep.learn.scorers import Scale


def _measured(x: np.ndarray) -> np.ndarray:
    """`x` with zeros in the columns that are wholly blank, which have no statistics."""
    return np.where(np.isnan(x).all(axis=0), 0.0, x)


def _scale(
    fill: np.ndarray, centre: np.ndarray, spread: np.ndarray, flagged: np.ndarray | None = None
) -> Scale:
    constant = spread <= 1e-14 * np.abs(centre)
    columns = np.flatnonzero([] if flagged is None else flagged).astype(np.int32)
    return Scale(fill, centre, np.where(constant, 1.0, spread), columns, flagged is not None)


def standard(x: np.ndarray) -> Scale:
    """Mean 0 and deviation 1; a blank becomes the median."""
    x = _measured(x)
    return _scale(np.nanmedian(x, axis=0), np.nanmean(x, axis=0), np.nanstd(x, axis=0))


def to_range(x: np.ndarray, lowest: float) -> Scale:
    """From `lowest` to 1; a blank becomes the mean, as in Weka."""
    x = _measured(x)
    low, high = np.nanmin(x, axis=0), np.nanmax(x, axis=0)
    spread = (high - low) / (1 - lowest)
    return _scale(np.nanmean(x, axis=0), low - lowest * spread, spread)


def robust(x: np.ndarray) -> Scale:
    """By median and quartiles, with long tails compressed and blanks flagged."""
    x = _measured(x)
    low, median, high = np.nanpercentile(x, [25, 50, 75], axis=0)
    spread = np.where(high > low, high - low, np.nanstd(x, axis=0))
    return _scale(median, median, spread, flagged=np.isnan(x).any(axis=0))
