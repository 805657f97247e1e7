"""Events in a table with named columns, in whatever order, spelling and units."""

import gzip
import zlib
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from unsweep.errors import InputError
from unsweep.formats.events import headers
from unsweep.formats.events.beam import EventBeam, EventSource, assemble, sampling_s
from unsweep.formats.events.listings import MJD_RANGE, by_beam, read_mjd, times_from_mjd
from unsweep.formats.quantities import SAMPLES, SECONDS, Quantity, find_quantities
from unsweep.formats.tables import Table, parse_table, read_table
from unsweep.formats.text import lines_of
from unsweep.observation import Header

_SPELLINGS = {
    "DM": "dm dmpccm3 dispersionmeasure",
    "S/N": "snr sn sigma signaltonoise",
    "time": "time stime tcand t arrivaltime toa mjd",
    "width": "width pulsewidth w fwhm downfact boxcar boxcarwidth",
    "sample": "sample samplenumber sampleindex",
    "sampling": "sampling tsamp dt",
    "beam": "beam beamid beamname file filename",
}
_NEEDED = ("DM", "S/N", "time")


def lists_events(path: Path) -> bool:
    """Whether a table met in a folder has the columns of events, and is no ranking of ours."""
    try:
        if path.suffix.lower() == ".parquet":
            from pyarrow import parquet

            table = Table(path=path, cells=parquet.read_schema(path).empty_table())
        else:
            opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
            with opener(path, "rb") as file:
                table = parse_table(islice(lines_of(file, path), 100), path, ragged=True)
        found = find_quantities(table, _SPELLINGS)
    except (ValueError, OSError, EOFError, zlib.error):
        return False
    return all(m in found for m in _NEEDED) and not {"rank", "score", "kind"} <= set(table.names)


def read_named(source: EventSource) -> list[EventBeam]:
    path = Path(source.paths[0])
    table = read_table(path)
    found = find_quantities(table, _SPELLINGS)
    for meaning in _NEEDED:
        if meaning not in found and table.names:
            names = ", ".join(table.names[:12]) if table.has_header else "no header"
            raise InputError(f"events need a column named {meaning}; this has {names}", path)

    def numbers(meaning: str) -> np.ndarray:
        if meaning not in found:
            return np.full(len(table), np.nan)
        values = table.numbers(found[meaning].place, required=meaning in _NEEDED)
        return values * SECONDS.get(found[meaning].unit, 1)

    dm, snr, times, sample, step_s, width = map(
        numbers, ("DM", "S/N", "time", "sample", "sampling", "width")
    )
    if is_mjd := "time" in found and _are_dates(times, found["time"]):
        times = read_mjd(table, found["time"].place)
    elif "time" in found and found["time"].unit not in ("", *SECONDS):
        raise InputError(f"times must be in s, ms or MJD, not {found['time'].unit!r}", path)
    labels = table.text(found["beam"].place) if "beam" in found else [""] * len(table)
    is_fetch = "time" in found and found["time"].spelling == "stime"

    shared, beams = headers.beside(path), []
    for name, rows in by_beam(source.name, [label.rpartition("/")[2] for label in labels]):
        header, time_s = shared, times[rows]
        if len(rows) and "beam" in found and found["beam"].spelling.startswith("file"):
            header = headers.of_data_file(path, labels[rows[0]]) or shared
        steps_s = step_s[rows]
        if is_mjd:
            time_s, header = times_from_mjd(time_s, header)
        elif np.isnan(steps_s).all():
            steps_s = sampling_s(dm[rows], time_s, sample[rows])
        steps_s = np.nan_to_num(steps_s, nan=header.tsamp_s)
        width_s, header = _seconds(width[rows], found.get("width"), steps_s, is_fetch, header)
        columns = {"time_s": time_s, "dm": dm[rows], "snr": snr[rows], "width_s": width_s}
        beams.append(assemble(name, source.paths, header, clustered=is_fetch, **columns))
    return beams


def _are_dates(times: np.ndarray, column: Quantity) -> bool:
    if "mjd" in (column.spelling, column.unit):
        return True
    if column.unit or not len(times):
        return False
    # As seconds, these would all lie within a moment of an observation of half a day.
    return bool(MJD_RANGE[0] < times.min() <= times.max() < min(times.min() + 1, MJD_RANGE[1]))


def _seconds(
    width: np.ndarray, column: Quantity | None, step_s: np.ndarray, is_log2: bool, header: Header
) -> tuple[np.ndarray, Header]:
    given = width[width > 0]
    if column is None or column.unit in SECONDS or not len(width):
        return width, header
    if column.unit in SAMPLES or not (given % 1).any():
        if step_s.any():
            return (2 ** width.clip(0, 40) if is_log2 else width) * step_s, header
        note = "widths are in samples, but no sampling time is given"
    elif np.median(given) < 0.05:  # As milliseconds, these would be under one sample.
        return width, header
    else:
        note = "widths have no unit; name the column width_s or width_ms"
    return np.full(len(width), np.nan), replace(header, problems=(*header.problems, note))
