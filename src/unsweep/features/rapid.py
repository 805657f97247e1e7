"""RAPID (Devine et al. 2016): peaks in the curve of greatest S/N against DM, from binned slopes."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from unsweep.compiled import kernel

FALLING, FLAT, RISING = -1, 0, 1

_NEIGHBOURS = 12  # the gaps on each side that tell the local DM step
_MOST_MISSING = 200  # trials put back into one gap: enough to end any group


@dataclass(frozen=True, kw_only=True, eq=False)
class DmCurves:
    """Events summed up by DM trial; a trial without events has zeros."""

    dms: np.ndarray
    counts: np.ndarray
    max_snr: np.ndarray
    total_snr: np.ndarray


def dm_curves(events: np.ndarray, dm_grid: np.ndarray | None) -> DmCurves:
    """Each event counts at its nearest trial. Without a grid, one is inferred from the events."""
    dm, snr = np.array(events["dm"], np.float32), np.array(events["snr"], np.float32)
    if dm_grid is None or not len(dm_grid):
        dms = infer_grid(dm)
    else:
        dms = np.unique(np.asarray(dm_grid, np.float32)).astype(np.float64)
    counts, max_snr, total_snr = np.zeros((3, len(dms)))
    if len(dms):
        edges = np.concatenate([dms[:1] - 1, (dms[1:] + dms[:-1]) / 2, dms[-1:] + 1])
        _tally(dm, snr, edges, _guesses(edges), counts, max_snr, total_snr)
    return DmCurves(dms=dms, counts=counts, max_snr=max_snr, total_snr=total_snr)


def _guesses(edges: np.ndarray) -> np.ndarray:
    """The trial at evenly spaced DMs, which leaves each event only a few trials to search."""
    return np.searchsorted(edges[1:-1], np.linspace(edges[0], edges[-1], len(edges)), "right")


@kernel
def _tally(
    dm: np.ndarray,
    snr: np.ndarray,
    edges: np.ndarray,
    guesses: np.ndarray,
    counts: np.ndarray,
    max_snr: np.ndarray,
    total_snr: np.ndarray,
) -> None:
    cells = len(guesses) - 1
    cells_per_dm = cells / max(edges[-1] - edges[0], 1.0)
    for i in range(len(dm)):
        if not (abs(dm[i]) < np.inf and 0 < snr[i] < np.inf):
            continue
        cell = int(min(max((dm[i] - edges[0]) * cells_per_dm, 0.0), cells - 1.0))
        trial = guesses[max(cell - 1, 0)]  # A cell to spare on each side allows for rounding.
        span = guesses[min(cell + 2, cells)] + 1 - trial
        while span > 1:
            half = span // 2
            trial += half * (edges[trial + half] <= dm[i])
            span -= half
        counts[trial] += 1
        total_snr[trial] += snr[i]
        max_snr[trial] = max(max_snr[trial], snr[i])


def infer_grid(event_dms: np.ndarray) -> np.ndarray:
    """The DMs that have events, with the empty trials between them put back at the local step."""
    seen = np.unique(event_dms).astype(np.float64)
    seen = seen[np.isfinite(seen)]
    if len(seen) < 3:
        return seen
    gaps = np.diff(seen)
    padded = np.pad(gaps, _NEIGHBOURS, "reflect")
    least = np.min([padded[i : len(padded) - _NEIGHBOURS + i] for i in range(_NEIGHBOURS + 1)], 0)
    # The greater of the two sides is right where the step changes.
    steps = np.maximum(least[:-_NEIGHBOURS], least[_NEIGHBOURS:])
    places = np.append(0, np.cumsum(np.rint(gaps / steps).clip(1, _MOST_MISSING)))
    return np.interp(np.arange(places[-1] + 1), places, seen)


def unbroken_runs(dms: np.ndarray, bin_size: int) -> list[tuple[int, int]]:
    """Ranges of trials between holes in the grid: gaps that a whole bin would fit into."""
    gaps = np.diff(dms)
    holes: list[int] = []
    if len(gaps) > 2:
        padded = np.pad(gaps, 1, "reflect")
        holes = (np.flatnonzero(gaps > bin_size * np.maximum(padded[:-2], padded[2:])) + 1).tolist()
    return list(pairwise([0, *holes, len(dms)]))


def bin_slopes(dms: np.ndarray, max_snr: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Each bin's least-squares slope over its trials that have events; 0 if under two have."""
    used = max_snr > 0
    x = (dms - np.repeat(dms[starts], np.diff(starts, append=len(dms)))) * used
    n, sx, sy, sxx, sxy = np.add.reduceat([used, x, max_snr, x * x, x * max_snr], starts, axis=1)
    return np.divide(n * sxy - sx * sy, n * sxx - sx * sx, out=np.zeros(len(n)), where=n > 1)


def follow_trends(trends: list[int], plateau_bins: int = 1) -> list[tuple[int, int]]:
    """The first bin of each group, and the bin after its last.

    A group opens on a rise and peaks at the first fall. After that it ends at the next rise, or
    at the first of two flat bins. Before its peak, more than `plateau_bins` flat bins discard it.
    """
    groups = []
    start, peaked, flats = None, False, 0
    for here, trend in enumerate(trends):
        flats = flats + 1 if trend == FLAT else 0
        if start is None:
            start = here if trend == RISING else None
        elif trend == FALLING:
            peaked = True
        elif peaked and (trend == RISING or flats == 2):
            groups.append((start, here if trend == RISING else here - 1))
            start, peaked = here if trend == RISING else None, False
        elif not peaked and flats > plateau_bins:
            start = None
    if start is not None and peaked:
        groups.append((start, len(trends)))
    return groups
