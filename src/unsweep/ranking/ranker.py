"""A ranker, its file, and the scores that it gives."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from unsweep.candidates import Candidate
from unsweep.errors import InputError
from unsweep.files import atomic_path
from unsweep.learn.reference import DAMAGE, check_summary
from unsweep.ranking.inputs import INPUTS, Input, encoded, values_of
from unsweep.significance import score_of

SHIPPED = Path(__file__).with_name("shipped.json")
FORMAT, FORMAT_VERSION = "unsweep-ranker", 1
NOTE = "resembles interference"
# The rules' log odds are the starting point. Their silence is less sure than their objections.
_LEAST_RULE_LOG_ODDS = -5.0
# So that no network, on data unlike its own, can overrule the strongest objections.
LEAST_CORRECTION = -5.0
# Smaller odds of interference count as none, so that clean sources are ordered by significance.
_NEGLIGIBLE_ODDS = 0.25
_LARGEST_BYTES = 16 << 20


@dataclass(frozen=True, kw_only=True, eq=False)
class Network:
    """A correction to the rules' log odds of interference, for one kind of candidate."""

    inputs: tuple[Input, ...]
    first: np.ndarray  # (2 * inputs + 1, 1 + hidden): a linear term, then the hidden units
    second: np.ndarray  # (hidden,)
    training: dict[str, Any] = field(default_factory=dict)  # a summary of its rows

    def design(self, candidates: Sequence[Candidate]) -> np.ndarray:
        x = encoded(values_of(candidates, self.inputs), self.inputs)
        return np.hstack([x, np.ones((len(x), 1))])

    def log_odds(self, candidates: Sequence[Candidate]) -> np.ndarray:
        """Of interference against a real source."""
        sums = self.design(candidates) @ self.first
        output = sums[:, 0] + np.tanh(sums[:, 1:]) @ self.second
        return rule_log_odds(candidates) + np.logaddexp(output, LEAST_CORRECTION)


def rule_log_odds(candidates: Sequence[Candidate]) -> np.ndarray:
    return np.maximum([c.odds.log_interference for c in candidates if c.odds], _LEAST_RULE_LOG_ODDS)


@dataclass(frozen=True, eq=False)
class Ranker:
    """A network for each kind of candidate: "periodic" and "burst"."""

    networks: dict[str, Network]

    def save(self, path: str | PathLike[str]) -> None:
        """Write the ranker as JSON, for `--model`."""
        networks = {
            kind: vars(n) | {"first": n.first.tolist(), "second": n.second.tolist()}
            for kind, n in self.networks.items()
        }
        content = {"format": FORMAT, "version": FORMAT_VERSION, "networks": networks}
        with atomic_path(Path(path)) as partial:
            partial.write_text(json.dumps(content, separators=(",", ":")) + "\n")


def load_ranker(path: str | PathLike[str] | None = None) -> Ranker:
    """Read a ranker that `Ranker.save` wrote or, without a path, the one that ships."""
    return _shipped() if path is None else _read(Path(path))


@cache
def _shipped() -> Ranker:
    return _read(SHIPPED)


def _read(path: Path) -> Ranker:
    try:
        with path.open("rb") as file:
            content = json.loads(file.read(_LARGEST_BYTES))
        if content["format"] != FORMAT:
            raise ValueError
        if content["version"] > FORMAT_VERSION:
            cause = f"this ranker has format {content['version']}, which needs a newer unsweep"
            raise InputError(cause, path)
        return Ranker({kind: _network(**content["networks"][kind]) for kind in INPUTS})
    except InputError:
        raise
    except OSError as error:
        raise InputError(str(error.strerror), path) from None
    except DAMAGE:
        cause = "is not a ranker from calibrate or review; a model from train is for classify"
        raise InputError(cause, path) from None


def _network(inputs: list, first: list, second: list, training: dict[str, Any]) -> Network:
    network = Network(
        inputs=tuple(Input(*item) for item in inputs),
        first=np.array(first, float),
        second=np.array(second, float).ravel(),
        training=dict(training),
    )
    if not (
        network.first.shape == (2 * len(inputs) + 1, 1 + len(network.second))
        and np.isfinite(network.first.sum() + network.second.sum())
        and all(isinstance(i.name, str) for i in network.inputs)
        and all(
            i.low <= i.usual <= i.high and i.low < i.high and (i.low > 0 or not i.logarithmic)
            for i in network.inputs
        )
    ):
        raise ValueError
    if training:
        check_summary(training, len(inputs))
    return network


def rankable(candidates: Sequence[Candidate], kind: str) -> list[int]:
    """The places of the candidates of one kind that have what a ranker needs."""
    return [i for i, c in enumerate(candidates) if c.kind == kind and c.odds and c.features]


def rescore(candidates: Sequence[Candidate], ranker: Ranker | None = None) -> list[Candidate]:
    """The candidates, in the same order, with the scores of `ranker` or of the shipped one.

    A score weighs a real source against noise, whose odds are calculated, and against
    interference, whose odds are learnt. Candidates without features keep their scores.
    """
    result = list(candidates)
    for kind, network in (ranker or load_ranker()).networks.items():
        places = rankable(result, kind)
        odds = np.exp(network.log_odds([result[i] for i in places]).clip(max=100))
        excess = np.maximum(odds - _NEGLIGIBLE_ODDS, 1e-30) / (1 - _NEGLIGIBLE_ODDS)
        for place, log_odds in zip(places, np.log(excess).tolist(), strict=True):
            old = result[place]
            assert old.odds
            notes = [note for note in old.notes.split("; ") if note and note != NOTE]
            if log_odds > max(old.odds.log_noise, 0) and old.odds.log_interference < 0:
                notes.append(NOTE)
            score = score_of(old.odds.log_noise, log_odds)
            result[place] = replace(old, score=score, notes="; ".join(notes))
    return result
