"""Scoring a shifted table without its labels: what went wrong, and what to do about it."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from unsweep.learn import alignment
from unsweep.learn.alignment import Comparison, Mapping
from unsweep.learn.drift import LEAST_DISTANCE, Drift, check, compare, compared
from unsweep.learn.model import Model
from unsweep.learn.reference import SHARES, Reference, finite, in_order, some_rows
from unsweep.learn.selection import coordinates, cut_feature, strangeness
from unsweep.learn.separation import dropped, is_clearer, separation

FEWEST_ROWS = 200
MOST_FEATURES = 128
_STRANGE = 0.3
_STRANGENESS_LEFT = 0.25  # a remedy that leaves less than this share has restored the rows
_FEW_DROPPED = 0.15
_DONORS = 8
_SETTLED = 0.98
_ENOUGH_SKILL = 0.85  # of all the features' skill, for the others to be set aside
_SURE_SCORE = 0.8
_SLIGHT_BLUR = 0.03  # of separation: moving the threshold rightly can cost this much


@dataclass(frozen=True, kw_only=True, eq=False)
class Adaptation:
    """A model, and what is done to one table's rows before and after it. Keys are columns."""

    model: Model
    drift: Drift
    taken_from: dict[int, int] = field(default_factory=dict)  # for exchanged columns
    mappings: dict[int, Mapping] = field(default_factory=dict)
    set_aside: tuple[int, ...] = ()
    odds_factor: float = 1.0  # for another share of sources

    @property
    def steps(self) -> list[str]:
        """What is done, in words. Empty if the scores are the model's own."""
        names = self.model.features
        steps = [f"read {names[i]} from the column {names[j]}" for i, j in self.taken_from.items()]
        if self.mappings:
            steps.append(f"aligned with training: {', '.join(names[i] for i in self.mappings)}")
        if self.set_aside:
            steps.append(f"scored without: {', '.join(names[i] for i in self.set_aside)}")
        if self.odds_factor != 1:
            trend = "rarer" if self.odds_factor < 1 else "commoner"
            steps.append(f"multiplied the odds by {self.odds_factor:.2g}, as sources seem {trend}")
        return steps

    def aligned(self, x: np.ndarray) -> np.ndarray:
        """Rows of features in the units of training. Those set aside are blank."""
        x = finite(x)
        x[:, list(self.taken_from)] = x[:, list(self.taken_from.values())]
        for i, mapping in self.mappings.items():
            x[:, i] = mapping(x[:, i])
        x[:, list(self.set_aside)] = np.nan
        return x

    def probabilities(self, x: np.ndarray) -> np.ndarray:
        """As `Model.from_features`, for any rows of the table."""
        if not self.steps:
            return self.model.from_features(x)
        x = self.aligned(x)
        result = self._borrowing(x) if self.set_aside else self.model.from_features(x)
        result[:, self.model.negatives :] *= self.odds_factor
        return result / result.sum(axis=1, keepdims=True).clip(1e-300)

    def score(self, x: np.ndarray) -> np.ndarray:
        return self.model.decide(self.probabilities(x))[0]

    @cached_property
    def _donors(self) -> tuple[Reference, np.ndarray, KDTree]:
        known = np.flatnonzero(list(map(len, self.model.training["quantiles"])))
        whole = Reference.of(self.model.training, list(range(len(self.model.features))))
        kept = np.setdiff1d(known, self.set_aside)
        return whole, kept, KDTree(coordinates(whole.only(kept), whole.sample[:, kept]))

    def _borrowing(self, x: np.ndarray) -> np.ndarray:
        """The mean verdict, with what is set aside borrowed from the most alike training rows."""
        whole, kept, tree = self._donors
        nearest = tree.query(coordinates(whole.only(kept), x[:, kept]), _DONORS, eps=0.5)[1]
        weights, aside = whole.weights(whole.share), list(self.set_aside)
        total = np.zeros((len(x), len(self.model.classes)))
        rows = np.arange(len(x))
        for donors in nearest.T:
            x[:, aside] = whole.sample[:, aside][donors[rows]]
            total[rows] += weights[donors[rows], None] * self.model.from_features(x)
            # Most rows are plain at once, and each further donor costs a whole scoring.
            doubtful = total[rows].max(axis=1) < _SETTLED * total[rows].sum(axis=1)
            rows, x = rows[doubtful], x[doubtful]
        return total


