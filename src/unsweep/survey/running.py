"""Running a job over many beams into one folder, from wherever it last stopped."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from unsweep.candidates import BeamResult
from unsweep.errors import InputError
from unsweep.formats.runs import (
    ListedBeams,
    Run,
    beam_folder,
    digest_of,
    layout,
    open_run,
    read_digest,
)
from unsweep.reporting import write_outputs
from unsweep.survey.comparison import compare_beams
from unsweep.survey.execution import Job, Result, Workforce
from unsweep.survey.folder import deciding, refuse_another_run, replacing, tidy
from unsweep.survey.receipts import Ledger, Receipt, Work
from unsweep.survey.tasks import Failure, Task, file_states, short_hash
from unsweep.version import __version__

logger = logging.getLogger(__name__)

_ALONE = Workforce()
_PROGRESS_S = 5.0
_MOST_SUMMARIES = 5


def run_survey(
    work: Work,
    tasks: Sequence[Task],
    output: str | PathLike[str] | None,
    settings: dict[str, Any],
    *,
    shared_files: Sequence[str] = (),
    workforce: Workforce = _ALONE,
    overwrite: bool = False,
    part: tuple[int, int] | None = None,
) -> Run:
    """Do `work` on each task, compare the beams, and write the table and report to `output`.

    `work(task)` yields beams and Failures; on other processes it must pickle. Tasks that the
    folder holds already are skipped, unless their files or the `shared_files` have changed.
    Results of other `settings` are refused, or with `overwrite` replaced; those of other tasks
    stay in the table, or with `overwrite` go, as does all of a finished run. `part` (i, n) does
    every n-th task from the i-th, and leaves the table to whichever part ends last.

    A failure is listed in the result's `failed`, or raised as InputError if nothing else was asked.
    """
    if output is None:
        if overwrite or part:
            idle = "overwrite" if overwrite else "part"
            raise InputError(f"{idle} has no effect without an output folder")
        return _in_memory(work, tasks, workforce)
    if part and (overwrite or not 1 <= part[0] <= part[1]):
        raise InputError("--part I/N needs I from 1 to N, and cannot go with --overwrite")
    folder = Path(output).absolute()
    if folder.exists() and not folder.is_dir():
        raise InputError("is a file, and the output must be a folder", output)
    if str(folder.resolve() / layout.BIRDIES) in shared_files:
        raise InputError("would be rewritten by this run; give a copy", folder / layout.BIRDIES)
    ledger = Ledger(
        folder, short_hash(deciding(settings)), [__version__, file_states(shared_files)]
    )

    earlier = {receipt.key: receipt for receipt in ledger.receipts()}
    if not overwrite:
        refuse_another_run(ledger, list(earlier.values()), settings)
    elif (folder / layout.TABLE).exists():
        earlier = {}  # A finished run is done afresh, but an interrupted one is resumed.
    mine = tasks[part[0] - 1 :: part[1]] if part else tasks
    current = {t.key: earlier[t.key] for t in mine if ledger.is_current(t, earlier.get(t.key))}
    todo = [task for task in mine if task.key not in current or current[task.key].failed]
    if len(todo) < len(mine) or any(task.key in earlier for task in todo):
        again = sum(task.key in earlier for task in todo)
        done = len(mine) - len(todo)
        logger.info("Resuming: %d done already, %d failed or changed since", done, again)
    del earlier

    with replacing(ledger, list(current.values())) if overwrite else nullcontext():
        for name in (layout.TASKS, layout.BEAMS):
            (folder / name).mkdir(parents=True, exist_ok=True)
        tidy(folder)
        plan = ledger.announce(tasks)
        failed = _perform(ledger, work, todo, workforce, alone=len(tasks) == 1)
        receipts = [receipt for task in tasks if (receipt := ledger.read(task.key))]
        if part and len(receipts) < sum(not task.is_absent for task in tasks):
            logger.info("Other parts are unfinished; the last to end writes the table")
            return replace(_summed_up(ledger, [ledger.read(t.key) for t in mine]), failed=failed)
        plan.unlink(missing_ok=True)
        if failed and not any(r.beams for r in receipts) and (overwrite or len(tasks) == 1):
            raise InputError(next(iter(failed.values())))
    return replace(_finish(ledger, settings, failed, len(tasks)), failed=failed)


def _finished(
    job: Job[Result], tasks: Sequence[Task], workforce: Workforce, alone: bool
) -> Iterator[tuple[Task, Result | Failure]]:
    last = time.monotonic()
    for count, outcome in enumerate(workforce.map(job, tasks, forgiving=not alone), 1):
        yield outcome
        if time.monotonic() - last > _PROGRESS_S and count < len(tasks):
            last = time.monotonic()
            logger.info("Finished %d of %d", count, len(tasks))


def _perform(
    ledger: Ledger, work: Work, tasks: Sequence[Task], workforce: Workforce, alone: bool
) -> dict[str, str]:
    failed: dict[str, str] = {}
    for task, receipt in _finished(partial(ledger.perform, work), tasks, workforce, alone):
        if isinstance(receipt, Failure):
            receipt = replace(ledger.blank(task), failed={receipt.name: receipt.cause})
            earlier = ledger.read(task.key)
            # A mistyped name is not remembered, and a failed retry keeps what it had.
            if not task.is_absent and not (
                earlier and earlier.beams and ledger.is_current(task, earlier)
            ):
                with suppress(OSError):  # The disk may be full.
                    ledger.write(receipt)
        failed |= receipt.failed
        for cause in receipt.failed.values() if receipt.beams or not alone else ():
            logger.error("Failed: %s", cause)
    return failed


def _summed_up(ledger: Ledger, receipts: Sequence[Receipt | None]) -> Run:
    found = sorted(filter(None, receipts), key=lambda receipt: receipt.name)
    names = (name for receipt in found for name in receipt.beams)
    listings, birdies_hz = compare_beams(read_digest(beam_folder(ledger.folder, n)) for n in names)
    failed = {name: cause for receipt in found for name, cause in receipt.failed.items()}
    return Run(ListedBeams(listings, ledger.folder), failed, birdies_hz)


def _finish(ledger: Ledger, settings: dict[str, Any], failed: dict[str, str], given: int) -> Run:
    """Sum up the whole folder, and again if another command has added to it meanwhile."""
    receipts = list(ledger.receipts())
    for _ in range(_MOST_SUMMARIES):
        if any(receipt.beams and receipt.settings != ledger.settings for receipt in receipts):
            refuse_another_run(ledger, receipts, settings)
        ours = [receipt for receipt in receipts if receipt.settings == ledger.settings]
        run = _summed_up(ledger, ours)
        run = replace(run, failed=run.failed | failed)
        try:
            write_outputs(run, ledger.folder)
        except OSError as error:
            cause = f"{error.strerror}; the beams are kept, so rerun this to write the table"
            raise InputError(cause, ledger.folder) from None
        if receipts == (receipts := list(ledger.receipts())):
            if len(ours) > given:
                logger.info("The table also has %d other inputs of this folder", len(ours) - given)
            return run
    layout.mark_unfinished(ledger.folder)
    logger.warning("Other jobs are still adding beams; rerun this after them for the table")
    return open_run(ledger.folder)


def _results(work: Work, task: Task) -> list[BeamResult | Failure]:
    return list(work(task))


def _in_memory(work: Work, tasks: Sequence[Task], workforce: Workforce) -> Run:
    finished = _finished(partial(_results, work), tasks, workforce, alone=len(tasks) == 1)
    found = {id(task): [got] if isinstance(got, Failure) else got for task, got in finished}
    items = [item for task in tasks for item in found[id(task)]]
    beams = [item for item in items if isinstance(item, BeamResult)]
    failed = dict(item for item in items if isinstance(item, Failure))
    if failed and not beams and len(tasks) == 1:
        raise InputError(next(iter(failed.values())))
    for cause in failed.values():
        logger.error("Failed: %s", cause)
    listings, birdies_hz = compare_beams(map(digest_of, beams))
    return Run(ListedBeams(listings, beams), failed, birdies_hz)
