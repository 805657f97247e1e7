"""Dispersed pulse groups and their 16 features (Devine et al. 2016, Table 1)."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from unsweep.errors import InputError
from unsweep.features import rapid
from unsweep.features.response import fit_clear, fit_curve, pearson_chi2, shape, zeta_ms_per_dm

DPG_NAMES = (
    *("StartDM", "StopDM", "DMWidth"),
    *("MaxPulseCount", "IntegratedPulseCount", "AvgPulseCount"),
    *("PulseCountLocalPeakHeight", "PulseCountPeakDM"),
    *("MaxSNR", "IntegratedSNR", "AvgSNR", "SNRLocalPeakHeight", "SNRPeakDM"),
    *("FittedMaxSNR", "FittedWidth", "SNRMaxChi2"),
)
BIN_SIZE = 25

_DTYPE = np.dtype([(name, "f8") for name in DPG_NAMES])
_PAPER_SLOPE = 0.5
_PAPER_ZETA = zeta_ms_per_dm(350, 50)
_PAPER_FLOOR_SNR = 5.0
_LEAST_FITTED_SNR = 6.0
_MOST_FITTED_WIDTH_MS = 100.0

Fit = Literal["physical", "paper"]


@dataclass(frozen=True, kw_only=True, eq=False)
class PulseGroups:
    """The groups of one beam, in order of DM."""

    features: np.ndarray  # a record of DPG_NAMES for each; FittedWidth is in ms
    trials: np.ndarray  # (groups, 2): each one's first trial in `curves`, and the one past its last
    curves: rapid.DmCurves
    slope: float  # the threshold that was used

    def __len__(self) -> int:
        return len(self.features)


def find_pulse_groups(
    events: np.ndarray,
    dm_grid: np.ndarray | None = None,
    centre_mhz: float | None = None,
    bandwidth_mhz: float | None = None,
    *,
    bin_size: int = BIN_SIZE,
    slope: float | None = None,
    plateau_bins: int = 1,
    bin_offset: int = 0,
    fit: Fit = "physical",
) -> PulseGroups:
    """Find the peaks in a beam's S/N against DM with RAPID, and describe each.

    `events` has the fields `dm` and `snr`, in any order. `dm_grid` lists the trials that were
    searched; it may have holes, and is inferred if None. Without the band, FittedWidth is NaN.

    `slope` is the S/N per pc cm⁻³ that a bin of `bin_size` trials must exceed to rise or fall:
    by default 0.5 for 50 MHz at 350 MHz, scaled by bandwidth over frequency cubed. A group may
    have `plateau_bins` flat bins in a row before its peak. `bin_offset` moves the bins' edges.

    The "physical" fit is to the S/N itself, where it stands clear of the noise, so it recovers
    an exact curve. The "paper" fit is to S/N less 5 at all trials, as in the authors'
    code. A failed fit leaves its three features NaN.
    """
    if bin_size < 2 or not 0 <= bin_offset < bin_size or plateau_bins < 0:
        raise InputError("a bin needs 2 trials or more, an offset under that, and a plateau ≥ 0")
    if fit not in _FITS:
        raise InputError(f"the fit is 'physical' or 'paper', not {fit!r}")
    for name, value in (("slope", slope), ("centre", centre_mhz), ("bandwidth", bandwidth_mhz)):
        if value is not None and not 0 < value < math.inf:
            raise InputError(f"the {name} must be a positive number, not {value}")
    zeta = zeta_ms_per_dm(centre_mhz, bandwidth_mhz) if centre_mhz and bandwidth_mhz else math.nan
    if slope is None:
        slope = _PAPER_SLOPE if math.isnan(zeta) else _PAPER_SLOPE * zeta / _PAPER_ZETA

    curves = rapid.dm_curves(events, dm_grid)
    rows, trials = [], []
    for first, stop in rapid.unbroken_runs(curves.dms, bin_size) if len(curves.dms) else ():
        starts = np.union1d(0, np.arange(bin_offset, stop - first, bin_size))
        slopes = rapid.bin_slopes(curves.dms[first:stop], curves.max_snr[first:stop], starts)
        trends = (slopes > slope).astype(int) - (slopes < -slope)
        edges = [*(first + starts).tolist(), stop]
        for opening, closing in rapid.follow_trends(trends.tolist(), plateau_bins):
            span = slice(edges[opening], edges[closing])
            trials.append((span.start, span.stop))
            rows.append(_describe(curves, span, curves.dms[min(span.stop, stop - 1)], zeta, fit))
    return PulseGroups(
        features=np.array(rows, _DTYPE),
        trials=np.array(trials, int).reshape(-1, 2),
        curves=curves,
        slope=slope,
    )


def _fit_physical(offsets: np.ndarray, snr: np.ndarray) -> tuple[float, float, float]:
    offsets, snr = offsets[snr > 0], snr[snr > 0]
    height, scale = fit_clear(offsets, snr)
    return height, scale, pearson_chi2(snr, np.maximum(height * shape(offsets * scale), snr.min()))


def _fit_paper(offsets: np.ndarray, snr: np.ndarray) -> tuple[float, float, float]:
    excess = np.where(snr > _PAPER_FLOOR_SNR, snr - _PAPER_FLOOR_SNR, 0.001)
    height, scale = fit_curve(offsets, excess)
    return height + _PAPER_FLOOR_SNR, scale, pearson_chi2(excess, height * shape(offsets * scale))


_FITS = {"physical": _fit_physical, "paper": _fit_paper}


def _describe(
    curves: rapid.DmCurves, span: slice, stop_dm: float, zeta: float, fit: Fit
) -> tuple[float, ...]:
    dms, counts, snr = curves.dms[span], curves.counts[span], curves.max_snr[span]
    busiest, brightest = counts.argmax(), snr.argmax()
    count, total_snr = counts.sum(), curves.total_snr[span].sum()
    mean_count, mean_snr = count / len(dms), total_snr / count

    height, scale, chi2 = _FITS[fit](dms - dms[brightest], snr)
    width_ms = zeta / scale
    if height < _LEAST_FITTED_SNR or width_ms > _MOST_FITTED_WIDTH_MS:
        height = width_ms = chi2 = math.nan
    return (
        *(dms[0], stop_dm, stop_dm - dms[0]),
        *(counts[busiest], count, mean_count, counts[busiest] - mean_count, dms[busiest]),
        *(snr[brightest], total_snr, mean_snr, snr[brightest] - mean_snr, dms[brightest]),
        *(height, width_ms, chi2),
    )
