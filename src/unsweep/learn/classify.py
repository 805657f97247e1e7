"""`classify`: a model's verdict on every row of a table."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from unsweep.errors import InputError
from unsweep.formats.tables import Table, read_table
from unsweep.formats.text import is_number
from unsweep.learn import columns
from unsweep.learn.drift import check
from unsweep.learn.model import Model, load_model

logger = logging.getLogger(__name__)

_BLOCK_CELLS = 1 << 20


def _blocks(rows: int, width: int) -> list[slice]:
    step = 1 + _BLOCK_CELLS // width
    return [slice(start, start + step) for start in range(0, rows, step)]


def read_features(model: Model, table: Table) -> np.ndarray:
    """The table as rows of `model.features`."""
    if not table.names:
        raise InputError("the table is empty", table.path)
    wanted = columns.match(model, table)
    features = np.empty((len(table), len(model.features)))
    blanks = np.zeros(len(wanted), int)
    for rows in _blocks(len(table), len(wanted)):
        block = table.rows(rows.start, rows.stop)
        x = np.column_stack([block.numbers(i) for i in wanted])
        blanks += np.count_nonzero(~np.isfinite(x), axis=0)
        features[rows] = model.prepare(x)
    if blanks.any():
        where = ", ".join(table.names[wanted[i]] for i in np.flatnonzero(blanks)[:8])
        logger.info("Scored in spite of %d blank or infinite cells, in %s", blanks.sum(), where)
    return features


def classify(
    model: Model | str | Path, table: Table | str | Path, *, adapt: bool = True
) -> pa.Table:
    """The table's rows, in order, with `score` and `predicted` added.

    `score` is the probability of a source. `predicted` is 0 or 1 for two classes; for more it is
    the class's label, and each class has a `score_LABEL`. An input column that has one of those
    names is kept as `input_NAME`. The result is an Arrow table: `.to_pandas()` gives a frame,
    and `unsweep.formats.tables.write_table` a file. A shift from the training rows is logged and,
    with `adapt`, allowed for: see `unsweep.learn.adaptation.adapt`.
    """
    model = model if isinstance(model, Model) else load_model(model)
    table = table if isinstance(table, Table) else read_table(table)
    x = read_features(model, table)
    drift = check(model, x)
    probabilities_of = model.from_features
    if drift.shifted and adapt:
        from unsweep.learn import adaptation  # slow to import

        plan = adaptation.adapt(model, x)
        drift, probabilities_of = plan.drift, plan.probabilities
        if plan.steps:
            drift = replace(drift, notes=(f"Adapted without labels: {'; '.join(plan.steps)}",))
    if drift.shifted:
        logger.warning("%s; `unsweep drift` says more", drift.message)
    for note in drift.notes:
        logger.info("%s", note)
    probabilities = np.empty((len(x), len(model.classes)))
    for rows in _blocks(*x.shape):
        probabilities[rows] = probabilities_of(x[rows])

    scores, predicted = model.decide(probabilities)
    logger.info("%d of %d rows are sources", (predicted >= model.negatives).sum(), len(table))
    added = {"score": pa.array(scores), "predicted": pa.array(predicted)}
    if len(model.classes) > 2:
        labels = pa.array(model.classes)
        labels = labels.cast(pa.float64()) if all(map(is_number, model.classes)) else labels
        added["predicted"] = labels.take(predicted)
        added |= {f"score_{name}": probabilities[:, i] for i, name in enumerate(model.classes)}

    def kept_as(name: str) -> str:
        while name.lower() in added or name in table.names:
            name = f"input_{name}"
        return name

    names = [kept_as(name) if name.lower() in added else name for name in table.names]
    return pa.table([*table.with_decimal_points(), *added.values()], names=[*names, *added])
