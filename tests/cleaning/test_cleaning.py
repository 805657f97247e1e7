import numpy as np
import pytest
from pytest import approx

import unsweep
from unsweep.cleaning import Cleaner, UserMask, kernels
from unsweep.observation import ArrayObservation
from unsweep.simulation import Burst, Interference, Pulsar


def cleaned(cleaner, header, block=2**14):
    parts = np.empty((-(-header.nsamples // block), header.nchans, block), np.int8)
    for index, part in enumerate(parts):
        cleaner.clean(index * block, part)
    return np.hstack(parts)[:, : header.nsamples]


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_kernels_match_numpy(dtype):
    rng = np.random.default_rng(0)
    block = rng.normal(100, 10, (300, 37)).astype(dtype)
    if dtype == np.float32:
        block[rng.random(block.shape) < 0.1] = np.nan
    present = rng.random(300) < 0.9
    tiles = np.array_split(np.where(present[:, None], block, np.nan), [128, 256])
    means, variances = np.empty((2, 3, 37), np.float32)
    kernels.tile_moments(block, present, 128, means, variances)
    assert means == approx(np.array([np.nanmean(t, axis=0) for t in tiles]), rel=1e-5)
    assert variances == approx(np.array([np.nanvar(t, axis=0, ddof=1) for t in tiles]), rel=1e-4)

    gains = (rng.random((3, 37)) * (rng.random((3, 37)) < 0.9)).astype(np.float32)
    offset, gain = (a.repeat(128, axis=0)[:300] for a in (means, gains))
    scaled = (block - offset) * gain
    sums = np.empty((2, 300), np.float32)
    kernels.subband_sums(block, 128, means, gains, np.array([0, 20, 37]), sums)
    assert sums[1] == approx(np.nansum(scaled[:, 20:], axis=1), abs=1e-3)

    common, couplings = rng.normal(size=300).astype("f4"), rng.random(37).astype("f4")
    out, no_dither = np.zeros((37, 320), np.int8), np.zeros(5000, np.float32)
    kernels.to_byte_rows(
        block, present, 128, means, gains, common, couplings, no_dither, 0, out.view(np.int32), 0
    )
    expected = np.nan_to_num(scaled - np.outer(common, couplings)) * (gain > 0) * present[:, None]
    assert np.abs(out[:, :300].T - expected).max() <= 0.501


@pytest.mark.parametrize("nbits", [1, 2, 8, 32])
def test_clean_noise_stays_white_and_unmasked(beam, nbits):
    data, mask = unsweep.clean(beam(nbits=nbits, nchans=256))
    series = data.series(50)[:-256]
    assert series.std() == approx(1, abs=0.02)
    assert series.reshape(-1, 128).sum(axis=1).std() / 128**0.5 == approx(1, abs=0.15)
    assert mask.masked.mean() < 0.005
    assert len(mask.spike_times_s) == len(mask.birdies_hz) == 0


def test_each_kind_of_interference_is_found(beam):
    kinds = Interference.typical(spikes_per_s=1, patches_per_s=0.3, noisy_fraction=0.04)
    observation = beam(interference=kinds, nchans=256, seed=3)
    plan, tsamp_s = observation.plan, observation.header.tsamp_s
    data, mask = unsweep.clean(observation)

    assert mask.masked[:, plan.noisy_channels["channel"]].all()
    shares = []
    for patch in plan.patches:
        row = (patch["start"] + min(patch["stop"], 2**15)) // 2 * len(mask.masked) // 2**15
        shares += [*mask.masked[row, patch["first_channel"] : patch["stop_channel"]]]
    assert np.mean(shares) > 0.8
    for spike in plan.spikes:
        assert np.abs(mask.spike_times_s - spike["start"] * tsamp_s).min() < 0.01
    assert mask.birdies_hz[:, 0] == approx(50 * np.arange(1, 7), abs=0.1)
    assert mask.masked.mean() < 0.08
    for dm in (0, 40):
        assert data.series(dm).max() < 5.5
        assert data.series(dm).std() == approx(1, abs=0.05)


@pytest.mark.parametrize(
    "source",
    [
        Pulsar(0.5, dm=5, snr=60, width_s=0.002),
        Pulsar(0.253, dm=3, snr=30, width_s=0.01),
        Pulsar(0.006, dm=2.6, snr=100, width_s=0.001),
        Pulsar(0.7, dm=27, snr=500, width_s=0.01),
        Burst(5.0, dm=8, snr=50, width_s=0.002),
    ],
    ids=lambda source: f"dm{source.dm}",
)
def test_low_dm_sources_pass_through(beam, source):
    def height(**options):
        series = unsweep.clean(beam(source, nchans=256), **options)[0].series(source.dm)
        return series @ template

    quiet = unsweep.clean(beam(nchans=256), clean=False)[0].series(source.dm)
    template = unsweep.clean(beam(source, nchans=256), clean=False)[0].series(source.dm) - quiet
    assert height() > 0.9 * height(clean=False)


def test_blocks_do_not_change_the_result(beam):
    observation = beam(interference=Interference.typical(), nsamples=30_001)
    cleaner = Cleaner(observation)
    assert (
        cleaned(cleaner, observation.header) == cleaned(cleaner, observation.header, 1024)
    ).all()


def test_the_users_bands_and_cells_are_blank(beam):
    observation = beam()
    cells = np.zeros((4, 64), bool)
    cells[2, 50] = True
    user = UserMask(bands_mhz=((1500, 1520),), cells=cells, interval_s=2**13 * 512e-6)
    samples = cleaned(Cleaner(observation, user), observation.header)
    blank = ~samples.reshape(64, 4, -1).any(axis=2)
    freqs_mhz = observation.header.freqs_mhz
    assert (blank == cells.T | ((freqs_mhz > 1500) & (freqs_mhz < 1520))[:, None]).all()


def test_channels_count_up_from_the_lowest_frequency(beam):
    masked = unsweep.clean(beam(), zap_channels="0:2,10", zap_mhz=[1580])[1].masked
    assert np.flatnonzero(masked.all(axis=0)).tolist() == [0, 53, 61, 62, 63]
    with pytest.raises(unsweep.InputError, match="channels 0 to 63"):
        unsweep.clean(beam(), zap_channels="60:64")


def test_data_without_noise_are_refused(beam):
    with pytest.raises(unsweep.InputError, match="every channel is constant"):
        unsweep.clean(ArrayObservation(beam().header, np.ones((2**15, 64), np.uint8)))
    with pytest.raises(unsweep.InputError, match="series is constant"):
        unsweep.clean(unsweep.from_array(np.zeros(5000), 1e-3))


def test_a_series_loses_its_level_padding_and_hum():
    times_s = np.arange(60_000) * 1e-3
    noise = np.random.default_rng(0).standard_normal(60_000)
    samples = 1e6 + 300 * (noise + np.sin(2 * np.pi * 59.98 * times_s))
    samples[50_000:] = 1e6 + 900
    samples[1234] = np.nan
    data, mask = unsweep.clean(unsweep.from_array(samples, 1e-3))
    series = data.series()
    assert not series[50_000:].any()
    assert series[:50_000].std() == approx(1, abs=0.05)
    assert np.corrcoef(series[:50_000], noise[:50_000])[0, 1] > 0.98
    assert mask.birdies_hz[:, 0] == approx(60, abs=0.5)
