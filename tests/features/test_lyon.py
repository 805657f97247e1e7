import numpy as np
import pytest
from scipy import stats
from scipy.spatial import KDTree

from unsweep.candidates import Fold
from unsweep.features import lyon8, moments, profile_moments
from unsweep.features.tables import read_profiles
from unsweep.formats.folds import read_fold
from unsweep.formats.tables import read_table


@pytest.mark.parametrize("ddof", [0, 1])
def test_moments_match_scipy(ddof):
    x = np.random.default_rng(0).exponential(size=(5, 64))
    expected = [x.mean(1), x.std(1, ddof=ddof), stats.skew(x, 1), stats.kurtosis(x, 1)]
    assert pytest.approx(np.array(expected)) == moments(x, ddof=ddof).T
    assert moments([*x[0], np.nan], ddof=ddof) == pytest.approx(moments(x[0], ddof=ddof))


def test_scale_and_missing_values():
    profile = np.array([0, 255, 51, 102.0])
    assert profile_moments(3 * profile - 1e6) == pytest.approx(moments(profile))
    assert np.isnan(moments(np.full(7, 0.1))[2:]).all()
    facts = {"period_s": 1, "dm": 0, "duration_s": 9, "profile": profile}
    assert np.isnan(lyon8(Fold(**facts))).tolist() == [False] * 4 + [True] * 4
    assert lyon8(Fold(**facts, dm_snr=profile / 10))[4:] == pytest.approx(moments(profile))


def test_profiles_reproduce_htru2(data):
    table = read_table(data / "htru2" / "HTRU_2.csv")
    rows = KDTree(np.column_stack([table.numbers(i) for i in range(4)]))
    profiles = np.vstack([read_profiles(p)[0] for p in (data / "htru2-profiles").glob("*.csv")])
    assert (rows.query(profile_moments(profiles), p=np.inf)[0] < 1e-5).sum() >= 9861


def test_htru2_files_use_the_search_dm_curve(data):
    file = read_fold(data / "candidates-pfl" / "HTRU_2_PHCX_Candidate_1.phcx.gz")
    values = lyon8(file.fold, file.survey_dm_curve)
    assert values[0] == pytest.approx(83.640625)
    assert len(file.survey_dm_curve) == 1196
    assert values[4] * 1196 == pytest.approx(round(values[4] * 1196))
