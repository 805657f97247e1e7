"""Planning DM trials, and summing cleaned channels along each trial's sweep."""

from unsweep.dedispersion.base import Dedisperser, Series, Trial
from unsweep.dedispersion.cube import Cube
from unsweep.dedispersion.plan import Plan, plan_at, plan_dms

__all__ = ["Cube", "Dedisperser", "Plan", "Series", "Trial", "plan_at", "plan_dms"]
