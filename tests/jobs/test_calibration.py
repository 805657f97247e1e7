import csv
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

import unsweep
from unsweep.jobs.calibration import calibrate
from unsweep.pipeline.calibration import Reversed, calibrate_beam
from unsweep.pipeline.calibration_curves import fit_completeness
from unsweep.pipeline.calibration_population import Population
from unsweep.pipeline.calibration_tracing import STAGES
from unsweep.settings import Settings
from unsweep.simulation import Burst, Interference, Periodic, Pulsar, save

SETTINGS = Settings(dm_max=200, folds=10, threads=1)
OPTIONS = ("--dm-max", 200, "--folds", 10, "--threads", 1)


def test_the_command_measures_limits_and_makes_a_model_for_search(cli, beam, tmp_path):
    path, out = tmp_path / "beam.fil", tmp_path / "out"
    save(path, beam(Pulsar(0.1234, 80, 25, 0.004), interference=Interference.typical()))
    before = path.read_bytes()
    result = cli("calibrate", path, "-o", out, "--injections", 40, *OPTIONS)
    assert result.exit_code == 0 and result.stdout.count("50% complete at S/N") == 2
    assert path.read_bytes() == before
    rows = list(csv.DictReader((out / "injections.csv").read_text().splitlines()))
    assert len(rows) == 40 and {row["lost_at"] for row in rows} <= {"", *STAGES}
    assert np.mean([not row["lost_at"] for row in rows if float(row["snr"]) > 12]) > 0.8
    assert np.mean([not row["lost_at"] for row in rows if float(row["snr"]) < 5]) < 0.3
    assert (out / "completeness.png").stat().st_size > 10_000

    best = unsweep.search(path, model=out / "ranker.json", dm_max=200, folds=10).candidate(1)
    assert (best.score, best.period_s) == approx((1, 0.1234), rel=1e-3)
    assert "--overwrite" in cli("calibrate", path, "-o", out).stderr
    assert "not a ranker" in cli("search", path, "-o", tmp_path / "run", "--model", path).stderr


def test_interference_is_learnt_as_false_and_real_sources_are_not(beam):
    real = Pulsar(0.3141, 12, 60, 0.008), Burst(5.0, 20, 60, 0.004)
    radar = Interference(periodic=(Periodic(0.0713, 40, band_mhz=(1200, 1400)),))
    faint = [[Pulsar(0.05, 100, 15, 0.002)]]
    result = calibrate_beam("", beam(*real, interference=radar), faint, SETTINGS)
    strong = [c for c in result.false if c.snr > 8]
    assert [c.period_s for c in strong] == approx([0.0713], rel=1e-3)
    assert [c.period_s for c in result.real] == approx([0.05], rel=1e-3)


def test_each_loss_is_put_down_to_its_stage(beam):
    fates = {
        Pulsar(0.0517, 100, 30, 0.002): "",
        Pulsar(0.0371, 60, 20, 0.002, band_mhz=(1500, 1582)): "cleaning",
        Burst(3.0, 150, 1, 0.002): "detection",
        Pulsar(0.2113, 0, 25, 0.005): "ranking",
        Burst(8.0, 80, 20, 0.003): "",
    }
    settings = replace(SETTINGS, zap_mhz=((1490, 1582),))
    result = calibrate_beam("", beam(), [[*fates]], settings)
    assert [item.lost_at for item in result.injections] == [*fates.values()]


def test_workers_change_nothing(beam, tmp_path):
    for name in "ab":
        save(tmp_path / f"{name}.fil", beam(nsamples=2**13))
    options = {"injections": 20, "searches": "pulse", "dm_max": 100, "threads": 1}
    alone, shared = (calibrate(tmp_path, workers=count, **options) for count in (1, 2))
    assert alone.injections == shared.injections
    assert {item.beam for item in alone.injections} == {"a.fil", "b.fil"}


def test_a_series_of_unknown_band_is_calibrated_without_false_examples():
    series = unsweep.from_array(np.random.default_rng(0).normal(size=2**16), 1e-3)
    result = calibrate(series, injections=40, threads=1)
    assert 4.5 < result.completeness["burst"].limit(0.5) < 8
    assert result.false_alarms is None


def test_sources_are_searched_a_kind_at_a_time_and_lie_within_the_settings(beam):
    batches = Population(beam(), SETTINGS).batches(200, (4, 20), np.random.default_rng(0))
    assert [[*map(type, batch)] for batch in batches] == [[Pulsar] * 25] * 4 + [[Burst] * 25] * 4
    assert all(0 < s.dm <= 200 and 4 <= s.snr <= 20 for batch in batches for s in batch)


def test_the_fitted_limits_are_those_of_the_curve_drawn_from():
    rng = np.random.default_rng(0)
    snr = np.geomspace(4, 20, 600)
    curve = fit_completeness(snr, rng.random(600) < 1 / (1 + (8 / snr) ** 8), (4, 20))
    assert (curve.limit(0.5), curve.limit(0.9)) == approx((8, 8 * 9 ** (1 / 8)), rel=0.06)
    assert fit_completeness(snr, snr < 0, (4, 20)).limit(0.5) is None


def test_a_reversed_observation_reads_backwards(beam):
    forward = beam(nsamples=1000)
    assert np.array_equal(Reversed(forward).read(900, 300), forward.read(0, 100)[::-1])


@pytest.mark.parametrize("option", [{"injections": 3}, {"snr_range": (9, 5)}, {"seed": -1}])
def test_impossible_options_are_refused(beam, option):
    with pytest.raises(unsweep.InputError, match=next(iter(option)).replace("_", "-")):
        calibrate(beam(), **option)