def adapt(model: Model, x: np.ndarray) -> Adaptation:
    """Check rows of `model.features` for a shift, find its likely causes, and plan a remedy.

    No labels are used. Nothing is done if there is no shift, if the rows are a selection from the
    training population, if there are under 200, or if the remedy neither makes them like training
    rows nor sets the sources apart more clearly. The result's `drift` has the causes, `steps` says
    what is done, and `score(x)` gives the adapted scores.
    """
    drift = check(model, x)
    reference, rows, names = compared(model, x)

    def unchanged(note: str, *, shifted: bool = True) -> Adaptation:
        return Adaptation(model=model, drift=replace(drift, shifted=shifted, notes=(note,)))

    if reference is None or not drift.shifted:
        return Adaptation(model=model, drift=drift)
    if len(reference.sample) < FEWEST_ROWS or len(names) > MOST_FEATURES:
        needs = f"{FEWEST_ROWS} training rows or more, and at most {MOST_FEATURES} features"
        return unchanged(f"Adapting needs a model with {needs}")
    if cut := cut_feature(reference, rows, names):
        note = f"The rows are like training rows after a cut on {cut}, so their scores hold"
        return unchanged(note, shifted=False)
    filled = np.flatnonzero(np.isnan(rows).mean(axis=0) < 0.5)
    if not len(filled):
        return unchanged("Too many cells are blank to adapt")
    reference, rows, names = reference.only(filled), rows[:, filled], [names[i] for i in filled]
    if not compare(reference, rows, names).shifted:
        return unchanged("Only blanks set these rows apart, and the model allows for blanks")
    familiar = _STRANGE + 3 / np.sqrt(len(rows))
    if strangeness(reference, rows) < familiar:
        return unchanged(
            "Each row is like some training row, as after a cut on S/N, so their scores hold"
        )

    order = _exchanges(reference, rows)
    mappings, set_aside = _plan(Comparison(reference, rows[:, order]), names)
    causes = {names[i]: "no longer means what it did" for i in set_aside}
    causes |= {names[i]: mapping.cause for i, mapping in mappings.items()}
    causes |= {names[j]: f"swapped: it holds {names[i]}" for i, j in enumerate(order) if i != j}
    features = tuple(
        replace(f, cause=causes.get(f.name, f.cause))
        if f.shifted or len(rows) >= FEWEST_ROWS
        else f
        for f in drift.features
    )
    drift = replace(drift, features=features)
    if len(rows) < FEWEST_ROWS:
        return unchanged(f"Adapting needs {FEWEST_ROWS} rows or more")
    column = [model.features.index(name) for name in names]
    plan = Adaptation(
        model=model,
        drift=drift,
        taken_from={column[i]: column[j] for i, j in enumerate(order) if i != j},
        mappings={column[i]: mapping for i, mapping in mappings.items()},
        set_aside=tuple(column[i] for i in set_aside),
    )
    sample = finite(np.asarray(x)[some_rows(len(x), 10_000)])
    weighted = replace(plan, odds_factor=_odds_factor(plan, sample))
    kept = np.setdiff1d(np.arange(len(names)), set_aside)
    before, after = (
        strangeness(reference.only(kept), table[:, column][:, kept])
        for table in (sample, plan.aligned(sample))
    )
    restored = after < max(familiar, _STRANGENESS_LEFT * before)
    if restored and not set_aside:
        return weighted
    return _supported(plan, weighted, sample, restored=restored) or unchanged(
        "Not adapted: the remedy found does not set sources apart clearly enough to be trusted."
        " The scores are the model's own; retrain on rows like these"
    )


