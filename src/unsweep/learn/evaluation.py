"""`evaluate`: learners and treatments compared on the same folds."""

import logging
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed, parallel_config
from scipy.special import stdtrit
from threadpoolctl import threadpool_limits

from unsweep.errors import InputError
from unsweep.learn import folds as splitting
from unsweep.learn import metrics
from unsweep.learn.dataset import Dataset, read_dataset
from unsweep.learn.fitting import check_operating_point, fit, prepare, treatment_name
from unsweep.learn.imbalance import TREATMENTS
from unsweep.learn.learners import LEARNERS, SETS, learner_name
from unsweep.learn.reference import finite
from unsweep.progress import track
from unsweep.threads import available_cores

logger = logging.getLogger(__name__)

QUICK_LEARNERS = ("default", "logistic", "sgd-svm", "boosting", "c45")
TIMES = ("train_s", "test_s")
_EPOCHS = 30


class Classifier(NamedTuple):
    learner: str
    imbalance: str
    classes: int

    def __str__(self) -> str:
        return f"{self.learner}/{self.imbalance}" + (f"/{self.classes}" if self.classes > 2 else "")


@dataclass(frozen=True, kw_only=True, eq=False)
class Evaluation:
    """What `evaluate` measured. Every metric is for sources, of any class, against the rest."""

    data: Dataset
    settings: dict[str, Any]
    summary: pd.DataFrame  # a row for each classifier and protocol: means, 95% intervals, counts
    trials: pd.DataFrame  # a row for each model trained
    scores: dict[Classifier, np.ndarray]  # each row's score when held out, in the first repeat
    flagged: dict[Classifier, np.ndarray]  # whether it was then called a source
    epochs: pd.DataFrame  # test accuracy and F1 after each epoch, for learners that have them

    def disputed(self) -> pd.DataFrame:
        """The rows that any classifier got wrong, with everyone's score; the most missed first."""
        data = self.data
        wrong = np.sum([flagged != data.positive for flagged in self.flagged.values()], axis=0)
        rows = np.lexsort((~data.positive, -wrong))[: np.count_nonzero(wrong)]
        names = [f"row {row + 1}" for row in rows] if data.names is None else data.names[rows]
        about = {
            "candidate": names,
            "label": np.array(data.classes)[data.labels[rows]],
            "is_source": data.positive[rows],
            "classifiers_wrong": wrong[rows],
        }
        scores = {str(classifier): values[rows] for classifier, values in self.scores.items()}
        features = pd.DataFrame(data.x[rows], columns=list(data.features))
        return pd.concat([pd.DataFrame(about | scores), features], axis=1)


def evaluate(
    data: Dataset | str | Path,
    learners: Sequence[str] = QUICK_LEARNERS,
    imbalance: Sequence[str] = (),
    *,
    classes: str = "labelled",
    folds: int = 5,
    repeats: int = 3,
    holdout: float = 0.2,
    recall: float | None = None,
    max_fpr: float | None = None,
    seed: int = 42,
    threads: int | None = None,
) -> Evaluation:
    """Cross-validate every learner with every treatment, on a table or what `read_dataset` gave.

    `learners` may include the sets htru2, devine and all. `imbalance` may be "all", or empty for
    each learner's own. `classes` is "labelled", "binary" (all sources as one class) or "both".
    Folds are stratified, and keep groups whole if `data` has them. `holdout` is the share tested
    in one more split, or 0 for none. `recall` or `max_fpr` sets each model's threshold within
    its own training rows. Each repeat takes the next seed, for its folds and its learners.
    """
    check_operating_point(recall, max_fpr)
    data = data if isinstance(data, Dataset) else read_dataset(data)
    classifiers = _classifiers(data, learners, imbalance, classes)
    splits = _splits(data, folds, repeats, holdout, seed)
    forms = {2: data.binary(), len(data.classes): data}
    point = {"recall": recall, "max_fpr": max_fpr}
    jobs = list(product(classifiers, splits))
    scores = {classifier: np.zeros(len(data.x)) for classifier in classifiers}
    flagged = {classifier: np.zeros(len(data.x), bool) for classifier in classifiers}
    trials = []
    with parallel_config("loky", inner_max_num_threads=1), threadpool_limits(1):
        parallel = Parallel(min(threads or available_cores(), len(jobs)), return_as="generator")
        results = parallel(
            delayed(_trial)(forms[c.classes], c, *splits[key], seed + key[1] - 1, point)
            for c, key in jobs
        )
        for result, (classifier, key) in zip(
            track(results, "Training", len(jobs)), jobs, strict=True
        ):
            measured, test_scores, test_flagged = result
            protocol, repeat, fold = key
            trials.append(
                classifier._asdict()
                | {"protocol": protocol, "repeat": repeat, "fold": fold}
                | measured
            )
            if (protocol, repeat) == ("cross-validation", 1):
                scores[classifier][splits[key][1]] = test_scores
                flagged[classifier][splits[key][1]] = test_flagged
            if len(trials) % len(splits) == 0:
                logger.info("Tested %s: %d of %d models", classifier, len(trials), len(jobs))
        last_split = list(splits.values())[-1]
        epochs = [
            row for c in classifiers for row in _by_epoch(forms[c.classes], c, *last_split, seed)
        ]

    table = pd.DataFrame(trials)
    return Evaluation(
        data=data,
        settings={"folds": folds, "repeats": repeats, "holdout": holdout, "seed": seed} | point,
        summary=_summarise(table, folds),
        trials=table,
        scores=scores,
        flagged=flagged,
        epochs=pd.DataFrame(epochs, columns=["classifier", "epoch", "accuracy", "f1"]),
    )


