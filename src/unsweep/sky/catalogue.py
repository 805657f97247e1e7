"""Catalogues of known sources: ATNF's psrcat.db, or a table such as the RRATalog."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING

import erfa
import numpy as np

from unsweep.errors import InputError
from unsweep.formats.angles import parse_sexagesimal

if TYPE_CHECKING:
    from unsweep.formats.tables import Table

_UNKNOWN_ORBIT_SPEED = 1e-3  # v/c; among the fastest binaries
_PSRCAT_LINE = re.compile(
    r"^(@|(?:PSR[JB]|RAJ|DECJ|ELONG|ELAT|DM|[PF][01]|PEPOCH|BINARY|PB|FB0|A1|ECC)\b)"
    r"[ \t]*(\S*)[ \t]*(\d*)",
    re.MULTILINE,
)
_SPELLINGS = {
    "name": ("name", "psrj", "jname", "psr", "source", "source_name", "pulsar", "psrb", "tns_name"),
    "ra": ("ra", "raj", "ra_deg", "rajd", "ra_j2000", "right_ascension"),
    "dec": ("dec", "decj", "dec_deg", "decjd", "dec_j2000", "declination"),
    "dm": ("dm", "dm_pc_cm3", "dm_pc_cc", "dm_cm3_pc", "dispersion_measure"),
    "period": ("period", "period_s", "p0", "p0_s", "p", "p_s"),
    "period_ms": ("period_ms", "p0_ms", "p_ms"),
    "frequency": ("f0", "f0_hz", "frequency_hz"),
    "pdot": ("pdot", "p1"),
    "epoch": ("pepoch", "epoch", "epoch_mjd"),
}


@dataclass(frozen=True, kw_only=True, eq=False)
class Catalogue:
    """Known sources, one to each element of the arrays. NaN is unknown; an unknown error is 0."""

    names: list[str]
    ra_deg: np.ndarray
    dec_deg: np.ndarray
    position_err_deg: np.ndarray
    dm: np.ndarray
    dm_err: np.ndarray
    period_s: np.ndarray  # barycentric
    period_err_s: np.ndarray
    period_derivative: np.ndarray
    epoch_mjd: np.ndarray
    orbit_speed: np.ndarray  # the greatest v/c along the line of sight; 0 if isolated

    def __len__(self) -> int:
        return len(self.names)


def read_catalogue(path: str | Path) -> Catalogue:
    """Read psrcat.db, or a table with a name, and a position, DM or period, for each source."""
    with Path(path).open("rb") as file:
        is_psrcat = re.search(rb"^PSR[JB][ \t]+[JB]\d", file.read(1 << 16), re.MULTILINE)
    if is_psrcat:
        return _read_psrcat(Path(path))
    from unsweep.formats.tables import read_table  # pyarrow is slow to import

    return _from_table(read_table(path))


def _last_digit(text: str) -> float:
    """What 1 in the last digit of a number or sexagesimal angle is worth."""
    *larger, last = text.split(":")
    return 10.0 ** int(Decimal(last).as_tuple().exponent) / 60 ** len(larger)


def _records(path: Path) -> Iterator[dict[str, tuple[str, str]]]:
    record = {}
    for key, value, error in _PSRCAT_LINE.findall(path.read_text("utf-8-sig", "replace") + "\n@"):
        if key != "@":
            record[key] = value, error
        elif record:
            yield record
            record = {}


def _read_psrcat(path: Path) -> Catalogue:
    records = list(_records(path))
    names = [record.get("PSRJ", record.get("PSRB", ("unnamed", "")))[0] for record in records]

    def column(key: str) -> np.ndarray:
        """Values, and errors, which are given in units of the last digit."""
        found = np.full((2, len(records)), [[np.nan], [0.0]])
        for index, record in enumerate(records):
            if key in record:
                text, error = record[key]
                try:
                    value = parse_sexagesimal(text) if ":" in text else float(text)
                    found[:, index] = float(value), max(int(error or 0), 0.5) * _last_digit(text)  # type: ignore[arg-type]
                except (ValueError, TypeError, ArithmeticError):
                    raise InputError(
                        f"{key} of {names[index]} is {text[:40]!r}, not a number", path
                    ) from None
        return found

    ra, dec = column("RAJ") * 15, column("DECJ")
    longitude, latitude = column("ELONG"), column("ELAT")
    ecliptic = np.isnan(ra[0]) & np.isfinite(longitude[0] + latitude[0])
    angles = np.radians([longitude[0, ecliptic], latitude[0, ecliptic]])
    ra[0, ecliptic], dec[0, ecliptic] = np.degrees(erfa.eceq06(erfa.DJ00, 0, *angles))

    dm, period, spin = column("DM"), column("P0"), column("F0")
    with np.errstate(all="ignore"):
        period = np.where(np.isnan(period[0]), [1 / spin[0], spin[1] / spin[0] ** 2], period)
        orbit_hz = np.fmax(1 / (column("PB")[0] * 86400), column("FB0")[0])
        eccentricity = np.nan_to_num(column("ECC")[0])
        speed = (
            2
            * np.pi
            * orbit_hz
            * column("A1")[0]
            * np.sqrt((1 + eccentricity) / (1 - eccentricity))
        )
    binary = np.array([not record.keys().isdisjoint(("BINARY", "PB", "FB0")) for record in records])
    return Catalogue(
        names=names,
        ra_deg=ra[0],
        dec_deg=dec[0],
        position_err_deg=np.hypot(ra[1], dec[1]) + np.hypot(longitude[1], latitude[1]),
        dm=dm[0],
        dm_err=dm[1],
        period_s=period[0],
        period_err_s=np.nan_to_num(period[1]),
        period_derivative=np.fmax(column("P1")[0], -column("F1")[0] * period[0] ** 2),
        epoch_mjd=column("PEPOCH")[0],
        orbit_speed=np.where(np.isfinite(speed), speed, binary * _UNKNOWN_ORBIT_SPEED),
    )


def _from_table(table: "Table") -> Catalogue:
    def find(quantity: str, *endings: str) -> int | None:
        return table.find(
            *(name + end for name in _SPELLINGS[quantity] for end in endings or ("", "_val"))
        )

    def numbers(column: int | None) -> np.ndarray:
        return np.full(len(table), np.nan) if column is None else table.numbers(column)

    def errors(quantity: str) -> np.ndarray:
        """As given, but no less than the rounding of the value."""
        column = find(quantity)
        cells = [""] * len(table) if column is None else table.text(column)
        rounding = [_rounding(cell) for cell in cells]
        return np.fmax(abs(numbers(find(quantity, "_err", "_error"))), rounding)

    name, ra, dec = find("name"), find("ra"), find("dec")
    spin = next((q for q in ("period", "period_ms", "frequency") if find(q) is not None), "period")
    has_position = ra is not None and dec is not None
    if name is None or (find(spin) is None and not (has_position and find("dm") is not None)):
        raise InputError(
            "a catalogue needs the columns name and period, or name, ra, dec and dm; "
            f"this has {', '.join(table.names[:20]) or 'none'}",
            table.path,
        )
    if len(table) == 0:
        raise InputError("the catalogue lists no sources", table.path)
    if (ra is None) != (dec is None):
        raise InputError("a catalogue needs both ra and dec, or neither", table.path)

    period, period_err = numbers(find(spin)), errors(spin)
    period = np.where(period > 0, period, np.nan)
    if spin == "frequency":
        period, period_err = 1 / period, period_err / period**2
    unit_s = 1e-3 if spin == "period_ms" else 1.0
    ra_deg, ra_err = _angles(table, ra, find("ra", "_err", "_error"), is_ra=True)
    dec_deg, dec_err = _angles(table, dec, find("dec", "_err", "_error"), is_ra=False)
    return Catalogue(
        names=table.text(name),
        ra_deg=ra_deg,
        dec_deg=dec_deg,
        position_err_deg=np.hypot(ra_err, dec_err),
        dm=numbers(find("dm")),
        dm_err=errors("dm"),
        period_s=period * unit_s,
        period_err_s=np.nan_to_num(period_err) * unit_s,
        period_derivative=numbers(find("pdot")),
        epoch_mjd=numbers(find("epoch")),
        orbit_speed=np.zeros(len(table)),
    )


def _rounding(cell: str) -> float:
    try:
        return _last_digit(cell.replace(",", ".")) / 2
    except (ValueError, ArithmeticError):
        return 0.0


def _angles(
    table: "Table", column: int | None, error_column: int | None, *, is_ra: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Degrees and their errors. Right ascension is in hours where it is written with fields."""
    if column is None:
        return np.full(len(table), np.nan), np.zeros(len(table))
    cells = table.text(column)
    has_fields = np.array([bool(re.search(r"[:h ]", cell)) for cell in cells], bool)
    in_hours = has_fields | (has_fields.any() and not table.is_numeric(column))
    unit_deg = np.where(is_ra & in_hours, 15, 1)

    def parse(source: int) -> np.ndarray:
        values = np.full(len(table), np.nan)
        for row, cell in enumerate(table.text(source)):
            plain = cell.replace(",", ".")
            if cell and (value := parse_sexagesimal(plain)) is None:
                raise table.error(row, source, f"{cell[:40]!r} is not an angle")
            values[row] = value if cell else np.nan
        return values * unit_deg

    degrees = parse(column)
    outside = (degrees < 0) | (degrees > 360) if is_ra else abs(degrees) > 90
    if outside.any():
        raise table.error(int(outside.argmax()), column, "this angle is out of range")
    rounding = np.array([_rounding(cell) for cell in cells]) * unit_deg
    return degrees, rounding if error_column is None else np.fmax(parse(error_column), rounding)
