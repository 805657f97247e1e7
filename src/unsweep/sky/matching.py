"""Which known source, if any, a candidate is.

A wrong name can bury a discovery, so a match that could well be chance is not made.
"""

import math

import erfa
import numpy as np

from unsweep.candidates import Candidate
from unsweep.formats.masks import MAX_DOPPLER
from unsweep.formats.telescopes import DISH_DIAMETERS_M, find_telescope
from unsweep.observation import Header
from unsweep.physics import dispersion_delay_s
from unsweep.sky.catalogue import Catalogue

_REACH_DEG = 1.0  # at 1400 MHz and above: the first side lobes of a 64 m dish, generously
_OFFSET_BEAM_DEG = 0.2  # headers may give the centre of a multibeam receiver for every beam
_MAX_CHANCE = 0.03
_LOG_PERIOD_SPAN = 3.0  # most catalogued periods lie within this many e-folds
_GLITCHES = 2e-5
_UNKNOWN_SPIN_DOWN = 1e-4
# A candidate's period over the source's, simplest first.
_RATIOS = sorted(
    (
        (a, b)
        for a in range(1, 33)
        for b in range(1, 33)
        if math.gcd(a, b) == 1 and (min(a, b) == 1 or max(a, b) <= 8)
    ),
    key=math.prod,
)
_LOG_RATIOS = np.log([a / b for a, b in _RATIOS])


def reaches_deg(header: Header) -> tuple[float, float]:
    """How far away a source can be seen through side lobes, and through the inner beam."""
    stretch = float(np.clip(1400 / (header.centre_mhz or 1400), 1, 10))
    telescope = find_telescope(header.telescope)
    diameter_m = DISH_DIAMETERS_M.get(telescope.name if telescope else "", 64)
    return _REACH_DEG * stretch, max(_OFFSET_BEAM_DEG, _REACH_DEG * stretch * 32 / diameter_m)


class Matcher:
    """The catalogue as seen from one beam."""

    def __init__(self, catalogue: Catalogue, header: Header | None) -> None:
        self._catalogue, self._header = catalogue, header
        # Distances in units of the beam's reach; NaN where either position is unknown.
        self._distance = self._inner_distance = np.full(len(catalogue), np.nan)
        if header and header.ra_deg is not None and header.dec_deg is not None:
            ra, dec = np.radians([catalogue.ra_deg, catalogue.dec_deg])
            with np.errstate(invalid="ignore"):
                apart = erfa.seps(*np.radians([header.ra_deg, header.dec_deg]), ra, dec)
            apart_deg = np.where(np.isnan(ra + dec), np.nan, np.degrees(apart))
            error_deg = 2 * catalogue.position_err_deg.clip(0, 1)
            self._distance, self._inner_distance = (
                apart_deg / (reach_deg + error_deg) for reach_deg in reaches_deg(header)
            )

        days = header.mjd() - catalogue.epoch_mjd if header and header.start_mjd_day else np.nan
        slowing_s = catalogue.period_derivative * days * 86400
        self._period_s = catalogue.period_s + np.nan_to_num(slowing_s)
        # The Earth's motion is always allowed for, as headers often have a wrong site or date.
        self._period_slack = (
            MAX_DOPPLER
            + _GLITCHES
            + 1.1 * catalogue.orbit_speed
            + 3 * catalogue.period_err_s / catalogue.period_s
            + np.nan_to_num(0.1 * abs(slowing_s) / catalogue.period_s, nan=_UNKNOWN_SPIN_DOWN)
        )

    def name(self, candidate: Candidate) -> str:
        """The source's name, with the ratio of the periods unless that is 1; or ""."""
        catalogue = self._catalogue
        dm_miss = abs(catalogue.dm - candidate.dm) / (
            self._dm_slack(candidate) + 3 * catalogue.dm_err
        )
        placed = self._distance <= 1
        for pool, in_beam in (
            (placed & ~(dm_miss > 1), True),
            (np.isnan(self._distance) & (dm_miss <= 1), False),
        ):
            if candidate.period_s and (
                name := self._by_period(candidate, np.flatnonzero(pool), in_beam)
            ):
                return name

        # Without a period to agree on, only the inner beam will do.
        pool = (self._inner_distance <= 1) & (dm_miss <= 1) & ~self._contradicts(candidate)
        if not pool.any():
            return ""
        return catalogue.names[
            np.where(pool, np.hypot(self._inner_distance, dm_miss), np.inf).argmin()
        ]

    def _contradicts(self, candidate: Candidate) -> np.ndarray:
        """Sources whose period rules them out. Bursts may be any number of turns apart."""
        known = self._period_s > 0
        if candidate.kind == "periodic":
            return known
        if not candidate.period_s:
            return np.zeros_like(known)
        turns = (candidate.period_bary_s or candidate.period_s) / self._period_s
        slack = self._period_slack + self._period_error(candidate, in_beam=True)
        return abs(turns - np.rint(turns)) > turns * slack

    def _by_period(self, candidate: Candidate, pool: np.ndarray, in_beam: bool) -> str:
        pool = pool[self._period_s[pool] > 0]
        period_s = candidate.period_bary_s or candidate.period_s
        slack = (self._period_slack[pool] + self._period_error(candidate, in_beam))[:, None]
        miss = abs(np.log(period_s / self._period_s[pool])[:, None] - _LOG_RATIOS) / slack
        # How often an unrelated period would fit some source here at a ratio this simple.
        chance = 2 * slack * len(pool) * np.arange(1, len(_RATIOS) + 1) / _LOG_PERIOD_SPAN
        fits = (miss <= 1) & (chance <= _MAX_CHANCE)
        if in_beam:
            fits[:, 0] = miss[:, 0] <= 1
        if not fits.any():
            return ""
        source, ratio = divmod(
            int(np.where(fits, chance * (0.1 + miss), np.inf).argmin()), len(_RATIOS)
        )
        a, b = _RATIOS[ratio]
        name = self._catalogue.names[pool[source]]
        return name if a == b else f"{name} ({a} P)" if b == 1 else f"{name} ({a}/{b} P)"

    def _period_error(self, candidate: Candidate, in_beam: bool) -> float:
        """How far, as a fraction, the measured period may be from the true one."""
        period_s = candidate.period_s or 0.0
        timed = self._header or candidate.fold
        turns = timed.duration_s / period_s if timed and timed.duration_s else 1000
        if candidate.period_err_s is None:
            return min(0.5, (candidate.width_s or period_s) / period_s) / turns
        # Formal errors are too small for a pulse that changes shape or nulls.
        return max(3 * candidate.period_err_s / period_s, (0.1 if in_beam else 0.02) / turns)

    def _dm_slack(self, candidate: Candidate) -> float:
        header, floor = self._header, 1 + 0.02 * abs(candidate.dm)
        if candidate.dm_err:
            return max(floor, 3 * candidate.dm_err)
        width_s = candidate.width_s or 0.05 * (candidate.period_s or 0.1)
        if header is None or not 0 < header.bandwidth_mhz < header.top_mhz:
            return 5 * floor
        # The DM that would sweep the band in one pulse width.
        bottom_mhz = header.top_mhz - header.bandwidth_mhz
        return max(floor, width_s / dispersion_delay_s(1, bottom_mhz, header.top_mhz))
