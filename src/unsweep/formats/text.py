"""Delimited text as people save it: which separator, which row is the header, where data start.

`tables.read_table` is the way in.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from unsweep.errors import InputError
from unsweep.formats.arrow import strings

Row = tuple[int, list[str]]  # a line's number, from 1, and its cells

BLANKS = ("", "?", "-", "--", "*", "na", "n/a", "#n/a", "nan", "-nan", "null")
NUMBER = re.compile(
    r"[-+−]?(?:(?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)(?:[eE][-+−]?[0-9]+)?|(?i:inf(?:inity)?))"
)
_DECIMAL_COMMA = re.compile(r"[-+−]?(?:(?:0|\d{4,}),\d+|\d*,(?:\d{1,2}|\d{4,}))(?:[eE].*)?")
_NOT_CONTENT = re.compile(r"[-\s,;|:\"]*$|\s*```|\"?sep=.\"?\s*$|\s*#(?![A-Z/0]+[!?,;\t]|[,;])")
_END_COMMENT = re.compile(r"((?:^|[\s,;])[-+]?[\d.]+(?:[eE][-+]?\d+)?)\s+#[^\"]*$")
# What a spreadsheet would run. Signed numbers and declinations such as -07:12:33 are safe.
_FORMULA = r"(^|[;\t\r\n])([\s\"]*(?:[=@]|[-+].*[(|!=&]|[-+]\s*[a-zA-Z]))"
_UNIT = re.compile(r"[(\[].*|[mµμu]?s|sec|[kM]?Hz|deg|[hd]:?m:?s|MJD|pc\W.*|cm\W.*|s/s")
_WORD = re.compile(r"[^ \t\r\n]+")  # A no-break space may stand within a number.
_SAMPLE_ROWS = 60
_LONGEST_LINE = 1 << 20
_MOST_COLUMNS = 20_000


@dataclass(frozen=True, kw_only=True)
class Layout:
    names: list[str] | None  # None without a header
    width: int
    units: tuple[str, ...] = ()  # from a row under the header
    needed: int | None = None  # the fewest cells a row may have, if that is under `width`
    decimal_comma: bool = False


def is_number(cell: str) -> bool:
    return NUMBER.fullmatch(cell.strip()) is not None


def decode(file: IO[bytes]) -> IO[str]:
    """Lines of text, whatever ends them. Bytes that are not UTF-8 become a replacement mark."""
    return io.TextIOWrapper(file, encoding="utf-8-sig", errors="replace")


def lines_of(file: IO[bytes], path: str | Path) -> Iterator[str]:
    """The lines of `decode`. Binary data are refused before much of them is read."""
    with decode(file) as text:
        while line := text.readline(_LONGEST_LINE):
            if "\0" in line:
                raise InputError("not a text table; save it as CSV in UTF-8", path)
            if len(line) == _LONGEST_LINE:
                raise InputError(f"has a line of over {_LONGEST_LINE:,} characters", path)
            yield line


def split(
    lines: Iterable[str], path: str | Path | None, *, ragged: bool = False
) -> tuple[Layout, Iterator[Row]]:
    """Work out the layout from the first rows, and give the rows of data."""
    lines = iter(lines)
    head: list[str] = []
    content = 0
    for line in lines:
        head.append(line)
        content += not _NOT_CONTENT.match(line)
        if content == _SAMPLE_ROWS:
            break
    separator = _separator(head)
    sample = list(_rows(head, separator, path, strict=False))
    header, start = _header(sample, separator, path, ragged)
    above = [cells for number, cells in sample if number < start]
    data = [cells for number, cells in sample if number >= start]
    width = max(map(len, data), default=0) if ragged else _usual_width(data)
    needed = max((_filled_width(cells) for cells in data if len(cells) == width), default=0)

    if header is None:
        comments = [line.strip() for line in head[: start - 1] if line.lstrip().startswith("#")]
        for _, cells in _rows([c.lstrip("# \t") for c in comments[-1:]], separator, path, False):
            cells = _join_units(cells, separator)
            if len(cells) == width - 1 and [row[0] for row in data[:2]] in (["1"], ["1", "2"]):
                cells = ["#", *cells]  # psrcat's name for its running number
            if (not data or len(cells) == width) and not any(map(is_number, cells)):
                header = cells
    if header is not None:
        header = [name.strip() for name in header]
        needed, width = _filled_width(header), len(header)
    numbers = [cell.strip() for cells in data for cell in cells if is_number(cell)]
    commas = [cell for cell in numbers if "," in cell]
    layout = Layout(
        names=header,
        width=width,
        units=next((tuple(row) for row in above[-1:] if len(row) == width and _is_units(row)), ()),
        needed=1 if ragged else needed,
        decimal_comma=bool(commas)
        and (separator == ";" or any(map(_DECIMAL_COMMA.fullmatch, commas))),
    )
    return layout, _rows(chain(head[start - 1 :], lines), separator, path, first=start)


def gather(
    layout: Layout, rows: Iterable[Row], path: str | Path | None
) -> tuple[list[pa.ChunkedArray], np.ndarray]:
    """Columns of text, and each row's line number."""
    width = layout.width
    if width > _MOST_COLUMNS:
        raise InputError(f"has {width:,} columns, and the limit is {_MOST_COLUMNS:,}", path)
    needed = width if layout.needed is None else layout.needed
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    line_numbers = [np.empty(0, np.int64)]
    rows = iter(rows)
    while True:
        numbers: list[int] = []
        flat: list[str] = []
        for number, cells in islice(rows, 1 + 200_000 // max(width, 1)):
            if len(cells) != width:
                if len(cells) < needed or _filled_width(cells) > width:
                    cause = f"line {number} has {len(cells)} cells, but the table has {width}"
                    raise InputError(f"{cause} columns", path)
                cells = (cells + [""] * width)[:width]
            numbers.append(number)
            flat += cells
        if not numbers:
            return [pa.chunked_array(c, pa.string()) for c in chunks], np.concatenate(line_numbers)
        line_numbers.append(np.array(numbers))
        for i, column in enumerate(chunks):
            column.append(strings(flat[i::width]))


def write_rows(columns: list[pa.Array], separator: str, file: IO[bytes]) -> None:
    """Write rows, quoting only the cells that need it; Arrow's own writer quotes all text."""
    *first, last = (_written(column, separator) for column in columns)
    ended = pc.binary_join_element_wise(last, "", "\n")
    lines = pc.binary_join_element_wise(*first, ended, separator)
    whole = pa.ListArray.from_arrays([0, len(lines)], lines)
    file.write(pc.binary_join(whole, "")[0].as_buffer())


def _written(column: pa.Array, separator: str) -> pa.Array:
    try:
        cells = column.cast(pa.string()).fill_null("")
    except pa.ArrowException:  # lists or bytes, from Parquet
        cells = pa.array(["" if v is None else str(v) for v in column.to_pylist()], pa.string())
    if (
        pa.types.is_primitive(column.type)
        or not pc.any(pc.match_substring_regex(cells, r"[^-\d.]")).as_py()
    ):
        return cells
    defused = pc.replace_substring_regex(cells, _FORMULA, r"\1'\2")
    cells = pc.if_else(
        pc.match_substring_regex(cells, r"(?i)^\s*[-+](inf(inity)?|nan)$"), cells, defused
    )
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(cells, f'[{separator}"\r\n#]'), quoted, cells)


