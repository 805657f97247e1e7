"""The headerless candidate lists of Heimdall, TransientX and MeerTRAP."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from unsweep.errors import InputError
from unsweep.formats.events import headers
from unsweep.formats.events.beam import EventBeam, EventSource, assemble
from unsweep.formats.events.naming import heimdall_block, is_pulsarx
from unsweep.formats.tables import Table, read_table
from unsweep.observation import Header

# No Heimdall block is this long, so a greater shift in the implied start is a new observation.
_LONGEST_BLOCK_S = 600
MJD_RANGE = (40_000, 100_000)  # 1968 to 2132


def by_beam(name: str, labels: list[str]) -> Iterator[tuple[str, np.ndarray]]:
    """The name and the rows of each beam in a list, given each row's label."""
    distinct, which, counts = np.unique(labels, return_inverse=True, return_counts=True)
    if len(distinct) <= 1:
        yield name, np.arange(len(labels))
        return
    parts = np.split(np.argsort(which, kind="stable"), np.cumsum(counts)[:-1])
    for label, rows in zip(distinct, parts, strict=True):
        yield f"{name}:{label}", rows


def read_mjd(table: Table, column: int) -> np.ndarray:
    mjd = table.numbers(column, required=True)
    if (wrong := (mjd < MJD_RANGE[0]) | (mjd > MJD_RANGE[1])).any():
        raise table.error(int(wrong.argmax()), column, f"{mjd[wrong][0]:.12g} is not an MJD")
    return mjd


def times_from_mjd(mjd: np.ndarray, header: Header) -> tuple[np.ndarray, Header]:
    """Seconds from the header's start or, if it has none, from the first event."""
    if not header.start_mjd_day and len(mjd):
        note = "the start of the observation is unknown, so times count from the first event"
        header = header.starting_at(float(mjd.min()))
        header = replace(header, problems=(*header.problems, note))
    return (mjd - header.start_mjd_day) * 86400 - header.start_mjd_s, header


def _table(path: str, tool: str, least_columns: int) -> Table:
    if is_pulsarx(path):
        raise InputError("this is PulsarX's list of periodic candidates, not of pulses", path)
    table = read_table(path)
    if len(table.names) < least_columns and (len(table) or table.has_header):
        cause = f"a {tool} list has {least_columns} columns or more, but this has"
        raise InputError(f"{cause} {len(table.names)}", path)
    return table


def _no_events(source: EventSource) -> list[EventBeam]:
    none = np.empty(0)
    columns = {"time_s": none, "dm": none, "snr": none, "width_s": none}
    return [assemble(source.name, source.paths, headers.UNKNOWN, clustered=True, **columns)]


def read_heimdall(source: EventSource) -> list[EventBeam]:
    """One file for each block of a beam; the coincidencer's files hold all beams."""
    observations: dict[str, list[np.ndarray]] = {}
    unreadable = []
    blocks: list[np.ndarray] = []
    last_start_s = 0.0
    for path in source.paths:
        try:
            table = _table(path, "Heimdall", 9)
            if not len(table):
                continue
            beam = table.numbers(13) if len(table.names) >= 14 else np.zeros(len(table))
            block = np.column_stack([*(table.numbers(i, required=True) for i in range(6)), beam])
        except (InputError, OSError) as error:
            unreadable.append(str(error))
            continue
        start_s = _block_utc_s(path) - block[:, 2].min()
        if (
            not blocks
            or block[:, 2].max() < blocks[-1][:, 2].min()
            or abs(start_s - last_start_s) > _LONGEST_BLOCK_S
        ):
            blocks = observations[Path(path).name] = []
        blocks.append(block)
        last_start_s = start_s
    if len(unreadable) == len(source.paths):
        raise InputError(unreadable[0])

    header = headers.beside(Path(source.paths[0]))
    beams = []
    for first_file, blocks in observations.items():
        rows = np.concatenate(blocks)
        snr, sample, time_s, octave, _, dm, beam = rows.T
        # Times have only six digits, but sample numbers are exact.
        step_s = time_s @ sample / (sample @ sample) if sample.any() else np.nan
        if sample.any() and np.allclose(sample * step_s, time_s, rtol=2e-5, atol=0):
            time_s = sample * step_s
        title = source.name if len(observations) == 1 else first_file
        for name, mine in by_beam(title, [f"{number:02.0f}" for number in beam]):
            beams.append(
                assemble(
                    name,
                    source.paths,
                    header,
                    time_s=time_s[mine],
                    dm=dm[mine],
                    snr=snr[mine],
                    width_s=2 ** octave[mine].clip(0, 40) * step_s,
                    clustered=True,
                )
            )
    beams = beams or _no_events(source)
    return [replace(beams[0], unreadable=tuple(unreadable)), *beams[1:]]


