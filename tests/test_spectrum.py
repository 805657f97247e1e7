import numpy as np
from pytest import approx

from unsweep.spectrum import bins_within, noise_level, whiten


def test_whitening_flattens_red_noise_and_spares_lines():
    rng = np.random.default_rng(1)
    bins = np.arange(2**16)
    power = 9 * (1 + (2000 / (bins + 1)) ** 2)
    spectrum = (rng.standard_normal((2**16, 2)) @ [1, 1j] * np.sqrt(power / 2)).astype(np.complex64)
    spectrum[[700, 30000]] = np.sqrt(1e4 * power[[700, 30000]])
    level, gains = noise_level(spectrum), np.empty(2**16, np.float32)
    whiten(spectrum, level, gains)

    assert level.white == approx(9, rel=0.02)
    powers = np.abs(spectrum) ** 2
    for band in (slice(20, 200), slice(800, 4000), slice(40000, None)):
        assert powers[band].mean() == approx(1, abs=0.2)
    assert powers[[700, 30000]] == approx(1e4, rel=0.25)
    assert gains[100:] == approx(level.gains(bins[100:]), rel=1e-3)
    assert gains[700] == approx((9 / power[700]) ** 0.5, rel=0.15)


def test_bands_cover_at_least_their_nearest_bin():
    bands_hz = np.array([[1.02, 0.0], [2.0, 0.2], [99.0, 1.0]])
    assert bins_within(bands_hz, 10, 50).tolist() == [10, 19, 20, 21]
