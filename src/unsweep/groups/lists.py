"""Measuring pulses from a list of events alone, where there are no data to go back to."""

from dataclasses import replace

import numpy as np

from unsweep.candidates import Measurement
from unsweep.groups.pulses import cluster_events
from unsweep.groups.shape import FURTHEST, LEVEL, in_sweep, kept_share, shape_of, undispersed
from unsweep.significance import SearchSpace
from unsweep.statistics import log_false_alarms

# A signal in 1/n of the band lasts over n times the DMs. Beyond this it is confined.
_WIDEST_EXTENT = 5.0
_RIDGE_EXTENT = 2.0
# Lists take the noise to be white, which it is less and less as filters widen. Its level is
# trusted as if it had been measured over this time.
_WHITE_FOR_S = 1.0
# A stray is an event at least this many widths of smearing away, with this share of the S/N.
_STRAY_OFFSET, _STRAY_SHARE = 5.0, 0.5
_MODEL_MARGIN = 1.4
_LEAST_OF_GUESS = 0.05


class EventList:
    """A beam's events in order of time, clustered into pulses.

    `complete` says that the band is known and every DM trial's events are listed, so that a
    pulse's shape in DM means something. If the widths are `guessed`, that shape corrects them.
    """

    def __init__(
        self, events: np.ndarray, space: SearchSpace, complete: bool, guessed: bool = False
    ) -> None:
        self.events = events[np.argsort(events["time_s"], kind="stable")]
        self.labels = cluster_events(self.events, space.sweep_s_per_dm)
        self.leads = np.flatnonzero(self.labels == np.arange(len(events)))
        self.pulses = self.events[self.leads]
        self._space = space
        self._spike_snr = np.sort(undispersed(self.pulses, space.sweep_s_per_dm)["snr"])
        self._times_s = np.ascontiguousarray(self.events["time_s"])
        self._by_label = np.argsort(self.labels, kind="stable")
        self._sorted_labels = self.labels[self._by_label]
        self._dms = np.unique(events["dm"])
        self._threshold = float(events["snr"].min(initial=np.inf))
        self._complete = complete and len(self._dms) > 2
        self._guessed = guessed

    def events_of(self, pulses: np.ndarray) -> np.ndarray:
        """The events that some of `self.pulses` account for."""
        firsts = np.searchsorted(self._times_s, pulses["time_s"])
        stops = np.searchsorted(self._times_s, pulses["time_s"], "right")
        return np.concatenate(
            [
                self._members(first + int((self.events["dm"][first:stop] == dm).argmax()))
                for dm, first, stop in zip(pulses["dm"], firsts, stops, strict=True)
            ]
        )

    def _members(self, index: int) -> np.ndarray:
        first, stop = np.searchsorted(self._sorted_labels, [index, index + 1])
        return self.events[self._by_label[first:stop]]

    def measure(self, index: int) -> Measurement:
        """What the list says of a pulse at `self.events[index]`."""
        time_s, dm, snr, width_s = self.events[index].tolist()
        sweep = self._space.sweep_s_per_dm
        offset = dm * sweep / width_s
        pulse = Measurement(
            snr=snr,
            dm=dm,
            width_s=width_s,
            time_s=time_s,
            undispersed_snr=snr * float(kept_share(offset, np.hypot(1, offset / 2))),
            noise_dof=_WHITE_FOR_S / width_s,
        )
        if not self._complete:
            return pulse

        reach_s = (FURTHEST + 2) * width_s
        near = slice(*np.searchsorted(self._times_s, [time_s - reach_s, time_s + reach_s]))
        owners = self.labels[near]
        # The source's other pulses have wings of their own.
        apart = np.abs(self.events["dm"][owners] - dm) * sweep > 2 * width_s
        around = self.events[near][apart | (owners == self.labels[index])]
        place = int(np.searchsorted(self._dms, self.events["dm"][index]))
        step = float(np.diff(self._dms[max(place - 2, 0) : place + 3]).min())
        shape = shape_of(pulse, around, sweep, step, self._threshold)
        extent = shape["dm_extent_ratio"]
        if self._guessed:
            return replace(pulse, width_s=width_s * max(extent, _LEAST_OF_GUESS))

        seen = np.concatenate([around[in_sweep(pulse, around, sweep)], self._members(index)])
        low = seen[seen["dm"] * sweep < width_s]
        at_zero = low["snr"] * kept_share(0, low["width_s"] / width_s)
        undispersed_snr = float(at_zero.max(initial=pulse.undispersed_snr))
        if extent > _RIDGE_EXTENT and undispersed_snr > LEVEL * snr:
            undispersed_snr = snr  # Only noise lifts one part of a ridge above its end at DM 0.
        return replace(
            pulse,
            undispersed_snr=undispersed_snr,
            band_share=min(1.0, _WIDEST_EXTENT / max(extent, 1.0)),
            log_strays=self._log_strays(pulse, self._members(index), max(extent, 1.0)),
            shape=shape,
        )

    def _log_strays(self, pulse: Measurement, members: np.ndarray, extent: float) -> float:
        """The chance that noise lifts the pulse's far wings as high as they are seen."""
        smears_s = np.abs(members["dm"] - pulse.dm) * self._space.sweep_s_per_dm
        far = smears_s > _STRAY_OFFSET * pulse.width_s
        far &= members["snr"] > _STRAY_SHARE * pulse.snr
        smears_s, snr, widths_s = smears_s[far], members["snr"][far], members["width_s"][far]
        wings = pulse.snr * kept_share(smears_s / pulse.width_s / extent, widths_s / pulse.width_s)
        cells = (max(smears_s.max(initial=0), FURTHEST * pulse.width_s) / widths_s).astype(float)
        excess = (snr - _MODEL_MARGIN * wings).astype(float)
        # The tail of an undispersed spike may also cross the sweep by chance.
        spikes = len(self._spike_snr) - np.searchsorted(self._spike_snr, snr)
        crossing = spikes * pulse.dm * self._space.sweep_s_per_dm / self._space.duration_s
        by_noise = log_false_alarms(excess, (cells, cells, 3.0))
        return float(np.logaddexp(by_noise, np.log(np.maximum(crossing, 1e-300))).min(initial=0.0))
