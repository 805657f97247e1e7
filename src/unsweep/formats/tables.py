"""Tables from delimited text, ARFF or Parquet, with cells turned into numbers on request."""

import csv
import io
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from unsweep.errors import InputError
from unsweep.files import atomic_path
from unsweep.formats import text as delimited
from unsweep.formats.archives import is_gzip, plain_name, read_bytes
from unsweep.formats.arrow import NO_STRING, floats, strings

_TOTAL = re.compile(r"\s*(?:(?:grand )?totals?|sum):?\s*", re.IGNORECASE)
_THOUSANDS = r"^[-+]?[1-9]\d{0,2}(MARK\d{3})+$"
_ARFF_ATTRIBUTE = re.compile(r"""@attribute\s+(?:'(.*?)'|"(.*?)"|([^\s{]+))""", re.IGNORECASE)


@lru_cache(maxsize=4096)
def name_key(name: str) -> str:
    """What two spellings of a column's name share: "Time (s)" and "time_s" both give "times"."""
    return re.sub(r"[\W_]+", "", name.casefold()) or name


@dataclass(frozen=True, kw_only=True, eq=False)
class Table:
    """The cells of one file. A column is given by its index, from 0, or by its name."""

    path: str | Path | None
    cells: pa.Table  # text as it was written; Parquet columns keep their types
    has_header: bool = True  # if not, the names are column_1, column_2...
    units: tuple[str, ...] = ()  # by column, if a row under the header gives them
    lines: np.ndarray | None = None  # each row's line in a text file
    decimal_comma: bool = False
    first_row: int = 0  # rows of the file before these

    def __len__(self) -> int:
        return self.cells.num_rows

    @property
    def names(self) -> list[str]:
        return self.cells.column_names

    def rows(self, start: int, stop: int) -> "Table":
        """A run of rows, without copying them."""
        lines = None if self.lines is None else self.lines[start:stop]
        first_row = self.first_row + start
        return replace(self, cells=self.cells[start:stop], lines=lines, first_row=first_row)

    def renamed(self, names: list[str]) -> "Table":
        return replace(self, cells=self.cells.rename_columns(names))

    def find(self, *spellings: str) -> int | None:
        """The column with the first of these names, whatever its case, spaces and punctuation."""
        keys = [name_key(name) for name in self.names]
        for spelling in spellings:
            found = [i for i, name in enumerate(self.names) if name == spelling]
            found = found or [i for i, key in enumerate(keys) if key == name_key(spelling)]
            if len(found) > 1:
                raise InputError(f"{len(found)} columns are named {spelling!r}", self.path)
            if found:
                return found[0]
        return None

    def index(self, column: int | str) -> int:
        """The index of a column that must be there."""
        found = self.find(column) if isinstance(column, str) else column
        if found is None or not -len(self.names) <= found < len(self.names):
            wanted = repr(column) if isinstance(column, str) else column + 1
            raise InputError(f"no column {wanted} among {', '.join(self.names[:40])}", self.path)
        return found % len(self.names)

    def error(self, row: int, column: int | str, cause: str) -> InputError:
        """An error that names the file, line and column of a cell."""
        place = (
            f"row {self.first_row + row + 1}" if self.lines is None else f"line {self.lines[row]}"
        )
        return InputError(f"{place}, column {self.names[self.index(column)]}: {cause}", self.path)

    def text(self, column: int | str) -> list[str]:
        """A column's cells, with "" for those that are blank or say so (NaN, n/a, ?, --)."""
        return [cell or "" for cell in self._filled(column).to_pylist()]

    def is_numeric(self, column: int | str) -> bool:
        """Whether a column is meant to hold numbers: most of its first filled cells are numbers."""
        cells = self.cells.column(self.index(column))
        if _holds_numbers(cells.type):
            return True
        if pa.types.is_nested(cells.type) or pa.types.is_binary(cells.type):
            return False
        filled = self._digits(column).drop_null()[:200].to_pylist()
        return 2 * sum(map(delimited.is_number, filled)) >= len(filled)

    def numbers(self, column: int | str, *, required: bool = False) -> np.ndarray:
        """A column as float64. Blank cells are NaN; `required` refuses them, and infinities."""
        cells = self.cells.column(self.index(column))
        try:
            if self.decimal_comma and not _holds_numbers(cells.type):
                raise pa.ArrowInvalid
            values = floats(cells)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            values = self._spelled_numbers(column)
        if required and not np.isfinite(values).all():
            raise self.error(int(np.argmin(np.isfinite(values))), column, "a number is needed")
        return values

    def with_decimal_points(self) -> list[pa.ChunkedArray]:
        """The columns as they are, except that numbers with a decimal comma have a point."""
        if not self.decimal_comma:
            return self.cells.columns
        numbers = rf"^\s*(?:{delimited.NUMBER.pattern})\s*$"
        return [
            pc.if_else(pc.match_substring_regex(c, numbers), pc.replace_substring(c, ",", "."), c)
            for c in self.cells.columns
        ]

    def _filled(self, column: int | str) -> pa.ChunkedArray:
        try:
            cells = pc.utf8_trim_whitespace(self.cells.column(self.index(column)).cast(pa.string()))
        except pa.ArrowException:
            raise self.error(0, column, "this is neither text nor a number") from None
        blank = pc.is_in(pc.utf8_lower(cells), strings(delimited.BLANKS))
        return pc.if_else(blank, NO_STRING, cells)

    def _digits(self, column: int | str) -> pa.ChunkedArray:
        """The filled cells, with true and false as 1 and 0."""
        cells = self._filled(column)
        truth = pc.index_in(pc.utf8_lower(cells), strings(["false", "true"]))
        return pc.coalesce(truth.cast(pa.string()), cells)

    def _spelled_numbers(self, column: int | str) -> np.ndarray:
        cells = self._digits(column)

        def refuse(wrong: pa.ChunkedArray, cause: str) -> None:
            for row in pc.indices_nonzero(wrong)[:1].to_pylist():
                raise self.error(row, column, f"{cells[row].as_py()[:40]!r} {cause}")

        plain = pc.replace_substring(pc.replace_substring(cells, ",", "."), "−", "-")
        try:
            values = floats(plain)
        except pa.ArrowInvalid:
            pattern = f"^(?:{delimited.NUMBER.pattern})$"
            refuse(pc.invert(pc.match_substring_regex(cells, pattern)), "is not a number")
            raise
        mark = "." if self.decimal_comma else ","
        if pc.any(pc.match_substring(cells, mark)).as_py():
            refuse(
                pc.match_substring_regex(cells, _THOUSANDS.replace("MARK", re.escape(mark))),
                "could be a decimal or thousands; write all numbers like 1234.5",
            )
        return values


