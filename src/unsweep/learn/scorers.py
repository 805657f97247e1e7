"""What a trained classifier is made of: stages of plain arrays, each mapping rows to rows.

Every learner is translated into these when it is trained. A stored model therefore holds no
code, and its scores do not depend on the library that trained it.
"""

import math
from dataclasses import dataclass

import numpy as np

from unsweep.compiled import kernel


class Stage:
    def __call__(self, x: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def outputs(self, inputs: int) -> int:
        """Columns given for so many taken. Raises ValueError if the arrays do not fit together.

        The kernels check no bounds, so this is called on everything read from a file.
        """
        raise NotImplementedError


def _expect(array: np.ndarray, shape: tuple[int, ...], below: int | None = None) -> None:
    """Floats of this shape or, with `below`, indices under that limit."""
    if array.shape != shape or array.dtype != (np.float64 if below is None else np.int32):
        raise ValueError(f"expected an array of shape {shape}, found {array.dtype}{array.shape}")
    if below is not None and not ((array >= 0) & (array < below)).all():
        raise ValueError("an index is out of range")


def softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


_ACTIVATIONS = {
    "identity": lambda z: z,
    "relu": lambda z: np.maximum(z, 0, out=z),
    "logistic": lambda z: 0.5 + 0.5 * np.tanh(0.5 * z),
    "softmax": softmax,
}


@dataclass(frozen=True, eq=False)
class Chain(Stage):
    """Stages one after another."""

    stages: tuple[Stage, ...]

    def __call__(self, x: np.ndarray) -> np.ndarray:
        for stage in self.stages:
            x = stage(x)
        return x

    def outputs(self, inputs: int) -> int:
        for stage in self.stages:
            inputs = stage.outputs(inputs)
        return inputs


@dataclass(frozen=True, eq=False)
class Beside(Stage):
    """Stages given the same rows, with their columns side by side."""

    stages: tuple[Stage, ...]

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return np.hstack([stage(x) for stage in self.stages])

    def outputs(self, inputs: int) -> int:
        return sum(stage.outputs(inputs) for stage in self.stages)


@dataclass(frozen=True, eq=False)
class Scale(Stage):
    """Fills blanks and rescales; adds a 0 or 1 column for whether each of `flagged` was blank."""

    fill: np.ndarray
    centre: np.ndarray
    scale: np.ndarray
    flagged: np.ndarray
    squash: bool = False  # compress long tails with arcsinh

    def __call__(self, x: np.ndarray) -> np.ndarray:
        blank = np.isnan(x)
        scaled = (np.where(blank, self.fill, x) - self.centre) / self.scale
        if self.squash:
            scaled = np.arcsinh(scaled)
        return np.hstack([scaled, blank[:, self.flagged]]) if len(self.flagged) else scaled

    def outputs(self, inputs: int) -> int:
        for array in (self.fill, self.centre, self.scale):
            _expect(array, (inputs,))
        _expect(self.flagged, (len(self.flagged),), below=inputs)
        return inputs + len(self.flagged)


@dataclass(frozen=True, eq=False)
class Dense(Stage):
    weights: np.ndarray  # (inputs, outputs)
    bias: np.ndarray
    activation: str = "identity"

    def __call__(self, x: np.ndarray) -> np.ndarray:
        z = x @ self.weights
        z += self.bias
        return _ACTIVATIONS[self.activation](z)

    def outputs(self, inputs: int) -> int:
        _expect(self.bias, (len(self.bias),))
        _expect(self.weights, (inputs, len(self.bias)))
        if self.activation not in _ACTIVATIONS:
            raise ValueError(f"unknown activation {self.activation!r}")
        return len(self.bias)


@dataclass(frozen=True, eq=False)
class Squares(Stage):
    """The columns and then their squares: Gaussian log-likelihoods are linear in these."""

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return np.hstack([x, x * x])

    def outputs(self, inputs: int) -> int:
        return 2 * inputs


@dataclass(frozen=True, eq=False)
class RadialBasis(Stage):
    """Weighted sums of exp(-gamma * squared distance) to the support vectors."""

    vectors: np.ndarray
    gamma: float
    weights: np.ndarray  # (vectors, outputs)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        sums = np.empty((len(x), self.weights.shape[1]))
        lengths = (self.vectors**2).sum(axis=1)
        step = 1 + 100_000 // max(len(self.vectors), 1)
        for start in range(0, len(x), step):
            rows = x[start : start + step]
            distances = (rows**2).sum(axis=1)[:, None] + lengths - 2 * rows @ self.vectors.T
            sums[start : start + step] = np.exp(-self.gamma * distances.clip(0)) @ self.weights
        return sums

    def outputs(self, inputs: int) -> int:
        _expect(self.vectors, (len(self.vectors), inputs))
        _expect(self.weights, (len(self.vectors), self.weights.shape[-1]))
        return self.weights.shape[1]


@dataclass(frozen=True, eq=False)
class Votes(Stage):
    """From one margin per pair of classes to each class's wins, with margins to break ties."""

    signs: np.ndarray  # (pairs, classes): +1 for the class that a positive margin favours, -1

    def __call__(self, x: np.ndarray) -> np.ndarray:
        margins = x @ self.signs
        return np.sign(x) @ self.signs + margins / (np.abs(margins) + 1)

    def outputs(self, inputs: int) -> int:
        _expect(self.signs, (inputs, self.signs.shape[-1]))
        return self.signs.shape[1]


@dataclass(frozen=True, eq=False)
class Trees(Stage):
    """The sum, over trees, of the values at the leaves that a row reaches."""

    roots: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray  # values above it go to the second child
    blank_side: np.ndarray  # the child that blanks go to
    children: np.ndarray  # (nodes, 2); a leaf is its own child
    values: np.ndarray  # (nodes, outputs)
    single_precision: bool = False  # the trees were grown on float32

    def __call__(self, x: np.ndarray) -> np.ndarray:
        rounded = x.astype(np.float32) if self.single_precision else x
        sums = np.zeros((len(x), self.values.shape[1]))
        indices = (self.roots, self.feature, self.blank_side, self.children)
        unsigned = [array.ravel().view(np.uint32) for array in indices]
        _sum_leaves(_for_kernel(rounded), self.threshold, self.values, sums, *unsigned)
        return sums

    def outputs(self, inputs: int) -> int:
        nodes = len(self.feature)
        _expect(self.roots, (len(self.roots),), below=nodes)
        _expect(self.feature, (nodes,), below=inputs)
        _expect(self.threshold, (nodes,))
        _expect(self.blank_side, (nodes,), below=2)
        _expect(self.children, (nodes, 2), below=nodes)
        _expect(self.values, (nodes, self.values.shape[-1]))
        if (self.children < np.arange(nodes)[:, None]).any():
            raise ValueError("a tree has a loop")
        return self.values.shape[1]


@dataclass(frozen=True, eq=False)
class Rules(Stage):
    """If-then rules. A row that is blank where a rule looks is covered by it only in part."""

    ends: np.ndarray  # each rule's conditions run from the end of the last rule's to here
    feature: np.ndarray
    threshold: np.ndarray
    above: np.ndarray  # 1 for "value > threshold", 0 for "value <= threshold"
    blank_share: np.ndarray  # how far a blank meets the condition, 0 to 1
    counts: np.ndarray  # (rules, classes): the training rows that each rule took
    shares: np.ndarray  # (rules, classes): the probabilities that it gives
    ordered: bool  # a rule sees only what earlier ones left; otherwise they are a tree's leaves

    def __call__(self, x: np.ndarray) -> np.ndarray:
        sums = np.zeros((len(x), self.shares.shape[1]))
        conditions = (self.feature, self.threshold, self.above, self.blank_share)
        _apply_rules(_for_kernel(x), self.ends, self.shares, bool(self.ordered), sums, *conditions)
        return sums

    def outputs(self, inputs: int) -> int:
        conditions = (len(self.feature),)
        _expect(self.ends, (len(self.ends),), below=len(self.feature) + 1)
        _expect(self.feature, conditions, below=inputs)
        _expect(self.threshold, conditions)
        _expect(self.above, conditions, below=2)
        _expect(self.blank_share, conditions)
        _expect(self.shares, (len(self.ends), self.shares.shape[-1]))
        _expect(self.counts, self.shares.shape)
        return self.shares.shape[1]

    def describe(self, features: list[str], classes: list[str]) -> str:
        """One rule a line, with the training rows it took and how many of them it got wrong."""
        lines = []
        for rule, (start, end) in enumerate(zip([0, *self.ends[:-1]], self.ends, strict=True)):
            tests = " and ".join(self._test(i, features) for i in self._tightest(start, end))
            best = int(self.shares[rule].argmax())
            rows = self.counts[rule].sum()
            opening = f"{'else if' if self.ordered and rule else 'if'} {tests} then"
            record = f"({rows:.6g} rows, {rows - self.counts[rule, best]:.4g} wrong)"
            lines.append(f"{opening if tests else 'otherwise'} {classes[best]}  {record}")
        return "\n".join(lines)

    def _tightest(self, start: int, end: int) -> list[int]:
        """A rule's conditions, less those that another on the same feature implies."""
        by_tightness = sorted(
            range(start, end), key=lambda i: self.threshold[i] * (1 if self.above[i] else -1)
        )
        return sorted({(self.feature[i], self.above[i]): i for i in by_tightness}.values())

    def _test(self, i: int, features: list[str]) -> str:
        bound = float(self.threshold[i])
        sign = ">" if self.above[i] else "<="
        # "At least 15" is stored as "above 14.999999999999998".
        if self.above[i] and len(str(next_up := math.nextafter(bound, math.inf))) < len(str(bound)):
            sign, bound = ">=", next_up
        return f"{features[self.feature[i]]} {sign} {bound:.10g}"


def _for_kernel(x: np.ndarray) -> np.ndarray:
    # One type, so one compilation: Numba counts read-only arrays as another.
    return np.require(x, np.float64, ["C", "W"])


@kernel
def _sum_leaves(
    x: np.ndarray,
    threshold: np.ndarray,
    values: np.ndarray,
    sums: np.ndarray,
    roots: np.ndarray,
    feature: np.ndarray,
    blank_side: np.ndarray,
    children: np.ndarray,
) -> None:
    # A block of rows descends a level at a time, with no branch on the data to mispredict.
    block = 256
    at = np.empty(block, np.uint32)
    moving = np.empty(block, np.uint32)
    for start in range(0, len(x), block):
        rows = x[start : start + block]
        totals = sums[start : start + block]
        for root in roots:
            count = np.uint64(len(rows))
            for i in range(count):
                at[i] = root
                moving[i] = i
            while count:
                still = np.uint64(0)
                for j in range(count):
                    row = moving[j]
                    node = at[row]
                    value = rows[row, feature[node]]
                    side = np.uint32(value > threshold[node])
                    if value != value:
                        side = blank_side[node]
                    child = children[np.uint32(node + node + side)]
                    at[row] = child
                    moving[still] = row
                    still += np.uint64(child != node)
                count = still
            for k in range(values.shape[1]):
                for i in range(len(rows)):
                    totals[i, k] += values[at[i], k]


@kernel
def _apply_rules(
    x: np.ndarray,
    ends: np.ndarray,
    shares: np.ndarray,
    ordered: bool,
    sums: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    above: np.ndarray,
    blank_share: np.ndarray,
) -> None:
    for row in range(len(x)):
        left = 1.0
        for rule in range(len(ends)):
            covered = left if ordered else 1.0
            for i in range(ends[rule - 1] if rule else 0, ends[rule]):
                value = x[row, feature[i]]
                if value != value:
                    covered *= blank_share[i]
                elif (value > threshold[i]) != above[i]:
                    covered = 0.0
                    break
            if covered > 0:
                for k in range(shares.shape[1]):
                    sums[row, k] += covered * shares[rule, k]
                left -= covered
                if left < 1e-12:
                    break
