"""From guesses to measured folds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from unsweep.candidates import Measurement
from unsweep.dedispersion import Dedisperser
from unsweep.folding.accumulate import Guess, RawFold, accumulate
from unsweep.folding.refine import Refiner
from unsweep.threads import SERIAL, Workers

_NO_BIRDIES = np.empty((0, 2))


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

    With `find_fundamental`, a guess whose turns differ in twos or threes is folded again at that
    multiple of its period. One pass over the data makes as many folds as fit in `memory_bytes`.
    """

    def measure(raw: RawFold) -> tuple[Measurement, int]:
        refiner = Refiner(raw, data.header.top_mhz, birdies_hz)
        if not refine:
            return refiner.measured(), 1
        return refiner.refined(
            accel_max_m_s2
        ), refiner.turns_per_period() if find_fundamental else 1

    def fold_all(wanted: Sequence[Guess]) -> list[tuple[Measurement, int]]:
        results: list[tuple[Measurement, int]] = []
        raws: list[RawFold] = []
        for index, guess in enumerate(wanted, 1):
            raws.append(RawFold(data, guess))
            if index == len(wanted) or sum(raw.nbytes for raw in raws) > memory_bytes:
                accumulate(data, raws, workers)
                results.extend(workers.map(measure, raws))
                raws = []
        return results

    results = fold_all(guesses)
    measurements = [measurement for measurement, _ in results]
    longer = {
        index: replace(_guess_of(measurement), period_s=turns * measurement.period_s)
        for index, (measurement, turns) in enumerate(results)
        if turns > 1
    }
    for index, (measurement, _) in zip(longer, fold_all(list(longer.values())), strict=True):
        measurements[index] = measurement
    return measurements


def _guess_of(measurement: Measurement) -> Guess:
    return Guess(measurement.period_s, measurement.dm, measurement.accel_m_s2, measurement.width_s)
