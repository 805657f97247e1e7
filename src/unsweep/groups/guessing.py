"""What a list of events leaves out, from the tracks of its brightest pulses in DM and time."""

from collections.abc import Iterator

import numpy as np

_USUAL_SWEEP_S_PER_DM = 1e-3  # 300 MHz of band at 1,350 MHz
_USUAL_WIDTH_S = 5e-3
_TRACKS = 7
_FEWEST_EVENTS = 6
_LEAST_SNR = 7.5
_GAP_S = 0.02


def guess_sweep_s_per_dm(events: np.ndarray) -> float:
    """Too high a DM makes a pulse early by half of the extra sweep."""
    slopes = [np.polyfit(track["dm"], track["time_s"], 1)[0] for track in _tracks(events)]
    sweeps = [-2 * slope for slope in slopes if -1 < slope < -1e-5]
    return float(np.median(sweeps)) if sweeps else _USUAL_SWEEP_S_PER_DM


def guess_width_s(events: np.ndarray, sweep_s_per_dm: float) -> float:
    """A pulse keeps three quarters of its S/N over about four widths of smearing."""
    if len(known := events["width_s"][np.isfinite(events["width_s"])]):
        return float(np.median(known))
    widths_s = [np.ptp(track["dm"]) * sweep_s_per_dm / 4 for track in _tracks(events)]
    return float(np.median(widths_s)) if widths_s else _USUAL_WIDTH_S


def _tracks(events: np.ndarray) -> Iterator[np.ndarray]:
    """The tops of the brightest few pulses."""
    left = events[events["snr"] > 0.75 * _LEAST_SNR]
    left = left[np.argsort(left["time_s"], kind="stable")]
    for _ in range(_TRACKS):
        if left["snr"].max(initial=0) < _LEAST_SNR:
            return
        peak = left[left["snr"].argmax()]
        top = left[left["snr"] > 0.75 * peak["snr"]]
        runs = np.cumsum(np.diff(top["time_s"], prepend=-np.inf) > _GAP_S)
        track = top[runs == runs[top["snr"].argmax()]]
        if len(np.unique(track["dm"])) >= _FEWEST_EVENTS:
            yield track
        left = left[np.abs(left["time_s"] - peak["time_s"]) > 3 * np.ptp(track["time_s"]) + _GAP_S]
