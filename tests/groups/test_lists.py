"""Ranking lists of events, made here from the known fall of S/N with DM."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

import unsweep
from unsweep.formats.events.beam import assemble
from unsweep.formats.events.headers import UNKNOWN, with_band
from unsweep.groups import DM_TIME_NAMES, guess_sweep_s_per_dm
from unsweep.physics import dispersion_delay_s
from unsweep.pipeline.listed_events import describe_dm_ranges, rank_events
from unsweep.reporting.beam_panels import beam_panels
from unsweep.reporting.candidate_panels import candidate_panels
from unsweep.simulation import Burst

DMS = np.arange(0, 600, 0.5)
SWEEP = dispersion_delay_s(1.0, 1200, 1500)


def track(time_s, dm, snr, width_s=0.004, band=1.0):
    smears_s = (DMS - dm) * SWEEP
    widths_s = np.hypot(width_s, 0.68 * band * smears_s)
    rows = np.array([time_s - smears_s / 2, DMS, snr * np.sqrt(width_s / widths_s), widths_s])
    return rows[:, rows[2] >= 5]


def beam_of(*tracks, seed=0):
    random, count = np.random.default_rng(seed), 2000
    snr, widths_s = 5 + random.exponential(0.18, count), 1e-4 * 2 ** random.exponential(1, count)
    noise = [random.uniform(0, 200, count), random.choice(DMS, count), snr, widths_s.clip(0, 0.03)]
    columns = dict(
        zip(("time_s", "dm", "snr", "width_s"), np.hstack([noise, *tracks]), strict=True)
    )
    return assemble("beam", (), with_band(UNKNOWN, 1200, 1500), trial_dms=DMS, **columns)


def promising(beam):
    return [c for c in rank_events(beam).candidates if c.score >= 0.5]


def test_noise_alone_is_not_worth_a_look():
    assert not promising(beam_of())
    assert not rank_events(replace(beam_of(), events=beam_of().events[:0])).candidates


def test_a_repeater_is_one_row_with_its_period_features_and_plots():
    result = rank_events(
        beam_of(*(track(3 + 1.37 * n, 150, 9 + n % 7) for n in (0, 5, 17, 58, 99)))
    )
    best = result.candidates[0]
    assert (best.dm, best.npulses, best.period_s) == approx((150, 5, 1.37), rel=1e-4)
    assert tuple(best.features) == DM_TIME_NAMES
    assert best.features["dm_extent_ratio"] == approx(1, abs=0.15)
    assert best.features["dm_symmetry"] == approx(1, abs=0.1)
    assert best.features["period_share"] == 1
    four = {"event_snr", "snr_counts", "dm_counts", "event_times"}
    panels = {panel.name: panel for panel in candidate_panels(best)}
    assert four < panels.keys() and four < {panel.name for panel in beam_panels(result, {})}
    assert panels["dm_response"].model.max() == approx(best.snr, rel=0.15)


@pytest.mark.parametrize(
    "interference",
    [track(50, 0, 200), track(50, 0, 30, 0.03), track(50, 300, 30, band=0.01)],
    ids=["spike", "wide", "narrow-band"],
)
def test_interference_does_not_hide_a_faint_burst_at_its_dms(interference):
    beam = beam_of(interference, track(120, 100, 9))
    (best,) = promising(beam)
    assert (best.time_s, best.dm) == approx((120, 100))
    (features,) = describe_dm_ranges(beam, np.array([[80.0, 120.0]]))
    assert features["peak_snr"] == approx(9)


@pytest.mark.parametrize(("snr", "band"), [(1000, 1.0), (20, 0.3)])
def test_a_bright_or_band_limited_burst_is_believed(snr, band):
    assert promising(beam_of(track(50, 300, snr, band=band)))[0].dm == 300


def test_hundreds_of_varied_pulses_are_one_row():
    random = np.random.default_rng(0)
    shapes = zip(
        random.normal(70, 1, 300), *random.lognormal([[2.6], [-5.3]], 0.5, (2, 300)), strict=True
    )
    (best,) = promising(beam_of(*(track(1 + 0.61 * n, *shape) for n, shape in enumerate(shapes))))
    assert best.period_s == approx(0.61, rel=1e-4)


def test_a_spike_during_the_sweep_is_a_feature_and_no_verdict():
    (best,) = promising(beam_of(track(50, 400, 12), track(50.2, 0, 30, 0.0005)))
    assert (best.features["low_dm_snr"], best.features["low_dm_share"]) == approx((30, 1))


def test_an_unknown_band_and_unknown_widths_are_made_up_for():
    beam = beam_of(track(50, 300, 30))
    assert guess_sweep_s_per_dm(beam.events) == approx(SWEEP, rel=0.01)
    beam.events["width_s"] = np.nan
    best = promising(replace(beam, header=UNKNOWN))[0]
    assert (best.dm, best.width_s) == (300, None)


def test_the_search_describes_its_bursts_in_the_same_way(beam):
    observation = beam(Burst(3.0, 120, 40, 0.004), nsamples=2**13)
    features = unsweep.search(observation, searches="pulse", dm_max=200).candidate(1).features
    assert tuple(features) == DM_TIME_NAMES
    assert features["dm_extent_ratio"] == approx(1, abs=0.4)
    assert features["dm_symmetry"] > 0.6
