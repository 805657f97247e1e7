"""Finding the rows of neighbouring beams that are one source."""

from collections.abc import Iterator

import numpy as np

from unsweep.candidates import LOOK_SCORE
from unsweep.formats.masks import MAX_DOPPLER
from unsweep.survey.pointings import Pointings

# One row of the table. Frequency is logarithmic, and NaN stands for what is unknown.
ROW_DTYPE = np.dtype(
    [
        (name, "f8")
        for name in (
            *("beam", "number", "score", "snr", "dm", "dm_slack", "npulses"),
            *("frequency", "frequency_slack", "time", "time_slack"),
        )
    ]
)

_NEIGHBOURS = 2.0  # reaches: a source between two beams is within reach of both
_HARMONICS = np.log([1 / 4, 1 / 3, 1 / 2, 1, 2, 3, 4])


def link_rows(rows: np.ndarray, pointings: Pointings) -> Iterator[np.ndarray]:
    """The indices of the rows of each source that several beams see, the brightest first."""
    by_dm = np.argsort(rows["dm"], kind="stable")
    rows = rows[by_dm]
    dms, beams = rows["dm"].copy(), rows["beam"].astype(int)
    free = np.ones(len(rows), bool)
    seeds = np.flatnonzero(rows["score"] >= LOOK_SCORE)
    for index in seeds[np.argsort(-rows["snr"][seeds], kind="stable")].tolist():
        if not free[index]:
            continue
        free[index], seed = False, rows[index]
        # A fainter detection's DM is less sure.
        reach = 3 * seed["dm_slack"]
        first, stop = np.searchsorted(dms, [seed["dm"] - reach, seed["dm"] + reach])
        near = first + np.flatnonzero(free[first:stop] & (beams[first:stop] != beams[index]))
        near = near[pointings.distances(beams[index], beams[near]) <= _NEIGHBOURS]
        if len(near) and len(near := near[_same_source(seed, rows[near])]):
            free[near] = False
            yield by_dm[np.append(index, near)]


def _same_source(seed: np.void, others: np.ndarray) -> np.ndarray:
    ratios = np.abs(others["frequency"][:, None] - seed["frequency"] - _HARMONICS).min(axis=1)
    same_period = (
        ratios < np.maximum(others["frequency_slack"], seed["frequency_slack"]) + 2 * MAX_DOPPLER
    )
    same_time = np.abs(others["time"] - seed["time"]) < others["time_slack"] + seed["time_slack"]
    # A source that repeats may show another pulse in the next beam.
    repeats = (others["npulses"] > 1) | (seed["npulses"] > 1)
    repeats &= np.isnan(ratios) & (others["score"] >= LOOK_SCORE)
    same_dm = np.abs(others["dm"] - seed["dm"]) <= np.hypot(others["dm_slack"], seed["dm_slack"])
    return same_dm & (same_period | same_time | repeats)
