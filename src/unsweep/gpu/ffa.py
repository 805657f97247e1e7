"""The fast folding search of `searches.ffa`, with a warp for each profile.

A pass does three levels of the transform at once: each profile is the sum of eight rotated
profiles of the pass before. Which ones is worked out once, and serves every series.
"""

from functools import partial
from itertools import pairwise

import cupy
import numpy as np
from cupyx import jit

from unsweep.gpu.launch import (
    THREADS,
    WARP,
    WARPS,
    Gpu,
    add_hit,
    blocks,
    gather_hits,
    rawkernel,
    rawkernel_part,
    thread_index,
    upload,
    warp_and_lane,
    warp_max,
)
from unsweep.searches.ffa import Scan
from unsweep.searches.periodic import local_maxima

_LEVELS = 3
_TERMS = 1 << _LEVELS
# The columns of the table of base periods.
_BINS, _ROWS, _FIRST_ROW, _FIRST_CELL, _PASSES, _NTRIALS, _FIRST_TRIAL = range(7)
# A trial's excess and width share one integer, so that an atomic maximum keeps both.
_PER_SIGMA, _LAST_WIDTH = float(1 << 24), 255


class GpuScan:
    """Runs a `Scan`, on about `most_cells` profile bins at a time."""

    def __init__(self, scan: Scan, most_cells: int) -> None:
        self._scan = scan
        piece = np.cumsum(scan.rows * scan.bins) // most_cells
        edges = [*np.unique(piece, return_index=True)[1], len(piece)]
        self._pieces = [_Piece(scan, slice(*pair), most_cells) for pair in pairwise(edges)]

    def __call__(self, sums: Gpu, rows: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """The peaks' periods and duty cycles in some rows of `sums`, which are cumulative."""
        scan = self._scan
        if not scan.size:
            return [(np.empty(0), np.empty(0))] * len(rows)
        coarse = cupy.empty((len(rows), scan.nsamples + 1), np.float32)
        grid = blocks(coarse.shape[1]), len(rows)
        _coarsen(grid, THREADS, sums, upload(rows, np.int32), int(scan.factor), coarse)
        best = cupy.zeros((len(rows), scan.size), np.uint64)
        for piece in self._pieces:
            piece.run(coarse, best)
        grid = blocks(scan.size), len(rows)
        places, hits = gather_hits(partial(_collect, grid, THREADS, best))

        found = []
        for above in np.split(hits, np.searchsorted(places, np.arange(1, len(rows)))):
            peaks = above[local_maxima(above[:, 0], above[:, 2])].astype(int)
            found.append(scan.describe(peaks[:, 0], peaks[:, 1]))
        return found


class _Piece:
    """Some of a scan's base periods, with all their profiles laid end to end."""

    def __init__(self, scan: Scan, bases: slice, most_cells: int) -> None:
        bins, rows = scan.bins[bases], scan.rows[bases]
        passes = np.ceil(np.log2(rows) / _LEVELS).astype(int)
        # A missing term points at a profile of zeros, before all the others.
        self._zeros = int(bins.max())
        ends = self._zeros + np.cumsum(rows * bins)
        self._cells = int(ends[-1])
        self._together = max(1, most_cells // self._cells)
        columns = bins, rows, np.cumsum(rows) - rows, ends - rows * bins, passes
        table = np.column_stack([*columns, scan.ntrials[bases], scan.firsts[bases]])
        base_of_row = np.repeat(np.arange(len(bins)), rows)
        self._layout = upload(table, np.int32), upload(base_of_row, np.int32)
        self._nrows = len(base_of_row)

        # A wide boxcar sees no change from one drift to the next.
        steps = np.maximum(1, scan.widths // 2)
        due = (np.arange(rows.max())[:, None] % steps == 0) @ (1 << np.arange(len(steps)))
        self._boxcars = (
            *(upload(values, np.int32) for values in (scan.widths, steps, due)),
            *(upload(values[bases], np.float32) for values in (scan.scales, scan.penalties)),
        )

        # Short periods come first, and only they have the rows to need the deepest passes.
        self._terms = []
        for depth in range(passes.max()):
            terms = cupy.empty((int(rows[passes > depth].sum()), _TERMS), np.int64)
            _plan_pass((blocks(terms.size),), THREADS, *self._layout, depth, terms)
            self._terms.append(terms)

    def run(self, coarse: Gpu, best: Gpu) -> None:
        together = min(self._together, len(coarse))
        work = [cupy.empty((together, self._cells), np.float32) for _ in range(2)]
        for first in range(0, len(coarse), together):
            some = slice(first, first + together)
            count = len(coarse[some])
            grid = blocks(self._nrows, WARPS), count
            _cut_rows(grid, THREADS, coarse[some], *self._layout, self._zeros, *work)
            for depth, terms in reversed(list(enumerate(self._terms))):
                source, target = work[1 - depth % 2], work[depth % 2]
                merged = blocks(len(terms), WARPS), count
                _merge(merged, THREADS, source, *self._layout, terms, target)
            _boxcars(grid, THREADS, work[0], *self._layout, *self._boxcars, best[some])


@rawkernel
def _coarsen(sums: Gpu, rows: Gpu, factor: Gpu, out: Gpu) -> None:
    at, row = thread_index(), jit.blockIdx.y
    if at < out.shape[1]:
        out[row, at] = np.float32(sums[rows[row], at * factor - 1]) if at else 0.0


@rawkernel_part
def _profile(table: Gpu, base: Gpu, row: Gpu) -> Gpu:
    """A row's place among those of its base period, its bins and its first cell."""
    drift, bins = row - table[base, _FIRST_ROW], table[base, _BINS]
    return drift, bins, table[base, _FIRST_CELL] + drift * bins


@rawkernel
def _plan_pass(table: Gpu, base_of_row: Gpu, depth: Gpu, terms: Gpu) -> None:
    """Each term is a first cell, with a rotation in the upper half of the integer."""
    row, term = thread_index() >> _LEVELS, thread_index() & (_TERMS - 1)
    if row >= len(terms):
        return
    base = base_of_row[row]
    drift, bins = row - table[base, _FIRST_ROW], table[base, _BINS]
    first, count = 0, table[base, _ROWS]
    for _ in range(depth * _LEVELS):
        head = count >> 1
        if drift < head:
            count = head
        else:
            first, count, drift = first + head, count - head, drift - head
    rotation = 0
    for level in range(_LEVELS - 1, -1, -1):
        in_tail, head = (term >> level) & 1, count >> 1
        if count == 1:
            if in_tail:
                terms[row, term] = 0
                return
            continue
        part = count - head if in_tail else head
        step = (part - 1) * ((1 << 32) // (count - 1))
        inner = np.int32((drift * step + (1 << 31)) >> 32)
        first, rotation = first + in_tail * head, rotation + in_tail * (drift - inner)
        count, drift = part, inner
    cell = table[base, _FIRST_CELL] + (first + drift) * bins
    terms[row, term] = (np.int64(rotation % bins) << 32) + cell


@rawkernel
def _cut_rows(coarse: Gpu, table: Gpu, base_of_row: Gpu, zeros: Gpu, even: Gpu, odd: Gpu) -> None:
    """Each turn's cumulative sum, less that of its mean, goes where its first pass will read it."""
    row, lane = warp_and_lane()
    series = np.int32(jit.blockIdx.y)
    if row >= len(base_of_row):
        return
    samples, out = coarse[series], even[series]
    for at in range(lane, zeros if row == 0 else 0, WARP):
        even[series, at], odd[series, at] = 0, 0
    base = base_of_row[row]
    turn, bins, cell = _profile(table, base, row)
    if table[base, _PASSES] & 1:
        out = odd[series]
    origin = samples[turn * bins]
    mean = (samples[(turn + 1) * bins] - origin) / bins
    for at in range(lane, bins, WARP):
        out[cell + at] = samples[turn * bins + at] - origin - at * mean


@rawkernel_part
def _wrapped(at: Gpu, bins: Gpu) -> Gpu:
    """`at`, which is under twice `bins`, modulo `bins`. A negative number is huge when unsigned."""
    return np.int32(min(np.uint32(at), np.uint32(at - bins)))


@rawkernel_part
def _pair(cells: Gpu, first: Gpu, second: Gpu, at: Gpu, bins: Gpu) -> Gpu:
    early = cells[np.int32(first) + _wrapped(at + np.int32(first >> 32), bins)]
    return early + cells[np.int32(second) + _wrapped(at + np.int32(second >> 32), bins)]


@rawkernel
def _merge(source: Gpu, table: Gpu, base_of_row: Gpu, terms: Gpu, target: Gpu) -> None:
    row, lane = warp_and_lane()
    if row >= len(terms):
        return
    cells, out = source[jit.blockIdx.y], target[jit.blockIdx.y]
    _drift, bins, cell = _profile(table, base_of_row[row], row)
    own = terms[row]
    a, b, c, d, e, f, g, h = own[0], own[1], own[2], own[3], own[4], own[5], own[6], own[7]
    for at in range(lane, bins, WARP):
        head = _pair(cells, a, b, at, bins) + _pair(cells, c, d, at, bins)
        out[cell + at] = head + (_pair(cells, e, f, at, bins) + _pair(cells, g, h, at, bins))


@rawkernel
def _boxcars(
    profiles: Gpu, table: Gpu, base_of_row: Gpu, widths: Gpu, steps: Gpu, due: Gpu, scales: Gpu,
    penalties: Gpu, best: Gpu,
) -> None:  # fmt: skip
    row, lane = warp_and_lane()
    if row >= len(base_of_row):
        return
    cells, out, base = profiles[jit.blockIdx.y], best[jit.blockIdx.y], base_of_row[row]
    drift, bins, cell = _profile(table, base, row)
    ntrials = table[base, _NTRIALS]
    wanted, index = due[drift] if drift < ntrials else 0, 0
    while wanted >> index and scales[base, index] > 0:
        if (wanted >> index) & 1:
            height, width = -1e30, widths[index]
            for at in range(lane, bins, WARP):
                height = cupy.fmax(
                    height, cells[cell + _wrapped(at + width, bins)] - cells[cell + at]
                )
            excess = warp_max(height) * scales[base, index] - penalties[base, index]
            if excess > 0:
                both = np.uint64(((np.int64(excess * _PER_SIGMA) + 1) << 8) + _LAST_WIDTH - index)
                for held in range(drift + lane, min(drift + steps[index], ntrials), WARP):
                    jit.atomic_max(out, table[base, _FIRST_TRIAL] + held, both)
        index += 1


@rawkernel
def _collect(best: Gpu, hits: Gpu, nhits: Gpu) -> None:
    trial, row = thread_index(), jit.blockIdx.y
    if trial < best.shape[1] and best[row, trial] > 0:
        both = np.int64(best[row, trial])
        add_hit(hits, nhits, row, trial, _LAST_WIDTH - (both & 255), (both >> 8) / _PER_SIGMA)
