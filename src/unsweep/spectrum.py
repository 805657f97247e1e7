"""The level of the noise in a Fourier spectrum, and whitening by it."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from unsweep.compiled import kernel

_NARROWEST_BLOCK, _WIDEST_BLOCK = 6, 512
_CROWDED_BINS, _LINE_AMPLITUDE = 4096, 2.0
# Powers above this many times the level are signals, and count only as that much.
CLIP = 3.0
CLIPPED_MEAN = 1 - float(np.exp(-CLIP))
SETTLED = 0.05  # the change in a level at which clipping stops


@dataclass(frozen=True, eq=False)
class NoiseLevel:
    """The mean power of the noise: `white`, except where the spectrum shows otherwise."""

    bins: np.ndarray  # from 0 to one past the last
    powers: np.ndarray
    white: float

    def relative(self, bins: np.ndarray) -> np.ndarray:
        """The noise power at `bins` over the white level."""
        return np.interp(bins, self.bins, self.powers**-0.5) ** -2 / self.white

    def dof(self, bins: np.ndarray) -> np.ndarray:
        """The degrees of freedom behind the level at `bins`; clipping wastes about a quarter."""
        return 3.0 * np.clip(bins // 4, _NARROWEST_BLOCK, _WIDEST_BLOCK)

    def gains(self, bins: np.ndarray) -> np.ndarray:
        """What whitening leaves of a signal at `bins`.

        An excess of noise buries the signal. A lack of it means that a filter took both.
        """
        relative = self.relative(bins)
        return np.sqrt(np.minimum(relative, 1 / relative))


def noise_level(spectrum: np.ndarray) -> NoiseLevel:
    """Measure the noise in blocks that are narrow at low frequencies, where red noise is steep."""
    edges = noise_blocks(len(spectrum))[0]
    powers = np.empty(len(edges) - 1)
    _clipped_means(spectrum.view(np.float32), edges, powers)
    return smoothed_level(powers, len(spectrum))


def noise_between_lines(spectrum: np.ndarray) -> NoiseLevel:
    """A slower `noise_level` that the close harmonics of a bright, slow pulsar do not raise."""
    level, quiet = noise_level(spectrum), spectrum.copy()
    low = np.arange(min(len(spectrum), _CROWDED_BINS))
    for _ in range(3):
        typical = np.sqrt(level.white * level.relative(low))
        lines = np.abs(spectrum[low]) > _LINE_AMPLITUDE * typical
        quiet[low] = np.where(lines, typical, spectrum[low])
        level = noise_level(quiet)
    return level


def smoothed_level(powers: np.ndarray, nbins: int) -> NoiseLevel:
    """The level that the clipped mean `powers` of the `noise_blocks` imply."""
    edges, sizes, centres = noise_blocks(nbins)
    # The upper spectrum is the whitest; pooling it evenly makes the level precise.
    upper = np.sort(powers[edges[1:] > nbins // 8])
    white = max(float(upper[len(upper) // 4 : len(upper) - len(upper) // 4].mean()), 1e-20)

    # Averaging logarithms of neighbours steadies the estimate and preserves a power law.
    logs = np.log(np.maximum(powers / white, 0.05)) + 0.6 / sizes
    logs[1:-1] = (logs[:-2] + 2 * logs[1:-1] + logs[2:]) / 4
    # Dividing by a noisy estimate adds false peaks, so a departure must be significant to count.
    logs *= np.clip(np.abs(logs) * (2 * sizes) ** 0.5 - 1.5, 0, 1)
    powers = white * np.exp(np.concatenate([logs[:1], logs, logs[-1:]]))
    if len(logs) > 2:
        powers[0] *= max(1.0, powers[1] / powers[2]) ** 2
    return NoiseLevel(centres, powers, white)


@cache
def noise_blocks(nbins: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The edges, sizes and centres (with both ends of the spectrum) of the blocks."""
    starts = [1]
    while starts[-1] <= nbins - _NARROWEST_BLOCK:
        starts.append(starts[-1] + min(max(starts[-1] // 4, _NARROWEST_BLOCK), _WIDEST_BLOCK))
    edges = np.array([*starts[: max(1, len(starts) - 1)], nbins])
    sizes = np.diff(edges)
    centres = np.array([0, *(edges[:-1] + sizes // 2), nbins])
    return edges, sizes, centres


@kernel
def _clipped_means(parts: np.ndarray, edges: np.ndarray, out: np.ndarray) -> None:
    level = 1.0
    for block in range(len(out) - 1, -1, -1):
        pairs = parts[2 * edges[block] : 2 * edges[block + 1]]
        count = len(pairs) // 2
        for _ in range(60):
            ceiling, total = np.float32(CLIP * level), np.float32(0)
            for i in range(count):
                real, imaginary = pairs[np.uint64(2 * i)], pairs[np.uint64(2 * i + 1)]
                total += min(real * real + imaginary * imaginary, ceiling)
            previous, level = level, max(float(total) / (count * CLIPPED_MEAN), 1e-20)
            if abs(level - previous) < SETTLED * level:
                break
        out[block] = level


def whiten(spectrum: np.ndarray, level: NoiseLevel, gains: np.ndarray) -> None:
    """Bring the noise to unit power, in place. `gains` gets every bin's `level.gains`."""
    relative = (level.white / level.powers) ** 0.5
    _scale(spectrum.view(np.float32), level.bins, relative, level.white**-0.5, gains)
    spectrum[0] = gains[0] = 0


@kernel
def _scale(
    parts: np.ndarray, knots: np.ndarray, values: np.ndarray, scale: float, gains: np.ndarray
) -> None:
    overall = np.float32(scale)
    for knot in range(len(knots) - 1):
        first, stop = knots[knot], knots[knot + 1]
        value = np.float32(values[knot])
        slope = np.float32((values[knot + 1] - values[knot]) / (stop - first))
        pairs, out = parts[2 * first : 2 * stop], gains[first:stop]
        for i in range(stop - first):
            gain = value + slope * np.float32(np.int32(i))
            out[i] = min(gain, np.float32(1) / gain)
            pairs[np.uint64(2 * i)] *= gain * overall
            pairs[np.uint64(2 * i + 1)] *= gain * overall


def levelled(series: np.ndarray) -> np.ndarray:
    """As float32 without its mean, and without the step that a transform sees between its ends."""
    count = max(1, len(series) // 256)
    first, last = np.median(series[:count]), np.median(series[-count:])
    flat = (series - first).astype(np.float32, copy=False)
    flat -= np.arange(len(flat), dtype=np.float32) * np.float32((last - first) / len(flat))
    flat -= flat.mean()
    return flat


def bins_within(bands_hz: np.ndarray, span_s: float, nbins: int) -> np.ndarray:
    """The bins of a transform of `span_s` that touch any (centre, full width) band."""
    centres, widths = bands_hz.T * span_s
    firsts = np.clip(np.rint(centres - widths / 2), 0, nbins).astype(int)
    stops = np.clip(np.rint(centres + widths / 2) + 1, 0, nbins).astype(int)
    ranges = [np.arange(first, stop) for first, stop in zip(firsts, stops, strict=True)]
    return np.concatenate([np.empty(0, int), *ranges])
