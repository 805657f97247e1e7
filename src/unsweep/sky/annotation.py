"""Filling in a candidate's date, barycentric values and name."""

from dataclasses import replace

import numpy as np

from unsweep.candidates import Candidate
from unsweep.observation import Header
from unsweep.physics import dispersion_delay_s
from unsweep.sky.barycentre import to_barycentre
from unsweep.sky.catalogue import Catalogue
from unsweep.sky.matching import Matcher


def annotate(
    candidates: list[Candidate],
    header: Header | None,
    *,
    catalogue: Catalogue | None = None,
    site: str | None = None,
) -> list[Candidate]:
    """Return the candidates with `mjd`, `mjd_bary`, `period_bary_s` and `known_source` filled.

    `site`, a telescope's name or ITRF "x,y,z" in metres, overrules the header's. What cannot be
    known without the site, pointing or date stays None.
    """
    if header is not None:
        candidates = _date(candidates, header, site)
    if catalogue is not None:
        matcher = Matcher(catalogue, header)
        candidates = [
            replace(c, known_source=matcher.name(c) or c.known_source) for c in candidates
        ]
    return list(candidates)


def _date(candidates: list[Candidate], header: Header, site: str | None) -> list[Candidate]:
    times_s = np.array(
        [
            c.time_s if c.kind == "burst" and c.time_s is not None else header.duration_s / 2
            for c in candidates
        ]
    )
    if header.barycentric:
        corrections = np.zeros_like(times_s), np.ones_like(times_s)
    else:
        corrections = to_barycentre(header, times_s, site)  # type: ignore[assignment]

    dated = []
    for index, candidate in enumerate(candidates):
        time_s = float(times_s[index])
        if header.start_mjd_day and not header.barycentric:
            candidate = replace(candidate, mjd=header.mjd(time_s))
        if corrections is not None:
            shift_s, stretch = (float(values[index]) for values in corrections)
            delay_s = _dispersion_s(candidate, header)
            known = header.start_mjd_day and delay_s is not None
            candidate = replace(
                candidate,
                mjd_bary=header.mjd(time_s + shift_s - (delay_s or 0)) if known else None,
                period_bary_s=candidate.period_s and candidate.period_s * stretch,
            )
        dated.append(candidate)
    return dated


def _dispersion_s(candidate: Candidate, header: Header) -> float | None:
    """How long after infinite frequency the data's times are; None if the band is unknown."""
    dm = candidate.dm if header.series_dm is None else header.series_dm
    # PRESTO's barycentring goes to infinite frequency, and SIGPROC's does not.
    if dm == 0 or (header.barycentric and not header.name.lower().endswith((".tim", ".fil"))):
        return 0.0
    return dispersion_delay_s(dm, header.top_mhz) if header.top_mhz > 0 else None
