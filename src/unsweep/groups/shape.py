"""How a pulse's S/N falls away from its DM. Offsets are in pulse widths of smearing."""

import numpy as np

from unsweep.candidates import EVENT_DTYPE, Measurement
from unsweep.physics import FWHM_PER_SIGMA, Values

FURTHEST = 32.0  # the offset out to which the S/N is followed
LEVEL = 0.75  # the share of the peak at which the extent is measured
_USUAL_THRESHOLD = 5.0
_WIDTH_PER_SWEEP = FWHM_PER_SIGMA / 12**0.5


def kept_share(offset: Values, filter_widths: Values) -> Values:
    """The share of its S/N that a pulse keeps at `offset`, in a filter so many times its width."""
    return np.sqrt(2 * filter_widths / (1 + (_WIDTH_PER_SWEEP * offset) ** 2 + filter_widths**2))


def undispersed(pulses: np.ndarray, sweep_s_per_dm: float) -> np.ndarray:
    """The pulses whose sweep is too short, beside their width, to tell from none."""
    return pulses[pulses["dm"] * sweep_s_per_dm < 2 * pulses["width_s"]]


def in_sweep(pulse: Measurement, events: np.ndarray, sweep_s_per_dm: float) -> np.ndarray:
    """Which events cross the pulse's sweep at some frequency."""
    at_top = events["time_s"] - pulse.time_s
    at_bottom = at_top + (events["dm"] - pulse.dm) * sweep_s_per_dm
    slack_s = pulse.width_s + events["width_s"] / 2
    return (np.minimum(at_top, at_bottom) < slack_s) & (np.maximum(at_top, at_bottom) > -slack_s)


def shape_of(
    pulse: Measurement,
    events: np.ndarray,
    sweep_s_per_dm: float,
    dm_step: float,
    threshold: float = _USUAL_THRESHOLD,
) -> dict[str, float]:
    """The extent and symmetry of the pulse's peak, from the events around it."""
    level = max(LEVEL * pulse.snr, threshold)
    events = events[(events["snr"] >= level) & in_sweep(pulse, events, sweep_s_per_dm)]
    per_dm = sweep_s_per_dm / pulse.width_s
    offsets, step = (events["dm"] - pulse.dm) * per_dm, dm_step * per_dm
    near, far = sorted(_unbroken_reach(side * offsets, step) for side in (-1, 1))
    expected = max((pulse.snr / level) ** 4 - 1, 1.0) ** 0.5 / _WIDTH_PER_SWEEP
    return {"dm_extent_ratio": far / expected, "dm_symmetry": (near + step) / (far + step)}


def _unbroken_reach(offsets: np.ndarray, step: float) -> float:
    """How far positive offsets go before a gap, beyond which they belong to something else."""
    offsets = np.sort(np.append(offsets[(offsets > 0) & (offsets <= FURTHEST)], 0.0))
    gaps = np.diff(offsets, append=np.inf) > np.maximum(1.5 + offsets / 4, 1.5 * step)
    return float(offsets[gaps.argmax()])


def shape_of_cutout(pulse: Measurement, sweep_s_per_dm: float) -> dict[str, float]:
    """The same, from the best event at each DM of the pulse's cut-out."""
    cutout = pulse.cutout
    if cutout is None or cutout.dm_time is None or cutout.dm_trials is None or pulse.snr <= 0:
        return {}
    events = np.empty(len(cutout.dm_trials), EVENT_DTYPE)
    events["time_s"] = cutout.start_s + (cutout.dm_time.argmax(axis=1) + 0.5) * cutout.step_s
    events["dm"], events["width_s"] = cutout.dm_trials, pulse.width_s
    heights = cutout.dm_time.max(axis=1)
    own = heights[np.abs(cutout.dm_trials - pulse.dm).argmin()]
    events["snr"] = heights * pulse.snr / max(own, 1.0)
    step = float(cutout.dm_trials[1] - cutout.dm_trials[0])
    return shape_of(pulse, events, sweep_s_per_dm, step)
