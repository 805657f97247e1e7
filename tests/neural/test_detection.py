import csv
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

# ruff: noqa: E402
torch = pytest.importorskip("torch")
pytestmark = pytest.mark.usefixtures("one_thread")

from unsweep import formats, neural
from unsweep.errors import InputError
from unsweep.folding import Guess, measure_folds
from unsweep.neural import subbands
from unsweep.neural.detection import segment_starts
from unsweep.neural.model import SHIPPED
from unsweep.observation import ArrayObservation
from unsweep.simulation import (
    Interference,
    Periodic,
    Pulsar,
    injected,
    make_header,
    save,
    simulated,
)

RECIPE = neural.Recipe()
SHORT = RECIPE.header(2**15)
PULSAR = Pulsar(0.2137, 420, 16, 0.008)


@pytest.fixture(scope="module")
def model():
    return neural.load_model()


def test_the_shipped_model_is_small_and_has_its_recipe(model):
    assert SHIPPED.stat().st_size < 2e6
    assert len(model.networks) == 5
    assert model.recipe.to_json() == (SHIPPED.parent / "recipe.json").read_text()


@pytest.mark.parametrize(
    ("header", "dm"),
    [
        (SHORT, 420),
        (make_header(1182, 1582, 64, 256e-6, 2**16, nbits=2), 170),
        (make_header(700, 800, 48, 1.2e-3, 2**14, nbits=32), 60),
    ],
)
def test_a_pulsar_is_found_in_any_band(model, header, dm):
    beam = simulated(header, [replace(PULSAR, dm=dm)], Interference.typical(), seed=1)
    found = neural.detect(beam, model, dm_max=1.5 * dm)
    assert found.score > 0.9
    assert found.period_s == pytest.approx(PULSAR.period_s, rel=3e-4)
    assert found.dm == pytest.approx(dm, abs=0.006 / header.sweep_s_per_dm)
    assert found.dm_band[0] <= dm <= found.dm_band[1]


def test_a_pulsar_outside_the_dms_asked_for_does_not_count(model):
    assert neural.detect(simulated(SHORT, [PULSAR]), model, dm_max=200).score < 0.5


@pytest.mark.parametrize("pulsar", [Pulsar(0.0089, 100, 60, 0.001), Pulsar(0.41, 90, 2000, 0.008)])
def test_very_fast_or_bright_pulsars_keep_their_period(model, pulsar):
    found = neural.detect(simulated(SHORT, [pulsar]), model)
    assert found.score > 0.9
    assert found.period_s == pytest.approx(pulsar.period_s, rel=1e-3)


def test_a_pulsar_is_found_in_real_noise(model, data):
    beam = formats.open(data / "askap-frb180417" / "28.fil")
    assert neural.detect(beam, model).score < 0.5
    found = neural.detect(injected(beam, [PULSAR]), model)
    assert found.score > 0.9
    assert found.period_s == pytest.approx(PULSAR.period_s, rel=1e-3)


def test_the_tutorial_pulsar_is_found(model, data):
    found = neural.detect(data / "sim-tutorial" / "tutorial.fil", model)
    assert found.score > 0.9
    assert found.period_s == pytest.approx(0.25, rel=1e-4)
    assert found.dm == pytest.approx(30, abs=5)


def test_undispersed_pulses_are_no_pulsar_and_hide_none(model):
    radar = Interference.typical(periodic=(Periodic(0.331, 60, 0.03),), noisy_fraction=1 / 14)
    assert neural.detect(simulated(SHORT, [], radar), model).score < 0.5
    found = neural.detect(simulated(SHORT, [replace(PULSAR, dm=250)], radar), model)
    assert found.score > 0.5
    assert found.period_s == pytest.approx(PULSAR.period_s, rel=3e-4)


def test_peaks_of_two_pulsars_fold_to_their_snr(model):
    pulsars = [replace(PULSAR, snr=25), Pulsar(0.0771, 150, 18, 0.004)]
    with subbands.cleaned(simulated(SHORT, pulsars)) as (data, _):
        peaks = neural.find_peaks(data, model)
        guesses = peaks[["period_s", "dm", "accel_m_s2", "width_s"]].tolist()
        folds = measure_folds(data, [Guess(*row) for row in guesses])
    for pulsar in pulsars:
        near = [f.snr for f in folds if f.period_s == pytest.approx(pulsar.period_s, rel=3e-4)]
        assert max(near) > 0.8 * pulsar.snr


