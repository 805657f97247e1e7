"""The two headers of a PSRFITS file that matter to a search, and where its columns lie."""

import io
import math
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from astropy.io import fits

from unsweep.errors import InputError

_NUMBER_TYPES = {"B": "u1", "I": ">i2", "J": ">i4", "K": ">i8", "E": ">f4", "D": ">f8"}
_OTHER_BYTES = {"L": 1, "A": 1, "C": 8, "M": 16, "P": 8, "Q": 16}
_DAMAGE = (OSError, EOFError, ValueError, TypeError, KeyError, OverflowError, fits.VerifyError)
_MOST_HEADER_BYTES = 400 * 2880
_MOST_UNITS = 100  # PSRFITS has about a dozen kinds of table


class Cards:
    """One FITS header, in which `*`, quoted or not, means unset."""

    def __init__(self, header: fits.Header, path: Path) -> None:
        self._header, self._path = header, path

    def text(self, key: str) -> str:
        try:
            value = self._header.get(key)
        except fits.VerifyError:
            return ""
        return "" if value is None or value == "*" else str(value).strip()

    def number(self, key: str, default: float | None = None) -> float:
        try:
            if math.isfinite(value := float(self.text(key))):
                return value
        except ValueError:
            pass
        if default is None:
            raise InputError(f"the PSRFITS header gives no number for {key}", self._path)
        return default


class Column(NamedTuple):
    offset: int  # bytes from the start of a row
    nbytes: int
    dtype: np.dtype
    scale: float  # FITS's own TSCAL and TZERO
    zero: float


@dataclass(frozen=True, kw_only=True)
class SubintTable:
    primary: Cards
    cards: Cards
    columns: dict[str, Column]
    offset: int  # of the first row in the file
    row_bytes: int


def read_subint_table(path: Path) -> SubintTable:
    """Find the SUBINT table of a search-mode file, reading none of its rows."""
    with warnings.catch_warnings(), path.open("rb") as file:
        warnings.simplefilter("ignore")  # Real files break the standard in harmless ways.
        headers = _headers(file, path)
        primary, _ = next(headers)
        _check_mode(primary, path)
        tables = (found for found in headers if found[0].text("EXTNAME").upper() == "SUBINT")
        cards, offset = next(tables, (None, 0))
        if cards is None:
            raise InputError("this has no SUBINT table; it is damaged or cut short", path)
        return SubintTable(
            primary=primary,
            cards=cards,
            columns=_columns(cards, path),
            offset=offset,
            row_bytes=int(cards.number("NAXIS1")),
        )


def _headers(file: BinaryIO, path: Path) -> Iterator[tuple[Cards, int]]:
    """Each header, and where its data start. `fits.open` would read a whole file to find an END."""
    offset, size = 0, path.stat().st_size
    for _ in range(_MOST_UNITS):
        if not 0 <= offset < size:
            return
        file.seek(offset)
        window = io.BytesIO(file.read(_MOST_HEADER_BYTES))
        try:
            header = fits.Header.fromfile(window)
            data_at = offset + window.tell()
            offset = data_at + int(header.data_size_padded)
        except _DAMAGE as error:
            raise InputError(f"a FITS header is damaged or cut short ({error})", path) from None
        yield Cards(header, path), data_at


def _check_mode(primary: Cards, path: Path) -> None:
    mode = primary.text("OBS_MODE").upper()
    if primary.text("FITSTYPE").upper() != "PSRFITS":
        raise InputError("This is a FITS file, but not PSRFITS", path)
    if mode in ("PSR", "CAL", "FOLD"):
        raise InputError("This is a folded archive; search mode is needed", path)
    if mode not in ("SEARCH", "SRCH"):
        raise InputError(f"OBS_MODE is {mode!r}; search mode is needed", path)


def _columns(cards: Cards, path: Path) -> dict[str, Column]:
    """Lay out a row from TFORM alone, as real files get TDIM wrong."""
    columns, offset = {}, 0
    for n in range(1, int(cards.number("TFIELDS")) + 1):
        form = re.match(r"(\d*)([BIJKEDLACMPQX])", cards.text(f"TFORM{n}").upper())
        if form is None:
            raise InputError(f"TFORM{n} of the SUBINT table is not a FITS column format", path)
        count, code = int(form[1] or 1), form[2]
        dtype = np.dtype(_NUMBER_TYPES.get(code, "u1"))
        nbytes = -(-count // 8) if code == "X" else count * _OTHER_BYTES.get(code, dtype.itemsize)
        scale, zero = cards.number(f"TSCAL{n}", 1), cards.number(f"TZERO{n}", 0)
        if nbytes:
            columns[cards.text(f"TTYPE{n}").upper()] = Column(offset, nbytes, dtype, scale, zero)
        offset += nbytes
    if offset != cards.number("NAXIS1"):
        raise InputError(f"the SUBINT columns take {offset} bytes, which is not NAXIS1", path)
    for name in ("DATA", "DAT_FREQ"):
        if name not in columns:
            raise InputError(f"the SUBINT table has no {name} column", path)
    return columns
