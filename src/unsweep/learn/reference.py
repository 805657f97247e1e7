"""What a model remembers of its training rows, and how far other rows lie from that."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

PERCENTILES = np.linspace(0, 1, 101)
# The shares of sources that a table is tried with: closely spaced near both ends.
SHARES = np.sin(np.linspace(0, np.pi / 2, 61)) ** 2
# What using JSON of the wrong shape or type can raise.
DAMAGE = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)
_SAMPLE_ROWS = 3000
_SAMPLE_CELLS = 24_000
_ROUNDING = 1e-5  # values this close, relatively, are one value that was written out differently


def finite(x: np.ndarray) -> np.ndarray:
    """Features as every learner takes them: infinities are blank, and nothing overflows float32."""
    x = np.asarray(x, np.float64)
    return np.where(np.isfinite(x), x.clip(-1e30, 1e30), np.nan)


def some_rows(count: int, most: int) -> np.ndarray:
    """Up to `most` row numbers, at random but always the same."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))


def summarise(x: np.ndarray, positive: np.ndarray) -> dict[str, Any]:
    """Each feature's percentiles 0 to 100, overall and on either side, and a sample of rows."""
    room = min(_SAMPLE_ROWS, max(300, _SAMPLE_CELLS // x.shape[1]))
    summary: dict[str, Any] = {
        "rows": len(x),
        "positive_rows": int(positive.sum()),
        "blank_share": np.isnan(x).mean(axis=0).tolist(),
        "quantiles": _percentiles(x),
    }
    for side, rows, most in (
        ("negative", x[~positive], 2 * room // 3),
        ("positive", x[positive], room // 3),
    ):
        summary[f"{side}_quantiles"] = _percentiles(rows)
        summary[f"{side}_sample"] = [
            [float(f"{value:.9g}") if value == value else None for value in row]
            for row in rows[some_rows(len(rows), most)].tolist()
        ]
    return summary


def check_summary(summary: dict[str, Any], width: int) -> None:
    """Raise ValueError, or another of DAMAGE, unless this is as `summarise` would give it."""
    sides = ("negative", "positive")
    lists = [summary[name] for name in ("quantiles", *(f"{side}_quantiles" for side in sides))]
    levels = np.array([q for each in lists for q in each if q != []] or [PERCENTILES])
    if not (
        0 < summary["positive_rows"] < summary["rows"] < 2**63
        and all(len(each) == width for each in (*lists, summary["blank_share"]))
        and all(0 <= share <= 1 for share in summary["blank_share"])
        and levels.shape[1:] == PERCENTILES.shape
        and np.isfinite(levels).all()
    ):
        raise ValueError("its summary of the training rows does not add up")
    Reference.of(summary, list(range(width)))


def _percentiles(rows: np.ndarray) -> list[list[float]]:
    return [np.quantile(c, PERCENTILES).tolist() if len(c) else [] for c in map(in_order, rows.T)]


def in_order(column: np.ndarray) -> np.ndarray:
    """Sorted, without blanks."""
    return np.sort(column[~np.isnan(column)])


@dataclass(frozen=True, eq=False)
class Marginal:
    """One feature's distribution in training, for any share of sources."""

    others: np.ndarray  # percentiles
    sources: np.ndarray

    @cached_property
    def knots(self) -> np.ndarray:
        """Points just either side of every percentile, so that a run of equal values is a step."""
        both = np.r_[self.others, self.sources]
        nudge = np.minimum(_ROUNDING * np.abs(both), 1e-3 * np.ptp(both) or np.inf) + 1e-300
        return np.sort(np.r_[both - nudge, both + nudge])

    @cached_property
    def _below(self) -> np.ndarray:
        counts = np.array([side.searchsorted(self.knots) for side in (self.others, self.sources)])
        return ((counts - 0.5) / 100).clip(0, 1)

    def distance(self, ordered: np.ndarray, share: Any) -> np.ndarray:
        """Kolmogorov-Smirnov distance from sorted values, for a share or for each of several."""
        return np.abs(np.subtract(*self._shares_below(ordered, share))).max(axis=-1)

    def misfit(self, ordered: np.ndarray, share: Any) -> np.ndarray:
        """`distance`, but as keen in the tails, where the sources are, as in the middle."""
        found, expected = (np.arcsin(np.sqrt(v)) for v in self._shares_below(ordered, share))
        return np.abs(found - expected).max(axis=-1)

    def _shares_below(self, ordered: np.ndarray, share: Any) -> tuple[np.ndarray, np.ndarray]:
        share = np.asarray(share)[..., None]
        expected = (1 - share) * self._below[0] + share * self._below[1]
        found = ordered.searchsorted(self.knots) / len(ordered)
        return found, found.clip(expected - 0.005, expected + 0.005)  # all that percentiles say

    def quantiles(self, levels: Any, share: float) -> np.ndarray:
        values = np.sort(np.r_[self.others, self.sources])
        others, sources = (np.interp(values, q, PERCENTILES) for q in (self.others, self.sources))
        below = (1 - share) * others + share * sources
        return np.interp(levels, np.r_[0, below], np.r_[values[0], values])


@dataclass(frozen=True, eq=False)
class Reference:
    """A model's training summary, for some of its features."""

    marginals: tuple[Marginal, ...]
    blank_share: np.ndarray
    class_rows: tuple[int, int]  # others, sources
    sample: np.ndarray  # (rows, features)
    is_source: np.ndarray

    @classmethod
    def of(cls, training: dict[str, Any], columns: list[int]) -> "Reference":
        sides = [training[f"{side}_quantiles"] for side in ("negative", "positive")]
        marginals = tuple(
            Marginal(
                *(np.array(side[i] or training["quantiles"][i] or [0.0] * 101) for side in sides)
            )
            for i in columns
        )
        others, sources = (training[f"{s}_sample"] for s in ("negative", "positive"))
        sample = np.array(others + sources, float).reshape(-1, len(training["quantiles"]))
        positives = training["positive_rows"]
        return cls(
            marginals,
            np.array(training["blank_share"])[columns],
            (training["rows"] - positives, positives),
            sample[:, columns],
            np.arange(len(sample)) >= len(others),
        )

    def only(self, columns: np.ndarray) -> "Reference":
        return replace(
            self,
            marginals=tuple(self.marginals[i] for i in columns),
            blank_share=self.blank_share[columns],
            sample=self.sample[:, columns],
        )

    @property
    def share(self) -> float:
        """Of sources."""
        return self.class_rows[1] / sum(self.class_rows)

    def weights(self, share: float) -> np.ndarray:
        """For the sample's rows, so that sources have this share."""
        sources = self.is_source.sum()
        return np.where(
            self.is_source, share / max(sources, 1), (1 - share) / max((~self.is_source).sum(), 1)
        )

    def noise(self, rows: Any, share: float) -> np.ndarray:
        """The scale of the distances that chance gives, with so many rows in the table."""
        others, sources = self.class_rows
        return np.sqrt(1 / np.maximum(rows, 1) + (1 - share) ** 2 / others + share**2 / sources)

    def correlations(self, share: float) -> np.ndarray:
        return rank_correlations(self.sample, self.weights(share))


def ranks(x: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Each value's place in its column, from 0 to 1. Ties share a place, and blanks get 0.5."""
    weights = np.ones(len(x)) if weights is None else weights
    places = np.full(x.shape, 0.5)
    for column, place in zip(x.T, places.T, strict=True):
        filled = ~np.isnan(column)
        _, which = np.unique(column[filled], return_inverse=True)
        mass = np.bincount(which, weights[filled])
        place[filled] = ((mass.cumsum() - mass / 2) / (mass.sum() or 1))[which]
    return places


def rank_correlations(x: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Spearman's, for every pair of columns; 0 with a constant."""
    weights = np.ones(len(x)) if weights is None else weights
    centred = (ranks(x, weights) - 0.5) * np.sqrt(weights / weights.sum())[:, None]
    centred /= np.maximum(np.linalg.norm(centred, axis=0), 1e-6)
    return centred.T @ centred
