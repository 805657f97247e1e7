"""What several commands have in common: the settings as options, and the printed list."""

from collections.abc import Callable, Collection
from dataclasses import fields
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from unsweep.settings import Settings, option

if TYPE_CHECKING:
    from unsweep.formats.runs import Run

PATH = click.Path(path_type=Path)
files_argument = click.argument("files", nargs=-1, required=True, type=PATH)
overwrite_option = click.option(
    "--overwrite", is_flag=True, help="Replace other results in the output folder."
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
                shown = ",".join(item.default) if kind is str else f"{item.default:g}"
                text += f"  [default: {shown}]"
            kind = PATH if kind is Path else kind
            command = click.option(flag, type=kind, default=None, help=text)(command)
        return command

    return decorate


def given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def print_candidates(run: "Run", fewest: int = 5, most: int = 30) -> None:
    """Print the rows worth a look, and the next few."""
    rows = [r for r in islice(run.rows(), most) if r["rank"] <= fewest or r["score"] >= 0.5]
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
        click.echo("".join(c if c.isprintable() else "?" for c in text))


def print_outputs(folder: Path) -> None:
    click.echo(f"\nTable:  {folder / 'candidates.csv'}\nReport: {folder / 'report.html'}")
