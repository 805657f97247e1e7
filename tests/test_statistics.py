import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import ndimage, stats

from unsweep import statistics
from unsweep.significance import SearchSpace

seeds = st.integers(0, 1000)


@given(seeds, st.integers(1, 30))
def test_medians_match_numpy(seed, count):
    rng = np.random.default_rng(seed)
    values, valid = rng.normal(size=(4, count)), rng.random((4, count)) < 0.6
    assert statistics.median(values) == approx(np.median(values, axis=1))
    expected = [
        np.median(row[ok]) if ok.any() else 0 for row, ok in zip(values, valid, strict=True)
    ]
    assert statistics.median_where(values, valid) == approx(expected)


@given(seeds)
def test_running_median_matches_scipy_away_from_the_ends(seed):
    values = np.random.default_rng(seed).normal(size=40)
    expected = ndimage.median_filter(values, 7)
    assert statistics.running_median(values, 7)[3:-3] == approx(expected[3:-3])


def test_significance_stays_finite_for_any_brightness():
    assert statistics.sigma_of(stats.norm.logsf(4)) == approx(4, abs=1e-3)
    space = SearchSpace(duration_s=600, sweep_s_per_dm=1e-3, dm_span=1000)
    assert statistics.sigma_of(space.log_false_pulsars(1e5, 0.01, 1e-3)) == approx(1e5, rel=1e-4)
    assert statistics.sigma_of(space.log_false_bursts(0.0, 1e-3)) == 0


def test_false_alarms_match_the_peaks_of_smoothed_noise():
    noise = np.random.default_rng(0).standard_normal(4_000_000)
    smooth = ndimage.gaussian_filter1d(noise, 4.0)
    smooth /= smooth.std()
    peaks = (smooth[1:-1] > 3.5) & (smooth[1:-1] > smooth[:-2]) & (smooth[1:-1] > smooth[2:])
    extent = len(noise) / SearchSpace(duration_s=1, sweep_s_per_dm=0).time_error_s(1, 4 * 2.3548)
    assert np.exp(statistics.log_false_alarms(3.5, [extent])) == approx(peaks.sum(), rel=0.2)


def test_a_few_parts_cannot_carry_a_sum():
    assert statistics.without_outliers(np.full(32, 50.0)) == 1
    assert statistics.without_outliers(np.r_[np.full(8, 50.0), np.zeros(24)]) == 1
    assert statistics.without_outliers(np.r_[50.0, 50.0, np.zeros(30)]) < 0.1
