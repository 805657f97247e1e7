"""Forests and boosting from scikit-learn's trees, steady from one of its releases to the next.

After 1.7 its forest draws the bootstrap by weight instead of weighting a plain draw, and its
boosting puts bin edges at weighted quantiles. The published results used the earlier ways, so
the drawing and the binning are done here.
"""

from typing import Any

import numpy as np
from joblib import Parallel, delayed
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from unsweep.learn.scorers import Chain, Dense, Stage, Trees

_BINS = 255
_CHECKED_ROWS = 64
_THREADED_CELLS = 20_000_000
_EARLY_STOPPING_ROWS = 10_000  # scikit-learn's own limit


def forest(
    x: np.ndarray, labels: np.ndarray, weight: np.ndarray, seed: int, trees: int, **settings: Any
) -> Stage:
    """Class probabilities from bagged trees; `settings` are DecisionTreeClassifier's."""
    x = x.astype(np.float32)
    # Powers of two change no digit, and lift every gap far above the 1e-7 that counts as a tie.
    lift = 60 - np.frexp(np.nan_to_num(np.abs(x)).max(axis=0))[1]
    x = np.ldexp(x, lift)

    def grow(tree_seed: int) -> tuple[np.ndarray, ...]:
        draws = np.random.RandomState(tree_seed).randint(0, len(x), len(x), dtype=np.int32)
        learner = DecisionTreeClassifier(random_state=tree_seed, **settings)
        tree = learner.fit(x, labels, weight * np.bincount(draws, minlength=len(x))).tree_
        children = np.column_stack([tree.children_left, tree.children_right])
        leaf_values = tree.value[:, 0] * (children[:, :1] < 0)
        threshold = np.ldexp(tree.threshold, -lift[tree.feature.clip(0)])
        return tree.feature, threshold, tree.missing_go_to_left, children, leaf_values

    seeds = np.random.RandomState(seed).randint(np.iinfo(np.int32).max, size=trees)
    # In as many threads as the caller's `parallel_config` allows: one, unless it says more.
    parts = Parallel()(map(delayed(grow), seeds.tolist()))
    classes = labels.max() + 1
    mean = Dense(np.eye(classes) / trees, np.zeros(classes))
    return Chain((_join(parts, single_precision=True), mean))


def boosting(
    x: np.ndarray, labels: np.ndarray, weight: np.ndarray, seed: int, **settings: Any
) -> Stage:
    """Logits from boosted trees; `settings` are HistGradientBoostingClassifier's."""
    settings.setdefault(
        "early_stopping", len(x) > _EARLY_STOPPING_ROWS and np.bincount(labels).min() > 1
    )
    binned_on = x
    if settings["early_stopping"]:  # the rows that it will keep after setting a tenth aside
        split_seed = np.random.RandomState(seed).randint(np.iinfo(np.uint32).max, dtype="u8")
        binned_on = train_test_split(x, test_size=0.1, stratify=labels, random_state=split_seed)[0]
    edges = np.array([_bin_edges(column) for column in binned_on.T])
    bins = np.column_stack([e.searchsorted(column) for e, column in zip(edges, x.T, strict=True)])
    bins = np.where(np.isnan(x) & ~np.isnan(binned_on).all(axis=0), np.nan, bins)
    learner = HistGradientBoostingClassifier(random_state=seed, **settings)
    # On a small table OpenMP gains nothing, and its waiting is ruinous if one core is busy.
    with threadpool_limits(1 if x.size < _THREADED_CELLS else None, "openmp"):
        learner.fit(bins, labels, weight)
        expected = learner.decision_function(bins[:_CHECKED_ROWS])

    # There is no public view of the trees, so this one is checked against their own output.
    parts = []
    for round_ in learner._predictors:
        for column, predictor in zip(np.eye(len(round_)), round_, strict=True):
            nodes = predictor.nodes
            leaf = nodes["is_leaf"].astype(bool)[:, None]
            children = np.where(
                leaf, -1, np.column_stack([nodes["left"], nodes["right"]]).astype(int)
            )
            threshold = edges[
                nodes["feature_idx"], nodes["num_threshold"].clip(0, _BINS - 1).astype(int)
            ]
            values = leaf * nodes["value"][:, None] * column
            parts.append(
                (nodes["feature_idx"], threshold, nodes["missing_go_to_left"], children, values)
            )
    start = learner._baseline_prediction.ravel()
    trees = _join(parts, single_precision=False)
    if not np.allclose(trees(x[:_CHECKED_ROWS]) + start, expected.reshape(-1, len(start))):
        raise RuntimeError("this scikit-learn stores boosted trees in a way that is not known")
    return Chain((trees, per_class(np.eye(len(start)), start)))


def per_class(weights: np.ndarray, bias: np.ndarray, activation: str = "identity") -> Dense:
    """A last layer with one logit a class, from one that has a single logit for two classes."""
    if len(bias) == 1:
        weights, bias = weights * [-0.5, 0.5], bias * [-0.5, 0.5]
    return Dense(np.array(weights, float), np.array(bias, float), activation)


def _bin_edges(column: np.ndarray) -> np.ndarray:
    """The upper edge of each bin."""
    column = np.sort(column[~np.isnan(column)])
    distinct = np.unique(column)
    if len(distinct) <= _BINS:
        edges = (distinct[:-1] + distinct[1:]) / 2
    else:
        edges = np.percentile(column, np.linspace(0, 100, _BINS + 1)[1:-1], method="midpoint")
    return np.pad(edges, (0, _BINS - len(edges)), constant_values=np.inf)


def _join(parts: list[Any], *, single_precision: bool) -> Trees:
    """One table of nodes from each tree's own, in which a leaf's children are negative."""
    sizes = [len(part[0]) for part in parts]
    roots = np.cumsum([0, *sizes[:-1]])
    feature, threshold, blank_left, children, values = map(np.concatenate, zip(*parts, strict=True))
    own = np.arange(len(feature))[:, None]
    children = np.where(children < 0, own, children + np.repeat(roots, sizes)[:, None])
    return Trees(
        roots=roots.astype(np.int32),
        feature=feature.clip(0).astype(np.int32),
        threshold=threshold,
        blank_side=(blank_left == 0).astype(np.int32),
        children=children.astype(np.int32),
        values=values,
        single_precision=single_precision,
    )
