"""The keywords at the start of a SIGPROC file."""

import math
import struct
from pathlib import Path
from typing import Any, BinaryIO

from unsweep.errors import InputError
from unsweep.formats.angles import format_pointing

_STRING = "s"
_MAX_STRING_BYTES = 4096
_KEYWORDS_BY_TYPE = {
    _STRING: "source_name rawdatafile obs_date obs_time",
    "i": "telescope_id machine_id data_type barycentric pulsarcentric nbits nchans nifs nbeams "
    "ibeam nsamples nbins hdrlen orig_hdrlen new_hdrlen sampsize",
    "d": "tstart tsamp fch1 foff fchannel src_raj src_dej az_start za_start refdm period flux pb "
    "ecc asini bandwidth fbottom ftop accel",
    "b": "signed",
    "q": "npuls",
    "": "HEADER_START HEADER_END FREQUENCY_START FREQUENCY_END",
}
_TYPES = {key: code for code, keys in _KEYWORDS_BY_TYPE.items() for key in keys.split()}


def read_keywords(file: BinaryIO, path: Path) -> tuple[dict[str, Any], bool]:
    """The header's values, and whether the file is big-endian. It leaves `file` at the data."""
    big_endian = file.read(16)[0] == 0

    def take(code: str) -> Any:
        layout = struct.Struct((">" if big_endian else "<") + code)
        stored = file.read(layout.size)
        if len(stored) < layout.size:
            raise InputError("the file ends inside its SIGPROC header", path)
        return layout.unpack(stored)[0]

    def take_string() -> str:
        length = take("i")
        if not 0 <= length <= _MAX_STRING_BYTES:
            raise InputError(f"the SIGPROC header is damaged near byte {file.tell() - 4}", path)
        return take(f"{length}s").decode(errors="replace").strip("\0 ")

    values: dict[str, Any] = {"fchannel": []}
    while (key := take_string()) != "HEADER_END":
        if key not in _TYPES:
            raise InputError(f"the SIGPROC header has an unknown keyword, {key[:40]!r}", path)
        if key == "fchannel":
            values[key].append(take("d"))
        elif code := _TYPES[key]:
            values[key] = take_string() if code == _STRING else take(code)
    return values, big_endian


def encode_keywords(values: list[tuple[str, Any]]) -> bytes:
    """A whole little-endian header."""
    parts = []
    for key, value in [("HEADER_START", ""), *values, ("HEADER_END", "")]:
        parts.append(_encode_string(key))
        if code := _TYPES[key]:
            parts.append(
                _encode_string(value) if code == _STRING else struct.pack(f"<{code}", value)
            )
    return b"".join(parts)


def _encode_string(text: str) -> bytes:
    stored = text.encode("ascii", errors="replace")[:79] or b"unknown"  # PRESTO's limits
    return struct.pack("<i", len(stored)) + stored


def decode_angle(packed: float) -> float:
    """Hours or degrees from a number written as ±ddmmss.s; the sign belongs to the whole."""
    whole, rest = divmod(abs(packed), 10_000)
    minutes, seconds = divmod(rest, 100)
    return math.copysign(whole + minutes / 60 + seconds / 3600, packed)


def encode_pointing(ra_deg: float | None, dec_deg: float | None) -> list[float]:
    return [float(text.replace(":", "")) for text in format_pointing(ra_deg, dec_deg)]
