"""The Fourier transform of long real series, which a search spends much of its time on.

SciPy's wheels use vectors of four lanes. Here a series is a grid whose columns, and then rows, are
transformed 16 at a time while they are in cache: the four-step FFT.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import fft

from unsweep.compiled import kernel
from unsweep.simd import aligned_zeros, transpose
from unsweep.simd.complexes import backwards, conjugate, over_i, read, write, write_pairs
from unsweep.threads import PerThread

_SHORTEST_GRID = 1 << 14
_SIDE = 32  # floats in a vector of complex numbers
_CACHED_VECTORS = 256


def fast_length(nsamples: int) -> int:
    """The length, a few percent more at most, to which a series is padded with zeros."""
    unit = 4 * _SIDE if nsamples >= _SHORTEST_GRID else 2
    return unit * fft.next_fast_len(-(-nsamples // unit), real=True)


class _Passes(NamedTuple):
    """An in-place transform of a row of vectors, by decimation in frequency."""

    steps: np.ndarray  # rows of (first vector, last + 1, radix, distance between its inputs)
    roots: np.ndarray
    places: np.ndarray  # where each frequency ends up, in floats


def _roots(numerators: np.ndarray, length: int) -> np.ndarray:
    return np.exp(-2j * np.pi / length * numerators).astype(np.complex64)


@lru_cache(32)
def _passes(length: int) -> _Passes:
    radices, left = [], length
    for radix in (4, 2, 3, 5):
        while left % radix == 0:
            radices.append(radix)
            left //= radix

    def steps(first: int, size: int, radices: list[int]) -> list[tuple[int, ...]]:
        if size <= _CACHED_VECTORS:
            spans = size // np.cumprod(radices)
            return [(first, first + size, *pair) for pair in zip(radices, spans, strict=True)]
        span = size // radices[0]
        parts = (steps(start, span, radices[1:]) for start in range(first, first + size, span))
        return [(first, first + size, radices[0], span), *(step for part in parts for step in part)]

    places = np.arange(length).reshape(radices).T.ravel() * _SIDE
    return _Passes(np.array(steps(0, length, radices)), _roots(np.arange(length), length), places)


class RealFft:
    """The orthonormal transform of float32 series of one `fast_length`. Threads may share it."""

    def __init__(self, length: int) -> None:
        self.length = length
        self.nbins = length // 2 + 1
        if length < _SHORTEST_GRID:
            return
        widths = np.arange(_SIDE, length // 64 + 1, _SIDE)
        widths = widths[length % widths == 0]
        ncolumns = int(widths[np.abs(np.log(widths**2 / length / 1.1)).argmin()])
        nrows = length // ncolumns
        self._down, self._across = _passes(nrows), _passes(ncolumns)
        # The other rows mirror these. Each twiddle is a product from two small tables.
        rows = np.arange(nrows // 32 * 16 + 16)
        self._coarse = _roots(np.outer(np.arange(0, ncolumns, _SIDE), rows), length)
        fine = _roots(np.outer(rows, np.arange(_SIDE)), length) * np.float32(0.5 / length**0.5)
        self._fine = aligned_zeros(2 * fine.size)
        self._fine[:] = fine.view(np.float32).reshape(-1, 16, 2).swapaxes(1, 2).ravel()
        self._work = PerThread(
            lambda: (aligned_zeros(_SIDE * (nrows + 32)), aligned_zeros(2 * len(rows) * ncolumns))
        )

    def __call__(self, series: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """Return the `nbins` amplitudes, in the start of `out` if given."""
        spectrum = aligned_zeros(self.nbins, np.complex64) if out is None else out[: self.nbins]
        if len(series) < self.length:
            series = np.pad(series, (0, self.length - len(series)))
        if self.length < _SHORTEST_GRID:
            spectrum[:] = fft.rfft(series, norm="ortho")
        else:
            strip, grid = self._work.get()
            samples = np.ascontiguousarray(series, np.float32)
            _columns(samples, *self._down, self._coarse, self._fine, strip, grid)
            _rows(grid, *self._across, len(self._down.roots), spectrum.view(np.float32))
        return spectrum

    def inverse(self, spectrum: np.ndarray) -> np.ndarray:
        """The series, by way of the Hartley transform, which is its own inverse."""
        return _hartley(self(_hartley(spectrum)))


def _hartley(spectrum: np.ndarray) -> np.ndarray:
    values = aligned_zeros(2 * len(spectrum) - 2)
    np.subtract(spectrum.real, spectrum.imag, out=values[: len(spectrum)])
    np.add(spectrum.real[-2:0:-1], spectrum.imag[-2:0:-1], out=values[len(spectrum) :])
    return values


def low_passed(spectrum: np.ndarray, length: int) -> np.ndarray:
    """The series with the spectrum's lowest frequencies, resampled to an even `length`."""
    return fft.irfft(spectrum[: length // 2 + 1], length, norm="ortho")


@kernel
def _transform(
    vectors: np.ndarray, steps: np.ndarray, roots: np.ndarray, spare: np.ndarray
) -> None:
    for step in range(len(steps)):
        first, stop, radix, span = steps[step, 0], steps[step, 1], steps[step, 2], steps[step, 3]
        gap, pace = span * _SIDE, len(roots) // (radix * span)
        for offset in range(span):
            turn = np.uint64(offset * pace)
            if radix == 4:
                once, twice, thrice = roots[turn], roots[turn + turn], roots[turn + turn + turn]
                for at in range((first + offset) * _SIDE, stop * _SIDE, 4 * gap):
                    a, b = read(vectors, at), read(vectors, at + gap)
                    c, d = read(vectors, at + 2 * gap), read(vectors, at + 3 * gap)
                    a, b, c, d = a + c, b + d, a - c, over_i(b - d)
                    write(vectors, at, a + b)
                    write(vectors, at + gap, (c + d) * once)
                    write(vectors, at + 2 * gap, (a - b) * twice)
                    write(vectors, at + 3 * gap, (c - d) * thrice)
                continue
            unit = len(roots) // radix
            for at in range((first + offset) * _SIDE, stop * _SIDE, radix * gap):
                for term in range(radix):
                    write(spare, term * _SIDE, read(vectors, at + term * gap))
                for output in range(radix):
                    total, root = read(spare, 0), roots[np.uint64(output * unit)]
                    for term in range(1, radix):
                        total = total * root + read(spare, (radix - term) * _SIDE)
                    write(
                        vectors, at + output * gap, total * (root * roots[np.uint64(output) * turn])
                    )


@kernel
def _columns(
    series: np.ndarray,
    steps: np.ndarray,
    roots: np.ndarray,
    places: np.ndarray,
    coarse: np.ndarray,
    fine: np.ndarray,
    strip: np.ndarray,
    grid: np.ndarray,
) -> None:
    """Transform 32 real columns as 16 complex ones; `grid` is (16 rows, column, vector)."""
    nrows, ncolumns = len(roots), len(coarse) * _SIDE
    square = strip[nrows * _SIDE :]
    for column in range(0, ncolumns, _SIDE):
        for row in range(nrows):
            write(strip, row * _SIDE, read(series, row * ncolumns + column))
        _transform(strip, steps, roots, square)
        for first in range(0, coarse.shape[1], 16):
            for row in range(first, first + 16):
                own = read(strip, places[row])
                mirror = conjugate(read(strip, places[-row]))
                twiddle, at = coarse[column // _SIDE, row], 64 * (row - first)
                write(square, at, (own + mirror) * twiddle * read(fine, 64 * row))
                write(square, at + 32, over_i(own - mirror) * twiddle * read(fine, 64 * row + 32))
            for part in range(4):
                to = (first // 16 * ncolumns + column + part // 2 * 16) * _SIDE + part % 2 * 16
                transpose(square, 16 * part, 64, grid, to, _SIDE)


@kernel
def _rows(
    grid: np.ndarray,
    steps: np.ndarray,
    roots: np.ndarray,
    places: np.ndarray,
    nrows: int,
    spectrum: np.ndarray,
) -> None:
    """Bin `row + nrows * column` comes from that place; those past the middle are mirrored."""
    ncolumns = len(roots)
    spare = np.empty(5 * _SIDE, np.float32)
    for first in range(0, len(grid) // (2 * ncolumns), 16):
        strip = grid[2 * first * ncolumns :]
        _transform(strip, steps, roots, spare)
        for column in range(ncolumns // 2):
            write_pairs(spectrum, 2 * (first + nrows * column), read(strip, places[column]))
            mirrored = backwards(conjugate(read(strip, places[ncolumns - 1 - column])))
            write_pairs(spectrum, 2 * (nrows * (column + 1) - first - 15), mirrored)
