"""`unsweep train`: a classifier from a labelled table."""

from pathlib import Path
from typing import Any

import click

from unsweep.cli._learning import FILE, IMBALANCE_HELP, LEARNER_HELP, keep_inputs, labelled_table


@click.command("train")
@click.option("-o", "--output", metavar="MODEL", type=FILE, required=True, help="File to write.")
@click.option("--learner", metavar="NAME", default="default", help=f"One of {LEARNER_HELP}.")
@click.option("--imbalance", metavar="NAME", help=f"{IMBALANCE_HELP}.  [default: the learner's]")
@click.option("--binary", is_flag=True, help="Merge all kinds of source into one class.")
@click.option("--threads", type=click.IntRange(1), help="For forests.  [default: all cores]")
@labelled_table
def command(table: Path, output: Path, **options: Any) -> None:
    """Train a classifier on a labelled table.

    TABLE is CSV, TSV, ARFF or Parquet, with or without a header. Prints how the model does on
    validation folds, and the rules that c45, part or ripper learnt.
    """
    keep_inputs(output, table)
    from unsweep.learn.training import train

    model = train(table, **options)
    model.save(output)
    if rules := model.rules():
        click.echo(rules + "\n")
    threshold = "likeliest class" if model.threshold is None else f"{model.threshold:.4g}"
    click.echo(
        f"{output}: learner {model.learner}, imbalance {model.imbalance}, threshold {threshold}"
    )
    if model.validation:
        click.echo(
            "On validation folds: F1 {f1:.3f}, recall {recall:.3f}, precision {precision:.3f}, "
            "false positive rate {fpr:.4f}, ROC-AUC {roc_auc:.3f}".format(**model.validation)
        )
