"""A run under review: its table, its labels and its retrained scores."""

import getpass
import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from os import PathLike
from pathlib import Path
from threading import RLock
from typing import Any, Self

import numpy as np

from unsweep import sky
from unsweep.candidates import BeamResult
from unsweep.errors import InputError
from unsweep.files import atomic_path
from unsweep.formats.runs import TABLE, beam_folder, read_beam
from unsweep.formats.runs.table import csv_lines
from unsweep.reporting.report import candidate_view
from unsweep.review import retraining, selection
from unsweep.review.index import TEXTS, WORK, edition_of, keep, open_index, read_kept
from unsweep.review.labels import FILE, LABELS, LabelFile
from unsweep.review.nearby import nearby
from unsweep.review.standing import EXPORTED, NAMES, Standing

logger = logging.getLogger(__name__)

UNLABELLED = "unlabelled"
_SCORES = Path(WORK, "scores.npz")
_LISTED = ("score", "snr", "dm", "period_s", "time_s", *TEXTS)


class Review:
    """The candidates of a run's output folder, and the labels kept in its labels.sqlite.

    Candidates go by their rank in candidates.csv, which retraining does not change. `who` is
    recorded with each label; it is the login name by default. `catalogue` gives the known pulsars
    to show near each beam, in place of the search's. Use it in a `with` block, or `close` it.
    """

    def __init__(
        self,
        folder: str | PathLike[str],
        *,
        who: str | None = None,
        catalogue: str | PathLike[str] | None = None,
    ) -> None:
        self.folder, self.who = Path(folder), getpass.getuser() if who is None else who
        if not self.who.strip():
            raise InputError("the name to record with labels is empty")
        self._catalogue = sky.read_catalogue(Path(catalogue)) if catalogue else None
        self.lock = RLock()
        self._beam = lru_cache(4)(self._read_beam)
        self.index = open_index(self.folder)
        self._file = LabelFile(self.folder / FILE)
        self._attach()

    def _attach(self) -> None:
        self._beam.cache_clear()
        self._standing = Standing(self._file, self.index)
        self.columns = self.index.columns | read_kept(self.folder / _SCORES, self.index.edition)
        self.columns |= {"rank": np.arange(1, len(self.index) + 1), "label": self._standing.codes}

    def refresh(self) -> None:
        """Take in a rerun of the search, and other people's labels."""
        with self.lock:
            if edition_of(self.folder) != self.index.edition:
                self.index = open_index(self.folder)
                self._attach()
            self._standing.catch_up()

    def select(
        self, text: str = "", label: str = "", sort: str = "", descending: bool = False
    ) -> np.ndarray:
        """The ranks that fit a filter such as "burst dm>100" and have `label`, or "unlabelled".

        They are sorted by the column `sort`, or else best first, by the retrained score if any.
        """
        with self.lock:
            self._standing.catch_up()
            fits = selection.matching(self.index, self.columns, text)
            if label:
                fits &= self.columns["label"] == (0 if label == UNLABELLED else _code(label))
            if not sort and "retrained" in self.columns:
                sort, descending = "retrained", True
            rows = np.flatnonzero(fits)
            if sort:
                rows = selection.in_order(self.index, self.columns, rows, sort, descending)
            return rows + 1

    def rows(self, ranks: Iterable[int]) -> list[dict[str, Any]]:
        """The main columns of these candidates, with their `label` and `retrained` score."""
        rows = self._rows(ranks)
        table = {name: self.index.values(name, rows) for name in _LISTED}
        table["rank"] = (rows + 1).tolist()
        table["label"] = [NAMES[code] for code in self.columns["label"][rows]]
        if "retrained" in self.columns:
            table["retrained"] = np.nan_to_num(self.columns["retrained"][rows]).tolist()
        return [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]

    def label(self, ranks: Iterable[int], label: str | None) -> None:
        """Give these candidates one of LABELS, or with None take theirs away, as one action."""
        with self.lock:
            if label is not None:
                _code(label)
            if len(rows := self._rows(ranks)):
                self._standing.add(rows, label, self.who)

    def undo(self) -> np.ndarray:
        """Undo this person's last action, from any session, and return the ranks it had."""
        with self.lock:
            if (rows := self._standing.undo(self.who)) is None:
                raise InputError(f"{self.who} has no labels to undo")
            return rows + 1

    def counts(self) -> dict[str, int]:
        """How many candidates have each label."""
        names = (UNLABELLED, *LABELS)
        return {n: int(np.count_nonzero(self.columns["label"] == i)) for i, n in enumerate(names)}

    def view(self, rank: int) -> dict[str, Any]:
        """All that the page shows of one candidate."""
        [listed], row = self.rows([rank]), rank - 1
        with self.lock:
            view = listed | {"author": self._standing.author(row)}
        try:
            beam = self._beam(listed["beam"])
            own = retraining.candidate_of(self.index, row, beam)
            candidate = replace(own, score=self.columns["score"][row])
            catalogue = self._catalogue or _searched_catalogue(beam.settings.get("catalogue"))
            view["nearby"] = nearby(catalogue, beam.header, candidate)
            view["source_name"] = beam.header.source_name if beam.header else ""
            return view | candidate_view(candidate)
        except Exception as error:  # One damaged beam must not end the review.
            return view | {"error": str(error)}

    def retrain(self, progress: Callable[[float], None] = lambda _share: None) -> Path:
        """Fit a ranker to the labels, rescore every candidate, and return the ranker's file."""
        with self.lock:
            self._standing.catch_up()
            index, codes = self.index, self.columns["label"].copy()
        ranker, scores = retraining.retrain(self.folder, index, codes, progress)
        with self.lock:
            if index is not self.index:
                raise InputError(retraining.RERUN)
            ranker.save(self.folder / retraining.RANKER)
            keep(self.folder / _SCORES, index.edition, retrained=scores)
            self.columns = self.columns | {"retrained": scores}
        return self.folder / retraining.RANKER

    def csv_lines(self) -> Iterator[str]:
        """The lines that `export` writes."""
        with self.lock:
            return csv_lines(EXPORTED, list(self._standing.exported()))

    def export(self, path: str | PathLike[str]) -> None:
        """Write a CSV row for each labelled source; one that this run lacks has no rank."""
        path = Path(path)
        if path.suffix.lower() != ".csv" or path.name == TABLE:
            raise InputError(f"the labels need a .csv file of their own, other than {TABLE}", path)
        with atomic_path(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
            file.writelines(self.csv_lines())

    def close(self) -> None:
        with self.lock:
            self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _read_beam(self, name: str) -> BeamResult:
        return read_beam(beam_folder(self.folder, name))

    def _rows(self, ranks: Iterable[int]) -> np.ndarray:
        given = np.asarray(ranks if isinstance(ranks, np.ndarray) else list(ranks))
        if given.size and (given.dtype.kind not in "iu" or given.ndim != 1):
            raise InputError("ranks are whole numbers")
        for rank in given[(given < 1) | (given > len(self.index))][:1]:
            raise InputError(f"there is no rank {rank}: the run has {len(self.index)} candidates")
        return given.astype(int) - 1


def _code(label: str) -> int:
    if label not in LABELS:
        raise InputError(f"{label!r} is not a label; use {', '.join(LABELS)}")
    return NAMES.index(label)


@lru_cache(1)
def _searched_catalogue(path: str | None) -> sky.Catalogue | None:
    try:
        return sky.read_catalogue(path) if path else None
    except (InputError, OSError) as error:
        logger.warning("The search's catalogue cannot be read; give --catalogue. %s", error)
        return None