def _supported(
    plan: Adaptation, weighted: Adaptation, x: np.ndarray, *, restored: bool
) -> Adaptation | None:
    """The remedy, with or without its odds factor, if its verdicts bear it out."""
    before = plan.model.decide(plan.model.from_features(x))[0] > 0.5
    plain, after = plan.score(x) > 0.5, weighted.score(x) > 0.5
    # With the odd features set aside, the rest can be matched to training and still be wrong.
    if restored and dropped(before, plain) < _FEW_DROPPED:
        return weighted
    # Sources that have moved get lower scores, which looks just like their being rarer.
    allowed = _SLIGHT_BLUR * (2 if weighted.odds_factor > 1 else 1)
    if separation(x, after) < separation(x, plain) - allowed:
        weighted, after = plan, plain
    return weighted if is_clearer(x, before, after) else None


def _exchanges(reference: Reference, x: np.ndarray) -> np.ndarray:
    """For each feature, the column that holds it."""
    columns = [in_order(column) for column in x.T]
    shares = SHARES[::3]
    distance = np.array(
        [[m.distance(c, shares).min() for c in columns] for m in reference.marginals]
    )
    limit = max(LEAST_DISTANCE, 1.7 * float(reference.noise(len(x), reference.share)))
    own = np.arange(len(columns))
    misplaced = distance[own, own] > 2 * limit
    best = np.where(misplaced, distance, 1).argmin(axis=1)
    order = np.where((distance[own, best] < limit) & misplaced, best, own)
    return order if len(set(order)) == len(order) else own


def _plan(found: Comparison, names: list[str]) -> tuple[dict[int, Mapping], list[int]]:
    """The features to map, and those to set aside."""
    reference, share = found.reference, found.share

    def exactly(i: int) -> Mapping:
        marginal, (_, gain, offset) = reference.marginals[i], found.lines[i]
        if found.linear[i] and gain * found.signs[i] > 0:
            return alignment.undo_line(names[i], marginal, gain, offset, share)
        return alignment.match_quantiles(marginal, found.columns[i], share, found.signs[i])

    def suffice(kept: np.ndarray) -> bool:
        whole = np.ones(len(names), bool)
        return bool(kept.any()) and _skill(reference, kept) >= _ENOUGH_SKILL * _skill(
            reference, whole
        )

    kept = found.consistent()
    if kept.all() or (2 * kept.sum() >= len(names) and suffice(kept)):
        mappings = {i: exactly(i) for i in np.flatnonzero(kept & ~found.unmoved).tolist()}
        return mappings, np.flatnonzero(~kept).tolist()

    moved = np.flatnonzero(~found.unmoved).tolist()
    bulk = {
        i: alignment.match_bulk(reference.marginals[i], found.columns[i], found.plain_share)
        for i in moved
    }
    mappings = {i: mapping for i, mapping in bulk.items() if mapping}
    far = [i for i in moved if i not in mappings]
    if far and suffice(~np.isin(np.arange(len(names)), far)):
        return mappings, far
    return mappings | {i: exactly(i) for i in far}, []


def _skill(reference: Reference, kept: np.ndarray) -> float:
    """The share of the labels' variance that neighbours in these features explain."""
    part = reference.only(np.flatnonzero(kept))
    places = coordinates(part, part.sample)
    nearest = KDTree(places).query(places, 16, eps=0.5)[1][:, 1:]
    truth = reference.is_source
    return float(1 - np.mean((truth[nearest].mean(axis=1) - truth) ** 2) / truth.var())


def _odds_factor(plan: Adaptation, x: np.ndarray) -> float:
    """Bayes's rule for the new share of sources, which is judged by the surest of them."""
    model = plan.model
    if model.training.get("recall") or model.training.get("max_fpr"):
        return 1.0  # those rates do not depend on the share
    whole = Reference.of(model.training, list(range(len(model.features))))
    trained = model.decide(model.from_features(whole.sample))[0] > _SURE_SCORE
    recall, fpr = trained[whole.is_source].mean(), trained[~whole.is_source].mean()
    if recall - fpr < 0.4:
        return 1.0
    sure, expected = (plan.score(x) > _SURE_SCORE).mean(), fpr + whole.share * (recall - fpr)
    if abs(sure - expected) < 3 * np.sqrt(expected / len(x)):
        return 1.0
    share = np.clip((sure - fpr) / (recall - fpr), 1e-4, 0.99)
    factor = float(np.clip(share / (1 - share) * (1 - whole.share) / whole.share, 0.1, 4))
    return 1.0 if 0.6 < factor < 1.6 else factor
