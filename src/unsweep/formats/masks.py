"""What users already know to leave out: PRESTO's rfifind masks and zap lists."""

import logging
import math
import re
import struct
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from unsweep.errors import InputError
from unsweep.observation import Header

if TYPE_CHECKING:
    from unsweep.formats.tables import Table

logger = logging.getLogger(__name__)

MAX_DOPPLER = 1.03e-4  # the Earth's fastest orbital speed plus its rotation, over c
_MASK_HEADER = struct.Struct("<6d3i")
_MAX_MASK_CELLS = 1 << 28
_MAX_BIRDIES = 1_000_000
_ZAP_SPELLINGS = {
    "freq": "freq frequency f centre center centre_freq center_freq birdie",
    "width": "width w df full_width freq_width",
    "harmonics": "harmonics harm harms nharm nharms nharmonics numharm num_harmonics",
    "grow": "grow increase_width",
    "bary": "bary barycentric",
}
_ZAP_PREFIX = re.compile(r'\s*"?(?:(B)"?[\s,;]*(?=["\d.])|P"?[\s,;]+"?[JB]?\d{4}[-+])', re.I)


def read_rfifind_mask(path: str | Path, header: Header) -> tuple[float, np.ndarray]:
    """Read an rfifind .mask made for the channels of `header`.

    Returns the length of an interval in seconds, and a bool array (interval, channel), highest
    frequency first, that covers the observation. At times that the mask does not cover, only the
    channels that it masks throughout are masked.
    """
    with Path(path).open("rb") as file:
        fields = _MASK_HEADER.unpack(file.read(_MASK_HEADER.size).ljust(_MASK_HEADER.size, b"\0"))
        _, _, mjd, interval_s, low_mhz, width_mhz, nchans, nintervals, _ = fields
        if not (
            nchans > 0
            and nintervals > 0
            and header.tsamp_s / 2 < interval_s < np.inf
            and 0 <= mjd < 1e6
        ):
            raise InputError("this is not an rfifind .mask file", path)
        lowest_first = _check_band(path, header, nchans, low_mhz, abs(width_mhz))
        needed = header.duration_s / interval_s
        if max(nintervals, needed) * nchans > _MAX_MASK_CELLS:
            raise InputError(f"the mask would take over {_MAX_MASK_CELLS:,} cells", path)
        most = min((nintervals + 1) * (nchans + 2), Path(path).stat().st_size // 4)
        words = np.fromfile(file, "<i4", most)

    def take(count: int, limit: int) -> np.ndarray:
        nonlocal words
        taken, words = words[:count], words[count:]
        if len(taken) < count or (taken < 0).any() or (taken >= limit).any():
            raise InputError("the rfifind mask is damaged or cut short", path)
        return taken

    channels = take(take(1, nchans + 1)[0], nchans)
    intervals = take(take(1, nintervals + 1)[0], nintervals)
    counts = take(nintervals, nchans + 1)
    masked = np.zeros((nintervals + 1, nchans), bool)  # The last row is for all other times.
    masked[:, channels] = masked[intervals] = True
    for interval, count in enumerate(counts):
        masked[interval, take(count, nchans) if count < nchans else slice(None)] = True

    # The mask may be that of a set of files, or of one of them.
    lead = (header.mjd() - mjd) * 86400 / interval_s if mjd and header.start_mjd_day else 0.0
    masked[-1] = masked[:-1].all(axis=0)
    rows = np.arange(math.ceil(needed - 1e-9))
    first, last = (rows + edge for edge in (np.floor(lead + 0.01), np.ceil(lead - 0.01)))
    first, last = (np.where((r >= 0) & (r < nintervals), r, -1).astype(int) for r in (first, last))
    if max(first.max(initial=-1), last.max(initial=-1)) < 0:
        logger.warning(
            "%s starts at MJD %.6f and %s at %.6f, so only channels masked throughout are used",
            *(path, mjd, header.name, header.mjd()),
        )
    masked = masked[:, :: -1 if lowest_first else 1]
    return interval_s, np.ascontiguousarray(masked[first] | masked[last])


def _check_band(
    path: str | Path, header: Header, nchans: int, low_mhz: float, width_mhz: float
) -> bool:
    """Refuse a mask of other channels. Return whether it counts them from the lowest."""
    span_mhz, slack_mhz = (nchans - 1) * width_mhz, header.channel_width_mhz / 4
    if nchans == header.nchans and abs(header.top_mhz - header.bottom_mhz - span_mhz) <= slack_mhz:
        if abs(low_mhz - header.bottom_mhz) <= slack_mhz:
            return True
        # PRESTO takes the first channel of any .fil as its highest, even where the band rises.
        if abs(low_mhz + span_mhz - header.bottom_mhz) <= slack_mhz:
            return False
    raise InputError(
        f"the mask is for {nchans} channels from {low_mhz:.7g} to {low_mhz + span_mhz:.7g} MHz, "
        f"but {header.name} has {header.nchans} "
        f"from {header.bottom_mhz:.7g} to {header.top_mhz:.7g}",
        path,
    )


def read_zap_list(path: str | Path) -> np.ndarray:
    """Read a .birds or .zaplist file as rows of topocentric centre and full width, in Hz.

    Harmonics are expanded, and barycentric rows are widened by the largest Doppler shift. Rows
    that name a pulsar are passed over with a warning: a catalogue labels those instead.
    """
    from unsweep.formats import tables, text  # pyarrow is slow to import

    lines, barycentric_lines = [], []
    with Path(path).open("rb") as file:
        for number, line in enumerate(text.lines_of(file, path), 1):
            prefix = _ZAP_PREFIX.match(line)
            if prefix and prefix[1]:
                barycentric_lines.append(number)
            elif prefix:
                logger.warning("%s: line %d names a pulsar, which is not zapped", path, number)
            lines.append(line if not prefix else line[prefix.end() :] if prefix[1] else "\n")
    table = tables.parse_table(lines, path, ragged=True)
    if len(table) == 0:
        logger.warning("%s lists no frequencies to zap", path)
        return np.empty((0, 2))
    if len(table.names) < 2:
        raise table.error(0, 0, "a frequency and a width in Hz are needed")

    places = _zap_columns(table)
    freq_hz, width_hz = (table.numbers(places[name], required=True) for name in ("freq", "width"))
    harmonics, grow, barycentric = (
        np.nan_to_num(table.numbers(places[name])) if name in places else np.zeros(len(table))
        for name in ("harmonics", "grow", "bary")
    )
    too_many = harmonics.clip(1, 1e9).cumsum() > _MAX_BIRDIES
    for name, wrong, cause in (
        ("freq", (freq_hz < 0) | (freq_hz > 1e9), "a frequency must lie from 0 to 1e9 Hz"),
        ("width", (width_hz < 0) | (width_hz > 1e9), "a width must lie from 0 to 1e9 Hz"),
        ("harmonics", (harmonics < 0) | (harmonics % 1 != 0), "a whole number is needed"),
        ("harmonics", too_many, f"the list is over {_MAX_BIRDIES:,} birdies"),
    ):
        if wrong.any():
            raise table.error(int(wrong.argmax()), places.get(name, 0), cause)

    rows = np.repeat(np.arange(len(table)), harmonics.clip(1).astype(int))
    harmonic = np.arange(len(rows)) - np.searchsorted(rows, rows) + 1
    centres_hz = freq_hz[rows] * harmonic
    moving = (barycentric != 0) | np.isin(np.asarray(table.lines), barycentric_lines)
    widths_hz = width_hz[rows] * np.where(grow[rows], harmonic, 1)
    return np.column_stack([centres_hz, widths_hz + 2 * MAX_DOPPLER * centres_hz * moving[rows]])


def _zap_columns(table: "Table") -> dict[str, int]:
    """Columns go by their names, and otherwise by PRESTO's order."""
    from unsweep.formats.quantities import find_quantities

    in_order = dict(zip(_ZAP_SPELLINGS, range(len(table.names)), strict=False))
    named = find_quantities(table, _ZAP_SPELLINGS)
    for column in (named[name] for name in ("freq", "width") if name in named):
        if column.unit not in ("", "hz"):
            cause = f"{table.names[column.place]!r} is not in Hz; mask radio bands with --zap-mhz"
            raise InputError(cause, table.path)
    places = {name: column.place for name, column in named.items()}
    is_presto = str(table.path).lower().endswith(".birds") and places.items() <= in_order.items()
    if "freq" in places and "width" in places and not is_presto:
        return places
    if not places.items() <= in_order.items():
        raise InputError("name the columns freq, width and, if any, harmonics", table.path)
    return in_order
