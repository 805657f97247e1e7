"""Features of a fold or of a pulse's cut-out that are pure ratios.

Each image is first prepared in one way: masked rows are dropped, each row loses its mean, and
everything is measured at the matched filter's peak, in pulse widths and in shares of the whole.
Range, offset, phase and the numbers of bins and rows therefore do not matter.
"""

from dataclasses import replace

import numpy as np
from scipy import fft

from unsweep.candidates import Candidate, Fold
from unsweep.folding.matching import profiles_of, rotations
from unsweep.physics import MAINS_HZ, dispersion_delay_s, gaussian_harmonics

_WIDTH_FACTORS = np.array([[1.0], [1 / 3], [3.0]])
_FEWEST_ROWS = 4
_MAINS_HARMONICS = 16
_TINY = 1e-30


def described(candidate: Candidate) -> Candidate:
    """The candidate with the features of its fold or cut-out, if it has one."""
    fold, cutout, width_s = candidate.fold, candidate.cutout, candidate.width_s
    if fold is not None and width_s:
        return replace(candidate, features=candidate.features | fold_features(fold, width_s))
    if cutout is not None and width_s:
        image = cutout.waterfall
        duty = width_s / (cutout.step_s * image.shape[1])
        found = _shape(image.sum(axis=0), duty, 0.5) | _persistence("band", image, duty, 0.5)
        return replace(candidate, cutout_features=found)
    return candidate


def fold_features(fold: Fold, width_s: float) -> dict[str, float]:
    """S/N by width, persistence in time and frequency, and the DM curve against theory."""
    duty = width_s / fold.period_s
    harmonics = 1 / (fold.period_s * np.array(MAINS_HZ))
    nearest = np.clip(np.rint(harmonics), 1, _MAINS_HARMONICS)
    found = _shape(fold.profile, duty) | {
        "duty": duty,
        "mains_offset": float(np.abs(harmonics / nearest - 1).min()),
    }
    if fold.time_phase is not None:
        found |= _persistence("time", fold.time_phase, duty)
    if fold.freq_phase is not None:
        found |= _persistence("band", fold.freq_phase, duty) | _dm_curve(fold, duty)
    return found


def _spectra(image: np.ndarray) -> np.ndarray:
    return fft.rfft(image.astype(float))[..., 1 : (image.shape[-1] + 1) // 2]


def _filtered(spectra: np.ndarray, duty: np.ndarray | float, phase: float) -> np.ndarray:
    """The response to a unit-energy Gaussian at every phase, starting from `phase`."""
    count = spectra.shape[-1]
    template = gaussian_harmonics(np.arange(1, count + 1), duty)
    template /= np.linalg.norm(template, axis=-1, keepdims=True) + _TINY
    scaled = spectra * template * rotations(np.array(phase), count) / np.abs(spectra).max()
    return profiles_of(scaled, max(64, 2 << count.bit_length()))


def _peak_phase(spectrum: np.ndarray, duty: float) -> float:
    response = _filtered(spectrum, duty, 0.0)
    top = int(response.argmax())
    low, middle, high = response[[top - 1, top, (top + 1) % len(response)]]
    return float(top + (high - low) / (2 * max(2 * middle - low - high, _TINY))) / len(response)


def _shape(profile: np.ndarray, duty: float, phase: float | None = None) -> dict[str, float]:
    spectrum = _spectra(profile)
    if not spectrum.any():
        return {}
    phase = _peak_phase(spectrum, duty) if phase is None else phase
    own, narrow, wide = _filtered(spectrum, np.minimum(duty * _WIDTH_FACTORS, 0.7), phase)
    if not own[0] > 0:
        return {}
    away = np.abs(fft.fftfreq(len(own))) >= min(2.5 * duty, 0.4)
    return {
        "narrow_ratio": float(narrow[~away].max() / own[0]),
        "wide_ratio": float(wide[0] / own[0]),
        "dip_ratio": float(-own.min() / own[0]),
        "rival_ratio": float(own[away].max() / own[0]),
    }


def _persistence(
    axis: str, image: np.ndarray, duty: float, phase: float | None = None
) -> dict[str, float]:
    """How evenly the rows hold the pulse, and how well they agree on its phase."""
    spectra = _spectra(image[np.ptp(image, axis=1) > 0])
    if len(spectra) < _FEWEST_ROWS or not spectra.sum(axis=0).any():
        return {}
    phase = _peak_phase(spectra.sum(axis=0), duty) if phase is None else phase
    rows = _filtered(spectra, duty, phase).astype(float)
    if not rows[:, 0].sum() > 0:
        return {}
    rows /= rows[:, 0].sum()
    shares = rows[:, 0]
    noise = np.square(rows - np.outer(shares, rows.sum(axis=0))).mean(axis=1)
    slopes = (rows[:, 1] - rows[:, -1]) * rows.shape[1] * duty / 2
    eighths = _in_parts(shares, 8)
    return {
        f"{axis}_modulation": float(max(shares.var() - noise.mean(), 0) ** 0.5 * len(shares)),
        f"{axis}_best_eighth": float(np.sort(shares)[-max(len(shares) // 8, 1) :].sum()),
        f"{axis}_best_quarter": float(np.convolve(eighths, np.ones(2), "valid").max()),
        f"{axis}_worst_half": float(np.convolve(eighths, np.ones(4), "valid").min()),
        f"{axis}_wander": float(np.abs(_in_parts(slopes, 4)).sum()),
        f"{axis}_noise_ratio": float(noise.max() / (np.median(noise) + _TINY)) ** 0.5,
    }


def _in_parts(values: np.ndarray, count: int) -> np.ndarray:
    """Sums over `count` equal stretches."""
    edges = np.linspace(0, len(values), count + 1)
    return np.diff(np.interp(edges, np.arange(len(values) + 1), np.append(0, values.cumsum())))


def _dm_curve(fold: Fold, duty: float) -> dict[str, float]:
    """S/N against DM, less that of a Gaussian pulse which fills the band."""
    freqs_mhz = fold.subband_mhz
    if fold.dm_trials is None or fold.dm_snr is None or freqs_mhz is None:
        return {}
    if not freqs_mhz.min() > 0 or not fold.dm_snr.max() > 0:
        return {}
    turns_per_dm = dispersion_delay_s(1.0, freqs_mhz.min(), freqs_mhz.max()) / fold.period_s
    orders = np.linspace(1, max(1 / duty, 2), min(max(round(1 / duty), 2), 24))
    powers = gaussian_harmonics(orders, duty) ** 2
    smears = np.outer((fold.dm_trials - fold.dm) * turns_per_dm, orders)
    misfit = fold.dm_snr / fold.dm_snr.max() - np.abs(np.sinc(smears) @ powers) / powers.sum()
    return {
        "sweep_widths": float(max(fold.dm, 0) * turns_per_dm / duty),
        "dm_curve_excess": float(misfit.mean()),
        "dm_curve_scatter": float(misfit.std()),
        "dm_curve_peak": float(np.interp(fold.dm, fold.dm_trials, fold.dm_snr) / fold.dm_snr.max()),
    }
