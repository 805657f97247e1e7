"""The names inside a run folder, and the version of its format."""

import hashlib
import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from unsweep.errors import InputError
from unsweep.version import __version__

FORMAT_VERSION = 1
BEAMS = "beams"
TABLE = "candidates.csv"  # written last: the mark of a finished run
REPORT = "report.html"
INDEX = "run.json"
ROWS = "rows.jsonl"
BIRDIES = "birdies.zaplist"
SUMMARIES = (TABLE, REPORT, INDEX, ROWS, BIRDIES)
TASKS = "tasks"
RECORD = "beam.json"  # in each beam's folder


def beam_folder(run_folder: str | Path, name: str) -> Path:
    """Where the beam called `name` is kept. Any name gives a plain folder of its own."""
    plain = re.sub(r"^\.|\.$|[^A-Za-z0-9_.+-]", "_", name)[:100]
    if plain != name or not name:
        plain += "-" + hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()[:10]
    return Path(run_folder) / BEAMS / plain


def mark_unfinished(run_folder: str | Path) -> None:
    """Remove the files that sum up a run, since its beams are about to change."""
    for name in SUMMARIES:
        (Path(run_folder) / name).unlink(missing_ok=True)


def require_run_folder(folder: Path) -> None:
    if not ((folder / INDEX).is_file() or (folder / BEAMS).is_dir()):
        cause = "is not the output folder of a search" if folder.exists() else "no such folder"
        raise InputError(cause, folder)


def versioned_json(content: dict[str, Any]) -> str:
    stamp = {"format_version": FORMAT_VERSION, "unsweep_version": __version__}
    return json.dumps(stamp | content, allow_nan=False) + "\n"


def read_versioned_json(path: Path, hook: Callable[[dict], Any] | None = None) -> dict[str, Any]:
    """Parse `path`, refusing another version of the format before `hook` can trip on it."""
    text = path.read_bytes()
    content = json.loads(text)
    if content["format_version"] != FORMAT_VERSION:
        raise InputError(
            f"is in run format {content['format_version']}, "
            f"but unsweep {__version__} reads format {FORMAT_VERSION}",
            path,
        )
    return json.loads(text, object_hook=hook) if hook and b'"$' in text else content


@contextmanager
def naming_damage(path: Path) -> Iterator[None]:
    """Turn whatever a damaged file makes a parser raise into an error that names it."""
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError("is missing", path) from None
    except (ValueError, LookupError, TypeError, EOFError, BadZipFile) as error:
        raise InputError(f"is damaged ({type(error).__name__}: {error})", path) from None
