"""The stated S/N and timing, against brute force that shares no code with the simulator."""

from dataclasses import replace

import numpy as np
import pytest

from unsweep.errors import InputError
from unsweep.simulation import Burst, Component, Pulsar, Rrat, injected, make_header, simulated

HEADER = make_header(1200, 1600, 16, 500e-6, 2**13, 32)
TIMES_S = (np.arange(HEADER.nsamples) + 0.5) * HEADER.tsamp_s
K = 1 / 2.41e-4


def whole(observation):
    return observation.read(0, observation.header.nsamples).astype(float)


def signal(source, header=HEADER):
    """What the source adds, in units of the noise."""
    flat = np.ones(header.nchans)
    with_it, without = (whole(simulated(header, s, bandpass=flat)) for s in ([source], []))
    return (with_it - without) / 8


def brute_force(source, header=HEADER):
    """The source's waveform, averaged over points within each channel and each sample."""
    step_s = header.tsamp_s / 4
    times_s = (np.arange(4 * header.nsamples) + 0.5) * step_s
    waveform = np.zeros((header.nsamples, header.nchans))
    for channel, centre_mhz in enumerate(header.freqs_mhz):
        power = np.zeros_like(times_s)
        for freq_mhz in centre_mhz + header.channel_width_mhz * np.linspace(-7, 7, 8) / 16:
            emitted_s = times_s - K * source.dm * (freq_mhz**-2 - header.top_mhz**-2)
            for part in (Component(0, source.width_s), *source.components):
                if isinstance(source, Burst):
                    away_s = emitted_s - source.time_s - part.offset_s
                else:
                    t = emitted_s - header.duration_s / 2 - part.offset_s
                    turns = (t - source.accel_m_s2 * t**2 / (2 * 299792458)) / source.period_s
                    away_s = ((turns - source.phase + 0.5) % 1 - 0.5) * source.period_s
                power += part.height * 0.5 ** np.minimum((2 * away_s / part.width_s) ** 2, 60)
        if source.scattering_s:
            decays = step_s / source.scattering_s * (centre_mhz / 1400) ** 4
            tail = np.exp(-decays * np.arange(int(12 / decays)))
            tail[0] /= 2
            power = np.convolve(power, tail / tail.sum())[: len(power)]
        power *= (centre_mhz / 1400) ** source.spectral_index
        waveform[:, channel] = power.reshape(-1, 4).mean(axis=1)
    return waveform - waveform.mean(axis=0) if isinstance(source, Pulsar) else waveform


@pytest.mark.parametrize(
    "source",
    [
        Burst(1.2345, 0, 10, 0.0003),
        Burst(1.2345, 60, 10, 0.001),
        Burst(0.7, 100, 1000, 0.03, spectral_index=-3),
        Burst(2.0, 20, 10, 0.002, scattering_s=0.004, components=[Component(-0.02, 0.005, 0.4)]),
        Pulsar(0.0123, 30, 20, 0.001, phase=0.3),
        Pulsar(0.0123, 30, 20, 0.001, accel_m_s2=1e6),
        Pulsar(0.01, 10, 20, 0.005),
        Pulsar(0.9, 200, 20, 0.01, phase=0.8, components=[Component(0.3, 0.02, 0.5)]),
        Pulsar(0.02, 20, 20, 0.001, scattering_s=0.005),
    ],
)
def test_waveform_and_ideal_snr(source):
    made, template = signal(source), brute_force(source)
    assert np.linalg.norm(made) == pytest.approx(source.snr, rel=0.015)
    matched = np.vdot(made, template) / np.linalg.norm(template)
    assert matched == pytest.approx(source.snr, rel=0.015)
    assert matched / np.linalg.norm(made) > 0.997


@pytest.mark.parametrize("nbits", [1, 2, 4, 8, 16])
@pytest.mark.parametrize("inject", [False, True])
def test_snr_is_that_of_the_digitised_data(nbits, inject):
    header = replace(HEADER, nbits=nbits)
    source = Pulsar(0.05, 30, 50, 0.01)
    template = signal(source)
    snrs = []
    for seed in range(8):
        noise = simulated(header, seed=seed)
        data = whole(
            injected(noise, [source]) if inject else simulated(header, [source], seed=seed)
        )
        assert np.array_equal(data, np.rint(data).clip(0, 2**nbits - 1))
        data = (data - data.mean(axis=0)) / whole(noise).std(axis=0)
        snrs.append(np.vdot(data, template) / np.linalg.norm(template))
    assert np.mean(snrs) == pytest.approx(50, abs=1.3)


