"""The single-pulse search: boxcars on a pyramid of ever coarser copies of a series."""

import numpy as np

from unsweep.candidates import EVENT_DTYPE
from unsweep.compiled import kernel
from unsweep.simd import aligned_zeros, largest, load, maximum

# A series is cut into stretches that each keep only their strongest events of each scale, so
# that interference can neither flood the list nor crowd out pulses at other times.
MOST_STRETCHES = 64
KEPT = 16
THRESHOLD = 5.0
_PADDING = 96
BASELINE_BLOCKS = 21
NOISE_SAMPLES = 2048
CLIPPED_VARIANCE = 0.99501  # of a Gaussian clipped at 3 sigma


class Boxcars:
    """Searches series of up to `nsamples`, reusing its buffers."""

    def __init__(
        self, nsamples: int, max_width_s: float = 0.1, threshold: float = THRESHOLD
    ) -> None:
        self._max_width_s, self._threshold = max_width_s, threshold
        levels = nsamples.bit_length()
        self._pyramid = aligned_zeros(2 * nsamples + 2 * _PADDING * levels)
        self._hits = np.empty((levels * MOST_STRETCHES * KEPT, 3))

    def __call__(
        self, series: np.ndarray, tsamp_s: float, dm: float = 0.0, ncomplete: int | None = None
    ) -> np.ndarray:
        """Return the events in a float32 series with unit white noise, as EVENT_DTYPE.

        The noise is measured on the first `ncomplete` samples. A pulse makes an event at each of
        several widths.
        """
        nsamples = len(series)
        levels = pyramid_levels(nsamples, self._max_width_s / tsamp_s)
        _detrend(series, 2 << levels, self._pyramid)
        count = _search(
            self._pyramid, nsamples, ncomplete or nsamples, levels, self._threshold, self._hits
        )
        return events_of(self._hits[:count], tsamp_s, dm)


def pyramid_levels(nsamples: int, max_width: float) -> int:
    """How many copies of a series it takes to reach `max_width` samples."""
    widest = max(1.0, min(max_width, nsamples / 32))
    return max(1, int(np.ceil(np.log2(widest / 3))) + 1)


def events_of(hits: np.ndarray, tsamp_s: float, dm: float | np.ndarray) -> np.ndarray:
    """Rows of (centre, width, S/N), in samples, as EVENT_DTYPE."""
    events = np.empty(len(hits), EVENT_DTYPE)
    if len(hits):
        centres, widths, events["snr"] = hits.T
        events["time_s"], events["width_s"] = centres * tsamp_s, widths * tsamp_s
        events["dm"] = dm
    return events


def find_events(
    series: np.ndarray, tsamp_s: float, max_width_s: float = 0.1, threshold: float = THRESHOLD
) -> np.ndarray:
    """Search one series with unit white noise for pulses from one sample to `max_width_s` wide."""
    samples = np.ascontiguousarray(series, np.float32)
    return Boxcars(len(samples), max_width_s, threshold)(samples, tsamp_s)


