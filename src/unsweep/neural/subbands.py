"""Reducing any cleaned observation to the sub-bands and sampling that a network knows."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise

import numpy as np

from unsweep.cleaning import Cleaner
from unsweep.dedispersion import Cube, Dedisperser
from unsweep.errors import InputError
from unsweep.neural.reach import FEWEST_CHANNELS, Reach
from unsweep.neural.recipe import SUBBANDS, Recipe
from unsweep.observation import Observation, Section
from unsweep.physics import dispersion_delay_s
from unsweep.threads import SERIAL, Workers

_MOST_GROUPS = 8 * SUBBANDS
_BLOCK = 1 << 13
# These two keep cleaning and the cleaned data near 1 GiB each.
_LONGEST_SECTION = 1 << 24
_CUBE_BYTES = 1 << 30


def sections(observation: Observation) -> list[Section]:
    """Equal parts, each short enough to be cleaned at once."""
    nsamples = observation.header.nsamples
    count = math.ceil(nsamples / _LONGEST_SECTION)
    edges = [nsamples * index // count for index in range(count + 1)]
    return [Section(observation, *pair) for pair in pairwise(edges)]


@contextmanager
def cleaned(
    observation: Observation, workers: Workers = SERIAL
) -> Iterator[tuple[Dedisperser, np.ndarray]]:
    """The data as the classical search would see them, and their birdies."""
    cleaner = Cleaner(observation, workers=workers)
    header, channels = observation.header, cleaner.channels
    cube = Cube(header, channels, cleaner.counts_per_sigma, memory_bytes=_CUBE_BYTES)
    with cube:
        cube.fill(cleaner.clean, workers)
        yield cube, cleaner.summary.birdies_hz


def reduced_length(data: Dedisperser, recipe: Recipe) -> int:
    return int(data.header.duration_s / recipe.tsamp_s + 1e-6)


def reduce(
    data: Dedisperser, recipe: Recipe, reach: Reach, dm_offset: float, start: int, count: int
) -> np.ndarray:
    """Return `count` of the model's samples as float32 (sub-band, time), with noise near 1.

    Channels are dedispersed at the middle of the pass, summed into the sub-band whose share of
    the sweep is nearest to theirs, and dispersed again as the model's own band would be.
    """
    header = data.header
    freqs_mhz, _ = data.subband_layout(_MOST_GROUPS)
    if len(freqs_mhz) < FEWEST_CHANNELS // 2:
        cause = f"is out of the network's reach: only {len(freqs_mhz)} channels hold usable data"
        raise InputError(cause, header.name)
    delays_s = dispersion_delay_s(reach.dm_scale, freqs_mhz, header.top_mhz)
    nearest = np.abs(delays_s - recipe.delays_s[:, None]).argmin(axis=0)
    mixing = np.float32(SUBBANDS**0.5) * (nearest == np.arange(SUBBANDS)[:, None])

    middle = sum(recipe.dms) / 2
    shifts = np.rint(middle * recipe.delays_s / recipe.tsamp_s).astype(int)
    decimation = 1 << max(0, int(np.log2(recipe.tsamp_s / header.tsamp_s) + 1e-6))
    ratio = recipe.tsamp_s / (header.tsamp_s * decimation)
    reduced = np.empty((SUBBANDS, count + shifts[-1]), np.float32)
    for first in range(0, reduced.shape[1], _BLOCK):
        piece = reduced[:, first : first + _BLOCK]
        edges = (start - shifts[-1] + first + np.arange(piece.shape[1] + 1)) * ratio
        origin = math.floor(edges[0] + 1e-6)
        groups = np.empty((len(freqs_mhz), math.ceil(edges[-1] - 1e-6) - origin), np.float32)
        data.subbands(dm_offset + reach.dm_scale * middle, decimation, origin, groups)
        summed = mixing @ groups
        piece[:] = summed if summed.shape == piece.shape else _rebinned(summed, edges - origin)
    firsts = shifts[-1] - shifts
    return np.stack([row[at : at + count] for row, at in zip(reduced, firsts, strict=True)])


def _rebinned(rows: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Sums between fractional `edges`, scaled to keep the noise's power at low frequencies."""
    below = edges.astype(int).clip(0, rows.shape[1] - 1)
    short = (below + 1 - edges).astype(np.float32)
    sums = rows.cumsum(axis=1)[:, below] - short * rows[:, below]
    return np.diff(sums) / np.float32(edges[1] - edges[0]) ** 0.5
