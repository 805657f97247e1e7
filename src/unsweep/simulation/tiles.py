"""Observations that are computed on demand."""

from abc import abstractmethod
from collections.abc import Iterable

import numpy as np

from unsweep.errors import InputError
from unsweep.observation import Header, Observation
from unsweep.simulation.sources import Source
from unsweep.simulation.trains import pulse_train

_TILE_VALUES = 2**17  # as float32, this stays in the second-level cache

# Independent random streams of one seed.
SOURCES, NOISE, INTERFERENCE, BANDPASS, ROUNDING = range(5)


def random_stream(seed: int, *names: int) -> np.random.Generator:
    if seed < 0:
        raise InputError(f"the seed cannot be negative, but is {seed}")
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=names))


class TiledObservation(Observation):
    """Works in tiles at fixed places, so that no value depends on how the data are read.

    `trains[i].times_s` and `.snrs` list the single pulses of `sources[i]`.
    """

    def __init__(
        self, header: Header, sources: Iterable[Source], responses: np.ndarray, seed: int
    ) -> None:
        self.header = header
        self.sources = tuple(sources)
        self.seed = seed
        self.trains = tuple(
            pulse_train(source, header, responses, random_stream(seed, SOURCES, index))
            for index, source in enumerate(self.sources)
        )
        rows = 2 * max(16, min(_TILE_VALUES // header.nchans, 2**13) // 2)
        # Pulses are drawn down columns, which would collide in the cache without the padding.
        self._tile_shape = rows, header.nchans + (0 if header.nchans % 64 else 16)

    def _fill(self, start: int, block: np.ndarray) -> None:
        tile = np.empty(self._tile_shape, np.float32)
        stop = start + len(block)
        for tile_start in range(start - start % len(tile), stop, len(tile)):
            first, last = max(start, tile_start), min(stop, tile_start + len(tile))
            self._render(tile, tile_start, first - tile_start, block[first - start : last - start])

    @abstractmethod
    def _render(self, tile: np.ndarray, start: int, skip: int, part: np.ndarray) -> None:
        """Work out the tile that begins at sample `start`; `part` takes its rows from `skip` on."""
