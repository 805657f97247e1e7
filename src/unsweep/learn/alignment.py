"""Finding, without labels, what maps each shifted feature back to its training values.

A change of units or of formula moves a feature's values but not their order. So if the features'
ranks still go together as in training, the rows are the old population in new units, and matching
distributions is exact. If they do not, the population itself differs, and less can be assumed.
"""

from dataclasses import dataclass

import numpy as np

from unsweep.learn.drift import LEAST_DISTANCE
from unsweep.learn.reference import SHARES, Marginal, Reference, in_order, ranks

_BULK = np.linspace(0.1, 0.9, 17)
_LEVELS = np.sin(np.linspace(0.03, np.pi / 2 - 0.03, 201)) ** 2
_TRIED_SHARES = SHARES[np.r_[1:20, 20:61:2]]
_TAIL_POWER = 6


@dataclass(frozen=True, eq=False)
class Mapping:
    """Straight lines through points, carried on past the ends at the overall slope."""

    found: np.ndarray  # rising
    trained: np.ndarray
    cause: str

    def __call__(self, values: np.ndarray) -> np.ndarray:
        slope = (self.trained[-1] - self.trained[0]) / (np.ptp(self.found) or np.inf)
        beyond = values - values.clip(self.found[0], self.found[-1])
        return np.interp(values, self.found, self.trained) + slope * beyond


def _quantiles(ordered: np.ndarray, levels: np.ndarray) -> np.ndarray:
    return ordered[(levels * len(ordered)).astype(int).clip(0, len(ordered) - 1)]


def _through(found: np.ndarray, trained: np.ndarray, cause: str) -> Mapping:
    values, which, counts = np.unique(found, return_inverse=True, return_counts=True)
    return Mapping(values, np.bincount(which, trained) / counts, cause)


def line(marginal: Marginal, ordered: np.ndarray, share: float) -> tuple[float, float, float]:
    """The distance left by the best gain and offset, where found = gain * trained + offset."""
    trained, best = marginal.quantiles(_BULK, share), (1.0, 1.0, 0.0)
    # Where values are sparse their quantiles are uncertain.
    weights = 1 / (np.gradient(trained) + (0.01 * np.ptp(trained) or 1)) ** 2
    centre = np.average(trained, weights=weights)
    leverage = weights * (trained - centre)
    for step in (1, -1):
        found = _quantiles(ordered, _BULK)[::step]
        if np.ptp(found) and np.ptp(trained):
            gain = leverage @ found / (leverage @ (trained - centre))
            offset = np.average(found, weights=weights) - gain * centre
            distance = float(marginal.misfit((ordered[::step] - offset) / gain, share))
            if distance < (best[0] if step == 1 else best[0] / 2):
                best = distance, float(gain), float(offset)
    return best


def undo_line(name: str, marginal: Marginal, gain: float, offset: float, share: float) -> Mapping:
    low, middle, high = marginal.quantiles([0.16, 0.5, 0.84], share)
    spread = (high - low) / 2
    if abs(gain - 1) < 0.08:
        moved = offset + (gain - 1) * middle
        cause = f"offset by about {moved:+.3g}"
        if "kurt" in name.lower() and abs(abs(moved) - 3) < 0.3:
            cause = "kurtosis, where training had excess kurtosis (3 less)"
            if moved < 0:
                cause = "excess kurtosis, where training had plain kurtosis (3 more)"
    else:
        cause = f"scaled by about {gain:.3g}"
        if abs(offset / gain) > 0.1 * (spread + abs(middle)):
            cause += f" and offset by {offset:+.3g}"
    ends = np.array([low, high + spread])
    return _through(gain * ends + offset, ends, cause)


def match_quantiles(marginal: Marginal, ordered: np.ndarray, share: float, sign: int) -> Mapping:
    cause = "on another scale that is not linear" + (", and reversed" if sign < 0 else "")
    trained = marginal.quantiles(_LEVELS[::sign], share)
    return _through(_quantiles(ordered, _LEVELS), trained, cause)


def match_bulk(marginal: Marginal, ordered: np.ndarray, share: float) -> Mapping | None:
    """Move the bulk to where it was, and leave the sources be. None if it has moved too far."""
    trained, found = marginal.quantiles(_BULK, share), _quantiles(ordered, _BULK)
    others, sources = marginal.others[50], marginal.sources[50]
    spread, gap = marginal.others[90] - marginal.others[10], sources - others
    middle = len(_BULK) // 2
    near = abs(found[middle] - trained[middle]) < 0.5 * max(abs(gap), spread)
    if not (near and np.ptp(trained) / 4 < np.ptp(found) < 4 * np.ptp(trained)):
        return None
    side = np.sign(gap) or 1.0
    fixed = marginal.sources[75 if side > 0 else 25]
    bulk = (side * (fixed - found) > 0) & (side * (fixed - trained) > 0)
    bulk &= (_BULK if side > 0 else 1 - _BULK) < 0.95 - share
    ends = [fixed, fixed + side * 100 * spread]
    cause = "another mix of noise and interference"
    return _through(np.r_[found[bulk], ends], np.r_[trained[bulk], ends], cause)


