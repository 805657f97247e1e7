"""Filtering and sorting the table, and thinning it for the scatter plot."""

import operator
import re
from typing import Any

import numpy as np

from unsweep.errors import InputError
from unsweep.review.index import TEXTS, Index
from unsweep.review.labels import REAL

_FIELDS = {name: name for name in ("rank", "score", "retrained", "snr", "sigma", "dm")} | {
    name + unit: f"{name}_s" for name in ("period", "time", "width") for unit in ("", "_s")
}
_SIGNS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_COMPARISON = re.compile(r"(\w+)([<>]=?)(.*)")
_CELLS = 260, 110

Columns = dict[str, np.ndarray]


def matching(index: Index, columns: Columns, text: str) -> np.ndarray:
    """Which rows fit every word: "dm>100" compares a number, and any other is sought as text."""
    fits = np.ones(len(index), bool)
    for word in re.sub(r" ?([<>]=?) ?", r"\1", " ".join(text.lower().split())).split():
        word = word.removesuffix(",")
        found = _COMPARISON.fullmatch(word)
        if not found or _FIELDS.get(found[1]) not in columns:
            holding = (np.array([word in t.lower() for t in index.texts[n]], bool) for n in TEXTS)
            fits &= np.any([h[columns[n]] for h, n in zip(holding, TEXTS, strict=True)], axis=0)
        elif found[3]:
            try:
                limit = float(found[3])
            except ValueError:
                raise InputError(f"{word}: {found[3]} is not a number, such as 0.03") from None
            fits &= _SIGNS[found[2]](columns[_FIELDS[found[1]]], limit)
    return fits


def in_order(index: Index, columns: Columns, rows: np.ndarray, key: str, down: bool) -> np.ndarray:
    """Ties stay in order of rank, and unknown values come last either way."""
    if key not in columns:
        raise InputError(f"there is no column {key} to sort by")
    values = columns[key][rows].astype(float)
    if key == "label" or (key in TEXTS and index.texts[key][:1] == [""]):
        values[values == 0] = np.nan
    return rows[np.argsort(-values if down else values, kind="stable")]


def scatter(columns: Columns, rows: np.ndarray, across: str) -> dict[str, Any]:
    """One point for each occupied cell of a fine grid: a real source, or else the best."""
    with np.errstate(divide="ignore", invalid="ignore"):
        x = columns[across][rows]
        x, y = np.log10(x) if across == "period_s" else x, np.arcsinh(columns["dm"][rows])
    placed = np.isfinite(x + y)
    x, y, rows = x[placed], y[placed], rows[placed]
    chosen = np.empty(0, int)
    if len(rows):
        cells = _cells(x, _CELLS[0]) * _CELLS[1] + _cells(y, _CELLS[1])
        codes = columns["label"][rows]
        merit = rows - len(columns["label"]) * ((codes > 0) & (codes <= len(REAL)))
        best = np.full(np.prod(_CELLS), np.iinfo(int).max)
        np.minimum.at(best, cells, merit)
        chosen = np.sort(rows[merit == best[cells]])[::-1]
    shown = {"x": across, "dm": "dm", "rank": "rank", "code": "label"}
    points = {name: columns[column][chosen].tolist() for name, column in shown.items()}
    scores = np.nan_to_num(columns.get("retrained", columns["score"])[chosen]).round(2)
    return points | {"score": scores.tolist(), "unplaced": int((~placed).sum())}


def _cells(values: np.ndarray, count: int) -> np.ndarray:
    return ((values - values.min()) * ((count - 1) / (np.ptp(values) or 1))).astype(int)
