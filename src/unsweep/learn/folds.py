"""Dividing rows into those to train on and those to test on."""

import warnings

import numpy as np
from sklearn.model_selection import StratifiedKFold, train_test_split

from unsweep.errors import InputError

Split = tuple[np.ndarray, np.ndarray]


def cross_validation(
    labels: np.ndarray, groups: np.ndarray | None, folds: int, seed: int
) -> list[Split]:
    """Folds with each class shared evenly, and with the rows of a group all in one fold."""
    if groups is None:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The least populated class")
            if np.bincount(labels).max() >= folds:
                splitter = StratifiedKFold(folds, shuffle=True, random_state=seed)
                return list(splitter.split(labels, labels))
        groups = np.arange(len(labels))
    fold = _deal_groups(labels, groups, np.ones(folds), seed)
    return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(folds)]


def hold_out(labels: np.ndarray, groups: np.ndarray | None, share: float, seed: int) -> Split:
    """One split with `share` of each class kept for testing."""
    counts = np.bincount(labels)
    if groups is None and counts.min() * min(share, 1 - share) >= 1:
        rows = np.arange(len(labels))
        train, test = train_test_split(rows, test_size=share, stratify=labels, random_state=seed)
        return train, test
    groups = np.arange(len(labels)) if groups is None else groups
    side = _deal_groups(labels, groups, np.array([1 - share, share]), seed)
    if not side.any() or side.all():
        raise InputError(f"there are too few rows or sources to hold out {share:g} of them")
    return np.flatnonzero(side == 0), np.flatnonzero(side == 1)


def most_folds(positive: np.ndarray, groups: np.ndarray | None) -> int:
    """How many folds could each have both a positive and a negative to test on."""
    groups = np.arange(len(positive)) if groups is None else groups
    return min(len(np.unique(groups[side])) for side in (positive, ~positive))


def _deal_groups(
    labels: np.ndarray, groups: np.ndarray, sizes: np.ndarray, seed: int
) -> np.ndarray:
    """Each row's fold. Groups go, in random order, where their rarest class is most lacking."""
    _, group = np.unique(groups, return_inverse=True)
    counts = np.zeros((group.max() + 1, labels.max() + 1))
    np.add.at(counts, (group, labels), 1)
    totals = counts.sum(axis=0)
    rarest = np.where(counts > 0, totals, np.inf).argmin(axis=1)
    order = np.random.default_rng(seed).permutation(len(counts))
    held = np.zeros((len(totals), len(sizes)))
    fold = np.empty(len(counts), int)
    for g in order[np.argsort(totals[rarest[order]], kind="stable")]:
        # Ties go to the emptiest fold, so that classes with few sources do not all start in one.
        fold[g] = ((held[rarest[g]] + 1e-9 * held.sum(axis=0)) / sizes).argmin()
        held[:, fold[g]] += counts[g]
    return fold[group]
