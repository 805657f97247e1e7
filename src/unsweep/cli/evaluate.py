"""`unsweep evaluate`: compare learners and imbalance treatments."""

from pathlib import Path
from typing import Any

import click

from unsweep.cli._learning import IMBALANCE_HELP, LEARNER_HELP, labelled_table, words


@click.command("evaluate")
@click.option(
    "-o", "--output", metavar="DIR", type=click.Path(file_okay=False, path_type=Path), required=True
)
@click.option(
    *("--learner", "--learners", "learners"),
    metavar="NAMES",
    multiple=True,
    callback=words,
    help=f"Any of {LEARNER_HELP}; or the sets htru2, devine and all.  [default: five quick ones]",
)
@click.option(
    "--imbalance",
    metavar="NAMES",
    multiple=True,
    callback=words,
    help=f"Any of {IMBALANCE_HELP}; or all.  [default: each learner's own]",
)
@click.option(
    "--classes",
    type=click.Choice(["labelled", "binary", "both"]),
    default="labelled",
    help="Train on the classes as labelled, on sources against the rest, or both ways.",
)
@click.option("--folds", type=click.IntRange(2), default=5, show_default=True)
@click.option("--repeats", type=click.IntRange(1, 1000), default=3, show_default=True)
@click.option("--holdout", default=0.2, show_default=True, help="Share tested in one more split.")
@click.option("--threads", type=click.IntRange(1), help="Models trained at once.  [default: all]")
@click.option("--overwrite", is_flag=True, help="Replace an earlier evaluation in DIR.")
@labelled_table
def command(
    table: Path, output: Path, overwrite: bool, learners: list[str], **options: Any
) -> None:
    """Compare learners and imbalance treatments on a labelled table.

    Writes metrics.csv, trials.csv, disputed.csv and report.html in DIR.
    """
    from unsweep.learn.dataset import read_dataset
    from unsweep.learn.evaluation import QUICK_LEARNERS, evaluate
    from unsweep.reporting.evaluation import check_folder, write_evaluation

    if not overwrite:
        check_folder(output)
    reading = ("label", "group", "ignore", "positive", "profiles")
    data = read_dataset(table, **{name: options.pop(name) for name in reading})
    output.mkdir(parents=True, exist_ok=True)
    result = evaluate(data, learners or QUICK_LEARNERS, **options)
    page = write_evaluation(result, output)
    crossed = result.summary.query("protocol == 'cross-validation'").sort_values(
        "f1", ascending=False
    )
    columns = ["learner", "imbalance", "classes", "f1", "f1_low", "f1_high"]
    columns += ["recall", "precision", "fpr", "roc_auc"]
    click.echo(crossed[columns].to_string(index=False, float_format="{:.4f}".format))
    click.echo(page)
