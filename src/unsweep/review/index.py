"""A run's table as arrays, kept in its folder so that a million rows open at once."""

import hashlib
import json
import logging
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np

from unsweep.files import atomic_path
from unsweep.formats.runs import beam_folder, layout, read_digest, read_listings
from unsweep.formats.runs.table import MERIT, SCALARS, best_first, numbers_of
from unsweep.progress import track
from unsweep.version import __version__

logger = logging.getLogger(__name__)

WORK = "review"  # the folder of what can be made again; the labels are not in it
NUMBERS = ("score", "sigma", "snr", "dm", "dm_err", "period_s", "time_s", "width_s", "npulses")
TEXTS = ("beam", "kind", "known_source", "notes")
_INDEX = "index.npz"


class Beam(NamedTuple):
    name: str
    observation: str  # its start and pointing, which tell apart two files of one name
    duration_s: float
    sweep_s_per_dm: float


@dataclass(frozen=True, eq=False)
class Index:
    """Row i is the candidate of rank i + 1. NaN is unknown."""

    edition: str  # changes whenever the run's table is written
    columns: dict[str, np.ndarray]  # NUMBERS, codes of TEXTS, and the `number` within the beam
    texts: dict[str, list[str]]  # sorted, so that codes sort as their texts do
    beams: list[Beam]  # by code

    def __len__(self) -> int:
        return len(self.columns["score"])

    def values(self, name: str, rows: np.ndarray) -> list[Any]:
        """Plain values of one column, with None for what is unknown."""
        column = self.columns[name][rows]
        if name in TEXTS:
            return [self.texts[name][code] for code in column.tolist()]
        return np.where(np.isfinite(column), column, np.array(None)).tolist()

    def rows_of(self, beam: int) -> np.ndarray:
        order, edges = self._by_beam
        return order[edges[beam] : edges[beam + 1]]

    @cached_property
    def _by_beam(self) -> tuple[np.ndarray, np.ndarray]:
        codes = self.columns["beam"]
        counts = np.bincount(codes, minlength=len(self.beams))
        return np.argsort(codes, kind="stable"), np.append(0, counts.cumsum())


def edition_of(folder: Path) -> str:
    finished = (folder / layout.INDEX).is_file()
    state = (folder / (layout.INDEX if finished else layout.BEAMS)).stat()
    about = __version__, NUMBERS, TEXTS, finished, state.st_ino, state.st_mtime_ns, state.st_size
    return hashlib.sha256(repr(about).encode()).hexdigest()[:16]


def open_index(folder: Path) -> Index:
    layout.require_run_folder(folder)
    edition = edition_of(folder)
    if columns := read_kept(folder / WORK / _INDEX, edition):
        texts, beams = json.loads(columns.pop("words").tobytes())
        return Index(edition, columns, texts, [Beam(*beam) for beam in beams])
    index = _build(folder, edition)
    words = np.frombuffer(json.dumps([index.texts, index.beams]).encode(), np.uint8)
    with suppress(OSError):  # Without it, the next start is only slower.
        keep(folder / WORK / _INDEX, edition, words=words, **index.columns)
    return index


def keep(path: Path, edition: str, **arrays: Any) -> None:
    with atomic_path(path) as partial, partial.open("wb") as file:
        np.savez(file, edition=edition, **arrays)


def read_kept(path: Path, edition: str) -> dict[str, np.ndarray]:
    """What `keep` wrote for this edition of the run; nothing if it is stale or damaged."""
    with suppress(OSError, ValueError, KeyError, EOFError, BadZipFile), path.open("rb") as file:
        kept = np.lib.npyio.NpzFile(file)
        if kept["edition"] == edition:
            return {name: kept[name] for name in kept if name != "edition"}
    return {}


def _build(folder: Path, edition: str) -> Index:
    beams, numbers = [], [numbers_of([], NUMBERS)]
    places: list[int] = []
    words: dict[str, list[str]] = {name: [] for name in TEXTS}
    for name, rows in track(read_listings(folder), "Indexing"):
        beams.append(_beam(folder, name))
        numbers.append(numbers_of(rows.values(), NUMBERS))
        places += rows
        words["beam"] += [name] * len(rows)
        for text in TEXTS[1:]:
            words[text] += map(itemgetter(list(SCALARS).index(text)), rows.values())
        if len(beams) == 1000:
            logger.info("Indexing the run's beams, which is done once")

    beams.sort()
    texts = {name: sorted(set(words[name])) for name in TEXTS} | {"beam": [b.name for b in beams]}
    columns = dict(zip(NUMBERS, np.hstack(numbers), strict=True))
    columns["number"] = np.array(places, np.int32)
    for name in TEXTS:
        codes = {text: code for code, text in enumerate(texts[name])}
        columns[name] = np.fromiter(map(codes.__getitem__, words[name]), np.int32)
    order = best_first(np.array([columns[n] for n in MERIT]), texts["beam"], columns["beam"])
    columns = {name: column[order] for name, column in columns.items()}
    return Index(edition, columns, texts, beams)


def _beam(folder: Path, name: str) -> Beam:
    d = read_digest(beam_folder(folder, name))
    observation = f"{d.start_mjd:.6f} {d.ra_deg or 0:.4f} {d.dec_deg or 0:.4f}"
    return Beam(name, observation, d.duration_s, d.sweep_s_per_dm)
