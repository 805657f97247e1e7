"""Which of a table's columns a user means, and which hold labels or row numbers."""

import re

import numpy as np

from unsweep.errors import InputError
from unsweep.formats.tables import Table, name_key

LABEL_NAMES = ("label", "class", "target_class", "target")
_ROW_NUMBERS = re.compile(r"unnamed0|index|indexlevel0|row|(row|cand|candidate|source)?id")


def column_of(table: Table, name: str) -> int:
    """The column with this name, or with this number counting from 1."""
    by_number = table.find(name) is None and name.isdecimal() and int(name) > 0
    return table.index(int(name) - 1 if by_number else name)


def named_label(table: Table) -> int | None:
    """The column whose name says that it is the label."""
    found = table.find(*LABEL_NAMES)
    # A "target" in words is where the telescope pointed.
    if found is not None and name_key(table.names[found]) == "target":
        return found if table.is_numeric(found) else None
    return found


def label_column(table: Table, name: str | None) -> int:
    """The column asked for; or else the one named as a label; or else the last."""
    if name is not None:
        return column_of(table, name)
    last, named = len(table.names) - 1, named_label(table)
    if named is None or named == last:
        return last
    if table.is_numeric(last) and set(np.unique(table.numbers(last))) in ({0, 1}, {-1, 1}):
        cause = f"either {table.names[named]!r} or {table.names[last]!r} could be the label"
        raise InputError(f"{cause}; give --label", table.path)
    return named


def is_row_number(table: Table, column: int) -> bool:
    """Identifiers follow the order of the file, which often follows the label."""
    unnamed_first = table.has_header and column == 0 and table.names[0] == "column_1"
    if unnamed_first and table.names[1:2] != ["column_2"]:
        return True
    return _ROW_NUMBERS.fullmatch(name_key(table.names[column])) is not None
