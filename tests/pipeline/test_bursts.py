"""Whole searches of simulated bursts."""

import numpy as np
import pytest
from pytest import approx

import unsweep
from unsweep.dedispersion.storage import LONGEST_READ
from unsweep.observation import ArrayObservation
from unsweep.simulation import Burst, Interference, Pulsar
from unsweep.simulation.recovery import rank_of

DURATION_S, SWEEP_S = 2**15 * 512e-6, 0.1291  # at DM 100


@pytest.mark.parametrize(
    "time_s",
    [0.002, DURATION_S - SWEEP_S - 0.002, LONGEST_READ * 512e-6 - SWEEP_S / 2],
    ids=["first-samples", "last-samples", "between-blocks"],
)
def test_a_burst_is_found_wherever_it_is(beam, found, time_s):
    (best,) = found(beam(Burst(time_s, dm=100, snr=20, width_s=0.002)), searches="pulse")
    assert best.snr == approx(20, abs=3)
    assert best.dm == approx(100, abs=4 * best.dm_err)
    assert best.time_s == approx(time_s, abs=4 * best.time_err_s)


def test_a_search_for_bursts_alone_needs_no_scratch_disk(beam, found, monkeypatch):
    monkeypatch.setattr("unsweep.dedispersion.cube.ScratchRows", None)
    monkeypatch.setattr("unsweep.pipeline.budget._free_bytes", lambda _: 220 << 20)
    times_s = [20.0, 131.05, 250.0]
    bursts = [Burst(time_s, 50 + 0.5 * time_s, 20, 0.002) for time_s in times_s]
    rows = found(beam(*bursts, nchans=192, nsamples=2**19), searches="pulse")
    assert sorted(row.time_s for row in rows) == approx(times_s, abs=0.005)


def test_a_burst_whose_sweep_runs_off_the_end_is_found_in_part(beam):
    observation = beam(Burst(DURATION_S - 0.07, dm=100, snr=40, width_s=0.002))
    result = unsweep.search(observation, dm_max=200, searches="pulse").beams[0]
    assert [c.dm for c in result.candidates if c.score >= 0.5] == [approx(100, abs=1)]
    assert "lack part of the band" in result.coverage["Single pulses"]


@pytest.mark.parametrize("width_s", [0.0002, 0.003, 0.02, 0.08])
def test_every_width_is_found(beam, found, width_s):
    burst = Burst(8.0, dm=180, snr=15, width_s=width_s)
    observation = beam(burst, nchans=256)
    (best,) = found(observation, searches="pulse")
    assert best.snr == approx(15, abs=3)
    assert best.width_s == approx(observation.header.observed_width_s(180, width_s), rel=0.5)


@pytest.mark.parametrize(
    ("burst", "kept"),
    [
        (Burst(8.0, dm=150, snr=1000, width_s=0.004), 0.9),
        (Burst(8.0, dm=20, snr=1000, width_s=0.003), 0.9),
        (Burst(8.0, dm=190, snr=1000, width_s=0.03), 0.5),  # It shares the red noise's time scale.
        (Burst(8.0, dm=150, snr=300, width_s=0.002, scattering_s=0.01), 0.8),
        (Burst(8.0, dm=150, snr=100, width_s=0.004, band_mhz=(1300, 1400)), 0.45),  # √¼ of the band
    ],
    ids=["plain", "low-dm", "wide", "scattered", "narrow-band"],
)
def test_a_bright_burst_is_one_row_and_is_not_cleaned_away(beam, found, burst, kept):
    (best,) = found(beam(burst, interference=Interference.typical(), nchans=512, nbits=32))
    assert best.kind == "burst"
    assert best.dm == approx(burst.dm, abs=4)
    assert best.snr > kept * burst.snr
    assert np.isfinite([best.snr, best.sigma, best.width_s]).all()


def test_a_faint_burst_just_after_a_bright_one_is_kept(beam, found):
    bursts = Burst(8.0, 120, 150, 0.002), Burst(8.03, 120, 10, 0.002)
    (source,) = found(beam(*bursts, nchans=256), searches="pulse")
    assert source.pulses["time_s"] == approx([8.0, 8.03], abs=0.001)


def test_a_burst_beside_a_bright_pulsar_is_its_own_row(beam, found):
    sources = Pulsar(0.4, dm=40, snr=200, width_s=0.008), Burst(8.1, 160, 14, 0.002)
    observation = beam(*sources)
    candidates = found(observation)
    assert [rank_of(source, candidates, observation.header) for source in sources] == [1, 2]
    assert len(candidates) == 2


