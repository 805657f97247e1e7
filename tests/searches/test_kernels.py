import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from unsweep import InputError
from unsweep.physics import spin_phase
from unsweep.searches import (
    PeriodicSettings,
    acceleration,
    ffa_transform,
    find_events,
    find_peaks,
    harmonics,
    periodogram,
)
from unsweep.searches.coherent import follow_up


def noise(count, seed=0):
    return np.random.default_rng(seed).standard_normal(count, np.float32)


def pulsar(count, period, duty, snr, accel=0.0, tsamp_s=1.0):
    phases = spin_phase((np.arange(count) + 0.5) * tsamp_s, period, accel, count * tsamp_s)
    train = np.exp(-4 * np.log(2) * (((phases + 0.3) % 1 - 0.5) / duty) ** 2)
    train -= train.mean()
    return (train * snr / np.linalg.norm(train)).astype(np.float32)


def test_harmonic_sums_match_numpy():
    count = 6000
    powers = np.pad(np.random.default_rng(0).exponential(size=count), (0, 96)).astype(np.float32)
    limits = np.array([7, 9, 13, 19, 30, 51], np.float32)
    hits = np.empty((1000, 3))
    hits = hits[: harmonics._sum_harmonics(powers, count, np.tile(limits, (8, 1)), hits)]
    for stage, limit in enumerate(limits):
        n = 2**stage
        places = (np.arange(count)[:, None] * np.arange(1, n + 1) + n // 2) // n
        excess = powers[places].sum(axis=1) - limit
        indices, _, found = hits[hits[:, 1] == stage].T
        assert found == approx(excess[indices.astype(int)], abs=1e-4)
        above = np.flatnonzero(excess > 0)
        assert len(above)
        assert np.abs(above[:, None] - indices).min(axis=1).max() <= 6


@pytest.mark.parametrize("duty", [0.004, 0.03, 0.3])
@pytest.mark.parametrize("turns", [40.0, 53.5, 61.27])
def test_follow_up_recovers_the_matched_filter_snr(duty, turns):
    spectrum = np.fft.rfft(pulsar(2**16, 2**16 / turns, duty, 100), norm="ortho")
    guess = np.array([turns + 0.5 * duty]), np.array([1.2 * duty])
    gains = np.ones(len(spectrum), np.float32)
    ((found, width, snr),) = follow_up(spectrum.astype(np.complex64), gains, *guess)
    assert 95 < snr < 101
    assert found == approx(turns, abs=0.3 * duty)
    assert width == approx(duty, rel=0.3)


def reference_ffa(rows):
    count = len(rows)
    if count == 1:
        return rows
    head, tail = reference_ffa(rows[: count // 2]), reference_ffa(rows[count // 2 :])
    result = np.empty_like(rows)
    for drift in range(count):
        # Ties, which can go either way, do not occur for the even counts used here.
        h, t = (round(drift * (len(half) - 1) / (count - 1)) for half in (head, tail))
        result[drift] = head[h] + np.roll(tail[t], t - drift)
    return result


@pytest.mark.parametrize("shape", [(1, 20), (2, 5), (16, 10), (64, 16), (32, 77), (128, 250)])
def test_ffa_matches_numpy(shape):
    rows = noise(shape)
    assert ffa_transform(rows) == approx(reference_ffa(rows), abs=1e-4)


@given(st.integers(2, 90), st.integers(3, 70), st.floats(0, 1))
def test_ffa_gathers_a_drifting_pulse_and_keeps_every_sample(count, bins, share):
    drift = round(share * (count - 1))
    rows = np.zeros((count, bins))
    rows[np.arange(count), np.rint(np.arange(count) * drift / (count - 1)).astype(int) % bins] = 1
    folds = ffa_transform(rows)
    assert folds.sum(axis=1) == approx(count)
    assert folds[drift, np.unique(np.arange(-2, 3) % bins)].sum() == count


@pytest.mark.parametrize("bins", [(240, 260), (10, 12)])
def test_periodogram_peaks_at_the_period(bins):
    series = noise(2**16) + pulsar(2**16, 0.7331, 0.1, 30, tsamp_s=1e-3) + 100
    result = periodogram(series, 1e-3, 0.1, 3, bins_min=bins[0], bins_max=bins[1])
    best = result.snr.argmax()
    assert result.periods_s[best] == approx(0.7331, abs=1e-3)
    assert (25 if bins[0] > 100 else 18) < result.snr[best] < 31
    assert result.duty_cycles[best] == approx(0.13, abs=0.06)
    steps = np.diff(result.periods_s) / result.periods_s[1:] ** 2 * 2**16 * 1e-3
    assert steps.max() < 1.2 / min(bins[0], 100)  # in turns of drift


def test_periodogram_of_red_noise_is_as_low_as_that_of_white():
    red = noise(2**16) + np.cumsum(noise(2**16, 1)) * 0.02
    assert 3.5 < periodogram(red, 1e-3, 0.5, 10).snr.max() < 5.8
    with pytest.raises(InputError):
        periodogram(red, 1e-3, 50, 60)


def test_resampling_matches_numpy():
    series, out = np.arange(100_003, dtype=np.float32), np.empty(100_003, np.float32)
    acceleration.resample(series, 1e-3, 2e4, out)
    clock = spin_phase((out[200:-200] + 0.5) * 1e-3, 1e-3, 2e4, 100.003) + 100_003 / 2
    assert clock == approx(series[200:-200] + 0.5, abs=0.6)


@pytest.mark.parametrize("accel", [-3000, 3000])
def test_peaks_have_the_period_and_acceleration(accel):
    series = noise(2**18) + pulsar(2**18, 0.0046, 0.12, 14, accel, 256e-6)
    best = find_peaks(series, 256e-6, PeriodicSettings(ffa=False, accel_max_m_s2=4000))[0]
    assert best["period_s"] == approx(0.0046, rel=1e-5)
    assert best["accel_m_s2"] == approx(accel, abs=150)
    assert best["snr"] == approx(14, abs=2.5)


def test_birdies_are_left_out():
    series = noise(2**16) + pulsar(2**16, 0.0125, 0.5, 50, tsamp_s=1e-3)
    settings = PeriodicSettings(birdies_hz=np.array([[80.0, 1.0], [160.0, 1.0]]))
    assert find_peaks(series, 1e-3)[0]["snr"] > 45
    assert find_peaks(series, 1e-3, settings)[0]["snr"] < 7


@given(st.integers(0, 9999), st.integers(1, 64))
def test_a_boxcar_is_found_anywhere_with_most_of_its_snr(start, width):
    series = np.zeros(10_000, np.float32)
    width = min(width, len(series) - start)
    series[start : start + width] = 20 / width**0.5
    events = find_events(series, 1e-3)
    best = events[events["snr"].argmax()]
    assert 0.8 * 20 < best["snr"] < 20.01
    assert best["time_s"] == approx((start + width / 2) * 1e-3, abs=width * 0.6e-3)


def test_events_match_numpy_sums():
    series = noise(50_000)
    events = find_events(series, 1.0, max_width_s=300, threshold=3.5)
    widths = events["width_s"].astype(int)
    starts = (events["time_s"] - widths / 2).astype(int)
    sums = [series[a : a + w].sum() / w**0.5 for a, w in zip(starts, widths, strict=True)]
    assert len(events) > 20
    assert events["snr"] == approx(sums, abs=0.3)


def test_drifts_and_floods_make_a_bounded_number_of_events():
    assert len(find_events(noise(2**18) + 5 * np.sin(np.arange(2**18) / 4e4), 1e-3)) < 10
    flood = noise(2**20)
    flood[::50] += 30
    flood[777_777] = 300
    events = find_events(flood, 1e-3)
    assert len(events) < 8000
    assert events["time_s"][events["snr"].argmax()] == approx(777.7775)
