"""An observation: what is known about it, and its samples on demand."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from unsweep.errors import InputError
from unsweep.physics import Values, channel_smearing_s, dispersion_delay_s

# Far beyond any telescope: a value outside these is damage, or is in another unit.
TSAMP_RANGE_S = (1e-9, 1e3)
FREQ_RANGE_MHZ = (1.0, 1e6)
MAX_DM = 1e6
_LAST_MJD = 1e6


@dataclass(frozen=True, kw_only=True, eq=False)
class Header:
    """What a file says about its data, in one convention whatever the format."""

    name: str  # the (first) file's name, without its folder
    freqs_mhz: np.ndarray  # float64 channel centres, highest first; one for a dedispersed series
    channel_width_mhz: float  # positive; the whole band for a series, or 0 if unknown
    tsamp_s: float
    nsamples: int  # gaps included
    nbits: int = 32  # as stored
    npols: int = 1  # as stored; reading gives their total
    band_rises: bool = False  # the file has its lowest channel first
    start_mjd_day: int = 0  # UTC; kept in two parts, as one float resolves only 0.6 µs
    start_mjd_s: float = 0.0
    source_name: str = ""
    telescope: str = ""  # empty if unknown
    site_xyz_m: tuple[float, float, float] | None = None  # ITRF, where the file gives it
    ra_deg: float | None = None
    dec_deg: float | None = None
    series_dm: float | None = None  # set for a dedispersed series, and only then
    coherent_dm: float = 0.0  # already removed within each channel
    barycentric: bool = False
    gaps: tuple[tuple[int, int], ...] = ()  # (start, stop) samples that hold no data
    problems: tuple[str, ...] = ()  # what is wrong with the file but does not stop a search

    @property
    def nchans(self) -> int:
        return len(self.freqs_mhz)

    @property
    def duration_s(self) -> float:
        return self.nsamples * self.tsamp_s

    @property
    def top_mhz(self) -> float:
        """The highest channel's centre, to which all arrival times refer."""
        return float(self.freqs_mhz[0])

    @property
    def bottom_mhz(self) -> float:
        return float(self.freqs_mhz[-1])

    @property
    def centre_mhz(self) -> float:
        return (self.top_mhz + self.bottom_mhz) / 2

    @property
    def bandwidth_mhz(self) -> float:
        return self.top_mhz - self.bottom_mhz + self.channel_width_mhz

    @property
    def sweep_s_per_dm(self) -> float:
        """The delay across the band for each unit of DM; 0 for a single channel."""
        return float(self.delays_s_per_dm(self.freqs_mhz[-1:])[0])

    def delays_s_per_dm(self, freqs_mhz: np.ndarray) -> np.ndarray:
        """How far each frequency lags the highest channel, for each unit of DM."""
        if self.nchans == 1:  # A series may not even know its frequency.
            return np.zeros(len(freqs_mhz))
        return dispersion_delay_s(1.0, freqs_mhz, self.top_mhz)

    def observed_width_s(self, dm: Values, intrinsic_s: Values = 0.0) -> Values:
        """How wide a pulse appears after sampling and the smearing within a channel."""
        smearing_s = 0 * dm
        if self.nchans > 1:
            offset = dm - self.coherent_dm
            smearing_s = channel_smearing_s(offset, self.centre_mhz, self.channel_width_mhz)
        return np.sqrt(intrinsic_s**2 + self.tsamp_s**2 + smearing_s**2)

    def mjd(self, time_s: float = 0.0) -> float:
        """The MJD at `time_s` from the start."""
        return self.start_mjd_day + (self.start_mjd_s + time_s) / 86400

    def starting_at(self, mjd: float) -> "Header":
        day, fraction = divmod(mjd, 1)
        return replace(self, start_mjd_day=int(day), start_mjd_s=fraction * 86400)

    def checked(self, path: str | Path) -> "Header":
        """Refuse impossible values, and forget an impossible date. Zeros stand for unknowns."""
        for what, unit, values, (low, high) in (
            ("a sampling time", " s", [self.tsamp_s], TSAMP_RANGE_S),
            ("a frequency", " MHz", [self.top_mhz, self.bottom_mhz], FREQ_RANGE_MHZ),
            ("a channel width", " MHz", [self.channel_width_mhz], (0, FREQ_RANGE_MHZ[1])),
            ("a DM", "", [self.series_dm, self.coherent_dm], (-MAX_DM, MAX_DM)),
        ):
            for value in values:
                if value and not low <= value <= high:
                    cause = f"it gives {what} of {value:g}{unit}, outside {low:g} to {high:g}"
                    raise InputError(cause, path)
        if self.nchans > 1 and not self.bottom_mhz:
            raise InputError("its lowest channel is at 0 MHz", path)
        if 0 <= self.start_mjd_day < _LAST_MJD:
            return self
        problem = f"the start, {self.mjd():.9g}, is no MJD, so dates are left out"
        return replace(self.starting_at(0), problems=(*self.problems, problem))


