"""Coherent follow-up: the S/N that a fold would give, read from the Fourier amplitudes.

Summing powers ignores the harmonics' phases. Matching a Gaussian pulse to the amplitudes uses
them, costs microseconds, and puts the peaks of every search on one scale.
"""

import numpy as np

from unsweep.compiled import kernel
from unsweep.physics import gaussian_harmonics
from unsweep.simd import filled, largest, load, store

MOST_HARMONICS = 512
TAPS = 8
FRACTIONS = 32
WIDTHS = (0.5, 0.8, 1.3, 2.1)  # times the first guess
DRIFTS = (-0.9, -0.45, 0.0, 0.45, 0.9)  # over the whole series, in pulse widths
DECAY = float(np.log(gaussian_harmonics(1, 1.0)))
# Harmonics used, times the duty cycle: for the S/N, and for finding the phase.
FINE_REACH, COARSE_REACH = 1.5, 0.7


def _interpolators() -> np.ndarray:
    """Weights that give the amplitude between bins, with its phase taken at mid-series."""
    taps = np.arange(TAPS)
    offsets = np.arange(FRACTIONS + 1)[:, None] / FRACTIONS + TAPS // 2 - 1 - taps
    weights = np.sinc(offsets) * (-1.0) ** taps
    return (weights / np.linalg.norm(weights, axis=1, keepdims=True)).astype(np.float32)


INTERPOLATORS = _interpolators()


def follow_up(
    whitened: np.ndarray, gains: np.ndarray, bins: np.ndarray, duties: np.ndarray
) -> np.ndarray:
    """Refine guesses at fundamentals and duty cycles; return rows of (bin, duty cycle, S/N)."""
    refined = np.empty((len(bins), 3))
    _follow_up(whitened, gains, INTERPOLATORS, DECAY, bins, duties, refined)
    return refined


@kernel
def _amplitudes(
    whitened: np.ndarray,
    gains: np.ndarray,
    interpolators: np.ndarray,
    fundamental: float,
    count: int,
    out: np.ndarray,
) -> None:
    """Rows of the harmonics' real and imaginary parts, each times its gain, and the gain²."""
    for harmonic in range(count):
        place = (harmonic + 1) * fundamental
        below = int(place)
        weights = interpolators[int((place - below) * FRACTIONS + 0.5)]
        first = below - TAPS // 2 + 1
        real = imaginary = np.float32(0)
        for tap in range(TAPS):
            amplitude = whitened[np.uint64(first + tap)]
            real += weights[tap] * amplitude.real
            imaginary += weights[tap] * amplitude.imag
        gain = gains[int(place + 0.5)]
        signed = gain * np.float32(1 - 2 * (first & 1))
        out[harmonic, 0], out[harmonic, 1] = real * signed, imaginary * signed
        out[harmonic, 2] = gain * gain


@kernel
def _set_phases(first: float, step: float, phasors: np.ndarray) -> None:
    """Cosines, then sines, of 16 evenly spaced phases."""
    phasor, turn = np.exp(2j * np.pi * first), np.exp(2j * np.pi * step)
    for lane in range(16):
        phasors[lane], phasors[16 + lane] = phasor.real, phasor.imag
        phasor *= turn


@kernel
def _match(
    amplitudes: np.ndarray, templates: np.ndarray, count: int, phasors: np.ndarray, out: np.ndarray
) -> None:
    """Correlate with four templates at 16 phases each."""
    step_cos, step_sin = load(phasors, 0), load(phasors, 16)
    cos, sin = step_cos, step_sin
    a = b = c = d = filled(np.float32(0))
    for harmonic in range(count):
        term = cos * amplitudes[harmonic, 0] - sin * amplitudes[harmonic, 1]
        a, b = a + term * templates[harmonic, 0], b + term * templates[harmonic, 1]
        c, d = c + term * templates[harmonic, 2], d + term * templates[harmonic, 3]
        cos, sin = cos * step_cos - sin * step_sin, sin * step_cos + cos * step_sin
    store(out, 0, a)
    store(out, 16, b)
    store(out, 32, c)
    store(out, 48, d)


@kernel
def _follow_up(
    whitened: np.ndarray,
    gains: np.ndarray,
    interpolators: np.ndarray,
    decay: float,
    bins: np.ndarray,
    duties: np.ndarray,
    refined: np.ndarray,
) -> None:
    amplitudes = np.empty((MOST_HARMONICS, 3), np.float32)
    templates = np.empty((MOST_HARMONICS, len(WIDTHS)), np.float32)
    phasors, matches = np.empty(32, np.float32), np.empty(64, np.float32)
    norms = np.empty(len(WIDTHS))
    for peak in range(len(bins)):
        fundamental, duty = bins[peak], duties[peak]
        refined[peak, 0], refined[peak, 1], refined[peak, 2] = fundamental, duty, 0
        below_nyquist = int((len(whitened) - TAPS) / (fundamental + duty))
        count = min(int(FINE_REACH / duty) + 1, below_nyquist, MOST_HARMONICS)
        if count < 1 or fundamental - duty < TAPS // 2:
            continue

        _amplitudes(whitened, gains, interpolators, fundamental, count, amplitudes)
        for width in range(len(WIDTHS)):
            ratio = np.exp(decay * (duty * WIDTHS[width]) ** 2)
            value, factor, energy = 1.0, ratio**3, 1e-6
            for harmonic in range(count):
                templates[harmonic, width] = value
                energy += value * value * amplitudes[harmonic, 2]
                # Stopping at zero avoids denormal numbers, which are slow.
                value, factor = value * factor * (value > 1e-4), factor * ratio * ratio
            norms[width] = np.sqrt(2 / energy)

        # The phase at mid-series hardly depends on the frequency, so it is found once.
        coarse = min(count, int(COARSE_REACH / duty) + 1)
        groups = max(1, (coarse + 3) // 4)
        best, phase = -np.inf, 0.0
        for group in range(groups):
            _set_phases(group / groups, 1 / (16 * groups), phasors)
            _match(amplitudes, templates, coarse, phasors, matches)
            for lane in range(16):
                if matches[16 + lane] > best:
                    best, phase = matches[16 + lane], (group + lane / 16) / groups

        step = min(duty, 0.4) / 12
        _set_phases(phase - 7.5 * step, step, phasors)
        for drift in DRIFTS:
            trial = fundamental + drift * duty
            _amplitudes(whitened, gains, interpolators, trial, count, amplitudes)
            _match(amplitudes, templates, count, phasors, matches)
            for width in range(len(WIDTHS)):
                snr = largest(load(matches, 16 * width)) * norms[width]
                if snr > refined[peak, 2]:
                    refined[peak, 0], refined[peak, 2] = trial, snr
                    refined[peak, 1] = min(duty * WIDTHS[width], 0.5)
