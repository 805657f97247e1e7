import shlex
from dataclasses import replace

import numpy as np
import pytest

from unsweep import sky
from unsweep.candidates import Candidate
from unsweep.errors import InputError
from unsweep.observation import Header
from unsweep.physics import spin_phase

HEADER = Header(
    name="a $b.fil",
    freqs_mhz=1500.0 - np.arange(336),
    channel_width_mhz=1,
    tsamp_s=1e-4,
    nsamples=2_680_000,
    start_mjd_day=60000,
    telescope="Parkes",
    ra_deg=180.0,
    dec_deg=-0.5,
)
PULSAR = Candidate(kind="periodic", snr=14, dm=30, period_s=4.6e-3, accel_m_s2=400)


@pytest.mark.parametrize("accel", [400, -400, None])
def test_prepfold_keeps_our_phase(accel):
    command = sky.prepfold_command(
        replace(PULSAR, accel_m_s2=accel), HEADER, ["a $b.fil", "-c.fil"]
    )
    words = shlex.split(command)
    f, fd, nsub = (float(words[words.index(option) + 1]) for option in ("-f", "-fd", "-nsub"))
    times_s = np.linspace(0, HEADER.duration_s, 9)
    ours = spin_phase(times_s, PULSAR.period_s, accel or 0, HEADER.duration_s)
    assert np.ptp(f * times_s + fd * times_s**2 / 2 - ours) < 1e-6
    assert "-topo" in words
    assert HEADER.nchans % nsub == 0
    assert words[-2:] == ["a $b.fil", "./-c.fil"]


def test_par_file_is_barycentric_at_mid_observation():
    (dated,) = sky.annotate([PULSAR], HEADER)
    par = dict(line.split()[:2] for line in sky.par_file(PULSAR, HEADER).splitlines())
    assert (par["PSRJ"], par["DECJ"], par["DM"]) == ("J1200-0030", "-00:30:00.0000", "30")
    assert 1 / float(par["F0"]) == pytest.approx(dated.period_bary_s, rel=1e-13)
    assert float(par["F1"]) == pytest.approx(-2.9006e-4, rel=1e-3)
    assert float(par["PEPOCH"]) == pytest.approx(dated.mjd_bary, abs=1e-9)


def test_par_file_says_when_it_is_topocentric():
    assert "topocentric" in sky.par_file(PULSAR, replace(HEADER, telescope=""))
    with pytest.raises(InputError, match="no period"):
        sky.par_file(Candidate(kind="burst", snr=9, dm=5), HEADER)
