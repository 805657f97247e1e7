"""The first pass over the data: each channel's level and noise, and which cells to mask."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from unsweep.cleaning import kernels
from unsweep.cleaning.intervals import Interval, judge_interval
from unsweep.errors import InputError
from unsweep.observation import Observation
from unsweep.progress import track
from unsweep.threads import PerThread, Workers

_TILE_S = 0.016
_READ_BYTES = 512 << 10  # Small enough to be still in cache when a kernel reads it.
_MOST_CELLS = 2 << 20
# Integer samples that hardly ever change are not noise; nor can a few channels vouch for filling.
_SMALLEST_INTEGER_SIGMA = 0.2
_FEWEST_WITNESSES = 24


@dataclass(frozen=True, kw_only=True, eq=False)
class UserMask:
    """What the user asks to be left out, on top of what cleaning finds."""

    bands_mhz: tuple[tuple[float, float], ...] = ()
    cells: np.ndarray | None = None  # (intervals, channels) bool, highest frequency first
    interval_s: float = 1.0
    start_s: float = 0.0  # of the observation, on the clock of `cells`
    birdies_hz: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))

    def excluded(self, freqs_mhz: np.ndarray, edges_s: np.ndarray) -> np.ndarray:
        """Which (tile, channel) cells are touched, for tiles that lie between `edges_s`."""
        excluded = np.zeros((len(edges_s) - 1, len(freqs_mhz)), bool)
        for band in self.bands_mhz:
            excluded |= (freqs_mhz >= min(band)) & (freqs_mhz <= max(band))
        if self.cells is not None:
            places = (edges_s + self.start_s) / self.interval_s
            for inside in (places[:-1] + 1e-6, places[1:] - 1e-6):
                excluded |= self.cells.take(inside.astype(int), axis=0, mode="clip")
        return excluded


class Bandpass:
    """An offset and a gain for every tile of every channel; the gain is 0 where it is masked."""

    def __init__(
        self, observation: Observation, user: UserMask, find_interference: bool, workers: Workers
    ) -> None:
        header = observation.header
        self._observation, self._user, self._find = observation, user, find_interference
        self.tile = int(2 ** np.clip(np.rint(np.log2(_TILE_S / header.tsamp_s)), 6, 10))
        self.ntiles = -(-header.nsamples // self.tile)
        tile_bytes = self.tile * header.nchans * observation.dtype.itemsize
        self._read = self.tile * max(1, _READ_BYTES // tile_bytes)
        self._raw = PerThread(lambda: np.empty((self._read, header.nchans), observation.dtype))

        self.present = np.ones(header.nsamples, bool)
        for start, stop in header.gaps:
            self.present[start:stop] = False

        # Longer observations get longer intervals, so that slower pulsars pass the baseline.
        wanted = min(np.clip(self.ntiles // 32, 256, 1024), max(64, _MOST_CELLS // header.nchans))
        count = max(1, round(self.ntiles / wanted))
        self._edges = np.arange(count + 1) * self.ntiles // count
        self.intervals = list(track(workers.map(self._measure, range(count)), "Measuring", count))
        self._levels = np.array([interval.levels for interval in self.intervals])
        self._sigmas = np.array([interval.sigmas for interval in self.intervals])
        self.channels = np.flatnonzero(self._sigmas.any(axis=0))
        if not len(self.channels):
            raise InputError("every channel is constant, flagged or masked", header.name)

    def pieces(self, start: int, stop: int) -> Iterator[tuple[int, np.ndarray]]:
        """Yield the raw data from `start`, the edge of a tile, in blocks that share one buffer."""
        stop = min(stop, self._observation.header.nsamples)
        for first in range(start, stop, self._read):
            count = min(self._read, stop - first)
            yield first, self._observation.read(first, count, self._raw.get())

    def _measure(self, index: int) -> Interval:
        header = self._observation.header
        first, stop = self._edges[index : index + 2]
        means, variances = np.empty((2, stop - first, header.nchans), np.float32)
        for start, block in self.pieces(first * self.tile, stop * self.tile):
            present, row = self.present[start:], start // self.tile - first
            if header.nchans * header.nbits >= _FEWEST_WITNESSES:
                kernels.mark_empty_spectra(block, present)
            if header.nchans >= _FEWEST_WITNESSES:
                kernels.mark_stuck_spectra(block, present, self.tile)
            kernels.tile_moments(block, present, self.tile, means[row:], variances[row:])
        edges_s = np.arange(first, stop + 1) * self.tile * header.tsamp_s
        return judge_interval(
            means,
            variances,
            self._user.excluded(header.freqs_mhz, edges_s),
            self.tile,
            smallest_sigma=_SMALLEST_INTEGER_SIGMA * (self._observation.dtype == np.uint8),
            find_interference=self._find,
        )

    def scaling(self, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        """The (tile, channel) offsets, and gains in counts, for samples `start` to `stop`."""
        tiles = np.arange(start // self.tile, min(-(-stop // self.tile), self.ntiles))
        offsets, gains = np.empty((2, len(tiles), self._levels.shape[1]), np.float32)
        owners = np.searchsorted(self._edges, tiles, "right") - 1
        centres = (self._edges[:-1] + self._edges[1:] - 1) / 2
        for index in range(owners[0], owners[-1] + 1):
            rows = np.flatnonzero(owners == index)
            own = tiles[rows] - self._edges[index]
            sigmas = self._sigmas[index]
            kept = ~self.intervals[index].mask(slice(own[0], own[-1] + 1))
            gains[rows] = kept * (kernels.COUNTS_PER_SIGMA / np.where(sigmas > 0, sigmas, 1))
            offsets[rows] = self._levels[index]
            for other in (index - 1, index + 1):
                if 0 <= other < len(centres):
                    # The baseline slides towards its neighbour's, unless the level jumped.
                    change = self._levels[other] - self._levels[index]
                    change *= (self._sigmas[other] > 0) & (np.abs(change) < sigmas)
                    way = (tiles[rows] - centres[index]) / (centres[other] - centres[index])
                    offsets[rows] += np.maximum(way, 0).astype(np.float32)[:, None] * change
        return offsets, gains

    def couplings(self) -> np.ndarray:
        """How strongly each channel follows the drift that all share; their mean is 1."""
        live = self.channels
        weights = np.array([interval.coupling_weights[live] for interval in self.intervals])
        estimates = np.array([interval.couplings[live] for interval in self.intervals])
        errors = 1 / np.maximum(weights.sum(axis=0), 1e-9)
        offsets = (weights * (estimates - 1)).sum(axis=0) * errors
        offsets -= np.median(offsets)
        # Shrunk towards equal couplings, as far as their scatter could be noise.
        real = max(float(np.median(offsets**2 / 0.455 - errors)), 0.0)
        couplings = np.zeros(self._levels.shape[1], np.float32)
        couplings[live] = np.clip(1 + offsets * real / (real + errors), 0, 4)
        return couplings / couplings[live].mean()

    def levels(self) -> np.ndarray:
        return np.median(self._levels, axis=0)

    def masked(self, most_rows: int = 256) -> np.ndarray:
        """A coarse picture of the mask: the cells of which at least a third is masked."""
        nrows = min(most_rows, self.ntiles)
        shares = np.zeros((nrows, self._levels.shape[1]), np.float32)
        rows = np.arange(self.ntiles) * nrows // self.ntiles
        for first, interval in zip(self._edges, self.intervals, strict=False):
            mask = interval.mask()
            own, starts = np.unique(rows[first : first + len(mask)], return_index=True)
            shares[own] += np.add.reduceat(mask, starts, axis=0, dtype=np.float32)
        return shares >= np.bincount(rows)[:, None] / 3
