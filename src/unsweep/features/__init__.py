"""Numbers that describe candidates, for classifiers: pulse groups, folds and bare profiles."""

from typing import TYPE_CHECKING, Any

from unsweep.features.baseline import BaselineRow, chi2_baseline
from unsweep.features.lyon import LYON8_NAMES, PROFILE_NAMES, lyon8, moments, profile_moments

if TYPE_CHECKING:
    from unsweep.features.dpg import DPG_NAMES, PulseGroups, find_pulse_groups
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


def __getattr__(name: str) -> Any:
    """The rest need Numba, which takes longer to import than a folder of folds takes to read."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from unsweep.features import dpg, response

    return getattr(dpg, name, None) or getattr(response, name)
