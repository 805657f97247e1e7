"""Choosing which single pulses to go back to the data for."""

import numpy as np

from unsweep.candidates import Measurement
from unsweep.dedispersion import Dedisperser
from unsweep.folding import measure_pulse
from unsweep.groups import as_events, cluster_events
from unsweep.significance import SearchSpace
from unsweep.threads import Workers

# Limits on the pulses that stand above the noise, on those among them that look undispersed
# already, and on the marginal ones, of which noise gives up to _MARGINAL.
_MOST_SIGNIFICANT = 1500
_MOST_UNDISPERSED = 20
_MOST_MARGINAL = 60
_MARGINAL = 300.0


def worth_inspecting(pulses: np.ndarray, space: SearchSpace) -> np.ndarray:
    """The indices of the pulses that could become candidates."""
    log_false = space.log_false_bursts(pulses["snr"].astype(float), pulses["width_s"].astype(float))
    order = np.argsort(log_false, kind="stable")
    pulses, log_false = pulses[order], log_false[order]
    sweeps_s = pulses["dm"] * space.sweep_s_per_dm
    undispersed = (sweeps_s < pulses["width_s"]) & (space.sweep_s_per_dm > 0)
    return np.concatenate(
        [
            order[(log_false < 0) & ~undispersed][:_MOST_SIGNIFICANT],
            order[(log_false < 0) & undispersed][:_MOST_UNDISPERSED],
            order[(log_false >= 0) & (log_false < np.log(_MARGINAL))][:_MOST_MARGINAL],
        ]
    )


def inspect_pulses(
    data: Dedisperser, pulses: np.ndarray, space: SearchSpace, workers: Workers
) -> list[Measurement]:
    """Measure the pulses that could become candidates."""
    jobs = pulses[worth_inspecting(pulses, space)][["time_s", "dm", "width_s", "snr"]].tolist()
    return list(workers.map(lambda job: measure_pulse(data, *job), jobs))


def distinct_pulses(measurements: list[Measurement], space: SearchSpace) -> list[Measurement]:
    """Drop the measurements that refinement, or overlapping sections, led to the same pulse."""
    labels = cluster_events(as_events(measurements), space.sweep_s_per_dm)
    return [measurements[index] for index in np.unique(labels)]
