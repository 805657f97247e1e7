"""Labelled rows, and reading them from a table."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from unsweep.errors import InputError
from unsweep.features import profile_shape
from unsweep.features.columns import LABEL_NAMES, column_of, is_row_number, label_column
from unsweep.formats.tables import Table, name_key, read_table
from unsweep.formats.text import is_number
from unsweep.learn import columns
from unsweep.learn.model import Model
from unsweep.learn.reference import finite, summarise
from unsweep.learn.scorers import Stage

logger = logging.getLogger(__name__)

MOST_CLASSES = 20
_NOT_SOURCE = re.compile(
    r"0|-1|n|f|no|false|neg(ative)?|(non|not|no)(?!rmal).*|rfi|noise|interference|other|bad|junk"
    r"|spurious|bogus|background|arte?ifact|falsepositive"
)
_SOURCE = re.compile(r"y|t|yes|true|pos(itive)?|real|good|.*(pulsar|psr|rrat|frb|burst|source).*")


@dataclass(frozen=True, kw_only=True, eq=False)
class Dataset:
    """Labelled rows."""

    x: np.ndarray  # (rows, features); NaN is a blank
    labels: np.ndarray  # indices into `classes`
    features: tuple[str, ...]
    classes: tuple[str, ...] = ("0", "1")  # those that are not sources come first
    negatives: int = 1  # how many classes are not sources
    groups: np.ndarray | None = None  # rows that share a value are never split between folds
    names: np.ndarray | None = None  # how a person finds each row in the file
    path: str | Path | None = None
    layout: dict[str, Any] = field(default_factory=dict)  # where the columns stood in the file

    @property
    def positive(self) -> np.ndarray:
        return self.labels >= self.negatives

    def rows(self, chosen: np.ndarray) -> "Dataset":
        arrays = {k: v[chosen] for k, v in vars(self).items() if isinstance(v, np.ndarray)}
        return replace(self, **arrays)

    def binary(self) -> "Dataset":
        """The same rows as sources against everything else."""
        sides = self.classes[: self.negatives], self.classes[self.negatives :]
        classes = tuple(" or ".join(side) for side in sides)
        return replace(self, labels=self.positive.astype(int), classes=classes, negatives=1)

    def model(self, scorer: Stage, **details: Any) -> Model:
        """A model with these features and classes."""
        threshold = 0.5 if len(self.classes) == 2 else None
        names: dict[str, Any] = {"features": self.features, "classes": self.classes}
        return Model(
            scorer=scorer, **names, negatives=self.negatives, threshold=threshold, **details
        )

    def summary(self) -> dict[str, Any]:
        """Counts and distributions, for the checks of `unsweep.learn.drift`."""
        counts = np.bincount(self.labels, minlength=len(self.classes))
        about = {"file": self.path and Path(self.path).name, "class_rows": counts.tolist()}
        return self.layout | about | summarise(finite(self.x), self.positive)


def read_dataset(
    path: str | Path,
    *,
    label: str | None = None,
    group: str | None = None,
    ignore: Sequence[str] = (),
    positive: Sequence[str] = (),
    profiles: bool | None = None,
) -> Dataset:
    """Read a labelled table. A column is given by its name, or by its number counting from 1.

    `label` defaults to a column called label, class or target, or else the last. `group` says
    which source each row came from; a blank is a source of its own. Every other numeric column is
    a feature, except identifiers and those in `ignore`. `positive` lists the labels that mean a
    source, if their wording does not say. Rows without a label are left out. `profiles` says that
    the columns are phase bins, to be replaced by the features of their canonical form; None goes
    by their names and values.
    """
    table = read_table(path)
    if len(table) == 0:
        raise InputError("the table has no rows", path)
    labelled = label_column(table, label)
    group_column = None if group is None else column_of(table, group)
    if group_column == labelled:
        raise InputError("the label and the group cannot be the same column", path)
    labels, classes, negatives = _read_labels(table, labelled, positive)

    taken = {labelled, group_column, *(column_of(table, name) for name in ignore)}
    others = [i for i in range(len(table.names)) if i not in taken]
    used = [i for i in others if table.is_numeric(i) and not is_row_number(table, i)]
    if table.has_header:
        used = [i for i in used if np.isfinite(table.numbers(i)).any()]
    unused = [i for i in others if i not in used]
    if not used:
        raise InputError("no column besides the label holds numbers", path)
    if unused:
        logger.info("Not used as features: %s", ", ".join(table.names[i] for i in unused))
    if group is None and (source := table.find("source", "source_id", "pulsar")) in others:
        logger.info(
            "If a source has many rows, give --group %r for honest folds", table.names[source]
        )
    labels_too = [i for i in map(table.find, LABEL_NAMES) if i in used]
    if labels_too:
        name, last = table.names[labels_too[0]], table.names[labelled]
        cause = f"{name!r} would be a feature and {last!r} the label; give --label or --ignore"
        raise InputError(f"{cause} {name}", path)

    x = finite(np.column_stack([table.numbers(i) for i in used]))
    features = columns.feature_names(
        x, [table.names[i] for i in used] if table.has_header else None
    )
    if profiles is None:
        profiles = columns.look_like_profiles(x, features)
    if profiles:
        logger.info("Taking each row as a profile of %d bins", len(used))
        x, features = profile_shape.shape_features(x), profile_shape.SHAPE_NAMES
    if repeated := [name for name, count in Counter(features).items() if count > 1]:
        raise InputError(f"more than one column is named {repeated[0]!r}", path)

    if (labels < 0).any():
        logger.info("Left out %d rows that have no label", np.count_nonzero(labels < 0))
    return Dataset(
        x=x,
        labels=labels,
        features=features,
        classes=classes,
        negatives=negatives,
        groups=None if group_column is None else _read_groups(table, group_column),
        names=_row_names(table, [i for i in (*unused[:1], group_column) if i is not None]),
        path=path,
        layout={
            "has_header": table.has_header,
            "columns": len(table.names),
            "label_column": labelled,
            "feature_columns": used,
            "profile_bins": len(used) if profiles else None,
        },
    ).rows(labels >= 0)


def label_key(label: str) -> str:
    """1 and 1.0 are one class, as are "Non-pulsar" and "non_pulsar"."""
    if is_number(label):
        return f"{float(label.replace(',', '.').replace('−', '-')) + 0.0:.12g}"
    return name_key(label)


def source_labels(counts: dict[str, int]) -> set[str]:
    """Which label keys mean a source: by their wording or, failing that, all but the commonest."""
    sources = {key for key in counts if not _NOT_SOURCE.fullmatch(key)}
    if len(sources) == len(counts):
        sources = set(filter(_SOURCE.fullmatch, counts))
    if len(sources) in (0, len(counts)):
        sources = set(counts) - {max(sorted(counts), key=counts.__getitem__)}
    return sources


def _read_labels(
    table: Table, column: int, positive: Sequence[str]
) -> tuple[np.ndarray, tuple[str, ...], int]:
    """Each row's class (-1 if blank), the classes with sources last, and how many are not."""
    cells = table.text(column)
    key_of = {cell: label_key(cell) for cell in dict.fromkeys(cells) if cell}
    counts = Counter(key_of[cell] for cell in cells if cell)
    name = table.names[column]
    fractions = any(is_number(key) and "." in key for key in counts)
    if not 2 <= len(counts) <= MOST_CLASSES or fractions:
        cause = f"column {name!r} has {len(counts)} different values, so it cannot be the label"
        wanted = f"2 to {MOST_CLASSES} classes, as words or whole numbers"
        raise InputError(f"{cause} ({wanted}); name the column with --label", table.path)
    spelling = {key: key if is_number(key) else cell for cell, key in reversed(key_of.items())}

    if positive:
        sources = set(map(label_key, positive))
        if not sources < set(counts):
            known = ", ".join(sorted(spelling.values()))
            raise InputError(f"--positive must name some, not all, of: {known}", table.path)
    else:
        rarest, times = counts.most_common()[-1]
        if times == 1 and len(counts) > 2 and len(cells) >= 20:
            cause = f"no other row is labelled {spelling[rarest]!r}; mend it, or give --positive"
            raise table.error(
                cells.index(next(c for c, k in key_of.items() if k == rarest)), column, cause
            )
        sources = source_labels(counts)
    keys = sorted(counts, key=lambda key: (key in sources, key))
    negatives = len(keys) - len(sources)
    tally = [f"{spelling[key]} ({counts[key]:,} rows)" for key in keys]
    logger.info(
        "Label %r: sources are %s; not %s",
        name,
        ", ".join(tally[negatives:]),
        ", ".join(tally[:negatives]),
    )
    index = {cell: keys.index(key) for cell, key in key_of.items()} | {"": -1}
    return np.array([index[cell] for cell in cells]), tuple(spelling[k] for k in keys), negatives


def _read_groups(table: Table, column: int) -> np.ndarray:
    first_row: dict[str, int] = {}
    cells = enumerate(table.text(column))
    return np.array(
        [first_row.setdefault(cell.casefold(), row) if cell else row for row, cell in cells]
    )


def _row_names(table: Table, identifiers: list[int]) -> np.ndarray:
    places = (f"row {row + 1}" for row in range(len(table)))
    words = zip(places, *(table.text(i) for i in identifiers), strict=True)
    return np.array([", ".join(filter(None, parts)) for parts in words], object)
