"""The columns of the candidate table, their order of merit, and their form in CSV."""

import csv
import io
import math
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import fields
from operator import attrgetter, itemgetter
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

from unsweep.candidates import Candidate


def _scalar_type(annotation: Any) -> type | None:
    if get_origin(annotation) is Literal:
        return str
    if get_origin(annotation) in (UnionType, Union):
        return _scalar_type(next(a for a in get_args(annotation) if a is not NoneType))
    return annotation if annotation in (float, int, bool, str) else None


_HINTS = get_type_hints(Candidate)
# The fields of a candidate that hold a number or text, with the type of each.
SCALARS = {f.name: kind for f in fields(Candidate) if (kind := _scalar_type(_HINTS[f.name]))}
_FIRST = (
    *("rank", "score", "beam", "kind", "snr", "dm", "period_s", "accel_m_s2", "time_s", "width_s"),
    "known_source",
)
COLUMNS = (*_FIRST, *(name for name in SCALARS if name not in _FIRST))

# A candidate's SCALARS as a tuple: a survey holds millions of them, without their arrays.
scalars_of = attrgetter(*SCALARS)
MERIT = ("score", "sigma", "snr")
_MERIT = [list(SCALARS).index(name) for name in MERIT]

# Spreadsheets also start a cell after a semicolon or a tab, where that is the local separator.
_FORMULA_START = re.compile(r'(^|[;\t\r\n])(?=[\s"]*[=+\-@])')
_FORMATS = {"snr": ".2f", "sigma": ".2f", "time_s": ".7f"}


def demerit(scalars: tuple) -> tuple[float, ...]:
    """A sort key that puts the best first: by score, then sigma, then S/N; unknown is worst."""
    values = (scalars[i] for i in _MERIT)
    return tuple(math.inf if v is None or math.isnan(v) else -v for v in values)


def numbers_of(rows: Collection[tuple], names: Sequence[str]) -> np.ndarray:
    """Two or more of the SCALARS as (name, row), with NaN for what is unknown."""
    pick = itemgetter(*map(list(SCALARS).index, names))
    return np.array([*map(pick, rows)], float).reshape(-1, len(names)).T


def best_first(merits: np.ndarray, beam_names: Sequence[str], beams: np.ndarray) -> np.ndarray:
    """The order of `demerit` for the columns MERIT; ties go by the name of each row's beam."""
    places = np.argsort(sorted(range(len(beam_names)), key=beam_names.__getitem__))
    return np.lexsort((places[beams], *-merits[::-1]))


def stored_rows(columns: list[str], rows: Iterable[list]) -> list[tuple]:
    """SCALARS from stored rows, whose `columns` may be those of another version."""
    if columns == [*SCALARS]:
        return [*map(tuple, rows)]
    known = ({n: v for n, v in zip(columns, row, strict=True) if n in SCALARS} for row in rows)
    return [scalars_of(Candidate(**row)) for row in known]


def csv_lines(columns: Sequence[str], rows: Iterable[dict[str, Any]]) -> Iterator[str]:
    """A header and a line for each row; unknown values are empty."""
    formats = [_number_format(name) for name in columns]
    line = io.StringIO()
    writer = csv.writer(line)
    yield ",".join(columns) + "\n"
    for row in rows:
        line.seek(0)
        line.truncate()
        writer.writerow([_cell(row[name], f) for name, f in zip(columns, formats, strict=True)])
        # The writer quotes a bare CR only if its own line ending has one.
        yield line.getvalue()[:-2] + "\n"


def _number_format(column: str) -> str | None:
    if SCALARS.get(column) is not float:
        return None
    if "_err" in column:
        return ".3g"
    return "" if column.startswith(("period", "mjd")) else _FORMATS.get(column, ".6g")


def _cell(value: Any, number_format: str | None) -> Any:
    if isinstance(value, str):
        return _FORMULA_START.sub(r"\1'", value)
    if value is None or number_format is None:
        return value
    return "" if math.isnan(value) else format(float(value), number_format)
