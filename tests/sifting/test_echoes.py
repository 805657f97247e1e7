import numpy as np
import pytest

from unsweep.candidates import PEAK_DTYPE, Search
from unsweep.sifting import strongest_distinct
from unsweep.significance import SearchSpace

SPACE = SearchSpace(duration_s=300, sweep_s_per_dm=1.3e-3, tsamp_s=1e-3, dm_span=500)
SOURCE = (0.0917, 80, 0, 100, 0.003, Search.FFT)


def sift(*rows, most=10):
    return strongest_distinct(np.array(list(rows), PEAK_DTYPE), SPACE, most)


@pytest.mark.parametrize(
    ("period_s", "dm", "snr", "width_s"),
    [
        (0.0917, 95, 50, 0.02),
        (0.0917 / 2, 80, 70, 0.003),
        (0.0917 * 7 / 5, 80, 17, 0.003),
        (0.0917 * 32, 81, 17, 0.003),
        (0.0917 / 37, 80, 12, 0.001),
        (1 / (1000 - 47 / 0.0917), 80, 9, 0.001),
    ],
    ids=["wrong-dm", "half", "fraction", "multiple", "sharp-feature", "alias"],
)
def test_echoes_join_their_source(period_s, dm, snr, width_s):
    (kept,) = sift((period_s, dm, 0, snr, width_s, Search.FFA), SOURCE)
    assert (kept["snr"], kept["searches"]) == (100, Search.FFT | Search.FFA)


@pytest.mark.parametrize(
    "other", [(0.05123, 80, 0, 9, 0.002, 1), (0.0917 * 2, 300, 0, 40, 0.003, 1)], ids=str
)
def test_other_pulsars_survive(other):
    assert sift(SOURCE, other)["period_s"].tolist() == [SOURCE[0], other[0]]


def test_a_slow_pulsar_outranks_a_fast_one_of_equal_snr():
    (kept,) = sift((0.00313, 50, 0, 7, 0.001, 1), (2.71, 200, 0, 7, 0.05, 1), most=1)
    assert kept["period_s"] == 2.71
