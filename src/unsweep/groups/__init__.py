"""From single-pulse events to pulses, and from pulses to sources."""

from unsweep.groups.description import DM_TIME_NAMES
from unsweep.groups.guessing import guess_sweep_s_per_dm, guess_width_s
from unsweep.groups.lists import EventList
from unsweep.groups.pulses import cluster_events, find_pulses
from unsweep.groups.sources import as_events, link_bursts
from unsweep.groups.spacing import common_period

__all__ = [
    "DM_TIME_NAMES",
    "EventList",
    "as_events",
    "cluster_events",
    "common_period",
    "find_pulses",
    "guess_sweep_s_per_dm",
    "guess_width_s",
    "link_bursts",
]
