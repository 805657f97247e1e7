"""Birdies: lines in the zero-DM spectrum that cannot come from a pulsar."""

from dataclasses import dataclass

import numpy as np

from unsweep.fourier import RealFft
from unsweep.physics import MAINS_HZ, MAINS_TOLERANCE
from unsweep.spectrum import NoiseLevel

_MAINS_HARMONICS = 64
_MOST_LINES = 4000
# A line is called undispersed once its DM is known to be about this near to zero.
_DM_PRECISION = 0.7


@dataclass(frozen=True, eq=False)
class Lines:
    """Runs of Fourier bins with significant power."""

    firsts: np.ndarray
    stops: np.ndarray
    peaks: np.ndarray
    powers: np.ndarray  # of every bin of the spectrum, over the noise

    def select(self, which: np.ndarray) -> "Lines":
        return Lines(self.firsts[which], self.stops[which], self.peaks[which], self.powers)

    def bins(self) -> np.ndarray:
        ranges = [np.arange(*run) for run in zip(self.firsts, self.stops, strict=True)]
        return np.concatenate([np.empty(0, int), *ranges])

    def bands_hz(self, span_s: float, above: float = 0.0) -> np.ndarray:
        """The centre and full width of each line's part that is stronger than `above`."""
        bands = []
        for first, stop, peak in zip(self.firsts, self.stops, self.peaks, strict=True):
            strong = first + np.flatnonzero(self.powers[first:stop] > above)
            low, high = strong.min(initial=peak) - 1, strong.max(initial=peak) + 1
            bands.append(((low + high) / 2, high - low))
        return np.array(bands).reshape(-1, 2) / span_s


def find_lines(spectrum: np.ndarray, level: NoiseLevel) -> Lines:
    """Every line that noise would hardly make, with the skirts on which it stands."""
    powers = np.abs(spectrum) ** 2
    powers /= level.white * np.maximum(level.relative(np.arange(len(powers))), 1)
    strong = powers > np.log(len(powers)) + 5
    raised = strong | (np.convolve(powers, np.full(5, 0.2, np.float32), "same") > 2.5)
    firsts, stops = np.flatnonzero(np.diff(raised, prepend=False, append=False)).reshape(-1, 2).T
    runs = np.unique(np.searchsorted(firsts, np.flatnonzero(strong), "right") - 1)
    # A raised stretch this wide is no line, as where most of the data are missing.
    runs = runs[stops[runs] - firsts[runs] < max(len(powers) // 20, 16)]
    firsts, stops = firsts[runs], stops[runs]
    peaks = np.array([a + powers[a:b].argmax() for a, b in zip(firsts, stops, strict=True)], int)
    strongest = np.sort(np.argsort(-powers[peaks])[:_MOST_LINES])
    return Lines(firsts, stops, peaks, powers).select(strongest)


def from_mains(lines: Lines, span_s: float, tsamp_s: float) -> np.ndarray:
    """Which lines are harmonics of the mains, or their aliases."""
    found = np.zeros(len(lines.peaks), bool)
    freqs_hz, strengths = lines.peaks / span_s, lines.powers[lines.peaks]
    orders = np.arange(1, _MAINS_HARMONICS + 1)[:, None]

    def aliased(true_hz: np.ndarray) -> np.ndarray:
        return np.abs(true_hz - np.rint(true_hz * tsamp_s) / tsamp_s)

    for nominal_hz in MAINS_HZ if len(found) else ():
        expected_hz = aliased(orders[:3] * nominal_hz)
        slack_hz = orders[:3] * nominal_hz * MAINS_TOLERANCE + 1 / span_s
        # Near zero frequency, an alias cannot be told from a slow pulsar.
        near = (np.abs(freqs_hz - expected_hz) < slack_hz) & (expected_hz > 5)
        if not near.any():
            continue
        row, line = np.unravel_index(np.argmax(near * strengths), near.shape)
        drift_hz = (freqs_hz[line] - expected_hz[row, 0]) / (row + 1)
        folded_back = (row + 1) * nominal_hz * tsamp_s % 1 > 0.5
        true_hz = nominal_hz + (-drift_hz if folded_back else drift_hz)
        wander_hz = (lines.stops[line] - lines.firsts[line]) / span_s / (row + 1) / 2
        harmonics_hz = aliased(orders * true_hz)
        slack_hz = orders * np.clip(wander_hz, 0.5 / span_s, 0.05) + 1 / span_s
        matches = (np.abs(freqs_hz - harmonics_hz) < slack_hz) & (harmonics_hz > 5)
        # The family ends where its lines do, before its slack grows to cover everything.
        seen = np.flatnonzero(matches.any(axis=1))
        ends = seen[:-1][np.diff(seen) > 4]
        found |= matches[: ends[0] + 1 if len(ends) else None].any(axis=0) | near.any(axis=0)
    return found


def judge_lines(
    lines: Lines, subbands: np.ndarray, delays: np.ndarray, transform: RealFft, mains: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return which lines are undispersed, and which are confined to one sub-band.

    `delays` are the sub-bands', in samples for each unit of DM. The slow harmonics of a low-DM
    pulsar look undispersed too, so that verdict needs a DM that is measured, or the mains.
    """
    amplitudes = np.empty((len(lines.peaks), len(subbands)), complex)
    noises = np.empty(len(subbands))
    for index, series in enumerate(subbands):
        spectrum = transform(series.astype(np.float32))
        amplitudes[:, index] = spectrum[lines.peaks]
        noises[index] = np.median(np.abs(spectrum[:: len(spectrum) // 4096 | 1]) ** 2) / np.log(2)
    powers = np.abs(amplitudes) ** 2
    total = amplitudes.sum(axis=1)
    in_step = np.abs(total) ** 2 > 0.6 * len(subbands) * (powers - noises).sum(axis=1)

    turns_per_dm = np.outer(lines.peaks / transform.length, delays - delays.mean())
    slopes = 2 * np.pi * turns_per_dm
    leverage = np.maximum(np.square(slopes).sum(axis=1), 1e-30)
    phases = np.angle(amplitudes * total.conj()[:, None])
    dms = -(phases * slopes).sum(axis=1) / leverage
    errors = len(subbands) / np.abs(total) * np.sqrt(noises.mean() / 2 / leverage)
    # Receivers bend the phase of a strong line a little, whatever its errors say.
    allowed = 3.5 * errors + 0.05 * np.sqrt(len(subbands) / leverage) * np.where(mains, 4, 1)
    undispersed = in_step & (dms < allowed) & (mains | (allowed < 3.5 * _DM_PRECISION))
    narrow = powers.max(axis=1) > 0.75 * powers.sum(axis=1)
    return undispersed, narrow
