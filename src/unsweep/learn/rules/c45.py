"""C4.5 (Quinlan 1993, with the 1996 charge for numeric cuts) and PART (Frank and Witten 1998)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from unsweep.learn.rules import splits
from unsweep.learn.rules.splits import Condition, Rows, Rule, Training
from unsweep.learn.scorers import Rules

_DEEPEST = 300  # within Python's recursion limit; trees on real tables stay under 100
_SLACK_ROWS = 0.1  # the simpler tree wins unless it is expected to make this many more errors


@dataclass
class _Node:
    counts: np.ndarray
    tests: tuple[Condition, ...] = ()
    children: tuple["_Node", ...] = ()  # one for each test; a leaf has none

    def leaves(self, path: tuple[Condition, ...] = ()) -> Iterator[Rule]:
        if not self.children:
            yield Rule(path, self.counts)
        for test, child in zip(self.tests, self.children, strict=False):
            yield from child.leaves((*path, test))


class _Grower:
    def __init__(self, training: Training, confidence: float, min_rows: float) -> None:
        self.training = training
        self.confidence = confidence
        self.min_rows = min_rows
        self.z = NormalDist().inv_cdf(1 - confidence)

    def split(self, rows: Rows, depth: int) -> tuple[Condition, ...]:
        """Both sides of the cut with the best gain ratio, of those with at least average gain."""
        total = sum(rows.counts.tolist())
        if total < 2 * self.min_rows or _errors(rows.counts) < 1e-6 or depth >= _DEEPEST:
            return ()
        found = self.training.search(rows, self.min_rows).tolist()
        gains = [cut[splits.GAIN] - math.log2(cut[splits.CUTS] or 1) / total for cut in found]
        useful = [feature for feature, gain in enumerate(gains) if gain > 1e-6]
        if not useful:
            return ()
        average = sum(gains[feature] for feature in useful) / len(useful)

        def ratio(feature: int) -> float:
            below, known = found[feature][splits.WEIGHT_BELOW], found[feature][splits.WEIGHT_KNOWN]
            return gains[feature] / _entropy([below, known - below, total - known])

        feature = max((f for f in useful if gains[f] >= average - 1e-3), key=ratio)
        cut = found[feature]
        # The threshold is a value from the table: the last one up to the middle of the gap.
        values = self.training.sorted[feature]
        middle = min(
            (cut[splits.BELOW] + cut[splits.ABOVE]) / 2,
            math.nextafter(cut[splits.ABOVE], -math.inf),
        )
        threshold = float(values[values.searchsorted(middle, side="right") - 1])
        return _sides(feature, threshold, cut[splits.WEIGHT_BELOW] / cut[splits.WEIGHT_KNOWN])

    def expected_errors(self, counts: np.ndarray) -> float:
        """The upper confidence limit on the errors of a leaf."""
        total, errors = sum(counts.tolist()), _errors(counts)
        if total < 1e-6:
            return 0.0
        if errors >= 1:
            return self._upper_limit(total, errors)
        with_none = total * (1 - self.confidence ** (1 / total))
        return with_none + errors * (max(self._upper_limit(total, 1), 1) - with_none)

    def _upper_limit(self, total: float, errors: float) -> float:
        if errors + 0.5 >= total:
            return total
        rate, z = (errors + 0.5) / total, self.z
        spread = z * math.sqrt(rate * (1 - rate) / total + (z / total / 2) ** 2)
        return total * (rate + z * z / total / 2 + spread) / (1 + z * z / total)

    def grow(self, rows: Rows, depth: int = 0) -> tuple[_Node, float]:
        """The whole tree, less the branches that mend no training error; and its errors."""
        if tests := self.split(rows, depth):
            below, errors_below = self.grow(self.training.meeting(rows, tests[:1]), depth + 1)
            above, errors_above = self.grow(self.training.meeting(rows, tests[1:]), depth + 1)
            if errors_below + errors_above < _errors(rows.counts) - 1e-3:
                return _Node(rows.counts, tests, (below, above)), errors_below + errors_above
        return _Node(rows.counts), _errors(rows.counts)

    def prune(self, node: _Node, rows: Rows) -> tuple[_Node, float]:
        """The best of this subtree, a leaf, and its larger branch raised to take all the rows."""
        as_leaf = self.expected_errors(rows.counts)
        if not node.children:
            return _Node(rows.counts), as_leaf
        tests, parts = self._divide(node, rows)
        below, errors_below = self.prune(node.children[0], parts[0])
        above, errors_above = self.prune(node.children[1], parts[1])
        as_tree = errors_below + errors_above
        larger = below if tests[0].blank_share >= 0.5 else above
        as_branch = self._errors_through(larger, rows)
        if as_leaf <= min(as_tree, as_branch) + _SLACK_ROWS:
            return _Node(rows.counts), as_leaf
        if as_branch <= as_tree + _SLACK_ROWS:
            return self.prune(larger, rows)
        return _Node(rows.counts, tests, (below, above)), as_tree

    def _errors_through(self, node: _Node, rows: Rows) -> float:
        if not node.children:
            return self.expected_errors(rows.counts)
        _, (below, above) = self._divide(node, rows)
        return self._errors_through(node.children[0], below) + self._errors_through(
            node.children[1], above
        )

    def _divide(self, node: _Node, rows: Rows) -> tuple[tuple[Condition, ...], list[Rows]]:
        """Send rows down a node's test, sharing blanks as these rows' known values divide."""
        feature, threshold = node.tests[0][:2]
        parts = [
            self.training.meeting(rows, [Condition(feature, threshold, above)])
            for above in (False, True)
        ]
        below, above = (sum(part.counts.tolist()) for part in parts)
        tests = _sides(feature, threshold, below / (below + above) if below + above else 0.5)
        if len(parts[0].weight) + len(parts[1].weight) < len(rows.weight):
            parts = [self.training.meeting(rows, [test]) for test in tests]
        return tests, parts

    def grow_partly(self, rows: Rows, depth: int = 0) -> _Node:
        """PART's partial tree: the purer side first, and the other only if that ends as a leaf."""
        tests = self.split(rows, depth)
        if not tests:
            return _Node(rows.counts)
        counts = [self.training.meeting(rows.unsorted(), [test]).counts for test in tests]
        sides = sorted((0, 1), key=lambda side: _entropy(counts[side].tolist()))
        children: list[_Node] = []
        for side in sides:
            children.append(self.grow_partly(self.training.meeting(rows, [tests[side]]), depth + 1))
            if children[-1].children:
                break
        else:
            as_tree = sum(self.expected_errors(side) for side in counts)
            if self.expected_errors(rows.counts) <= as_tree + _SLACK_ROWS:
                return _Node(rows.counts)
        return _Node(rows.counts, tuple(tests[side] for side in sides), tuple(children))


