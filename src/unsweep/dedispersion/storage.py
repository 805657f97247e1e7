"""Cleaned samples as one byte row a channel, in memory or on scratch disk."""

import os
import shutil
import tempfile
from pathlib import Path

import numpy as np

from unsweep.errors import InputError
from unsweep.simd import aligned_zeros
from unsweep.threads import PerThread

LONGEST_READ = 1 << 14
_GATHER_BYTES = 32 << 20


def read_length(nchans: int) -> int:
    """How many samples of every channel to ask for at once."""
    return max(1024, min(LONGEST_READ, _GATHER_BYTES // nchans // 1024 * 1024))


class Rows:
    """Each row has zeros on both sides, so that a read may run off either end of the data."""

    def __init__(self, nchans: int, nsamples: int) -> None:
        self.nsamples = nsamples
        self._padding = read_length(nchans)
        # An odd number of cache lines, so that rows do not all compete for the same cache sets.
        self._stride = (-(-(nsamples + self._padding) // 64) | 1) * 64
        self.nbytes = nchans * self._stride + self._padding

    def _offsets(self, channels: np.ndarray, starts: np.ndarray | int) -> np.ndarray:
        inside = np.clip(starts, -self._padding, self.nsamples)
        return channels * self._stride + inside + self._padding

    def write(self, start: int, block: np.ndarray) -> None:
        """Store a (channel, time) block."""
        raise NotImplementedError

    def locate(
        self, channels: np.ndarray, starts: np.ndarray, count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return an array and where in it each channel's `count` samples from its start lie."""
        raise NotImplementedError

    def row(self, channel: int) -> np.ndarray:
        """All the samples of one channel."""
        raise NotImplementedError

    def close(self) -> None:
        """Give up the samples."""
        raise NotImplementedError


class MemoryRows(Rows):
    def __init__(self, nchans: int, nsamples: int) -> None:
        super().__init__(nchans, nsamples)
        self._flat = aligned_zeros(self.nbytes, np.int8)

    def write(self, start: int, block: np.ndarray) -> None:
        rows = self._flat[self._padding :].reshape(-1, self._stride)
        rows[:, start : start + block.shape[1]] = block

    def locate(
        self, channels: np.ndarray, starts: np.ndarray, _count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        return self._flat, self._offsets(channels, starts)

    def row(self, channel: int) -> np.ndarray:
        return self._flat[self._padding + channel * self._stride :][: self.nsamples]

    def close(self) -> None:
        del self._flat


class ScratchRows(Rows):
    """The file has no name, so it vanishes however the process ends."""

    def __init__(self, nchans: int, nsamples: int, folder: Path | None) -> None:
        super().__init__(nchans, nsamples)
        place = folder or tempfile.gettempdir()
        if shutil.disk_usage(place).free < self.nbytes:
            raise InputError(
                f"has no room for {self.nbytes / 2**30:.1f} GiB of scratch data; "
                "give --scratch another folder, or more --memory",
                place,
            )
        self._file = tempfile.TemporaryFile(dir=place, buffering=0)  # noqa: SIM115
        self._file.truncate(self.nbytes)
        self._gathered = PerThread(lambda: aligned_zeros(nchans * (self._padding + 64), np.int8))

    def write(self, start: int, block: np.ndarray) -> None:
        offsets = self._offsets(np.arange(len(block)), start).tolist()
        for row, offset in zip(block, offsets, strict=True):
            if os.pwrite(self._file.fileno(), row.data, offset) < len(row):
                raise InputError("the scratch disk is full")

    def locate(
        self, channels: np.ndarray, starts: np.ndarray, count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        gathered, descriptor = self._gathered.get(), self._file.fileno()
        places = np.arange(len(channels)) * (count + 64)
        view = gathered.data
        offsets = self._offsets(channels, starts).tolist()
        for place, offset in zip(places.tolist(), offsets, strict=True):
            os.preadv(descriptor, [view[place : place + count]], offset)
        return gathered, places

    def row(self, channel: int) -> np.ndarray:
        offset = self._padding + channel * self._stride
        return np.frombuffer(os.pread(self._file.fileno(), self.nsamples, offset), np.int8)

    def close(self) -> None:
        self._file.close()