def _block_utc_s(path: str) -> float:
    block = heimdall_block(Path(path).name)
    try:
        utc = datetime.strptime(re.sub(r"\D", "", block[0] if block else ""), "%Y%m%d%H%M%S")
    except ValueError:
        return np.nan
    return utc.replace(tzinfo=UTC).timestamp()


def read_transientx(source: EventSource) -> list[EventBeam]:
    table = _table(source.paths[0], "TransientX", 11)
    if not len(table):
        return _no_events(source)
    path = Path(source.paths[0])
    others = (table.numbers(i, required=True) for i in range(3, 8))
    values = np.column_stack([read_mjd(table, 2), *others])
    beam_names, data_files = table.text(0), table.text(10)
    labels = beam_names
    if len(set(data_files)) > len(set(beam_names)):
        labels = [f"{b}:{Path(f).name}" for b, f in zip(beam_names, data_files, strict=True)]
    beams = []
    for name, rows in by_beam(source.name, labels):
        mine = np.unique(values[rows], axis=0)  # A rerun appends the same rows again.
        mjd, dm, width_ms, snr = mine.T[:4]
        header = headers.of_data_file(path, data_files[rows[0]]) or headers.beside(path)
        if not header.bandwidth_mhz:  # Each row gives the part of the band that its pulse fills.
            header = headers.with_band(header, mine[:, 4:].min(), mine[:, 4:].max())
        time_s, header = times_from_mjd(mjd, header)
        columns = {"time_s": time_s, "dm": dm, "snr": snr, "width_s": width_ms / 1e3}
        beams.append(assemble(name, source.paths, header, clustered=True, **columns))
    return beams


def read_spccl(source: EventSource) -> list[EventBeam]:
    """MJD, DM, width in ms, S/N, beam, [its mode], RA, Dec; perhaps after a running number."""
    table = _table(source.paths[0], "MeerTRAP", 4)
    if not len(table):
        return _no_events(source)
    second = table.numbers(1, required=True)
    first = int(len(table.names) > 4 and bool((second > MJD_RANGE[0]).all()))
    mjd = read_mjd(table, first)
    dm, width_ms, snr = (table.numbers(first + i, required=True) for i in (1, 2, 3))
    rest = [table.text(i) for i in range(first + 4, len(table.names))]
    angles = [cells for cells in rest if re.fullmatch(r"[-+]?\d+:\d+:[\d.,]+", cells[0])]
    # Beams are timed from one start, so that a pulse seen in several has one time.
    time_s, shared = times_from_mjd(mjd, headers.beside(Path(source.paths[0])))
    beams = []
    for name, rows in by_beam(source.name, rest[0] if rest else [""] * len(table)):
        header = shared
        if len(angles) >= 2:
            header = headers.with_position(shared, angles[0][rows[0]], angles[1][rows[0]])
        columns = {"time_s": time_s, "dm": dm, "snr": snr, "width_s": width_ms / 1e3}
        columns = {key: column[rows] for key, column in columns.items()}
        beams.append(assemble(name, source.paths, header, clustered=True, **columns))
    return beams