def test_the_cutout_shows_the_burst_upright_and_centred(beam, found):
    (best,) = found(beam(Burst(5.0, dm=130, snr=80, width_s=0.003)), searches="pulse")
    cutout = best.cutout
    quarters = cutout.waterfall.reshape(4, -1, cutout.waterfall.shape[1]).sum(axis=1)
    assert quarters.argmax(axis=1) == approx(quarters.shape[1] / 2, abs=2)
    assert cutout.start_s + quarters.shape[1] / 2 * cutout.step_s == approx(5.0, abs=0.001)
    row, column = np.unravel_index(cutout.dm_time.argmax(), cutout.dm_time.shape)
    assert cutout.dm_trials[row] == approx(130, abs=2)
    assert column == approx(quarters.shape[1] / 2, abs=3)


def test_low_frequencies_are_searched_as_far_as_the_file_allows(beam, caplog):
    burst = Burst(2.0, dm=60, snr=20, width_s=0.01)  # Its sweep, 9.6 s, spans several blocks.
    observation = beam(burst, band_mhz=(120, 180), nchans=512)
    result = unsweep.search(observation, searches="pulse", threads=1).beams[0]
    assert rank_of(burst, result.candidates, observation.header) == 1
    assert "not to 1000" in result.coverage["DM"]
    assert "not to 1000" in caplog.text


@pytest.mark.parametrize("clean", [True, False])
def test_a_storm_of_spikes_does_not_hide_a_burst(beam, clean):
    burst = Burst(8.0, dm=150, snr=25, width_s=0.002)
    storm = Interference(spikes_per_s=60, spike_snr=(8, 60), spike_width_s=(0.0005, 0.002))
    observation = beam(burst, interference=storm, nchans=256)
    result = unsweep.search(observation, dm_max=200, searches="pulse", clean=clean).beams[0]
    assert rank_of(burst, result.candidates, observation.header) == 1
    assert len(result.pulses) < 5000


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_damaged_samples_make_no_candidates(beam, found, dtype):
    sources = Burst(14.0, dm=100, snr=15, width_s=0.003), Pulsar(0.0713, 50, 20, 0.003)
    simulation = beam(*sources)
    samples = simulation.read(0, 2**15).astype(dtype)
    samples[:, 10:14] = 0
    samples[:, 30] = 77
    samples[3001:5555] = 0
    samples[9000:9700] = 128
    if dtype == np.float32:
        samples[np.random.default_rng(0).random(samples.shape) < 0.005] = np.nan
        samples[12000:21000] = np.nan
        samples[23000, :] = np.inf
        samples[24000:24100, 40] = -np.inf
    candidates = found(ArrayObservation(simulation.header, samples))
    assert {rank_of(source, candidates, simulation.header) for source in sources} == {1, 2}
    assert len(candidates) == 2


def test_sections_give_one_row_a_source_at_the_right_times(beam, monkeypatch):
    sources = [
        Pulsar(0.0713, dm=50, snr=40, width_s=0.003),
        Burst(11.6, dm=180, snr=15, width_s=0.003),  # in two sections
        Burst(30.0, dm=110, snr=15, width_s=0.003),
    ]
    observation = beam(*sources, nsamples=2**16)
    monkeypatch.setattr("unsweep.pipeline.sections.longest_section", lambda *_: 28_000)
    result = unsweep.search(observation, dm_max=200, folds=10, threads=1).beams[0]
    candidates = [candidate for candidate in result.candidates if candidate.score >= 0.5]
    assert {rank_of(source, candidates, observation.header) for source in sources} == {1, 2, 3}
    assert [c.npulses for c in candidates if c.kind == "burst"] == [1, 1]
    assert result.coverage["Sections"].startswith("3 of")


def test_repeating_bursts_of_many_widths_are_one_row(beam, found):
    rng = np.random.default_rng(0)
    draws = zip(rng.uniform(1, 16, 8), rng.uniform(9, 40, 8), 10 ** rng.random(8), strict=True)
    bursts = [Burst(time_s, 120, snr, width_ms / 1e3) for time_s, snr, width_ms in draws]
    (source,) = found(beam(*bursts, nchans=128), searches="pulse")
    assert (source.npulses, source.period_s) == (8, None)
