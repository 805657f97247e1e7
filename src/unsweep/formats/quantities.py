"""Finding a table's columns by what they hold, with the units that their names give."""

import re
from typing import NamedTuple

from unsweep.errors import InputError
from unsweep.formats.tables import Table, name_key

SECONDS = {"s": 1, "sec": 1, "secs": 1, "seconds": 1, "ms": 1e-3, "us": 1e-6, "μs": 1e-6}
SAMPLES = ("samples", "bins")
_BARE_UNITS = "|".join([*SECONDS, *SAMPLES, "mjd", "hz", "mhz", "deg", "hms", "dms", "hours"])
_UNIT = re.compile(rf"(.+?)(?:\s*[(\[](.*)[)\]]|[\s_/]+({_BARE_UNITS}))")


class Quantity(NamedTuple):
    place: int
    spelling: str
    unit: str  # in lower case; empty if none is given


def find_quantities(table: Table, spellings: dict[str, str]) -> dict[str, Quantity]:
    """For each meaning, the column with the first of its spellings, which spaces part.

    A unit follows the name in brackets or after `_`, or stands in a row of its own.
    """
    columns = []
    for place, name in enumerate(table.names):
        match = _UNIT.fullmatch(name.strip().casefold())
        word, unit = (match[1], match[2] or match[3] or "") if match else (name, "")
        unit = unit or "".join(table.units[place : place + 1])
        columns.append(Quantity(place, name_key(word), unit.strip(" ()[]").casefold()))
    found = {}
    for meaning, words in spellings.items():
        for word in words.split():
            named = [column for column in columns if column.spelling == name_key(word)]
            if len(named) > len({column.unit for column in named}):
                raise InputError(f"{len(named)} columns are named {word!r}", table.path)
            if named:
                found[meaning] = min(named, key=lambda column: column.unit not in SECONDS)
                break
    return found
