"""Searching one or more beams."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from unsweep.candidates import BeamResult
from unsweep.errors import InputError
from unsweep.formats.inputs import named_apart
from unsweep.formats.runs import Run
from unsweep.gpu import require_cuda
from unsweep.jobs.shared_files import anchored, files_of, read_sky_settings
from unsweep.observation import Observation
from unsweep.pipeline.beam import search_beam
from unsweep.pipeline.preparation import Source, paths_of
from unsweep.ranking import load_ranker, report_drift
from unsweep.settings import Settings
from unsweep.survey import Task, Workforce, read_list, run_survey

_DATA = (".fil", ".fits", ".sf", ".tim", ".dat")
_LISTS = (".txt", ".list", ".lst")


def search(
    files: Source,
    output: str | PathLike[str] | None = None,
    *,
    join: bool = False,
    config: str | PathLike[str] | None = None,
    overwrite: bool = False,
    workers: int = 1,
    scheduler: Any = None,
    part: tuple[int, int] | None = None,
    **options: Any,
) -> Run:
    """Search telescope files for pulsars and bursts; `.candidates` of the result is the table.

    `files` are data files, folders of them, or .txt lists of them. Each is a beam, unless `join`
    makes them one observation; an open `Observation` works too. With `output`, the results and
    the report are written to that folder: beams finished there are skipped, unless
    `overwrite` replaces the run. `options` are the fields of `Settings`, and overrule those in
    the TOML file `config`.

    Beams run in `workers` local processes, or on a Dask `scheduler`: address, Cluster or Client.
    `part` (i, n) searches every n-th beam from the i-th, for job arrays that share a folder.

    Raises InputError for a mistake in the options, or in the only beam. Among several beams, a
    bad one is listed in the result's `failed` and the rest go on.
    """
    settings = anchored(Settings.load(config, **options))
    workforce = Workforce(workers, scheduler)
    tasks = beam_tasks(files, join)
    read_sky_settings(settings)
    ranker = load_ranker(settings.model)
    if settings.device == "cuda" and scheduler is None:
        require_cuda()
    settings = replace(settings, threads=settings.threads or workforce.threads_each(len(tasks)))
    run = run_survey(
        partial(_search_task, settings),
        tasks,
        output,
        settings.record(),
        shared_files=files_of(settings),
        workforce=workforce,
        overwrite=overwrite,
        part=part,
    )
    report_drift(run.beams, ranker)
    return run


def _search_task(settings: Settings, task: Task) -> Iterator[BeamResult]:
    yield replace(search_beam(task.source, settings, read_sky_settings(settings)), name=task.name)


def beam_tasks(files: Source, join: bool = False) -> list[Task]:
    """Each beam, named by its file and as many of its folders as it takes to tell it apart."""
    if isinstance(files, Observation):
        return [Task(name=files.header.name, source=files, identity=files.header.name)]
    found = (path.absolute() for given in paths_of(files) for path in _data_files(given))
    paths = list({os.path.realpath(path): path for path in reversed([*found])}.values())[::-1]
    if not paths:
        raise InputError("no file was given")
    if join:
        watched = tuple(file for path in paths for file in _files_read(path))
        identity = "\n".join(map(os.path.realpath, paths))
        return [Task(name=paths[0].name, source=paths, paths=watched, identity=identity)]
    return [
        Task(name=name, source=str(path), paths=_files_read(path))
        for name, path in zip(named_apart([p.name for p in paths], paths), paths, strict=True)
    ]


def _files_read(path: Path) -> tuple[str, ...]:
    pair = {".dat": ".inf", ".inf": ".dat"}.get(path.suffix.lower())
    return (str(path), str(path.with_suffix(pair))) if pair else (str(path),)


def _data_files(path: Path, listed: bool = False) -> list[Path]:
    if path.suffix.lower() in _LISTS and path.is_file() and not listed:
        return [file for entry in read_list(path) for file in _data_files(entry, True)]
    if not path.is_dir():
        return [path]
    found, seen = [], set()
    for root, folders, names in os.walk(path, onerror=_raise, followlinks=True):
        if (real := os.path.realpath(root)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        found += [Path(root, n) for n in sorted(names) if n.lower().endswith(_DATA) and n[0] != "."]
    if not found:
        raise InputError(f"holds no {', '.join(_DATA[:-1])} or {_DATA[-1]} files", path)
    return found


def _raise(error: OSError) -> None:
    raise error
