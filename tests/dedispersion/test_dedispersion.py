from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from unsweep import InputError
from unsweep.dedispersion import Cube, kernels, plan_at, plan_dms, storage
from unsweep.physics import dispersion_delay_s
from unsweep.simulation import make_header


def cube_of(header, samples, channels=None, **options):
    def copy(start, block):
        block[:] = 0
        part = samples[:, start : start + block.shape[1]]
        block[:, : part.shape[1]] = part

    cube = Cube(header, np.arange(header.nchans) if channels is None else channels, 6.0, **options)
    cube.fill(copy)
    return cube


def brute_force(header, samples, dm):
    delays = np.rint(dispersion_delay_s(dm, header.freqs_mhz, header.top_mhz) / header.tsamp_s)
    total = np.zeros(header.nsamples)
    for row, delay in zip(samples, delays.astype(int), strict=True):
        total[: max(len(row) - delay, 0)] += row[delay:]
    return total / (6.0 * len(samples) ** 0.5)


def noise(header):
    shape = header.nchans, header.nsamples
    return np.rint(6 * np.random.default_rng(0).standard_normal(shape)).astype(np.int8)


@pytest.mark.parametrize("memory_bytes", [np.inf, 0], ids=["memory", "scratch"])
@pytest.mark.parametrize(("nchans", "nsamples"), [(3, 777), (100, 20_001), (700, 3000)])
def test_one_series_equals_brute_force(nchans, nsamples, memory_bytes):
    header = make_header(1182, 1582, nchans, 1e-3, nsamples)
    samples = noise(header)
    with cube_of(header, samples, memory_bytes=memory_bytes) as cube:
        for dm in (0, 33.3, 900):
            assert cube.series(dm) == approx(brute_force(header, samples, dm), abs=1e-4)


