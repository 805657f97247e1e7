"""A header as plain values for programs, and as lines for people."""

from dataclasses import fields
from typing import Any

from unsweep.formats.angles import format_pointing
from unsweep.observation import Header

_DERIVED = ("nchans", "duration_s", "top_mhz", "bottom_mhz", "centre_mhz", "bandwidth_mhz")


def summarise(header: Header) -> dict[str, Any]:
    """Everything in `header` but its list of channels, ready for JSON."""
    names = [field.name for field in fields(header) if field.name != "freqs_mhz"]
    return {name: getattr(header, name) for name in (*names, *_DERIVED)} | {
        "start_mjd": header.mjd()
    }


def describe(header: Header) -> str:
    """The header and the file's faults, one to a line."""
    position = " ".join(format_pointing(header.ra_deg, header.dec_deg))
    frame = "barycentric" if header.barycentric else "topocentric"
    lines = [
        ("File", header.name),
        ("Source", header.source_name),
        ("Telescope", header.telescope),
        ("Position", "" if header.ra_deg is None else f"{position} (J2000)"),
        ("Start", f"MJD {header.mjd():.10f} ({frame})" if header.start_mjd_day else ""),
        ("Length", f"{header.duration_s:.6g} s"),
        ("Samples", f"{header.nsamples} of {header.tsamp_s * 1e6:.9g} µs, {header.nbits}-bit"),
    ]
    if header.series_dm is None:
        band = f"{header.top_mhz:.9g} to {header.bottom_mhz:.9g} MHz"
        lines.append(("Channels", f"{header.nchans} of {header.channel_width_mhz:.9g} MHz, {band}"))
    else:
        reference = f", referred to {header.top_mhz:.9g} MHz" if header.top_mhz else ""
        lines.append(("Dedispersed", f"at DM {header.series_dm:.9g}{reference}"))
    if header.coherent_dm:
        lines.append(("Coherent DM", f"{header.coherent_dm:.9g}"))
    lines += [("Problem", problem) for problem in header.problems]
    text = (f"{label:<13}{value or 'unknown'}" for label, value in lines)
    return "\n".join("".join(c if c.isprintable() else "?" for c in line) for line in text)
