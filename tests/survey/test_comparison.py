from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from unsweep.candidates import BeamResult, Candidate, MaskSummary
from unsweep.formats.masks import read_zap_list
from unsweep.formats.runs import open_run
from unsweep.simulation import make_header
from unsweep.survey import Task, run_survey

HEADER = replace(make_header(nsamples=2**21), start_mjd_day=60000, dec_deg=0.0)
SURE = {"score": 1.0, "sigma": 9.0, "snr": 12.0, "dm_err": 0.5, "width_s": 0.002}


def pulsar(period_s=0.25, dm=40.0, **changes):
    return Candidate(kind="periodic", period_s=period_s, dm=dm, **SURE | changes)


def burst(time_s=5.0, dm=300.0, **changes):
    return Candidate(kind="burst", time_s=time_s, dm=dm, npulses=1, **SURE | changes)


def beam(ra_deg, *candidates, day=60000, **more):
    header = replace(HEADER, ra_deg=ra_deg, start_mjd_day=day)
    return BeamResult(name="", paths=(), header=header, candidates=[*candidates], **more)


def compared(beams, output=None):
    tasks = [Task(name=f"{i:05}", source=b, identity=str(i)) for i, b in enumerate(beams)]
    run = run_survey(lambda task: [replace(task.source, name=task.name)], tasks, output, {})
    return run, [c for result in run.beams for c in result.candidates]


def test_a_period_across_the_sky_is_demoted_and_listed_as_a_birdie(tmp_path):
    beams = [beam(20.0 * i, pulsar(0.25 + 1e-5 * i, dm=10.0 + 7 * i)) for i in range(5)]
    run, rows = compared([*beams, beam(200.0, pulsar(0.3, sigma=5.0))], tmp_path)
    assert all(c.score < 0.1 and "frequency in 5 beams" in c.notes for c in rows[:5])
    assert run.candidate(1).period_s == 0.3
    assert open_run(tmp_path).candidate(2).notes == rows[0].notes
    ((centre_hz, width_hz),) = read_zap_list(tmp_path / "birdies.zaplist")
    assert centre_hz == approx(4, abs=width_hz / 2)
    assert width_hz < 0.01


def test_a_pulsar_that_only_shares_the_frequency_is_spared():
    beams = [beam(20.0 * i, pulsar(dm=2.0)) for i in range(6)]
    _, rows = compared([*beams, beam(200.0, pulsar(dm=150.0))])
    assert [c.score == 1 for c in rows] == [False] * 6 + [True]


@pytest.mark.parametrize("together", [True, False])
def test_a_burst_across_the_sky_is_demoted_only_if_simultaneous(together):
    _, rows = compared([beam(3.0 * i, burst(), day=60000 + i * (not together)) for i in range(4)])
    assert all((c.score < 0.1) == together == ("same time" in c.notes) for c in rows)


@pytest.mark.parametrize("source", [pulsar, burst])
def test_neighbouring_beams_see_one_source(source):
    beams = [beam(10 + 0.2 * i, source(snr=10.0 + i)) for i in range(4)]
    _, rows = compared([*beams, beam(10.1, source(dm=90.0)), beam(50.0, source(1.7))])
    assert [(c.source_id, c.nbeams) for c in rows] == [("00003#1", 4)] * 4 + [("", None)] * 2
    assert all(c.score == 1 for c in rows)


def test_a_bright_source_in_side_lobes_is_no_interference():
    beams = [beam(10 + 0.8 * i, pulsar(snr=15.0 if i else 500.0)) for i in range(4)]
    assert all(c.score == 1 for c in compared(beams)[1])


def test_beams_of_unknown_position_are_left_alone():
    _, rows = compared([beam(None, pulsar()) for _ in range(5)])
    assert all(c.score == 1 and not c.nbeams for c in rows)


def test_chance_agreement_among_many_pulsars_is_no_interference():
    random = np.random.default_rng(0)
    periods_s = random.lognormal(-0.5, 0.6, 2000)
    beams = [beam(i * 0.17, pulsar(p, random.uniform(10, 500))) for i, p in enumerate(periods_s)]
    assert sum(c.score < 1 for c in compared(beams)[1]) <= 4


def test_birdies_that_cleaning_removed_are_listed_too():
    empty = np.zeros((1, 1))
    mask = MaskSummary(
        bandpass=empty, masked=empty, spike_times_s=empty, birdies_hz=np.array([[77.0, 0.01]])
    )
    run, _ = compared([beam(30.0 * i, mask=mask) for i in range(3)])
    assert [centre for centre, _ in run.birdies_hz] == approx([77])


def test_only_the_faintest_rows_of_a_large_survey_are_left_out(tmp_path, monkeypatch):
    monkeypatch.setattr("unsweep.survey.comparison.MOST_FAINT_ROWS", 2)
    rows = [[pulsar(0.1 + i), pulsar(0.2 + i, score=i * 1e-4, sigma=0.0)] for i in range(5)]
    compared([beam(30.0 * i, *pair) for i, pair in enumerate(rows)], tmp_path)
    run = open_run(tmp_path)
    assert list(run.candidates.score) == approx([1] * 5 + [4e-4, 3e-4])
    assert len(run.beams[0].candidates) == 2