@pytest.mark.parametrize(("kind", "on_disk"), [("ext4", True), ("tmpfs", False)])
def test_scratch_data_avoid_a_temporary_folder_in_memory(kind, on_disk, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    mounts = f"none {tmp_path} {kind} rw 0 0".encode()
    monkeypatch.setattr("pathlib.Path.read_bytes", lambda _: mounts)
    assert (storage._temporary_disk() == tmp_path) == on_disk


@pytest.mark.parametrize("memory_bytes", [np.inf, 0], ids=["memory", "scratch"])
def test_batches_that_share_a_pass_equal_those_made_alone(memory_bytes, monkeypatch):
    header = make_header(1182, 1582, 700, 256e-6, 20_001)
    plan, cube = plan_dms(header, 0, 400), cube_of(header, noise(header), memory_bytes=memory_bytes)
    shared = [trial.series() for batch in cube.batches(plan) for trial in batch]
    monkeypatch.setattr("unsweep.dedispersion.tree.MOST_BATCHES", 1)
    alone = [trial.series() for batch in cube.batches(plan) for trial in batch]
    assert np.array_equal(np.concatenate(shared), np.concatenate(alone))


def test_reads_beyond_both_ends_are_zero():
    header = make_header(1182, 1582, 8, 1e-3, 1000)
    cube, out = cube_of(header, np.ones((8, 1000), np.int8)), np.empty((2, 50_000), np.float32)
    cube.subbands(0, 1, -20_000, out)
    assert np.flatnonzero(out[0]).tolist() == list(range(20_000, 21_000))


@pytest.mark.parametrize(("nchans", "tsamp_s"), [(5, 1e-3), (96, 256e-6), (2048, 256e-6)])
def test_every_trial_has_unit_noise(nchans, tsamp_s):
    header = make_header(1182, 1582, nchans, tsamp_s, 2**14)
    plan = plan_dms(header, 0, 600)
    trials = [
        (trial.index, trial.series()[: trial.ncomplete])
        for batch in cube_of(header, noise(header)).batches(plan)
        for trial in batch
    ]
    assert [index for index, _ in trials] == list(range(len(plan)))
    for _, series in trials:
        assert series.std() == approx(1, abs=0.015 + 4 / (2 * len(series)) ** 0.5)
        assert abs(series.mean()) < 5 / len(series) ** 0.5


@pytest.mark.parametrize(("band_mhz", "dm_max"), [((1182, 1582), 400), ((325, 375), 40)])
def test_the_narrowest_pulses_keep_97_percent_of_brute_force_snr(band_mhz, dm_max):
    header = make_header(*band_mhz, 512, 64e-6, 2**14)
    plan = plan_dms(header, 0, dm_max)
    rng = np.random.default_rng(0)
    ratios = []
    for index in rng.integers(len(plan), size=12):
        dm, factor = plan.dms[index], plan.decimations[index]
        sigma = plan.widths_s[index] / header.tsamp_s / 2.355
        delays = dispersion_delay_s(dm, header.freqs_mhz, header.top_mhz) / header.tsamp_s
        samples = np.zeros((header.nchans, header.nsamples), np.int8)
        for centre in 1000 + 200 * np.arange(8) + rng.random(8):
            columns = (centre + delays).astype(int)[:, None] + np.arange(-40, 40)
            pulse = 25 * np.exp(-0.5 * ((columns - centre - delays[:, None]) / sigma) ** 2)
            np.put_along_axis(samples, columns, np.rint(pulse).astype(np.int8), axis=1)
        batches = cube_of(header, samples).batches(plan)
        ours = next(t.series() for batch in batches for t in batch if t.index == index)
        coarse = replace(header, tsamp_s=header.tsamp_s * factor, nsamples=2**14 // factor)
        exact = brute_force(coarse, samples.reshape(512, -1, factor).sum(axis=2), dm) / factor**0.5
        # The norm of a noiseless pulse is its matched-filter S/N.
        ratios.append(np.linalg.norm(ours - np.median(ours)) / np.linalg.norm(exact))
    assert min(ratios) > 0.97


def test_saturated_data_do_not_overflow():
    header = make_header(1182, 1582, 9000, 1e-3, 1024)
    cube = cube_of(header, np.full((9000, 1024), 127, np.int8))
    assert next(cube.batches(plan_at(header, [0])))[0].series().min() > 200
    assert cube.series(0) == approx(127 * 9000**0.5 / 6, rel=1e-5)


def test_quartering_matches_numpy():
    block = np.random.default_rng(0).integers(-127, 128, (5, 404), np.int8)
    out = np.empty((5, 101), np.int8)
    kernels.quarter(block, out)
    assert (out == np.clip(np.rint(block.reshape(5, -1, 4).sum(axis=2) / 2), -127, 127)).all()


@given(st.floats(100, 3000), st.integers(4, 12), st.floats(0.03, 0.4), st.floats(0, 50))
def test_no_dm_loses_more_than_allowed(low_mhz, log_nchans, max_loss, dm_min):
    header = make_header(low_mhz, 1.25 * low_mhz, 2**log_nchans, 2e-4, 2**22)
    plan = plan_dms(header, dm_min, 300, max_loss)
    dms = np.linspace(dm_min, 300, 2001)
    dms = dms[dms <= plan.dms[-1]][:, None]
    widths_s = header.observed_width_s(dms, header.tsamp_s)
    near = np.clip(np.searchsorted(plan.dms, dms) + np.array([-1, 0]), 0, len(plan) - 1)
    sweeps_s = (dms - plan.dms[near]) * header.sweep_s_per_dm
    blurs = sweeps_s**2 + 2 * (plan.decimations[near] ** 2 - 1) * header.tsamp_s**2
    assert (1 - (1 + blurs / widths_s**2) ** -0.25).min(axis=1).max() < 1.001 * max_loss


def test_a_dm_beyond_the_file_is_refused():
    with pytest.raises(InputError, match="too short for DM 5000"):
        plan_dms(make_header(nsamples=4096), 5000, 6000)
