"""Linking pulses at one DM into sources."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from unsweep.candidates import EVENT_DTYPE, Candidate, Measurement, Search
from unsweep.groups.description import Surroundings
from unsweep.groups.spacing import common_period
from unsweep.significance import SearchSpace, judge

# A pulse joins a source if noise would give fewer than this many like it at the source's DM.
_CHANCE_MEMBERS = 0.03
# Wide pulses fix their DM so loosely that they must also be alike in width.
_LOOSE_SHARE_OF_RANGE = 0.02
_ALIKE_WIDTHS = 2.5
_MANY_PULSES = 3


def as_events(measurements: Sequence[Measurement]) -> np.ndarray:
    return np.array([(m.time_s, m.dm, m.snr, m.width_s) for m in measurements], EVENT_DTYPE)


def link_bursts(
    measurements: Sequence[Measurement],
    space: SearchSpace,
    beam_pulses: np.ndarray,
    looseness: float = 1.0,
) -> list[Candidate]:
    """Judge each pulse, and make one candidate, with its features, of those that share a DM.

    `beam_pulses` lists all the beam's pulses, measured or not, in order of time. DMs scatter
    `looseness` times as much as those of a matched filter.
    """
    around = Surroundings(beam_pulses, space)
    pulses = as_events(measurements)
    steady = np.array([max(m.steady_snr, 0.1) for m in measurements])
    log_false = space.log_false_bursts(steady, pulses["width_s"].astype(float))
    # Strays may lie beside any of a source's pulses, so they count only against the whole.
    plain = (replace(m, log_strays=0.0) if m.log_strays else m for m in measurements)
    doubts = np.array([judge(m, value).notes for m, value in zip(plain, log_false, strict=True)])
    errors = space.dm_error(np.clip(steady, 3, 30), pulses["width_s"].astype(float))

    candidates = []
    free = np.ones(len(pulses), bool)
    for seed in np.lexsort((log_false, doubts != "")):
        if not free[seed]:
            continue
        window = 2.5 * looseness * np.hypot(errors, errors[seed])
        shares = np.minimum(2 * window / max(space.dm_span, 1e-30), 1.0)
        log_chance = log_false + np.log(shares)
        width_ratios = np.abs(np.log(pulses["width_s"] / pulses["width_s"][seed]))
        alike = (shares < _LOOSE_SHARE_OF_RANGE) | (width_ratios < np.log(_ALIKE_WIDTHS))
        # Bright pulses are no accident of noise, and their structure moves their DMs about.
        bright = np.minimum(steady, steady[seed]) > 12
        eligible = free & (doubts == doubts[seed]) & (log_chance < np.log(_CHANCE_MEMBERS))
        joins = eligible & (np.abs(pulses["dm"] - pulses["dm"][seed]) <= window * (1 + 2 * bright))
        joins &= alike | bright | (space.sweep_s_per_dm == 0)
        if joins.sum() >= _MANY_PULSES:
            joins |= eligible & _near_enough(pulses, pulses[joins], space)
        joins[seed] = False
        others = np.flatnonzero(joins)
        members = np.append(seed, others[np.argsort(-pulses["snr"][others])])
        free[members] = False
        together = log_false[seed] + np.sum(log_chance[others] - np.log(_CHANCE_MEMBERS))
        lead = measurements[members[pulses["snr"][members].argmax()]]
        lead = replace(
            lead, log_strays=float(np.mean([measurements[i].log_strays for i in members]))
        )
        candidates.append(_source(lead, pulses[members], together, space, around))
    return candidates


def _near_enough(pulses: np.ndarray, members: np.ndarray, space: SearchSpace) -> np.ndarray:
    """Of a source's many pulses, some always stray in DM, or in width, beyond their errors."""
    usual_s = np.median(members["width_s"])
    smears_s = np.abs(pulses["dm"] - np.median(members["dm"])) * space.sweep_s_per_dm
    near = smears_s < 1.5 * np.maximum(pulses["width_s"], usual_s)
    return near & (pulses["width_s"] < 2 * _ALIKE_WIDTHS * usual_s)


def _source(
    lead: Measurement,
    pulses: np.ndarray,
    log_false: float,
    space: SearchSpace,
    around: Surroundings,
) -> Candidate:
    verdict = judge(lead, log_false)
    snr = max(lead.snr, 1.0)
    dm_err = space.dm_error(snr, lead.width_s) if space.sweep_s_per_dm else None
    half_sweep_err_s = (dm_err or 0) * space.sweep_s_per_dm / 2
    source = Candidate(
        kind="burst",
        score=verdict.score,
        sigma=verdict.sigma,
        notes=verdict.notes,
        odds=verdict.odds,
        snr=lead.snr,
        dm=lead.dm,
        dm_err=dm_err,
        time_s=lead.time_s,
        time_err_s=float(np.hypot(space.time_error_s(snr, lead.width_s), half_sweep_err_s)),
        width_s=lead.width_s,
        npulses=len(pulses),
        searches=Search.PULSE.label(),
        cutout=lead.cutout,
        pulses=np.sort(pulses, order="time_s"),
    )
    # At the middle of the sweep, an error in DM does not move a pulse.
    times_s = pulses["time_s"] + (pulses["dm"] - lead.dm) * space.sweep_s_per_dm / 2
    spacing = common_period(times_s, float(np.median(pulses["width_s"])))
    source = replace(source, features=around.describe(lead, pulses, verdict.sigma, spacing))
    if spacing is None:
        return source
    return replace(source, period_s=spacing.period_s, period_err_s=spacing.error_s)
