"""Telling formats apart, behind one function."""

import os
from collections.abc import Sequence
from pathlib import Path

from unsweep.errors import InputError
from unsweep.formats.joining import join
from unsweep.formats.options import BitOrder, Overrides, Polarisations
from unsweep.formats.presto import PrestoObservation
from unsweep.formats.sigproc import SigprocObservation
from unsweep.observation import Observation


def open_observation(
    paths: str | Path | Sequence[str | Path],
    *,
    bit_order: BitOrder | None = None,
    signed: bool | None = None,
    polarisations: Polarisations | None = None,
    scales: bool | None = None,
    offsets: bool | None = None,
    weights: bool | None = None,
) -> Observation:
    """Open a SIGPROC, search-mode PSRFITS or PRESTO file, or several as one observation.

    Samples are read only when asked for, and nothing needs closing. Faults that do not stop a
    search are listed in `header.problems`. The options overrule the file:

    - `bit_order`: whether a byte's first sample is in its "low" or "high" bits.
    - `signed`: whether integer samples are signed.
    - `polarisations`: "sum" adds the first two; "first" takes the first, as for Stokes I.
    - `scales`, `offsets`, `weights`: False leaves that PSRFITS column unapplied.

    Raises InputError if a file cannot be searched, or an option has no effect on it.
    """
    overrides = Overrides(
        bit_order=bit_order,
        signed=signed,
        polarisations=polarisations,
        scales=scales,
        offsets=offsets,
        weights=weights,
    )
    names = [paths] if isinstance(paths, str | os.PathLike) else paths
    parts = []
    for name in names:
        part = _open_file(Path(name), overrides)
        part.header = part.header.checked(name)
        parts.append(part)
    if not parts:
        raise InputError("no file was given")
    if len({type(part) for part in parts}) > 1:
        raise InputError("files of different formats cannot be joined", parts[0].header.name)
    return parts[0] if len(parts) == 1 else join(parts)


def _open_file(path: Path, overrides: Overrides) -> Observation:
    if not path.is_file():
        raise InputError("this is not a regular file" if path.exists() else "no such file", path)
    with path.open("rb") as file:
        start = file.read(16)
    if start[4:] == b"HEADER_START":
        return SigprocObservation(path, overrides)
    if start.startswith(b"SIMPLE  ="):
        from unsweep.formats.psrfits import PsrfitsObservation  # astropy is slow to import

        return PsrfitsObservation(path, overrides)
    if path.suffix.lower() in (".dat", ".inf"):
        return PrestoObservation(path, overrides)
    if not start:
        raise InputError("the file is empty", path)
    raise InputError(
        "this has no SIGPROC or PSRFITS header, and is not a PRESTO .dat or .inf file; "
        "headerless and compressed data cannot be read",
        path,
    )
