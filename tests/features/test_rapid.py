from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import erf

from unsweep.candidates import EVENT_DTYPE
from unsweep.errors import InputError
from unsweep.features import chi2_baseline, dm_response, find_pulse_groups, fit_dm_response, rapid
from unsweep.formats.inputs import read_events

TRENDS = {"/": 1, "-": 0, "\\": -1}


def events_of(dms, snr):
    events = np.zeros(len(dms), EVENT_DTYPE)
    events["dm"], events["snr"] = dms, snr
    return events


def drawn(picture):
    """Four trials for each of the bins in a picture such as `/-\\`."""
    snr = 100 + np.cumsum(np.repeat([TRENDS[mark] for mark in picture], 4))
    return events_of(np.arange(len(snr)), snr)


def equation_1(offset, snr, width_ms, centre_mhz, bandwidth_mhz):
    zeta = 6.91e-3 * np.abs(offset) * bandwidth_mhz / (width_ms * (centre_mhz / 1e3) ** 3) + 1e-12
    return snr * np.sqrt(np.pi) / 2 * erf(zeta) / zeta


@pytest.mark.parametrize(
    ("picture", "bins"),
    [
        ("/\\", [(0, 2)]),  # opens at the first trial, and is still pending at the last
        ("--/\\--", [(2, 4)]),  # ends at the first of two flat bins
        ("///\\\\\\--", [(0, 6)]),
        ("/-\\--", [(0, 3)]),  # one flat bin at the top survives
        ("/--\\--", []),  # two do not
        ("/-/\\--", [(0, 4)]),  # a step on the way up
        ("/--/\\--", [(3, 5)]),
        ("/\\-\\--", [(0, 4)]),  # a step on the way down
        ("/\\/\\", [(0, 2), (2, 4)]),
        ("/\\-/\\", [(0, 3), (3, 5)]),
        ("/\\-", [(0, 3)]),
        ("\\\\--", []),  # interference falls from DM 0
        ("\\/\\", [(1, 3)]),
        ("-\\-/\\", [(3, 5)]),
        ("--//", []),
        ("----", []),
    ],
)
def test_small_curves(picture, bins):
    groups = find_pulse_groups(drawn(picture), bin_size=4)
    assert [tuple(span) for span in groups.trials // 4] == bins


def by_state_table(trends):
    """The authors' table of (previous bin, this bin), with the paper's end after two flat bins."""
    groups, state, start, previous = [], "none", 0, 0
    for here, trend in enumerate(trends):
        if trend == 1:
            if state == "peaked":
                groups.append((start, here))
            if state != "open" or previous == -1:
                state, start = "open", here
        elif (previous, trend) == (0, 0):
            groups += [(start, here - 1)] * (state == "peaked")
            state = "none"
        elif (previous, trend) == (-1, 0) and state != "peaked":
            state = "none"
        elif trend == -1 and previous != -1 and state == "open":
            state = "peaked"
        previous = trend
    return groups + [(start, len(trends))] * (state == "peaked")


def test_every_sequence_of_trends_follows_the_state_table():
    for trends in product((-1, 0, 1), repeat=7):
        assert rapid.follow_trends(list(trends)) == by_state_table(trends)


def test_options():
    assert len(find_pulse_groups(drawn("/--\\"), bin_size=4, plateau_bins=2)) == 1
    assert len(find_pulse_groups(drawn("/\\"), bin_size=4, slope=1.1)) == 0
    assert find_pulse_groups(drawn("--//\\\\--"), bin_size=4, bin_offset=1).trials[0, 0] == 9
    assert find_pulse_groups(drawn("-"), None, 350, 50).slope == 0.5
    assert find_pulse_groups(drawn("-"), None, 700, 100).slope == pytest.approx(0.125)
    for wrong in ({"bin_size": 1}, {"slope": np.nan}, {"bin_offset": 25}, {"fit": "x"}):
        with pytest.raises(InputError):
            find_pulse_groups(drawn("-"), **wrong)


def test_features_of_a_small_group():
    events = events_of([0, 1, 1, 1, 2, 3, 5], [6, 7, 8, 6, 12, 11, 6])
    (group,) = find_pulse_groups(events, np.arange(12), bin_size=3).features.tolist()
    assert group[:13] == pytest.approx((0, 6, 6, 3, 7, 7 / 6, 11 / 6, 1, 12, 56, 8, 4, 2))


def test_empty_trials_make_no_slope_and_groups_do_not_span_holes():
    dms = np.arange(10, 30)
    assert len(find_pulse_groups(events_of(dms, 20), np.arange(60), bin_size=4)) == 0
    events = drawn("//\\\\")
    events["dm"][8:] += 100
    assert len(find_pulse_groups(events, events["dm"], bin_size=4)) == 0


def test_an_unknown_grid_is_recovered():
    grid = np.cumsum(np.repeat([0.1, 0.5], 300))
    seen = np.delete(grid, [*range(50, 90), 120, 122, *range(400, 470)])
    assert rapid.infer_grid(seen) == pytest.approx(grid)


@given(st.integers(1, 300), st.integers(0, 500), st.integers(0, 99))
def test_curves_and_slopes_match_numpy(ntrials, nevents, seed):
    rng = np.random.default_rng(seed)
    grid = np.cumsum(rng.choice([0.25, 0.5, 40], ntrials))
    events = events_of(rng.uniform(-50, grid[-1] + 50, nevents), rng.uniform(5, 9, nevents))
    curves = rapid.dm_curves(events, grid)
    trial = np.abs(events["dm"][:, None] - grid).argmin(1)
    peaks = np.zeros(ntrials)
    np.maximum.at(peaks, trial, events["snr"])
    assert np.array_equal(curves.counts, np.bincount(trial, minlength=ntrials))
    assert np.array_equal(curves.max_snr, peaks)
    assert curves.total_snr == pytest.approx(np.bincount(trial, events["snr"], ntrials))
    x, y = grid[:25][peaks[:25] > 0], peaks[:25][peaks[:25] > 0]
    slope = rapid.bin_slopes(grid, peaks, np.arange(0, ntrials, 25))[0]
    assert slope == pytest.approx(np.polyfit(x, y, 1)[0] if len(x) > 1 else 0)
    assert len(find_pulse_groups(events, grid)) <= ntrials // 25


@given(st.floats(6, 1000), st.floats(0.1, 90), st.sampled_from([(350, 50), (1382, 400)]))
def test_the_fit_recovers_exact_curves(snr, width_ms, band):
    offsets = np.linspace(-20, 30, 201)
    exact = equation_1(offsets, snr, width_ms, *band)
    assert snr * dm_response(offsets, width_ms, *band) == pytest.approx(exact, rel=1e-6)
    fit = fit_dm_response(offsets, exact, *band)
    assert fit[:2] == pytest.approx((snr, width_ms), rel=1e-4)
    assert fit.chi2 < 1e-5


@pytest.mark.parametrize(("fit", "floor"), [("physical", 0), ("paper", 5)])
def test_groups_carry_the_fit(fit, floor):
    dms = np.arange(1000) / 10
    events = events_of(dms, floor + equation_1(dms - 50, 30, 12, 350, 50))
    (group,) = find_pulse_groups(events, dms, 350, 50, fit=fit).features.tolist()
    assert group[12:] == pytest.approx((50, 30 + floor, 12, 0), abs=1e-3)


def test_a_failed_fit_keeps_its_group():
    dms = np.arange(400.0)
    events = events_of(dms, equation_1(dms - 200, 300, 400, 350, 50))
    (group,) = find_pulse_groups(events, dms, 350, 50).features.tolist()
    assert group[8] == 300
    assert np.isnan(group[13:]).all()
    assert np.isnan(fit_dm_response(dms, np.full(400, 7), 350, 50)).all()


def test_no_events():
    assert len(find_pulse_groups(events_of([], []))) == 0


def test_baseline():
    rows = chi2_baseline([1, 2, 3, 4, 90, np.nan], [1, 0, 1, 0, 1, 1])
    assert [row[1:4] for row in rows] == [(2, 2, 1), (3, 3, 2), (4, 4, 2), (20, 4, 2), (90, 5, 3)]
    assert rows[-1][4:] == (75, 60)


def test_the_palfa_pulsar_is_the_brightest_group(data):
    (beam,) = read_events(data / "sp-palfa")
    found = find_pulse_groups(beam.events, beam.dm_grid, beam.centre_mhz, beam.bandwidth_mhz)
    best = found.features[found.features["MaxSNR"].argmax()]
    assert 216 <= best["SNRPeakDM"] <= 219
    assert best["MaxSNR"] == pytest.approx(14.56)
    assert best["FittedWidth"] > 0
