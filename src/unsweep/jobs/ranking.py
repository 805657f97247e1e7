"""Ranking other tools' events and folds."""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any

from unsweep.candidates import BeamResult
from unsweep.errors import InputError
from unsweep.formats.events import read_source
from unsweep.formats.folds import read_folds
from unsweep.formats.inputs import Paths, find_inputs
from unsweep.formats.runs import Run
from unsweep.jobs.folder import OutputFolder
from unsweep.jobs.searching import read_sky_settings
from unsweep.pipeline.listed_events import rank_events
from unsweep.pipeline.listed_folds import rank_fold
from unsweep.settings import SKY, Settings


def rank(
    paths: Paths,
    output: str | PathLike[str] | None = None,
    *,
    centre_mhz: float | None = None,
    bandwidth_mhz: float | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Run:
    """Rank the events and folds in other tools' files, or folders of them, as `search` would."""
    settings = Settings.load(only=SKY, **options)
    sky = read_sky_settings(settings), settings.site
    found = find_inputs(paths)
    failed = {cause: cause for cause in found.unreadable}

    def results() -> Iterator[BeamResult]:
        for source in found.events:
            try:
                for beam in read_source(source):
                    yield rank_events(beam.with_band(centre_mhz, bandwidth_mhz), *sky)
            except (InputError, OSError) as error:
                failed[source.name] = str(error)
        for path in found.folds:
            for file in read_folds(path):
                if isinstance(file, InputError):
                    failed[path.name] = str(file)
                else:
                    yield rank_fold(file, *sky)

    beams = list(results())
    if output is None:
        return Run(beams, failed)
    folder = OutputFolder(Path(output), {}, {}, overwrite)
    for beam in beams:
        folder.keep(beam)
    return folder.finish([beam.name for beam in beams], failed)
