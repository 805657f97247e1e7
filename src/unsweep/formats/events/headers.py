"""What the files beside a list of events say about the observation."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from pathlib import Path

import numpy as np

from unsweep.errors import InputError
from unsweep.formats.angles import parse_sexagesimal, pointing
from unsweep.formats.archives import is_bundle, members, plain_name, read_bytes
from unsweep.formats.presto import parse_inf
from unsweep.observation import Header

UNKNOWN = Header(name="", freqs_mhz=np.zeros(1), channel_width_mhz=0.0, tsamp_s=0.0, nsamples=0)

_TRIAL = re.compile(r"(.*)_(?:DM|dm)(-?\d+(?:\.\d+)?)(_.*?)?\.[A-Za-z]+(?:\.gz|\.GZ)?")


def split_trial(name: str) -> tuple[str, float | None]:
    """`a_DM12.30.singlepulse.gz` as the beam's name, `a`, and the trial's DM if there is one."""
    if match := _TRIAL.fullmatch(name):
        beam, dm, rest = match.groups("")
        return beam + rest, float(dm)
    return name[: plain_name(name).rfind(".")], None


def is_inf(name: str) -> bool:
    return plain_name(name).endswith(".inf")


def with_band(header: Header, low_mhz: float, high_mhz: float) -> Header:
    centre_mhz = np.array([(low_mhz + high_mhz) / 2])
    return replace(header, freqs_mhz=centre_mhz, channel_width_mhz=high_mhz - low_mhz)


def with_position(header: Header, ra: str, dec: str) -> Header:
    ra_deg, dec_deg = pointing(parse_sexagesimal(ra), parse_sexagesimal(dec))
    return replace(header, ra_deg=ra_deg, dec_deg=dec_deg)


def from_inf(content: bytes, path: str | Path) -> Header:
    """The header of the whole observation, from the .inf of one of its DM trials."""
    series, nchans = parse_inf(content.decode("utf-8-sig", "replace"), Path(path))
    if not series.top_mhz:
        series, nchans = replace(series, channel_width_mhz=0.0), 1
    step_mhz = series.bandwidth_mhz / nchans
    return replace(
        series,
        freqs_mhz=series.top_mhz - step_mhz * np.arange(nchans),
        channel_width_mhz=step_mhz,
        series_dm=None,
        problems=(),  # a padded series is usual, and no fault of the events
    ).checked(path)


def beside(path: Path, beam: str | None = None) -> Header:
    """From the .inf, .inf bundle or SPEGID `inf.txt` that goes with `path`; or UNKNOWN."""
    beam = split_trial(path.name)[0] if beam is None else beam
    for found in filter(Path.is_file, _companions(path, beam)):
        if is_bundle(found.name):
            inside = members(found, lambda name: is_inf(name) and split_trial(name)[0] == beam)
            for name, content in islice(inside, 1):
                return from_inf(content, f"{found}:{name}")
        else:
            return from_inf(read_bytes(found), found) if is_inf(found.name) else _spegid(found)
    return UNKNOWN


def companion_of(path: Path) -> Path | None:
    """The file that `beside` would read first."""
    return next(filter(Path.is_file, _companions(path, split_trial(path.name)[0])), None)


@lru_cache(4)
def _infs(folder: Path, _changed_ns: int) -> dict[str, str]:
    """Each beam's first .inf. One folder may hold thousands of beams, and is listed once."""
    names = sorted(name for name in os.listdir(folder) if name[-4:] == ".inf")  # noqa: PTH208
    return {split_trial(name)[0]: name for name in reversed(names)}


def _companions(path: Path, beam: str) -> Iterator[Path]:
    stem = path.name[: plain_name(path.name).rfind(".")]
    for name in (f"{stem}.inf", f"{stem}.inf.gz", f"{beam}.inf", f"{beam}_rfifind.inf"):
        yield path.with_name(name)
    folder = path.parent.absolute()
    if name := _infs(folder, folder.stat().st_mtime_ns).get(beam, ""):
        yield path.with_name(name)
    if is_bundle(path.name):
        yield path.with_name(path.name.replace("singlepulse", "inf"))
    yield path.with_name(f"{beam}_inf.tgz")
    prefix = beam.removesuffix("singlepulses")
    yield from (path.with_name(f"{start}inf.txt") for start in (f"{prefix}_", prefix, ""))


def _spegid(path: Path) -> Header:
    from unsweep.formats.tables import read_table

    table = read_table(path)
    if len(table) != 1:
        raise InputError(f"one row about the beam was expected, not {len(table)}", path)
    low_mhz, width_mhz = (
        float(table.numbers(name, required=True)[0])
        for name in ("central_freq_low_chan", "total_bandwidth")
    )
    source, ra, dec = (
        "" if table.find(name) is None else table.text(name)[0]
        for name in ("object_obs", "RA", "Dec")
    )
    header = with_band(replace(UNKNOWN, source_name=source), low_mhz, low_mhz + abs(width_mhz))
    return with_position(header, ra, dec)


def of_data_file(listing: Path, data_file: str) -> Header | None:
    """The header of the raw file that a list names, if it is still there or beside the list."""
    from unsweep.formats.opening import open_observation

    for path in (listing.parent / data_file, listing.parent / Path(data_file).name):
        try:
            if path.is_file():
                return open_observation(path).header
        except (InputError, OSError):
            continue  # The events can be read without it.
    return None
