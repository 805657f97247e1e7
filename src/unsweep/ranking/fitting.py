"""Teaching a ranker from labelled candidates, starting from what another one knows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from unsweep.candidates import Candidate
from unsweep.errors import InputError
from unsweep.ranking.checking import summary_of
from unsweep.ranking.inputs import INPUTS, LOCAL
from unsweep.ranking.ranker import (
    LEAST_CORRECTION,
    Network,
    Ranker,
    load_ranker,
    rankable,
    rule_log_odds,
)

_HIDDEN = 16
_ITERATIONS = 300
_DECIMALS = 4


def untrained(seed: int = 0) -> Ranker:
    """A ranker that agrees with the rules."""
    rng = np.random.default_rng(seed)
    networks = {}
    for kind, inputs in INPUTS.items():
        first = rng.normal(0, 0.15, (2 * len(inputs) + 1, 1 + _HIDDEN)).round(_DECIMALS)
        first[:, 0] = 0
        networks[kind] = Network(inputs=inputs, first=first, second=np.zeros(_HIDDEN))
        first[_local_rows(networks[kind])] = 0
    return Ranker(networks)


def fit_ranker(
    candidates: Sequence[Candidate],
    real: Sequence[bool],
    start: Ranker | None = None,
    *,
    local: bool = True,
    freedom: float = 0.5,
) -> Ranker:
    """A ranker for `candidates`, of which `real` says which are astrophysical.

    Its weights move from those of `start`, or of the shipped ranker, only as far as the labels
    demand: `freedom` is their prior standard deviation. A few labels, even of one class, are
    therefore safe. With `local`, it may also learn at which DMs, periods and widths the
    interference lies. Candidates without features are passed over.
    """
    if len(candidates) != len(real):
        raise InputError(f"there are {len(candidates)} candidates but {len(real)} labels")
    networks = dict((start or load_ranker()).networks)
    for kind, network in networks.items():
        if places := rankable(candidates, kind):
            rows, labels = [candidates[i] for i in places], np.asarray(real, bool)[places]
            networks[kind] = _fit(network, rows, labels, local, freedom)
    return Ranker(networks)


def _local_rows(network: Network) -> np.ndarray:
    return np.append(np.tile([item in LOCAL for item in network.inputs], 2), False)


def _fit(
    start: Network, rows: list[Candidate], real: np.ndarray, local: bool, freedom: float
) -> Network:
    """Maximise the likelihood of the final score, so that noise teaches the network nothing."""
    from scipy.optimize import minimize

    x, rule = start.design(rows), rule_log_odds(rows)
    log_noise = np.clip([c.odds.log_noise for c in rows if c.odds], -50, 50)
    of_first = np.full(start.first.shape, freedom)
    of_first[:, 0] *= 2
    of_first[_local_rows(start)] *= local
    spreads = np.append(of_first, np.full(len(start.second), 2 * freedom))
    origin = np.append(start.first, start.second)

    def weights(steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        first, second = np.split(origin + spreads * steps, [start.first.size])
        return first.reshape(start.first.shape), second

    def cost(steps: np.ndarray) -> tuple[float, np.ndarray]:
        first, second = weights(steps)
        sums = x @ first
        hidden = np.tanh(sums[:, 1:])
        output = sums[:, 0] + hidden @ second
        correction = np.logaddexp(output, LEAST_CORRECTION)
        log_odds = rule + correction
        against = np.logaddexp(log_noise, log_odds)
        total = np.logaddexp(0, against)
        slope = np.exp(log_odds - total) - ~real * np.exp(log_odds - against)
        slope *= np.exp(output - correction)
        back = slope[:, None] * np.hstack([np.ones((len(x), 1)), (1 - hidden**2) * second])
        gradient = spreads * np.append(x.T @ back, slope @ hidden) + steps
        return float(np.sum(total - ~real * against) + steps @ steps / 2), gradient

    options = {"maxiter": _ITERATIONS}
    best = minimize(cost, np.zeros(len(origin)), jac=True, method="L-BFGS-B", options=options)
    first, second = weights(best.x)
    first, second = first.round(_DECIMALS), second.round(_DECIMALS)
    return replace(start, first=first, second=second, training=summary_of(start, rows, real))
