"""The DM-time features of a source of bursts."""

import numpy as np

from unsweep.candidates import Measurement
from unsweep.groups.shape import shape_of_cutout, undispersed
from unsweep.groups.spacing import Spacing
from unsweep.significance import SearchSpace

DM_TIME_NAMES = (
    *("peak_snr", "steady_snr", "peak_width_s", "sweep_widths", "source_sigma"),
    *("source_pulses", "median_snr", "time_spread", "same_dm_pulses", "same_dm_excess"),
    *("period_share", "period_log_chance"),
    *("undispersed_ratio", "low_dm_snr", "low_dm_share"),
    *("dm_extent_ratio", "dm_symmetry", "band_share"),
    *("simultaneous_pulses", "rival_pulses", "beam_pulses_per_s"),
)
_NOTABLE = 10.0  # Pulses of which noise gives more than this many are left out of the counts.
_RIVAL_SNR, _RIVAL_WIDTHS = 0.7, 2.5


class Surroundings:
    """A beam's notable pulses, in order of time, against which each source is described."""

    def __init__(self, pulses: np.ndarray, space: SearchSpace) -> None:
        snr, widths_s = (pulses[name].astype(float) for name in ("snr", "width_s"))
        self._pulses = pulses = pulses[space.log_false_bursts(snr, widths_s) < np.log(_NOTABLE)]
        self._low = undispersed(pulses, space.sweep_s_per_dm)
        self._space = space

    def describe(
        self, lead: Measurement, own: np.ndarray, sigma: float, spacing: Spacing | None
    ) -> dict[str, float]:
        """DM_TIME_NAMES for the source with the pulses `own`, of which `lead` is the brightest."""
        pulses, space = self._pulses, self._space
        snr, sweep_s = max(lead.snr, 1.0), lead.dm * space.sweep_s_per_dm
        apart_s = np.abs(pulses["dm"] - lead.dm) * space.sweep_s_per_dm
        same_dm = apart_s <= lead.width_s
        dm_share = min(2 * lead.width_s / max(space.dm_span * space.sweep_s_per_dm, 1e-30), 1.0)
        by_chance = dm_share * np.count_nonzero(~same_dm)
        together = np.abs(pulses["time_s"] - lead.time_s) < apart_s + 3 * lead.width_s
        alike = np.abs(np.log(pulses["width_s"] / lead.width_s)) < np.log(_RIVAL_WIDTHS)
        values = {
            "peak_snr": lead.snr,
            "steady_snr": lead.steady_snr,
            "peak_width_s": lead.width_s,
            "source_sigma": sigma,
            "source_pulses": len(own),
            "median_snr": np.median(own["snr"]),
            "time_spread": np.ptp(own["time_s"]) / space.duration_s,
            "same_dm_pulses": same_dm.sum(),
            "same_dm_excess": (same_dm.sum() - by_chance) / (by_chance + 1) ** 0.5,
            "period_share": spacing.share if spacing else 0.0,
            "period_log_chance": spacing.log_chance if spacing else 0.0,
            "simultaneous_pulses": np.sum(together & ~same_dm),
            "rival_pulses": np.sum(alike & ~same_dm & (pulses["snr"] > _RIVAL_SNR * snr)),
            "beam_pulses_per_s": len(pulses) / space.duration_s,
        }
        if lead.undispersed_snr is not None:
            ends_s = own["time_s"] - lead.width_s, own["time_s"] + sweep_s + lead.width_s
            firsts, stops = np.searchsorted(self._low["time_s"], ends_s)
            brightest = own["snr"].argmax()
            values |= (lead.shape or shape_of_cutout(lead, space.sweep_s_per_dm)) | {
                "sweep_widths": sweep_s / lead.width_s,
                "undispersed_ratio": lead.undispersed_snr / snr,
                "low_dm_snr": self._low["snr"][firsts[brightest] : stops[brightest]].max(initial=0),
                "low_dm_share": np.mean(stops > firsts),
                "band_share": lead.band_share,
            }
        return {name: float(values.get(name, np.nan)) for name in DM_TIME_NAMES}
