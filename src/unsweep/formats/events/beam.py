"""One beam's single-pulse events, whichever tool listed them."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from unsweep.candidates import EVENT_DTYPE
from unsweep.errors import InputError
from unsweep.observation import Header

Kind = Literal["singlepulse", "bundle", "heimdall", "transientx", "spccl", "table", "parquet"]


@dataclass(frozen=True, kw_only=True)
class EventSource:
    """Files that are read together. Most hold one beam; a multi-beam list holds several."""

    name: str
    kind: Kind
    paths: tuple[str, ...]
    trial_dms: tuple[float | None, ...] = ()  # each file's DM, where its name gives one


@dataclass(frozen=True, kw_only=True, eq=False)
class EventBeam:
    """A beam's events, and what its files say about the observation.

    `header` has zeros for what they do not say: the band, the sampling or the start. A band
    whose channels are unknown is one wide channel.
    """

    name: str
    paths: tuple[str, ...]
    header: Header
    events: np.ndarray  # EVENT_DTYPE, by DM and then time; `width_s` is NaN where unknown
    dm_grid: np.ndarray | None = None  # float32, ascending: every trial searched, if known
    clustered: bool = False  # the tool kept one row a pulse, not one for each DM trial
    unreadable: tuple[str, ...] = ()  # an error for each of the beam's files that was left out

    @property
    def centre_mhz(self) -> float | None:
        return self.header.centre_mhz or None

    @property
    def bandwidth_mhz(self) -> float | None:
        return self.header.bandwidth_mhz or None

    @property
    def duration_s(self) -> float:
        """The observation's length, or failing that the last event's time."""
        return max(self.header.duration_s, float(self.events["time_s"].max(initial=0)))

    def with_band(self, centre_mhz: float | None, bandwidth_mhz: float | None) -> "EventBeam":
        """The same beam with either value, where given, in place of what its files say."""
        if centre_mhz is None and bandwidth_mhz is None:
            return self
        centre = self.centre_mhz if centre_mhz is None else centre_mhz
        width = self.bandwidth_mhz if bandwidth_mhz is None else bandwidth_mhz
        if centre is None or width is None:
            cause = "the files do not give the band, so its centre and its width are both needed"
            raise InputError(cause, self.name)
        if not 0 < width < 2 * centre < math.inf:
            raise InputError(f"no band is {width:g} MHz wide about {centre:g} MHz", self.name)
        step = width / self.header.nchans
        freqs_mhz = centre + width / 2 - step * (np.arange(self.header.nchans) + 0.5)
        return replace(
            self, header=replace(self.header, freqs_mhz=freqs_mhz, channel_width_mhz=step)
        )


def assemble(
    name: str,
    paths: tuple[str, ...],
    header: Header,
    *,
    time_s: np.ndarray,
    dm: np.ndarray,
    snr: np.ndarray,
    width_s: np.ndarray,
    trial_dms: np.ndarray | None = None,
    **more: Any,
) -> EventBeam:
    """A beam from columns. A row of S/N 0 is no event: it marks a trial that was searched."""
    events = np.empty(len(dm), EVENT_DTYPE)
    with np.errstate(over="ignore"):
        events["time_s"], events["dm"], events["snr"] = time_s, dm, snr
        events["width_s"] = np.where(width_s > 0, width_s, np.nan)
    finite = np.isfinite(time_s) & np.isfinite(events["dm"]) & np.isfinite(events["snr"])
    problems = header.problems
    if lost := int((~finite).sum()):
        problems += (f"{lost} rows without a finite time, DM and S/N were left out",)

    grid = None
    if trial_dms is not None or (snr == 0).any():
        grid = np.unique(events["dm"][finite])
    if grid is not None and trial_dms is not None:
        # File names may give more decimals than the rows, which have two.
        listed = np.searchsorted(grid, trial_dms + 0.006) > np.searchsorted(grid, trial_dms - 0.006)
        grid = np.union1d(grid, trial_dms[~listed].astype(np.float32))

    kept = np.flatnonzero(finite & (snr > 0))
    events = events.take(kept[_order(dm[kept], time_s[kept])])
    header = replace(header, name=name, problems=problems)
    return EventBeam(name=name, paths=paths, header=header, events=events, dm_grid=grid, **more)


def sampling_s(dm: np.ndarray, time_s: np.ndarray, sample: np.ndarray) -> np.ndarray:
    """Each row's sampling time, which varies with DM, from its trial's latest event; or NaN."""
    usable = np.flatnonzero((sample > 0) & (time_s > 0) & np.isfinite(dm + time_s + sample))
    if not len(usable):
        return np.full(len(dm), np.nan)
    order = usable[_order(dm[usable], sample[usable])]
    latest = order[np.append(np.diff(dm[order]) > 0, True)]
    trial = np.maximum(np.searchsorted(dm[latest], dm, "right") - 1, 0)
    return (time_s[latest] / sample[latest])[trial]


def _order(first: np.ndarray, second: np.ndarray) -> np.ndarray | slice:
    """What sorts rows by two keys. Most lists come in order."""
    rises = np.diff(first)
    if ((rises > 0) | ((rises == 0) & (np.diff(second) >= 0))).all():
        return slice(None)
    return np.argsort(first + 1j * second, kind="stable")


def source_of(path: Path, kind: Kind) -> EventSource:
    return EventSource(name=path.name, kind=kind, paths=(str(path),))
