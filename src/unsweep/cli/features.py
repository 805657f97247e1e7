"""`unsweep features`: feature tables of pulse groups, folds and profiles."""

import sys
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from unsweep.cli._shared import bandwidth_option, centre_option
from unsweep.errors import InputError
from unsweep.files import atomic_path

if TYPE_CHECKING:
    from unsweep.features.tables import Failures

_inputs = click.argument("inputs", nargs=-1, required=True, type=click.Path(path_type=Path))
_output = click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The CSV file to write.  [default: stdout]",
)
_ddof = click.option(
    "--ddof",
    type=click.IntRange(0, 1),
    default=0,
    help="Divide variances by n - DDOF.  [default: 0, as in HTRU2]",
)


@click.group("features")
def command() -> None:
    """Write feature tables of pulse groups, folds or profiles."""


@command.command()
@_inputs
@_output
@centre_option
@bandwidth_option
@click.option("--bin-size", default=25, show_default=True, help="DM trials in a bin.")
@click.option(
    "--slope",
    type=float,
    help="S/N per unit DM at which a bin rises.  [default: 0.5 at 350 MHz, scaled to the band]",
)
@click.option("--plateau-bins", default=1, show_default=True, help="Flat bins allowed at a peak.")
@click.option("--bin-offset", default=0, show_default=True, help="Move the bins by these trials.")
@click.option(
    "--fit",
    type=click.Choice(["physical", "paper"]),
    default="physical",
    show_default=True,
    help="Fit the S/N itself, or S/N less 5 as the paper's authors did.",
)
@click.option("--dm-time", is_flag=True, help="Add the features of the DM-time plane.")
def dpg(inputs: tuple[Path, ...], output: Path | None, dm_time: bool, **options: Any) -> None:
    """Find dispersed pulse groups with RAPID; write their 16 features.

    INPUTS are files or folders of single-pulse events.
    """
    from unsweep.features import DPG_NAMES
    from unsweep.features.tables import Failures, dpg_rows, event_beams

    failures = Failures()
    columns = ["beam", *DPG_NAMES]
    if dm_time:
        from unsweep.groups import DM_TIME_NAMES
        from unsweep.pipeline.listed_events import describe_dm_ranges

        columns += DM_TIME_NAMES
        options["describe"] = describe_dm_ranges
    rows = dpg_rows(event_beams(inputs, failures), **options)
    _write(columns, rows, inputs, output, failures)


@command.command()
@_inputs
@_output
@_ddof
def lyon8(inputs: tuple[Path, ...], output: Path | None, ddof: int) -> None:
    """Write the eight HTRU2 features of folds.

    INPUTS are .pfd or .phcx files, folders or bundles of them, or output folders of a search.
    """
    from unsweep.features import LYON8_NAMES
    from unsweep.features.tables import Failures, lyon8_rows

    failures = Failures()
    rows = lyon8_rows(inputs, failures, ddof=ddof)
    _write(("file", *LYON8_NAMES), rows, inputs, output, failures)


@command.command()
@_inputs
@_output
@_ddof
@click.option("--label", metavar="COLUMN", help="A column to copy, by name or number from 1.")
@click.option("--scale/--no-scale", default=True, help="Scale each to 0-255 first, as HTRU2 did.")
def profile(inputs: tuple[Path, ...], output: Path | None, **options: Any) -> None:
    """Write the four HTRU2 features of bare profiles.

    INPUTS are tables with a profile in each row, .bestprof files, or folds.
    """
    from unsweep.features import PROFILE_NAMES
    from unsweep.features.tables import Failures, profile_rows

    failures = Failures()
    rows = list(profile_rows(inputs, failures, **options))
    label = ["label"] if any("label" in row for row in rows) else []
    if options["label"] and rows and not label:
        raise InputError("--label applies only to tables with a profile in each row")
    filled = ({"label": None} | row for row in rows)
    _write(("file", *PROFILE_NAMES, *label), filled, inputs, output, failures)


@command.command()
@_inputs
@click.option("-o", "--output", required=True, type=click.Path(file_okay=False, path_type=Path))
@centre_option
@bandwidth_option
def events(inputs: tuple[Path, ...], output: Path, **band: float | None) -> None:
    """Turn each beam's event files into one Parquet table in a folder."""
    from unsweep.features.tables import Failures, event_beams
    from unsweep.formats.events import write_events
    from unsweep.formats.runs import beam_folder

    failures, written = Failures(), 0
    for beam in event_beams(inputs, failures):
        path = output / f"{beam_folder(output, beam.name).name.removesuffix('.parquet')}.parquet"
        if path.exists():
            failures.add(f"{path}: is there already; remove it or choose another folder")
            continue
        write_events(beam.with_band(**band), path)
        click.echo(path)
        written += 1
    if failures.causes:
        sys.exit(1 if written else 2)


@command.command()
@click.argument("table", type=click.Path(path_type=Path))
@_output
@click.option("--label", metavar="COLUMN", help="1 for a pulsar, else 0.  [default: as train]")
def baseline(table: Path, output: Path | None, label: str | None) -> None:
    """Rank labelled pulse groups by chi-squared alone; write KDR and PER."""
    from unsweep.features.baseline import BaselineRow, baseline_of_table
    from unsweep.features.tables import Failures

    rows = [row._asdict() for row in baseline_of_table(table, label)]
    _write(BaselineRow._fields, rows, [table], output, Failures())


def _write(
    columns: Sequence[str],
    rows: Iterable[dict[str, Any]],
    inputs: Iterable[Path],
    output: Path | None,
    failures: "Failures",
) -> None:
    from unsweep.formats.runs.table import csv_lines

    if output and output.exists() and any(p.exists() and p.samefile(output) for p in inputs):
        raise InputError("the output would replace this input", output)
    rows = iter(rows)
    first = list(islice(rows, 1))
    if failures.causes and not first:
        sys.exit(2)
    lines = csv_lines(columns, chain(first, rows))
    if output is None:
        sys.stdout.writelines(lines)
    else:
        with (
            atomic_path(output) as path,
            path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
        ):
            file.writelines(lines)
    if failures.causes:
        sys.exit(1)
