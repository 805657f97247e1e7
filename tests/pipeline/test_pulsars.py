"""Whole searches of simulated pulsars."""

import numpy as np
import pytest
from pytest import approx

import unsweep
from unsweep.simulation import Component, Interference, Periodic, Pulsar, Rrat
from unsweep.simulation.recovery import rank_of


def is_only(candidates, pulsar, observation):
    return len(candidates) == 1 and rank_of(pulsar, candidates, observation.header) == 1


@pytest.mark.parametrize("searches", ["fft", "ffa", "fft,ffa,pulse"])
def test_each_search_finds_a_pulsar_and_measures_it(beam, found, searches):
    pulsar = Pulsar(0.1234, dm=90, snr=20, width_s=0.005)
    (best,) = found(beam(pulsar), searches=searches)
    assert best.kind == "periodic"
    assert best.snr == approx(20, abs=2.5)
    assert best.period_s == approx(pulsar.period_s, abs=4 * best.period_err_s)
    assert best.dm == approx(90, abs=4 * best.dm_err)
    assert best.width_s == approx(0.005, rel=0.35)
    assert best.accel_m_s2 == 0


@pytest.mark.parametrize("interference", [None, Interference.typical()])
def test_empty_beams_give_few_false_rows(beam, found, interference):
    counts = [len(found(beam(interference=interference, seed=seed))) for seed in range(4)]
    assert max(counts) <= 1
    assert sum(counts) <= 2


@pytest.mark.parametrize(
    "pulsar",
    [
        Pulsar(0.714, dm=26.8, snr=500, width_s=0.01),
        Pulsar(0.714, dm=26.8, snr=500, width_s=0.01, modulation=0.8, jitter_s=0.002),
        Pulsar(0.253, dm=3, snr=800, width_s=0.009, modulation=0.5),
        Pulsar(0.0893, dm=68, snr=1400, width_s=0.002),
        Pulsar(0.00575, dm=12, snr=400, width_s=0.0007),
        Pulsar(1.187, dm=150, snr=400, width_s=0.03, components=[Component(0.09, 0.02, 0.6)]),
        Pulsar(0.35, dm=120, snr=300, width_s=0.004, scattering_s=0.02),
    ],
    ids=lambda pulsar: f"{pulsar.period_s}s-{pulsar.modulation}",
)
def test_a_bright_pulsar_is_one_row_and_is_not_cleaned_away(beam, found, pulsar):
    observation = beam(pulsar, interference=Interference.typical(), nchans=256)
    candidates = found(observation)
    assert is_only(candidates, pulsar, observation)
    assert np.isfinite([candidates[0].snr, candidates[0].sigma]).all()
    assert candidates[0].snr > (0.5 if pulsar.components else 0.75) * pulsar.snr


def test_a_low_dm_pulsar_keeps_its_snr_among_spikes(beam, found):
    pulsar = Pulsar(0.7, dm=27, snr=30, width_s=0.01)
    observation = beam(pulsar, interference=Interference(spikes_per_s=1), nsamples=2**16)
    best = found(observation)[0]
    assert best.snr > 0.85 * pulsar.snr
    assert best.dm == approx(27, abs=2)


def test_a_slow_pulsar_is_found_in_red_noise(beam, found):
    pulsar = Pulsar(3.4179, dm=188, snr=12, width_s=0.015)
    observation = beam(
        pulsar, interference=Interference(red_knee_hz=3), tsamp_s=2048e-6, nchans=128
    )
    assert is_only(found(observation), pulsar, observation)


@pytest.mark.parametrize("mains_hz", [50, 59.95])
@pytest.mark.parametrize("tsamp_s", [512e-6, 2.3e-3])
def test_mains_and_its_aliases_are_not_candidates(beam, found, mains_hz, tsamp_s):
    pulsar = Pulsar(0.0331, dm=57, snr=15, width_s=0.004)
    hum = Interference(mains_snr=1000, mains_hz=mains_hz, mains_harmonics=12)
    observation = beam(pulsar, interference=hum, tsamp_s=tsamp_s, nsamples=2**14)
    assert is_only(found(observation), pulsar, observation)


