"""Finding the frequencies, or moments, at which many distant beams see something."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import special

from unsweep.survey.pointings import Pointings

# One detection. `key` is a log frequency or a time; `dm` and `snr` are NaN for a masked birdie.
SIGHTING_DTYPE = np.dtype(
    [(name, "f8") for name in ("key", "slack", "beam", "dm", "dm_slack", "snr")]
)

_FEWEST_PLACES = 3
_CHANCE = 1e-4
_SIDE_WINDOWS = np.r_[-31:-1, 2:32]
_LEAST_BACKGROUND = 0.005
_CHUNK = 1 << 14
# A source this much brighter in one place than elsewhere is there, and reaches beams this near
# through their side lobes.
_SIDE_LOBE_RATIO, _SIDE_LOBE_REACHES = 3.0, 10.0


@dataclass(frozen=True, slots=True)
class Line:
    """Interference between two keys, and the DMs at which it shows."""

    low: float
    high: float
    dm_low: float
    dm_high: float
    beams: int


def find_lines(sightings: np.ndarray, pointings: Pointings) -> Iterator[Line]:
    """The ranges of the key, in order, in which more places see something than chance allows."""
    sightings = sightings[np.argsort(sightings["key"], kind="stable")]
    crowded = sightings[_crowded(sightings["key"].copy(), sightings["slack"])]
    crowded = crowded[np.argsort(crowded["key"] - crowded["slack"], kind="stable")]
    lows = crowded["key"] - crowded["slack"]
    highs = np.maximum.accumulate(crowded["key"] + crowded["slack"])
    starts = np.flatnonzero(lows > np.append(-np.inf, highs[:-1]))
    keys = sightings["key"].copy()
    for low, high in zip(lows[starts], highs[np.roll(starts, -1) - 1], strict=True):
        members = sightings[slice(*np.searchsorted(keys, [low, high]))]
        members = members[np.argsort(-members["snr"], kind="stable")]
        beams = members["beam"].astype(int)
        if pointings.count_places(beams, _FEWEST_PLACES) < _FEWEST_PLACES:
            continue
        distances = pointings.distances(beams[0], beams)
        elsewhere = members["snr"][distances > 1].max()
        if (
            distances.max() < _SIDE_LOBE_REACHES
            and members["snr"][0] > _SIDE_LOBE_RATIO * elsewhere
        ):
            continue
        yield Line(float(low), float(high), *_dm_range(members), len(np.unique(beams)))


def _crowded(keys: np.ndarray, slacks: np.ndarray) -> np.ndarray:
    """Which keys have more company than the windows on either side lead one to expect."""

    def within(centres: np.ndarray, reach: np.ndarray) -> np.ndarray:
        return np.searchsorted(keys, centres + reach) - np.searchsorted(keys, centres - reach)

    others = within(keys, slacks) - 1
    crowded = np.zeros(len(keys), bool)
    possible = np.flatnonzero(others >= _FEWEST_PLACES - 1)
    for chunk in np.array_split(possible, len(possible) // _CHUNK + 1):
        sides = within(keys[chunk] + 2 * np.outer(_SIDE_WINDOWS, slacks[chunk]), slacks[chunk])
        # Another line close by is no part of the background.
        typical = np.sort(sides, axis=0)[len(sides) // 2]
        expected = np.minimum(sides, 2 * typical + 1).mean(axis=0) + _LEAST_BACKGROUND
        crowded[chunk] = special.pdtrc(others[chunk] - 1, expected) < _CHANCE
    return crowded


def _dm_range(members: np.ndarray) -> tuple[float, float]:
    """Wide if their DMs scatter; otherwise it spares a pulsar that only shares the frequency."""
    members = members[np.isfinite(members["dm"])]
    if len(members) < _FEWEST_PLACES:
        return np.inf, -np.inf
    dms = np.sort(members["dm"])
    quarter = len(dms) // 4
    low, high = dms[quarter], dms[-1 - quarter]
    margin = 3 * (high - low) + np.median(members["dm_slack"])
    return float(low - margin), float(high + margin)
