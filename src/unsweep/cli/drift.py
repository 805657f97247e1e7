"""`unsweep drift`: is this table like the one that a model was trained on?"""

import json
from dataclasses import asdict
from pathlib import Path

import click

from unsweep.cli._learning import FILE, keep_inputs
from unsweep.cli._shared import printable
from unsweep.errors import InputError


@click.command("drift")
@click.argument("model_path", metavar="MODEL", type=FILE)
@click.argument("table_path", metavar="TABLE", type=FILE)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.option("--by", metavar="COLUMN", help="Time or beam to order by.  [default: row order]")
@click.option("--plot", type=FILE, help="Draw the distributions in this PNG, PDF or SVG.")
def command(
    model_path: Path, table_path: Path, as_json: bool, by: str | None, plot: Path | None
) -> None:
    """Test whether a table is like a model's training rows, and say why not."""
    import numpy as np

    from unsweep.formats.tables import read_table
    from unsweep.learn.adaptation import adapt
    from unsweep.learn.classify import read_features
    from unsweep.learn.drift import over_order
    from unsweep.learn.model import load_model
    from unsweep.reporting.drift import describe, write_plot

    if plot:
        keep_inputs(plot, model_path, table_path)
        if plot.suffix.lower() not in (".png", ".pdf", ".svg"):
            raise InputError("a plot's name ends in .png, .pdf or .svg", plot)
    model, table = load_model(model_path), read_table(table_path)
    x = read_features(model, table)
    plan = adapt(model, x)
    if by is not None:
        x = x[np.argsort((table.numbers if table.is_numeric(by) else table.text)(by), stable=True)]
    stretches = over_order(x, model.features)
    if as_json:
        more = {"adaptation": plan.steps, "stretches": list(map(asdict, stretches))}
        click.echo(json.dumps(asdict(plan.drift) | more, indent=2))
    else:
        click.echo("\n".join(map(printable, describe(plan, stretches))))
    if plot:
        write_plot(plan, x, stretches, plot)
