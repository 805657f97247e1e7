"""The coherent follow-up of `searches.coherent`, with a warp for each peak."""

import cupy
import numpy as np
from cupyx import jit

from unsweep.gpu.launch import (
    WARP,
    Gpu,
    rawkernel,
    rawkernel_part,
    upload,
    warp_and_lane,
    warp_max,
    warp_sum,
)
from unsweep.searches.coherent import (
    COARSE_REACH,
    DECAY,
    DRIFTS,
    FINE_REACH,
    FRACTIONS,
    INTERPOLATORS,
    MOST_HARMONICS,
    TAPS,
    WIDTHS,
)

_NWIDTHS, _NDRIFTS = len(WIDTHS), len(DRIFTS)
_COARSE_REACH = np.float64(COARSE_REACH)
_FINE_REACH = np.float64(FINE_REACH)
_TURN = 2 * np.pi


class FollowUp:
    def __init__(self) -> None:
        self._tables = (
            upload(INTERPOLATORS, np.float32),
            upload(WIDTHS, np.float64),
            upload(DRIFTS, np.float64),
        )

    def __call__(
        self,
        whitened: Gpu,
        rows: np.ndarray,
        gains: Gpu,
        gain_rows: np.ndarray,
        bins: np.ndarray,
        duties: np.ndarray,
    ) -> np.ndarray:
        """Refine guesses, each in a row of `whitened` and of `gains`, to (bin, duty cycle, S/N)."""
        if not len(rows):
            return np.empty((0, 3))
        guesses = upload(np.column_stack([rows, gain_rows, bins, duties]), np.float64)
        refined = cupy.empty((len(rows), 3), np.float64)
        _follow_up((len(rows),), WARP, whitened, gains, *self._tables, guesses, refined)
        return refined.get()


@rawkernel_part
def _set_amplitudes(
    parts: Gpu, gains: Gpu, interpolators: Gpu, fundamental: Gpu, count: Gpu, out: Gpu
) -> None:
    """The harmonics' real and imaginary parts, each times its gain."""
    jit.syncwarp()
    for harmonic in range(np.int32(jit.threadIdx.x), count, WARP):
        place = (harmonic + 1) * fundamental
        below = np.int32(place)
        fraction, first = np.int32((place - below) * FRACTIONS + 0.5), below - TAPS // 2 + 1
        real, imaginary = 0.0, 0.0
        for tap in jit.range(TAPS, unroll=True):
            real += interpolators[fraction, tap] * parts[2 * (first + tap)]
            imaginary += interpolators[fraction, tap] * parts[2 * (first + tap) + 1]
        gain = gains[np.int32(place + 0.5)] * (1 - 2 * (first & 1))
        out[2 * harmonic], out[2 * harmonic + 1] = real * gain, imaginary * gain
    jit.syncwarp()


@rawkernel_part
def _set_template(gains: Gpu, fundamental: Gpu, duty: Gpu, count: Gpu, out: Gpu) -> Gpu:
    """A Gaussian's harmonics, up to the first negligible one. Returns what normalises them."""
    rate, energy = np.float32(DECAY * duty * duty), 0.0
    for harmonic in range(np.int32(jit.threadIdx.x), count, WARP):
        value = cupy.exp(rate * (harmonic * (harmonic + 2)))
        if cupy.exp(rate * (harmonic * harmonic - 1)) <= 1e-4:
            value = 0.0
        out[harmonic] = value
        value *= gains[np.int32((harmonic + 1) * fundamental + 0.5)]
        energy += value * value
    return cupy.sqrt(2.0 / (warp_sum(energy) + 1e-6))


@rawkernel_part
def _match(amplitudes: Gpu, template_harmonics: Gpu, count: Gpu, phase: Gpu) -> Gpu:
    step_cos, step_sin = cupy.cos(_TURN * phase), cupy.sin(_TURN * phase)
    cosine, sine, total = step_cos, step_sin, 0.0
    for harmonic in range(count):
        term = cosine * amplitudes[2 * harmonic] - sine * amplitudes[2 * harmonic + 1]
        total += term * template_harmonics[harmonic]
        cosine, sine = cosine * step_cos - sine * step_sin, sine * step_cos + cosine * step_sin
    return total


@rawkernel_part
def _warp_best(value: Gpu, choice: Gpu) -> Gpu:
    """The lanes' largest value, and the lowest choice that gave it."""
    best = warp_max(value)
    return best, -warp_max(-choice if value == best else -(1 << 30))


@rawkernel
def _follow_up(
    whitened: Gpu, all_gains: Gpu, interpolators: Gpu, widths: Gpu, drifts: Gpu, guesses: Gpu,
    refined: Gpu,
) -> None:  # fmt: skip
    amplitudes = jit.shared_memory(np.float32, 2 * MOST_HARMONICS)
    templates = jit.shared_memory(np.float32, _NWIDTHS * MOST_HARMONICS)
    norms = jit.shared_memory(np.float32, _NWIDTHS)
    peak, lane = warp_and_lane()
    parts, gains = whitened[np.int32(guesses[peak, 0])], all_gains[np.int32(guesses[peak, 1])]
    fundamental, duty = guesses[peak, 2], guesses[peak, 3]
    if lane == 0:
        refined[peak, 0], refined[peak, 1], refined[peak, 2] = fundamental, duty, 0
    below_nyquist = (len(gains) - TAPS) / (fundamental + duty)
    count = np.int32(cupy.fmin(min(_FINE_REACH / duty + 1, below_nyquist), MOST_HARMONICS))
    if count < 1 or fundamental - duty < TAPS // 2:
        return

    for width in range(_NWIDTHS):
        target = templates + width * MOST_HARMONICS
        norm = _set_template(gains, fundamental, duty * widths[width], count, target)
        if lane == 0:
            norms[width] = norm

    coarse = np.int32(cupy.fmin(count, _COARSE_REACH / duty + 1))
    _set_amplitudes(parts, gains, interpolators, fundamental, coarse, amplitudes)
    nphases = 16 * ((coarse + 3) // 4)
    best, choice = -1e30, 0
    for index in range(lane, nphases, WARP):
        height = _match(amplitudes, templates + MOST_HARMONICS, coarse, np.float32(index) / nphases)
        if height > best:
            best, choice = height, index
    best, choice = _warp_best(best, choice)

    # Half of the warp takes every other width, at 16 phases.
    phase = np.float32(choice) / nphases + ((lane & 15) - 7.5) * np.float32(min(duty, 0.4) / 12)
    best, choice = 0.0, 0
    for drift in range(_NDRIFTS):
        trial = fundamental + drifts[drift] * duty
        _set_amplitudes(parts, gains, interpolators, trial, count, amplitudes)
        for width in range(lane >> 4, _NWIDTHS, 2):
            snr = (
                _match(amplitudes, templates + width * MOST_HARMONICS, count, phase) * norms[width]
            )
            if snr > best:
                best, choice = snr, drift * _NWIDTHS + width
    best, choice = _warp_best(best, choice)
    if lane == 0 and best > 0:
        refined[peak, 0] = fundamental + drifts[choice // _NWIDTHS] * duty
        refined[peak, 1], refined[peak, 2] = min(duty * widths[choice % _NWIDTHS], 0.5), best
