"""The periodic searches of each dedispersed series: FFT, accelerated FFT and FFA."""

from dataclasses import dataclass, field

import numpy as np
from scipy import fft

from unsweep.candidates import PEAK_DTYPE, Search
from unsweep.fourier import RealFft, fast_length, low_passed
from unsweep.searches import acceleration
from unsweep.searches.coherent import follow_up
from unsweep.searches.ffa import Scan, cumulative_sum
from unsweep.searches.harmonics import HarmonicSums
from unsweep.simd import aligned_zeros
from unsweep.spectrum import bins_within, levelled, noise_level, whiten
from unsweep.threads import PerThread

FFA_PERIOD_MIN_S = 0.02
FFA_RESOLUTION_S = 0.001
FEWEST_TURNS = 5
_FFA_MOST_BINS = 384
_FFA_FEWEST_BINS = 8
_FFA_MAX_DUTY = 0.3
_FFA_MOST_PEAKS = 100
# The FFA's DM trials are this many of its samples of sweep apart.
_FFA_DM_STEP = 2.0
# The duty cycle whose power a sum of one harmonic holds best; n harmonics suit 1/n of it.
FUNDAMENTAL_DUTY = 0.42
# How many peaks noise gives a spectrum for each number of harmonics.
NOISE_PEAKS, ACCELERATED_NOISE_PEAKS = 40, 10


@dataclass(frozen=True, kw_only=True, eq=False)
class PeriodicSettings:
    fft: bool = True
    ffa: bool = True
    period_min_s: float = 0.0008
    period_max_s: float = 30.0
    accel_max_m_s2: float = 0.0
    birdies_hz: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))

    def longest_s(self, duration_s: float) -> float:
        return min(self.period_max_s, duration_s / FEWEST_TURNS)

    def ffa_ranges(self, duration_s: float) -> list[tuple[float, float, float]]:
        """(resolution, shortest period, longest period) of each octave that the FFA covers."""
        ranges = []
        resolution_s, shortest_s = FFA_RESOLUTION_S, max(FFA_PERIOD_MIN_S, self.period_min_s)
        while self.ffa and shortest_s < self.longest_s(duration_s):
            longest_s = min(_FFA_MOST_BINS * resolution_s, self.longest_s(duration_s))
            if longest_s > shortest_s:
                ranges.append((resolution_s, shortest_s, longest_s))
            resolution_s, shortest_s = 2 * resolution_s, max(shortest_s, longest_s)
        return ranges

    def ffa_octaves(self, dms: np.ndarray, sweep_s_per_dm: float, duration_s: float) -> np.ndarray:
        """Which of the `ffa_ranges` to search at each DM: slower pulses need fewer trials."""
        ranges = self.ffa_ranges(duration_s)
        sweeps_s = (dms - dms[0]) * sweep_s_per_dm
        wanted = np.zeros((len(dms), len(ranges)), bool)
        for octave, (resolution_s, _, _) in enumerate(ranges):
            count = int(np.ceil(sweeps_s[-1] / (_FFA_DM_STEP * resolution_s))) + 1
            targets = np.interp(np.linspace(0, sweeps_s[-1], count), sweeps_s, np.arange(len(dms)))
            wanted[np.rint(targets).astype(int), octave] = True
        return wanted


class PeriodicPlan:
    """What to search in series of one length and sampling, on any device."""

    def __init__(self, nsamples: int, tsamp_s: float, settings: PeriodicSettings) -> None:
        self.nsamples, self.tsamp_s, self.settings = nsamples, tsamp_s, settings
        self.length = fast_length(nsamples)
        self.nbins = self.length // 2 + 1
        self._span_s = self.length * tsamp_s
        self.birdies = bins_within(settings.birdies_hz, self._span_s, self.nbins)
        self.lowest_bin = self._span_s / settings.longest_s(nsamples * tsamp_s)
        self.highest_bin = self._span_s / settings.period_min_s
        self._plan_ffa()

    def _plan_ffa(self) -> None:
        wanted = 2 * fft.next_fast_len(int(self._span_s / FFA_RESOLUTION_S / 2) + 1, real=True)
        self.ffa_length = min(wanted, self.length)
        step_s = self._span_s / self.ffa_length
        nsamples = int(self.nsamples * self.tsamp_s / step_s)
        self.scans = []
        for resolution_s, *periods_s in self.settings.ffa_ranges(self.nsamples * self.tsamp_s):
            factor = max(1, round(resolution_s / step_s))
            first, last = (int(period_s / (factor * step_s)) for period_s in periods_s)
            first = max(first, _FFA_FEWEST_BINS)
            self.scans.append(Scan(nsamples, factor, first, last + 1, _FFA_MAX_DUTY, _threshold))

    def accelerations(self, width_s: float) -> np.ndarray:
        """The trials besides zero, for a series in which no pulse is under `width_s` wide."""
        return acceleration.trial_accelerations(
            self.settings.accel_max_m_s2,
            self.nsamples * self.tsamp_s,
            self.tsamp_s,
            max(width_s, 2**0.5 * self.tsamp_s),
        )

    def peaks(self, refined: np.ndarray, by: Search, accel_m_s2: float | np.ndarray) -> np.ndarray:
        """The rows that `follow_up` gives as PEAK_DTYPE, without their DM."""
        bins, duties, snr = refined.T
        peaks = np.empty(len(bins), PEAK_DTYPE)
        peaks["period_s"] = self._span_s / bins
        peaks["width_s"] = np.maximum(duties * peaks["period_s"], self.tsamp_s)
        peaks["snr"], peaks["accel_m_s2"], peaks["searches"] = snr, accel_m_s2, by
        return peaks


