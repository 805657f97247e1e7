"""Numbers that describe candidates, for classifiers: pulse groups, folds and bare profiles."""

from unsweep.features.baseline import BaselineRow, chi2_baseline
from unsweep.features.dpg import DPG_NAMES, PulseGroups, find_pulse_groups
from unsweep.features.lyon import LYON8_NAMES, PROFILE_NAMES, lyon8, moments, profile_moments
from unsweep.features.response import ResponseFit, dm_response, fit_dm_response

__all__ = [
    "DPG_NAMES",
    "LYON8_NAMES",
    "PROFILE_NAMES",
    "BaselineRow",
    "PulseGroups",
    "ResponseFit",
    "chi2_baseline",
    "dm_response",
    "find_pulse_groups",
    "fit_dm_response",
    "lyon8",
    "moments",
    "profile_moments",
]
