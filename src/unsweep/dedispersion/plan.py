"""Which DMs to try, and how coarsely each can be sampled."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from unsweep.errors import InputError
from unsweep.observation import Header

MAX_TRIALS = 1_000_000
# Beyond this share of the observation, too little of any sweep lies within the data.
_LONGEST_SWEEP = 0.75
_FEWEST_SAMPLES = 64


@dataclass(frozen=True, eq=False)
class Plan:
    """Trial DMs in rising order."""

    dms: np.ndarray
    decimations: np.ndarray  # powers of two: how many of the file's samples make one
    widths_s: np.ndarray  # the narrowest that a pulse can appear at each

    def __len__(self) -> int:
        return len(self.dms)

    def segments(self) -> list[slice]:
        """The runs of trials that share one sampling."""
        edges = [0, *(np.flatnonzero(np.diff(self.decimations)) + 1).tolist(), len(self)]
        return [slice(*pair) for pair in pairwise(edges)]


def plan_dms(
    header: Header,
    dm_min: float = 0.0,
    dm_max: float = 1000.0,
    max_loss: float = 0.18,
    narrowest_s: float = 0.0,
) -> Plan:
    """Plan the fewest trials that lose at most `max_loss` of any pulse's S/N.

    That worst case is a pulse one sample (or `narrowest_s`) wide, midway between two trials.
    The plan stops short of `dm_max` where the sweep outgrows the observation.
    """
    if header.series_dm is not None:
        return plan_at(header, [header.series_dm])
    if header.sweep_s_per_dm == 0:
        return plan_at(header, [dm_min])
    reach = _LONGEST_SWEEP * header.duration_s / header.sweep_s_per_dm
    if dm_min > reach:
        raise InputError(f"is too short for DM {dm_min:g}; it reaches DM {reach:.3g}", header.name)
    dm_max = min(dm_max, reach)

    # S/N falls as the root of the width, and broadenings add in quadrature.
    allowed_growth = (1 - max_loss) ** -4 - 1
    coarsest = max(1, header.nsamples // _FEWEST_SAMPLES)
    trials: list[tuple[float, int, float]] = []
    edge = dm_min  # The DMs up to here are covered.
    while len(trials) < MAX_TRIALS:
        width_s = float(header.observed_width_s(edge, max(narrowest_s, header.tsamp_s)))
        allowed = allowed_growth * (width_s / header.tsamp_s) ** 2
        # Coarse samples blur a pulse twice, as delays are rounded to them; they may take half.
        decimation = 1 << int(np.log2(min(coarsest, np.sqrt(1 + allowed / 4))))
        left = allowed - 2 * (decimation**2 - 1)
        half_step = np.sqrt(left) * header.tsamp_s / header.sweep_s_per_dm
        dm = min(edge + half_step, dm_max) if trials else dm_min
        trials.append((dm, decimation, width_s))
        if (edge := dm + half_step) >= dm_max:
            return Plan(*map(np.array, zip(*trials, strict=True)))
    raise InputError(f"needs over {MAX_TRIALS:,} DM trials; raise --max-loss", header.name)


def plan_at(header: Header, dms: Sequence[float], decimation: int = 1) -> Plan:
    """A plan of just these DMs."""
    ordered = np.unique(np.asarray(dms, float))
    widths_s = header.observed_width_s(ordered, header.tsamp_s)
    return Plan(ordered, np.full(len(ordered), decimation), widths_s)
