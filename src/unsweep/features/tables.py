"""Feature tables from files: what `unsweep features` writes."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from unsweep.errors import InputError
from unsweep.features.lyon import LYON8_NAMES, PROFILE_NAMES, lyon8, profile_moments
from unsweep.formats.archives import is_bundle
from unsweep.formats.events import EventBeam, read_source
from unsweep.formats.folds import FoldFile, is_fold, read_folds
from unsweep.formats.inputs import Inputs, Paths, find_inputs
from unsweep.formats.runs import open_run
from unsweep.progress import track

logger = logging.getLogger(__name__)

Row = dict[str, Any]

_FEWEST_BINS = 4


@dataclass
class Failures:
    """The inputs that were passed over, each named as soon as it is met."""

    causes: list[str] = field(default_factory=list)

    def add(self, *causes: object) -> None:
        for cause in map(str, causes):
            logger.error("%s", cause)
            self.causes.append(cause)


def _found(paths: Paths, failures: Failures, *wanted: str) -> Inputs:
    found = find_inputs(paths)
    if not any(getattr(found, kind) for kind in wanted):
        cause = f"no {wanted[0]} were found in the files and folders given"
        raise InputError(found.unreadable[0] if found.unreadable else cause)
    failures.add(*found.unreadable)
    return found


def event_beams(paths: Paths, failures: Failures) -> Iterator[EventBeam]:
    """Each beam that can be read, one at a time."""
    for source in track(_found(paths, failures, "events").events, "Beams"):
        try:
            beams = read_source(source)
        except (InputError, OSError) as error:
            failures.add(error)
            continue
        for beam in beams:
            failures.add(*beam.unreadable)
            for problem in beam.header.problems:
                logger.warning("%s: %s", beam.name, problem)
            yield beam


def dpg_rows(
    beams: Iterable[EventBeam],
    centre_mhz: float | None = None,
    bandwidth_mhz: float | None = None,
    describe: Callable[[EventBeam, np.ndarray], list[dict[str, float]]] | None = None,
    **options: Any,
) -> Iterator[Row]:
    """`beam` and DPG_NAMES for every group; `options` are those of `find_pulse_groups`.

    `describe` gives further features, from a beam and its groups' first and last DMs.
    """
    from unsweep.features.dpg import DPG_NAMES, find_pulse_groups

    for given in beams:
        beam = given.with_band(centre_mhz, bandwidth_mhz)
        band = beam.centre_mhz, beam.bandwidth_mhz
        groups = find_pulse_groups(beam.events, beam.dm_grid, *band, **options)
        if None in band:
            logger.warning(
                "%s: the band is unknown, so the slope threshold is %g and FittedWidth is blank; "
                "give --centre-mhz and --bandwidth-mhz",
                *(beam.name, groups.slope),
            )
        if beam.clustered:
            logger.warning("%s: RAPID needs every DM trial's events, not one a pulse", beam.name)
        ranges = groups.curves.dms[groups.trials - [0, 1]]
        more = describe(beam, ranges) if describe and len(groups) else [{}] * len(groups)
        for values, extra in zip(groups.features.tolist(), more, strict=True):
            cells = _cells((*DPG_NAMES, *extra), (*values, *extra.values()), digits=7)
            yield {"beam": beam.name} | cells


def _cells(names: Sequence[str], values: Iterable[float], digits: int = 12) -> Row:
    rounded = (float(f"{value:.{digits}g}") if value == value else None for value in values)
    return dict(zip(names, rounded, strict=True))


def _fold_files(paths: list[Path], failures: Failures) -> Iterator[FoldFile]:
    for path in paths:
        for file in read_folds(path):
            if isinstance(file, InputError):
                failures.add(file)
            else:
                yield file


def lyon8_rows(paths: Paths, failures: Failures, *, ddof: int = 0) -> Iterator[Row]:
    """`file` and LYON8_NAMES for each fold file, and for each fold of a run, as `DIR:RANK`."""
    found = _found(paths, failures, "folds", "runs")
    for file in track(_fold_files(found.folds, failures), "Folds", len(found.folds)):
        values = lyon8(file.fold, file.survey_dm_curve, ddof=ddof)
        yield {"file": file.path} | _cells(LYON8_NAMES, values)
    for folder in found.runs:
        try:
            run = open_run(folder)
            ranks = {tuple(place): rank for rank, place in enumerate(run.ranking, 1)}
            described = {
                ranks[index, number]: lyon8(candidate.fold, ddof=ddof)
                for index, beam in enumerate(run.beams)
                for number, candidate in enumerate(beam.candidates)
                if candidate.fold is not None
            }
        except InputError as error:
            failures.add(error)
            continue
        for rank in sorted(described):
            yield {"file": f"{folder}:{rank}"} | _cells(LYON8_NAMES, described[rank])


def profile_rows(
    paths: Iterable[Path],
    failures: Failures,
    *,
    label: str | None = None,
    ddof: int = 0,
    scale: bool = True,
) -> Iterator[Row]:
    """`file`, PROFILE_NAMES and any `label`, for each profile in tables or in fold files."""
    for path in paths:
        if path.is_dir() or is_fold(path.name) or is_bundle(path.name):
            try:
                folds = _fold_files(_found(path, failures, "folds").folds, failures)
            except InputError:
                failures.add(f"{path}: no folds are there; name tables of profiles one by one")
                continue
            for file in folds:
                values = profile_moments(file.fold.profile, ddof=ddof, scale=scale)
                yield {"file": file.path} | _cells(PROFILE_NAMES, values)
            continue
        try:
            profiles, labels = read_profiles(path, label)
        except (InputError, OSError) as error:
            failures.add(error)
            continue
        for i, values in enumerate(profile_moments(profiles, ddof=ddof, scale=scale).tolist()):
            row = {"file": str(path)} | _cells(PROFILE_NAMES, values)
            yield row if labels is None else row | {"label": labels[i]}


def read_profiles(path: Path, label: str | None = None) -> tuple[np.ndarray, list | None]:
    """A table's profiles, one a row and padded with NaN, and their labels if it has any.

    A single column, or bin numbers and values as in a .bestprof, is one profile.
    """
    from unsweep.features.columns import column_of, is_row_number, named_label
    from unsweep.formats.tables import read_table

    table = read_table(path, ragged=True)
    labelled = named_label(table) if label is None else column_of(table, label)
    columns = [
        i
        for i in range(len(table.names))
        if i != labelled and table.is_numeric(i) and not is_row_number(table, i)
    ]
    if not len(table) or not columns:
        raise InputError("holds no profiles", path)
    profiles = np.column_stack([table.numbers(i) for i in columns])
    if np.isinf(profiles).any():
        row, column = np.argwhere(np.isinf(profiles))[0]
        raise table.error(row, columns[column], "a profile cannot be infinite")

    if len(columns) == 1 or (len(columns) == 2 and (np.diff(profiles[:, 0]) > 0).all()):
        profiles, labelled = profiles[:, -1][None], None
    elif labelled is None and _ends_in_labels(profiles):
        profiles, labelled = profiles[:, :-1], columns[-1]
    if profiles.shape[1] < _FEWEST_BINS:
        raise InputError(f"a profile needs at least {_FEWEST_BINS} bins", path)
    if labelled is None:
        return profiles, None
    return profiles, [
        int(c) if c[1:].isdecimal() and c[0] == "-" else c for c in table.text(labelled)
    ]


def _ends_in_labels(profiles: np.ndarray) -> bool:
    """Whether a column of 0s and 1s follows a power of two of bins."""
    nbins = profiles.shape[1] - 1
    return nbins >= 16 and nbins.bit_count() == 1 and bool(np.isin(profiles[:, -1], (0, 1)).all())
