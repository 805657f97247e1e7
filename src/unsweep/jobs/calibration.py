"""Measuring a search's completeness on the user's own beams, and training a ranker on them."""

import logging
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from unsweep.errors import InputError
from unsweep.jobs.searching import beam_tasks
from unsweep.jobs.shared_files import anchored, read_sky_settings
from unsweep.pipeline.calibration import BeamCalibration, calibrate_beam
from unsweep.pipeline.calibration_curves import Completeness, fit_completeness
from unsweep.pipeline.calibration_population import Population, shares_of
from unsweep.pipeline.calibration_tracing import FOUND_SCORE, STAGES, Injection
from unsweep.pipeline.preparation import Source, open_source, user_mask
from unsweep.ranking import Ranker, fit_ranker, load_ranker
from unsweep.reporting import calibration as files
from unsweep.settings import Settings
from unsweep.survey import Failure, Task, Workforce

logger = logging.getLogger(__name__)

_FEWEST_A_BEAM = 10
# Injections are tamer than the sky, so they may move the ranker less than labels do.
_FREEDOM = 0.2
_NAMES = {"periodic": "Pulsars", "burst": "Bursts"}


@dataclass(frozen=True, kw_only=True, eq=False)
class Calibration:
    """What `calibrate` found."""

    injections: list[Injection]
    completeness: dict[str, Completeness]  # for "periodic" and "burst", if injected
    ranker: Ranker
    false_alarms: int | None  # rows of score 0.5 or more in the reversed beams; None for series

    def summary(self) -> str:
        """The limits and the losses, in words."""
        lines = []
        for kind, curve in self.completeness.items():
            own = [item for item in self.injections if item.kind == kind]
            lines.append(f"{_NAMES[kind]}: {sum(i.found for i in own)} of {len(own)} found")
            lines += [f"  {share:.0%} complete {_limit(curve, share)}" for share in (0.5, 0.9)]
            losses = Counter(item.lost_at for item in own)
            lines += [f"  {losses[s]:4} lost at {s}: {STAGES[s]}" for s in STAGES if losses[s]]
        if self.false_alarms is not None:
            lines.append(f"False rows of score 0.5 or more, run backwards: {self.false_alarms}")
        return "\n".join(lines)


def _limit(curve: Completeness, share: float) -> str:
    if (limit := curve.limit(share)) is None:
        below = curve.share[0] > share
        return f"below S/N {curve.snr[0]:g}" if below else f"at no S/N up to {curve.snr[-1]:g}"
    low, high = ("?" if end is None else f"{end:.1f}" for end in curve.limit_interval(share))
    return f"at S/N {limit:.1f} ({low} to {high})"


def calibrate(
    beams: Source,
    output: str | PathLike[str] | None = None,
    *,
    injections: int = 200,
    snr_range: tuple[float, float] = (4.0, 20.0),
    seed: int = 0,
    join: bool = False,
    config: str | PathLike[str] | None = None,
    overwrite: bool = False,
    workers: int = 1,
    **options: Any,
) -> Calibration:
    """Inject pulsars and bursts into `beams`, search them, and say what was found and lost.

    `beams`, `join`, `config`, `workers` and `options` are those of `search`; the files are not
    changed. Ideal S/Ns are log-uniform over `snr_range`. With `output`, the tables, a figure and
    the trained ranker are written to that folder.
    """
    settings = anchored(Settings.load(config, **options))
    if not 20 <= injections <= 100_000:
        raise InputError("--injections must lie between 20 and 100000")
    if not 1 <= snr_range[0] < snr_range[1] <= 1000:
        raise InputError("--snr-range must rise, and lie between 1 and 1000")
    if seed < 0:
        raise InputError("--seed cannot be negative")
    if output is not None:
        files.check_folder(Path(output), overwrite)
    elif overwrite:
        raise InputError("overwrite has no effect without an output folder")
    read_sky_settings(settings)
    workforce, start = Workforce(workers), load_ranker(settings.model)

    tasks = beam_tasks(beams, join)
    count = min(len(tasks), injections // _FEWEST_A_BEAM)
    tasks = [tasks[index * len(tasks) // count] for index in range(count)]
    rng, planned, reversible = np.random.default_rng(seed), [], False
    for task, share in zip(tasks, shares_of(injections, count), strict=True):
        # Every beam is opened first, so that a bad one shows before the long work.
        observation = open_source(task.source, settings)
        user_mask(observation.header, settings)
        reversible |= observation.header.nchans > 1
        batches = Population(observation, settings).batches(share, snr_range, rng)
        planned.append(replace(task, source=(task.source, batches)))

    settings = replace(settings, threads=settings.threads or workforce.threads_each(count))
    finished = {}
    job = partial(_calibrate_task, settings, seed)
    for task, result in workforce.map(job, planned, forgiving=False):
        if isinstance(result, Failure):
            raise InputError(result.cause)
        finished[task.name] = result
    results = [finished[task.name] for task in planned]

    outcomes = [item for result in results for item in result.injections]
    real, false = ([c for r in results for c in getattr(r, side)] for side in ("real", "false"))
    labels = [True] * len(real) + [False] * len(false)
    calibration = Calibration(
        injections=outcomes,
        completeness={
            kind: fit_completeness([i.snr for i in own], [i.found for i in own], snr_range)
            for kind in _NAMES
            if (own := [item for item in outcomes if item.kind == kind])
        },
        ranker=fit_ranker(real + false, labels, start, local=False, freedom=_FREEDOM),
        false_alarms=sum(c.score >= FOUND_SCORE for c in false) if reversible else None,
    )
    if output is not None:
        calibration.ranker.save(Path(output, files.RANKER))
        files.write_calibration(
            Path(output), outcomes, calibration.completeness, calibration.summary()
        )
    return calibration


def _calibrate_task(settings: Settings, seed: int, task: Task) -> BeamCalibration:
    source, batches = task.source
    logger.info("%s: injecting %d sources", task.name, sum(map(len, batches)))
    observation, catalogue = open_source(source, settings), read_sky_settings(settings)
    return calibrate_beam(task.name, observation, batches, settings, catalogue, seed)
