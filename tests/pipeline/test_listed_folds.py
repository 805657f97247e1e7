from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from unsweep.candidates import Fold
from unsweep.formats.events.headers import UNKNOWN, with_band
from unsweep.formats.folds import FoldFile
from unsweep.pipeline.listed_folds import measure_fold, rank_fold


def fold_file(snr, dm=100.0, parts=slice(None), bands=slice(None), seed=0, bin_sigma=None):
    cube = np.random.default_rng(seed).normal(size=(32, 16, 128))
    pulse = np.exp(-0.5 * (2.355 * (np.arange(128) - 40) / 6) ** 2)
    pulse -= pulse.mean()
    cells = cube[parts, bands, 0].size
    cube[parts, bands] += pulse / np.linalg.norm(pulse) * snr * 512**0.5 / cells
    fold = Fold(
        period_s=0.2,
        dm=dm,
        duration_s=500.0,
        profile=cube.sum((0, 1)),
        time_phase=cube.sum(1),
        freq_phase=7 * cube.sum(0),
        subband_mhz=np.linspace(1490, 1210, 16),
    )
    header = with_band(UNKNOWN, 1200, 1500)
    return FoldFile(
        name="a", path="a", header=header, fold=fold, quoted_period_s=0.2, bin_sigma=bin_sigma
    )


@pytest.mark.parametrize("bin_sigma", [None, 512**0.5])
def test_the_snr_and_width_are_those_put_in(bin_sigma):
    found = [measure_fold(fold_file(20, seed=seed, bin_sigma=bin_sigma)) for seed in range(10)]
    assert np.mean([m.snr for m in found]) == approx(20, rel=0.07)
    assert np.mean([m.width_s for m in found]) == approx(0.2 * 6 / 128, rel=0.1)
    assert found[0].fold.dm_trials[found[0].fold.dm_snr.argmax()] == approx(100, abs=4)


@pytest.mark.parametrize(
    ("file", "note"),
    [
        (fold_file(30, dm=0.3), "undispersed"),
        (fold_file(30, parts=slice(3, 4)), "short time"),
        (fold_file(30, bands=slice(3, 4)), "few channels"),
        (fold_file(0), ""),
    ],
)
def test_interference_and_noise_are_doubted(file, note):
    (candidate,) = rank_fold(file).candidates
    assert candidate.score < 0.1
    assert note in candidate.notes


@pytest.mark.parametrize("scale", [1, 0])
def test_a_bare_or_flat_profile_is_measured(scale):
    file = fold_file(30)
    bare = replace(file.fold, profile=file.fold.profile * scale, time_phase=None, freq_phase=None)
    (candidate,) = rank_fold(replace(file, fold=bare)).candidates
    assert candidate.snr == approx(30 * scale, rel=0.25)
    assert candidate.score == approx(scale, abs=0.01)
