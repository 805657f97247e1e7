import numpy as np
import pytest

from unsweep.simulation import Interference, Periodic, make_header, simulated

HEADER = make_header(nchans=50, tsamp_s=1e-3, nsamples=40_000, nbits=32)


def spoil(**settings):
    """The plan, the noise, and the spoilt data, in units of the noise."""
    clean, spoilt = (
        simulated(HEADER, [], interference, bandpass=np.ones(50))
        for interference in (None, Interference(**settings))
    )
    return spoilt.plan, (clean.read(0, 40_000) - 64) / 8, (spoilt.read(0, 40_000) - 64) / 8


def test_noisy_channels_are_noisy_and_pulsed():
    plan, noise, data = spoil(noisy_fraction=0.1)
    assert len(plan.noisy_channels) == 5
    for channel, gain, height, period, duty, phase in plan.noisy_channels:
        on = (np.arange(len(noise)) / period + phase) % 1 < duty
        noise[:, channel] = noise[:, channel] * gain + 4 * (gain - 1) + height * on
    assert abs(data - noise).max() < 1e-4


def test_spikes_and_patches_are_where_the_plan_says():
    plan, noise, data = spoil(spikes_per_s=2, patches_per_s=1)
    assert (len(plan.spikes), len(plan.patches)) == pytest.approx((80, 40), rel=0.4)
    for start, stop, low, high, height, gain, ripple, phase in [*plan.patches, *plan.spikes]:
        noise[start:stop, low:high] *= gain
        noise[start:stop, low:high] += height * (1 + np.cos(ripple * np.r_[low:high] + phase) / 2)
    assert abs(data - noise).max() < 1e-4


def test_mains_has_its_snr_and_harmonics():
    _, noise, data = spoil(mains_snr=100, mains_hz=60, mains_harmonics=3, mains_wander_hz=0)
    series = (data - noise).sum(axis=1) / np.sqrt(50)
    snrs = abs(np.fft.rfft(series))[60 * 40 :: 60 * 40] * np.sqrt(2 / len(series))
    assert snrs[:4] == pytest.approx([100, 50, 33, 0], rel=0.06, abs=0.1)


def test_red_noise_meets_the_white_at_its_knee():
    _, noise, data = spoil(red_knee_hz=5, red_index=2)
    window = np.hanning(len(data))
    series = (data - noise).sum(axis=1) / np.sqrt(50) * window
    powers = abs(np.fft.rfft(series)) ** 2 / np.sum(window**2)
    freqs_hz = np.fft.rfftfreq(len(series), 1e-3)
    for low_hz, high_hz in [(0.5, 5), (5, 20)]:
        chosen = (freqs_hz > low_hz) & (freqs_hz < high_hz)
        assert np.mean((powers * (freqs_hz / 5) ** 2)[chosen]) == pytest.approx(1, rel=0.25)


def test_periodic_interference_is_undispersed():
    _, noise, data = spoil(periodic=[Periodic(0.1, 40, band_mhz=(1200, 1300))])
    fold = (data - noise).reshape(400, 100, 50).sum(axis=0) / np.sqrt(400)
    assert np.linalg.norm(fold) == pytest.approx(40, rel=0.01)
    assert np.ptp(fold[:, fold.any(axis=0)], axis=1).max() < 1e-3
