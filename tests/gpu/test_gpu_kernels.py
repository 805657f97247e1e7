"""Each GPU stage against the CPU's, on the same input."""

from functools import partial

import numpy as np
import pytest

from unsweep.candidates import Search
from unsweep.dedispersion import Cube, Trial, plan_at, plan_dms
from unsweep.fourier import RealFft, fast_length, low_passed
from unsweep.searches import Boxcars, PeriodicSearch, PeriodicSettings, acceleration, ffa, periodic
from unsweep.searches.coherent import follow_up
from unsweep.searches.harmonics import MOST_PEAKS, HarmonicSums
from unsweep.simulation import make_header
from unsweep.spectrum import noise_level, whiten
from unsweep.threads import Workers

pytestmark = pytest.mark.usefixtures("cupy")
TSAMP_S = 5e-4


def some_series(nsamples):
    """Noise alone, with a faint pulsar, with a very bright one, and with drift and bursts."""
    rng = np.random.default_rng(nsamples)
    series = rng.standard_normal((4, nsamples))
    time = np.arange(nsamples)
    series[1] += 12 * (nsamples * 0.04) ** -0.5 * (time / 61.37 % 1 < 0.04)
    series[2] += 20 * (time / 187.21 % 1 < 0.01)
    series[3] += np.cumsum(rng.standard_normal(nsamples)) / 30
    series[3, :2] += 9
    series[3, -3:] += 9
    series[3, nsamples // 2 :][:40] += 3
    return (series - series.mean(axis=1, keepdims=True)).astype(np.float32)


def trials_of(series):
    count = series.shape[1]
    shape = {"tsamp_s": TSAMP_S, "nsamples": count}
    return [
        Trial(index=index, dm=float(index), ncomplete=count - 20 * index, sums=sums, **shape)
        for index, sums in enumerate(series)
    ]


def whitened(series):
    spectra = np.array([RealFft(fast_length(len(row)))(row) for row in series])
    gains = np.empty(spectra.shape, np.float32)
    for spectrum, out in zip(spectra, gains, strict=True):
        whiten(spectrum, noise_level(spectrum), out)
    return spectra, gains


@pytest.mark.parametrize(
    ("nchans", "nsamples", "dm_max", "decimation", "memory_bytes"),
    [(37, 3001, 900, 0, np.inf), (300, 1500, 60, 0, 0), (4, 300_001, 0, 2, np.inf),
     (16, 9000, 0, 256, np.inf)],
)  # fmt: skip
def test_dedispersion_gives_the_same_sums(nchans, nsamples, dm_max, decimation, memory_bytes):
    from unsweep.gpu.dedispersion import GpuCube

    header = make_header(1182, 1582, nchans, TSAMP_S, nsamples, 8)
    rng = np.random.default_rng(0)
    cube = Cube(header, np.delete(np.arange(nchans), 2), 12.0, memory_bytes=memory_bytes)

    def clean(_start, block):
        block[:] = rng.normal(0, 12, block.shape)
        block[:, 700:720] = 127

    cube.fill(clean)
    plan = plan_at(header, [90, 90.1], decimation) if decimation else plan_dms(header, 0, dm_max)
    with cube, Workers(2) as workers:
        copy = GpuCube(cube, plan, workers)
        for batch, expected in zip(cube.schedule(plan), cube.batches(plan), strict=True):
            series = copy.dedisperse(*batch)[1].get()
            for row, trial in zip(series, expected, strict=False):
                np.testing.assert_allclose(row[: trial.nsamples], trial.series(), rtol=1e-6)
                assert not row[trial.nsamples :].any()


@pytest.mark.parametrize(("nsamples", "max_width_s"), [(256, 0.1), (5003, 1e-4), (70_001, 0.1)])
def test_boxcars_give_the_same_events(nsamples, max_width_s):
    from unsweep.gpu.boxcars import find_events
    from unsweep.gpu.dedispersion import upload_series

    trials = trials_of(some_series(nsamples))
    boxcars = Boxcars(nsamples, max_width_s)
    expected = np.concatenate([boxcars(t.series(), TSAMP_S, t.dm, t.ncomplete) for t in trials])
    events = find_events(upload_series(trials), trials, max_width_s)
    expected, events = (np.sort(e, order=["dm", "time_s", "width_s"]) for e in (expected, events))
    assert len(events) == len(expected) > 0
    for name in events.dtype.names:
        np.testing.assert_allclose(events[name], expected[name], rtol=1e-4)


@pytest.mark.parametrize("nsamples", [256, 5003, 150_001])
def test_spectra_are_whitened_alike(nsamples):
    from unsweep.gpu import fourier
    from unsweep.gpu.dedispersion import upload_series

    series = some_series(nsamples)
    expected, expected_gains = whitened(series)
    birdies = np.array([20, 21, 99])
    expected[:, birdies] = expected_gains[:, birdies] = 0
    spectra = fourier.spectra_of(upload_series(trials_of(series)))
    gains = fourier.Whitener(expected.shape[1], birdies)(spectra, 4)
    np.testing.assert_allclose(gains.get(), expected_gains, atol=1e-3)
    np.testing.assert_allclose(spectra[:4].get().view(np.complex64), expected, 1e-3, 1e-3)
    slow = fourier.low_passed(spectra, np.array([3, 1]), 120)[:2].get()
    np.testing.assert_allclose(slow, [low_passed(expected[row], 120) for row in (3, 1)], 1e-3, 1e-2)


def test_resampling_moves_the_same_samples():
    from unsweep.gpu import fourier
    from unsweep.gpu.dedispersion import upload_series

    series = some_series(20_011)
    rows, accels = np.array([2, 0, 2]), np.array([-3e6, 0, 5e5])
    curvatures = acceleration.curvature_of(accels, TSAMP_S)
    result = fourier.resampled(upload_series(trials_of(series)), 20_011, rows, curvatures).get()
    for got, row, accel in zip(result, rows, accels, strict=False):
        expected = np.zeros_like(got)
        acceleration.resample(series[row], TSAMP_S, accel, expected)
        np.testing.assert_allclose(got * len(got) ** 0.5, expected, rtol=1e-6)


@pytest.mark.parametrize("nsamples", [256, 70_001])
def test_harmonic_sums_give_the_same_peaks(cupy, nsamples):
    from unsweep.gpu.harmonics import harmonic_peaks

    spectra, _ = whitened(some_series(nsamples))
    limits = 5, nsamples / 3, 40
    rows, *peaks = harmonic_peaks(cupy.asarray(spectra.view(np.float32)), 4, *limits)
    for row, spectrum in enumerate(spectra):
        expected = np.column_stack(HarmonicSums(len(spectrum))(spectrum, *limits))
        assert sorted(np.column_stack(peaks)[rows == row].tolist()) == sorted(expected.tolist())
    assert np.bincount(rows).max() == MOST_PEAKS or nsamples == 256


def test_follow_up_gives_the_same_snr(cupy):
    from unsweep.gpu.coherent import FollowUp

    spectra, gains = whitened(some_series(20_480))
    rng = np.random.default_rng(1)
    bins = np.concatenate([[20_480 / 61.37, 2.5, 10_239], np.exp(rng.uniform(1.5, 9, 60))])
    duties = np.concatenate([[0.04], np.exp(rng.uniform(-6.5, -0.8, 62))])
    on_gpu = cupy.asarray(spectra.view(np.float32)), cupy.asarray(gains)
    rows = np.full(len(bins), 1)
    refined = FollowUp()(on_gpu[0], rows, on_gpu[1], rows + 2, bins, duties)
    expected = follow_up(spectra[1], gains[3], bins, duties)
    assert refined[0, 2] > 9
    np.testing.assert_allclose(refined[:, 2], expected[:, 2], atol=1e-3)
    np.testing.assert_allclose(refined[:, :2], expected[:, :2], rtol=1e-9)


def plain_scan(scan, series):
    """What `Scan.run` gives, without its rounding to 16 bits."""
    coarse = series[: scan.nsamples * scan.factor].reshape(-1, scan.factor).sum(axis=1)
    excess = []
    for base, (bins, count) in enumerate(zip(scan.bins, scan.rows, strict=True)):
        rows = coarse[: bins * count].reshape(count, bins)
        sums = ffa.ffa_transform(rows - rows.mean(axis=1, keepdims=True)).cumsum(axis=1)
        drifts = np.arange(scan.ntrials[base])
        heights = np.column_stack([
            (np.roll(sums, -width, 1) - sums).max(axis=1)[drifts - drifts % max(1, width // 2)]
            for width in scan.widths
        ])  # fmt: skip
        excess.append(heights * scan.scales[base] - scan.penalties[base])
    return np.concatenate(excess).max(axis=1), np.concatenate(excess).argmax(axis=1)


@pytest.mark.parametrize(
    ("nsamples", "factor", "bins", "most_cells"),
    [(5003, 1, (8, 70), 1 << 20), (20_011, 3, (180, 200), 50_000), (700, 1, (300, 384), 1)],
)
def test_ffa_gives_the_same_periods(cupy, nsamples, factor, bins, most_cells):
    from unsweep.gpu.ffa import GpuScan

    series = some_series(nsamples)
    scan = ffa.Scan(nsamples, factor, *bins, 0.3, lambda _turns, duties: 3 + 0 * duties)
    sums = cupy.asarray(np.cumsum(series, axis=1, dtype=float))
    found = GpuScan(scan, most_cells)(sums, np.array([2, 0, 1]))
    for peaks, row in zip(found, series[[2, 0, 1]], strict=True):
        excess, widths = plain_scan(scan, row)
        above = np.flatnonzero(excess > 0)
        trials = above[periodic.local_maxima(above, excess[above])]
        expected = np.column_stack(scan.describe(trials, widths[trials]))
        assert sorted(np.column_stack(peaks).tolist()) == sorted(expected.tolist())
    assert len(found[0][0])


def test_periodic_search_in_pieces_gives_the_same_peaks():
    from unsweep.gpu.dedispersion import upload_series
    from unsweep.gpu.periodic import GpuPeriodicSearch

    series = some_series(4001)
    settings = PeriodicSettings(accel_max_m_s2=1e6, birdies_hz=np.array([[50.0, 1.0]]))
    search = PeriodicSearch(4001, TSAMP_S, settings)
    octaves = np.array([[1, 1], [0, 0], [1, 0], [0, 1]], bool)
    widths_s = np.array([1e-3, 5e-4, 1.0, 5e-4])
    expected = np.concatenate(list(map(search, series, range(4), widths_s, octaves)))
    rows = upload_series(trials_of(series))
    peaks = GpuPeriodicSearch(search, 1 << 16)(rows, np.arange(4), widths_s, octaves)
    assert len(np.unique(peaks["accel_m_s2"])) > 8
    order = ["dm", "accel_m_s2", "snr"]
    got, wanted = (np.sort(p[p["searches"] == Search.FFT], order=order) for p in (peaks, expected))
    np.testing.assert_allclose(got["snr"], wanted["snr"], atol=0.01)
    # The CPU's FFA rounds its sums, so the two differ in peaks at the threshold.
    got, wanted = (p[p["searches"] == Search.FFA] for p in (peaks, expected))
    assert set(got["dm"]) == set(wanted["dm"])
    assert np.isin(wanted["period_s"], got["period_s"]).mean() > 0.9


def test_no_hit_is_lost_when_the_list_overflows(cupy):
    from unsweep.gpu.ffa import _collect
    from unsweep.gpu.launch import gather_hits

    best = cupy.asarray(np.full((2, 50), 256, np.uint64))
    rows, hits = gather_hits(partial(_collect, (1, 2), 64, best), capacity=7)
    assert (rows * 50 + hits[:, 0]).tolist() == list(range(100))
