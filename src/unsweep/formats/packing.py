"""From spectra as a file stores them to total intensity, highest channel first."""

import threading
from dataclasses import dataclass
from functools import cached_property
from io import RawIOBase
from typing import BinaryIO

import numpy as np

from unsweep.errors import InputError

_CHUNK_BYTES = 1 << 19  # decoded at a time, so that it is still in cache for the next step
_scratch = threading.local()

File = BinaryIO | RawIOBase


def read_exactly(file: File, offset: int, out: np.ndarray) -> None:
    """Fill the contiguous array `out` with the bytes of `file` from `offset` on."""
    file.seek(offset)
    left = out.data.cast("B") if out.size else out.data
    while len(left):
        count = file.readinto(left)  # type: ignore[union-attr]
        if not count:
            raise InputError("the file became shorter while it was read", getattr(file, "name", ""))
        left = left[count:]


def _buffer(name: str, nbytes: int) -> np.ndarray:
    """This thread's own bytes, kept between reads because fresh memory is slow."""
    held = getattr(_scratch, name, None)
    if held is None or len(held) < nbytes:
        held = np.empty(max(nbytes, _CHUNK_BYTES + 16), np.uint8)
        setattr(_scratch, name, held)
    return held[:nbytes]


@dataclass(frozen=True, kw_only=True)
class Packing:
    """How a run of (time, polarisation, channel) samples is stored."""

    nbits: int
    nchans: int
    npols: int = 1
    nsummed: int = 1  # how many of the first polarisations add up to total intensity
    rising: bool = False  # the lowest channel comes first
    signed: bool = False
    high_bits_first: bool = False
    big_endian: bool = False

    @property
    def spectrum_bits(self) -> int:
        return self.nbits * self.npols * self.nchans

    @property
    def fits_bytes(self) -> bool:
        return self.nsummed * (2**self.nbits - 1) <= 255

    @property
    def bias(self) -> int:
        """What `unpack` adds to signed samples of up to 8 bits, to keep them in uint8."""
        return 2 ** (self.nbits - 1) if self.signed and self.nbits <= 8 else 0

    def unpack(self, file: File, offset: int, start: int, count: int) -> np.ndarray:
        """Spectra of the run at byte `offset`, in file order. The next call overwrites them."""
        first_byte, spare_bits = divmod(start * self.spectrum_bits, 8)
        packed = _buffer("packed", -(-(spare_bits + count * self.spectrum_bits) // 8))
        read_exactly(file, offset + first_byte, packed)
        if self.nbits < 8:
            from unsweep.formats.kernels import look_up

            samples = _buffer("unpacked", len(packed) * 8 // self.nbits)
            look_up(packed, self._table, samples.view(self._table.dtype))
            samples = samples[spare_bits // self.nbits :][: count * self.npols * self.nchans]
        elif self.nbits == 8:
            samples = np.bitwise_xor(packed, 128, out=packed) if self.signed else packed
        else:
            native = np.dtype("f4" if self.nbits == 32 else "i2" if self.signed else "u2")
            samples = packed.view(native.newbyteorder(">" if self.big_endian else "<"))
            if not samples.dtype.isnative:
                swapped = _buffer("unpacked", len(packed)).view(native)
                swapped[:] = samples
                samples = swapped
            samples = samples.view(native)
        return samples.reshape(count, self.npols, self.nchans)

    def decode(
        self,
        file: File,
        offset: int,
        start: int,
        out: np.ndarray,
        scaling: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> None:
        """Write the total intensity of spectra `start` onwards to all of `out`.

        `scaling` is float32 gains (summed polarisation, channel) and levels (channel), in file
        order, to apply to what `unpack` gives. It needs a float32 `out`.
        """
        if scaling is None and self._is_stored_as(out.dtype):
            read_exactly(file, offset + start * self.spectrum_bits // 8, out)
            return

        from unsweep.formats.kernels import add_bytes, add_scaled

        step = max(1, _CHUNK_BYTES // (self.npols * self.nchans * max(1, self.nbits // 8)))
        for done in range(0, len(out), step):
            part = out[done : done + step]
            samples = self.unpack(file, offset, start + done, len(part))
            if out.dtype == np.uint8:
                add_bytes(samples, self.nsummed, self.rising, part)
            else:
                add_scaled(samples, *(scaling or self._no_scaling), self.rising, part)

    def _is_stored_as(self, dtype: np.dtype) -> bool:
        if self.npols > 1 or self.rising or self.bias or self.nbits not in (8, 32):
            return False
        return dtype == ("u1" if self.nbits == 8 else ">f4" if self.big_endian else "<f4")

    @cached_property
    def _no_scaling(self) -> tuple[np.ndarray, np.ndarray]:
        gains = np.ones((self.nsummed, self.nchans), np.float32)
        return gains, np.full(self.nchans, -self.bias * self.nsummed, np.float32)

    @cached_property
    def _table(self) -> np.ndarray:
        """For each byte, a word whose bytes are its samples."""
        shifts = np.arange(0, 8, self.nbits)[:: -1 if self.high_bits_first else 1]
        samples = (np.arange(256)[:, None] >> shifts & 2**self.nbits - 1) ^ self.bias
        return samples.astype(np.uint8).view(f"u{len(shifts)}").ravel()
