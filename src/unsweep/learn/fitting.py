"""From labelled rows to a `Model`.

Whatever is measured from data (filling, scaling, resampling, calibration, the threshold) is
measured in here, on the rows given, so a caller that passes a training fold cannot leak.
"""

import warnings
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.exceptions import ConvergenceWarning

from unsweep.errors import InputError
from unsweep.learn import folds, metrics
from unsweep.learn.dataset import Dataset
from unsweep.learn.imbalance import TREATMENTS, treat
from unsweep.learn.learners import LEARNERS, Learner, Sample, learner_name
from unsweep.learn.model import Model
from unsweep.learn.reference import finite
from unsweep.learn.scorers import Chain, Dense, Stage

VALIDATION_FOLDS = 5
_ABSENT_LOGIT = -10.0


def treatment_name(learner: str, imbalance: str | None) -> str:
    """The treatment asked for or, for None, the one that the learner's paper used."""
    name = LEARNERS[learner].imbalance if imbalance is None else imbalance.strip().lower()
    if name not in TREATMENTS:
        raise InputError(f"no treatment is called {name!r}; choose from {', '.join(TREATMENTS)}")
    return name


def check_operating_point(recall: float | None, max_fpr: float | None) -> None:
    if recall is not None and max_fpr is not None:
        raise InputError("one threshold cannot be set by both --recall and --max-fpr; choose one")
    if recall is not None and not 0 < recall <= 1:
        raise InputError(f"--recall is a fraction above 0 and up to 1, not {recall:g}")
    if max_fpr is not None and not 0 <= max_fpr < 1:
        raise InputError(f"--max-fpr is a fraction from 0 to under 1, not {max_fpr:g}")


def fit(
    data: Dataset,
    learner: str = "default",
    imbalance: str | None = None,
    *,
    recall: float | None = None,
    max_fpr: float | None = None,
    seed: int = 42,
    validate: bool = True,
) -> Model:
    """Train `learner` on all of `data`.

    Each row is first scored by a model trained on the other folds (whole groups, if `data` has
    them). Those scores give `Model.validation`, the default learner's calibration, and the
    threshold that reaches `recall` or keeps to `max_fpr`. With `validate` off, the folds are run
    only if the calibration or the threshold needs them.
    """
    check_operating_point(recall, max_fpr)
    name = learner_name(learner)
    recipe, treatment = LEARNERS[name], treatment_name(name, imbalance)
    x, nclasses = finite(data.x), len(data.classes)
    if data.positive.all() or not data.positive.any():
        raise InputError("training needs both sources and other rows", data.path)
    tuned = recall is not None or max_fpr is not None
    count = min(VALIDATION_FOLDS, folds.most_folds(data.positive, data.groups))
    if tuned and count < 2:
        raise InputError("choosing a threshold needs two sources of each kind or more", data.path)

    def fit_rows(rows: np.ndarray | slice) -> Stage:
        return _fit_stage(recipe, treatment, x[rows], data.labels[rows], nclasses, seed)

    scorer = fit_rows(slice(None))
    held_out = np.full((len(x), scorer.outputs(x.shape[1])), np.nan)
    if count >= 2 and (validate or tuned or recipe.stacked):
        for train, test in folds.cross_validation(data.labels, data.groups, count, seed):
            if len(test) and len(np.unique(data.labels[train])) > 1:
                held_out[test] = fit_rows(train)(x[test])
    scored = ~np.isnan(held_out[:, 0])
    held_out, positive = held_out[scored], data.positive[scored]
    if recipe.stacked:
        blend = _calibrate(held_out, data.labels[scored], nclasses)
        scorer, held_out = Chain((scorer, blend)), blend(held_out)

    model = data.model(scorer, learner=name, imbalance=treatment)
    if not scored.any():
        return model
    if tuned:
        scores = model.decide(held_out)[0]
        model = replace(
            model, threshold=metrics.operating_threshold(positive, scores, recall, max_fpr)
        )
    scores, predicted = model.decide(held_out)
    return replace(model, validation=metrics.measure(positive, predicted >= data.negatives, scores))


def prepare(
    recipe: Learner, treatment: str, x: np.ndarray, labels: np.ndarray, seed: int
) -> tuple[tuple[Stage, ...], Sample]:
    """The scaling, if the learner has one, and the treated, scaled rows that it trains on."""
    scale = () if recipe.scale is None else (recipe.scale(x),)
    x, labels, weight = treat(x, labels, treatment, seed)
    return scale, Sample(Chain(scale)(x), labels, weight, seed)


def _fit_stage(
    recipe: Learner, treatment: str, x: np.ndarray, labels: np.ndarray, nclasses: int, seed: int
) -> Stage:
    present, labels = np.unique(labels, return_inverse=True)
    scale, sample = prepare(recipe, treatment, x, labels, seed)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the number of epochs is a setting
        stage = Chain((*scale, recipe.fit(sample)))
    if len(present) == nclasses:
        return stage
    # A rare class may be missing from a fold; its column must still be there.
    members = stage.outputs(x.shape[1]) // len(present)
    spread = np.kron(np.eye(members), np.eye(nclasses)[present])
    absent = 1 - spread.sum(axis=0)
    return Chain((stage, Dense(spread, absent * (_ABSENT_LOGIT if recipe.stacked else 0.0))))


def _calibrate(logits: np.ndarray, labels: np.ndarray, nclasses: int) -> Dense:
    """A weight for each member and an offset for each class, by likelihood on held-out rows.

    A prior at the plain average keeps this sane on few rows, or on classes that never overlap.
    """
    members = logits.shape[1] // nclasses
    by_member = logits.reshape(len(logits), members, nclasses)
    prior = np.r_[np.full(members, 1 / members), np.zeros(nclasses)]
    stiffness = np.r_[np.full(members, 10.0), np.full(nclasses, 0.5)]
    truth = np.eye(nclasses)[labels]

    def cost(point: np.ndarray) -> tuple[float, np.ndarray]:
        blended = np.einsum("rmk,m->rk", by_member, point[:members]) + point[members:]
        log_p = log_softmax(blended, axis=1)
        miss = np.exp(log_p) - truth
        pull = stiffness * (point - prior)
        slope = np.r_[np.einsum("rmk,rk->m", by_member, miss), miss.sum(axis=0)]
        return 0.5 * pull @ (point - prior) - (truth * log_p).sum(), slope + pull

    bounds = [(0.05, None)] * members + [(None, None)] * nclasses
    best = minimize(cost, prior, jac=True, bounds=bounds).x if len(logits) else prior
    return Dense(np.kron(best[:members, None], np.eye(nclasses)), best[members:], "softmax")
