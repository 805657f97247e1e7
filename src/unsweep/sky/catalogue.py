"""Catalogues of known sources: ATNF's psrcat.db, a par file, or a table such as the RRATalog."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING

import erfa
import numpy as np

from unsweep.errors import InputError
from unsweep.files import read_text
from unsweep.formats.angles import parse_sexagesimal

if TYPE_CHECKING:
    from unsweep.formats.quantities import Quantity
    from unsweep.formats.tables import Table

_UNKNOWN_ORBIT_SPEED = 1e-3  # v/c; among the fastest binaries
_PSRCAT_NAME = re.compile(rb"(?:^|[\r\n]|\xef\xbb\xbf)[ \t]*PSR[JB]?[ \t]+[JB]?\d{4}[-+]", re.I)
_PSRCAT_LINE = re.compile(
    r"^[ \t]*(@|(?:PSR[JB]?|RAJ|DECJ|ELONG|ELAT|DM|[PF][01]|PEPOCH|BINARY|PB|FB0|A1|ECC)\b)"
    r"[ \t]*(\S*)[ \t]*(\d{1,9}(?!\S))?",
    re.MULTILINE | re.IGNORECASE,
)
_NAMES = "name psrj jname psr source source_name pulsar psrb tns_name"
_MEASURED = {
    "ra": "ra raj rajd ra_j2000 right_ascension",
    "dec": "dec decj decjd dec_j2000 declination",
    "dm": "dm dm_pc_cm3 dm_pc_cc dm_cm3_pc dispersion_measure",
    "period": "period p0 p spin_period",
    "f0": "f0 spin_frequency frequency",
    "pdot": "pdot p1",
    "f1": "f1",
    "epoch": "pepoch epoch",
    **{key: key for key in ("binary", "pb", "a1", "ecc")},
}
_HOURS = ("h", "hr", "hours", "hms")
_ISOLATED = ("", "0", "n", "no", "false", "none", "isolated")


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
    """Read psrcat.db, a par file, or a table with names, and periods or positions and DMs."""
    with Path(path).open("rb") as file:
        is_psrcat = _PSRCAT_NAME.search(file.read(1 << 16))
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
    for key, value, error in _PSRCAT_LINE.findall(read_text(path, "a catalogue") + "\n@"):
        if key != "@":
            record[key.upper()] = value, error
        elif record:
            yield record
            record = {}


def _read_psrcat(path: Path) -> Catalogue:
    records = list(_records(path))
    names = [
        next((record[key][0] for key in ("PSRJ", "PSRB", "PSR") if key in record), "unnamed")
        for record in records
    ]

    def column(key: str) -> np.ndarray:
        """Values, and errors, which are given in units of the last digit."""
        found = np.full((2, len(records)), [[np.nan], [0.0]])
        for index, record in enumerate(records):
            if key in record:
                text, error = record[key]
                try:
                    text = re.sub(r"(?<=[\d.])[dD](?=[-+]?\d)", "E", text)  # Fortran's exponent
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
        orbit_speed=_orbit_speed(binary, orbit_hz, column("A1")[0], column("ECC")[0]),
    )


def _orbit_speed(
    binary: np.ndarray, orbit_hz: np.ndarray, radius_s: np.ndarray, eccentricity: np.ndarray
) -> np.ndarray:
    with np.errstate(all="ignore"):
        at_periastron = np.sqrt(2 / (1 - np.nan_to_num(eccentricity)) - 1)
        speed = 2 * np.pi * orbit_hz * radius_s * at_periastron
    return np.where(np.isfinite(speed), speed, binary * _UNKNOWN_ORBIT_SPEED)


def _from_table(table: "Table") -> Catalogue:
    from unsweep.formats.quantities import SECONDS, find_quantities

    def spelled(*endings: str) -> dict[str, str]:
        return {
            meaning: " ".join(word + ending for word in words.split() for ending in endings)
            for meaning, words in _MEASURED.items()
        }

    found = find_quantities(table, {"name": _NAMES} | spelled("", "_val"))
    endings = (f"{unit}_{word}" for unit in ("", "s", "ms", "deg") for word in ("err", "error"))
    given_errors = {
        meaning: column
        for meaning, column in find_quantities(table, spelled(*endings)).items()
        if meaning in found and column.unit in ("", found[meaning].unit)
    }
    # Where the RRATalog has no period, its frequency is that of another row. A "frequency" without
    # a unit may be the observation's, and a derivative with one may be scaled.
    f0 = found.get("f0")
    if f0 and ("period" in found or (f0.spelling.startswith("frequency") and f0.unit != "hz")):
        del found["f0"]
    if "pdot" in found and found["pdot"].unit not in ("", "s/s"):
        del found["pdot"]
    _check_columns(table, found)

    def numbers(meaning: str, columns: dict[str, "Quantity"] = found) -> np.ndarray:
        if meaning not in columns:
            return np.full(len(table), np.nan)
        values = table.numbers(columns[meaning].place)
        return np.where(np.isfinite(values), values, np.nan)

    def errors(meaning: str) -> np.ndarray:
        """As given, but no less than the rounding of the value."""
        cells = table.text(found[meaning].place) if meaning in found else [""] * len(table)
        return np.fmax(abs(numbers(meaning, given_errors)), [_rounding(cell) for cell in cells])

    unit = found["period"].unit if "period" in found else ""
    if unit not in ("", *SECONDS):
        raise InputError(f"periods must be in s or ms, not {unit!r}", table.path)
    period, spin = (np.array([numbers(name), errors(name)]) for name in ("period", "f0"))
    period *= SECONDS.get(unit, 1)
    with np.errstate(all="ignore"):
        period = np.where(period[0] > 0, period, [1 / spin[0], spin[1] / spin[0] ** 2])
        period[0, ~((period[0] > 0) & np.isfinite(period[0]))] = np.nan
        orbit_hz = 1 / (numbers("pb") * 86400)
    binary = np.isfinite(orbit_hz)
    if "binary" in found:
        binary |= [cell.lower() not in _ISOLATED for cell in table.text(found["binary"].place)]
    ra_deg, ra_err = _angles(table, found.get("ra"), given_errors.get("ra"), is_ra=True)
    dec_deg, dec_err = _angles(table, found.get("dec"), given_errors.get("dec"), is_ra=False)
    return Catalogue(
        names=table.text(found["name"].place),
        ra_deg=ra_deg,
        dec_deg=dec_deg,
        position_err_deg=np.hypot(ra_err, dec_err),
        dm=numbers("dm"),
        dm_err=errors("dm"),
        period_s=period[0],
        period_err_s=np.nan_to_num(period[1]),
        period_derivative=np.fmax(numbers("pdot"), -numbers("f1") * period[0] ** 2),
        epoch_mjd=numbers("epoch"),
        orbit_speed=_orbit_speed(binary, orbit_hz, numbers("a1"), numbers("ecc")),
    )


def _check_columns(table: "Table", found: dict[str, "Quantity"]) -> None:
    has_spin = "period" in found or "f0" in found
    if "name" not in found or not (has_spin or found.keys() >= {"ra", "dec", "dm"}):
        raise InputError(
            "a catalogue needs the columns name and period, or name, ra, dec and dm; "
            f"this has {', '.join(table.names[:20]) or 'none'}",
            table.path,
        )
    if len(table) == 0:
        raise InputError("the catalogue lists no sources", table.path)
    if ("ra" in found) != ("dec" in found):
        raise InputError("a catalogue needs both ra and dec, or neither", table.path)


def _rounding(cell: str) -> float:
    try:
        return _last_digit(cell.replace(",", ".")) / 2
    except (ValueError, ArithmeticError):
        return 0.0


def _angles(
    table: "Table", angle: "Quantity | None", error: "Quantity | None", *, is_ra: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Degrees and their errors. Right ascension is in hours where it is written with fields."""
    if angle is None:
        return np.full(len(table), np.nan), np.zeros(len(table))
    column = angle.place
    if angle.unit.startswith("rad") or "1950" in angle.unit:
        raise table.error(0, column, "J2000 degrees or sexagesimal angles are needed")
    cells = table.text(column)
    has_fields = np.array([bool(re.search(r"[:h ]", cell)) for cell in cells], bool)
    in_hours = has_fields | (has_fields.any() and not table.is_numeric(column))
    in_hours |= angle.unit in _HOURS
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
    return degrees, rounding if error is None else np.fmax(parse(error.place), rounding)
