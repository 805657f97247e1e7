"""The three passes over raw samples. Blocks are (time, channel) and hold whole tiles.

A tile is a short stretch of samples that share one offset and one gain in each channel.
"""

import numpy as np

from unsweep.compiled import kernel
from unsweep.simd import transpose

COUNTS_PER_SIGMA = 6.0
_BYTE_MAX = np.float32(127)
_HUGE = np.float32(1e18)  # Its square still fits a float32.


@kernel
def mark_empty_spectra(block: np.ndarray, present: np.ndarray) -> None:
    """Clear `present` where every channel is zero, which is how recorders fill lost data."""
    for time in range(len(block)):
        channel = 0
        while channel < block.shape[1] and block[time, channel] == 0:
            channel += 1
        if channel == block.shape[1]:
            present[time] = False


@kernel
def mark_stuck_spectra(block: np.ndarray, present: np.ndarray, tile: int) -> None:
    """Clear `present` where a spectrum repeats within a tile, as filled or saturated ones do."""
    for time in range(1, len(block)):
        channel = 0
        while channel < block.shape[1] and block[time, channel] == block[time - 1, channel]:
            channel += 1
        if channel == block.shape[1] and time % tile:
            present[time - 1] = present[time] = False


@kernel
def tile_moments(
    block: np.ndarray, present: np.ndarray, tile: int, means: np.ndarray, variances: np.ndarray
) -> None:
    """The mean and variance of each tile's finite samples; the variance is 0 if too few are."""
    nchans = block.shape[1]
    counts = np.empty(nchans, np.float32)
    pivots = np.empty(nchans, np.float32)
    for index in range(-(-len(block) // tile)):
        sums, squares = means[index], variances[index]
        first, stop = index * tile, min((index + 1) * tile, len(block))
        # Moments about one of the samples keep their precision under a large offset.
        for channel in range(nchans):
            time = first
            while time < stop - 1 and not (present[time] and abs(block[time, channel]) < _HUGE):
                time += 1
            pivots[channel] = block[time, channel]
            sums[channel] = squares[channel] = counts[channel] = 0
        for time in range(first, stop):
            if present[time]:
                spectrum = block[time]
                for channel in range(nchans):
                    value = np.float32(spectrum[channel]) - pivots[channel]
                    finite = abs(value) < _HUGE
                    value = value if finite else np.float32(0)
                    sums[channel] += value
                    squares[channel] += value * value
                    counts[channel] += np.float32(finite)
        for channel in range(nchans):
            count = counts[channel]
            mean = sums[channel] / count
            variance = (squares[channel] - mean * sums[channel]) / (count - np.float32(1))
            enough = count >= max(2, (stop - first) // 4)
            sums[channel] = mean + pivots[channel] if enough else np.float32(0)
            squares[channel] = variance if enough else np.float32(0)


@kernel
def subband_sums(
    block: np.ndarray,
    tile: int,
    offsets: np.ndarray,
    gains: np.ndarray,
    edges: np.ndarray,
    out: np.ndarray,
) -> None:
    """out[sub-band, time] = the sum of its normalised channels, in counts."""
    for subband in range(len(edges) - 1):
        low, high = edges[subband], edges[subband + 1]
        for index in range(-(-len(block) // tile)):
            offset, gain = offsets[index][low:high], gains[index][low:high]
            for time in range(index * tile, min((index + 1) * tile, len(block))):
                spectrum = block[time][low:high]
                total = np.float32(0)
                for channel in range(high - low):
                    value = (np.float32(spectrum[channel]) - offset[channel]) * gain[channel]
                    total += value if abs(value) < _HUGE else np.float32(0)
                out[subband, time] = total


@kernel
def to_byte_rows(
    block: np.ndarray,
    present: np.ndarray,
    tile: int,
    offsets: np.ndarray,
    gains: np.ndarray,
    common: np.ndarray,
    couplings: np.ndarray,
    dither: np.ndarray,
    start: int,
    out: np.ndarray,
    column: int,
) -> None:
    """Normalise, subtract `common` times each channel's coupling, round, and transpose.

    `out` is C-ordered (channel, time / 4), four bytes to a word, and is written from `column` on.
    Few-bit data would round with a bias that drifts like red noise; `dither` removes it.
    """
    nchans = block.shape[1]
    words = np.empty((16, nchans + 16), np.int32)
    for first in range(0, len(block), 64):
        words[:] = 0
        for time in range(first, min(first + 64, len(block))):
            if not present[time]:
                continue
            spectrum, offset, gain = block[time], offsets[time // tile], gains[time // tile]
            scrambled = np.uint64(start + time + 1) * np.uint64(0x9E3779B97F4A7C15)
            scrambled = (scrambled ^ (scrambled >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
            noise = dither[np.int64(scrambled >> np.uint64(52)) :]
            word, shift = words[(time - first) // 4], np.int32(8 * (time % 4))
            shared = common[time]
            for channel in range(nchans):
                value = (np.float32(spectrum[channel]) - offset[channel]) * gain[channel]
                usable = (abs(value) < _HUGE) & (gain[channel] > 0)
                value += noise[channel] - shared * couplings[channel]
                value = min(max(value if usable else np.float32(0), -_BYTE_MAX), _BYTE_MAX)
                byte = np.int32(np.int32(np.rint(value)) & np.int32(255))
                word[channel] |= np.int32(byte << shift)
        length, at = out.shape[1], column + first // 4
        for channel in range(0, nchans - 15, 16):
            transpose(words, channel, nchans + 16, out, channel * length + at, length)
        for channel in range(nchans // 16 * 16, nchans):
            row = out[channel][at:]
            for index in range(16):
                row[index] = words[index, channel]
