import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from unsweep import formats, sky
from unsweep.candidates import Candidate
from unsweep.errors import InputError
from unsweep.formats.presto import write_series
from unsweep.formats.sigproc import write_filterbank
from unsweep.observation import Header
from unsweep.physics import dispersion_delay_s, spin_phase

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


@pytest.mark.parametrize("layout", [{"band_rises": True}, {"npols": 2}])
def test_a_filterbank_that_presto_misreads_is_folded_as_a_series(layout):
    first, second = sky.prepfold_command(PULSAR, replace(HEADER, **layout), "a $b.fil").split("&&")
    assert shlex.split(first) == ["unsweep", "dedisperse", "a $b.fil", "--dm", "30", "-o", "series"]
    assert shlex.split(second)[-1] == "series/a $b_DM30.00.dat"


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


@pytest.mark.skipif(shutil.which("prepfold") is None, reason="PRESTO is not on PATH")
@pytest.mark.parametrize("accel", [2000, -2000])
@pytest.mark.parametrize("name", ["a.fil", "a.dat", "a.tim", "rising.fil"])
def test_prepfold_itself_recovers_an_accelerated_pulsar(tmp_path, name, accel):
    freqs_mhz = 1500.0 - 4 * np.arange(6 if name.endswith(".fil") else 1)
    header = replace(
        HEADER, freqs_mhz=freqs_mhz, channel_width_mhz=4, tsamp_s=64e-6, nsamples=1 << 20
    )
    header = header if name.endswith(".fil") else replace(header, series_dm=PULSAR.dm)
    times_s = np.arange(header.nsamples)[:, None] * header.tsamp_s
    times_s = times_s - dispersion_delay_s(PULSAR.dm, freqs_mhz, header.top_mhz)
    on = spin_phase(times_s, PULSAR.period_s, accel, header.duration_s) % 1 < 0.15
    noise = np.random.default_rng(0).standard_normal(on.shape, np.float32)
    samples = 100 + noise + on * 30 / np.sqrt(0.85 * on.sum())  # S/N 30
    path = tmp_path / name
    if name == "a.dat":
        write_series(path, header, samples)
    elif name == "rising.fil":
        rising = replace(header, freqs_mhz=freqs_mhz[::-1], channel_width_mhz=-4)
        write_filterbank(path, rising, [samples[:, ::-1]])
    else:
        write_filterbank(path, header, [samples])

    command = sky.prepfold_command(
        replace(PULSAR, accel_m_s2=accel), formats.open(path).header, name
    )
    command = command.replace("unsweep", f"{shlex.quote(sys.executable)} -m unsweep")
    subprocess.run(command, shell=True, cwd=tmp_path, check=True, capture_output=True)
    profile = np.loadtxt(next(tmp_path.glob("*.bestprof")))[:, 1]
    width = round(0.15 * len(profile))
    excess = max(np.roll(profile - profile.mean(), -at)[:width].sum() for at in range(len(profile)))
    summary = next(tmp_path.glob("*.bestprof")).read_text()
    noise_per_bin = float(re.search(r"Profile StdDev += +(\S+)", summary)[1])
    assert excess / (noise_per_bin * np.sqrt(0.85 * width)) > 24
