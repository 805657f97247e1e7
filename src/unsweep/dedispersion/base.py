"""What the searches and folds ask of cleaned data, whether it has channels or is one series."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from unsweep.dedispersion import kernels
from unsweep.dedispersion.plan import Plan
from unsweep.observation import Header
from unsweep.threads import SERIAL, Workers


@dataclass(frozen=True, kw_only=True, eq=False)
class Trial:
    """One dedispersed series. Its sums are overwritten by the next batch."""

    index: int  # in the plan
    dm: float
    tsamp_s: float
    nsamples: int
    ncomplete: int  # later samples lack the low channels, whose sweep runs past the end
    sums: np.ndarray
    pooling: int = 1  # how many of `sums` make a sample
    noise: float = 1.0  # of each of `sums`
    offset: float = 0.0

    def series(self, out: np.ndarray | None = None) -> np.ndarray:
        """The series as float32 in units of its white noise, in the start of `out` if given."""
        series = np.empty(self.nsamples, np.float32) if out is None else out[: self.nsamples]
        scale = 1 / (self.noise * self.pooling**0.5)
        kernels.pool(self.sums, self.pooling, scale, self.offset * self.pooling, series)
        return series


class Dedisperser(ABC):
    """Cleaned data, to be dedispersed at any DM. Times refer to the highest channel."""

    header: Header

    @abstractmethod
    def batches(self, plan: Plan, workers: Workers = SERIAL) -> Iterator[list[Trial]]:
        """Yield the plan's trials in order, a few at a time."""

    def series(self, dm: float = 0.0) -> np.ndarray:
        """The float32 series at one DM and the full resolution, with unit white noise."""
        out = np.empty((1, self.header.nsamples), np.float32)
        self.subbands(dm, 1, 0, out)
        return out[0]

    @abstractmethod
    def subband_layout(self, most: int) -> tuple[np.ndarray, np.ndarray]:
        """Return each sub-band's frequency in MHz and its share of the noise variance."""

    @abstractmethod
    def subbands(
        self, dm: float, decimation: int, start: int, out: np.ndarray, *, bright: bool = False
    ) -> None:
        """Fill `out`, float32 (sub-band, time), with dedispersed data from sample `start` on.

        Samples are counted after decimation and are zero outside the data. The rows' sum has
        unit white noise. `bright` is slower, but does not clip pulses that are strong in every
        channel.
        """

    def prefetch(self, reads: Sequence[tuple[float, int, int, int]]) -> None:  # noqa: B027
        """Announce calls of `subbands`, as (DM, decimation, start, stop in the file's samples).

        Data on scratch disk are then read once for all of them.
        """

    @abstractmethod
    def close(self) -> None:
        """Free the memory or scratch disk that holds the data."""

    def __enter__(self) -> "Dedisperser":
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()


class Series(Dedisperser):
    """A series that was dedispersed already, with unit white noise."""

    def __init__(self, header: Header, samples: np.ndarray) -> None:
        self.header = header
        self._samples = samples

    def batches(self, plan: Plan, _workers: Workers = SERIAL) -> Iterator[list[Trial]]:
        pooling = int(plan.decimations[0])
        nsamples = self.header.nsamples // pooling
        yield [
            Trial(
                index=0,
                dm=float(plan.dms[0]),
                tsamp_s=self.header.tsamp_s * pooling,
                nsamples=nsamples,
                ncomplete=nsamples,
                sums=self._samples,
                pooling=pooling,
            )
        ]

    def subband_layout(self, _most: int) -> tuple[np.ndarray, np.ndarray]:
        return self.header.freqs_mhz, np.ones(1)

    def subbands(
        self, dm: float, decimation: int, start: int, out: np.ndarray, *, bright: bool = False
    ) -> None:
        del dm, bright
        out[:] = 0
        first = max(start, 0)
        stop = min(start + out.shape[1], len(self._samples) // decimation)
        if stop > first:
            inside = out[0, first - start : stop - start]
            rest = self._samples[first * decimation :]
            kernels.pool(rest, decimation, decimation**-0.5, 0.0, inside)

    def close(self) -> None:
        del self._samples
