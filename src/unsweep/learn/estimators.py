"""The learners as scikit-learn estimators, for pipelines, searches and cross-validation."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from unsweep.learn.columns import feature_names
from unsweep.learn.dataset import Dataset, label_key, source_labels
from unsweep.learn.fitting import fit
from unsweep.learn.model import Model
from unsweep.learn.reference import finite
from unsweep.learn.rules.c45 import c45, part
from unsweep.learn.rules.ripper import ripper
from unsweep.learn.rules.splits import Training
from unsweep.learn.scorers import Rules


class _Classifier(ClassifierMixin, BaseEstimator):
    """After `fit`, `model_` is the `Model`, which can be saved and given to `classify`."""

    model_: Model

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _dataset(self, X: Any, y: Any, groups: Any = None) -> Dataset:
        X, y = validate_data(self, X, y, ensure_all_finite=False)
        check_classification_targets(y)
        self.classes_, labels, counts = np.unique(y, return_inverse=True, return_counts=True)
        if len(self.classes_) < 2:
            raise ValueError("training needs more than one class")
        keys = [label_key(str(name)) for name in self.classes_]
        sources = source_labels(dict(zip(keys, counts, strict=True)))
        self._order = np.argsort([key in sources for key in keys], kind="stable")
        x = finite(X)
        named = hasattr(self, "feature_names_in_")
        return Dataset(
            x=x,
            labels=np.argsort(self._order)[labels],
            features=feature_names(x, list(self.feature_names_in_) if named else None),
            classes=tuple(map(str, self.classes_[self._order])),
            negatives=sum(key not in sources for key in keys),
            groups=None if groups is None else np.asarray(groups),
            layout={"has_header": named},
        )

    def _rows(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, reset=False, ensure_all_finite=False)

    def predict_proba(self, X: Any) -> np.ndarray:
        x = self._rows(X)
        return self.model_.probabilities(x)[:, np.argsort(self._order)]

    def predict(self, X: Any) -> np.ndarray:
        x = self._rows(X)
        return self.classes_[self._order[self.model_.predict(x)]]


class CandidateClassifier(_Classifier):
    """Any learner by name, with its scaling, imbalance treatment and threshold inside `fit`.

    The parameters are those of `train`. `fit` takes `groups`, which keeps the rows of a source
    together in the folds that calibrate the scores and choose the threshold.
    """

    def __init__(
        self,
        learner: str = "default",
        imbalance: str | None = None,
        recall: float | None = None,
        max_fpr: float | None = None,
        random_state: int = 42,
    ) -> None:
        self.learner = learner
        self.imbalance = imbalance
        self.recall = recall
        self.max_fpr = max_fpr
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        data = self._dataset(X, y, groups)
        point = {"recall": self.recall, "max_fpr": self.max_fpr}
        model = fit(
            data, self.learner, self.imbalance, **point, seed=self.random_state, validate=False
        )
        self.model_ = replace(model, training=data.summary())
        return self


class _RuleClassifier(_Classifier):
    """After `fit`, `model_.rules()` gives the rules as text."""

    _name: str

    def _learn(self, training: Training) -> Rules:
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        data = self._dataset(X, y)
        weight = np.ones(len(data.x)) if sample_weight is None else sample_weight
        weight = check_array(weight, dtype=np.float64, ensure_2d=False, ensure_non_negative=True)
        if weight.shape != data.labels.shape:
            raise ValueError("sample_weight must have one value for each row")
        if not weight.any():
            raise ValueError("every sample weight is zero")
        used = weight > 0
        training = Training(data.x[used], data.labels[used], weight[used], len(data.classes))
        self.model_ = data.model(self._learn(training), learner=self._name, training=data.summary())
        return self


class C45Classifier(_RuleClassifier):
    """C4.5, as Weka's J48. A lower `confidence` prunes harder; a leaf has `min_rows` or more."""

    _name = "c45"

    def __init__(self, confidence: float = 0.25, min_rows: float = 2) -> None:
        self.confidence = confidence
        self.min_rows = min_rows

    def _learn(self, training: Training) -> Rules:
        return c45(training, self.confidence, self.min_rows)


class PartClassifier(C45Classifier):
    """PART: a list of rules drawn from partial C4.5 trees, with C4.5's parameters."""

    _name = "part"

    def _learn(self, training: Training) -> Rules:
        return part(training, self.confidence, self.min_rows)


class RipperClassifier(_RuleClassifier):
    """RIPPER, as Weka's JRip. One of `folds` parts of the rows prunes what the others grow."""

    _name = "ripper"

    def __init__(
        self, folds: int = 3, min_rows: float = 2, optimisations: int = 2, random_state: int = 42
    ) -> None:
        self.folds = folds
        self.min_rows = min_rows
        self.optimisations = optimisations
        self.random_state = random_state

    def _learn(self, training: Training) -> Rules:
        return ripper(training, self.random_state, self.folds, self.min_rows, self.optimisations)
