"""Options that `train`, `evaluate` and `classify` share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from unsweep.errors import InputError

FILE = click.Path(dir_okay=False, path_type=Path)
LEARNER_HELP = (
    "default, perceptron, sgd-svm, linear-svm, rbf-svm, logistic, forest, boosting, naive-bayes, "
    "mlp, smo, ripper, part, c45 or weka-forest"
)
IMBALANCE_HELP = "none, weights, oversample, smote or undersample"


def words(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> list[str]:
    """A list given with commas, or by repeating the option."""
    return [word.strip() for text in given for word in text.split(",") if word.strip()]


def labelled_table(command: Callable[..., Any]) -> Callable[..., Any]:
    listed: dict[str, Any] = {"multiple": True, "callback": words}
    options = [
        click.argument("table", type=FILE),
        click.option(
            "--label",
            metavar="COLUMN",
            help="Name, or number from 1.  [default: one called label or class, or the last]",
        ),
        click.option("--group", metavar="COLUMN", help="Each row's source; folds keep one whole."),
        click.option("--ignore", metavar="COLUMNS", **listed, help="Not to be used as features."),
        click.option("--positive", metavar="LABELS", **listed, help="Those that mean a source."),
        click.option(
            "--profiles/--no-profiles",
            default=None,
            help="Whether each row is a pulse profile.  [default: judged from the table]",
        ),
        click.option("--recall", type=float, help="Set the threshold to reach this recall."),
        click.option("--max-fpr", type=float, help="Set it to keep to this false positive rate."),
        click.option("--seed", type=click.IntRange(0, 2**31), default=42, show_default=True),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def keep_inputs(output: Path, *inputs: Path) -> None:
    if output.exists() and any(output.samefile(path) for path in inputs):
        raise InputError("the output would replace an input; give it another name", output)
