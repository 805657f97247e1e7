import numpy as np
import pytest
from scipy import fft, stats

from unsweep.simulation import make_header, simulated
from unsweep.simulation.noise import fill_normal, fill_uniform


def splitmix(key, positions):
    bits = np.uint64(key) + positions.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> 27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> 31)


def test_kernels_match_plain_numpy():
    bits = splitmix(12345, 2**40 + np.arange(10_001))
    values = np.empty(2 * len(bits), np.float32)

    fill_uniform(values, np.uint64(12345), 2**40)
    assert np.array_equal(values, (np.concatenate([bits >> 41, bits % 2**23]) + 0.5) / 2**23)

    fill_normal(values, np.uint64(12345), 2**40)
    radius = np.sqrt(-2 * np.log(((bits >> 33) + 0.5) / 2**31))
    angle = np.pi * bits.astype(np.uint32).view(np.int32) / 2**31
    assert values == pytest.approx(np.r_[radius * np.sin(angle), radius * np.cos(angle)], abs=3e-5)


def test_a_long_series_is_white_and_gaussian():
    count = 2**23
    series = simulated(make_header(nsamples=count, nbits=32, series_dm=0)).read(0, count)[:, 0]
    series = (series - 64) / 8
    assert series.std() == pytest.approx(1, abs=0.001)
    assert np.sum(abs(series) > 4) == pytest.approx(2 * stats.norm.sf(4) * count, rel=0.15)
    powers = abs(fft.rfft(series)) ** 2 / count
    assert powers.max() < np.log(count) + 5
    assert abs(fft.irfft(powers)[1:]).max() * np.sqrt(count) < 6.5  # No lag repeats.


def test_no_shift_in_time_and_channel_finds_the_same_noise():
    header = make_header(nchans=128, nsamples=2**13, nbits=32)
    first, second = (
        (simulated(header, seed=seed, bandpass=np.ones(128)).read(0, 2**13) - 64) / 8
        for seed in (0, 1)
    )
    for other in (first, second):
        lags = fft.irfft2(fft.rfft2(first) * fft.rfft2(other).conj()) / np.sqrt(first.size)
        assert abs(lags.ravel()[1:]).max() < 6
    assert abs(lags[0, 0]) < 4