def _rows(
    lines: Iterable[str],
    separator: str,
    path: str | Path | None,
    strict: bool = True,
    first: int = 1,
) -> Iterator[Row]:
    numbered = enumerate(lines, first)
    for number, line in numbered:
        if not line[:1].isdigit() and _NOT_CONTENT.match(line):
            continue
        if "#" in line:
            line = _END_COMMENT.sub(r"\1", line)
        if '"' not in line:
            if separator != " ":
                yield number, line.rstrip("\r\n").split(separator)
            else:
                yield number, line.split() if line.isascii() else _WORD.findall(line)
            continue
        if separator == " ":
            line = line.strip().replace("\t", " ")
        # A quoted cell may run on over the next lines, which the reader then takes for itself.
        more = chain([line], (following for _, following in numbered))
        reader = csv.reader(more, delimiter=separator, skipinitialspace=True, strict=strict)
        try:
            yield number, next(reader)
        except csv.Error as error:
            raise InputError(f"line {number} has a stray quotation mark ({error})", path) from None


def _usual_width(rows: list[list[str]]) -> int:
    counts = Counter(map(len, rows))
    return max(counts, key=lambda width: (counts[width], width), default=0)


def _filled_width(cells: list[str]) -> int:
    return next((i for i in range(len(cells), 0, -1) if cells[i - 1].strip()), 0)


