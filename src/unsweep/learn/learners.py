"""The learners, by name. Each turns training rows into a `Stage` that gives class probabilities."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression, Perceptron, SGDClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC, LinearSVC

from unsweep.errors import InputError
from unsweep.learn import ensembles, scaling
from unsweep.learn.ensembles import per_class
from unsweep.learn.rules.c45 import c45, part
from unsweep.learn.rules.ripper import ripper
from unsweep.learn.rules.splits import Training
from unsweep.learn.scorers import Beside, Chain, Dense, RadialBasis, Squares, Stage, Votes

_MOST_SVM_ROWS = 500_000


@dataclass(frozen=True)
class Sample:
    """What a learner is given. Every label up to the largest is present."""

    x: np.ndarray
    labels: np.ndarray
    weight: np.ndarray
    seed: int

    @property
    def nclasses(self) -> int:
        return int(self.labels.max()) + 1

    def fit(self, estimator: Any) -> Any:
        return estimator.fit(self.x, self.labels, sample_weight=self.weight)


@dataclass(frozen=True)
class Learner:
    fit: Callable[[Sample], Stage]
    scale: Callable[[np.ndarray], Stage] | None = None  # None: it takes blanks and any scale
    imbalance: str = "none"  # the treatment used unless another is asked for
    online: Callable[[Sample], Any] | None = None  # its estimator, if that can learn by epochs
    stacked: bool = False  # it gives its members' logits, to be blended on validation folds


def _perceptron(sample: Sample) -> Perceptron:
    return Perceptron(max_iter=1000, tol=1e-3, random_state=sample.seed)


def _sgd_svm(sample: Sample) -> SGDClassifier:
    return SGDClassifier("hinge", alpha=1e-4, max_iter=1000, tol=1e-3, random_state=sample.seed)


def _linear_svm(sample: Sample) -> LinearSVC:
    return LinearSVC(C=1.0, dual=False, tol=1e-3, max_iter=5000, random_state=sample.seed)


def _margins(estimator: Callable[[Sample], Any], sample: Sample) -> Stage:
    # Scored by distance from the plane: raw margins can be so large that scores tie at 0 and 1.
    fitted = sample.fit(estimator(sample))
    norm = np.linalg.norm(fitted.coef_, axis=1).mean() or 1.0
    return per_class(fitted.coef_.T / norm, fitted.intercept_ / norm, "softmax")


def _logistic(sample: Sample) -> Stage:
    fitted = sample.fit(LogisticRegression(max_iter=1000))  # the default penalty: C = 1
    return per_class(fitted.coef_.T, fitted.intercept_, "softmax")


def _svm(kernel: str, sample: Sample) -> Stage:
    if len(sample.x) > _MOST_SVM_ROWS:
        cause = f"this learner is too slow on over {_MOST_SVM_ROWS:,} rows"
        raise InputError(f"{cause}; use linear-svm, or --imbalance undersample")
    gamma = 1 / (sample.x.shape[1] * (sample.x.var() or 1.0))
    fitted = sample.fit(SVC(C=1.0, kernel=kernel, gamma=gamma, tol=1e-3, cache_size=500))
    pairs = list(combinations(range(sample.nclasses), 2))
    owner = sample.labels[fitted.support_]
    weights = np.zeros((len(owner), len(pairs)))
    signs = np.zeros((len(pairs), sample.nclasses))
    for pair, (a, b) in enumerate(pairs):
        weights[:, pair] = fitted.dual_coef_[b - 1] * (owner == a) + fitted.dual_coef_[a] * (
            owner == b
        )
        signs[pair, [a, b]] = 1, -1
    stages: list[Stage] = []
    if kernel == "linear":
        weights = fitted.support_vectors_.T @ weights
    else:
        stages.append(RadialBasis(fitted.support_vectors_, float(gamma), weights))
        weights = np.eye(len(pairs))
    if sample.nclasses == 2:
        return Chain((*stages, per_class(weights, fitted.intercept_, "softmax")))
    return Chain((*stages, Dense(weights, fitted.intercept_), Votes(signs), _softmax(sample)))


def _softmax(sample: Sample) -> Stage:
    return Dense(np.eye(sample.nclasses), np.zeros(sample.nclasses), "softmax")


def _forest(sample: Sample) -> Stage:
    return ensembles.forest(**vars(sample), trees=300, max_features="sqrt")


def _weka_forest(sample: Sample) -> Stage:
    tried = int(math.log2(sample.x.shape[1])) + 1
    return ensembles.forest(**vars(sample), trees=100, max_features=tried, criterion="entropy")


def _boosting(sample: Sample) -> Stage:
    logits = ensembles.boosting(**vars(sample), max_iter=200, max_depth=3, learning_rate=0.1)
    return Chain((logits, _softmax(sample)))


def _naive_bayes(sample: Sample) -> Stage:
    fitted = sample.fit(GaussianNB())
    mean, variance = fitted.theta_, np.maximum(fitted.var_, 1e-9)
    bias = np.log(fitted.class_prior_) - 0.5 * (mean**2 / variance + np.log(variance)).sum(axis=1)
    return Chain(
        (Squares(), Dense(np.hstack([mean / variance, -0.5 / variance]).T, bias, "softmax"))
    )


def _weka_network(sample: Sample) -> MLPClassifier:
    return MLPClassifier(
        [(sample.x.shape[1] + sample.nclasses) // 2],
        activation="logistic",
        solver="sgd",
        alpha=0,
        batch_size=min(200, 1 + len(sample.x) // 20),  # Weka takes one row at a time
        learning_rate_init=0.3,
        momentum=0.2,
        nesterovs_momentum=False,
        max_iter=500,
        n_iter_no_change=500,
        random_state=sample.seed,
    )


def _layers(network: MLPClassifier, last_activation: str) -> tuple[Stage, ...]:
    *hidden, last = zip(network.coefs_, network.intercepts_, strict=True)
    inner = [Dense(weights, bias, network.activation) for weights, bias in hidden]
    return (*inner, per_class(last[0], last[1], last_activation))


def _mlp(sample: Sample) -> Stage:
    return Chain(_layers(sample.fit(_weka_network(sample)), "softmax"))


def _default(sample: Sample) -> Stage:
    """Boosted trees find sharp cuts and use blanks; a small network finds smooth, oblique ones."""
    rows = len(sample.x)
    trees = ensembles.boosting(
        **vars(sample),
        max_iter=120,
        learning_rate=0.08,
        max_depth=5,
        max_leaf_nodes=12,
        min_samples_leaf=min(20, 1 + rows // 50),
        l2_regularization=1.0,
        max_features=0.5,
        early_stopping=False,
    )
    scale = scaling.robust(sample.x)
    batch = min(512, 1 + rows // 4)
    epochs = min(80, max(4, 1100 * batch // rows))
    network = MLPClassifier(
        [32, 16],
        alpha=1e-2,
        batch_size=batch,
        random_state=sample.seed,
        warm_start=True,
        n_iter_no_change=epochs,
    )
    scaled = scale(sample.x)
    for rate, share in ((1e-2, 0.8), (1e-3, 0.2)):  # the slow finish lets the weights settle
        network.set_params(learning_rate_init=rate, max_iter=round(share * epochs))
        network.fit(scaled, sample.labels, sample_weight=sample.weight)
    return Beside((trees, Chain((scale, *_layers(network, "identity")))))


def _training(sample: Sample) -> Training:
    return Training(sample.x, sample.labels, sample.weight, sample.nclasses)


LEARNERS = {
    "default": Learner(_default, stacked=True),
    "perceptron": Learner(partial(_margins, _perceptron), scaling.standard, "weights", _perceptron),
    "sgd-svm": Learner(partial(_margins, _sgd_svm), scaling.standard, "weights", _sgd_svm),
    "linear-svm": Learner(partial(_margins, _linear_svm), scaling.standard, "weights"),
    "rbf-svm": Learner(partial(_svm, "rbf"), scaling.standard, "weights"),
    "logistic": Learner(_logistic, scaling.standard, "weights"),
    "forest": Learner(_forest, scaling.standard, "weights"),
    "boosting": Learner(_boosting, None, "weights"),
    "naive-bayes": Learner(_naive_bayes, scaling.standard),
    "mlp": Learner(_mlp, partial(scaling.to_range, lowest=-1), online=_weka_network),
    "smo": Learner(partial(_svm, "linear"), partial(scaling.to_range, lowest=0)),
    "ripper": Learner(lambda sample: ripper(_training(sample), sample.seed)),
    "part": Learner(lambda sample: part(_training(sample))),
    "c45": Learner(lambda sample: c45(_training(sample))),
    "weka-forest": Learner(_weka_forest),
}
ALIASES = {"j48": "c45", "c4.5": "c45", "jrip": "ripper", "mpn": "mlp", "random-forest": "forest"}
SETS = {
    "htru2": ("perceptron", "sgd-svm", "linear-svm", "rbf-svm", "logistic", "forest", "boosting"),
    "devine": ("mlp", "smo", "ripper", "part", "c45", "weka-forest"),
    "all": tuple(LEARNERS),
}


def learner_name(spelling: str) -> str:
    """The key in `LEARNERS` that a user means."""
    name = spelling.strip().lower().replace("_", "-")
    name = ALIASES.get(name, name)
    if name not in LEARNERS:
        raise InputError(f"no learner is called {spelling!r}; choose from {', '.join(LEARNERS)}")
    return name