class Comparison:
    """A table beside the training summary, at the share of sources that explains it best."""

    def __init__(self, reference: Reference, x: np.ndarray) -> None:
        self.reference, self.rows = reference, len(x)
        self.columns = [in_order(column) for column in x.T]
        self._ranks = ranks(x)
        self._sides = np.array([m.sources[50] >= m.others[50] for m in reference.marginals])
        self.signs = np.ones(x.shape[1], int)
        self._trained = [
            self._dependence(ranks(reference.sample, weights), weights)
            for weights in map(reference.weights, _TRIED_SHARES)
        ]
        pairs = list(zip(reference.marginals, self.columns, strict=True))
        self._distances = np.array([m.misfit(c, _TRIED_SHARES) for m, c in pairs]).T
        self._lines = np.array([[line(m, c, share) for m, c in pairs] for share in _TRIED_SHARES])
        # Going by the features as they stand, for when no mapping explains them.
        cost = np.log(self._distances[_TRIED_SHARES < 0.55] + 0.02).sum(axis=1)
        self.plain_share = float(_TRIED_SHARES[cost.argmin()])
        self._choose_share()
        self._choose_signs()
        self._choose_share()

    def _dependence(self, places: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Correlations of ranks, and of the tails where sources lie: (2, features, features)."""
        tails = np.where(self._sides, places, 1 - places) ** _TAIL_POWER
        both = np.array([places, tails])
        both -= np.average(both, axis=1, weights=weights)[:, None]
        both *= np.sqrt(weights / weights.sum())[:, None]
        both /= np.maximum(np.linalg.norm(both, axis=1, keepdims=True), 1e-6)
        return both.transpose(0, 2, 1) @ both

    def _found(self) -> np.ndarray:
        places = np.where(self.signs > 0, self._ranks, 1 - self._ranks)
        return self._dependence(places, np.ones(self.rows))

    def _choose_share(self) -> None:
        noise = 0.7 / np.sqrt(self.rows) + 0.003
        doubt = np.where(self._lines[..., 1] < 0, 3, 1) * noise  # reversals are rare
        misfit = np.minimum(self._distances, self._lines[..., 0] + doubt)
        changes = np.abs(self._found() - self._trained).mean(axis=1)
        cost = np.log(misfit + noise).sum(axis=1)
        cost += np.log(changes + 2 * noise).sum(axis=(1, 2)) / len(self.columns)
        best = int(cost.argmin())
        self.share, self._expected = float(_TRIED_SHARES[best]), self._trained[best]
        self.lines = self._lines[best]
        limit = 1.9 * float(self.reference.noise(self.rows, self.share))
        self.unmoved = self._distances[best] < max(limit, LEAST_DISTANCE / 2)
        self.linear = self.lines[:, 0] < max(0.8 * limit, 0.015)

    def _choose_signs(self) -> None:
        self.signs[self.linear & ~self.unmoved & (self.lines[:, 1] < 0)] = -1
        for i in np.tile(np.flatnonzero(~self.unmoved), 2):
            before = self.changes()[i]
            self.signs[i] *= -1
            if (
                before.max() < 0.05 + 4 / np.sqrt(self.rows)
                or self.changes()[i].sum() > 0.7 * before.sum()
            ):
                self.signs[i] *= -1

    def changes(self) -> np.ndarray:
        """For each pair of features, how far their dependence is from that in training."""
        return np.abs(self._found() - self._expected).max(axis=0)

    def consistent(self) -> np.ndarray:
        """A mask of features that all go together as they did, unmoved ones by preference."""
        weights = self.reference.weights(self.share)
        limit = 0.02 + 3.5 * np.sqrt(1 / self.rows + (weights**2).sum())
        excess = (self.changes() - limit).clip(0)
        kept = np.array([column[0] < column[-1] for column in self.columns]) | self.unmoved
        suspicion = np.where(self.unmoved, 1, np.where(self.linear, 3, 9))
        while (blame := excess @ kept * kept * suspicion).any():
            kept[blame.argmax()] = False
        return kept
