"""Measuring and judging another tool's fold, with the filter and the checks used on our own."""

from dataclasses import replace

import numpy as np
from scipy import fft

from unsweep import sky
from unsweep.candidates import BeamResult, Measurement, Search
from unsweep.errors import InputError
from unsweep.folding.matching import Matcher, rotations
from unsweep.formats.folds import FoldFile
from unsweep.physics import dispersion_delay_s
from unsweep.pipeline.listed_events import USUAL_DM_SPAN, edge_to_edge
from unsweep.ranking import Ranker, described, rescore
from unsweep.sifting import periodic_candidate
from unsweep.significance import SearchSpace
from unsweep.statistics import without_outliers

_FEWEST_ROWS = 4  # from whose scatter the noise can be told
_DM_CURVE = np.linspace(-12, 12, 65)  # pulse widths of smearing
_USUAL_DURATION_S = 600.0


def rank_fold(
    file: FoldFile,
    catalogue: sky.Catalogue | None = None,
    site: str | None = None,
    ranker: Ranker | None = None,
) -> BeamResult:
    """A fold as a beam with one candidate."""
    measurement, header = measure_fold(file), edge_to_edge(file.header)
    duration_s = file.fold.duration_s
    space = SearchSpace(
        duration_s=duration_s if duration_s > 0 else _USUAL_DURATION_S,
        sweep_s_per_dm=header.sweep_s_per_dm,
        dm_span=max(measurement.dm, USUAL_DM_SPAN),
    )
    candidate = described(periodic_candidate(measurement, Search(0), space))
    (candidate,) = rescore([candidate], ranker)
    if not duration_s > 0:
        candidate = replace(candidate, period_err_s=None, accel_err_m_s2=None)
    elif not header.duration_s:
        header = replace(header, tsamp_s=duration_s, nsamples=1)  # for the period's epoch
    (candidate,) = sky.annotate([candidate], header, catalogue=catalogue, site=site)
    return BeamResult(
        name=file.name,
        paths=(file.path,),
        header=file.header,
        candidates=[
            replace(candidate, period_bary_s=file.period_bary_s or candidate.period_bary_s)
        ],
        coverage={} if file.snr is None else {"The file's own S/N": f"{file.snr:.2f}"},
    )


def measure_fold(file: FoldFile) -> Measurement:
    """What a fold holds at the period and DM that its tool chose."""
    fold, nbins = file.fold, len(file.fold.profile)
    if nbins < 4:
        raise InputError(f"a profile of {nbins} bins is too coarse to measure", file.path)
    by_time, _ = _harmonics(fold.profile[None] if fold.time_phase is None else fold.time_phase)
    total = by_time.sum(axis=0)
    power, dof = _noise_power(by_time, file.bin_sigma, nbins)
    whitening = power**-0.5
    matcher = Matcher(whitening / whitening.max(), min(1 / nbins, 0.25))
    match = matcher.best(total * whitening)
    time_parts = matcher.parts(by_time * whitening, match) * len(by_time) ** 0.5
    dm = max(fold.dm, 0.0)
    measurement = Measurement(
        snr=match.snr,
        dm=dm,
        width_s=match.duty * fold.period_s,
        time_share=without_outliers(time_parts),
        noise_dof=1 / max(float((matcher.template(match.duty) ** 2 / 2 / dof).sum()), 1e-12),
        fold=replace(fold, dm_trials=None, dm_snr=None) if file.snr is None else fold,
    )
    if fold.freq_phase is None or fold.subband_mhz is None:
        return measurement
    by_band, live = _harmonics(fold.freq_phase)
    freqs_mhz = fold.subband_mhz[live]
    if len(freqs_mhz) < 2 or not freqs_mhz.min() > 0 or not np.ptp(freqs_mhz):
        return measurement

    # Some formats scale each image on its own.
    by_band = by_band * whitening
    by_band *= match.snr / max(float(matcher.parts(by_band, match).sum()), 1e-3 * match.snr, 1e-30)
    turns_per_dm = dispersion_delay_s(1.0, freqs_mhz) / fold.period_s
    turns_per_dm -= turns_per_dm.mean()
    half_span = _DM_CURVE * min(match.duty, 0.25) / np.ptp(turns_per_dm)
    dm_trials = np.linspace(max(dm + half_span[0], 0), dm + half_span[-1], len(half_span))
    undispersed, *trials = (
        (by_band * rotations((trial - fold.dm) * turns_per_dm, len(total))).sum(axis=0)
        for trial in (0.0, *dm_trials)
    )
    return replace(
        measurement,
        undispersed_snr=matcher.best(undispersed).snr,
        band_share=without_outliers(matcher.parts(by_band, match) * len(by_band) ** 0.5),
        fold=replace(fold, dm_trials=dm_trials, dm_snr=matcher.snr(np.array(trials), match.duty)),
    )


def _harmonics(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Harmonics 1, 2, 3... of the rows that were not masked, and which rows those are."""
    live = np.ptp(image, axis=1) > 0
    return fft.rfft(image[live].astype(float))[:, 1 : image.shape[1] // 2], live


def _noise_power(
    rows: np.ndarray, bin_sigma: float | None, nbins: int
) -> tuple[np.ndarray, np.ndarray]:
    """The noise power at each harmonic of the rows' sum, and its degrees of freedom."""
    total = rows.sum(axis=0)
    orders = np.arange(len(total))
    white = nbins * bin_sigma**2 if bin_sigma else 0.0
    if len(rows) < _FEWEST_ROWS:
        highest = np.abs(total[len(total) // 2 :]) ** 2
        level = white or float(np.median(highest)) / np.log(2) or 1.0
        return np.full(len(total), level), np.full(len(total), np.inf if white else len(highest))

    # A pulsar's brightness varies but its phase does not, so look only across that phase.
    across = (rows * np.exp(-1j * np.angle(total))).imag
    power = 2 * np.square(across).sum(axis=0) * len(rows) / (len(rows) - 1)
    first, stop = (orders - 1 - orders // 2).clip(0), (orders + 2 + orders // 2).clip(0, len(total))
    above = np.append(np.cumsum(power[::-1])[::-1], 0)  # summed from the end, where it is least
    power = (above[first] - above[stop]) / (stop - first)
    dof = (stop - first) * (len(rows) - 1.0)
    # Bins finer than the samples have less noise, and less signal, at high harmonics.
    floor = white or float(np.median(power[: len(power) // 2 + 1]))
    red = power > floor * (1 + 2 * np.sqrt(2 / dof))
    least = 1e-12 * float(np.abs(total).max()) ** 2
    return np.maximum(np.where(red, power, floor), least), np.where(red, dof, np.inf)