class PeriodicSearch(PeriodicPlan):
    """Searches series of one length and sampling. Threads may share it."""

    def __init__(self, nsamples: int, tsamp_s: float, settings: PeriodicSettings) -> None:
        super().__init__(nsamples, tsamp_s, settings)
        self._transform, nbins = RealFft(self.length), self.nbins
        self._spectra = PerThread(lambda: np.empty(nbins, np.complex64))
        self._gains = PerThread(lambda: np.empty(nbins, np.float32))
        self._padded = PerThread(lambda: aligned_zeros(self._transform.length))
        self._sums = PerThread(lambda: HarmonicSums(nbins))
        self._ffa_work = PerThread(lambda: aligned_zeros(max(s.work_size for s in self.scans)))

    def buffer(self) -> np.ndarray:
        """This thread's room for a series, which saves `__call__` a copy."""
        return self._padded.get()[: self.nsamples]

    def __call__(
        self,
        series: np.ndarray,
        dm: float = 0.0,
        width_s: float = 0.0,
        ffa_octaves: np.ndarray | None = None,
    ) -> np.ndarray:
        """Return the peaks (PEAK_DTYPE) of a series in which no pulse is under `width_s` wide."""
        padded, gains = self._padded.get(), self._gains.get()
        if not np.may_share_memory(series, padded):
            padded[: self.nsamples] = series
        spectrum = self._transform(padded, self._spectra.get())
        whiten(spectrum, noise_level(spectrum), gains)
        spectrum[self.birdies] = gains[self.birdies] = 0

        peaks = [np.empty(0, PEAK_DTYPE)]
        scans = self.scans
        if ffa_octaves is not None:
            scans = [scan for scan, wanted in zip(scans, ffa_octaves, strict=False) if wanted]
        if scans:
            peaks.append(self._follow_up(spectrum, *self._ffa(spectrum, scans), Search.FFA, 0.0))
        if self.settings.fft:
            peaks.append(self._fft(spectrum, 0.0, NOISE_PEAKS))
            peaks.extend(self._accelerated(spectrum, width_s))
        found = np.concatenate(peaks)
        found["dm"] = dm
        return found

    def _fft(self, spectrum: np.ndarray, accel_m_s2: float, noise_peaks: float) -> np.ndarray:
        sums = self._sums.get()
        bins, harmonics = sums(spectrum, self.lowest_bin, self.highest_bin, noise_peaks)
        duties = FUNDAMENTAL_DUTY / harmonics
        return self._follow_up(spectrum, bins, duties, Search.FFT, accel_m_s2)

    def _accelerated(self, spectrum: np.ndarray, width_s: float) -> list[np.ndarray]:
        accels = self.accelerations(width_s)
        if not len(accels):
            return []
        white = self._transform.inverse(spectrum)[: self.nsamples]
        padded, peaks = self._padded.get(), []
        for accel in accels:
            acceleration.resample(white, self.tsamp_s, accel, padded)
            peaks.append(
                self._fft(self._transform(padded, spectrum), accel, ACCELERATED_NOISE_PEAKS)
            )
        return peaks

    def _ffa(self, spectrum: np.ndarray, scans: list[Scan]) -> tuple[np.ndarray, np.ndarray]:
        cumulative = cumulative_sum(low_passed(spectrum, self.ffa_length))
        found = []
        for scan in scans:
            excess, widths = scan.run(cumulative, self._ffa_work.get())
            above = np.flatnonzero(excess > 0)
            trials = above[local_maxima(above, excess[above])]
            found.append(scan.describe(trials, widths[trials]))
        periods, duties = map(np.concatenate, zip(*found, strict=True))
        return self.ffa_length / periods, duties

    def _follow_up(
        self, spectrum: np.ndarray, bins: np.ndarray, duties: np.ndarray, by: Search, accel: float
    ) -> np.ndarray:
        return self.peaks(follow_up(spectrum, self._gains.get(), bins, duties), by, accel)


def _threshold(turns: np.ndarray, duties: np.ndarray) -> np.ndarray:
    """The S/N that noise passes about once for each width and each e-fold of period."""
    return np.sqrt(2 * np.log(np.maximum(turns / duties**2 / 8, 400)))


def local_maxima(trials: np.ndarray, excess: np.ndarray) -> np.ndarray:
    """Among rising `trials`, the place of the best of each run, for the best runs."""
    if len(trials) < 2:
        return np.arange(len(trials))
    runs = np.cumsum(np.diff(trials, prepend=trials[0]) > 2)
    by_height = np.argsort(-excess, kind="stable")
    firsts = np.unique(runs[by_height], return_index=True)[1]
    return by_height[np.sort(firsts)[:_FFA_MOST_PEAKS]]


def find_peaks(
    series: np.ndarray, tsamp_s: float, settings: PeriodicSettings | None = None
) -> np.ndarray:
    """Search one series for periodic pulses; return its peaks as PEAK_DTYPE, highest S/N first."""
    search = PeriodicSearch(len(series), tsamp_s, settings or PeriodicSettings())
    peaks = search(levelled(series))
    return peaks[np.argsort(-peaks["snr"])]
