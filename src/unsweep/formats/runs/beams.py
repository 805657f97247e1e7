"""One beam's folder."""

import os
import shutil
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np

from unsweep.candidates import BeamResult, Candidate
from unsweep.errors import InputError
from unsweep.formats.runs import layout
from unsweep.formats.runs.codec import Encoder, decode
from unsweep.formats.runs.table import COLUMNS, SCALARS, csv_lines, scalars_of

RECORD = "beam.json"
_ARRAYS = "arrays.npz"
_PULSES = "pulses.csv"
_REJECTED = "rejected.csv"
_PULSES_PER_WRITE = 65536


def write_beam(
    folder: str | Path, beam: BeamResult, extra_files: Mapping[str, str] | None = None
) -> None:
    """Keep a beam's whole result in `folder`, which appears complete or not at all.

    `folder` is usually `beam_folder(run_folder, beam.name)`. An earlier result there is
    replaced, and the run then counts as unfinished until its outputs are written again.
    `extra_files` maps file names to text to keep beside the result, such as ephemerides.
    """
    folder = Path(folder).absolute()
    extra_files = extra_files or {}
    for name in extra_files:
        if name in (RECORD, _ARRAYS, _PULSES, _REJECTED, "", "..") or Path(name).name != name:
            raise ValueError(f"{name!r} cannot name an extra file of a beam")
    if folder.exists() and not (folder / RECORD).exists() and any(folder.iterdir()):
        raise InputError("holds files that are not a beam's result", folder)

    draft = folder.with_name(f".{folder.name}.{os.urandom(6).hex()}.partial")
    earlier = draft.with_suffix(".replaced")
    draft.mkdir(parents=True)
    try:
        _fill(draft, beam, extra_files)
        if folder.parent.name == layout.BEAMS:
            layout.mark_unfinished(folder.parent.parent)
        if folder.exists():
            folder.rename(earlier)
        draft.rename(folder)
    finally:
        if earlier.exists() and not folder.exists():
            earlier.rename(folder)
        shutil.rmtree(draft, ignore_errors=True)
        shutil.rmtree(earlier, ignore_errors=True)


def read_beam(folder: str | Path) -> BeamResult:
    """Read what `write_beam` kept. In `settings`, paths come back as text and tuples as lists."""
    folder = Path(folder)
    with layout.naming_damage(folder / _ARRAYS), (folder / _ARRAYS).open("rb") as file:
        arrays = dict(np.lib.npyio.NpzFile(file, allow_pickle=False))
    with layout.naming_damage(folder / RECORD):
        return layout.read_versioned_json(folder / RECORD, partial(decode, arrays))["beam"]


def read_scalars(folder: Path) -> tuple[str, list[tuple]]:
    """A beam's name and the SCALARS of its candidates, leaving its arrays on disk."""
    with layout.naming_damage(folder / RECORD):
        beam = layout.read_versioned_json(folder / RECORD)["beam"]
        rows = [
            {k: decode({}, v) if isinstance(v, dict) else v for k, v in c.items() if k in SCALARS}
            for c in beam["candidates"]
        ]
        return beam["name"], [scalars_of(Candidate(**row)) for row in rows]


def _fill(folder: Path, beam: BeamResult, extra_files: Mapping[str, str]) -> None:
    encoder = Encoder()
    record = layout.versioned_json({"beam": encoder.encode(beam)})
    columns = [name for name in COLUMNS if name in SCALARS]
    rejected = "".join(csv_lines(columns, map(vars, beam.rejected)))
    for name, text in {RECORD: record, _REJECTED: rejected, **extra_files}.items():
        (folder / name).write_text(text, "utf-8", "backslashreplace", newline="")
    np.savez(folder / _ARRAYS, **encoder.arrays())

    with (folder / _PULSES).open("w", newline="") as file:
        file.write("time_s,dm,snr,width_s\n")
        for start in range(0, len(beam.pulses), _PULSES_PER_WRITE):
            block = beam.pulses[["time_s", "dm", "snr", "width_s"]][start:][:_PULSES_PER_WRITE]
            file.writelines(map("%.7f,%.6g,%.2f,%.6g\n".__mod__, block.tolist()))
