from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from unsweep import formats
from unsweep.errors import InputError
from unsweep.observation import ArrayObservation
from unsweep.simulation import Burst, Interference, Pulsar, injected, make_header, simulated

HEADER = make_header(nchans=64, nsamples=2**13)
PULSAR = Pulsar(0.05, 30, 40, 0.005, jitter_s=0.001)


def whole(observation):
    return observation.read(0, observation.header.nsamples)


@pytest.fixture(scope="module", params=[2, 8, 32])
def beam(request):
    spoiling = Interference.typical(spikes_per_s=5, patches_per_s=5)
    made = simulated(replace(HEADER, nbits=request.param), [PULSAR], spoiling)
    beam = injected(made, [Burst(1, 100, 30, 0.01), replace(PULSAR, period_s=0.07)])
    return beam, whole(beam)


@given(start=st.integers(0, 2**13), count=st.integers(0, 5000))
def test_any_read_is_a_slice_of_the_whole(beam, start, count):
    observation, everything = beam
    assert np.array_equal(observation.read(start, count), everything[start : start + count])


@pytest.mark.parametrize("nbits", [1, 2, 8, 32])
def test_a_pulsar_leaves_the_statistics_alone(nbits):
    noise = simulated(replace(HEADER, nbits=nbits))
    before, after = whole(noise).astype(float), whole(injected(noise, [PULSAR])).astype(float)
    assert np.mean((after - before) / before.std(axis=0)) == pytest.approx(0, abs=2e-3)
    assert np.mean(after.std(axis=0) / before.std(axis=0)) == pytest.approx(1, abs=0.004)
    assert np.array_equal(whole(injected(noise, [])), before)


@pytest.mark.parametrize("nbits", [2, 8, 32])
def test_what_holds_no_data_gets_no_signal(nbits):
    header = replace(HEADER, nbits=nbits, gaps=((1000, 1500),))
    samples = whole(simulated(header))
    samples[:, 5] = 1
    samples[1000:1500] = samples[-300:] = 0
    blank = np.zeros(samples.shape, bool)
    blank[:, 5] = blank[1000:1500] = blank[-300:] = True
    if nbits == 32:
        samples[::100, 7] = np.nan
    after = whole(injected(ArrayObservation(header, samples), [replace(PULSAR, snr=300)]))
    assert np.array_equal(after[blank], samples[blank], equal_nan=True)
    assert np.array_equal(np.isnan(after), np.isnan(samples))
    assert np.sum(np.nanmax(abs(after - samples), axis=0) > 0) == 63


@pytest.mark.parametrize(("nbits", "top"), [(1, 1), (2, 3), (8, 255), (16, 65535)])
def test_a_blinding_burst_saturates_and_does_not_wrap(nbits, top):
    noise = simulated(replace(HEADER, nbits=nbits))
    after = whole(injected(noise, [Burst(1, 0, 1e5, 0.01)]))
    assert np.all(after >= whole(noise))
    assert np.all(after[int(1 / HEADER.tsamp_s)] == top)


def test_a_series_of_whole_numbers_stays_whole():
    header = make_header(nsamples=2**16, nbits=32, series_dm=30)
    series = np.random.default_rng(0).normal(-1000, 50, 2**16).round()
    after = whole(injected(ArrayObservation(header, series), [Pulsar(0.05, 30, 40, 0.005)]))[:, 0]
    assert np.array_equal(after, after.round())
    assert np.linalg.norm(after - series) / 50 == pytest.approx(40, rel=0.02)


def test_data_without_noise_are_refused():
    with pytest.raises(InputError, match="no noise"):
        injected(ArrayObservation(HEADER, np.zeros((2**13, 64), np.uint8)), [PULSAR])


@pytest.mark.parametrize("pattern", ["askap-frb180417/28.fil", "parkes-uwl/*[124]bit.fil"])
def test_a_burst_in_real_data_has_its_snr(data, pattern):
    paths = sorted(data.glob(pattern))
    assert paths
    for path in paths:
        real = formats.open(path)
        burst = Burst(0.5, 10, 60, 0.05)
        ideal = replace(real.header, nbits=32)
        flat = np.ones(ideal.nchans)
        template = whole(simulated(ideal, [burst], bandpass=flat))
        template -= whole(simulated(ideal, bandpass=flat))
        before = whole(real).astype(np.float32)
        rms = np.diff(before, axis=0).std(axis=0) / np.sqrt(2)
        added, template = (
            (whole(injected(real, [burst])) - before)[:, rms > 0],
            template[:, rms > 0],
        )
        snr = np.sum(added / rms[rms > 0] * template) / np.linalg.norm(template)
        assert snr == pytest.approx(60, rel=0.1), path.name
