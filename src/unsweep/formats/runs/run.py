"""A whole run: its beams, and their candidates in one ranking."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from unsweep.candidates import BeamResult, Candidate
from unsweep.errors import InputError
from unsweep.files import atomic_path
from unsweep.formats.runs import layout
from unsweep.formats.runs.beams import read_beam
from unsweep.formats.runs.codec import Encoder, decode
from unsweep.formats.runs.digest import read_digest
from unsweep.formats.runs.table import (
    COLUMNS,
    MERIT,
    SCALARS,
    best_first,
    csv_lines,
    numbers_of,
    scalars_of,
    stored_rows,
)

if TYPE_CHECKING:
    import pandas as pd


class Place(NamedTuple):
    """Where a ranked candidate is: `run.beams[beam].candidates[number]`."""

    beam: int
    number: int


class Listing(NamedTuple):
    """A beam's part of the table: the SCALARS of the candidates listed, by their index."""

    name: str
    rows: dict[int, tuple]


class ListedBeams(Sequence[BeamResult]):
    """Beams whose candidates take the values of the table, where other beams had their say.

    They are given in a list, or read from a run folder as they are asked for, since a survey's do
    not fit in memory.
    """

    def __init__(self, listings: list[Listing], source: Path | Sequence[BeamResult]) -> None:
        self.listings, self._source = listings, source

    def __len__(self) -> int:
        return len(self.listings)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[i] for i in range(len(self))[index]]
        name, rows = self.listings[index]
        if isinstance(self._source, Path):
            beam = read_beam(layout.beam_folder(self._source, name))
        else:
            beam = self._source[index]
        candidates = [
            replace(c, **dict(zip(SCALARS, rows[number], strict=True))) if number in rows else c
            for number, c in enumerate(beam.candidates)
        ]
        return replace(beam, candidates=candidates)


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """The results of a search of one or more beams.

    `beams` holds each finished beam, and `failed` the cause for each of the others, by name.
    `birdies_hz` has the centre and full width of each frequency seen across the sky.
    """

    beams: Sequence[BeamResult]
    failed: dict[str, str] = field(default_factory=dict)
    birdies_hz: Sequence[tuple[float, float]] = ()

    @cached_property
    def candidates(self) -> "pd.DataFrame":
        """One row for each source in each beam, best first: the table of candidates.csv."""
        import pandas as pd

        table = pd.DataFrame(list(self.rows()), columns=list(COLUMNS))
        floats = {name: float for name, kind in SCALARS.items() if kind is float}
        return table.astype({"rank": int, **floats})

    def candidate(self, rank: int) -> Candidate:
        """The candidate of `rank` (1 is best), with its fold, cutout and pulses."""
        place = self.place(rank)
        return self.beams[place.beam].candidates[place.number]

    def place(self, rank: int) -> Place:
        """Which beam has the candidate of `rank`, and which of its candidates that is."""
        if not 1 <= rank <= len(self.ranking):
            have = f"ranks 1 to {len(self.ranking)}" if self.ranking else "no candidates"
            raise InputError(f"there is no rank {rank}: the run has {have}")
        return self.ranking[rank - 1]

    def rows(self) -> Iterator[dict[str, Any]]:
        """The rows of `candidates` as dictionaries, without importing pandas."""
        for rank, (beam, number) in enumerate(self.ranking, 1):
            name, rows = self._listings[beam]
            yield dict(zip(SCALARS, rows[number], strict=True), rank=rank, beam=name)

    @cached_property
    def ranking(self) -> list[Place]:
        """The place of every candidate, best first; ties go by the beam's name."""
        listings = self._listings
        beams = np.repeat(np.arange(len(listings)), [len(rows) for _, rows in listings])
        numbers = np.array([number for _, rows in listings for number in rows], int)
        merits = numbers_of([row for _, rows in listings for row in rows.values()], MERIT)
        order = best_first(merits, self.beam_names, beams)
        return [*map(Place, beams[order].tolist(), numbers[order].tolist())]

    @cached_property
    def beam_names(self) -> list[str]:
        return [name for name, _ in self._listings]

    @cached_property
    def _listings(self) -> list[Listing]:
        if isinstance(self.beams, ListedBeams):
            return self.beams.listings
        return [Listing(b.name, dict(enumerate(map(scalars_of, b.candidates)))) for b in self.beams]

    def __repr__(self) -> str:
        counts = len(self.ranking), len(self.beams), len(self.failed)
        return "<Run: candidates {}, beams {}, failed {}>".format(*counts)


def finish_run(run: Run, folder: str | Path) -> None:
    """Record the table of `run` in full, then write candidates.csv, which marks it finished."""
    folder, encoder = Path(folder), Encoder()
    index = {
        "beams": run.beam_names,
        "failed": {name: str(cause) for name, cause in run.failed.items()},
        "birdies_hz": encoder.encode(run.birdies_hz),
        "columns": [*SCALARS],
    }
    with atomic_path(folder / layout.ROWS) as path, path.open("w") as file:
        file.writelines(f"{json.dumps(encoder.encode(rows))}\n" for _, rows in run._listings)
    with atomic_path(folder / layout.INDEX) as path:
        path.write_text(layout.versioned_json(index))
    if len(run.birdies_hz):
        with atomic_path(folder / layout.BIRDIES) as path:
            lines = (f"{centre:.9g} {width:.3g}\n" for centre, width in run.birdies_hz)
            path.write_text("".join(["# Frequency and full width, in Hz\n", *lines]))
    with (
        atomic_path(folder / layout.TABLE) as path,
        path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        file.writelines(csv_lines(COLUMNS, run.rows()))


def open_run(folder: str | Path) -> Run:
    """Open the output folder of `search` or `rank`; arrays stay on disk until asked for.

    A finished run has the beams and ranks of its candidates.csv. An unfinished one has the
    beams that were completed, not yet compared with each other.
    """
    folder = Path(folder).absolute()
    layout.require_run_folder(folder)
    beams = ListedBeams(list(read_listings(folder)), folder)
    if not (folder / layout.INDEX).is_file():
        return Run(beams)
    with layout.naming_damage(folder / layout.INDEX):
        index = layout.read_versioned_json(folder / layout.INDEX)
        return Run(beams, dict(index["failed"]), [(hz, width) for hz, width in index["birdies_hz"]])


def read_listings(folder: Path) -> Iterator[Listing]:
    """The table of `open_run`, a beam at a time."""
    if not (folder / layout.INDEX).is_file():
        for digest in map(read_digest, sorted((folder / layout.BEAMS).glob("[!.]*/"))):
            yield Listing(digest.name, dict(enumerate(digest.rows)))
        return
    with layout.naming_damage(folder / layout.INDEX):
        index = layout.read_versioned_json(folder / layout.INDEX)
        names, columns = index["beams"], index["columns"]
    decoder = json.JSONDecoder(object_hook=lambda item: decode({}, item))
    with layout.naming_damage(folder / layout.ROWS), (folder / layout.ROWS).open() as file:
        for name, rows in zip(names, map(decoder.decode, file), strict=True):
            if not (layout.beam_folder(folder, name) / layout.RECORD).exists():
                raise InputError(f"the result of beam {name} is missing", folder / layout.BEAMS)
            scalars = stored_rows(columns, rows.values())
            yield Listing(name, dict(zip(map(int, rows), scalars, strict=True)))
