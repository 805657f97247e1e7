"""What a file's name, or its first word, says about the events in it."""

import re
from pathlib import Path

from unsweep.formats.archives import plain_name
from unsweep.formats.events.beam import Kind

_HEIMDALL_BLOCK = re.compile(r"(\d{4}-\d\d-\d\d-\d\d[:_-]\d\d[:_-]\d\d)_(\w+)\.cand")
_KINDS: dict[str, Kind] = {
    "cand": "heimdall",
    "cands": "transientx",
    "spccl": "spccl",
    "parquet": "parquet",
    "csv": "table",
    "tsv": "table",
    "txt": "table",
}


def kind_of(name: str) -> Kind | None:
    plain = plain_name(name)
    if plain.endswith((".spccl.log", ".spccl.extra")):
        return "spccl"
    if "_accel_" in plain and plain.endswith(".cand"):  # PRESTO's periodic candidates
        return None
    return _KINDS.get(plain.rpartition(".")[2]) if "." in plain else None


def is_pulsarx(path: str | Path) -> bool:
    """PulsarX's lists of periodic candidates share TransientX's suffix."""
    with Path(path).open("rb") as file:
        return file.read(16).startswith(b"#Filename")


def heimdall_block(name: str) -> tuple[str, str] | None:
    """The UTC and the beam in `2020-01-31-12:00:00_01.cand`."""
    match = _HEIMDALL_BLOCK.fullmatch(plain_name(name))
    return (match[1], match[2]) if match else None
