"""The searches of `searches.periodic`, for many series at once."""

from collections.abc import Iterator

import cupy
import numpy as np

from unsweep.candidates import PEAK_DTYPE, Search
from unsweep.gpu import fourier
from unsweep.gpu.coherent import FollowUp
from unsweep.gpu.ffa import GpuScan
from unsweep.gpu.harmonics import harmonic_peaks
from unsweep.gpu.launch import Gpu, finish
from unsweep.searches.acceleration import curvature_of
from unsweep.searches.periodic import (
    ACCELERATED_NOISE_PEAKS,
    FUNDAMENTAL_DUTY,
    NOISE_PEAKS,
    PeriodicPlan,
)

# Peaks (PEAK_DTYPE), after the series that each is in.
Found = tuple[np.ndarray, np.ndarray]


class GpuPeriodicSearch:
    """Follows a plan, on about `most_samples` at a time. Threads may share it."""

    def __init__(self, plan: PeriodicPlan, most_samples: int) -> None:
        self._plan = plan
        self._together = fourier.whole_groups(most_samples, plan.length)
        self._whiten = fourier.Whitener(plan.nbins, plan.birdies)
        self._follow_up = FollowUp()
        self._scans = [GpuScan(scan, most_samples) for scan in plan.scans]
        finish()

    def __call__(
        self, series: Gpu, dms: np.ndarray, widths_s: np.ndarray, ffa_octaves: np.ndarray
    ) -> np.ndarray:
        """Return the peaks (PEAK_DTYPE) of `series_rows`. The other arrays have a row for each."""
        found = [np.empty(0, PEAK_DTYPE)]
        for first in range(0, len(dms), self._together):
            some = slice(first, first + self._together)
            for rows, peaks in self._search(series[some], widths_s[some], ffa_octaves[some]):
                peaks["dm"] = dms[some][rows]
                found.append(peaks)
        return np.concatenate(found)

    def _search(self, series: Gpu, widths_s: np.ndarray, octaves: np.ndarray) -> Iterator[Found]:
        count = len(widths_s)
        spectra = fourier.spectra_of(series)
        gains = self._whiten(spectra, count)
        if octaves.any():
            yield self._ffa(spectra, gains, octaves)
        if self._plan.settings.fft:
            yield self._fft(spectra, gains, np.arange(count), np.zeros(count), NOISE_PEAKS)
            yield from self._accelerated(spectra, gains, widths_s)

    def _fft(
        self, spectra: Gpu, gains: Gpu, owners: np.ndarray, accels: np.ndarray, noise_peaks: float
    ) -> Found:
        plan = self._plan
        rows, bins, harmonics = harmonic_peaks(
            spectra, len(owners), plan.lowest_bin, plan.highest_bin, noise_peaks
        )
        duties = FUNDAMENTAL_DUTY / harmonics
        refined = self._follow_up(spectra, rows, gains, owners[rows], bins, duties)
        return owners[rows], plan.peaks(refined, Search.FFT, accels[rows])

    def _accelerated(self, spectra: Gpu, gains: Gpu, widths_s: np.ndarray) -> Iterator[Found]:
        plan = self._plan
        each = [plan.accelerations(width_s) for width_s in widths_s]
        rows = np.arange(len(each))
        owners, accels = np.repeat(rows, list(map(len, each))), np.concatenate(each)
        if not len(accels):
            return
        white = fourier.low_passed(spectra, rows, plan.length)
        curvatures = curvature_of(accels, plan.tsamp_s)
        for first in range(0, len(accels), self._together):
            some = slice(first, first + self._together)
            spectra = fourier.spectra_of(
                fourier.resampled(white, plan.nsamples, owners[some], curvatures[some])
            )
            yield self._fft(spectra, gains, owners[some], accels[some], ACCELERATED_NOISE_PEAKS)

    def _ffa(self, spectra: Gpu, gains: Gpu, octaves: np.ndarray) -> Found:
        plan = self._plan
        searched = np.flatnonzero(octaves.any(axis=1))
        series = fourier.low_passed(spectra, searched, plan.ffa_length)[: len(searched)]
        sums = cupy.cumsum(series, axis=1, dtype=np.float64)
        found = [(np.empty(0, int), np.empty(0), np.empty(0))]
        for scan, wanted in zip(self._scans, octaves[searched].T, strict=False):
            if wanted.any():
                peaks = zip(searched[wanted], scan(sums, np.flatnonzero(wanted)), strict=True)
                found += [(np.full(len(peak[0]), row), *peak) for row, peak in peaks]
        rows, periods, duties = map(np.concatenate, zip(*found, strict=True))
        refined = self._follow_up(spectra, rows, gains, rows, plan.ffa_length / periods, duties)
        return rows, plan.peaks(refined, Search.FFA, 0.0)
