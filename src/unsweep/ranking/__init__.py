"""Rankers: the learnt judgement of whether a candidate is interference, and the score it gives."""

from unsweep.ranking.checking import check_drift, report_drift
from unsweep.ranking.evidence import described
from unsweep.ranking.fitting import fit_ranker
from unsweep.ranking.ranker import Ranker, load_ranker, rescore

__all__ = [
    "Ranker",
    "check_drift",
    "described",
    "fit_ranker",
    "load_ranker",
    "report_drift",
    "rescore",
]
