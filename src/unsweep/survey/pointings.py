"""Which beams look at the same place on the sky."""

from array import array
from dataclasses import replace
from functools import cache

import numpy as np

from unsweep.formats.events.headers import UNKNOWN
from unsweep.formats.runs import Digest
from unsweep.sky.matching import reaches_deg


@cache
def _reach_deg(telescope: str, centre_mhz: float) -> float:
    return reaches_deg(replace(UNKNOWN, telescope=telescope, freqs_mhz=np.array([centre_mhz])))[1]


class Pointings:
    """Distances are in reaches: how far from its centre a beam sees an ordinary source."""

    def __init__(self) -> None:
        self._values = array("d")

    def add(self, beam: Digest) -> bool:
        """Add the next beam, and say whether its position is known."""
        ra, dec = np.radians(np.array([beam.ra_deg, beam.dec_deg], float))
        reach = np.radians(_reach_deg(beam.telescope, round(beam.centre_mhz)))
        self._values.extend(
            [np.cos(dec) * np.cos(ra), np.cos(dec) * np.sin(ra), np.sin(dec), reach]
        )
        return bool(np.isfinite(ra + dec))

    def distances(self, beam: int, others: np.ndarray) -> np.ndarray:
        table = np.frombuffer(self._values).reshape(-1, 4)
        chords = np.linalg.norm(table[others, :3] - table[beam, :3], axis=1)
        return chords / np.maximum(table[others, 3], table[beam, 3])

    def count_places(self, beams: np.ndarray, most: int) -> int:
        """How many sources it would take to be seen in these beams, taken in order."""
        for count in range(most):
            if not len(beams):
                return count
            beams = beams[self.distances(beams[0], beams) > 1]
        return most
