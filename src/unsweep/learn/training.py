"""`train`: from a labelled table to a model."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from joblib import parallel_config

from unsweep.errors import InputError
from unsweep.features import profile_shape
from unsweep.learn.dataset import read_dataset
from unsweep.learn.fitting import fit
from unsweep.learn.model import Model
from unsweep.threads import available_cores

logger = logging.getLogger(__name__)


def train(
    table: str | Path,
    *,
    learner: str = "default",
    imbalance: str | None = None,
    recall: float | None = None,
    max_fpr: float | None = None,
    label: str | None = None,
    group: str | None = None,
    ignore: Sequence[str] = (),
    positive: Sequence[str] = (),
    binary: bool = False,
    profiles: bool | None = None,
    seed: int = 42,
    threads: int | None = None,
) -> Model:
    """Train a classifier on a CSV, TSV, ARFF or Parquet table; `Model.save` stores it.

    `imbalance` is none, weights, oversample, smote or undersample; None takes the learner's own.
    `recall` or `max_fpr` sets the threshold on validation folds. `binary` merges all the kinds
    of source into one class. `label`, `group`, `ignore`, `positive` and `profiles` are
    `read_dataset`'s. A model trained on profiles takes profiles, and prepares them itself.
    Forests grow in `threads` threads, by default on all cores.
    """
    data = read_dataset(
        table, label=label, group=group, ignore=ignore, positive=positive, profiles=profiles
    )
    if binary and len(data.classes) == 2:
        raise InputError("--binary has no effect: there are only two classes", table)
    data = data.binary() if binary else data
    with parallel_config("threading", n_jobs=threads or available_cores()):
        model = fit(data, learner, imbalance, recall=recall, max_fpr=max_fpr, seed=seed)
    if recall is not None and model.validation.get("fpr", 0) > 0.5:
        logger.warning(
            "At this recall most other rows pass too; try a lower one or another learner"
        )
    settings = {"seed": seed, "recall": recall, "max_fpr": max_fpr, "grouped": group is not None}
    version = profile_shape.VERSION if data.layout["profile_bins"] else None
    return replace(model, training=data.summary() | settings, profile_version=version)
