"""PRESTO's .singlepulse files: thousands a beam, so they are joined and parsed in one call."""

import io
import os
import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from unsweep.errors import InputError
from unsweep.formats.archives import MAX_BYTES, members, plain_name, read_many
from unsweep.formats.events import headers
from unsweep.formats.events.beam import EventBeam, EventSource, assemble, sampling_s
from unsweep.observation import Header

_USUAL_START = re.compile(rb"\s*(?:#\s*DM\s+Sigma\s+Time \(s\)\s+Sample\s+Downfact|[-\d])")
_NO_ROWS = np.empty((0, 6))


def is_singlepulse(name: str) -> bool:
    return plain_name(name).endswith(".singlepulse")


def sort_into_beams(paths: list[str]) -> list[tuple[str, dict[str, float | None]]]:
    """Each beam's name, and its files with their DMs.

    Files of one name in several folders are one beam, unless a trial comes up twice.
    """
    beams: list[tuple[str, dict[str, float | None]]] = []
    by_name: dict[str, dict[str, float | None]] = defaultdict(dict)
    files: dict[str, float | None] = {}
    prefix = "\0"
    for path in paths:
        # Most names differ from the one before in the DM alone.
        number = path.removeprefix(prefix).removesuffix(".singlepulse")
        if path.startswith(prefix) and number.replace(".", "", 1).isdecimal():
            files[path] = float(number)
            continue
        name = path.rpartition(os.sep)[2]
        beam, dm = headers.split_trial(name)
        if dm is None:
            beams.append((name, {path: None}))
        else:
            files, prefix = by_name[beam], path[: -len(name)] + f"{beam}_DM"
            files[path] = dm
            if not path.startswith(prefix):
                prefix = "\0"
    for beam, files in by_name.items():
        if len(set(files.values())) == len(files):
            beams.append((beam, files))
            continue
        by_folder: dict[Path, dict[float | None, str]] = defaultdict(dict)
        for path, dm in sorted(files.items()):
            by_folder[Path(path).parent].setdefault(dm, path)  # not a file and its .gz as well
        beams += [(beam, {p: dm for dm, p in found.items()}) for found in by_folder.values()]
    return beams


def read_files(source: EventSource) -> list[EventBeam]:
    contents, unreadable = read_many(source.paths, source.name)
    header = headers.beside(Path(source.paths[0]))
    known = dict(zip(source.paths, source.trial_dms, strict=False))
    return [_beam(source.name, source.paths, header, contents, known, unreadable)]


def read_bundle(source: EventSource) -> list[EventBeam]:
    bundle = Path(source.paths[0])
    contents, infs, size = {}, {}, 0
    for name, content in members(bundle, lambda n: is_singlepulse(n) or headers.is_inf(n)):
        path, size = f"{bundle}:{Path(os.sep, name)}", size + len(content)
        if size > MAX_BYTES:
            raise InputError(f"holds more than {MAX_BYTES >> 30} GiB of events", bundle)
        if is_singlepulse(name):
            contents[path] = content
        else:
            infs[path] = content
    if not contents:
        raise InputError("holds no .singlepulse files", bundle)

    found = sort_into_beams(list(contents))
    beams = []
    for label, files in found:
        first = min(files, key=lambda path: files[path] or 0)
        beam = headers.split_trial(Path(first).name)[0]
        inf: str | None = first[: first.lower().rfind(".")].removesuffix(".singlepulse") + ".inf"
        if inf not in infs:
            inf = next((p for p in infs if headers.split_trial(Path(p).name)[0] == beam), None)
        header = headers.from_inf(infs[inf], inf) if inf else headers.beside(bundle, beam)
        if sum(other == label for other, _ in found) > 1:
            label = f"{Path(first).parent.name}/{label}"
        name = source.name if len(found) == 1 else f"{source.name}:{label}"
        beams.append(_beam(name, source.paths, header, {p: contents[p] for p in files}, files, []))
    return beams


def _beam(
    name: str,
    paths: tuple[str, ...],
    header: Header,
    contents: dict[str, bytes],
    trial_dms: dict[str, float | None],
    unreadable: list[str],
) -> EventBeam:
    rows = _usual_rows(b"\n".join(contents.values()))
    if rows is None:
        parts = [_NO_ROWS]
        for path, content in list(contents.items()):
            try:
                usual = _usual_rows(content)
                parts.append(_unusual_rows(content, path) if usual is None else usual)
            except InputError as error:
                unreadable.append(str(error))
                del contents[path]
        rows = np.concatenate(parts)
    if not contents:
        raise InputError(unreadable[0])

    dm, snr, time_s, sample, downfact, step_s = np.ascontiguousarray(rows.T)
    step_s = np.where(np.isnan(step_s), sampling_s(dm, time_s, sample), step_s)
    trials = [trial for path in contents if (trial := trial_dms.get(path)) is not None]
    return assemble(
        name,
        paths,
        header,
        time_s=time_s,
        dm=dm,
        snr=snr,
        width_s=downfact * np.nan_to_num(step_s, nan=header.tsamp_s),
        trial_dms=np.array(trials) if len(trials) > 1 else None,
        unreadable=tuple(unreadable),
    )


def _usual_rows(content: bytes) -> np.ndarray | None:
    """The rows of text just as PRESTO writes it; None for any other."""
    from unsweep.formats.events.scanning import scan_rows  # Sorting files needs no Numba.

    if not content or content.isspace():
        return _NO_ROWS
    if not _USUAL_START.match(content):
        return None
    rows = scan_rows(content)
    if rows is None or 0 < rows.shape[1] < 5:
        return None
    return _six_columns(rows) if len(rows) else _NO_ROWS


def _unusual_rows(content: bytes, path: str) -> np.ndarray:
    from unsweep.formats.tables import parse_table
    from unsweep.formats.text import lines_of

    table = parse_table(lines_of(io.BytesIO(content), path), path)
    if not len(table) and (not table.names or table.find("DM") is not None):
        return _NO_ROWS
    if len(table.names) < 5 or not len(table):
        raise InputError("the columns DM, sigma, time, sample and downfact were expected", path)
    spellings = ("DM", "Sigma SNR", "Time_s Time", "Sample", "Downfact", "Sampling_s Sampling")
    named = [table.find(*names.split()) for names in spellings]
    columns = [*range(min(len(table.names), 7))] if None in named[:5] else named
    return _six_columns(np.column_stack([table.numbers(c) for c in columns if c is not None]))


def _six_columns(rows: np.ndarray) -> np.ndarray:
    """The sixth is the sampling time, which one fork of PRESTO writes; otherwise NaN."""
    if rows.shape[1] == 6 and not (rows[:, 5] >= 1).any():
        return rows
    return np.column_stack([rows[:, :5], np.full(len(rows), np.nan)])
