"""Units of work, and how to tell that one has changed."""

import errno
import hashlib
import json
import os
from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from unsweep.errors import InputError
from unsweep.files import read_text


@dataclass(frozen=True, kw_only=True, slots=True)
class Task:
    """Input that is read together; usually one beam."""

    name: str
    source: Any  # what the work is given: paths, so that little travels
    paths: tuple[str, ...] = ()  # absolute: the files whose change calls for the work again
    identity: str = ""  # what stays the same from one command to the next; or the first path

    @property
    def key(self) -> str:
        return short_hash(self.identity or os.path.realpath(self.paths[0]))

    @property
    def is_absent(self) -> bool:
        return bool(self.paths) and not Path(self.paths[0]).exists()


class Failure(NamedTuple):
    name: str
    cause: str  # names the file too

    @classmethod
    def of(cls, name: str, error: BaseException) -> "Failure":
        if isinstance(error, InputError):
            return cls(name, str(error))
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            return cls(name, f"{name}: the disk is full ({error.strerror})")
        if isinstance(error, OSError) and error.filename and error.strerror:
            return cls(name, f"{error.filename}: {error.strerror}")
        return cls(name, f"{name}: {type(error).__name__}: {error}")


def short_hash(content: Any) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:20]


def file_states(paths: Iterable[str]) -> list[tuple[int, int] | None]:
    """Sizes and times of change, as reading a survey just to compare it would take days."""
    states: list[tuple[int, int] | None] = []
    for path in paths:
        try:
            found = os.stat(path)  # noqa: PTH116  # A beam can have thousands of files.
            states.append((found.st_size, found.st_mtime_ns))
        except OSError:
            states.append(None)
    return states


def read_list(path: str | PathLike[str]) -> list[Path]:
    """The paths in a text file, one a line; blank lines and those that start with # are skipped.

    A relative path is looked for beside the list, and then from the working folder.
    """
    path = Path(path)
    lines = [line.strip().strip('"') for line in read_text(path, "a list of files").splitlines()]
    names = [Path(line).expanduser() for line in lines if line and not line.startswith("#")]
    if not names:
        raise InputError("lists no files", path)
    return [path.parent / name if (path.parent / name).exists() else name for name in names]
