"""PRESTO's dedispersed series: samples in a .dat file, described by the .inf beside it."""

import math
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from unsweep.errors import InputError
from unsweep.files import atomic_path, read_text
from unsweep.formats.angles import format_pointing, parse_sexagesimal, pointing
from unsweep.formats.checks import check_sampling, describe_gaps
from unsweep.formats.options import Overrides
from unsweep.formats.packing import Packing
from unsweep.observation import Header, Observation

_UNKNOWN = "Unknown"
# The first "=" that is not inside a label's brackets, as in "(1=yes, 0=no)".
_INF_LINE = re.compile(r"((?:[^=(]|\([^)]*\))*)=(.*)")


class PrestoObservation(Observation):
    """One .dat file; `path` names either it or its .inf."""

    def __init__(self, path: Path, overrides: Overrides) -> None:
        overrides.refuse_idle(path, 32, 1)
        self._path, inf_path = _pair(path)
        for needed in (self._path, inf_path):
            if not needed.is_file():
                raise InputError(f"a PRESTO series needs {needed.name} beside it", path)
        header, _ = parse_inf(read_text(inf_path, "a PRESTO .inf file"), inf_path)
        self.header = replace(header, name=path.name)
        self.dtype = np.dtype(np.float32)
        nbytes = self._path.stat().st_size
        if nbytes != 4 * self.header.nsamples:
            raise InputError(
                f"{inf_path.name} promises {self.header.nsamples} samples, "
                f"but {self._path.name} holds {nbytes / 4:.15g}",
                path,
            )

    def _fill(self, start: int, block: np.ndarray) -> None:
        with self._path.open("rb", buffering=0) as file:
            Packing(nbits=32, nchans=1).decode(file, 0, start, block)
        for first, stop in self.header.gaps:
            block[max(0, first - start) : max(0, stop - start)] = 0


def _pair(path: Path) -> tuple[Path, Path]:
    """The .dat and .inf names. A name such as `a_DM12.30` has no suffix to replace."""
    base = path.stem if path.suffix.lower() in (".dat", ".inf") else path.name
    suffixes = (".DAT", ".INF") if path.suffix in (".DAT", ".INF") else (".dat", ".inf")
    return path.with_name(base + suffixes[0]), path.with_name(base + suffixes[1])


def parse_inf(text: str, path: Path) -> tuple[Header, int]:
    """The series' header, whose one frequency is the highest channel's; and how many there were."""
    matches = map(_INF_LINE.match, text.split("Any additional notes")[0].splitlines())
    lines = [(" ".join(m[1].lower().split()), m[2].strip()) for m in matches if m]

    def value(label: str) -> str:
        return next((found for key, found in lines if key.startswith(label.lower())), "")

    def number(label: str, default: float | None = None) -> float:
        if not value(label) and default is not None:
            return default
        try:
            if math.isfinite(found := float(value(label))):
                return found
        except ValueError:
            pass
        cause = f"is {value(label)[:40]!r}, not a number" if value(label) else "is missing"
        raise InputError(f"the line '{label}' {cause}", path)

    nsamples, tsamp_s = int(number("Number of bins")), number("Width of each time series bin")
    nchans = max(1, int(number("Number of channels", 1)))
    check_sampling(path, 32, nchans, 1, tsamp_s)
    if nsamples < 1:
        raise InputError("the series has no samples", path)
    step_mhz = abs(number("Channel bandwidth", 0))
    low_mhz = number("Central freq of low channel", 0)
    day, fraction = divmod(number("Epoch of observation", 0), 1)
    if digits := re.fullmatch(r"(\d{1,9})(\.\d+)", value("Epoch of observation")):
        day, fraction = int(digits[1]), float(digits[2])  # keeps what one float would lose
    ra_deg, dec_deg = pointing(
        parse_sexagesimal(value("J2000 Right Ascension")),
        parse_sexagesimal(value("J2000 Declination")),
    )
    gaps = _gaps([found for key, found in lines if key.startswith("on/off")], nsamples, path)
    telescope = value("Telescope used")
    header = Header(
        name=path.name,
        freqs_mhz=np.array([low_mhz and low_mhz + step_mhz * (nchans - 1)]),
        channel_width_mhz=abs(number("Total bandwidth", 0)),
        tsamp_s=tsamp_s,
        nsamples=nsamples,
        start_mjd_day=int(day),
        start_mjd_s=fraction * 86400,
        source_name=value("Object being observed"),
        telescope="" if telescope.startswith((_UNKNOWN, "None", "Fake")) else telescope,
        ra_deg=ra_deg,
        dec_deg=dec_deg,
        series_dm=number("Dispersion measure", 0),
        barycentric=bool(number("Barycentered", 0)),
        gaps=gaps,
        problems=tuple(describe_gaps(gaps, tsamp_s, "from the padded series")),
    )
    return header, nchans


