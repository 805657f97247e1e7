"""Ranking other tools' events and folds."""

import logging
import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from unsweep.candidates import BeamResult
from unsweep.errors import InputError
from unsweep.formats.archives import is_bundle
from unsweep.formats.events import EventSource, read_source
from unsweep.formats.events.headers import companion_of, split_trial
from unsweep.formats.folds import read_folds
from unsweep.formats.inputs import Paths, find_inputs, named_apart
from unsweep.formats.runs import Run
from unsweep.jobs.shared_files import anchored, files_of, read_sky_settings
from unsweep.pipeline.listed_events import rank_events
from unsweep.pipeline.listed_folds import rank_fold
from unsweep.ranking import load_ranker, report_drift
from unsweep.settings import RANKING, Settings
from unsweep.survey import Failure, Task, Workforce, read_list, run_survey

logger = logging.getLogger(__name__)

_LISTS = (".list", ".lst")


def rank(
    paths: Paths,
    output: str | PathLike[str] | None = None,
    *,
    centre_mhz: float | None = None,
    bandwidth_mhz: float | None = None,
    overwrite: bool = False,
    workers: int = 1,
    scheduler: Any = None,
    part: tuple[int, int] | None = None,
    **options: Any,
) -> Run:
    """Rank the single-pulse events and the folds that other tools wrote, as `search` would.

    `paths` are files, tar bundles, folders, or .list files that name them. `centre_mhz` and
    `bandwidth_mhz` give the band of lists of events. `options` are `model`, `catalogue` and `site`;
    the other arguments, the result and the errors are those of `search`.
    """
    settings = anchored(Settings.load(only=RANKING, **options))
    workforce = Workforce(workers, scheduler)
    band = {"centre_mhz": centre_mhz, "bandwidth_mhz": bandwidth_mhz}
    tasks = _tasks(paths)
    if not any(isinstance(task.source, EventSource) for task in tasks):
        for name in (name for name, value in band.items() if value is not None):
            raise InputError(f"--{name.replace('_', '-')} has no effect on folds")
    read_sky_settings(settings)
    record = {name: getattr(settings, name) for name in RANKING} | band
    ranker = load_ranker(settings.model)
    run = run_survey(
        partial(_rank_task, settings, record),
        tasks,
        output,
        record,
        shared_files=files_of(settings),
        workforce=workforce,
        overwrite=overwrite,
        part=part,
    )
    report_drift(run.beams, ranker)
    return run


def _tasks(paths: Paths) -> list[Task]:
    given = map(Path, [paths] if isinstance(paths, str | PathLike) else paths)
    found = find_inputs(
        path.absolute()
        for entry in given
        for path in (read_list(entry) if entry.suffix.lower() in _LISTS else [entry])
    )
    if not found.events and not found.folds:
        cause = "no events or folds were found in the files and folders given"
        raise InputError(found.unreadable[0] if found.unreadable else cause)
    tasks = [_event_task(source) for source in found.events]
    names = named_apart([path.name for path in found.folds], found.folds)
    tasks += [
        Task(name=name, source=path, paths=(str(path),))
        for name, path in zip(names, found.folds, strict=True)
    ]
    for cause in found.unreadable:
        path = cause.partition(": ")[0]
        tasks.append(Task(name=path, source=Failure(path, cause), paths=(path,)))
    return tasks


def _event_task(source: EventSource) -> Task:
    first = Path(source.paths[0])
    companion = companion_of(first)
    # A beam stays the same beam when a lower DM trial is added to its files.
    stem = split_trial(first.name)[0] if any(source.trial_dms) else first.name
    return Task(
        name=source.name,
        source=source,
        paths=source.paths + ((str(companion),) if companion else ()),
        identity=f"events {os.path.realpath(first.parent)}/{stem}",
    )


def _rank_task(
    settings: Settings, record: dict[str, Any], task: Task
) -> Iterator[BeamResult | Failure]:
    shared = read_sky_settings(settings), settings.site, load_ranker(settings.model)
    if isinstance(task.source, Failure):
        yield task.source
    elif isinstance(task.source, EventSource):
        for beam in read_source(task.source):
            yield from (_failure(cause, task) for cause in beam.unreadable)
            result = rank_events(
                beam.with_band(record["centre_mhz"], record["bandwidth_mhz"]), *shared
            )
            for problem in result.header.problems if result.header else ():
                logger.warning("%s: %s", beam.name, problem)
            yield replace(result, settings=record)
    else:
        for file in read_folds(task.source):
            try:
                if isinstance(file, InputError):
                    raise file
                name = f"{task.name}:{file.name}" if is_bundle(task.name) else task.name
                yield replace(rank_fold(file, *shared), name=name, settings=record)
            except InputError as error:
                yield _failure(str(error), task)


def _failure(cause: str, task: Task) -> Failure:
    """For one of a task's files, whose path starts the cause."""
    name = Path(cause.partition(": ")[0]).name
    return Failure(task.name if task.name.endswith(name) else f"{task.name}:{name}", cause)
