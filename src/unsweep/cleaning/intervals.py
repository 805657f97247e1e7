"""The bandpass and the bad cells of one interval, a few seconds, of an observation."""

from dataclasses import dataclass

import numpy as np

from unsweep.cleaning.patches import find_patches
from unsweep.statistics import median, median_where, robust_sigma, running_median

# With fewer channels than this, none can be judged against the others.
_FEWEST_CHANNELS = 8
_NEIGHBOURS = 15
_CLIP_SIGMA = 4


@dataclass(frozen=True, kw_only=True, eq=False)
class Interval:
    levels: np.ndarray  # (channels,)
    sigmas: np.ndarray  # (channels,), 0 for a channel that is left out
    packed_mask: np.ndarray  # (tiles, channels), eight to a byte
    couplings: np.ndarray  # how strongly each channel follows the drift that all of them share
    coupling_weights: np.ndarray  # the inverse variances of those

    def mask(self, tiles: slice = slice(None)) -> np.ndarray:
        return np.unpackbits(self.packed_mask[tiles], axis=1, count=len(self.levels)).view(bool)


class _Drifts:
    """Tile means in units of their noise, fitted as offset + coupling * the shared drift."""

    def __init__(self, drifts: np.ndarray, valid: np.ndarray, shared: bool) -> None:
        self._drifts = drifts
        self.common = np.zeros(len(drifts), np.float32)
        self.couplings = np.ones(drifts.shape[1], np.float32)
        self.offsets, self.weights = np.zeros((2, drifts.shape[1]), np.float32)
        if shared:
            self.common = median_where(drifts, valid).astype(np.float32)
            self.common -= self.common.mean()
            # A patch spoils the fit in its own channels, so they take their neighbours'.
            own = self._regress(self.residuals(valid), valid)[1]
            self.couplings += running_median(own[::4], len(own) // 16 | 1).repeat(4)[: len(own)]
            self.offsets = median_where(self.residuals(valid).T, valid.T).astype(np.float32)

    def residuals(self, valid: np.ndarray) -> np.ndarray:
        return (self._drifts - self.offsets - np.outer(self.common, self.couplings)) * valid

    def _regress(self, residuals: np.ndarray, valid: np.ndarray) -> tuple[np.ndarray, ...]:
        terms = np.stack([np.ones_like(self.common), self.common, self.common**2])
        counts, firsts, seconds = terms @ valid.astype(np.float32)
        sums, products = terms[:2] @ residuals
        centres = firsts / np.maximum(counts, 1)
        leverage = np.maximum(seconds - centres * firsts, 0)
        # The ridge leaves a coupling alone unless the drift is well above the noise.
        slopes = (products - centres * sums) / (leverage + 25)
        return sums / np.maximum(counts, 1) - slopes * centres, slopes, leverage

    def refit(self, valid: np.ndarray) -> None:
        """Improve the fit on the `valid` cells. Clipping keeps bright pulses out of it."""
        clipped = np.clip(self.residuals(valid), -_CLIP_SIGMA, _CLIP_SIGMA)
        offsets, slopes, self.weights = self._regress(clipped, valid)
        self.offsets, self.couplings = self.offsets + offsets, self.couplings + slopes


def judge_interval(
    means: np.ndarray,
    variances: np.ndarray,
    excluded: np.ndarray,
    tile: int,
    *,
    smallest_sigma: float,
    find_interference: bool,
) -> Interval:
    """Judge an interval from the (tile, channel) moments of tiles of `tile` samples."""
    usable = (variances > 0) & ~excluded
    levels = median_where(means.T, usable.T).astype(np.float32)
    typical = median_where(variances.T, usable.T).astype(np.float32)
    usable &= typical > smallest_sigma**2
    typical[typical <= 0] = 1
    tile_sigmas = np.sqrt(typical / tile)
    swells = (variances / typical - 1) * np.float32((tile / 2) ** 0.5) * usable

    searching = find_interference and usable.any(axis=0).sum() >= _FEWEST_CHANNELS
    fit = _Drifts((means - levels) / tile_sigmas * usable, usable, searching)
    valid = usable
    if searching:
        usable &= ~_louder_than_neighbours(typical, usable.any(axis=0))
        # A long patch drags the first fit, so patches are sought again after a fit without it.
        valid = usable & ~find_patches(fit.residuals(usable), raised_only=True)
        fit.refit(valid)
        drifts = fit.residuals(usable)
        valid = usable & ~find_patches(drifts)
        own_swells = (swells - median_where(swells, valid).astype(np.float32)[:, None]) * valid
        valid &= ~find_patches(own_swells)
        valid &= ~_unsteady(drifts * valid, valid.sum(axis=0))

    counts = valid.sum(axis=0)
    kept = counts > 0.4 * counts.max(initial=1)
    valid = valid & kept
    fit.refit(valid)
    swell = (np.minimum(swells, 5) * valid).sum(axis=0) / np.maximum(counts, 1)
    sigmas = np.sqrt(typical * np.maximum(1 + swell * (2 / tile) ** 0.5, 0.01)) * kept
    return Interval(
        levels=levels + fit.offsets * tile_sigmas,
        sigmas=sigmas.astype(np.float32),
        packed_mask=np.packbits(~valid, axis=1),
        couplings=fit.couplings,
        coupling_weights=fit.weights,
    )


def _louder_than_neighbours(variances: np.ndarray, live: np.ndarray) -> np.ndarray:
    loudness = np.log(variances[live]) / 2
    loudness -= running_median(loudness, _NEIGHBOURS)
    scatter = np.sort(np.abs(loudness))[len(loudness) * 4 // 5] / 1.28
    louder = np.zeros(len(live), bool)
    louder[live] = loudness > max(5 * scatter, 0.1)
    return louder


def _unsteady(drifts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Channels that vary more than their neighbours, or throughout more than the band does."""
    live = counts > 0
    unsteady = np.zeros(len(live), bool)
    if live.sum() >= _FEWEST_CHANNELS:
        # A bright burst raises the plain spread of many channels, and the clipped spread of none.
        squares = np.square(drifts) / max(1.0, float(robust_sigma(drifts[::4, live].ravel()))) ** 2
        plain = np.sqrt(squares.sum(axis=0)[live] / counts[live])
        clipped = np.sqrt(np.minimum(squares, 9).sum(axis=0)[live] / counts[live])
        margin = 1 + 4.5 / np.sqrt(2 * counts[live])
        unsteady[live] = plain > 1.4 * margin * np.maximum(running_median(plain, _NEIGHBOURS), 1)
        unsteady[live] |= clipped > 1.05 * margin * max(float(median(clipped)), 1)
    return unsteady
