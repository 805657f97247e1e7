"""However a burst is stored, a search finds it at the same DM and time."""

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
