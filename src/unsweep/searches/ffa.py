"""The fast folding search, which is the most sensitive one for slow or narrow pulses."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from unsweep.errors import InputError
from unsweep.fourier import RealFft, fast_length
from unsweep.searches import ffa_kernels
from unsweep.simd import aligned_zeros
from unsweep.spectrum import levelled, noise_between_lines, whiten

_WIDTH_RATIO = 1.5
# Folds are summed in 16 bits, scaled so that the widest boxcar has this much room. A scan that
# finds something brighter is repeated on a coarser scale.
_SAFE_COUNTS, _HEADROOM_SNR = 24_000, 12


def ffa_transform(rows: np.ndarray) -> np.ndarray:
    """Fold an (m, bins) array at m drifts: row s sums rows that drift by s bins in all."""
    count, bins = rows.shape
    stride = ffa_kernels.row_stride(bins)
    work = aligned_zeros(2 * count * stride)
    ffa_kernels.transform(
        np.pad(rows.astype(np.float32).ravel(), (0, 33)), count, bins, False, work
    )
    return work[: count * stride].reshape(count, stride)[:, :bins].copy()


class Scan:
    """The periods from `first_bins` up to `stop_bins` samples, once every `factor` make one."""

    def __init__(
        self,
        nsamples: int,
        factor: float,
        first_bins: int,
        stop_bins: int,
        max_duty: float,
        threshold: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None,
    ) -> None:
        """`threshold(turns, duty_cycles)`, if given, is subtracted from each S/N."""
        self.factor, self._first_bins = factor, first_bins
        self.nsamples = int(nsamples / factor)
        self.bins = bins = np.arange(first_bins, min(stop_bins, self.nsamples // 2 + 1))
        self.rows = rows = self.nsamples // bins
        self.ntrials = np.ceil((rows - 1) * bins / (bins + 1)).astype(np.int64)
        self.firsts = np.cumsum(self.ntrials) - self.ntrials
        self.size = int(self.ntrials.sum())
        self.work_size = int((rows * (bins + 63)).max(initial=0)) + self.nsamples + 64

        widths = [1]
        while (
            wider := max(widths[-1] + 1, int(widths[-1] * _WIDTH_RATIO))
        ) <= max_duty * stop_bins:
            widths.append(wider)
        self.widths = np.array(widths)
        duties = self.widths / bins[:, None]
        # A boxcar whose ends cut samples in two holds a third of a sample less noise.
        noise = self.widths * factor - (factor % 1 > 0) / 3
        variances = rows[:, None] * noise * np.maximum(1 - duties, 1e-3)
        tried = (duties <= max_duty) | (self.widths == 1)
        self.scales = (tried / np.sqrt(variances)).astype(np.float32)
        widest = (variances * tried).max(initial=1.0) ** 0.5
        self._counts_per_unit = _SAFE_COUNTS / (_HEADROOM_SNR * widest)
        penalties = threshold(rows[:, None], duties) if threshold else 0 * duties
        self.penalties = penalties.astype(np.float32)

    def run(self, cumulative: np.ndarray, work: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each trial's best S/N and which width gave it, for noise of unit variance."""
        coarse = work[len(work) - self.nsamples - 48 :]
        best, widths = np.empty(self.size, np.float32), np.empty(self.size, np.uint8)
        counts = self._counts_per_unit
        while True:
            ffa_kernels.resample(cumulative, self.factor, counts, coarse)
            # Rounding both ends of a boxcar adds a sixth of a count squared for each row.
            scales = self.scales / np.sqrt(counts**2 + self.scales**2 * self.rows[:, None] / 6)
            highest = ffa_kernels.scan(
                coarse, self.nsamples, self._first_bins, self.ntrials, self.widths,
                scales.astype(np.float32), self.penalties, work.view(np.int16), best, widths,
            )  # fmt: skip
            if highest < _SAFE_COUNTS:
                return best, widths
            counts /= 4

    def describe(self, trials: np.ndarray, widths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The periods, in samples of the original series, and the duty cycles of some trials."""
        periods, duties = np.empty((2, len(trials)))
        ffa_kernels.describe(
            trials, self.widths.take(widths), self.firsts, self.bins, self.rows, periods, duties
        )
        return self.factor * periods, duties


def cumulative_sum(series: np.ndarray) -> np.ndarray:
    """What a `Scan` takes: the sums of the first 0, 1, 2... samples."""
    sums = np.zeros(len(series) + 1)
    np.cumsum(series, dtype=np.float64, out=sums[1:])
    return sums


@dataclass(frozen=True, eq=False)
class Periodogram:
    """The best boxcar at each trial period. S/N is that of a zero-mean, unit-energy template."""

    periods_s: np.ndarray
    snr: np.ndarray
    duty_cycles: np.ndarray


def periodogram(
    series: np.ndarray,
    tsamp_s: float,
    period_min_s: float,
    period_max_s: float,
    *,
    bins_min: int = 240,
    bins_max: int = 260,
    max_duty: float = 0.3,
    whitened: bool = False,
) -> Periodogram:
    """Fold a series at every period in a range that the data can tell apart.

    Profiles have `bins_min` to `bins_max` bins, or fewer where a period has fewer samples. Red
    noise is removed first, unless the series is `whitened` already to zero mean and unit variance.
    """
    nsamples = len(series)
    period, longest = period_min_s / tsamp_s, min(period_max_s / tsamp_s, nsamples / 2)
    if not (2 <= period < longest and 2 <= bins_min <= bins_max):
        raise InputError("the periods must lie between two samples and half the series")
    if not whitened:
        transform = RealFft(fast_length(nsamples))
        spectrum = transform(levelled(series))
        whiten(spectrum, noise_between_lines(spectrum), np.empty(len(spectrum), np.float32))
        # Samples finer than half of the finest bin would only be summed again.
        length = min(transform.length, fast_length(int(2 * transform.length * bins_min / period)))
        coarsening = transform.length / length
        series = RealFft(length).inverse(spectrum[: length // 2 + 1])[: int(nsamples / coarsening)]
        series *= (nsamples / transform.length) ** 0.5
        nsamples, tsamp_s = len(series), tsamp_s * coarsening
        period, longest = period / coarsening, longest / coarsening

    scans = []
    while period < longest:
        factor = max(1.0, period / bins_min)
        stop_bins = min(bins_max + 1, int(longest / factor) + 1)
        scans.append(Scan(nsamples, factor, int(period / factor + 1e-9), stop_bins, max_duty))
        period = stop_bins * factor
    cumulative = cumulative_sum(series)
    work = aligned_zeros(max(scan.work_size for scan in scans))
    parts = []
    for scan in scans:
        snr, widths = scan.run(cumulative, work)
        periods, duties = scan.describe(np.arange(scan.size), widths)
        parts.append((periods * tsamp_s, snr, duties))
    return Periodogram(*map(np.concatenate, zip(*parts, strict=True)))
