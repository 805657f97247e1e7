import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from unsweep.fourier import RealFft, fast_length


@given(st.integers(256, 10**8))
def test_padding_is_small_and_even(nsamples):
    length = fast_length(nsamples)
    assert nsamples <= length < 1.14 * nsamples
    assert length % 2 == 0


@pytest.mark.parametrize("nsamples", [300, 16384, 20011, 128 * 3**5, 128 * 5**4, 150_000, 2**19])
def test_transform_matches_numpy_and_is_undone(nsamples):
    series = np.random.default_rng(0).standard_normal(nsamples, np.float32)
    transform = RealFft(fast_length(nsamples))
    expected = np.fft.rfft(series.astype(float), transform.length, norm="ortho")
    assert np.abs(transform(series) - expected).max() < 1e-5
    assert np.abs(transform.inverse(transform(series))[:nsamples] - series).max() < 1e-5


@given(st.integers(2**14, 2**17))
def test_every_length_is_transformed(nsamples):
    series = np.random.default_rng(nsamples).standard_normal(fast_length(nsamples), np.float32)
    expected = np.fft.rfft(series, norm="ortho")
    assert np.abs(RealFft(len(series))(series) - expected).max() < 1e-5
