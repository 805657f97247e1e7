"""The split search that C4.5, PART and RIPPER share. Rows are sorted once, and stay sorted."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from unsweep.compiled import kernel
from unsweep.learn.scorers import Rules

# Columns of the search's result, which has one row a feature.
GAIN, BELOW, ABOVE, WEIGHT_BELOW, WEIGHT_KNOWN, CUTS, KEEP_ABOVE = range(7)


class Condition(NamedTuple):
    feature: int
    threshold: float
    above: bool
    blank_share: float = 0.0


class Rule(NamedTuple):
    conditions: tuple[Condition, ...]
    counts: np.ndarray  # weight of each class among the training rows it took


class Rows(NamedTuple):
    """Some of the training rows. Those that were blank at a split are here with part weight."""

    order: np.ndarray  # (features, rows): row numbers by rising value, blanks last
    weight: np.ndarray  # in the order of order[0]
    counts: np.ndarray  # weight of each class

    def unsorted(self) -> "Rows":
        """The same rows, cheaper to divide but no longer searchable."""
        return Rows(self.order[:1], self.weight, self.counts)


class Training:
    """A training set, ready to be searched and divided."""

    def __init__(
        self, x: np.ndarray, labels: np.ndarray, weight: np.ndarray, nclasses: int
    ) -> None:
        self.columns = np.array(x.T, np.float64, order="C")
        self.labels = labels.astype(np.uint32)
        self.nclasses = nclasses
        order = np.argsort(self.columns, axis=1).astype(np.uint32)
        self._by_row = np.array(weight, np.float64)  # scratch for the kernels
        self.sorted = np.take_along_axis(self.columns, order, axis=1)
        everything = Rows(order, self._by_row[order[0]], np.zeros(self.nclasses))
        self.rows = self.take(everything, np.ones(len(labels)))

    def search(self, rows: Rows, least: float, target: int = -1) -> np.ndarray:
        """The best cut in each feature.

        By C4.5's information gain, with `least` weight or more on both sides; or, given a
        `target` class, by FOIL's gain for the better side alone.
        """
        best = np.zeros((len(self.columns), 7))
        sides = np.zeros((2, self.nclasses))
        _search(self.columns, self.labels, *rows, self._by_row, float(least), target, sides, best)
        return best

    def take(self, rows: Rows, share: np.ndarray) -> Rows:
        """The rows with their weights multiplied by `share`, less those that come to nothing."""
        kept = np.count_nonzero(share)
        # One spare cell lets the kernel write before it knows whether a row is kept.
        order = np.empty(len(rows.order) * kept + 1, np.uint32)
        weight, counts = np.empty(kept), np.zeros(self.nclasses)
        _take(self.labels, rows.order, rows.weight, share, self._by_row, order, weight, counts)
        return Rows(order[:-1].reshape(len(rows.order), kept), weight, counts)

    def covered(self, rows: Rows, conditions: Sequence[Condition]) -> np.ndarray:
        """How far each row meets all the conditions, from 0 to 1."""
        share = np.ones(len(rows.weight))
        for feature, threshold, above, blank_share in conditions:
            _meet(self.columns[feature], rows.order[0], threshold, above, blank_share, share)
        return share

    def meeting(self, rows: Rows, conditions: Sequence[Condition]) -> Rows:
        return self.take(rows, self.covered(rows, conditions))


def as_stage(rules: Sequence[Rule], *, ordered: bool, shares: np.ndarray | None = None) -> Rules:
    conditions = [condition for rule in rules for condition in rule.conditions]
    feature, threshold, above, blank_share = np.array(conditions, float).reshape(-1, 4).T.copy()
    counts = np.array([rule.counts for rule in rules])
    shares = counts if shares is None else shares
    return Rules(
        ends=np.cumsum([len(rule.conditions) for rule in rules], dtype=np.int32),
        feature=feature.astype(np.int32),
        threshold=threshold,
        above=above.astype(np.int32),
        blank_share=blank_share,
        counts=counts,
        shares=shares / shares.sum(axis=1, keepdims=True),
        ordered=ordered,
    )


@kernel
def _meet(
    column: np.ndarray,
    rows: np.ndarray,
    threshold: float,
    above: bool,
    blank_share: float,
    share: np.ndarray,
) -> None:
    for i in range(len(rows)):
        value = column[rows[i]]
        share[i] *= blank_share if value != value else 1.0 * ((value > threshold) == above)


@kernel
def _take(
    labels: np.ndarray,
    order: np.ndarray,
    weight: np.ndarray,
    share: np.ndarray,
    by_row: np.ndarray,
    new_order: np.ndarray,
    new_weight: np.ndarray,
    counts: np.ndarray,
) -> None:
    kept = np.uint64(0)
    for i in range(len(weight)):
        row = order[0, i]
        by_row[row] = share[i]
        if share[i] != 0:
            new_order[kept] = row
            new_weight[kept] = weight[i] * share[i]
            counts[labels[row]] += weight[i] * share[i]
            kept += np.uint64(1)
    for feature in range(1, len(order)):
        for i in range(len(weight)):
            row = order[feature, i]
            new_order[kept] = row
            kept += np.uint64(by_row[row] != 0)


@kernel
def _bits(counts: np.ndarray, side: int) -> float:
    """Bits to send the class of every row on one side."""
    total = bits = 0.0
    for k in range(counts.shape[1]):
        if counts[side, k] > 1e-9:
            total += counts[side, k]
            bits -= counts[side, k] * np.log2(counts[side, k])
    return bits + total * np.log2(total) if total > 0 else 0.0


@kernel
def _search(
    columns: np.ndarray,
    labels: np.ndarray,
    order: np.ndarray,
    weight: np.ndarray,
    counts: np.ndarray,
    by_row: np.ndarray,
    least: float,
    target: int,
    sides: np.ndarray,
    best: np.ndarray,
) -> None:
    total = 0.0
    for i in range(len(weight)):
        by_row[order[0, i]] = weight[i]
        total += weight[i]
    purity = np.log2((counts[target] + 1) / (total + 1))
    for feature in range(len(order)):
        values, rows, found = columns[feature], order[feature], best[feature]
        for k in range(len(counts)):
            sides[0, k] = 0.0
            sides[1, k] = counts[k]
        filled, known = len(rows), total
        while filled and np.isnan(values[rows[filled - 1]]):
            filled -= 1
            sides[1, labels[rows[filled]]] -= by_row[rows[filled]]
            known -= by_row[rows[filled]]
        before = _bits(sides, 1)
        # C4.5 asks more of each side as the node grows: a tenth of an average class, up to 25.
        smallest = max(least, min(25.0, 0.1 * known / len(counts))) - 1e-6 if target < 0 else 0.0
        below, cuts, tied = 0.0, 0, False
        for i in range(filled - 1):
            row, following = rows[i], rows[i + 1]
            sides[0, labels[row]] += by_row[row]
            sides[1, labels[row]] -= by_row[row]
            below += by_row[row]
            was_tied, tied = tied, values[row] == values[following]
            if tied or below < smallest or known - below < smallest:
                continue
            cuts += 1
            # No best cut lies inside a run of one class (Fayyad and Irani 1992).
            if (
                labels[row] == labels[following]
                and not was_tied
                and cuts > 1
                and i + 2 < filled
                and values[following] != values[rows[i + 2]]
                and known - below - by_row[following] >= smallest
            ):
                continue
            keep_above = False
            if target < 0:
                gain = (before - _bits(sides, 0) - _bits(sides, 1)) / total
            else:
                hits_below, hits_above = sides[0, target], sides[1, target]
                gain = hits_below * (np.log2((hits_below + 1) / (below + 1)) - purity)
                other = hits_above * (np.log2((hits_above + 1) / (known - below + 1)) - purity)
                keep_above = other > gain
                gain = max(gain, other)
            if gain > found[GAIN] + 1e-9:
                found[GAIN], found[KEEP_ABOVE], found[WEIGHT_BELOW] = gain, keep_above, below
                found[BELOW], found[ABOVE] = values[row], values[following]
        found[WEIGHT_KNOWN], found[CUTS] = known, cuts