def test_a_later_segment_is_searched(model):
    short = replace(
        model, recipe=replace(model.recipe, nsamples=2**16), networks=model.networks[:1]
    )
    header = RECIPE.header(2**17)
    samples = simulated(header).read(0, 2**17)
    samples[-(2**15) :] = simulated(header, [replace(PULSAR, snr=60)]).read(3 * 2**15, 2**15)
    found = neural.detect(ArrayObservation(header, samples), short)
    assert (found.score > 0.5, found.start_s) == (True, 2**16 * 640e-6)


@given(st.integers(100, 10**6), st.floats(1, 50))
def test_segments_overlap_and_cover_everything(length, ratio):
    nsamples = int(length * ratio)
    starts = segment_starts(nsamples, length)
    assert (starts[0], starts[-1] + length) == (0, nsamples)
    assert np.all(np.diff(starts) <= length / 2 + 1)


@given(st.floats(300, 2000), st.floats(0.05, 0.4), st.floats(0, 100), st.floats(0, 900))
def test_passes_cover_the_dms_reported(low_mhz, share, dm_min, span):
    header = make_header(low_mhz, low_mhz * (1 + share), 2048, 1e-4, 2**22)
    reach = neural.check_reach(header, RECIPE, dm_min, dm_min + span)
    lows, highs = (np.add(reach.dm_offsets, reach.dm_scale * dm) for dm in (79.9, 713))
    assert lows[0] <= reach.dm_min == dm_min <= reach.dm_max <= highs[-1]
    assert np.all(lows[1:] <= highs[:-1])


@pytest.mark.parametrize(
    ("header", "reason"),
    [
        (make_header(series_dm=30, nsamples=2**20), "8 channels or more, not 1"),
        (make_header(tsamp_s=0.01), "2.56 ms or less, not 10 ms"),
        (make_header(nsamples=2**13), "5.2 s of data or more, not 2.1 s"),
        (make_header(8000, 8100), "band is so narrow"),
    ],
)
def test_what_is_out_of_reach_is_refused(header, reason):
    with pytest.raises(InputError, match=f"simulated.fil: .*{reason}"):
        neural.check_reach(header, RECIPE)


def test_smearing_limits_the_dms():
    header = make_header(300, 400, 32)
    assert neural.check_reach(header, RECIPE).dm_max == pytest.approx(107, abs=1)
    with pytest.raises(InputError, match="a channel smears pulses"):
        neural.check_reach(header, RECIPE, dm_min=200)


def test_a_batch_outlives_a_bad_file(cli, tmp_path):
    names = [tmp_path / name for name in ("bad.fil", "pulsar.fil", "empty.fil")]
    names[0].write_bytes(b"nothing")
    save(names[1], simulated(SHORT, [PULSAR]))
    save(names[2], simulated(SHORT, seed=1))
    table = tmp_path / "out" / "scores.csv"
    assert cli("net", "detect", *names, "-o", table, "--threads", 1).exit_code == 1
    bad, pulsar, empty = csv.DictReader(table.read_text().splitlines())
    assert list(bad)[:3] == ["file", "score", "period_s"]
    assert (bad["file"], bad["score"]) == ("bad.fil", "")
    assert "no SIGPROC" in bad["notes"]
    assert float(empty["score"]) < 0.5 < float(pulsar["score"])
    assert float(pulsar["period_s"]) == pytest.approx(PULSAR.period_s, rel=3e-4)
    assert (table.parent / pulsar["plot"]).read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--device", "cuda:99"], "--device cuda:99 is not available"),
        (["--dm-min", 5, "--dm-max", 1], "--dm-min must lie"),
        (["--model", "cut.safetensors"], "damaged"),
        (["--model", "absent"], "no such model file"),
        (["-o", "short.fil"], "must be a .csv"),
        ([], "short.fil: is out of the network's reach"),
    ],
)
def test_mistakes_give_one_line(cli, tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    save("short.fil", simulated(RECIPE.header(1024)))
    (tmp_path / "cut.safetensors").write_bytes(SHIPPED.read_bytes()[:100_000])
    result = cli("net", "detect", "short.fil", "-o", "out.csv", "--threads", 1, *options)
    assert (result.exit_code, result.stderr.count("\n")) == (2, 1)
    assert cause in result.stderr
    assert not list(tmp_path.glob("*.csv"))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_cuda_agrees_with_the_cpu(model):
    beam = simulated(SHORT, [PULSAR])
    here, there = neural.detect(beam, model), neural.detect(beam, neural.load_model(device="cuda"))
    assert there.period_s == pytest.approx(here.period_s, rel=1e-5)
    assert there.score == pytest.approx(here.score, abs=0.01)
    assert np.corrcoef(here.series, there.series)[0, 1] > 0.99
