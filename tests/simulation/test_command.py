import json
import runpy
from pathlib import Path

import numpy as np
import pytest

from unsweep import formats
from unsweep.simulation import (
    Burst,
    Component,
    Interference,
    Periodic,
    Pulsar,
    Rrat,
    injected,
    make_header,
    read_truth,
    simulate,
    simulated,
    truth_path,
)

SMALL = ("--nchans", 32, "--tsamp-us", 1000, "--duration-s", 4)


def whole(observation):
    return observation.read(0, observation.header.nsamples)


@pytest.mark.parametrize("nbits", [1, 2, 4, 8, 16, 32])
def test_files_hold_what_the_api_makes(cli, tmp_path, nbits):
    beam, copy = tmp_path / "beam.fil", tmp_path / "copy.fil"
    result = cli(
        "simulate", "-o", beam, *SMALL, "--nbits", nbits, "--seed", 3,
        "--pulsar", "0.1, 30, 20, 0.005, nulling=0.2, component=0.05:0.01:0.5",
        "--rrat", "0.5,60,12,0.004,pulses=3",
        "--burst", "dm=100,time_s=2,snr=15,width_s=0.003,band_mhz=1200:1400",
        "--interference", "typical,mains_hz=60,periodic=0.3:50:0.2:1300:1350",
    )  # fmt: skip
    assert result.stdout.split() == [str(beam), str(truth_path(beam))]
    sources = (
        Pulsar(0.1, 30, 20, 0.005, nulling=0.2, components=[Component(0.05, 0.01, 0.5)]),
        Rrat(0.5, 60, 12, 0.004, pulses=3),
        Burst(2, 100, 15, 0.003, band_mhz=(1200, 1400)),
    )
    assert read_truth(beam) == sources
    assert len(json.loads(truth_path(beam).read_text())["sources"][1]["drawn"]["times_s"]) == 3
    spoiling = Interference.typical(mains_hz=60, periodic=[Periodic(0.3, 50, 0.2, (1300, 1350))])
    made = simulated(make_header(1182, 1582, 32, 1e-3, 4000, nbits), sources, spoiling, seed=3)
    assert np.array_equal(whole(formats.open(beam)), whole(made))

    assert cli("simulate", "-o", copy, "--into", beam, "--sources", truth_path(beam)).exit_code == 0
    assert formats.open(copy).header.nbits == nbits
    assert np.array_equal(whole(formats.open(copy)), whole(injected(formats.open(beam), sources)))


def test_a_series_is_written_as_one(tmp_path):
    simulate(tmp_path / "a.tim", header=make_header(nsamples=4096, nbits=32, series_dm=12))
    simulate(tmp_path / "b.tim", [Pulsar(0.1, 12, 20, 0.01)], into=tmp_path / "a.tim")
    assert formats.open(tmp_path / "b.tim").header.series_dm == 12


def test_only_an_earlier_simulation_is_replaced(cli, tmp_path):
    beam = tmp_path / "beam.fil"
    assert [cli("simulate", "-o", beam, *SMALL).exit_code for _ in range(2)] == [0, 0]
    before = beam.read_bytes()
    result = cli("simulate", "-o", beam, "--into", beam, "--burst", "1,10,10,0.01")
    assert "another file" in result.stderr
    truth_path(beam).unlink()
    assert "not an earlier simulation" in cli("simulate", "-o", beam, *SMALL, "--seed", 1).stderr
    assert beam.read_bytes() == before


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--pulsar 0.1,30", "needs snr, width_s"),
        ("--pulsar 0.1,30,10,wide", "width_s must be a number"),
        ("--pulsar 0.1,30,10,0.01,0.2", "name=value"),
        ("--pulsar 0.1,30,10,0.01,dm=3", "given twice"),
        ("--burst 1,30,10,0.01,nulling=0.2", "no setting 'nulling'"),
        ("--burst 1,30,10,0.01,band_mhz=1300", "LOW:HIGH"),
        ("--interference mains_hz=60", "mains_hz has no effect without mains_snr"),
        ("--into real.fil --nchans 8", "--nchans has no effect"),
        ("--into real.fil", "needs a --pulsar"),
        (f"--sources {__file__}", "truth.json"),
        ("--band-mhz 1500 1200", "must rise"),
        ("--duration-s 1e12", "GiB"),
        ("--duration-s inf", "finite"),
        ("--seed -1", "negative"),
    ],
)
def test_mistakes_are_named_and_leave_nothing(cli, tmp_path, words, cause):
    result = cli("simulate", "-o", tmp_path / "beam.fil", *words.split())
    assert result.exit_code == 2
    assert cause in result.stderr
    assert not list(tmp_path.iterdir())


def test_the_benchmark_beams():
    beams = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/workloads.py"))["WORKLOADS"]
    for name, size_gib in {"l-band": 1, "low-band": 2, "long": 2, "faint": 1 / 16}.items():
        beam = beams[name](0)
        assert beam.header.nsamples * beam.header.nchans * beam.header.nbits == size_gib * 2**33
        assert len(beam.sources) == (10 if name == "faint" else 8)
    assert beams["faint"](1).sources != beams["faint"](2).sources
    assert beams["faint-empty"](1).sources == ()
