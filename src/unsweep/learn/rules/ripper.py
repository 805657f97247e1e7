"""RIPPER (Cohen 1995): rules for each class in turn, rarest first, kept while they save bits."""

import math

import numpy as np

from unsweep.learn.rules import splits
from unsweep.learn.rules.splits import Condition, Rows, Rule, Training
from unsweep.learn.scorers import Rules

Body = tuple[Condition, ...]

_ALLOWANCE_BITS = 64  # stop adding rules once the description is this much longer than its best


class _OneClass:
    """Learns the rules that pick one class out of `rows`."""

    def __init__(
        self,
        training: Training,
        rows: Rows,
        target: int,
        folds: int,
        min_rows: float,
        random: np.random.Generator,
    ) -> None:
        self.training, self.rows, self.target = training, rows, target
        self.folds, self.min_rows, self.random = folds, min_rows, random
        self.total, self.positives = float(rows.counts.sum()), float(rows.counts[target])
        self.is_target = training.labels[rows.order[0]] == target
        self.possible_tests = 2 * (int(np.sum(np.diff(training.sorted) > 0)) + len(rows.order))
        self._covers: dict[Body, np.ndarray] = {}

    def learn(self, optimisations: int) -> list[Body]:
        rules = self._extend([])
        for _ in range(optimisations):
            for i in range(len(rules)):
                rules[i] = self._best_variant(rules, i)
            rules = self._extend(rules)
            rules = self._thin(rules, range(len(rules) - 1, -1, -1))[0]
        return rules

    def _extend(self, rules: list[Body]) -> list[Body]:
        """Add rules for the positives that are still uncovered."""
        rules = list(rules)
        shortest = self._bits(rules, self._tallies(rules))
        while (free := self._uncovered(rules))[self.is_target].any():
            growing, pruning = self._deal(free)
            rule = self._prune(self._grow((), growing), pruning, by_accuracy=False)
            tallies = self._tallies([*rules, rule])
            bits = self._bits([*rules, rule], tallies)
            shortest = min(shortest, bits)
            hits, false_alarms = tallies[-1]
            if not rule or hits <= false_alarms or bits > shortest + _ALLOWANCE_BITS:
                break
            rules.append(rule)
        return rules

    def _best_variant(self, rules: list[Body], i: int) -> Body:
        """The rule as it is, grown further, or grown afresh: whichever describes best."""
        free = self._uncovered(rules[:i])
        if not (free & self._cover(rules[i])).any():
            return rules[i]
        growing, pruning = self._deal(free)
        pruning &= self._uncovered(rules[i + 1 :])
        variants = [rules[i]]
        variants += [
            self._prune(self._grow(start, growing), pruning, by_accuracy=True)
            for start in (rules[i], ())
        ]
        later = range(i + 1, len(rules))
        return min(
            (variant for variant in variants if variant),
            key=lambda variant: self._thin([*rules[:i], variant, *rules[i + 1 :]], later)[1],
        )

    def _thin(self, rules: list[Body], order: range) -> tuple[list[Body], float]:
        """Drop those of the rules in `order` that cost bits or are mostly wrong; the bits left."""
        kept = list(range(len(rules)))
        tallies = self._tallies(rules)
        bits = self._bits(rules, tallies)
        for i in order:
            others = [k for k in kept if k != i]
            without = self._bits([rules[k] for k in others], [tallies[k] for k in others])
            if without <= bits or tallies[i][0] <= tallies[i][1]:
                kept, bits = others, without
        return [rules[k] for k in kept], bits

    def _deal(self, free: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Split the free rows, class by class, into those for growing and those for pruning."""
        pruning = np.zeros_like(free)
        for members in (free & self.is_target, free & ~self.is_target):
            # Dealt by row number, since the order of equal values differs between processors.
            places = np.flatnonzero(members)
            places = places[np.argsort(self.rows.order[0][places])]
            pruning[self.random.permutation(places)[: len(places) // self.folds]] = True
        return free & ~pruning, pruning

    def _grow(self, rule: Body, growing: np.ndarray) -> Body:
        rows = self.training.take(self.rows, (growing & self._cover(rule)).astype(float))
        while 0 < rows.counts[self.target] < rows.counts.sum() - 1e-9:
            found = self.training.search(rows, 0, self.target)
            feature = int(found[:, splits.GAIN].argmax())
            cut = found[feature].tolist()
            if cut[splits.GAIN] <= 0:
                break
            # The bound hugs the rows that are kept.
            above = bool(cut[splits.KEEP_ABOVE])
            bound = math.nextafter(cut[splits.ABOVE], -math.inf) if above else cut[splits.BELOW]
            test = Condition(feature, bound, above)
            rows = self.training.meeting(rows, [test])
            if rows.counts[self.target] < self.min_rows:
                break
            rule = (*rule, test)
        return rule

    def _prune(self, rule: Body, pruning: np.ndarray, *, by_accuracy: bool) -> Body:
        """The opening conditions that do best on the pruning rows."""
        rows = self.training.take(self.rows.unsorted(), pruning.astype(float))
        total, positives = rows.counts.sum(), rows.counts[self.target]
        if total == 0:
            return rule
        worth = [(positives + 1) / (total + 2)]
        for test in rule:
            rows = self.training.meeting(rows, [test])
            covered, hits = rows.counts.sum(), rows.counts[self.target]
            right = hits + (total - positives) - (covered - hits)
            worth.append(right / total if by_accuracy else (hits + 1) / (covered + 2))
        return rule[: int(np.argmax(np.round(worth, 9)))]

    def _cover(self, rule: Body) -> np.ndarray:
        if rule not in self._covers:
            self._covers[rule] = self.training.covered(self.rows, rule) > 0
        return self._covers[rule]

    def _uncovered(self, rules: list[Body]) -> np.ndarray:
        free = np.ones(len(self.is_target), bool)
        for rule in rules:
            free &= ~self._cover(rule)
        return free

    def _tallies(self, rules: list[Body]) -> list[tuple[float, float]]:
        """The hits and false alarms that each rule adds to those before it."""
        free = np.ones(len(self.is_target), bool)
        tallies = []
        for rule in rules:
            new = np.flatnonzero(free & self._cover(rule))
            free[new] = False
            false_alarms, hits = np.bincount(self.is_target[new], self.rows.weight[new], 2).tolist()
            tallies.append((hits, false_alarms))
        return tallies

    def _bits(self, rules: list[Body], tallies: list[tuple[float, float]]) -> float:
        """The length of a message that gives the rules and then their errors (Quinlan 1995)."""
        theory = 0.0
        for size in map(len, filter(None, rules)):
            for_size = math.log2(size) + (2 * math.log2(math.log2(size)) if size > 1 else 0)
            for_tests = _subset_bits(self.possible_tests, size, size)
            theory += (for_size + for_tests) / 2  # halved, as many tests are near-duplicates
        hits, false_alarms = sum(t[0] for t in tallies), sum(t[1] for t in tallies)
        covered, misses = hits + false_alarms, self.positives - hits
        uncovered, errors = self.total - covered, false_alarms + misses
        prior = self.positives / self.total
        # The larger side's errors are coded against what the prior expects of it.
        expected = (
            (prior * errors, misses)
            if covered > uncovered
            else (false_alarms, (1 - prior) * errors)
        )
        return (
            theory
            + _subset_bits(covered, false_alarms, expected[0])
            + _subset_bits(uncovered, misses, expected[1])
        )


def _subset_bits(among: float, chosen: float, expected: float) -> float:
    if among <= 0:
        return 0.0
    chance = min(max(expected / among, 1e-12), 1 - 1e-12)
    return -chosen * math.log2(chance) - (among - chosen) * math.log2(1 - chance)


def ripper(
    training: Training, seed: int = 1, folds: int = 3, min_rows: float = 2, optimisations: int = 2
) -> Rules:
    """A list of rules that ends with the commonest class. A blank meets no condition."""
    random = np.random.default_rng(seed)
    rows = training.rows
    *rarer, commonest = np.argsort(rows.counts, kind="stable").tolist()
    rules, classes = [], []
    for target in rarer:
        if rows.counts[target] == 0:
            continue
        learner = _OneClass(training, rows, target, folds, min_rows, random)
        for body in learner.learn(optimisations):
            covered = training.covered(rows, body)
            rules.append(Rule(body, training.take(rows.unsorted(), covered).counts))
            classes.append(target)
            rows = training.take(rows, 1 - covered)
    rules.append(Rule((), rows.counts))
    # A trace of the rule's own class settles ties, and rules that are left with no rows.
    own = 1e-6 * np.eye(training.nclasses)[[*classes, commonest]]
    return splits.as_stage(rules, ordered=True, shares=own + [rule.counts for rule in rules])
