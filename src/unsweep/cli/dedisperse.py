from pathlib import Path
from typing import Any

import click

from unsweep.cli import _shared
from unsweep.settings import CLEANING, PLANNING, RESOURCES


@click.command("dedisperse")
@_shared.files_argument
@click.option("-o", "--output", type=_shared.PATH, required=True, help="The folder to write to.")
@click.option("--dm", "dms", type=float, multiple=True, help="A DM; repeat it for more.")
@click.option("--downsample", default=1, help="With --dm: a power of two.")
@_shared.overwrite_option
@_shared.settings_options({*PLANNING, *CLEANING, *RESOURCES} - {"zap_list"})
def command(files: tuple[Path, ...], output: Path, dms: tuple[float, ...], **options: Any) -> None:
    """Write cleaned, dedispersed series as PRESTO .dat and .inf files.

    Without --dm, every trial of the search's plan is written. Several FILES are one observation.
    """
    from unsweep.jobs.stages import dedisperse

    for path in dedisperse(files, output, dms, **_shared.given(options)):
        click.echo(path)
