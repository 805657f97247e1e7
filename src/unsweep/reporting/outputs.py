"""The files that sum up a run."""

import logging
from pathlib import Path

from unsweep.files import atomic_path
from unsweep.formats.runs import REPORT, Run, finish_run, mark_unfinished
from unsweep.reporting.report import render_report

logger = logging.getLogger(__name__)


def write_outputs(run: Run, folder: str | Path) -> None:
    """Write report.html, and then candidates.csv, which marks the run as finished.

    The beams themselves are kept by `write_beam`. If the report cannot be made, that is logged
    and the table is still written.
    """
    folder = Path(folder)
    mark_unfinished(folder)
    try:
        page = render_report(run, folder.resolve().name)
        with atomic_path(folder / REPORT) as path:
            path.write_text(page, "utf-8", "backslashreplace")
    except Exception as error:
        logger.warning("%s was not written: %s: %s", folder / REPORT, type(error).__name__, error)
    finish_run(run, folder)