def test_an_erratic_pulsar_folds_to_its_snr():
    header = replace(HEADER, nsamples=2**16)
    source = Pulsar(0.032, 0, 30, 0.002, nulling=0.4, jitter_s=0.001, modulation=1)
    turns = signal(source, header).sum(axis=1).reshape(-1, 64) / np.sqrt(header.nchans)
    assert np.linalg.norm(turns.sum(axis=0)) / np.sqrt(len(turns)) == pytest.approx(30, rel=0.03)

    train = simulated(header, [source]).trains[0]
    lit = np.rint(train.times_s / 0.032)
    assert len(lit) / len(turns) == pytest.approx(0.6, abs=0.08)
    assert np.mean(np.diff(lit)[np.diff(lit) > 1] - 1) == pytest.approx(5, rel=0.25)
    assert np.std(train.times_s - lit * 0.032) == pytest.approx(0.001, rel=0.1)
    assert train.snrs.std() / train.snrs.mean() == pytest.approx(1, rel=0.25)


@pytest.mark.parametrize("nulling", [0.98, 1 - 1e-16])
def test_a_pulsar_that_almost_always_nulls_shows_one_whole_pulse(nulling):
    source = Pulsar(0.25, 300, 20, 0.004, nulling=nulling, jitter_s=0.08)
    last_s = HEADER.duration_s - 300 * HEADER.sweep_s_per_dm
    for seed in range(30):
        times_s = simulated(HEADER, [source], seed=seed).trains[0].times_s
        assert ((times_s > 0) & (times_s < last_s)).any()
    count = HEADER.duration_s / source.period_s
    assert np.linalg.norm(signal(source)) / np.sqrt(count) == pytest.approx(20, rel=0.1)


def test_an_rrat_has_the_pulses_that_it_lists():
    source = Rrat(0.25, 0, 12, 0.004, pulses=4, phase=0.5)
    train = simulated(HEADER, [source]).trains[0]
    made = signal(source)
    snrs = [np.linalg.norm(made[abs(TIMES_S - time_s) < 0.1]) for time_s in train.times_s]
    assert len(snrs) == 4
    assert snrs == pytest.approx(train.snrs, rel=0.005)
    assert max(snrs) == pytest.approx(12, rel=0.005)
    assert np.linalg.norm(snrs) == pytest.approx(np.linalg.norm(made))
    assert (train.times_s - HEADER.duration_s / 2) / 0.25 % 1 == pytest.approx([0.5] * 4)


def test_a_source_keeps_to_its_band():
    made = signal(Burst(1, 50, 10, 0.01, band_mhz=(1300, 1400)))
    assert np.array_equal(made.any(axis=0), abs(HEADER.freqs_mhz - 1350) < 50)
    assert np.linalg.norm(made) == pytest.approx(10, rel=0.005)


def test_dispersion_already_removed_does_not_smear():
    def width(dm, header):
        top = signal(Burst(1, dm, 100, 0.002), header)[:, 0]
        return top.sum() / top.max()

    series = make_header(1200, 1600, tsamp_s=500e-6, nsamples=2**13, nbits=32, series_dm=300)
    sharp = width(0, HEADER)
    assert width(300, replace(HEADER, coherent_dm=300)) == pytest.approx(sharp, rel=0.01)
    assert width(300, series) == pytest.approx(sharp, rel=0.01)
    assert min(width(300, HEADER), width(320, series)) > 5 * sharp


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Pulsar(0, 10, 10, 0.001), "period_s must be above 0"),
        (lambda: Pulsar(0.1, -1, 10, 0.001), "dm cannot be negative"),
        (lambda: Pulsar(0.1, 10, 10, 5), "below its period"),
        (lambda: Pulsar(0.1, 10, 10, 0.01, nulling=1), "below 1"),
        (lambda: Pulsar(0.1, 10, 10, 0.01, accel_m_s2=1e9), "by more than a tenth"),
        (lambda: Pulsar(0.001, 3000, 10, 0.0003), "leave no pulse"),
        (lambda: Pulsar(100, 10, 10, 0.01, phase=0.5), "falls within"),
        (lambda: Burst(1, 10, float("nan"), 0.001), "snr must be finite"),
        (lambda: Burst(99, 10, 10, 0.001), "outside the observation"),
        (lambda: Burst(1, 10, 10, 1e6), "too long"),
        (lambda: Burst(1, 10, 10, 0.01, band_mhz=(100, 200)), "no live channel"),
    ],
)
def test_impossible_sources_are_refused(make, cause):
    with pytest.raises(InputError, match=cause):
        simulated(HEADER, [make()])