class Observation(ABC):
    """Total intensity against time and frequency, read a block at a time."""

    header: Header
    dtype: np.dtype  # uint8 where the samples fit in it unscaled, otherwise float32

    def read(self, start: int, count: int, out: np.ndarray | None = None) -> np.ndarray:
        """Return samples `start` to `start + count` as (time, channel), highest channel first.

        The block is cut at the end of the data. It is written to the first rows of `out`, if
        given: a C-ordered array of `dtype`. Gaps read as zeros, and flagged samples as NaN.
        Threads may call this at once.
        """
        count = max(0, min(count, self.header.nsamples - start))
        block = np.empty((count, self.header.nchans), self.dtype) if out is None else out[:count]
        self._fill(start, block)
        return block

    @abstractmethod
    def _fill(self, start: int, block: np.ndarray) -> None:
        """Write the samples from `start` on into all of `block`, which lies within the data."""


class ArrayObservation(Observation):
    """An observation held in memory as a (time, channel) array, highest channel first."""

    def __init__(self, header: Header, samples: np.ndarray) -> None:
        self.header = header
        self.dtype = np.dtype(np.uint8 if samples.dtype == np.uint8 else np.float32)
        self._samples = samples.reshape(header.nsamples, header.nchans)

    def _fill(self, start: int, block: np.ndarray) -> None:
        block[:] = self._samples[start : start + len(block)]


def from_array(
    samples: np.ndarray,
    tsamp_s: float,
    freqs_mhz: np.ndarray | None = None,
    *,
    dm: float = 0.0,
    name: str = "array",
) -> Observation:
    """Make an observation of a (time, channel) array, or of a series dedispersed at `dm`.

    `freqs_mhz` are the channels' centres, in the order of the columns.
    """
    samples = np.asarray(samples)
    is_series = samples.ndim == 1
    freqs = np.zeros(1) if freqs_mhz is None else np.asarray(freqs_mhz, float).ravel()
    if not is_series and (samples.shape[1:] != freqs.shape or not np.all(freqs > 0)):
        raise InputError("needs one positive frequency for each column of (time, channel)", name)
    if not tsamp_s > 0:
        raise InputError("needs a positive tsamp_s", name)
    order = np.argsort(-freqs, kind="stable")
    header = Header(
        name=name,
        freqs_mhz=freqs[order[:1] if is_series else order],
        channel_width_mhz=float(np.median(-np.diff(freqs[order]))) if len(freqs) > 1 else 0.0,
        tsamp_s=tsamp_s,
        nsamples=len(samples),
        nbits=8 if samples.dtype == np.uint8 else 32,
        series_dm=dm if is_series else None,
    ).checked(name)
    in_order = is_series or np.all(np.diff(order) == 1)
    return ArrayObservation(header, samples if in_order else samples[:, order])


class Section(Observation):
    """The samples from `start` to `stop` of another observation."""

    def __init__(self, whole: Observation, start: int, stop: int) -> None:
        self._whole, self.start, self.dtype = whole, start, whole.dtype
        self.start_s = start * whole.header.tsamp_s
        gaps = [(max(a, start) - start, min(b, stop) - start) for a, b in whole.header.gaps]
        self.header = replace(
            whole.header,
            nsamples=stop - start,
            start_mjd_s=whole.header.start_mjd_s + self.start_s,
            gaps=tuple((a, b) for a, b in gaps if a < b),
        )

    def _fill(self, start: int, block: np.ndarray) -> None:
        self._whole.read(self.start + start, len(block), block)
