"""One beam's folder."""

import errno
import os
import shutil
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np

from unsweep.candidates import BeamResult
from unsweep.errors import InputError
from unsweep.formats.runs import layout
from unsweep.formats.runs.codec import Encoder, decode
from unsweep.formats.runs.digest import DIGEST, digest_json, digest_of, read_digest
from unsweep.formats.runs.layout import RECORD
from unsweep.formats.runs.table import COLUMNS, SCALARS, csv_lines

_ARRAYS = "arrays.npz"
_PULSES = "pulses.csv"
_REJECTED = "rejected.csv"
_PULSES_PER_WRITE = 65536


def write_beam(
    folder: str | Path,
    beam: BeamResult,
    extra_files: Mapping[str, str] | None = None,
    owner: str = "",
) -> None:
    """Keep a beam's whole result in `folder`, which appears complete or not at all.

    `folder` is usually `beam_folder(run_folder, beam.name)`. An earlier result there is
    replaced, and the run then counts as unfinished until its outputs are written again.
    `extra_files` maps file names to text to keep beside the result, such as ephemerides.
    With an `owner`, a result of another owner is left alone, and FileExistsError is raised.
    """
    folder = Path(folder).absolute()
    extra_files = extra_files or {}
    for name in extra_files:
        if (
            name in (RECORD, DIGEST, _ARRAYS, _PULSES, _REJECTED, "", "..")
            or Path(name).name != name
        ):
            raise ValueError(f"{name!r} cannot name an extra file of a beam")
    if folder.exists() and not (folder / RECORD).exists() and any(folder.iterdir()):
        raise InputError("holds files that are not a beam's result", folder)

    draft = folder.with_name(f".{folder.name}.{os.urandom(6).hex()}.partial")
    earlier = draft.with_suffix(".replaced")
    draft.mkdir(parents=True)
    try:
        _fill(draft, beam, {DIGEST: digest_json(digest_of(beam, owner)), **extra_files})
        if folder.parent.name == layout.BEAMS:
            layout.mark_unfinished(folder.parent.parent)
        if folder.exists():
            if owner and (folder / DIGEST).exists() and read_digest(folder).owner != owner:
                raise FileExistsError(folder)
            folder.rename(earlier)
        try:
            draft.rename(folder)
        except OSError as error:  # Another process may have taken the name just now.
            raise FileExistsError(folder) if error.errno == errno.ENOTEMPTY else error from None
    finally:
        if earlier.exists() and not folder.exists():
            earlier.rename(folder)
        shutil.rmtree(draft, ignore_errors=True)
        shutil.rmtree(earlier, ignore_errors=True)


def read_beam(folder: str | Path, *, arrays: bool = True) -> BeamResult:
    """Read what `write_beam` kept. In `settings`, paths come back as text and tuples as lists.

    Without `arrays`, which is quicker, None stands for each of them.
    """
    folder, stored = Path(folder), None
    if arrays:
        with layout.naming_damage(folder / _ARRAYS), (folder / _ARRAYS).open("rb") as file:
            stored = dict(np.lib.npyio.NpzFile(file, allow_pickle=False))
    with layout.naming_damage(folder / RECORD):
        return layout.read_versioned_json(folder / RECORD, partial(decode, stored))["beam"]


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
