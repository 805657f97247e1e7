"""Reading small text files, and writing so that an interrupt leaves nothing that looks finished."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from unsweep.errors import InputError

_MOST_TEXT_BYTES = 1 << 26


def read_text(path: str | Path, kind: str) -> str:
    """All of a small text file of the `kind` named. Bytes that are not UTF-8 become a mark."""
    if Path(path).stat().st_size > _MOST_TEXT_BYTES:
        raise InputError(f"is over {_MOST_TEXT_BYTES >> 20} MiB, too large for {kind}", path)
    text = Path(path).read_text("utf-8-sig", "replace")
    if "\0" in text:
        raise InputError(f"is not plain text; {kind} must be saved in UTF-8", path)
    return text


@contextmanager
def atomic_path(path: str | Path) -> Iterator[Path]:
    """Yield a hidden name beside `path` to write to; it becomes `path` if the block succeeds."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
