"""Joining single pulses and periodic detections of the same source."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from unsweep.candidates import LOOK_SCORE, Candidate, Search
from unsweep.physics import spin_phase
from unsweep.significance import SearchSpace

# A source whose fold is nothing but a few pulses is a burst source, unless they fill this
# share of its turns.
_STEADY_SHARE = 0.3
_LEAST_SNR_BESIDES_PULSES = 4.5
# A lone pulse far above a pulsar's usual ones is its own only if chance would hardly put it there.
_COINCIDENCE = 0.002
# The same for each of many pulses.
_UNLIKELY = 0.15
_TRAIN = 5


def claim_pulses(
    pulsars: Sequence[Candidate], pulses: np.ndarray, space: SearchSpace
) -> tuple[list[Candidate], list[Candidate], np.ndarray]:
    """Return the pulsars with their pulses, the folds that were only pulses, and the rest."""
    kept, rejected = [], []
    for pulsar in sorted(pulsars, key=lambda candidate: (-candidate.score, -candidate.snr)):
        assert pulsar.period_s and pulsar.width_s
        turns = space.duration_s / pulsar.period_s
        strong = pulses[_strong(pulses, _coincidence(pulsar, pulses, space)[2], space)]
        from_pulses = np.sum(strong["snr"] * _overlap(strong, pulsar.width_s)) / turns**0.5
        sparse = 0 < len(strong) < max(_STEADY_SHARE * turns, min(10, 0.75 * turns))
        leftover = pulsar.snr - from_pulses
        needed = max(min(_LEAST_SNR_BESIDES_PULSES, 0.7 * pulsar.snr), 0.15 * pulsar.snr)
        if sparse and leftover < needed:
            notes = f"made by {len(strong)} single pulse{'s' * (len(strong) > 1)}"
            rejected.append(replace(pulsar, notes=notes, score=0.0, fold=None, odds=None))
            continue
        own, explained = _owned(pulsar, pulses, space)
        if own.any():
            pulsar = replace(
                pulsar,
                pulses=pulses[own],
                npulses=int(own.sum()),
                time_s=float(pulses["time_s"][own][pulses["snr"][own].argmax()]),
                searches=f"{pulsar.searches}+{Search.PULSE.label()}",
            )
        kept.append(pulsar)
        pulses = pulses[~explained]
    return kept, rejected, pulses


def unexplained(pulsars: Sequence[Candidate], pulses: np.ndarray, space: SearchSpace) -> np.ndarray:
    """Which pulses none of the pulsars accounts for."""
    free = np.ones(len(pulses), bool)
    for pulsar in pulsars:
        free &= ~_owned(pulsar, pulses, space)[1]
    return free


def _overlap(pulses: np.ndarray, width_s: float) -> np.ndarray:
    """The share of its S/N that each pulse keeps in a template of another width."""
    ratios = pulses["width_s"] / width_s
    return np.sqrt(2 * ratios / (1 + ratios**2))


def _strong(pulses: np.ndarray, among: np.ndarray, space: SearchSpace) -> np.ndarray:
    chosen = np.flatnonzero(among)
    snr, widths_s = (pulses[name][chosen].astype(float) for name in ("snr", "width_s"))
    return chosen[space.log_false_bursts(snr, widths_s) < np.log(10)]


def _owned(
    pulsar: Candidate, pulses: np.ndarray, space: SearchSpace
) -> tuple[np.ndarray, np.ndarray]:
    """Which pulses are the pulsar's main ones, and which it explains at all."""
    assert pulsar.period_s and pulsar.width_s
    none = np.zeros(len(pulses), bool)
    if pulsar.score < LOOK_SCORE and (pulsar.sigma or 0) < 5:
        return none, none
    at_dm, in_phase, on_pulse, dm_chance, chance = _coincidence(pulsar, pulses, space)
    usual_snr = pulsar.snr * (pulsar.period_s / space.duration_s) ** 0.5
    expected = usual_snr * _overlap(pulses, pulsar.width_s)
    usual = pulses["snr"] < 2 * expected + 4
    if pulsar.score < LOOK_SCORE:
        # One bright burst makes doubtful folds of its own, so only a whole train is theirs.
        own = on_pulse & usual
        return (own, own) if own.sum() >= _TRAIN else (none, none)
    telling = chance[_strong(pulses, on_pulse, space)] < _UNLIKELY
    if usual_snr < 4 and telling.sum() < 4:
        own = on_pulse & ((chance < _COINCIDENCE) | (pulses["snr"] < expected + 4))
        return own, own
    # A bright pulsar also has other components, and echoes at wrong DMs.
    offsets_s = np.abs(pulses["dm"] - pulsar.dm) * space.sweep_s_per_dm
    smeared = offsets_s < 3 * pulses["width_s"]
    echoes = usual & (offsets_s < 4 * pulsar.width_s) & (smeared | at_dm | in_phase)
    own = on_pulse & (echoes | (chance < _UNLIKELY) | (space.dm_span == 0))
    return own, own | echoes | (at_dm & ((dm_chance < _UNLIKELY) | (space.dm_span == 0)))


def _coincidence(
    pulsar: Candidate, pulses: np.ndarray, space: SearchSpace
) -> tuple[np.ndarray, ...]:
    """Which pulses share the DM, the phase, and both; a stranger's chance of the DM, and both."""
    assert pulsar.period_s and pulsar.width_s and pulsar.fold
    offsets_s = (pulses["dm"] - pulsar.dm) * space.sweep_s_per_dm
    sweep_slack_s = 1.3 * pulses["width_s"] + 3 * (pulsar.dm_err or 0) * space.sweep_s_per_dm
    at_dm = np.abs(offsets_s) < sweep_slack_s

    middles_s = pulses["time_s"] + offsets_s / 2
    phases = spin_phase(middles_s, pulsar.period_s, pulsar.accel_m_s2, space.duration_s)
    slack = (pulsar.width_s + pulses["width_s"] / 2) / pulsar.period_s
    in_phase = np.abs((phases - pulsar.fold.peak_phase + 0.5) % 1 - 0.5) < slack
    # A pulse far wider than the pulsar's is another source that happens to overlap it.
    on_pulse = at_dm & in_phase & (pulses["width_s"] < 4 * pulsar.width_s)

    searched_s = max(space.dm_span * space.sweep_s_per_dm, 1e-30)
    dm_chance = np.minimum(2 * sweep_slack_s / searched_s, 1)
    return at_dm, in_phase, on_pulse, dm_chance, dm_chance * np.minimum(2 * slack, 1)
