"""The known pulsars around a beam."""

from typing import Any

import erfa
import numpy as np

from unsweep.candidates import Candidate
from unsweep.observation import Header
from unsweep.sky import Catalogue

_RADIUS_DEG, _MOST = 5.0, 8


def nearby(catalogue: Catalogue | None, header: Header | None, c: Candidate) -> dict[str, Any]:
    """The nearest, and any others as near that have the candidate's DM; or why there are none."""
    if catalogue is None:
        return {"note": "Give --catalogue to list the known pulsars near each beam."}
    if header is None or header.ra_deg is None or header.dec_deg is None:
        return {"note": "This beam's position is unknown, so no pulsars near it can be listed."}
    ra, dec = np.radians([catalogue.ra_deg, catalogue.dec_deg])
    with np.errstate(invalid="ignore"):
        apart_deg = np.degrees(erfa.seps(*np.radians([header.ra_deg, header.dec_deg]), ra, dec))
    near = np.flatnonzero((apart_deg <= _RADIUS_DEG) & np.isfinite(ra + dec))
    near = near[np.argsort(apart_deg[near])]
    if not len(near):
        return {"note": f"The catalogue has no pulsar within {_RADIUS_DEG:g}°."}
    alike = abs(catalogue.dm[near] - c.dm) <= 2 + 0.05 * abs(c.dm) + 3 * (c.dm_err or 0)
    near = near[(np.arange(len(near)) < _MOST) | (alike & (alike.cumsum() <= _MOST))]

    period_s = catalogue.period_s[near]
    with np.errstate(divide="ignore"):
        ratio = (c.period_bary_s or c.period_s or np.nan) / period_s
    numbers = np.array([apart_deg[near], catalogue.dm[near], period_s, ratio, 1 / ratio]).T
    keys = "apart_deg", "dm", "period_s", "ratio", "inverse"
    return {
        "sources": [
            {key: value for key, value in zip(keys, row, strict=True) if np.isfinite(value)}
            | {"name": catalogue.names[source]}
            for source, row in zip(near, numbers.tolist(), strict=True)
        ]
    }
