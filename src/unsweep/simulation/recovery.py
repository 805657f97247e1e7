"""Telling whether a search found what was put in."""

from collections.abc import Sequence

import numpy as np

from unsweep.observation import Header
from unsweep.simulation.sources import Burst, Rrat, Source

_SMALL_HARMONICS = (1, 2, 1 / 2, 3, 1 / 3, 4, 1 / 4, 3 / 2, 2 / 3)


def rank_of(
    source: Source, candidates: Sequence, header: Header, *, harmonics: bool = False
) -> int | None:
    """The place, from 1, of the first candidate that is this source.

    Its DM must be right to two pulse widths of sweep, and a pulsar's period to half a turn of
    drift, or with `harmonics` a simple ratio of it. A burst must be the row's own pulse.
    """
    width_s = header.observed_width_s(source.dm, source.width_s)
    for place, found in enumerate(candidates, 1):
        sweep_error_s = (found.dm - source.dm) * header.sweep_s_per_dm
        if abs(sweep_error_s) > 2 * width_s:
            continue
        if isinstance(source, Burst):
            if found.kind == "burst" and (
                abs(found.time_s + sweep_error_s / 2 - source.time_s) < 2 * width_s
            ):
                return place
        elif isinstance(source, Rrat) and found.kind == "burst":
            return place
        elif found.period_s:
            ratios = np.array(_SMALL_HARMONICS if harmonics else (1,))
            drifts = header.duration_s * (1 / (found.period_s * ratios) - 1 / source.period_s)
            if np.abs(drifts).min() < 0.5:
                return place
    return None
