"""Reducing many detections to one row a source."""

from unsweep.sifting.merging import claim_pulses, unexplained
from unsweep.sifting.periodic import (
    judge_folds,
    periodic_candidate,
    strongest_distinct,
    without_echoes,
    worth_keeping,
)

__all__ = [
    "claim_pulses",
    "judge_folds",
    "periodic_candidate",
    "strongest_distinct",
    "unexplained",
    "without_echoes",
    "worth_keeping",
]
