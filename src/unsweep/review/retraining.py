"""A ranker fitted to the labels, and the score that it gives each row."""

import logging
from collections.abc import Callable
from pathlib import Path

import numpy as np

from unsweep.candidates import BeamResult, Candidate
from unsweep.errors import InputError
from unsweep.formats.runs import beam_folder, read_beam
from unsweep.ranking import Ranker, fit_ranker, load_ranker, rescore
from unsweep.review.index import WORK, Index
from unsweep.review.labels import REAL

logger = logging.getLogger(__name__)

RANKER = Path(WORK, "ranker.json")
RERUN = "the search has been run again; reload the page"
_MOST_OF_A_LABEL = 2000  # so that one sweep of the scatter plot does not drown the rest


def candidate_of(index: Index, row: int, beam: BeamResult) -> Candidate:
    """A row's candidate in its beam's own result, which a running search may have replaced."""
    number, listed = index.columns["number"][row], [index.columns[n][row] for n in ("snr", "dm")]
    for c in beam.candidates[number : number + 1]:
        if repr([float(c.snr), float(c.dm)]) == repr([*map(float, listed)]):  # NaN equals NaN
            return c
    raise InputError(RERUN)


def retrain(
    folder: Path, index: Index, codes: np.ndarray, progress: Callable[[float], None]
) -> tuple[Ranker, np.ndarray]:
    """Rows without a label take no part in the fit."""

    def read(beam: int, rows: np.ndarray) -> tuple[BeamResult, list[Candidate]]:
        result = read_beam(beam_folder(folder, index.beams[beam].name), arrays=False)
        return result, [candidate_of(index, row, result) for row in rows]

    chosen = _training_rows(codes)
    examples, real, model = [], [], None
    for beam in np.unique(index.columns["beam"][chosen]):
        rows = index.rows_of(beam)
        rows = rows[chosen[rows]]
        result, candidates = read(beam, rows)
        examples += candidates
        real += (codes[rows] <= len(REAL)).tolist()
        model = result.settings.get("model")
    if not examples:
        raise InputError("label some candidates first")
    if not any(c.features and c.odds for c in examples):
        raise InputError("none of the labelled candidates has the features that a ranker needs")
    ranker = fit_ranker(examples, real, _start(folder, model))

    scores = index.columns["score"].copy()
    for beam in range(len(index.beams)):
        if len(rows := index.rows_of(beam)):
            _, candidates = read(beam, rows)
            old, new = ([c.score for c in cs] for cs in (candidates, rescore(candidates, ranker)))
            # What the other beams said of a row still holds.
            demotion = np.divide(scores[rows], old, np.ones(len(rows)), where=np.greater(old, 0))
            scores[rows] = demotion * new
        progress((beam + 1) / len(index.beams))
    return ranker, scores


def _training_rows(codes: np.ndarray) -> np.ndarray:
    chosen, random = np.zeros(len(codes), bool), np.random.default_rng(0)
    for code in np.unique(codes[codes > 0]):
        rows = np.flatnonzero(codes == code)
        best, others = np.split(rows, [_MOST_OF_A_LABEL // 2])
        chosen[best] = chosen[random.permutation(others)[: _MOST_OF_A_LABEL // 2]] = True
    return chosen


def _start(folder: Path, model: str | None) -> Ranker:
    """The search's own ranker, unless that has learnt these labels already."""
    if model and Path(model) != (folder / RANKER).resolve():
        try:
            return load_ranker(model)
        except InputError as error:
            logger.warning("Starting from the shipped ranker: %s", error)
    return load_ranker()