def _classifiers(
    data: Dataset, learners: Sequence[str], imbalance: Sequence[str], classes: str
) -> list[Classifier]:
    counts = {"labelled": [len(data.classes)], "binary": [2], "both": [2, len(data.classes)]}
    if classes not in counts:
        raise InputError(f"--classes is one of {', '.join(counts)}, not {classes!r}")
    if classes != "labelled" and len(data.classes) == 2:
        raise InputError("--classes has no effect: there are only two", data.path)
    names = [learner_name(name) for word in learners for name in SETS.get(word.lower(), [word])]
    if not names:
        raise InputError("there is no learner to evaluate")
    treatments: Sequence[str | None] = TREATMENTS if "all" in imbalance else imbalance
    combinations = product(counts[classes], treatments or [None], names)
    return list({Classifier(name, treatment_name(name, t), n): 0 for n, t, name in combinations})


def _splits(
    data: Dataset, folds: int, repeats: int, holdout: float, seed: int
) -> dict[tuple[str, int, int], splitting.Split]:
    if folds < 2 or repeats < 1 or not 0 <= holdout < 1:
        raise InputError("there must be 2 folds or more, 1 repeat or more, and a hold-out under 1")
    if folds > (most := splitting.most_folds(data.positive, data.groups)):
        unit = "rows" if data.groups is None else "groups (a blank is a group of its own)"
        raise InputError(
            f"{folds} folds need as many {unit} on each side; one has {most}", data.path
        )
    splits = {
        ("cross-validation", repeat + 1, fold + 1): split
        for repeat in range(repeats)
        for fold, split in enumerate(
            splitting.cross_validation(data.labels, data.groups, folds, seed + repeat)
        )
        if len(split[1])
    }
    if holdout:
        splits["hold-out", 1, 1] = splitting.hold_out(data.labels, data.groups, holdout, seed)
    return splits


def _trial(
    data: Dataset,
    classifier: Classifier,
    train: np.ndarray,
    test: np.ndarray,
    seed: int,
    point: dict[str, float | None],
) -> tuple[dict[str, float], np.ndarray, np.ndarray]:
    started = time.perf_counter()
    model = fit(
        data.rows(train),
        classifier.learner,
        classifier.imbalance,
        **point,
        seed=seed,
        validate=False,
    )
    train_s = time.perf_counter() - started
    model.score(data.x[:1])  # loads the kernels, which is no part of testing
    started = time.perf_counter()
    scores, predicted = model.decide(model.probabilities(data.x[test]))
    times = {"train_s": train_s, "test_s": time.perf_counter() - started}
    flagged = predicted >= data.negatives
    return metrics.measure(data.positive[test], flagged, scores) | times, scores, flagged


def _by_epoch(
    data: Dataset, classifier: Classifier, train: np.ndarray, test: np.ndarray, seed: int
) -> list[tuple[str, int, float, float]]:
    recipe = LEARNERS[classifier.learner]
    if recipe.online is None:
        return []
    present, labels = np.unique(data.labels[train], return_inverse=True)
    (scale,), sample = prepare(recipe, classifier.imbalance, finite(data.x[train]), labels, seed)
    estimator, unseen, positive = (
        recipe.online(sample),
        scale(finite(data.x[test])),
        data.positive[test],
    )
    random = np.random.default_rng(seed)
    curve = []
    for epoch in range(1, _EPOCHS + 1):
        order = random.permutation(len(sample.x))
        estimator.partial_fit(
            sample.x[order],
            sample.labels[order],
            classes=range(len(present)),
            sample_weight=sample.weight[order],
        )
        flagged = present[estimator.predict(unseen)] >= data.negatives
        f1 = metrics.measure(positive, flagged, flagged.astype(float))["f1"]
        curve.append((str(classifier), epoch, float(np.mean(flagged == positive)), f1))
    return curve


def _summarise(trials: pd.DataFrame, folds: int) -> pd.DataFrame:
    keys = ["protocol", *Classifier._fields]
    rows = []
    for key, group in trials.groupby(keys, sort=False):
        row = dict(zip(keys, key, strict=True)) | {"trials": len(group)}
        for name in metrics.RATES:
            values = group[name].dropna()
            # Folds share training rows, so repeats help only so far (Nadeau and Bengio 2003).
            error = values.std() * math.sqrt(1 / max(len(values), 1) + 1 / (folds - 1))
            reach = stdtrit(len(values) - 1, 0.975) * error
            low, high = np.clip([values.mean() - reach, values.mean() + reach], -(name == "mcc"), 1)
            row |= {name: values.mean(), f"{name}_low": low, f"{name}_high": high}
        row |= (group[list(metrics.COUNTS)].sum() / group["repeat"].max()).to_dict()
        rows.append(row | group[list(TIMES)].median().to_dict())
    return pd.DataFrame(rows).sort_values("protocol", kind="stable", ignore_index=True)
