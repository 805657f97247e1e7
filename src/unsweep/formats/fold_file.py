"""A fold as another tool left it."""

from dataclasses import dataclass

import numpy as np

from unsweep.candidates import Fold
from unsweep.observation import Header


@dataclass(frozen=True, kw_only=True, eq=False)
class FoldFile:
    """A fold, and what its file says besides.

    `fold.period_s` holds at mid-observation. It is topocentric unless `header.barycentric`.
    `header` has zeros for what the file does not say.
    """

    name: str
    path: str
    header: Header
    fold: Fold
    quoted_period_s: float  # the tool's own figure: prepfold's holds at the start
    period_bary_s: float | None = None  # at the epoch of `fold.period_s`
    snr: float | None = None  # the tool's own; prepfold stores none
    width_s: float | None = None
    bin_sigma: float | None = None  # the white noise in one bin of `fold.profile`
    # The DM curve that the published feature tables (Lyon et al. 2016) take from this format.
    survey_dm_curve: np.ndarray | None = None
