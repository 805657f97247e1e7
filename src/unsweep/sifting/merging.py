"""Joining single pulses and periodic detections of the same source."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from unsweep.candidates import Candidate, Search
from unsweep.physics import spin_phase
from unsweep.significance import SearchSpace

# A source whose fold is nothing but a few pulses is a burst source, unless they fill this
# share of its turns.
_STEADY_SHARE = 0.3
_LEAST_SNR_BESIDES_PULSES = 4.5


def claim_pulses(
    pulsars: Sequence[Candidate], pulses: np.ndarray, space: SearchSpace
) -> tuple[list[Candidate], list[Candidate], np.ndarray]:
    """Return the pulsars with their pulses, the folds that were only pulses, and the other pulses."""
    kept, rejected = [], []
    free = np.ones(len(pulses), bool)
    log_false = space.log_false_bursts(pulses["snr"].astype(float), pulses["width_s"].astype(float))
    for pulsar in sorted(pulsars, key=lambda candidate: (-candidate.score, -candidate.snr)):
        assert pulsar.period_s and pulsar.width_s and pulsar.fold
        turns = space.duration_s / pulsar.period_s
        smearing_s = np.abs(pulses["dm"] - pulsar.dm) * space.sweep_s_per_dm
        at_dm = smearing_s < 1.5 * np.maximum(pulses["width_s"], pulsar.width_s)
        middle_s = pulses["time_s"] + (pulses["dm"] - pulsar.dm) * space.sweep_s_per_dm / 2
        phases = spin_phase(middle_s, pulsar.period_s, pulsar.accel_m_s2, space.duration_s)
        offsets_s = np.abs((phases - pulsar.fold.peak_phase + 0.5) % 1 - 0.5) * pulsar.period_s
        on_pulse = at_dm & (offsets_s < pulsar.width_s + pulses["width_s"] / 2)
        # A pulse far wider than the pulsar's is another source that happens to overlap it.
        on_pulse &= pulses["width_s"] < 4 * pulsar.width_s

        strong = pulses[on_pulse & (log_false < np.log(10))]
        ratios = strong["width_s"] / pulsar.width_s
        from_pulses = np.sum(strong["snr"] * np.sqrt(2 * ratios / (1 + ratios**2))) / turns**0.5
        sparse = 0 < len(strong) < max(5, _STEADY_SHARE * turns)
        leftover = pulsar.snr - from_pulses
        if sparse and leftover < max(_LEAST_SNR_BESIDES_PULSES, 0.15 * pulsar.snr):
            notes = f"made by {len(strong)} single pulse{'s' * (len(strong) > 1)}"
            rejected.append(replace(pulsar, notes=notes, score=0.0, fold=None))
            continue

        # A pulsar whose pulses are seen at all is also seen off its main pulse, and smeared.
        bright = pulsar.snr / turns**0.5 > 2 or len(strong) >= 3
        own = free & (at_dm if bright else on_pulse)
        if own.any() and (pulsar.score >= 0.5 or (bright and (pulsar.sigma or 0) > 5)):
            free &= ~own
            brightest = pulses[own][pulses["snr"][own].argmax()]
            pulsar = replace(
                pulsar,
                pulses=pulses[own],
                npulses=int(own.sum()),
                time_s=float(brightest["time_s"]),
                searches=f"{pulsar.searches}+{Search.PULSE.label()}",
            )
        kept.append(pulsar)
    return kept, rejected, pulses[free]
