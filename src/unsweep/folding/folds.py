"""From guesses to measured folds."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from unsweep.candidates import Measurement
from unsweep.dedispersion import Dedisperser
from unsweep.folding.accumulate import Guess, RawFold, accumulate
from unsweep.folding.refine import Refiner
from unsweep.threads import SERIAL, Workers

Result = TypeVar("Result")

_NO_BIRDIES = np.empty((0, 2))
# From this S/N a refined fold is made again at its final values, so that they reproduce it.
_WORTH_REFOLDING = 8.0


def measure_folds(
    data: Dedisperser,
    guesses: Sequence[Guess],
    *,
    refine: bool = True,
    find_fundamental: bool = True,
    accel_max_m_s2: float = 0.0,
    birdies_hz: np.ndarray = _NO_BIRDIES,
    memory_bytes: int = 256 << 20,
    workers: Workers = SERIAL,
) -> list[Measurement]:
    """Fold at each guess, and refine its period, DM and acceleration.

    With `find_fundamental`, a guess whose turns differ in twos or threes is moved to that
    multiple of its period. One pass over the data makes as many folds as fit in `memory_bytes`.
    """

    def fold_all(wanted: Sequence[Guess], job: Callable[[Refiner], Result]) -> Iterator[Result]:
        raws: list[RawFold] = []
        for count, guess in enumerate(wanted, 1):
            raws.append(RawFold(data, guess))
            if count == len(wanted) or sum(raw.nbytes for raw in raws) > memory_bytes:
                accumulate(data, raws, workers)
                yield from workers.map(lambda raw: job(Refiner(raw, data.header, birdies_hz)), raws)
                raws = []

    def improve(refiner: Refiner) -> tuple[Measurement, int]:
        turns = refiner.turns_per_period() if find_fundamental else 1
        return refiner.refined(accel_max_m_s2), turns

    if not refine:
        return list(fold_all(guesses, Refiner.measured))
    measurements, again = [], {}
    for index, (found, turns) in enumerate(fold_all(guesses, improve)):
        measurements.append(found)
        if turns > 1 or found.snr > _WORTH_REFOLDING:
            again[index] = Guess(turns * found.period_s, found.dm, found.accel_m_s2, found.width_s)
    for index, found in zip(again, fold_all([*again.values()], Refiner.measured), strict=True):
        measurements[index] = found
    return measurements
