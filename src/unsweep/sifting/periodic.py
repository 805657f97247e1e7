"""From periodic peaks to a short list worth folding, and from folds to candidates."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from unsweep.candidates import PEAK_DTYPE, Candidate, Measurement, Search
from unsweep.sifting.echoes import sift_peaks
from unsweep.significance import SearchSpace, judge

# A peak is worth a fold if noise gives fewer than this many like it.
_WORTH_FOLDING = 2000.0


def worth_keeping(peaks: np.ndarray, space: SearchSpace) -> np.ndarray:
    """The peaks that could become candidates."""
    return peaks[_log_false(peaks, space) < np.log(_WORTH_FOLDING)]


def strongest_distinct(peaks: np.ndarray, space: SearchSpace, most: int) -> np.ndarray:
    """Up to `most` peaks that no other explains, best first, each with the searches that saw it."""
    peaks = peaks[np.argsort(_log_false(peaks, space), kind="stable")]
    parents = sift_peaks(peaks, _needed_snr(peaks, space), space, most)
    claimed = parents >= 0
    np.bitwise_or.at(peaks["searches"], parents[claimed], peaks["searches"][claimed])
    return peaks[parents == np.arange(len(peaks))]


def judge_folds(
    folds: Sequence[Measurement], searches: Sequence[int], space: SearchSpace
) -> tuple[list[Candidate], list[Candidate]]:
    """Return one candidate a source, and the folds that turned out to be their echoes."""
    candidates = [
        periodic_candidate(fold, Search(int(flags)), space)
        for fold, flags in zip(folds, searches, strict=True)
    ]
    return without_echoes(candidates, space)


def without_echoes(
    candidates: Sequence[Candidate], space: SearchSpace
) -> tuple[list[Candidate], list[Candidate]]:
    """Split periodic candidates into sources and their echoes, which say whose they are."""
    peaks = np.array(
        [(c.period_s, c.dm, c.accel_m_s2, c.snr, c.width_s, 0) for c in candidates], PEAK_DTYPE
    )
    # What a few moments add to a fold cannot be the cause of a steady one.
    peaks["snr"] *= [max(c.features.get("time_share", 1.0), 0.05) for c in candidates]
    order = np.argsort(_log_false(peaks, space), kind="stable")
    ranked = [candidates[index] for index in order]
    parents = sift_peaks(peaks[order], _needed_snr(peaks[order], space), space, len(peaks))
    sources, echoes = [], []
    for index, (candidate, parent) in enumerate(zip(ranked, parents, strict=True)):
        if parent == index:
            sources.append(candidate)
            continue
        period_s = peaks["period_s"][order[parent]]
        ratio = Fraction(peaks["period_s"][order[index]] / period_s).limit_denominator(32)
        notes = f"echo, at {ratio} of the period, of the {period_s:.6g} s candidate"
        echoes.append(replace(candidate, notes=notes, score=0.0, fold=None, odds=None))
    return sources, echoes


def periodic_candidate(fold: Measurement, searches: Search, space: SearchSpace) -> Candidate:
    """Judge one fold."""
    # A fold tries accelerations even where the search did not.
    space = replace(space, accel_span_m_s2=max(space.accel_span_m_s2, 4 * abs(fold.accel_m_s2)))
    verdict = judge(fold, space.log_false_pulsars(fold.steady_snr, fold.period_s, fold.width_s))
    pulse = max(fold.snr, 1.0), fold.width_s
    features = {"time_share": fold.time_share}
    if fold.undispersed_snr is not None:
        features["band_share"] = fold.band_share
        features["undispersed_ratio"] = fold.undispersed_snr / pulse[0]
    return Candidate(
        kind="periodic",
        score=verdict.score,
        sigma=verdict.sigma,
        notes=verdict.notes,
        snr=fold.snr,
        dm=fold.dm,
        dm_err=space.dm_error(*pulse) if space.sweep_s_per_dm else None,
        period_s=fold.period_s,
        period_err_s=fold.period_s * space.relative_period_error(*pulse),
        accel_m_s2=fold.accel_m_s2,
        accel_err_m_s2=space.accel_error_m_s2(*pulse),
        width_s=fold.width_s,
        searches=searches.label(),
        fold=fold.fold,
        features=features,
        odds=verdict.odds,
    )


def _log_false(peaks: np.ndarray, space: SearchSpace) -> np.ndarray:
    snr, width_s = peaks["snr"].astype(float), peaks["width_s"].astype(float)
    return space.log_false_pulsars(snr, peaks["period_s"], width_s)


def _needed_snr(peaks: np.ndarray, space: SearchSpace) -> np.ndarray:
    """The S/N at which each peak would be just worth a fold."""
    trials = space.log_false_pulsars(5.0, peaks["period_s"], peaks["width_s"].astype(float))
    return np.sqrt(np.maximum(25 + 2.2 * (trials - np.log(_WORTH_FOLDING)), 12))