def _gaps(pairs: list[str], nsamples: int, path: Path) -> tuple[tuple[int, int], ...]:
    """What lies between inclusive `first, last` ranges of data."""
    gaps, position = [], 0
    for pair in pairs:
        match = re.fullmatch(r"(\d{1,18})\s*,\s*(\d{1,18})", pair)
        if match is None or int(match[1]) > int(match[2]):
            raise InputError(f"{pair[:40]!r} is not an on/off pair of sample numbers", path)
        first, last = int(match[1]), int(match[2])
        if first >= nsamples - 1:  # The pair that only marks the end of the padding.
            break
        if first > position:
            gaps.append((position, first))
        position = max(position, last + 1)
    if 0 < position < nsamples:
        gaps.append((position, nsamples))
    return tuple(gaps)


def write_series(path: str | Path, header: Header, series: np.ndarray) -> None:
    """Write a dedispersed series as `path`.dat and .inf; `path` may end in either, or neither.

    `header` is the source observation's, so that the .inf can give the band, with the
    `series_dm`, `tsamp_s`, `nsamples` and `gaps` of the series.
    """
    if series.size != header.nsamples:
        raise InputError(
            f"the header has {header.nsamples} samples, the series {series.size}", path
        )
    with atomic_path(_pair(Path(path))[0]) as dat:
        np.asarray(series, "<f4").tofile(dat)
        write_inf(path, header)


def write_inf(path: str | Path, header: Header) -> None:
    """Write only the .inf of `write_series`, for a .dat that is written piece by piece."""
    dat_path, inf_path = _pair(Path(path))
    with atomic_path(inf_path) as inf:
        inf.write_text(_format_inf(dat_path.stem, header), "utf-8")


def _format_inf(name: str, header: Header) -> str:
    ra, dec = format_pointing(header.ra_deg, header.dec_deg)
    days, seconds = divmod(header.start_mjd_s, 86400)
    fraction = f"{min(seconds / 86400, 1 - 1e-15):.15f}"[1:]
    # Even steps, so that readers work out the right top channel for an uneven band too.
    step_mhz = (header.top_mhz - header.bottom_mhz) / max(1, header.nchans - 1)
    lines = [
        ("Data file name without suffix", name),
        ("Telescope used", header.telescope or _UNKNOWN),
        ("Instrument used", _UNKNOWN),
        ("Object being observed", header.source_name or _UNKNOWN),
        ("J2000 Right Ascension (hh:mm:ss.ssss)", ra),
        ("J2000 Declination     (dd:mm:ss.ssss)", dec),
        ("Data observed by", _UNKNOWN),
        ("Epoch of observation (MJD)", f"{header.start_mjd_day + int(days)}{fraction}"),
        ("Barycentered?           (1 yes, 0 no)", int(header.barycentric)),
        ("Number of bins in the time series", header.nsamples),
        ("Width of each time series bin (sec)", header.tsamp_s),
        ("Any breaks in the data? (1 yes, 0 no)", int(bool(_on_ranges(header)))),
        *(
            (f"On/Off bin pair #{number:3d}", f"{first:<11d}, {last}")
            for number, (first, last) in enumerate(_on_ranges(header), 1)
        ),
        ("Type of observation (EM band)", "Radio"),
        ("Beam diameter (arcsec)", 0),
        ("Dispersion measure (cm-3 pc)", header.series_dm or 0.0),
        ("Central freq of low channel (MHz)", header.bottom_mhz),
        ("Total bandwidth (MHz)", header.bandwidth_mhz),
        ("Number of channels", header.nchans),
        ("Channel bandwidth (MHz)", step_mhz or header.channel_width_mhz),
        ("Data analyzed by", "unsweep"),
    ]
    body = "".join(f" {label:<39}=  {' '.join(str(value).split())}\n" for label, value in lines)
    return f"{body} Any additional notes:\n    Written by unsweep.\n"


def _on_ranges(header: Header) -> list[tuple[int, int]]:
    """Inclusive ranges of data, ending at the last sample; none if there is no gap."""
    last = header.nsamples - 1
    edges = [min(edge, last + 1) for gap in header.gaps for edge in gap]
    pairs = zip([0, *edges[1::2]], [*edges[::2], last + 1], strict=True)
    ranges = [(start, stop - 1) for start, stop in pairs if stop > start]
    if ranges == [(0, last)]:
        return []
    return ranges if ranges and ranges[-1][1] == last else [*ranges, (last, last)]
