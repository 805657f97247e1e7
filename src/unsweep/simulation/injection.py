"""Adding sources to real data, leaving nothing but the signal to tell them by."""

import math
import zlib
from collections.abc import Iterable

import numpy as np

from unsweep.compiled import kernel
from unsweep.errors import InputError
from unsweep.observation import Observation
from unsweep.simulation import tiles
from unsweep.simulation.levels import efficiency, normal_quantile
from unsweep.simulation.noise import fill_uniform, random_key
from unsweep.simulation.sources import Source

_PROBE_SAMPLES = 256
_PROBE_VALUES = 2**22
_FEW_LEVELS = 16
_PADDING_CHANNELS = 32  # a spectrum of zeros this wide is padding, not chance


class InjectedObservation(tiles.TiledObservation):
    """See `injected`. `limits` is the range that whole-number samples keep to, or None."""

    def __init__(self, base: Observation, sources: Iterable[Source], seed: int) -> None:
        self.base = base
        self.dtype = base.dtype
        probes = _probe(base)
        self._rms = _noise_rms(probes)
        if not self._rms.any():
            raise InputError("the data hold no noise to measure S/N against", base.header.name)
        samples = np.concatenate(probes)
        self.limits = _limits(samples, base.header.nbits)
        responses = (self._rms > 0).astype(float)

        self._values = np.zeros(0, np.uint8)
        if self.dtype == np.uint8:
            self._values = np.flatnonzero(np.bincount(samples.ravel())).astype(np.uint8)
        self._few_levels = 0 < len(self._values) <= _FEW_LEVELS
        if self._few_levels:
            below = [np.mean(samples < value, axis=0) for value in (*self._values, 256)]
            self._below = np.stack(below, axis=1)
            self._thresholds = normal_quantile(self._below.clip(1e-15, 1 - 1e-15))
            self._level_of = np.full(256, -1)
            self._level_of[self._values] = np.arange(len(self._values))
            responses *= efficiency(self._thresholds[:, 1:-1], self._values.astype(float))
        super().__init__(base.header, sources, responses, seed)

        self._offsets = np.zeros(self._tile_shape[1], np.float32)
        self._offsets[: base.header.nchans] -= sum(train.means for train in self.trains)
        # Keyed by the sources too, so that a second injection does not round as the first did.
        numbers = np.array([(s.dm, s.snr, s.width_s) for s in self.sources], float)
        name = zlib.crc32(numbers.tobytes())
        self._key = random_key(tiles.random_stream(seed, tiles.ROUNDING, name))

    @property
    def storage_bits(self) -> int:
        """The original's bit depth, or a deeper one if scales or polarisations call for it."""
        nbits = self.header.nbits
        if self.dtype == np.uint8:
            return nbits if nbits < 8 and int(self._values[-1]) < 2**nbits else 8
        return nbits if self.limits == (0, 2**nbits - 1) else 32

    def _fill(self, start: int, block: np.ndarray) -> None:
        self.base.read(start, len(block), block)
        blank = _blank_rows(self.base, start, block)
        kept = block[blank]
        super()._fill(start, block)
        block[blank] = kept

    def _render(self, tile: np.ndarray, start: int, skip: int, part: np.ndarray) -> None:
        tile[:] = self._offsets
        for train in self.trains:
            train.add_to(tile, start)
        if self.limits is None:
            part += tile[skip : skip + len(part), : part.shape[1]] * self._rms
            return
        chances = np.empty_like(tile)
        fill_uniform(chances.reshape(-1), self._key, start * tile.shape[1])
        if self._few_levels:
            _redigitise(
                part, tile[skip:], chances[skip:],
                self._level_of, self._values, self._below, self._thresholds,
            )  # fmt: skip
        else:
            _add_counts(part, tile[skip:], chances[skip:], self._rms, *self.limits)


def injected(
    observation: Observation, sources: Iterable[Source], seed: int = 0
) -> InjectedObservation:
    """`observation` with `sources` added as it is read, whatever the size or order of reads.

    S/N is against each channel's own noise, measured over stretches of 256 samples. Whole numbers
    stay whole and in range, and a pulsar raises no channel's mean. Dead channels, gaps, padding
    and flagged samples are left as they are. A dedispersed series is treated as one wide channel,
    in which a source at another DM is smeared.
    """
    return InjectedObservation(observation, sources, seed)