def _holds_numbers(kind: pa.DataType) -> bool:
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    return any(test(kind) for test in tests)


def read_table(path: str | Path, *, ragged: bool = False) -> Table:
    """Read a table: text split by commas, semicolons, tabs or spaces; ARFF; or Parquet.

    Text may be gzipped. Titles above the header, empty rows, `#` comments and a last row of totals
    are passed over, and the header may be absent or in a comment. A file with no rows gives an
    empty table. A row with too few cells is refused, unless `ragged` asks for blanks to fill it.
    """
    with Path(path).open("rb") as file:
        start = file.peek(4)
        if start.startswith(b"PAR1"):
            return _read_parquet(path)
        if start.startswith(b"PK\3\4"):
            raise InputError("this is a workbook or a zip file; save the table as CSV", path)
        lines = delimited.lines_of(io.BytesIO(read_bytes(path)) if is_gzip(start) else file, path)
        if plain_name(str(path)).endswith(".arff"):
            return _read_arff(lines, path)
        return parse_table(lines, path, ragged=ragged)


def parse_table(
    lines: Iterable[str], path: str | Path | None = None, *, ragged: bool = False
) -> Table:
    """`read_table` for lines of text that are already open; `path` is for messages."""
    return _table(*delimited.split(lines, path, ragged=ragged), path)


def _table(
    layout: delimited.Layout, rows: Iterable[delimited.Row], path: str | Path | None
) -> Table:
    columns, lines = delimited.gather(layout, rows, path)
    given = layout.names or [""] * layout.width
    while given and not given[-1] and not pc.max(pc.binary_length(columns[-1])).as_py():
        given, columns = given[:-1], columns[:-1]  # a separator at the end of every row
    names = [name or f"column_{i + 1}" for i, name in enumerate(given)]
    if len(lines) > 1 and columns and _TOTAL.fullmatch(columns[0][-1].as_py()):
        columns, lines = [column[:-1] for column in columns], lines[:-1]
    return Table(
        path=path,
        cells=pa.table(columns, names=names),
        units=layout.units,
        has_header=layout.names is not None,
        lines=lines,
        decimal_comma=layout.decimal_comma,
    )


def _read_arff(lines: Iterable[str], path: str | Path) -> Table:
    numbered = ((n, line.strip()) for n, line in enumerate(lines, 1))
    content = ((n, line) for n, line in numbered if line and not line.startswith("%"))
    names = []
    for _, line in content:
        if line.lower().startswith("@data"):
            break
        if attribute := _ARFF_ATTRIBUTE.match(line):
            names.append(attribute[attribute.lastindex or 0])
    else:
        raise InputError("an ARFF file needs @attribute lines and then @data", path)

    def cells(number: int, line: str) -> list[str]:
        if line.startswith("{"):
            raise InputError(f"line {number}: sparse ARFF is not read; save it dense", path)
        if "'" not in line and '"' not in line:
            return line.partition("%")[0].split(",")
        quote = min("'\"", key=lambda mark: (line + mark).index(mark))
        try:
            return next(csv.reader([line], quotechar=quote, escapechar="\\", skipinitialspace=True))
        except csv.Error as error:
            raise InputError(f"line {number} cannot be split ({error})", path) from None

    layout = delimited.Layout(names=names, width=len(names))
    return _table(layout, ((n, cells(n, line)) for n, line in content), path)


def _read_parquet(path: str | Path) -> Table:
    from pyarrow import parquet

    try:
        cells = parquet.ParquetFile(path).read()
        cells.validate(full=True)
        return Table(path=path, cells=cells)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"damaged Parquet file: {error}", path) from None


def write_table(cells: pa.Table, path: str | Path) -> None:
    """Write Parquet or TSV if the name ends so, and otherwise CSV."""
    suffix = Path(path).suffix.lower()
    with atomic_path(path) as partial, partial.open("wb") as file:
        if suffix in (".parquet", ".pq"):
            from pyarrow import parquet

            parquet.write_table(cells, file)
            return
        separator = "\t" if suffix == ".tsv" else ","
        delimited.write_rows([pa.array([name]) for name in cells.column_names], separator, file)
        for batch in cells.to_batches(1 + 500_000 // cells.num_columns):
            delimited.write_rows(batch.columns, separator, file)
