import re
from dataclasses import replace

import numpy as np
import pytest

from unsweep import sky
from unsweep.candidates import Candidate
from unsweep.errors import InputError
from unsweep.observation import Header

TERZAN_5 = Header(
    name="a.dat",
    freqs_mhz=np.array([2000.0]),
    channel_width_mhz=0,
    tsamp_s=8.192e-5,
    nsamples=10506240,
    start_mjd_day=54721,
    start_mjd_s=0.852893518517 * 86400,
    telescope="GBT",
    ra_deg=267.0202,
    dec_deg=-24.7795,
)
PULSAR = Candidate(kind="periodic", snr=10, dm=0, period_s=0.5)
BURST = Candidate(kind="burst", snr=10, dm=0, time_s=0.0)


def test_epoch_and_period_agree_with_prepfolds_two_folds_of_one_pulsar(data):
    def value(frame, key):
        (path,) = data.glob(f"pfd-presto/Ter5*_{frame}_*.bestprof")
        return float(re.search(rf"# {key}_{frame}.*= +(\S+)", path.read_text())[1])

    # Both folds give their values at the start. The band's top is from the .pfd files.
    header = replace(TERZAN_5, freqs_mhz=np.array([2393.5546875]))
    candidate = replace(BURST, dm=238.3, period_s=value("topo", "P") / 1e3)
    (found,) = sky.annotate([candidate], header)
    assert (found.mjd_bary - value("bary", "Epoch")) * 86400 == pytest.approx(0, abs=5e-5)
    # The shift is 8e-7 s, and the folds of this binary differ by 1e-8 s in their own right.
    assert found.period_bary_s == pytest.approx(value("bary", "P") / 1e3, abs=2e-8)
    (found,) = sky.annotate([PULSAR], header)
    assert PULSAR.period_s / found.period_bary_s - 1 == pytest.approx(9.7316e-5, abs=1e-8)


@pytest.mark.parametrize("day", [50000, 54721, 59000])
def test_time_and_period_agree_with_astropy(day):
    from astropy import units
    from astropy.coordinates import EarthLocation, SkyCoord
    from astropy.time import Time
    from astropy.utils import iers

    header = replace(TERZAN_5, start_mjd_day=day, nsamples=0)
    burst, pulsar = sky.annotate([BURST, PULSAR], header)
    site = EarthLocation.from_geocentric(*sky.check_site("GBT"), units.m)
    source = SkyCoord(header.ra_deg, header.dec_deg, unit="deg")
    with (
        iers.conf.set_temp("auto_download", False),
        iers.earth_orientation_table.set(iers.IERS_B.open()),
    ):
        time = Time(
            day, (header.start_mjd_s + np.array([0, -5, 5])) / 86400, format="mjd", location=site
        )
        arrival = time.tdb + time.light_travel_time(source)
    assert abs(burst.mjd_bary - arrival[0].mjd) * 86400 < 5e-6
    assert pulsar.period_bary_s / 0.5 == pytest.approx((arrival[2] - arrival[1]).sec / 10, abs=1e-9)


def test_epochs_and_dispersion():
    near, far, pulsar = sky.annotate([BURST, replace(BURST, dm=500), PULSAR], TERZAN_5)
    assert (near.mjd, far.mjd) == (TERZAN_5.mjd(), TERZAN_5.mjd())
    assert (near.mjd_bary - far.mjd_bary) * 86400 == pytest.approx(0.518672, abs=1e-5)
    assert pulsar.mjd == TERZAN_5.mjd(TERZAN_5.duration_s / 2)


def test_an_unknown_telescope_needs_a_site():
    header = replace(TERZAN_5, telescope="")
    (found,) = sky.annotate([PULSAR], header)
    assert (found.period_bary_s, found.mjd_bary) == (None, None)
    assert found.mjd is not None
    expected = sky.annotate([PULSAR], TERZAN_5)[0].period_bary_s
    for site in ("green bank", "882589.3, -4924872.4, 3943729.4"):
        assert sky.annotate([PULSAR], header, site=site)[0].period_bary_s == expected


def test_barycentric_data_are_not_moved_again():
    (found,) = sky.annotate(
        [replace(PULSAR, dm=9)], replace(TERZAN_5, barycentric=True, nsamples=0)
    )
    assert (found.period_bary_s, found.mjd_bary, found.mjd) == (0.5, TERZAN_5.mjd(), None)


@pytest.mark.filterwarnings("error")
def test_dates_beyond_every_table():
    (found,) = sky.annotate([PULSAR], replace(TERZAN_5, start_mjd_day=80000))
    assert 0 < abs(found.mjd_bary - found.mjd) * 86400 < 580


@pytest.mark.parametrize("site", ["Narnia", "1,2", "38.4,-79.8,800", "nan,0,0", ""])
def test_a_bad_site_is_refused(site):
    with pytest.raises(InputError, match="ITRF"):
        sky.check_site(site)
