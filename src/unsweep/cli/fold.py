from pathlib import Path
from typing import Any

import click

from unsweep.cli import _shared
from unsweep.settings import CLEANING, RESOURCES, SKY


@click.command("fold")
@_shared.files_argument
@click.option("--period", type=float, required=True, help="Topocentric, at mid-observation, in s.")
@click.option("--dm", type=float, help="In pc/cm³; not needed for a dedispersed series.")
@click.option("--accel", default=0.0, help="In m/s²; positive lengthens the period.")
@click.option("--refine", is_flag=True, help="Look for better values nearby.")
@click.option("-o", "--output", type=_shared.PATH, help="A folder for the table and report.")
@_shared.overwrite_option
@_shared.settings_options(CLEANING + SKY + RESOURCES)
def command(
    files: tuple[Path, ...],
    period: float,
    dm: float | None,
    accel: float,
    output: Path | None,
    **options: Any,
) -> None:
    """Fold an observation at a given period, DM and acceleration.

    Several FILES are one observation.
    """
    from unsweep.jobs.stages import fold

    _shared.print_candidates(fold(files, period, dm, accel, output, **_shared.given(options)))
    if output:
        _shared.print_outputs(output)
