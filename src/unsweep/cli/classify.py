"""`unsweep classify`: score a table with a trained model."""

from pathlib import Path

import click

from unsweep.cli._learning import FILE, keep_inputs


@click.command("classify")
@click.argument("model", type=FILE)
@click.argument("table", type=FILE)
@click.option("-o", "--output", type=FILE, required=True, help="A CSV, or a .parquet file.")
@click.option("--adapt/--no-adapt", default=True, help="Adapt to a shifted table.  [default: yes]")
def command(model: Path, table: Path, output: Path, adapt: bool) -> None:
    """Score each row of a table with a trained model.

    Writes TABLE's rows, in order, with the columns `score` and `predicted` added. Features are
    found by name, or by position if the table or the training table had no header.
    """
    keep_inputs(output, model, table)
    from unsweep.formats.tables import write_table
    from unsweep.learn.classify import classify

    write_table(classify(model, table, adapt=adapt), output)
    click.echo(output)