@kernel
def _detrend(series: np.ndarray, block: int, out: np.ndarray) -> None:
    """Subtract lines that join the medians of groups of block means."""
    nblocks = max(1, len(series) // block)
    ngroups = max(1, nblocks // BASELINE_BLOCKS)
    ordered = np.empty(2 * BASELINE_BLOCKS)
    levels = np.empty(ngroups)
    for group in range(ngroups):
        first, stop = group * nblocks // ngroups, (group + 1) * nblocks // ngroups
        for count in range(stop - first):
            samples = series[(first + count) * block : (first + count + 1) * block]
            total = np.float32(0)
            for i in range(len(samples)):
                total += samples[i]
            mean, place = total / len(samples), count
            while place and ordered[place - 1] > mean:
                ordered[place] = ordered[place - 1]
                place -= 1
            ordered[place] = mean
        # The mean of the middle half is less noisy than the median, and as blind to pulses.
        low, high = (stop - first) // 4, stop - first - (stop - first) // 4
        levels[group] = 0
        for place in range(low, high):
            levels[group] += ordered[place] / (high - low)
    for index in range(-(-len(series) // block)):
        position = min(max((index + 0.5) * ngroups / nblocks - 0.5, 0.0), ngroups - 1.0)
        below = int(position)
        above = min(below + 1, ngroups - 1)
        level = np.float32(levels[below] + (position - below) * (levels[above] - levels[below]))
        samples, flat = series[index * block : (index + 1) * block], out[index * block :]
        for i in range(len(samples)):
            flat[i] = samples[i] - level


@kernel
def _noise_excess(cells: np.ndarray, count: int, white: float, sample: np.ndarray) -> float:
    """How much noisier than `white` the sums of two cells are, if significantly."""
    size = min(len(sample), count // 2)
    if size < 16:
        return 1.0
    step = count // size
    for i in range(size):
        sample[i] = (cells[np.uint64(i * step)] + cells[np.uint64(i * step + 1)]) ** 2
    variance = 2 * white
    for _ in range(30):
        ceiling, total = np.float32(9 * variance), np.float32(0)
        for i in range(size):
            total += min(sample[i], ceiling)
        previous, variance = variance, float(total) / size / CLIPPED_VARIANCE
        if variance < 1.02 * previous:
            break
    excess = variance / (2 * white)
    return np.sqrt(excess) if excess > 1 + 2.5 * np.sqrt(2 / size) else 1.0


@kernel
def _search(
    pyramid: np.ndarray,
    nsamples: int,
    ncomplete: int,
    levels: int,
    threshold: float,
    hits: np.ndarray,
) -> int:
    """Write rows of (centre, width, S/N) to `hits`, and return their number."""
    sample = np.empty(NOISE_SAMPLES, np.float32)
    stretch = -(-nsamples // MOST_STRETCHES)
    nhits, offset, count = 0, 0, nsamples
    for level in range(levels):
        cells, size = pyramid[offset:], 1 << level
        for i in range(count, count + _PADDING):
            cells[i] = 0
        sigma = np.sqrt(size) * _noise_excess(cells, ncomplete >> level, size, sample)
        # Single cells repeat the pairs of the level below.
        scales = (np.float32(level == 0) / sigma, 0.5**0.5 / sigma, 3**-0.5 / sigma)
        current, first_hit = -1, nhits
        for start in range(0, count, 64):
            ones = twos = threes = load(cells, start) * 0
            for at in range(start, start + 64, 16):
                one = load(cells, at)
                two = one + load(cells, at + 1)
                ones, twos = maximum(ones, one), maximum(twos, two)
                threes = maximum(threes, two + load(cells, at + 2))
            best = maximum(maximum(ones * scales[0], twos * scales[1]), threes * scales[2])
            if largest(best) < threshold:
                continue
            for at in range(start, min(start + 64, count)):
                total = 0.0
                for width in range(1, 4):
                    total += cells[at + width - 1]
                    snr = total * scales[width - 1]
                    if snr >= threshold:
                        if at * size // stretch != current:
                            current, first_hit = at * size // stretch, nhits
                        centre = min((at + width / 2) * size, nsamples - 0.5)
                        nhits = _keep(hits, first_hit, nhits, centre, width * size, snr)
        coarser = pyramid[offset + (count + _PADDING + 15) // 16 * 16 :]
        offset, count = offset + (count + _PADDING + 15) // 16 * 16, (count + 1) // 2
        for i in range(count):
            coarser[i] = cells[np.uint64(2 * i)] + cells[np.uint64(2 * i + 1)]
    return nhits


@kernel
def _keep(hits: np.ndarray, first: int, stop: int, centre: float, width: int, snr: float) -> int:
    """Offer a hit to hits[first:stop], in place of one that it overlaps or of the weakest."""
    place = stop if stop - first < KEPT else first
    for row in range(first, stop):
        if 2 * abs(hits[row, 0] - centre) < hits[row, 1] + width:
            place = row
            break
        if place < stop and hits[row, 2] < hits[place, 2]:
            place = row
    if place == stop or hits[place, 2] < snr:
        hits[place, 0], hits[place, 1], hits[place, 2] = centre, width, snr
    return max(stop, place + 1)
