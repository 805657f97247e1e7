"""However a burst is stored, a search finds it at the same DM and time."""

import os
import struct
import subprocess
import sys

import numpy as np
import pytest
from pytest import approx

import unsweep
from unsweep.physics import dispersion_delay_s

FREQS_MHZ = 1500 - 4.0 * np.arange(64)
NSAMPLES, TIME_S, DM = 4096, 3.0, 300


def stored_burst(nbits, npols):
    times_s = (np.arange(NSAMPLES)[:, None] + 0.5) * 1e-3
    arrivals_s = TIME_S + dispersion_delay_s(DM, FREQS_MHZ, 1500)
    pulse = 1.5 * np.exp(-0.5 * ((times_s - arrivals_s) / 0.003) ** 2)
    power = np.random.default_rng(0).standard_normal((NSAMPLES, npols, 64)) + pulse[:, None]
    if nbits == 32:
        return power + 10
    levels = 2 ** min(nbits, 14)
    return np.clip(np.floor(power * max(1, levels / 10) + levels / 2), 0, levels - 1)


def assert_found(files, **options):
    rows = unsweep.search(files, searches="pulse", dm_max=400, threads=1, **options).candidates
    assert rows.dm[0] == approx(DM, abs=3)
    assert rows.time_s[0] == approx(TIME_S, abs=0.002)
    assert (rows.score >= 0.8).sum() == 1
    return rows


@pytest.mark.parametrize("nbits", [1, 2, 4, 8, 16, 32])
@pytest.mark.parametrize("npols", [1, 2, 4])
@pytest.mark.parametrize("step", [1, -1], ids=["falling", "rising"])
def test_every_form(tmp_path, make_fil, make_fits, nbits, npols, step):
    samples, freqs_mhz = stored_burst(nbits, npols)[:, :, ::step], FREQS_MHZ[::step]
    band = {"fch1": freqs_mhz[0], "foff": -4.0 * step}
    assert_found(make_fil(tmp_path / "a.fil", samples, nbits=nbits, **band))
    rows, columns = samples.reshape(8, -1, npols, 64), {"DAT_FREQ": freqs_mhz}
    assert_found(make_fits(tmp_path / "a.fits", rows, columns=columns, NBITS=nbits))


def test_files_with_a_gap_and_a_cut(tmp_path, make_fil, caplog):
    samples = stored_burst(8, 1)
    early = make_fil(tmp_path / "b.fil", samples[:1000], foff=-4.0)
    late = make_fil(tmp_path / "a.fil", samples[1700:], foff=-4.0, tstart=60000 + 1.7 / 86400)
    late.write_bytes(late.read_bytes()[:-10])
    assert_found([late, early], join=True)
    assert len(caplog.records) == 2


def test_psrfits_with_missing_rows_and_a_cut(tmp_path, make_fits, caplog):
    kept = np.array([0, 1, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15])
    columns = {"DAT_FREQ": FREQS_MHZ, "OFFS_SUB": (kept[:, None] + 0.5) * 0.256}
    rows = stored_burst(8, 1).reshape(16, -1, 1, 64)[kept]
    path = make_fits(tmp_path / "a.fits", rows, columns=columns)
    path.write_bytes(path.read_bytes()[:-5000])
    assert_found(path)
    assert "0.512 s are missing" in caplog.text
    assert "13 of its 14 rows" in caplog.text


def test_wholly_masked_intervals_make_no_candidate(tmp_path, make_fil):
    samples = stored_burst(8, 1)
    samples[1024:1536] = 255
    path = make_fil(tmp_path / "a.fil", samples, foff=-4.0)
    words = [64, 8, 512, 0, 1, 2, 0, 0, 0, 0, 64, 0, 0, 0]  # interval 2 by name, and 4 by count
    mask = struct.pack("<6d14i", 10, 4, 60000, 0.512, FREQS_MHZ[-1], 4, *words)
    (tmp_path / "a.mask").write_bytes(mask)
    for clean in (True, False):
        assert_found(path, mask=tmp_path / "a.mask", clean=clean)


def test_an_unknown_telescope_is_searched_and_a_site_adds_the_barycentre(tmp_path, make_fil):
    place = {"telescope_id": 99, "src_raj": 120000.0, "src_dej": -1214.966}
    path = make_fil(tmp_path / "a.fil", stored_burst(8, 1), foff=-4.0, **place)
    assert assert_found(path).mjd_bary.isna().all()
    assert assert_found(path, site="Parkes").mjd_bary[0] == approx(60000, abs=0.007)


def test_a_search_needs_no_display_network_or_home(tmp_path, make_fits):
    primary = {"TELESCOP": "ARECIBO 305m", "RA": "12:00:00", "DEC": "10:00:00"}
    rows = stored_burst(8, 1).reshape(8, -1, 1, 64)
    make_fits(tmp_path / "a.fits", rows, primary, {"DAT_FREQ": FREQS_MHZ})
    script = (
        "import sys, unsweep\n"
        "calls = []\n"
        "sys.addaudithook(lambda name, _: calls.append(name))\n"
        "run = unsweep.search('a.fits', 'out', searches='pulse', dm_max=400)\n"
        "unsweep.plot_candidate(run.candidate(1), 'a.png')\n"
        "assert run.candidate(1).mjd_bary\n"
        "assert not {'socket.connect', 'socket.getaddrinfo'} & set(calls)\n"
    )
    bare = {k: v for k, v in os.environ.items() if not k.startswith(("DISPLAY", "XDG", "MPL"))}
    bare["HOME"] = str(tmp_path / "a.fits" / "home")  # Not even root can write under a file.
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=bare, check=True)
    assert (tmp_path / "a.png").exists()
