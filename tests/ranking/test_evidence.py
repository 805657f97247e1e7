from dataclasses import replace

import numpy as np
from pytest import approx

from unsweep.candidates import Fold
from unsweep.physics import FWHM_PER_SIGMA, dispersion_delay_s
from unsweep.ranking.evidence import fold_features

DUTY, FREQS_MHZ = 0.05, np.linspace(1500, 1300, 16)


def pulse(nbins, phase=0.5):
    offsets = (np.arange(nbins) / nbins - np.asarray(phase)[..., None] + 0.5) % 1 - 0.5
    return np.exp(-0.5 * (FWHM_PER_SIGMA * offsets / DUTY) ** 2)


def fold_of(nbins=128, times=1.0, bands=1.0, noise=0.0):
    """A 1 s pulsar at DM 500, with the DM curve that plain NumPy gives."""
    heights = np.outer(np.ones(16) * times, np.ones(16) * bands)
    cube = heights[..., None] * pulse(nbins)
    cube += np.random.default_rng(0).normal(0, noise, cube.shape)
    trials = np.linspace(0, 1000, 65)
    delays = dispersion_delay_s(1.0, FREQS_MHZ)
    smeared = pulse(nbins, 0.5 + np.outer(trials - 500, delays - delays.mean()))
    template = pulse(nbins) - pulse(nbins).mean()
    profiles = np.einsum("s,dsb->db", heights.sum(axis=0), smeared)
    curve = np.max([profiles @ np.roll(template, shift) for shift in range(nbins)], axis=0)
    return Fold(
        period_s=1.0, dm=500, duration_s=60, profile=cube.sum(axis=(0, 1)),
        time_phase=cube.sum(axis=1), freq_phase=cube.sum(axis=0), subband_mhz=FREQS_MHZ,
        dm_trials=trials, dm_snr=curve,
    )  # fmt: skip


def test_a_gaussian_pulsar_has_the_features_of_theory():
    found = fold_features(fold_of(noise=0.05), DUTY)
    assert found["narrow_ratio"] == approx(0.6**0.5, abs=0.04)
    assert found["time_best_quarter"] == approx(0.25, abs=0.01)
    assert found["band_worst_half"] == approx(0.5, abs=0.01)
    assert max(found["time_modulation"], found["band_wander"], found["dm_curve_scatter"]) < 0.05
    assert abs(found["dm_curve_excess"]) < 0.05


def test_range_offset_and_phase_change_nothing():
    fold = fold_of(noise=1.0)
    images = ("profile", "time_phase", "freq_phase")
    moved = replace(fold, **{n: np.roll(getattr(fold, n), 37, -1) / 255 + 9 for n in images})
    assert fold_features(moved, DUTY) == approx(fold_features(fold, DUTY), abs=1e-3)


def test_the_number_of_bins_changes_little():
    fold = fold_of(256, noise=1.0)
    images = ("profile", "time_phase", "freq_phase")
    halved = {n: getattr(fold, n)[..., ::2] + getattr(fold, n)[..., 1::2] for n in images}
    assert fold_features(replace(fold, **halved), DUTY) == approx(
        fold_features(fold, DUTY), abs=0.03
    )


def test_a_signal_in_one_sub_band_or_moment_is_not_persistent():
    one = np.arange(16) == 3
    narrow, brief = (
        fold_features(fold_of(noise=0.01, **{n: one}), DUTY) for n in ("bands", "times")
    )
    assert [narrow["band_best_eighth"], brief["time_best_eighth"]] == approx([1, 1], abs=0.02)
    assert narrow["dm_curve_excess"] > 0.4


def test_a_bare_or_flat_profile_gives_what_it_can():
    bare = Fold(period_s=1.0, dm=0, duration_s=60, profile=pulse(64))
    assert "wide_ratio" in fold_features(bare, DUTY)
    flat = replace(bare, profile=np.ones(64), time_phase=np.ones((8, 64)))
    assert set(fold_features(flat, DUTY)) == {"duty", "mains_offset"}