def test_a_dispersed_pulsar_at_the_mains_frequency_survives(beam, found):
    pulsar = Pulsar(0.02001, dm=40, snr=60, width_s=0.002)
    observation = beam(pulsar)
    assert is_only(found(observation), pulsar, observation)


@pytest.mark.parametrize(
    "radar",
    [Periodic(0.31, 200, 0.01), Periodic(0.0123, 100, 0.3), Periodic(0.1, 60, 0.2, (1300, 1320))],
    ids=["pulsed", "fast", "narrow-band"],
)
def test_periodic_interference_is_not_a_candidate(beam, found, radar):
    pulsar = Pulsar(0.0471, dm=80, snr=14, width_s=0.003)
    observation = beam(pulsar, interference=Interference(periodic=[radar]))
    assert is_only(found(observation), pulsar, observation)


@pytest.mark.parametrize("offset", [0.5, 0.43])
def test_an_interpulse_does_not_halve_the_period(beam, found, offset):
    interpulse = Component(offset * 0.2, 0.006, 0.7)
    pulsar = Pulsar(0.2, dm=60, snr=45, width_s=0.006, components=[interpulse])
    observation = beam(pulsar)
    assert is_only(found(observation), pulsar, observation)


def test_a_cluster_of_pulsars_at_one_dm_gives_a_row_each(beam, found):
    pulsars = [
        Pulsar(0.011563, dm=60, snr=100, width_s=0.001),
        Pulsar(0.008436, dm=60.2, snr=14, width_s=0.001),
        Pulsar(0.080338, dm=59.7, snr=12, width_s=0.003),
    ]
    observation = beam(*pulsars)
    candidates = found(observation)
    assert {rank_of(pulsar, candidates, observation.header) for pulsar in pulsars} == {1, 2, 3}


@pytest.mark.parametrize("accel", [400, -400])
def test_an_accelerated_pulsar_is_found_and_refolds(beam, found, accel):
    pulsar = Pulsar(0.0046, dm=15, snr=14, width_s=0.0005, accel_m_s2=accel)
    observation = beam(pulsar, nchans=32, tsamp_s=256e-6, nsamples=2**20, band_mhz=(1400, 1450))
    best = found(observation, dm_min=12, dm_max=18, accel_max=500, searches="fft", folds=5)[0]
    assert best.accel_m_s2 == approx(accel, rel=0.05)
    assert best.period_s == approx(0.0046, abs=4 * best.period_err_s)
    refolded = unsweep.fold(observation, best.period_s, best.dm, best.accel_m_s2, threads=1)
    assert refolded.candidate(1).snr == approx(best.snr, rel=0.03)


def test_an_rrat_is_one_row_with_its_period(beam, found):
    rrat = Rrat(0.8123, dm=120, snr=25, width_s=0.004, pulses=6)
    (best,) = found(beam(rrat))
    assert (best.kind, best.npulses) == ("burst", 6)
    assert best.period_s == approx(0.8123, abs=2e-4)


def test_results_do_not_depend_on_threads_or_on_scratch_disk(beam, monkeypatch, tmp_path):
    sources = Pulsar(0.0512, dm=70, snr=12, width_s=0.002), Rrat(2.1, 150, 12, 0.003, pulses=3)
    observation = beam(*sources, interference=Interference.typical())

    def table(**options):
        return unsweep.search(observation, dm_max=200, folds=10, **options).candidates

    serial = table(threads=1)
    assert serial.equals(table(threads=3))
    monkeypatch.setattr("unsweep.dedispersion.cube.level_bytes", lambda _: [1 << 40] * 4)
    monkeypatch.setattr("unsweep.dedispersion.storage.LONGEST_READ", 2048)
    assert serial.equals(table(threads=2, scratch=tmp_path))
    assert not list(tmp_path.iterdir())


def test_a_binary_outside_the_accelerations_searched_is_still_one_row(beam, found):
    pulsar = Pulsar(0.0046, dm=20, snr=60, width_s=0.0008, accel_m_s2=15_000)
    (best,) = found(beam(pulsar), dm_max=50)
    assert best.period_s == approx(0.0046, rel=1e-3)
