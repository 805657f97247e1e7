"""Searching a dedispersed series for single pulses and for periodic ones."""

from unsweep.searches.boxcars import Boxcars, find_events
from unsweep.searches.ffa import Periodogram, ffa_transform, periodogram
from unsweep.searches.periodic import PeriodicSearch, PeriodicSettings, find_peaks

__all__ = [
    "Boxcars",
    "PeriodicSearch",
    "PeriodicSettings",
    "Periodogram",
    "ffa_transform",
    "find_events",
    "find_peaks",
    "periodogram",
]
