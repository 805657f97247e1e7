from pathlib import Path
from typing import Any

import click

from unsweep.cli import _shared
from unsweep.errors import InputError


@click.command("search")
@click.argument("files", nargs=-1, type=_shared.PATH)
@click.option("-o", "--output", type=_shared.PATH, help="The folder for the results.")
@click.option("--join", is_flag=True, help="Treat the files as one observation.")
@click.option("--config", type=_shared.PATH, help="A TOML file of any of the settings below.")
@click.option("--dry-run", is_flag=True, help="Print the plan, time and memory, and stop.")
@_shared.survey_options
@_shared.settings_options()
def command(
    files: tuple[Path, ...],
    output: Path | None,
    join: bool,
    config: Path | None,
    dry_run: bool,
    listing: Path | None,
    **options: Any,
) -> None:
    """Search telescope files for pulsars and bursts.

    FILES are SIGPROC .fil or .tim, search-mode PSRFITS, or PRESTO .dat, or folders of them; each
    is one beam. The output folder gets candidates.csv, with one row a source, and report.html.
    Run the same command again to resume.
    """
    paths, options = _shared.listed(files, listing), _shared.given(options)
    if dry_run:
        from unsweep.jobs.estimate import describe_search

        for name in ("workers", "scheduler", "part", "overwrite"):
            options.pop(name, None)  # The plan of each beam is the same with them.
        click.echo(describe_search(paths, join=join, config=config, **options))
        return
    if output is None:
        raise InputError("give a folder for the results with -o")

    from unsweep.jobs.searching import search

    run = search(paths, output, join=join, config=config, **options)
    _shared.conclude(run, output)
