"""Are these rows like the ones that a model was trained on?

Rows are compared with the training classes mixed in whatever share fits best, since a table with
more or fewer sources is the same survey. This module needs only NumPy: searches call it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from unsweep.errors import InputError
from unsweep.learn.reference import (
    SHARES,
    Reference,
    finite,
    in_order,
    rank_correlations,
    ranks,
    some_rows,
)

if TYPE_CHECKING:
    from unsweep.learn.model import Model

FEWEST_ROWS = 30
MOST_ROWS = 20_000  # a sample of this many shows any shift that matters
FALSE_ALARMS = 0.01
LEAST_DISTANCE = 0.05
LEAST_CORRELATION_CHANGE = 0.15
_LEAST_BLANK_CHANGE = 0.25
_MOST_JOINT_FEATURES = 64


@dataclass(frozen=True, kw_only=True)
class FeatureDrift:
    name: str
    shifted: bool
    distance: float  # Kolmogorov-Smirnov: 0 is the same distribution, 1 is no overlap
    p_value: float
    median_shift: float  # in the training rows' interquartile ranges
    spread_ratio: float  # of interquartile ranges, new over old
    blank_share: float
    cause: str | None = None


@dataclass(frozen=True, kw_only=True)
class JointDrift:
    """The two features whose rank correlation has changed the most."""

    shifted: bool
    features: tuple[str, str]
    trained: float
    found: float
    p_value: float


@dataclass(frozen=True, kw_only=True)
class Drift:
    rows: int
    shifted: bool = False
    tested: bool = True  # False: too few rows, or the model has no summary
    source_share: float | None = None  # the share of sources that fits best
    features: tuple[FeatureDrift, ...] = ()
    joint: JointDrift | None = None
    notes: tuple[str, ...] = ()

    @property
    def message(self) -> str | None:
        """One line for a log, or None if there is no shift to speak of."""
        if not self.shifted:
            return None
        moved = sorted((f for f in self.features if f.shifted), key=lambda f: -f.distance)
        where = ", ".join(f.name for f in moved[:4])
        where += f" and {len(moved) - 4} more" if len(moved) > 4 else ""
        if not moved and self.joint:
            where = "how {} and {} go together".format(*self.joint.features)
        return f"These {self.rows:,} rows differ from the model's training rows in {where}"


def check(model: "Model", x: np.ndarray, names: Sequence[str] | None = None) -> Drift:
    """Compare rows of features with the model's training summary.

    `names` are those of `x`'s columns, by default `model.features`; only features that both have
    are compared. NaN is a blank. With under 30 rows nothing is tested and nothing is shifted.
    """
    reference, rows, names = compared(model, x, names)
    if reference is None or len(rows) < FEWEST_ROWS:
        return Drift(rows=len(x), tested=False)
    return replace(compare(reference, rows, names), rows=len(x))


def compared(
    model: "Model", x: np.ndarray, names: Sequence[str] | None = None
) -> tuple[Reference | None, np.ndarray, list[str]]:
    """The summary, a sample of the rows, and the names, for the features that can be compared."""
    names = list(model.features if names is None else names)
    x = np.asarray(x)
    if x.size and (x.ndim != 2 or x.shape[1] != len(names)):
        raise InputError(f"expected rows of {len(names)} features, not shape {x.shape}")
    place = {name: i for i, name in enumerate(names)}
    known = zip(model.features, model.training.get("quantiles", ()), strict=False)
    columns = [i for i, (name, quantiles) in enumerate(known) if quantiles and name in place]
    kept = [model.features[i] for i in columns]
    rows = x.reshape(len(x), len(names))[some_rows(len(x), MOST_ROWS)]
    rows = finite(rows[:, [place[name] for name in kept]])
    return Reference.of(model.training, columns) if columns else None, rows, kept


@dataclass(frozen=True)
class Stretch:
    """Rows that follow one another, beside the rest of their table."""

    first: int  # places in the order, from 1
    last: int
    changed: bool
    feature: str  # the one that differs most
    distance: float


def over_order(x: np.ndarray, names: Sequence[str]) -> list[Stretch]:
    """Cut rows, given in order of time or beam, into up to 20 stretches, and test each."""
    count = min(20, len(x) // (2 * FEWEST_ROWS))
    if count < 2:
        return []
    chosen = some_rows(len(x), 5 * MOST_ROWS)
    places, levels = ranks(x[chosen]), np.linspace(0.02, 0.98, 49)
    parts = np.array_split(np.arange(len(chosen)), count)
    below = np.array([(places[part, :, None] < levels).mean(axis=0) for part in parts])
    distances = np.abs(below - np.median(below, axis=0)).max(axis=2)  # from the typical stretch
    stretches = []
    for part, gaps in zip(parts, distances, strict=True):
        p_value = ks_p_value(gaps.max(), 1.1 / math.sqrt(len(part))) * distances.size
        changed = bool(gaps.max() > 2 * LEAST_DISTANCE and p_value < FALSE_ALARMS)
        first, last = (chosen[part[[0, -1]]] + 1).tolist()
        stretches.append(Stretch(first, last, changed, names[gaps.argmax()], float(gaps.max())))
    return stretches


def ks_p_value(distance: float, noise: float) -> float:
    return min(1.0, 2 * math.exp(-2 * (distance / noise) ** 2))


def compare(reference: Reference, x: np.ndarray, names: Sequence[str]) -> Drift:
    columns = [in_order(column) for column in x.T]
    distances = np.array(
        [
            marginal.distance(values, SHARES) if len(values) else np.zeros(len(SHARES))
            for marginal, values in zip(reference.marginals, columns, strict=True)
        ]
    )
    # The root lets features that fit well outvote those that fit no share at all.
    best = np.sqrt(distances + 0.5 / math.sqrt(len(x))).sum(axis=0).argmin()
    share = float(SHARES[best])

    features = []
    for i, (name, values) in enumerate(zip(names, columns, strict=True)):
        distance, blank = float(distances[i, best]), 1 - len(values) / len(x)
        trained_blank = float(reference.blank_share[i])
        noise = reference.noise(len(values), share) / math.sqrt(1 - trained_blank)
        p_value = ks_p_value(distance, float(noise))
        moved = distance >= LEAST_DISTANCE and p_value < FALSE_ALARMS / len(names)
        emptied = blank - trained_blank > max(_LEAST_BLANK_CHANGE, 2 / math.sqrt(len(x)))
        old = reference.marginals[i].quantiles([0.25, 0.5, 0.75], share)
        new = np.quantile(values, [0.25, 0.5, 0.75]) if len(values) else old
        spread = old[2] - old[0] or np.ptp(reference.marginals[i].knots) or 1.0
        features.append(
            FeatureDrift(
                name=name,
                shifted=bool(moved or emptied),
                distance=distance,
                p_value=p_value,
                median_shift=float((new[1] - old[1]) / max(spread, 1e-200)),
                spread_ratio=float((new[2] - new[0]) / max(spread, 1e-200)),
                blank_share=blank,
                cause=f"{blank:.0%} blank, against {trained_blank:.0%}" if emptied else None,
            )
        )
    joint = _joint(reference, x, names, share)
    return Drift(
        rows=len(x),
        shifted=any(f.shifted for f in features) or bool(joint and joint.shifted),
        source_share=share,
        features=tuple(features),
        joint=joint,
    )


def correlation_noise(reference: Reference, rows: int, share: float) -> float:
    """At most about this much of a change in a rank correlation is one deviation of chance."""
    return 1.1 * math.sqrt(1 / rows + (reference.weights(share) ** 2).sum())


def _joint(
    reference: Reference, x: np.ndarray, names: Sequence[str], share: float
) -> JointDrift | None:
    # Blanks weaken correlations, and have a test of their own.
    alike = np.abs(np.isnan(x).mean(axis=0) - reference.blank_share) < 0.05
    columns = np.flatnonzero(alike)[:_MOST_JOINT_FEATURES]
    if len(columns) < 2:
        return None
    x = x[some_rows(len(x), 4000)][:, columns]
    trained, found = reference.only(columns).correlations(share), rank_correlations(x)
    change = np.triu(np.abs(found - trained), 1)
    a, b = np.unravel_index(change.argmax(), change.shape) if change.any() else (0, 1)
    deviations = change[a, b] / correlation_noise(reference, len(x), share)
    p_value = min(1.0, math.comb(len(columns), 2) * math.erfc(deviations / math.sqrt(2)))
    return JointDrift(
        shifted=bool(change[a, b] >= LEAST_CORRELATION_CHANGE and p_value < FALSE_ALARMS),
        features=(names[int(columns[a])], names[int(columns[b])]),
        trained=float(trained[a, b]),
        found=float(found[a, b]),
        p_value=p_value,
    )
