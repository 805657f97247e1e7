"""Cleaning a series that was dedispersed already."""

import numpy as np

from unsweep.candidates import MaskSummary
from unsweep.cleaning.bandpass import UserMask
from unsweep.cleaning.lines import find_lines, from_mains
from unsweep.errors import InputError
from unsweep.fourier import RealFft, fast_length
from unsweep.observation import Observation
from unsweep.spectrum import noise_level

_SHORTEST_DEAD_RUN = 64
_BASELINE_S = 20.0


def clean_series(
    observation: Observation, user: UserMask | None = None, *, find_interference: bool = True
) -> tuple[np.ndarray, MaskSummary]:
    """Return the series with unit white noise, zeros in its gaps and no mains hum.

    Without channels a spike cannot be told from a pulse, so spikes stay.
    """
    header = observation.header
    series = observation.read(0, header.nsamples)[:, 0].astype(np.float32, copy=False)
    present = _present(series, header.gaps)
    if present.sum() < 16:
        raise InputError("the series is constant, or has no finite samples", header.name)

    # A coarse baseline, so that neither the gaps nor the ends become steps.
    nblocks = int(np.clip(header.duration_s / _BASELINE_S, 4, header.nsamples // 16 or 1))
    blocks = np.array_split(np.flatnonzero(present), nblocks)
    centres, levels = zip(
        *((b.mean(), np.median(series[b])) for b in blocks if len(b)), strict=True
    )
    level = float(np.mean(levels))
    series -= np.interp(np.arange(header.nsamples), centres, levels).astype(np.float32)
    series[~present] = 0
    series /= np.abs(series).max() or 1
    series[present] -= series[present].mean()

    transform = RealFft(fast_length(header.nsamples))
    span_s = transform.length * header.tsamp_s
    spectrum = transform(series)
    noise = noise_level(spectrum)
    birdies_hz = (user or UserMask()).birdies_hz
    if find_interference:
        lines = find_lines(spectrum, noise)
        mains = lines.select(from_mains(lines, span_s, header.tsamp_s))
        birdies_hz = np.concatenate([birdies_hz, mains.bands_hz(span_s)])
        hum = np.zeros_like(spectrum)
        hum[mains.bins()] = spectrum[mains.bins()]
        series -= transform.inverse(hum)[: header.nsamples] * present
    series /= np.sqrt(noise.white * transform.length / present.sum())

    missing = np.array_split(~present, min(256, header.nsamples))
    return series, MaskSummary(
        bandpass=np.array([level]),
        masked=np.array([[part.mean() >= 1 / 3] for part in missing]),
        spike_times_s=np.empty(0),
        birdies_hz=birdies_hz,
    )


def _present(series: np.ndarray, gaps: tuple[tuple[int, int], ...]) -> np.ndarray:
    """The finite samples outside the gaps and outside padding, which holds one value."""
    present = np.isfinite(series)
    repeats = np.diff(series[1:] == series[:-1], prepend=False, append=False)
    runs = np.flatnonzero(repeats).reshape(-1, 2)
    for start, stop in (*gaps, *(runs[runs[:, 1] - runs[:, 0] >= _SHORTEST_DEAD_RUN] + (0, 1))):
        present[start:stop] = False
    return present
