"""Searching one or more beams."""

import logging
from collections import Counter
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from unsweep import sky
from unsweep.candidates import BeamResult
from unsweep.errors import InputError
from unsweep.formats.runs import Run
from unsweep.jobs.folder import OutputFolder
from unsweep.observation import Observation
from unsweep.pipeline.beam import search_beam
from unsweep.pipeline.preparation import Source, paths_of
from unsweep.settings import Settings

logger = logging.getLogger(__name__)


def search(
    files: Source,
    output: str | PathLike[str] | None = None,
    *,
    join: bool = False,
    config: str | PathLike[str] | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Run:
    """Search telescope files for pulsars and bursts; `.candidates` of the result is the table.

    Each file is a beam, unless `join` makes them one observation; an open `Observation` works
    too. With `output`, the results and the report are written to that folder, and `overwrite`
    lets them replace another run. `options` are the fields of `Settings`, and overrule those in
    the TOML file `config`.

    Raises InputError for a mistake in the options, or in the only beam. Among several beams, a
    bad one is listed in the result's `failed` and the rest go on.
    """
    settings = Settings.load(config, **options)
    if overwrite and output is None:
        raise InputError("overwrite has no effect without an output folder")
    beams = name_beams(files, join)
    catalogue = read_sky_settings(settings)
    folder = None
    if output is not None:
        inputs = {name: paths_of(source) for name, source in beams.items()}
        folder = OutputFolder(Path(output), inputs, settings.record(), overwrite)

    results: list[BeamResult] = []
    failed = {}
    for name, source in beams.items():
        try:
            result = replace(search_beam(source, settings, catalogue), name=name)
        except Exception as error:
            if len(beams) == 1:
                raise
            known = isinstance(error, InputError | OSError)
            failed[name] = str(error) if known else f"{name}: {type(error).__name__}: {error}"
            logger.error("Failed: %s", failed[name])
            continue
        if folder:
            folder.keep(result)
        else:
            results.append(result)
    if folder:
        return folder.finish([name for name in beams if name not in failed], failed)
    return Run(results, failed)


def read_sky_settings(settings: Settings) -> sky.Catalogue | None:
    """Check the site and read the catalogue, so that a mistake shows before the long work."""
    if settings.site:
        sky.check_site(settings.site)
    return sky.read_catalogue(settings.catalogue) if settings.catalogue else None


def name_beams(files: Source, join: bool = False) -> dict[str, Source]:
    """Each beam by its file's name, with as many of its folders as it takes to tell it apart."""
    if isinstance(files, Observation):
        return {files.header.name: files}
    paths = list({path.absolute(): path for path in paths_of(files)}.values())
    if not paths:
        raise InputError("no file was given")
    if join:
        return {paths[0].name: paths}
    names = [path.name for path in paths]
    depth = 1
    while shared := {name for name, count in Counter(names).items() if count > 1}:
        depth += 1
        names = [
            Path(*path.absolute().parts[-depth:]).as_posix() if name in shared else name
            for path, name in zip(paths, names, strict=True)
        ]
    return dict(zip(names, paths, strict=True))
