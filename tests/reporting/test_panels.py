from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from unsweep.candidates import Fold
from unsweep.reporting.beam_panels import beam_panels
from unsweep.reporting.candidate_panels import candidate_panels
from unsweep.reporting.facts import beam_facts, measured
from unsweep.reporting.panels import even_rows, shrink

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def by_name(panels):
    return {panel.name: panel for panel in panels}


def brightest(panel):
    """The axis values at the middle of the brightest part of an image."""
    rows, columns = np.nonzero(panel.image == panel.image.max())
    down, across = (np.mean([rows, columns], axis=1) + 0.5) / panel.image.shape
    x, y = panel.x_axis, panel.y_axis
    return x.low + across * (x.high - x.low) / panel.repeats, y.high - down * (y.high - y.low)


def test_a_fold_is_centred_and_its_axes_run_the_right_way(make):
    pulsar = make.pulsar()
    first_row_only = np.zeros((32, 128))
    first_row_only[0, np.argmax(pulsar.fold.profile)] = 1
    fold = replace(pulsar.fold, time_phase=first_row_only, freq_phase=first_row_only)
    panels = by_name(candidate_panels(replace(pulsar, fold=fold)))
    assert np.argmax(panels["profile"].y) == 64
    assert np.std(panels["profile"].y[:50]) == pytest.approx(1, abs=0.25)
    assert brightest(panels["time_phase"]) == pytest.approx((0.5, 67.1 / 64), abs=0.01)
    assert brightest(panels["freq_phase"]) == pytest.approx((0.5, 1495), abs=0.01)
    assert not panels["freq_phase"].image[1:].any()


def test_a_burst_is_drawn_at_its_time_and_dm(make):
    panels = by_name(candidate_panels(make.burst(snr=100.0)))
    assert brightest(panels["dm_time"]) == pytest.approx((0, 474.8), abs=1)
    assert brightest(panels["waterfall"])[0] == pytest.approx(0, abs=1)


def test_the_mask_is_drawn_where_it_was_applied(make):
    beam = make.beam()
    masked = np.zeros((64, 1024), bool)
    masked[:48, :256] = True
    panels = by_name(beam_panels(replace(beam, mask=replace(beam.mask, masked=masked)), {1: 7}))
    assert brightest(panels["mask"]) == pytest.approx((67.1 * 3 / 8, 1462.5), abs=0.2)
    np.testing.assert_allclose(panels["bandpass"].bands, [(1500, 1425)], atol=0.2)
    assert panels["beam_pulses"].labels == ((20.03, 474.8, "#7"),)


@pytest.mark.parametrize("value", [0, np.nan])
def test_empty_data_give_blank_panels(make, value):
    blank = np.full((4, 16), value)
    fold = Fold(period_s=1, dm=0, duration_s=0, profile=blank[0], time_phase=blank)
    profile, image = candidate_panels(make.pulsar(fold=fold))
    assert profile.y_axis.low < profile.y_axis.high
    assert not image.image.any()


def test_uneven_trials_are_put_at_their_values():
    centres = np.array([0.0, 1, 2, 3, 7, 11, 15])
    image, axis = even_rows(centres[:, None], centres, "DM")
    drawn_at = np.linspace(axis.high, axis.low, 2 * len(image) + 1)[1::2]
    assert list(image[:, 0]) == [centres[np.argmin(abs(centres - y))] for y in drawn_at]


@given(st.integers(1, 300), st.integers(1, 70))
def test_shrinking_keeps_each_value_in_its_place(size, most):
    shrunk = shrink(np.arange(size) + 0.5, most)
    assert min(size, most) / 2 < len(shrunk) <= most
    middles = (np.arange(len(shrunk)) + 0.5) * size / len(shrunk)
    np.testing.assert_allclose(shrunk, middles, atol=1)


def test_numbers_are_quoted_to_their_errors(make):
    assert measured(714.519712, 0.0213, "ms") == "714.520 ± 0.021 ms"
    assert measured(-0.01, 12.0) == "0 ± 12"
    assert measured(56.7, np.nan) == "56.7"
    assert dict(beam_facts(make.beam()))["RA, Dec"] == "18:49:12.0 −00:12:15.0"
