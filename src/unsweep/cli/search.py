from pathlib import Path
from typing import Any

import click

from unsweep.cli import _shared
from unsweep.errors import InputError


@click.command("search")
@_shared.files_argument
@click.option("-o", "--output", type=_shared.PATH, help="The folder for the results.")
@click.option("--join", is_flag=True, help="Treat the files as one observation.")
@click.option("--config", type=_shared.PATH, help="A TOML file of any of the settings below.")
@click.option("--dry-run", is_flag=True, help="Print the plan, time and memory, and stop.")
@_shared.overwrite_option
@_shared.settings_options()
def command(
    files: tuple[Path, ...],
    output: Path | None,
    join: bool,
    config: Path | None,
    dry_run: bool,
    overwrite: bool,
    **options: Any,
) -> None:
    """Search telescope files for pulsars and bursts.

    FILES are SIGPROC .fil or .tim, search-mode PSRFITS, or PRESTO .dat; each is one beam. The
    output folder gets candidates.csv, with one row a source, and report.html.
    """
    options = _shared.given(options)
    if dry_run:
        from unsweep.jobs.estimate import describe_search

        click.echo(describe_search(files, join=join, config=config, **options))
        return
    if output is None:
        raise InputError("give a folder for the results with -o")

    from unsweep.jobs.searching import search

    run = search(files, output, join=join, config=config, overwrite=overwrite, **options)
    _shared.print_candidates(run)
    _shared.print_outputs(output)
    if run.failed:
        raise SystemExit(1)
