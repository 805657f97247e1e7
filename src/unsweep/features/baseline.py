"""Ranking pulse groups by chi-squared alone: the baseline of Devine et al. (2016, section 5.3)."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from unsweep.errors import InputError


class BaselineRow(NamedTuple):
    """What inspecting every group with a chi-squared up to `value` would cost and find."""

    statistic: str
    value: float
    groups: int
    pulsars: int
    kdr_percent: float  # known detection rate: the share of all pulsars that are found
    per_percent: float  # positive effort rate: the share of the groups inspected that are pulsars


def chi2_baseline(chi2: np.ndarray, is_pulsar: np.ndarray) -> list[BaselineRow]:
    """The paper's Table 6. A group whose fit failed (NaN) is never found, but still counts."""
    chi2, is_pulsar = np.asarray(chi2, np.float64), np.asarray(is_pulsar, bool)
    fitted = chi2[np.isfinite(chi2)]
    if not len(fitted) or not is_pulsar.any():
        raise InputError("the baseline needs at least one chi-squared and one pulsar")
    names = ("1st quartile", "median", "3rd quartile", "mean", "maximum")
    values = (*np.percentile(fitted, [25, 50, 75]), max(fitted.mean(), fitted.min()), fitted.max())
    rows = []
    for name, value in zip(names, values, strict=True):
        chosen = chi2 <= value
        groups, pulsars = int(chosen.sum()), int(is_pulsar[chosen].sum())
        rates = 100 * pulsars / int(is_pulsar.sum()), 100 * pulsars / groups
        rows.append(BaselineRow(name, float(value), groups, pulsars, *rates))
    return rows


def baseline_of_table(path: str | Path, label: str | None = None) -> list[BaselineRow]:
    """The same for a table of group features with a column of labels."""
    from unsweep.features.columns import label_column
    from unsweep.formats.tables import read_table

    table = read_table(path)
    chi2 = table.numbers("SNRMaxChi2")
    column = label_column(table, label)
    if column == table.index("SNRMaxChi2"):
        raise InputError("add a column of labels: 1 for a pulsar, otherwise 0", path)
    labels = table.numbers(column, required=True)
    if not (binary := np.isin(labels, (0, 1))).all():
        raise table.error(int(binary.argmin()), column, "a label is 1 for a pulsar, otherwise 0")
    return chi2_baseline(chi2, labels == 1)
