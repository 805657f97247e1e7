"""Public observations with known answers, searched with no options."""

import re

import numpy as np
import pytest
from pytest import approx

import unsweep


def table(source, **options):
    return unsweep.search(source, **options).candidates


@pytest.mark.parametrize(("name", "snr"), [("28.fil", 14.6), ("28.fits", 14.6), ("29.fil", 18.9)])
def test_frb_180417(data, name, snr):
    best = table(data / "askap-frb180417" / name).iloc[0]
    assert (best.kind, best.score, best.beam) == ("burst", 1, name)
    assert best.dm == approx(475, abs=2)
    assert best.time_s == approx(2.03, abs=0.005)
    assert best.snr > 0.95 * snr


@pytest.mark.parametrize("suffix", ["dat", "tim"])
def test_j1807(data, suffix):
    path = data / "gbt-j1807" / f"GBT_J1807-0847.{suffix}"
    best = table(path, catalogue=data / "catalogues" / "psrcat.db").iloc[0]
    assert best.period_s == approx(0.1637, abs=5e-5)
    assert best.dm == approx(112.38, abs=0.01)
    assert "1807-0847" in best.known_source or "1804-08" in best.known_source


def test_the_tutorial_pulsar(data):
    rows = table(data / "sim-tutorial" / "tutorial.fil")
    assert rows.period_s[0] == approx(0.25, abs=1e-5)
    assert rows.dm[0] == approx(30, abs=3)
    assert (rows.score >= 0.5).sum() == 1


@pytest.mark.parametrize(("name", "period_s"), [("0", 0.22654), ("3", 0.7397), ("4", 0.29902)])
def test_lovell_fundamentals(data, name, period_s):
    path = data / "lovell-timeseries" / f"psr{name}.dat"
    tsamp_ms = float(re.search(r"Tsamp\s+(\S+)", path.with_suffix(".hdr").read_text())[1])
    series = -np.fromfile(path, np.uint8).astype(np.float32)
    best = table(unsweep.from_array(series, tsamp_ms / 1000)).iloc[0]
    assert best.period_s == approx(period_s, rel=1e-4)


@pytest.mark.parametrize(
    "name", ["1bit.fil", "2bit.fil", "4bit.fil", "4bit.sf", "8bit_1.fil", "8bit_2.fil"]
)
def test_parkes_interference_gives_at_most_one_row(data, name):
    assert (table(data / "parkes-uwl" / f"parkes_{name}").score >= 0.5).sum() <= 1
