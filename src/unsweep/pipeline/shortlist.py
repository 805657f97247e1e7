"""Which of a beam's candidates get a row."""

from dataclasses import replace
from typing import Any

from unsweep.candidates import Candidate

# The list always has this many rows, if there are any, and besides them all above this score.
_FEWEST_ROWS = 20
_LOWEST_SCORE = 0.01


def best_first(candidates: list[Candidate]) -> list[Candidate]:
    return sorted(candidates, key=lambda c: (-c.score, -(c.sigma or 0), -c.snr))


def shortlist(candidates: list[Candidate]) -> tuple[list[Candidate], list[Candidate]]:
    """Split into those worth a row, best first, and the rest with the reason."""
    ranked = best_first(candidates)
    count = max(_FEWEST_ROWS, sum(candidate.score >= _LOWEST_SCORE for candidate in ranked))
    bare: Any = {"fold": None, "cutout": None, "features": {}, "cutout_features": None}
    rest = [replace(c, notes=c.notes or "consistent with noise", **bare) for c in ranked[count:]]
    return ranked[:count], rest
