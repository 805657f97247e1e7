"""Labelling candidates by what was put into the data."""

from collections.abc import Sequence

from unsweep.candidates import Candidate
from unsweep.observation import Header
from unsweep.simulation import Rrat, Source
from unsweep.simulation.recovery import rank_of


def label_of(candidate: Candidate, sources: Sequence[Source], header: Header) -> bool | None:
    """Whether the candidate is one of the sources; None if it may be made by one.

    Noise can share an RRAT's DM, so a burst counts only if `sources` has its pulse as a Burst.
    """
    timed = [s for s in sources if candidate.kind != "burst" or not isinstance(s, Rrat)]
    if any(rank_of(source, [candidate], header) for source in timed):
        return True
    if any(rank_of(source, [candidate], header, harmonics=True) for source in sources):
        return None
    sweep, width_s = header.sweep_s_per_dm, candidate.width_s or 0.0
    if not sweep:
        return None if candidate.kind == "burst" else False
    near = any(abs(candidate.dm - s.dm) * sweep < 3 * max(s.width_s, width_s) for s in sources)
    return None if near and candidate.dm * sweep > 2 * width_s else False
