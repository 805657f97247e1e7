"""The record of what was put into a simulated file, kept beside it as JSON."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from unsweep.errors import InputError
from unsweep.simulation.injection import InjectedObservation
from unsweep.simulation.sources import KINDS, Component, Rrat, Source
from unsweep.simulation.synthetic import SimulatedObservation

_FORMAT = "unsweep-truth"
_VERSION = 1


def truth_path(path: str | Path) -> Path:
    """Where the truth of the data file `path` is kept: `beam.fil` has `beam.fil.truth.json`."""
    return Path(f"{path}.truth.json")


def truth_text(observation: SimulatedObservation | InjectedObservation) -> str:
    truth: dict[str, Any] = {"format": _FORMAT, "version": _VERSION, "seed": observation.seed}
    truth["sources"] = []
    for source, train in zip(observation.sources, observation.trains, strict=True):
        record = {"kind": type(source).__name__.lower(), **asdict(source)}
        if isinstance(source, Rrat):
            record["drawn"] = {"times_s": train.times_s, "snrs": train.snrs}
        truth["sources"].append(record)
    if isinstance(observation, InjectedObservation):
        truth["into"] = observation.base.header.name
    else:
        truth["interference"] = asdict(observation.interference)
        for name in ("noisy_channels", "spikes", "patches"):
            rows = getattr(observation.plan, name)
            truth[name] = [dict(zip(rows.dtype.names, row, strict=True)) for row in rows.tolist()]
    return json.dumps(truth, indent=1, default=lambda value: np.asarray(value).tolist()) + "\n"


def read_truth(path: str | Path) -> tuple[Source, ...]:
    """The sources of a simulated file. `path` is that file, or its truth."""
    path = Path(path) if Path(path).suffix.lower() == ".json" else truth_path(path)
    try:
        truth = json.loads(path.read_bytes())
        if (truth["format"], truth["version"]) != (_FORMAT, _VERSION):
            raise ValueError(f"its format is {truth['format']} {truth['version']}")
        return tuple(_source(**record) for record in truth["sources"])
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"not a truth file that this version reads ({error})", path) from None


def _source(kind: str, components: Any = (), **fields: Any) -> Source:
    fields.pop("drawn", None)
    return KINDS[kind](components=tuple(Component(**part) for part in components), **fields)
