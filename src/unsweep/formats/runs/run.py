"""A whole run: its beams, and their candidates in one ranking."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from unsweep.candidates import BeamResult, Candidate
from unsweep.errors import InputError
from unsweep.files import atomic_path
from unsweep.formats.runs import layout
from unsweep.formats.runs.beams import RECORD, read_beam, read_scalars
from unsweep.formats.runs.table import COLUMNS, SCALARS, csv_lines, demerit, scalars_of

if TYPE_CHECKING:
    import pandas as pd


class Place(NamedTuple):
    """Where a ranked candidate is: `run.beams[beam].candidates[number]`."""

    beam: int
    number: int


class _StoredBeams(Sequence[BeamResult]):
    """Beams read from disk as they are asked for, since a survey's do not fit in memory."""

    def __init__(self, listings: dict[Path, tuple[str, list[tuple]]]) -> None:
        self._folders = list(listings)
        self.listings = list(listings.values())

    def __len__(self) -> int:
        return len(self._folders)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [read_beam(folder) for folder in self._folders[index]]
        return read_beam(self._folders[index])


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """The results of a search of one or more beams.

    `beams` holds each finished beam, and `failed` the cause for each of the others, by name.
    """

    beams: Sequence[BeamResult]
    failed: dict[str, str] = field(default_factory=dict)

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
            name, candidates = self._listings[beam]
            yield dict(zip(SCALARS, candidates[number], strict=True), rank=rank, beam=name)

    @cached_property
    def ranking(self) -> list[Place]:
        """The place of every candidate, best first; ties go by the beam's name."""
        keyed = [
            (demerit(scalars), name, Place(beam, number))
            for beam, (name, candidates) in enumerate(self._listings)
            for number, scalars in enumerate(candidates)
        ]
        return [place for _, _, place in sorted(keyed)]

    @cached_property
    def beam_names(self) -> list[str]:
        return [name for name, _ in self._listings]

    @cached_property
    def _listings(self) -> list[tuple[str, list[tuple]]]:
        if isinstance(self.beams, _StoredBeams):
            return self.beams.listings
        return [(beam.name, [scalars_of(c) for c in beam.candidates]) for beam in self.beams]

    def __repr__(self) -> str:
        counts = len(self.ranking), len(self.beams), len(self.failed)
        return "<Run: candidates {}, beams {}, failed {}>".format(*counts)


def candidate_table(beams: Sequence[BeamResult]) -> "pd.DataFrame":
    """The candidates of all `beams` in one table, ranked by score, then sigma, then S/N."""
    return Run(beams).candidates


def finish_run(run: Run, folder: str | Path) -> None:
    """Record which beams make up `run`, then write candidates.csv, which marks it finished."""
    index = {"beams": run.beam_names, "failed": {n: str(c) for n, c in run.failed.items()}}
    with atomic_path(Path(folder) / layout.INDEX) as path:
        path.write_text(layout.versioned_json(index))
    with (
        atomic_path(Path(folder) / layout.TABLE) as path,
        path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        file.writelines(csv_lines(COLUMNS, run.rows()))


def stored_beams(folder: str | Path, names: Sequence[str]) -> Sequence[BeamResult]:
    """Some beams of a run folder, which stay on disk until asked for."""
    folders = [layout.beam_folder(folder, name) for name in names]
    return _StoredBeams({path: read_scalars(path) for path in folders})


def open_run(folder: str | Path) -> Run:
    """Open the output folder of `search` or `rank`; arrays stay on disk until asked for.

    A finished run has the beams and ranks of its candidates.csv. An unfinished one has the
    beams that were completed.
    """
    folder = Path(folder)
    index_path = folder / layout.INDEX
    if not (index_path.is_file() or (folder / layout.BEAMS).is_dir()):
        cause = "is not the output folder of a search" if folder.exists() else "no such folder"
        raise InputError(cause, folder)
    records = sorted((folder / layout.BEAMS).glob(f"[!.]*/{RECORD}"))
    listings = {path.parent: read_scalars(path.parent) for path in records}
    if not index_path.is_file():
        return Run(_StoredBeams(listings))

    with layout.naming_damage(index_path):
        index = layout.read_versioned_json(index_path)
        order = {name: position for position, name in enumerate(index["beams"])}
        failed = dict(index["failed"])
    if lost := order.keys() - {name for name, _ in listings.values()}:
        raise InputError(f"the result of beam {min(lost)} is missing", folder / layout.BEAMS)
    listed = [path for path, (name, _) in listings.items() if name in order]
    listed.sort(key=lambda path: order[listings[path][0]])
    return Run(_StoredBeams({path: listings[path] for path in listed}), failed)
