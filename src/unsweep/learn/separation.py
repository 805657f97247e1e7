"""Judging two sets of verdicts on one table, without its labels.

Sources stand apart from the other rows. Verdicts that take in part of the bulk, or that leave out
some of the sources, cut through a cloud of rows, and so split the table less cleanly.
"""

import numpy as np

# Both were set on synthetic distortions of HTRU2.
_PRICE = 0.35
_PRICE_PER_SHARE = 3


def separation(x: np.ndarray, is_source: np.ndarray) -> float:
    """The share of the verdicts' variance that a plane explains, in any units or mix of `x`."""
    if is_source.all() or not is_source.any():
        return 0.0
    filled = np.ma.masked_invalid(x)
    centred = (filled - filled.mean(axis=0)).filled(0)
    centred /= np.linalg.norm(centred, axis=0).clip(1e-300)
    verdicts = is_source - is_source.mean()
    return float((centred @ np.linalg.lstsq(centred, verdicts)[0]).var() / verdicts.var())


def dropped(before: np.ndarray, after: np.ndarray) -> float:
    """The share of the sources that are so no longer."""
    return float((before & ~after).sum() / max(before.sum(), 1))


def is_clearer(x: np.ndarray, before: np.ndarray, after: np.ndarray) -> bool:
    """Whether the new verdicts split the rows better, by enough to pay for the sources dropped.

    Dropping faint sources also makes a split cleaner. The cleaner the old split and the richer the
    table, the likelier it is that a dropped row was one.
    """
    old = separation(x, before)
    price = dropped(before, after) * old**2 * (_PRICE + _PRICE_PER_SHARE * after.mean())
    return bool(separation(x, after) - old >= price)
