"""Cleaned samples as one byte row a channel, in memory or on scratch disk."""

import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
from numba import types

from unsweep.compiled import kernel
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
        inside = np.minimum(np.maximum(starts, -self._padding), self.nsamples)
        return channels * self._stride + inside + self._padding

    def write(self, start: int, block: np.ndarray) -> None:
        """Store a (channel, time) block."""
        raise NotImplementedError

    def locate(
        self, channels: np.ndarray, starts: np.ndarray, count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return an array and where in it each channel's `count` samples from its start lie."""
        raise NotImplementedError

    def prefetch(self, channels: np.ndarray, starts: np.ndarray, count: int) -> None:
        """Get ready for many reads within `count` samples of each channel's start."""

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


def _temporary_disk() -> Path:
    """Many systems hold /tmp in memory, where scratch data would defeat --memory."""
    usual, mounts = Path(tempfile.gettempdir()), Path("/proc/mounts")
    in_memory = mounts.exists() and f" {usual} tmpfs ".encode() in mounts.read_bytes()
    return Path("/var/tmp") if in_memory and os.access("/var/tmp", os.W_OK) else usual


class ScratchRows(Rows):
    """The file has no name, so it vanishes however the process ends."""

    def __init__(self, nchans: int, nsamples: int, folder: Path | None, window_bytes: int) -> None:
        super().__init__(nchans, nsamples)
        self._place = place = folder or _temporary_disk()
        if shutil.disk_usage(place).free < self.nbytes:
            raise InputError(
                f"has no room for {self.nbytes / 2**30:.1f} GiB of scratch data; "
                "give --scratch another folder, or more --memory",
                place,
            )
        self._file = tempfile.TemporaryFile(dir=place, buffering=0)  # noqa: SIM115
        self._file.truncate(self.nbytes)
        self._gathered = PerThread(lambda: aligned_zeros(nchans * (self._padding + 64), np.int8))
        # The stretch last prefetched: a row for each channel, from `_window_offsets` in the file.
        self._window, self._window_bytes = np.zeros(0, np.int8), window_bytes
        self._window_offsets, self._window_length = np.zeros(0, np.int64), 0

    def write(self, start: int, block: np.ndarray) -> None:
        offsets = self._offsets(np.arange(len(block)), start)
        places = np.arange(len(block)) * block.strides[0]
        self._transfer(block, places, offsets, block.shape[1], writing=True)

    def locate(
        self, channels: np.ndarray, starts: np.ndarray, count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        offsets, rows = self._offsets(channels, starts), np.arange(len(channels))
        if len(offsets) == len(self._window_offsets):
            within = offsets - self._window_offsets
            if within.min() >= 0 and within.max() + count <= self._window_length:
                return self._window, rows * self._window_length + within
        gathered, places = self._gathered.get(), rows * (count + 64)
        self._transfer(gathered, places, offsets, count)
        return gathered, places

    def prefetch(self, channels: np.ndarray, starts: np.ndarray, count: int) -> None:
        if not len(self._window):  # Until now, its memory was the search's.
            self._window = aligned_zeros(self._window_bytes, np.int8)
        offsets = self._offsets(channels, starts)
        room = min(len(self._window) // len(channels), self.nbytes - int(offsets.max()))
        length = min(count | 64, room)
        self._transfer(self._window, np.arange(len(channels)) * length, offsets, length)
        self._window_offsets, self._window_length = offsets, length

    def _transfer(
        self,
        array: np.ndarray,
        places: np.ndarray,
        offsets: np.ndarray,
        count: int,
        writing: bool = False,
    ) -> None:
        addresses = places + array.ctypes.data
        if not _transfer_rows(self._file.fileno(), addresses, offsets, count, writing):
            cause = "is full" if writing else "could not be read"
            raise InputError(f"the scratch disk {cause}", self._place)

    def row(self, channel: int) -> np.ndarray:
        offset = self._padding + channel * self._stride
        return np.frombuffer(os.pread(self._file.fileno(), self.nsamples, offset), np.int8)

    def close(self) -> None:
        self._file.close()
        del self._window


_POSITIONED_IO = types.intp(types.intc, types.intp, types.intp, types.int64)
_pread = types.ExternalFunction("pread", _POSITIONED_IO)
_pwrite = types.ExternalFunction("pwrite", _POSITIONED_IO)


@kernel
def _transfer_rows(
    descriptor: int, addresses: np.ndarray, offsets: np.ndarray, count: int, writing: bool
) -> bool:
    """A system call for each row; from Python they would leave threads queuing for the GIL."""
    for row in range(len(offsets)):
        arguments = np.intc(descriptor), addresses[row], count, offsets[row]
        if (_pwrite(*arguments) if writing else _pread(*arguments)) < count:
            return False
    return True
