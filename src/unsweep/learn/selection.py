"""Telling a chosen part of the training population from a population that has moved.

A cut on S/N changes every distribution, yet leaves each row what it was, and its score right.
"""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree
from scipy.special import ndtri

from unsweep.learn.drift import compare
from unsweep.learn.reference import Reference, in_order, some_rows, summarise

_PROBES = 1500
_NEIGHBOURS = 6


def coordinates(reference: Reference, x: np.ndarray) -> np.ndarray:
    """Features on a common scale: roughly normal in the training sample. A blank is 0."""
    result = np.zeros(x.shape)
    for trained, column, place in zip(reference.sample.T, x.T, result.T, strict=True):
        values, counts = np.unique(in_order(trained), return_counts=True)
        if len(values) > 1:
            scores = ndtri((counts.cumsum() - counts / 2) / counts.sum())
            reach = np.ptp(values)
            ends = np.r_[values[0] - reach, values, values[-1] + reach]
            place[:] = np.nan_to_num(np.interp(column, ends, np.r_[-8, scores, 8]))
    return result


def cut_feature(reference: Reference, x: np.ndarray, names: list[str]) -> str | None:
    """The feature, if any, whose range alone sets these rows apart from the training sample."""
    sample = reference.sample
    low, high = np.fmin.reduce(x), np.fmax.reduce(x)
    inside = ~((sample < low) | (sample > high))
    for i in np.argsort(inside.mean(axis=0))[:3]:
        rows, is_source = sample[inside[:, i]], reference.is_source[inside[:, i]]
        if not 100 <= len(rows) < 0.97 * len(sample) or np.isnan(rows).all(axis=0).any():
            continue
        if is_source.all() or not is_source.any():
            is_source = np.arange(len(rows)) % 2 == 0
        cut = Reference.of(summarise(rows, is_source), list(range(len(names))))
        drift = compare(replace(cut, blank_share=reference.blank_share), x, names)
        if not drift.shifted and max(f.distance for f in drift.features) < 0.15:
            return names[i]
    return None


def strangeness(reference: Reference, x: np.ndarray) -> float:
    """How much farther these rows lie from the training sample than its own rows do, in deviations.

    Each row's distance is set against the spacing of the training rows beside it (as in the local
    outlier factor), so that it does not matter which part of the population the rows come from.
    """
    trained = coordinates(reference, reference.sample)
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(trained.T)))
    whiten = axes / np.sqrt(variances.clip(0) + 0.003)
    tree = KDTree(trained @ whiten)
    own, beside = tree.query(tree.data, _NEIGHBOURS + 1)
    spacing = np.log(own[:, 1:].mean(axis=1) + 1e-3)
    usual = spacing - spacing[beside[:, 1:]].mean(axis=1)
    probes = coordinates(reference, x[some_rows(len(x), _PROBES)]) @ whiten
    distances, nearest = tree.query(probes, _NEIGHBOURS)
    excess = np.log(distances.mean(axis=1) + 1e-3) - spacing[nearest].mean(axis=1)
    chance = np.mean(usual - usual[beside[:, 1:]].mean(axis=1))
    return float((np.mean(excess - usual[nearest].mean(axis=1)) - chance) / (usual.std() or 1))
