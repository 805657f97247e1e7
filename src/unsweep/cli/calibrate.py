from pathlib import Path
from typing import Any

import click

from unsweep.cli import _shared


@click.command("calibrate")
@_shared.files_argument
@click.option(
    "-o", "--output", required=True, type=_shared.PATH, help="The folder for the results."
)
@click.option("--injections", default=200, show_default=True, help="Sources to inject in all.")
@click.option(
    "--snr-range",
    type=(float, float),
    default=(4, 20),
    show_default=True,
    metavar="LOW HIGH",
    help="Their S/N.",
)
@click.option("--seed", default=0, show_default=True)
@click.option("--workers", default=1, show_default=True, help="Beams calibrated at once.")
@click.option("--join", is_flag=True, help="Treat the files as one observation.")
@click.option("--config", type=_shared.PATH, help="A TOML file of any of the settings below.")
@_shared.overwrite_option
@_shared.settings_options()
def command(files: tuple[Path, ...], output: Path, **options: Any) -> None:
    """Measure the search's completeness on your own beams, and train a ranker on them.

    FILES and the settings are those of `search`. Pulsars and bursts are added as the files are
    read. The output folder gets completeness curves, the stage that lost each missed source, and
    ranker.json for `--model`.
    """
    from unsweep.jobs.calibration import calibrate

    click.echo(calibrate(files, output, **_shared.given(options)).summary())
    click.echo(f"\nCurves: {output / 'completeness.png'}\nRanker: {output / 'ranker.json'}")
