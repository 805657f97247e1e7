"""How well scores and decisions separate sources from everything else."""

import math

import numpy as np

COUNTS = ("tp", "fn", "fp", "tn")
RATES = ("recall", "fnr", "precision", "fpr", "f1", "mcc", "roc_auc", "average_precision")


def sweep(positive: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each distinct score, highest first, and the true and false positives at or above it."""
    order = np.argsort(-scores)
    last = np.flatnonzero(np.diff(scores[order], append=-np.inf))
    hits = np.cumsum(positive[order])[last]
    return scores[order][last], hits, last + 1 - hits


def measure(positive: np.ndarray, flagged: np.ndarray, scores: np.ndarray) -> dict[str, float]:
    """`COUNTS` and `RATES`. Precision and MCC are 0 if nothing is flagged; other gaps are NaN."""
    tn, fp, fn, tp = np.bincount(2 * positive + flagged, minlength=4).tolist()
    sources, others = tp + fn or math.nan, fp + tn or math.nan
    _, hits, false_alarms = sweep(positive, scores)
    recall, fpr = np.r_[0, hits] / sources, np.r_[0, false_alarms] / others
    return {
        "tp": tp,
        "fn": fn,
        "fp": fp,
        "tn": tn,
        "recall": tp / sources,
        "fnr": fn / sources,
        "precision": tp / (tp + fp or 1),
        "fpr": fp / others,
        "f1": 2 * tp / (sources + tp + fp),
        "mcc": (tp * tn - fp * fn) / math.sqrt(sources * others * ((tp + fp) * (tn + fn) or 1)),
        "roc_auc": float(np.trapezoid(recall, fpr)),
        "average_precision": float(np.diff(recall) @ (hits / (hits + false_alarms))),
    }


def operating_threshold(
    positive: np.ndarray, scores: np.ndarray, recall: float | None, max_fpr: float | None
) -> float:
    """The highest threshold that reaches `recall`, or else the lowest that keeps to `max_fpr`."""
    levels, hits, false_alarms = sweep(positive, scores)
    if recall is not None:
        passed = int(np.argmax(hits >= recall * hits[-1] - 1e-9)) + 1
    else:
        assert max_fpr is not None
        passed = int(np.sum(false_alarms <= max_fpr * false_alarms[-1] + 1e-9))
    if passed == 0:
        return float(levels[0])
    lowest_in, highest_out = np.r_[levels, 0.0][passed - 1 : passed + 1].tolist()
    return min((lowest_in + highest_out) / 2, math.nextafter(lowest_in, -math.inf))
