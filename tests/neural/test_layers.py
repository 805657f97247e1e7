from dataclasses import replace

import numpy as np
import pytest

# ruff: noqa: E402
torch = pytest.importorskip("torch")
pytestmark = pytest.mark.usefixtures("one_thread")

from unsweep.neural import Recipe, spectra
from unsweep.neural.examples import make_example
from unsweep.neural.filtering import filtered, refilled
from unsweep.neural.network import Network
from unsweep.neural.survey import is_harmonic
from unsweep.neural.trunk import LongConvolution


def white_noise(nsamples):
    return [np.random.default_rng(0).normal(128, 12, (nsamples, 14)).round().astype(np.uint8)]


def as_batch(example):
    return torch.from_numpy(example.samples.T.astype(np.float32))[None]


def test_harmonic_sums_are_true_ones():
    power = np.random.default_rng(0).exponential(size=(301, 2))
    sums = spectra.harmonic_sums(torch.from_numpy(power))
    for count, total in zip(spectra.HARMONICS, sums, strict=True):
        expected = [
            sum(power[int(top * order / count + 0.5)] for order in range(1, count + 1))
            for top in range(len(power))
        ]
        np.testing.assert_allclose(total, expected)


def test_whitening_levels_red_noise_and_keeps_a_line():
    rng = np.random.default_rng(0)
    series = rng.normal(size=32768) + 0.2 * rng.normal(size=32768).cumsum()
    series += 0.3 * np.cos(2 * np.pi * 5000 / 32768 * np.arange(32768))
    power = spectra.whitened_power(torch.from_numpy(series)[None], 32768)[:, 0].numpy()
    assert 300 + power[300:].argmax() == 5000
    for band in (power[300:1000], power[8000:]):
        assert band.mean() == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize(("taps", "nsamples"), [(5, 7), (69, 444), (69, 1501)])
def test_long_convolution_equals_a_direct_one(taps, nsamples):
    torch.manual_seed(0)
    layer, series = LongConvolution(3, 4, taps, bias=False), torch.randn(2, 3, nsamples)
    expected = torch.nn.functional.conv1d(series, layer.weight, padding=taps // 2)
    torch.testing.assert_close(layer(series), expected, atol=1e-5, rtol=0)


def test_two_outputs_share_the_middle_quarter():
    assert Recipe().dm_bands == [(80, 467.5), (312.5, 700)]
    assert Recipe(flavour="one-channel").dm_bands == Recipe(flavour="two-step").dm_bands


@pytest.mark.parametrize("seed", range(3))
@torch.no_grad()
def test_the_physical_start_dedisperses_onto_the_target(tiny, seed):
    example = make_example(white_noise(16384), tiny, 16384, 40, np.random.default_rng(seed))
    output = Network(tiny)(as_batch(example))
    assert all(is_harmonic(p, example.pulsar.period_s, 0.02) for p in output.periods_s[0].tolist())
    target = example.target.max(axis=0)
    series = output.series[0, output.channels[0, -1]].numpy()
    lags = range(-9, 10)
    assert abs(lags[np.argmax([np.roll(target, lag) @ series for lag in lags])]) <= 2


@pytest.mark.parametrize("trunk", ["random", "published"])
@pytest.mark.parametrize("flavour", ["two-channel", "one-channel", "two-step"])
def test_classifiers_train_the_trunk_unless_in_two_steps(tiny, flavour, trunk):
    network = Network(replace(tiny, flavour=flavour, trunk=trunk))
    output = network(torch.randn(2, 14, 4099), nheads=2)
    assert output.series.shape == (2, 2 if flavour == "two-channel" else 1, 1024)
    output.logit.sum().backward()
    gradient = network.trunk.sweep.weight.grad
    assert gradient is None if flavour == "two-step" else gradient.abs().sum() > 0


def test_filtering_takes_shared_red_noise_and_a_pulsed_sub_band(tiny):
    rng, times = np.random.default_rng(0), np.arange(2**15)
    red = np.convolve(rng.normal(size=2**15), np.hanning(300) / 8, "same")
    shifts = np.rint(-200 * tiny.delays_s / tiny.tsamp_s).astype(int)
    subbands = rng.normal(size=(14, 2**15)) + [np.roll(red, shift) for shift in shifts]
    subbands[4] += 2 * (times % 97 < 10)
    clean = filtered(subbands.astype(np.float32), np.empty((0, 2)), tiny, undispersed_dm=-200)
    assert np.abs(clean[4]).max() < 1e-3
    np.testing.assert_allclose(np.delete(clean, 4, 0).std(axis=1), 1, atol=0.03)


def test_filtering_takes_spikes_and_leaves_the_time_between_them(tiny):
    subbands = np.random.default_rng(0).normal(size=(14, 2**15)).astype(np.float32)
    spiky = subbands + np.float32(5) * np.isin(np.arange(2**15) // 16, [100, 333, 801])
    clean, quiet = (filtered(each, np.empty((0, 2)), tiny) for each in (spiky, subbands))
    left = (clean - quiet).mean(axis=0).reshape(-1, 16).mean(axis=1)
    assert np.abs(left).max() < 2
    assert left[1000:].std() < 0.02


def test_refilling_restores_white_noise_at_zero_dm():
    rng = np.random.default_rng(0)
    subbands = rng.normal(size=(14, 2**15)).astype(np.float32)
    slow = np.fft.irfft(np.fft.rfft(subbands.mean(axis=0))[:1000], 2**15).astype(np.float32)
    total = refilled(subbands - slow, rng).sum(axis=0)
    assert total.reshape(-1, 64).sum(axis=1).std() == pytest.approx((14 * 64) ** 0.5, rel=0.12)


def test_injection_leaves_no_give_away(tiny):
    (noise,) = white_noise(16384)
    noise[5000:6000] = noise[:, 3] = 128
    empty, injected = (
        make_example([noise], tiny, 16384, snr, np.random.default_rng(1)) for snr in (None, 100)
    )
    added = injected.samples.astype(float) - empty.samples
    assert injected.samples.dtype == np.uint8
    assert added.std() > 1
    assert np.abs(added.mean(axis=0)).max() < 0.05
    assert not added[5000:6000].any()
    assert not added[:, empty.samples.std(axis=0) == 0].any()
    assert not empty.target.any()
    assert injected.target.max() == pytest.approx(1, abs=0.01)
