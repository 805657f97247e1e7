"""Checking that a run's candidates are like those on which the ranker was trained."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np

from unsweep.candidates import BeamResult, Candidate
from unsweep.learn import drift
from unsweep.learn.reference import Reference, some_rows, summarise
from unsweep.ranking.inputs import LOCAL, values_of
from unsweep.ranking.ranker import Network, Ranker, rankable

logger = logging.getLogger(__name__)

# These differ between any two skies, and say nothing of whether the ranker applies.
_UNCHECKED = {"snr", "noise_log_odds", "sweep_widths", "source_pulses", *(i.name for i in LOCAL)}
_UNCHECKED |= {"time_noise_ratio", "band_noise_ratio"}  # They follow the duty cycle.
_FEWEST_OF_CLASS, _SAMPLE_ROWS, _MOST_BEAMS = 20, 100, 60
# No real population matches a training set exactly. This Kolmogorov-Smirnov distance matters.
_LARGE_DISTANCE = 0.6


def _significant(candidates: Sequence[Candidate]) -> np.ndarray:
    """Which stand above the noise, so that the ranker decides their scores."""
    return np.array([c.odds is not None and c.odds.log_noise < 0 for c in candidates], bool)


def summary_of(network: Network, rows: Sequence[Candidate], real: np.ndarray) -> dict[str, Any]:
    """The summary of these training rows, or the network's own if they are too few."""
    kept = _significant(rows)
    if np.bincount(real[kept], minlength=2).min() < _FEWEST_OF_CLASS:
        return network.training
    summary = summarise(values_of(rows, network.inputs)[kept], real[kept])
    for name, table in summary.items():
        if name.endswith(("_sample", "quantiles")):
            chosen = some_rows(len(table), _SAMPLE_ROWS if name.endswith("_sample") else len(table))
            summary[name] = [[v and float(f"{v:.4g}") for v in table[i]] for i in chosen]
    return summary


def check_drift(candidates: Sequence[Candidate], ranker: Ranker) -> dict[str, drift.Drift]:
    """For each kind that has enough significant candidates, how they differ from training."""
    found = {}
    for kind, network in ranker.networks.items():
        rows = [candidates[i] for i in rankable(candidates, kind)]
        values = values_of(rows, network.inputs)[_significant(rows)]
        if len(values) < drift.FEWEST_ROWS or not network.training:
            continue
        # A ranker is trained to do without what a series or a list of events lacks.
        columns = [
            i
            for i, item in enumerate(network.inputs)
            if item.name not in _UNCHECKED
            and network.training["quantiles"][i]
            and np.isfinite(values[:, i]).sum() >= drift.FEWEST_ROWS
        ]
        names = [network.inputs[i].name for i in columns]
        found[kind] = drift.compare(
            Reference.of(network.training, columns), values[:, columns], names
        )
    return found


def report_drift(beams: Sequence[BeamResult], ranker: Ranker) -> None:
    """Log what the check finds in a sample of the beams."""
    sample = [c for i in some_rows(len(beams), _MOST_BEAMS).tolist() for c in beams[i].candidates]
    found = check_drift(sample, ranker)
    for kind, result in found.items():
        moved = sorted(result.features, key=lambda feature: -feature.distance)
        names = [f.name for f in moved if f.shifted and f.distance >= _LARGE_DISTANCE]
        what = f"Drift check: {result.rows} {kind} candidates"
        if names:
            logger.warning(
                "%s differ from the ranker's training set in %s; "
                "`calibrate` or `review` trains one on your data", what, ", ".join(names[:4]),
            )  # fmt: skip
        else:
            logger.info("%s show no large shift from the ranker's training set", what)