def _sides(feature: int, threshold: float, share_below: float) -> tuple[Condition, ...]:
    return (
        Condition(feature, threshold, False, share_below),
        Condition(feature, threshold, True, 1 - share_below),
    )


def _errors(counts: np.ndarray) -> float:
    weights = counts.tolist()
    return sum(weights) - max(weights)


def _entropy(weights: list[float]) -> float:
    total = sum(weights)
    return -sum(w / total * math.log2(w / total) for w in weights if w > 1e-9)


def c45(training: Training, confidence: float = 0.25, min_rows: float = 2) -> Rules:
    """A pruned decision tree, as one rule a leaf."""
    grower = _Grower(training, confidence, min_rows)
    tree, _ = grower.grow(training.rows)
    tree, _ = grower.prune(tree, training.rows.unsorted())
    return splits.as_stage([leaf for leaf in tree.leaves() if leaf.counts.any()], ordered=False)


def part(training: Training, confidence: float = 0.25, min_rows: float = 2) -> Rules:
    """A list of rules, each the largest leaf of a partial tree on the rows still uncovered."""
    grower = _Grower(training, confidence, min_rows)
    rules: list[Rule] = []
    rows = training.rows
    while not rules or rules[-1].conditions:
        rules.append(max(grower.grow_partly(rows).leaves(), key=lambda leaf: leaf.counts.sum()))
        rows = training.take(rows, 1 - training.covered(rows, rules[-1].conditions))
    return splits.as_stage(rules, ordered=True)
