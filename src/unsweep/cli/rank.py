from pathlib import Path
from typing import Any

import click

from unsweep.cli import _shared
from unsweep.settings import RANKING


@click.command("rank")
@click.argument("paths", nargs=-1, type=_shared.PATH)
@click.option(
    "-o", "--output", required=True, type=_shared.PATH, help="The folder for the results."
)
@_shared.centre_option
@_shared.bandwidth_option
@_shared.survey_options
@_shared.settings_options(RANKING)
def command(paths: tuple[Path, ...], output: Path, listing: Path | None, **options: Any) -> None:
    """Rank other tools' single-pulse events and folds.

    PATHS are .singlepulse, .cand, .cands, .spccl, .csv, .parquet, .pfd or .phcx files, or tar
    bundles or folders of them. The output folder gets candidates.csv and report.html.
    """
    from unsweep.jobs.ranking import rank

    run = rank(_shared.listed(paths, listing), output, **_shared.given(options))
    _shared.conclude(run, output)
