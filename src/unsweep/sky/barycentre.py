"""From the telescope's clock to the solar system's barycentre.

ERFA's built-in ephemeris needs no tables and no network. Taking UT1 as UTC and leaving out polar
motion moves the telescope by under 500 m, or 2 µs.
"""

import re

import erfa
import numpy as np

from unsweep.errors import InputError
from unsweep.formats.telescopes import TELESCOPES, find_telescope
from unsweep.observation import Header
from unsweep.physics import SPEED_OF_LIGHT_M_S

Site = tuple[float, float, float]

_EARTH_SPIN_RAD_S = np.array([0, 0, 7.292115e-5])
_EPHEMERIS_MJD = (36934, 88069)  # from the start of UTC in 1960 to 2100


def check_site(site: str) -> Site:
    """The ITRF position of `site`: a telescope's name, or "x,y,z" in metres."""
    telescope = find_telescope(site)
    if telescope and telescope.xyz_m:
        return telescope.xyz_m
    try:
        x, y, z = map(float, re.split(r"[\s,;]+", site.strip(" ()[]")))
    except ValueError:
        names = ", ".join(sorted(t.name for t in TELESCOPES if t.xyz_m))
        raise InputError(
            f"unknown site {site!r}; give ITRF x,y,z in metres, or one of {names}"
        ) from None
    if not _is_on_earth((x, y, z)):
        raise InputError(
            f"the site {site!r} is not on the Earth's surface; give ITRF x,y,z in metres"
        )
    return x, y, z


def _is_on_earth(xyz_m: Site) -> bool:
    return bool(6.34e6 < np.linalg.norm(xyz_m) < 6.40e6)


def _find_site(header: Header, site: str | None) -> Site | None:
    if site is not None:
        return check_site(site)
    if header.site_xyz_m and _is_on_earth(header.site_xyz_m):
        return header.site_xyz_m
    telescope = find_telescope(header.telescope)
    return telescope.xyz_m if telescope else None


def to_barycentre(
    header: Header, times_s: np.ndarray, site: str | None = None
) -> tuple[np.ndarray, np.ndarray] | None:
    """For times since the start: seconds to add for barycentric TDB, and P_bary / P_topo.

    None if the site, pointing or date is unknown. Dispersion is left to the caller.
    """
    xyz_m = _find_site(header, site)
    if xyz_m is None or header.ra_deg is None or header.dec_deg is None:
        return None
    if not _EPHEMERIS_MJD[0] <= header.start_mjd_day < _EPHEMERIS_MJD[1]:
        return None
    day, utc = erfa.DJM0 + header.start_mjd_day, (header.start_mjd_s + times_s) / 86400
    # The bare ufunc, as the wrapper warns of every year past its table of leap seconds.
    leap_s, _ = erfa.ufunc.dat(*erfa.jd2cal(day, header.start_mjd_s / 86400))
    tt = utc + (leap_s + erfa.TTMTAI) / 86400
    clock_s = leap_s + erfa.TTMTAI + erfa.dtdb(day, tt, 0, 0, 0, 0)

    source = erfa.s2c(np.radians(header.ra_deg), np.radians(header.dec_deg))
    source_itrf = erfa.c2t00b(day, tt, day, utc, 0, 0) @ source
    _, earth = erfa.epv00(day, tt)
    ahead_m = earth["p"] @ source * erfa.DAU + source_itrf @ xyz_m
    approach_m_s = earth["v"] @ source * erfa.DAU / 86400
    approach_m_s += source_itrf @ np.cross(_EARTH_SPIN_RAD_S, xyz_m)
    return clock_s + ahead_m / SPEED_OF_LIGHT_M_S, 1 + approach_m_s / SPEED_OF_LIGHT_M_S