def _separator(head: list[str]) -> str:
    """The one that splits the rows, and leaves the most characters inside whole numbers."""

    def merit(separator: str) -> tuple[bool, int]:
        rows = [cells for _, cells in _rows(head, separator, None, strict=False)][-20:]
        digits = sum(len(cell.strip()) for cells in rows for cell in cells if is_number(cell))
        return _usual_width(rows) > 1 and (digits > 0 or separator != " "), digits

    text = "".join(head)
    return max([*(mark for mark in "\t;,|" if mark in text), " "], key=merit)


def _join_units(cells: list[str], separator: str) -> list[str]:
    """In a header split at spaces, "Time (s)" is one name."""
    if separator != " ":
        return cells
    return re.sub(r"\0(?=[(\[])", " ", "\0".join(cells)).split("\0")


def _is_units(cells: list[str]) -> bool:
    filled = [cell.strip() for cell in cells if cell.strip()]
    units = sum(_UNIT.fullmatch(cell) is not None for cell in filled)
    return 2 * units > len(filled) and not any(map(is_number, filled))


def _header(
    sample: list[Row], separator: str, path: str | Path | None, ragged: bool
) -> tuple[list[str] | None, int]:
    """The header's cells, if there is one, and the line at which the data start."""
    if not sample:
        return None, 1 << 60
    width = _usual_width([cells for _, cells in sample[-20:]])
    full = [(number, cells) for number, cells in sample if len(cells) == width]
    numeric = [i for i in range(width) if any(is_number(cells[i]) for _, cells in full[-20:])]
    if not numeric:  # nothing but words: the first full row names them
        return full[0][1], full[0][0] + 1

    def numbers_over_words(cells: list[str]) -> int:
        filled = [cells[i] for i in numeric if i < len(cells)]
        filled = [cell for cell in filled if cell.strip().lower() not in BLANKS]
        return 2 * sum(map(is_number, filled)) - len(filled)

    above: list[Row] = []
    for number, cells in sample:
        counting = cells[:-1] in _counting_names(len(cells) - 1) and not is_number(cells[-1])
        if counting and not above and len(cells) - 1 in numeric:
            return cells, number + 1  # 0, 1, 2, label
        if numbers_over_words(cells) > 0 and (ragged or len(cells) >= width or is_number(cells[0])):
            break
        above.append((number, cells))
    while above and len(last := above[-1][1]) == width and numbers_over_words(last) >= 0:
        if _filled_width(last) == 1 < width and not is_number(last[0]):
            break  # a title, which a spreadsheet has padded
        above.pop()  # data with blank cells, or with a slip that is reported when it is used
    if not above:
        return None, sample[0][0]

    start = above[-1][0] + 1
    data = [cells for number, cells in sample if number >= start and len(cells) == width]
    used = max(map(_filled_width, data), default=width)
    spanning = [(n, _join_units(cells, separator)) for n, cells in above]
    spanning = [
        (number, cells)
        for number, cells in spanning
        if len(cells) >= used and (ragged or separator != " " or len(cells) == width)
        if numbers_over_words(cells) < 0
        and not (number > above[0][0] and _is_units(cells))
        and (used == 1 or sum(map(bool, cells)) > 1 or not cells[0])
    ]
    if not spanning:
        number, cells = above[-1]
        if separator != " " and _filled_width(cells) > 1:
            cause = f"line {number} has {len(cells)} names, but the rows below have {width} cells"
            raise InputError(f"{cause}; if it is a title, start it with #", path)
        return None, start
    # Rows of group names repeat themselves, or have gaps or brackets.
    variety = [
        len({c.strip() for c in cells if c.strip()[:1] not in "(["}) for _, cells in spanning
    ]
    best = [row for row, count in zip(spanning, variety, strict=True) if count == max(variety)]
    if len(best) > 1:
        cause = f"lines {best[0][0]} and {best[1][0]} could both be the header"
        raise InputError(f"{cause}; start the other with #", path)
    for number, cells in sample:
        if number > best[0][0] and not _is_units(cells):
            return best[0][1], number
    return best[0][1], start


def _counting_names(count: int) -> list[list[str]]:
    return [[str(first + i) for i in range(count)] for first in (0, 1)] if count > 1 else []
