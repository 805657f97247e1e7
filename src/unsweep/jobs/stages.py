"""The stages that people want alone: cleaning, dedispersing and folding."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from unsweep.candidates import BeamResult, MaskSummary, Search
from unsweep.dedispersion import Dedisperser, plan_at
from unsweep.errors import InputError
from unsweep.files import atomic_path
from unsweep.folding import Guess, measure_folds
from unsweep.formats.presto import write_inf
from unsweep.formats.runs import Run
from unsweep.jobs.searching import beam_tasks
from unsweep.jobs.shared_files import files_of, read_sky_settings
from unsweep.pipeline.beam import placed_on_sky, search_space
from unsweep.pipeline.budget import share_out
from unsweep.pipeline.detection import plan_for
from unsweep.pipeline.preparation import Source, open_source, paths_of, prepare, user_mask
from unsweep.pipeline.sections import sections_of
from unsweep.pipeline.stitching import clean_whole
from unsweep.ranking import described, rescore
from unsweep.settings import CLEANING, PLANNING, RESOURCES, SKY, Settings
from unsweep.sifting import periodic_candidate
from unsweep.survey import Task, run_survey
from unsweep.threads import Workers


def clean(files: Source, **options: Any) -> tuple[Dedisperser, MaskSummary]:
    """Clean one observation; return the data, ready for `.series(dm)`, and what was removed.

    `options` are the cleaning and resource fields of `Settings`, and `dm_max`: a long observation
    is cleaned in sections that overlap by that DM's sweep. Closing the data, as a `with` block
    does, frees its memory and scratch disk.
    """
    settings = Settings.load(only=("dm_max", *CLEANING, *RESOURCES), **options)
    return clean_whole(open_source(files, settings), settings)


def dedisperse(
    files: Source,
    output: str | PathLike[str],
    dms: Sequence[float] = (),
    *,
    downsample: int = 1,
    overwrite: bool = False,
    **options: Any,
) -> list[Path]:
    """Write cleaned, dedispersed series as .dat and .inf files to the folder `output`.

    The series are at `dms`, `downsample` times coarser than the data, or else at every trial of
    the search's plan. They have unit white noise and refer to the highest channel. `options` are
    the planning, cleaning and resource fields of `Settings`. Returns the .dat files.
    """
    settings = Settings.load(only=PLANNING * (not len(dms)) + CLEANING + RESOURCES, **options)
    if settings.zap_list:
        raise InputError("--zap-list has no effect on dedispersed series")
    if downsample not in [1 << n for n in range(11 if len(dms) else 1)]:
        raise InputError("--downsample needs --dm, and must be a power of two up to 1024")
    if not all(0 <= dm < 1e6 for dm in dms):
        raise InputError("--dm must lie between 0 and a million")
    observation = open_source(files, settings)
    header = observation.header
    if header.nchans == 1:
        raise InputError("is dedispersed already", header.name)
    sections = sections_of(observation, replace(settings, dm_max=max(dms, default=settings.dm_max)))
    each = sections[0].header
    plan = plan_at(each, dms, downsample) if len(dms) else plan_for(each, settings)
    digits = next(n for n in range(2, 17) if len({f"{dm:.{n}f}" for dm in plan.dms}) == len(plan))
    paths = [Path(output, f"{Path(header.name).stem}_DM{dm:.{digits}f}.dat") for dm in plan.dms]
    for path in () if overwrite else paths:
        if path.exists() or path.with_suffix(".inf").exists():
            raise InputError("exists already; choose another folder, or give --overwrite", path)

    user, budget = user_mask(header, settings), share_out(each, settings)
    stops = [section.start for section in sections[1:]] + [header.nsamples]
    with ExitStack() as stack, Workers(budget.threads) as workers:
        drafts = [stack.enter_context(atomic_path(path)) for path in paths]
        for section, stop in zip(sections, stops, strict=True):
            with prepare(section, user, settings, budget, workers)[0] as data:
                for trial in (trial for batch in data.batches(plan, workers) for trial in batch):
                    count = (stop - section.start) // plan.decimations[trial.index]
                    with drafts[trial.index].open("ab") as file:
                        file.write(trial.series()[:count].data)
        for path, dm, factor in zip(paths, plan.dms, plan.decimations.tolist(), strict=True):
            series = replace(
                header,
                series_dm=float(dm),
                tsamp_s=header.tsamp_s * factor,
                nsamples=header.nsamples // factor,
                gaps=(),
            )
            write_inf(path, series)
    return paths


def fold(
    files: Source,
    period_s: float,
    dm: float | None = None,
    accel_m_s2: float = 0.0,
    output: str | PathLike[str] | None = None,
    *,
    refine: bool = False,
    overwrite: bool = False,
    **options: Any,
) -> Run:
    """Fold one observation at a topocentric period at mid-observation, as `search` reports it.

    `refine` looks for a better period, DM and acceleration, within about three pulse widths of
    smearing. The result has one candidate, scored as if a search had found it. `options` are the
    cleaning, sky and resource fields of `Settings`.
    """
    settings = Settings.load(only=CLEANING + SKY + RESOURCES, **options)
    catalogue = read_sky_settings(settings)
    observation = open_source(files, settings)
    header = observation.header
    if header.nchans == 1:
        if dm is not None and abs(dm - (header.series_dm or 0)) > 0.01:
            raise InputError(f"is dedispersed at DM {header.series_dm or 0:g}", header.name)
        dm = header.series_dm or 0.0
    if dm is None or not 0 <= dm < 1e6:
        raise InputError("needs a --dm between 0 and a million", header.name)
    shortest_s, longest_s = 2 * header.tsamp_s, header.duration_s / 2
    if not shortest_s <= period_s <= longest_s:
        raise InputError(f"takes a --period from {shortest_s:g} to {longest_s:g} s", header.name)
    if not abs(accel_m_s2) <= 1e5:
        raise InputError("--accel must lie between -100000 and 100000")
    record = settings.record() | {"period": period_s, "dm": dm, "accel": accel_m_s2}
    record["refine"] = refine
    first = Guess(period_s, dm, accel_m_s2)

    def work(_task: Task) -> Iterator[BeamResult]:
        data, mask = clean_whole(observation, replace(settings, dm_max=dm))
        with data:
            # The first fold, as fine as any, finds the width that sets the second one's resolution.
            guess = first
            for refining in (False, refine):
                (found,) = measure_folds(
                    data,
                    [guess],
                    refine=refining,
                    find_fundamental=False,
                    birdies_hz=mask.birdies_hz,
                )
                guess = replace(guess, width_s=found.width_s)
        space = search_space(header, plan_for(header, settings), settings)
        candidates = rescore([described(periodic_candidate(found, Search(0), space))])
        yield BeamResult(
            name=header.name,
            paths=tuple(str(path.absolute()) for path in paths_of(files)),
            header=header,
            candidates=placed_on_sky(candidates, header, files, settings, catalogue),
            mask=mask,
            settings=record,
        )

    tasks = beam_tasks(files, join=True)
    return run_survey(
        work, tasks, output, record, shared_files=files_of(settings), overwrite=overwrite
    )
