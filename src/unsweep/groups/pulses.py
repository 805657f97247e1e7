"""Clustering the events of many DMs and widths into pulses."""

import numpy as np

from unsweep.compiled import kernel

# An event is a pulse's echo if it is no stronger than this times what the pulse would give
# there, plus what noise can add.
_ECHO_FACTOR = 1.7
_ECHO_NOISE = 5.5


def cluster_events(events: np.ndarray, sweep_s_per_dm: float) -> np.ndarray:
    """For each event, the index of the strongest event of the same pulse.

    At a wrong DM a pulse is spread along its sweep and weaker by a known amount. Each pulse,
    brightest first, claims the events that this explains, so a faint one close by stays apart.
    """
    by_time = np.argsort(events["time_s"], kind="stable")
    times, dms, snrs, widths = (
        events[name][by_time].astype(float) for name in ("time_s", "dm", "snr", "width_s")
    )
    labels = np.empty(len(events), np.int64)
    if len(events):
        sweeps = dms * sweep_s_per_dm
        # Beyond S/N² widths of smearing, nothing of a pulse is left to see.
        reaches = np.minimum(np.ptp(sweeps), 4 * snrs**2 * widths) + 2 * widths + widths.max()
        firsts, stops = np.searchsorted(times, [times - reaches, times + reaches])
        order = np.argsort(-snrs, kind="stable")
        labels[by_time] = by_time[_claim(order, firsts, stops, times, sweeps, snrs, widths)]
    return labels


def find_pulses(events: np.ndarray, sweep_s_per_dm: float) -> np.ndarray:
    """The strongest event of each pulse, in order of time."""
    pulses = events[cluster_events(events, sweep_s_per_dm) == np.arange(len(events))]
    return pulses[np.argsort(pulses["time_s"], kind="stable")]


@kernel
def _claim(
    order: np.ndarray,
    firsts: np.ndarray,
    stops: np.ndarray,
    times: np.ndarray,
    sweeps: np.ndarray,
    snrs: np.ndarray,
    widths: np.ndarray,
) -> np.ndarray:
    labels = np.full(len(times), -1)
    for pulse in order:
        if labels[pulse] >= 0:
            continue
        labels[pulse] = pulse
        # The wings of a bright pulse stand above the noise further out.
        wings = widths[pulse] * (0.5 + 0.4 * np.log(max(snrs[pulse] / 4, 1.0)))
        for event in range(firsts[pulse], stops[pulse]):
            if labels[event] >= 0:
                continue
            at_top = times[event] - times[pulse]
            at_bottom = at_top + sweeps[event] - sweeps[pulse]
            if at_top * at_bottom > 0 and (
                min(abs(at_top), abs(at_bottom)) > wings + widths[event] / 2
            ):
                continue
            smeared = abs(at_bottom - at_top) + widths[pulse]
            expected = snrs[pulse] * np.sqrt(widths[pulse] / smeared)
            if snrs[event] <= _ECHO_FACTOR * expected + _ECHO_NOISE:
                labels[event] = pulse
    return labels
