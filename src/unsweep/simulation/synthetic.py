"""A whole observation from nothing: noise, bandpass, interference, sources and digitiser."""

import math
from collections.abc import Iterable

import numpy as np

from unsweep.compiled import kernel
from unsweep.errors import InputError
from unsweep.observation import Header
from unsweep.simulation import tiles
from unsweep.simulation.interference import Interference, InterferencePlan
from unsweep.simulation.levels import efficiency
from unsweep.simulation.noise import fill_normal, random_key
from unsweep.simulation.sources import Source
from unsweep.simulation.trains import pulse_train

# The mean and rms in counts. With few bits, these are the even steps that lose least S/N.
_LEVELS = {
    1: (0.5, 1.0),
    2: (1.5, 1.004),
    4: (7.5, 2.983),
    8: (64.0, 8.0),
    16: (4096.0, 512.0),
    32: (64.0, 8.0),
}
_MAX_CHANNELS = 2**18


def make_header(
    low_mhz: float = 1182.0,
    high_mhz: float = 1582.0,
    nchans: int = 256,
    tsamp_s: float = 256e-6,
    nsamples: int = 2**16,
    nbits: int = 8,
    *,
    name: str = "simulated.fil",
    series_dm: float | None = None,
) -> Header:
    """A header for the band whose outer edges are `low_mhz` and `high_mhz`.

    With `series_dm` it describes a dedispersed series of that band, and `nchans` is not used.
    """
    nchans = nchans if series_dm is None else 1
    if not 0 < low_mhz < high_mhz < math.inf:
        raise InputError(f"the band must rise from above 0 MHz, not {low_mhz:g} to {high_mhz:g}")
    if not 1 <= nchans <= _MAX_CHANNELS:
        raise InputError(f"there must be 1 to {_MAX_CHANNELS:,} channels, not {nchans}")
    if not 0 < tsamp_s < math.inf or nsamples < 1:
        raise InputError("the sampling time and the length must be above 0")
    width_mhz = (high_mhz - low_mhz) / nchans
    return Header(
        name=name,
        freqs_mhz=high_mhz - (np.arange(nchans) + 0.5) * width_mhz,
        channel_width_mhz=width_mhz,
        tsamp_s=tsamp_s,
        nsamples=nsamples,
        nbits=nbits,
        start_mjd_day=60000,
        source_name="simulated",
        series_dm=series_dm,
    ).checked(name)


class SimulatedObservation(tiles.TiledObservation):
    """See `simulated`. `plan` holds the `noisy_channels`, `spikes` and `patches` drawn."""

    def __init__(
        self,
        header: Header,
        sources: Iterable[Source],
        interference: Interference,
        seed: int,
        bandpass: np.ndarray,
    ) -> None:
        if header.nbits not in _LEVELS:
            raise InputError(f"samples have 1, 2, 4, 8, 16 or 32 bits, not {header.nbits}")
        if bandpass.shape != (header.nchans,) or not np.all((bandpass >= 0) & (bandpass < np.inf)):
            raise InputError(f"the bandpass must be {header.nchans} gains, none of them negative")
        mean, rms = _LEVELS[header.nbits]
        if header.nbits < 8:
            # Such recorders level each channel first.
            bandpass = (bandpass > 0).astype(float)
            values = np.arange(2.0**header.nbits)
            responses = bandpass * efficiency((values[1:] - 0.5 - mean) / rms, values)
        else:
            rounding_rms = 0 if header.nbits == 32 else 12**-0.5
            responses = rms * bandpass / np.hypot(rms * bandpass, rounding_rms + 1e-30)
        super().__init__(header, sources, responses, seed)

        self.dtype = np.dtype(np.uint8 if header.nbits <= 8 else np.float32)
        self.interference = interference
        rng = tiles.random_stream(seed, tiles.INTERFERENCE)
        self.plan = InterferencePlan(interference, header, rng)
        radars = [pulse_train(p.as_pulsar(), header, responses, rng) for p in interference.periodic]
        self._all_trains = (*self.trains, *radars)
        self._key = random_key(tiles.random_stream(seed, tiles.NOISE))
        self._gains = (rms * bandpass).astype(np.float32)
        raised = sum(train.means for train in self._all_trains)
        self._offsets = (bandpass * (mean - rms * raised)).astype(np.float32)

    def _render(self, tile: np.ndarray, start: int, skip: int, part: np.ndarray) -> None:
        fill_normal(tile.reshape(-1), self._key, start * tile.shape[1])
        self.plan.add_to(tile, start)
        for train in self._all_trains:
            train.add_to(tile, start)
        if self.header.nbits == 32:
            np.multiply(tile[skip : skip + len(part), : part.shape[1]], self._gains, out=part)
            part += self._offsets
        else:
            _digitise(tile[skip:], self._gains, self._offsets, 2**self.header.nbits - 1, part)


def simulated(
    header: Header,
    sources: Iterable[Source] = (),
    interference: Interference | None = None,
    seed: int = 0,
    *,
    bandpass: np.ndarray | None = None,
) -> SimulatedObservation:
    """An observation of `sources` in Gaussian noise, computed as it is read.

    The samples depend on `seed` alone, never on the size or order of reads, and a seed gives the
    same noise and interference whatever the sources. Signals are raised by what the digitiser
    loses (a factor of 0.80 at 1 bit, 0.94 at 2), so that the stated S/N is that of the output.

    `bandpass` is each channel's gain, about 1, and 0 for a dead one. The default has a slope, a
    ripple and soft edges. With fewer than 8 bits, all live channels have the same level.
    """
    if bandpass is None:
        bandpass = _typical_bandpass(header.nchans, tiles.random_stream(seed, tiles.BANDPASS))
    return SimulatedObservation(
        header, sources, interference or Interference(), seed, np.asarray(bandpass, float)
    )


def _typical_bandpass(nchans: int, rng: np.random.Generator) -> np.ndarray:
    if nchans == 1:
        return np.ones(1)
    across = np.linspace(-1, 1, nchans)
    slope = 1 + rng.uniform(-0.2, 0.2) * across
    ripple = 1 + 0.06 * np.cos(rng.uniform(10, 30) * across + rng.uniform(0, 2 * np.pi))
    return slope * ripple * (1 - 0.6 * across**16) * rng.normal(1, 0.01, nchans)


@kernel
def _digitise(
    tile: np.ndarray, gains: np.ndarray, offsets: np.ndarray, top: int, out: np.ndarray
) -> None:
    for row in range(len(out)):
        for channel in range(len(gains)):
            counts = tile[row, channel] * gains[channel] + offsets[channel] + np.float32(0.5)
            out[row, channel] = np.int32(min(max(counts, np.float32(0)), np.float32(top)))