def _blank_rows(observation: Observation, start: int, block: np.ndarray) -> np.ndarray:
    blank = np.zeros(len(block), bool)
    if block.shape[1] >= _PADDING_CHANNELS:
        # Nearly every row is cleared by a glance at a few channels.
        suspects = np.flatnonzero(~np.any(abs(block[:, :: block.shape[1] // 8]) > 0, axis=1))
        blank[suspects] = ~np.any(abs(block[suspects]) > 0, axis=1)
    for first, stop in observation.header.gaps:
        blank[max(first - start, 0) : max(stop - start, 0)] = True
    return blank


def _probe(observation: Observation) -> list[np.ndarray]:
    """Short stretches of data from all through the observation."""
    header = observation.header
    wanted = np.clip(_PROBE_VALUES // (_PROBE_SAMPLES * header.nchans), 8, 256)
    count = max(1, min(wanted, header.nsamples // _PROBE_SAMPLES))
    probes = []
    for start in np.linspace(0, max(0, header.nsamples - _PROBE_SAMPLES), count, dtype=int):
        block = observation.read(int(start), _PROBE_SAMPLES)
        probes.append(block[~_blank_rows(observation, start, block)])
    return probes


def _noise_rms(probes: list[np.ndarray]) -> np.ndarray:
    """The median over stretches, which neither slow drifts nor a few spikes can raise."""
    variances = np.zeros((len(probes), probes[0].shape[1]))
    for variance, probe in zip(variances, probes, strict=True):
        if len(probe) > 1:
            usable = probe if np.isfinite(probe).all() else np.ma.masked_invalid(probe)
            variance[:] = np.ma.filled(usable.var(axis=0, ddof=1, dtype=np.float64), 0)
    live = variances[variances.any(axis=1)]
    return np.sqrt(np.median(live if len(live) else variances, axis=0)).astype(np.float32)


def _limits(samples: np.ndarray, nbits: int) -> tuple[float, float] | None:
    if samples.dtype == np.uint8:
        return 0.0, 255.0
    samples = samples[np.isfinite(samples)]
    if np.any(samples != np.rint(samples)):
        return None
    for low in (0.0, -(2.0 ** (nbits - 1))) if nbits < 32 else ():
        if low <= samples.min() and samples.max() < low + 2**nbits:
            return low, low + 2**nbits - 1
    return -math.inf, math.inf


@kernel
def _add_counts(
    data: np.ndarray,
    signal: np.ndarray,
    chances: np.ndarray,
    rms: np.ndarray,
    low: float,
    high: float,
) -> None:
    """Round at random, so that a signal far below one count is still there on average."""
    for row in range(len(data)):
        for channel in range(len(rms)):
            old = np.float32(data[row, channel])
            new = old + np.floor(signal[row, channel] * rms[channel] + chances[row, channel])
            # Written so that NaN, and a value that was already out of range, are kept.
            inside = (old >= np.float32(low)) & (old <= np.float32(high))
            data[row, channel] = min(max(new, np.float32(low)), np.float32(high)) if inside else old


@kernel
def _redigitise(
    data: np.ndarray,
    signal: np.ndarray,
    chances: np.ndarray,
    level_of: np.ndarray,
    values: np.ndarray,
    below: np.ndarray,
    thresholds: np.ndarray,
) -> None:
    """Draw a Gaussian that would have given each sample, add the signal, and digitise it again.

    The Gaussian is held as its quantile, and the thresholds are moved instead.
    """
    for row in range(len(data)):
        for channel in range(data.shape[1]):
            shift = signal[row, channel]
            level = level_of[data[row, channel]]
            if shift == 0 or level < 0:
                continue
            share = below[channel, level + 1] - below[channel, level]
            to_edge = share * chances[row, channel]
            # No quantile moves by more than the Gaussian's peak density times the shift.
            if share == 0 or to_edge > 0.4 * abs(shift):
                continue
            rising = 1 if shift > 0 else 0
            direction = 2 * rising - 1
            quantile = below[channel, level + rising] - direction * to_edge
            while 0 <= level + direction < len(values):
                edge = 0.5 * math.erfc((shift - thresholds[channel, level + rising]) / math.sqrt(2))
                if (quantile > edge) != (shift > 0):
                    break
                level += direction
            data[row, channel] = values[level]
