import numpy as np
import pytest
from pytest import approx

import unsweep
from unsweep.folding import Guess, measure_folds, measure_pulse
from unsweep.folding.accumulate import RawFold, accumulate
from unsweep.folding.noise import exposure
from unsweep.physics import spin_phase
from unsweep.simulation import Burst, Component, Pulsar
from unsweep.threads import SERIAL


@pytest.mark.parametrize("guess", [Guess(0.0123, 20, 5e4, 0.001), Guess(1.7, 90, 0, 0.08)])
def test_sums_match_numpy(beam, guess):
    data = unsweep.clean(beam(nsamples=40_001))[0]
    raw = RawFold(data, guess)
    accumulate(data, [raw], SERIAL)

    rows = np.empty((32, raw.nsamples), np.float32)
    data.subbands(guess.dm, raw.decimation, 0, rows)
    nparts, _, nbins = raw.cube.shape
    samples = np.arange(raw.nsamples)
    times_s = (samples + 0.5) * raw.tsamp_s
    phases = spin_phase(times_s, guess.period_s, guess.accel_m_s2, raw.duration_s)
    expected = np.zeros((nparts, nbins, 32))
    cells = samples * nparts // raw.nsamples, np.rint(phases * nbins).astype(int) % nbins
    np.add.at(expected, cells, rows.T)
    assert raw.cube == approx(expected.transpose(0, 2, 1), abs=1e-3)
    assert raw.series == approx(rows.sum(axis=0), abs=1e-3)


def test_refinement_finds_period_dm_acceleration_and_phase(beam):
    pulsar = Pulsar(0.0123, dm=20, snr=60, width_s=0.0012, accel_m_s2=3000, phase=0.3)
    data = unsweep.clean(beam(pulsar, nchans=256, nsamples=2**17))[0]
    (found,) = measure_folds(data, [Guess(0.0123002, 20.8, 2800, 0.002)])
    assert found.period_s == approx(0.0123, abs=2e-8)
    assert found.dm == approx(20, abs=0.1)
    assert found.accel_m_s2 == approx(3000, abs=80)
    assert found.snr == approx(60, rel=0.06)
    assert found.fold.peak_phase == approx(0.3, abs=0.01)
    assert found.fold.profile.argmax() == len(found.fold.profile) // 2
    assert found.fold.dm_trials[found.fold.dm_snr.argmax()] == approx(20, abs=0.3)


def test_a_phase_with_a_turn_more_of_data_has_more_noise(beam):
    data = unsweep.clean(beam())[0]
    raw = RawFold(data, Guess(data.header.duration_s / 5.5, 20, 0, 0.01))
    accumulate(data, [raw], SERIAL)
    exposures = [exposure(raw, raw.guess.period_s, phase, 0.01) for phase in (0.0, 0.5)]
    assert exposures == approx([5 / 5.5, 6 / 5.5], rel=0.03)


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_harmonic_is_moved_to_the_fundamental(beam, turns):
    pulsar = Pulsar(0.15, 50, 60, 0.003, modulation=0.7, components=[Component(0.075, 0.003, 0.3)])
    (found,) = measure_folds(unsweep.clean(beam(pulsar))[0], [Guess(0.15 / turns, 50, 0, 0.003)])
    assert found.period_s == approx(0.15, rel=1e-4)


def test_errors_describe_the_scatter(beam):
    pulsar = Pulsar(0.1, dm=60, snr=15, width_s=0.005)
    pulls = []
    for seed in range(12):
        observation = beam(pulsar, seed=seed, nsamples=2**14)
        found = unsweep.fold(observation, 0.1, 60, refine=True, threads=1).candidate(1)
        pulls += [(found.period_s - 0.1) / found.period_err_s, (found.dm - 60) / found.dm_err]
    assert np.sqrt(np.mean(np.square(pulls))) == approx(1, abs=0.4)


def test_a_pulse_is_refined_from_a_rough_event(beam):
    data = unsweep.clean(beam(Burst(4.0, dm=100, snr=60, width_s=0.006), nchans=256))[0]
    found = measure_pulse(data, 3.996, 106, 0.004)
    assert (found.time_s, found.width_s) == approx((4.0, 0.006), abs=0.0007)
    assert found.dm == approx(100, abs=0.6)
    assert found.snr == approx(60, rel=0.06)
    assert found.undispersed_snr < 20
