"""What a search would do and cost, without doing it."""

from os import PathLike
from typing import Any

import numpy as np

from unsweep.dedispersion import Plan
from unsweep.dedispersion.cube import level_bytes
from unsweep.jobs.searching import beam_tasks
from unsweep.jobs.shared_files import read_sky_settings
from unsweep.observation import Header
from unsweep.pipeline.budget import PROGRAM_BYTES, share_out
from unsweep.pipeline.coverage import describe_coverage
from unsweep.pipeline.detection import periodic_settings, plan_for
from unsweep.pipeline.preparation import Source, open_source, user_mask
from unsweep.pipeline.sections import sections_of
from unsweep.ranking import load_ranker
from unsweep.searches.acceleration import trial_accelerations
from unsweep.settings import Settings

# Nanoseconds on one core of an AMD Zen 5, for each sample that the stage handles.
_CLEAN_NS, _SCRATCH_NS, _DEDISPERSE_NS = 1.5, 7.0, 0.095
_BOXCAR_NS, _FOURIER_NS, _FFA_NS, _FOLD_NS = 0.6, 3.6, 0.75, 0.016
_START_S = 1.0


def describe_search(
    files: Source, *, join: bool = False, config: str | PathLike[str] | None = None, **options: Any
) -> str:
    """The DM plan, coverage, time and memory of `search` with the same arguments, as text."""
    settings = Settings.load(config, **options)
    read_sky_settings(settings)
    load_ranker(settings.model)
    return "\n\n".join(_describe_beam(t.name, t.source, settings) for t in beam_tasks(files, join))


def _describe_beam(name: str, source: Source, settings: Settings) -> str:
    observation = open_source(source, settings)
    user_mask(observation.header, settings)
    sections = sections_of(observation, settings)
    header = sections[0].header
    plan, budget = plan_for(header, settings), share_out(header, settings)

    lines = [name, f"  {'DM from':>10} {'to':>10} {'step':>8} {'trials':>7} {'sampling':>11}"]
    for segment in plan.segments():
        dms, tsamp_s = plan.dms[segment], plan.decimations[segment.start] * header.tsamp_s
        step = np.ptp(dms) / max(len(dms) - 1, 1)
        lines.append(
            f"  {dms[0]:10.2f} {dms[-1]:10.2f} {step:8.3g} {len(dms):7} {tsamp_s * 1e3:8.4g} ms"
        )

    sizes = np.cumsum(level_bytes(header)[::-1]) * (header.nchans > 1)
    held = int(sizes[sizes <= budget.cube_bytes].max(initial=0))
    each_s = _cpu_seconds(header, plan, settings) + _SCRATCH_NS * (sizes[-1] - held) / 1e9
    seconds = _START_S + len(sections) * each_s
    facts = describe_coverage(header, plan, settings, len(sections)) | {
        "Time": f"roughly {seconds:,.0f} s on one fast core; threads to share it: {budget.threads}",
        "Memory": f"up to {(PROGRAM_BYTES + budget.working_bytes + held) / 2**30:.2f} GiB",
        "Scratch disk": f"{(sizes[-1] - held) / 2**30:.2f} GiB",
    }
    return "\n".join([*lines, *(f"  {key}: {text}" for key, text in facts.items())])


def _cpu_seconds(header: Header, plan: Plan, settings: Settings) -> float:
    periodic = periodic_settings(settings, np.empty((0, 2)))
    lengths = header.nsamples / plan.decimations
    cells = header.nsamples * header.nchans
    nanoseconds = _CLEAN_NS * cells + _DEDISPERSE_NS * header.nchans**0.5 * lengths.sum()
    nanoseconds += _BOXCAR_NS * lengths.sum() * ("pulse" in settings.searches)
    if periodic.fft or periodic.ffa:
        transforms = [
            1 + len(trial_accelerations(settings.accel_max, header.duration_s, tsamp_s, width_s))
            for tsamp_s, width_s in zip(
                plan.decimations * header.tsamp_s, plan.widths_s, strict=True
            )
        ]
        nanoseconds += _FOURIER_NS * lengths @ transforms + _FOLD_NS * cells * settings.folds
    counts = periodic.ffa_octaves(plan.dms, header.sweep_s_per_dm, header.duration_s).sum(axis=0)
    for count, (step_s, low_s, high_s) in zip(
        counts, periodic.ffa_ranges(header.duration_s), strict=True
    ):
        step_s = max(step_s, header.tsamp_s)
        nanoseconds += _FFA_NS * count * (high_s - low_s) * header.duration_s / step_s**2
    return float(nanoseconds) / 1e9
