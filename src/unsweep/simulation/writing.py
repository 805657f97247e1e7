"""Writing a simulation or an injection to disk, with its truth."""

import shutil
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from unsweep import formats
from unsweep.errors import InputError
from unsweep.files import atomic_path
from unsweep.formats.sigproc import write_filterbank
from unsweep.observation import Header, Observation
from unsweep.progress import track
from unsweep.simulation.injection import InjectedObservation, injected
from unsweep.simulation.interference import Interference
from unsweep.simulation.sources import Source
from unsweep.simulation.synthetic import SimulatedObservation, make_header, simulated
from unsweep.simulation.truth import truth_path, truth_text

_BLOCK_VALUES = 2**22


def simulate(
    path: str | Path,
    sources: Iterable[Source] = (),
    *,
    header: Header | None = None,
    interference: Interference | None = None,
    into: str | Path | None = None,
    seed: int = 0,
) -> Path:
    """Write `sources` to the SIGPROC file `path`, and return the path of its truth.

    They go into new noise described by `header` (by default `make_header()`) and `interference`,
    or into a copy of the data in the file `into`. An earlier simulation at `path` is replaced; any
    other file is not.
    """
    if into is None:
        return save(path, simulated(header or make_header(), sources, interference, seed))
    if header is not None or interference is not None:
        raise InputError("it has its own band, sampling and interference; give only sources", into)
    real = formats.open(into)
    if Path(path).exists() and Path(path).samefile(into):
        raise InputError("the output must be another file than the one injected into", path)
    return save(path, injected(real, sources, seed))


def save(path: str | Path, observation: SimulatedObservation | InjectedObservation) -> Path:
    """Write the result of `simulated` or `injected` as `simulate` does."""
    path, header = Path(path), observation.header
    suffix = ".fil" if header.series_dm is None else ".tim"
    if path.suffix.lower() != suffix:
        raise InputError(f"the output is a SIGPROC file, whose name must end in {suffix}", path)
    if path.exists() and not truth_path(path).exists():
        raise InputError("it exists and is not an earlier simulation; choose another name", path)
    if isinstance(observation, InjectedObservation):
        header = replace(header, nbits=observation.storage_bits)

    with atomic_path(truth_path(path)) as partial:
        size_gib = header.nsamples * header.nchans * header.nbits / 2**33
        free_gib = shutil.disk_usage(partial.parent).free / 2**30
        if size_gib > free_gib:
            raise InputError(f"it needs {size_gib:,.1f} GiB, and {free_gib:,.1f} are free", path)
        partial.write_text(truth_text(observation), encoding="utf-8")
        write_filterbank(path, header, _blocks(observation))
    return truth_path(path)


def _blocks(observation: Observation) -> Iterator[np.ndarray]:
    header = observation.header
    rows = max(64, _BLOCK_VALUES // header.nchans)
    buffer = np.empty((rows, header.nchans), observation.dtype)
    for start in track(range(0, header.nsamples, rows), "Simulating"):
        yield observation.read(start, rows, buffer)
