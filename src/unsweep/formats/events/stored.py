"""A beam's events as one Parquet table, with its header and DM grid in the table's metadata."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from unsweep.candidates import EVENT_DTYPE
from unsweep.errors import InputError
from unsweep.files import atomic_path
from unsweep.formats.events.beam import EventBeam, EventSource, assemble
from unsweep.formats.events.named import read_named
from unsweep.formats.runs.layout import naming_damage
from unsweep.formats.tables import read_table
from unsweep.observation import Header

_VERSION = 1
_KEY = b"unsweep.events"
_COLUMNS = EVENT_DTYPE.names or ()


def write_table(beam: EventBeam, path: str | Path) -> None:
    about = {
        "version": _VERSION,
        "header": asdict(beam.header),
        "dm_grid": beam.dm_grid,
        "clustered": beam.clustered,
    }
    table = pa.table(
        {name: np.ascontiguousarray(beam.events[name]) for name in _COLUMNS},
        metadata={_KEY: json.dumps(about, default=lambda array: array.tolist())},
    )
    with atomic_path(path) as partial:
        parquet.write_table(table, partial, compression="zstd")


def read_parquet(source: EventSource) -> list[EventBeam]:
    path = Path(source.paths[0])
    table = read_table(path).cells
    metadata = table.schema.metadata or {}
    if _KEY not in metadata:
        return read_named(source)
    with naming_damage(path):
        about = json.loads(metadata[_KEY])
        if about["version"] != _VERSION:
            raise InputError(f"is in event format {about['version']}, not {_VERSION}", path)
        given, grid = about["header"], about["dm_grid"]
        given["freqs_mhz"] = np.array(given["freqs_mhz"])
        given["gaps"] = tuple(map(tuple, given["gaps"]))
        given |= {key: tuple(value) for key, value in given.items() if isinstance(value, list)}
        header = Header(**given).checked(path)
        return [
            assemble(
                source.name,
                source.paths,
                header,
                trial_dms=None if grid is None else np.array(grid),
                clustered=about["clustered"],
                **{name: table[name].to_numpy() for name in _COLUMNS},
            )
        ]
