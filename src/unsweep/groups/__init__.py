"""From single-pulse events to pulses, and from pulses to sources."""

from unsweep.groups.pulses import cluster_events, find_pulses
from unsweep.groups.sources import as_events, link_bursts
from unsweep.groups.spacing import common_period

__all__ = ["as_events", "cluster_events", "common_period", "find_pulses", "link_bursts"]
