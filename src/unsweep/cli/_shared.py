"""What several commands have in common: the settings as options, and the printed list."""

import re
from collections.abc import Callable, Collection
from dataclasses import fields
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from unsweep.errors import InputError
from unsweep.settings import Settings, option

if TYPE_CHECKING:
    from unsweep.formats.runs import Run

PATH = click.Path(path_type=Path)
files_argument = click.argument("files", nargs=-1, required=True, type=PATH)
overwrite_option = click.option(
    "--overwrite", is_flag=True, help="Replace the results in the output folder."
)
centre_option = click.option(
    "--centre-mhz", type=float, help="The band's centre, if no file gives it."
)
bandwidth_option = click.option("--bandwidth-mhz", type=float, help="The band's width, likewise.")

_FORMATS = {
    "rank": "d", "score": ".2f", "kind": "", "snr": ".1f", "dm": ".2f", "period_s": ".9g",
    "accel_m_s2": ".0f", "time_s": ".4f", "width_s": ".3g", "known_source": "", "beam": "",
}  # fmt: skip


def settings_options(names: Collection[str] | None = None) -> Callable[[Any], Any]:
    """Add an option for each setting named, or for all. Those not given arrive as None."""

    def decorate(command: Any) -> Any:
        for item in reversed(fields(Settings)):
            if names is not None and item.name not in names:
                continue
            kind, text, flag = item.metadata["kind"], item.metadata["help"], option(item.name)
            if kind is bool:
                flag += f"/--no-{flag[2:]}"
            elif item.default or item.default == 0:
                shown = ",".join(item.default) if isinstance(item.default, tuple) else item.default
                text += f"  [default: {shown:{'' if kind is str else 'g'}}]"
            kind = PATH if kind is Path else kind
            command = click.option(flag, type=kind, default=None, help=text)(command)
        return command

    return decorate


def survey_options(command: Any) -> Any:
    """Add the options of every command that takes many beams; see `listed` for --list."""
    options = (
        click.option(
            "--list", "listing", type=PATH, help="A text file of more inputs, one a line."
        ),
        click.option("--workers", type=int, help="Beams to run at once, as local processes."),
        click.option("--scheduler", metavar="ADDRESS", help="Run the beams on this Dask cluster."),
        click.option(
            "--part", metavar="I/N", callback=_part, help="Do every N-th beam from the I-th."
        ),
        overwrite_option,
    )
    for add in reversed(options):
        command = add(command)
    return command


def _part(_context: click.Context, _option: click.Parameter, text: str | None) -> Any:
    if text is not None and not re.fullmatch(r"[0-9]{1,9}/[0-9]{1,9}", text):
        raise InputError(f"--part takes two numbers, such as 3/100, not {text!r}")
    return text and tuple(map(int, text.split("/")))


def listed(paths: tuple[Path, ...], listing: Path | None) -> list[Path]:
    """The inputs on the command line and in its list."""
    if listing is None:
        if not paths:
            raise InputError("give files, folders or --list")
        return [*paths]
    from unsweep.survey import read_list

    return [*paths, *read_list(listing)]


def given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def print_candidates(run: "Run", fewest: int = 5, most: int = 30) -> None:
    """Print the rows worth a look, and the next few."""
    from unsweep.candidates import LOOK_SCORE

    rows = [r for r in islice(run.rows(), most) if r["rank"] <= fewest or r["score"] >= LOOK_SCORE]
    if not rows:
        click.echo("No candidates.")
        return
    columns = [
        [name, *("" if row[name] is None else format(row[name], spec) for row in rows)]
        for name, spec in _FORMATS.items()
        if any(row[name] or name in ("score", "dm") for row in rows)
        and (name != "beam" or len(run.beams) > 1)
    ]
    widths = [max(map(len, column)) for column in columns]
    for line in zip(*columns, strict=True):
        text = "  ".join(cell.rjust(width) for cell, width in zip(line, widths, strict=True))
        click.echo(printable(text))
    if more := sum(row["score"] >= LOOK_SCORE for row in islice(run.rows(), most, None)):
        click.echo(f"and {more:,} more with a score of {LOOK_SCORE} or over")
    elif not rows[0]["score"] >= LOOK_SCORE:
        click.echo(
            f"Nothing scores {LOOK_SCORE} or over: these are probably noise or interference."
        )


def printable(text: str) -> str:
    return "".join(c if c.isprintable() else "?" for c in text)


def print_outputs(folder: Path) -> None:
    if (folder / "candidates.csv").exists():
        click.echo(f"\nTable:  {folder / 'candidates.csv'}\nReport: {folder / 'report.html'}")


def conclude(run: "Run", folder: Path) -> None:
    """Print the results of many beams, and exit with 1 if some failed."""
    print_candidates(run)
    print_outputs(folder)
    if run.failed:
        raise SystemExit(1)
