"""Observations too long for the memory allowed are searched in overlapping sections."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from unsweep.candidates import Candidate, MaskSummary, Measurement
from unsweep.observation import Observation, Section
from unsweep.physics import SPEED_OF_LIGHT_M_S
from unsweep.pipeline.budget import longest_in_memory, longest_section
from unsweep.settings import Settings

# Sections start where the samples of every decimation do.
_ALIGNMENT = 1024
_SHORTEST = 1 << 17


def sections_of(observation: Observation, settings: Settings) -> list[Section]:
    """Sections of nearly one length, such that every sweep fits in one of them."""
    header = observation.header
    longest = longest_section(header, settings)
    sweep_s = settings.dm_max * header.sweep_s_per_dm + 10 * settings.width_max
    overlap = int(sweep_s / header.tsamp_s)
    # Bursts lose nothing to sections, which are faster than the scratch disk.
    if settings.searches == ("pulse",):
        held = longest_in_memory(header, settings)
        longest = min(longest, held) if held > max(4 * overlap, _SHORTEST) else longest
    if header.nsamples <= longest:
        return [Section(observation, 0, header.nsamples)]
    overlap = min(overlap, longest // 2)
    count = -(-(header.nsamples - overlap) // (longest - overlap - _ALIGNMENT))
    step = -(-(header.nsamples - overlap) // (count * _ALIGNMENT)) * _ALIGNMENT
    return [
        Section(observation, start, min(start + step + overlap, header.nsamples))
        for start in range(0, header.nsamples - overlap, step)
    ]


@dataclass(frozen=True, kw_only=True, eq=False)
class Findings:
    """What one section, or all of them, gave."""

    pulsars: list[Candidate]
    rejected: list[Candidate]
    bursts: list[Measurement]
    pulses: np.ndarray
    mask: MaskSummary

    def moved(self, start_s: float, section_s: float, whole_s: float) -> "Findings":
        """With times and periods that refer to the whole observation."""
        if section_s == whole_s:
            return self
        to_middle_s = whole_s / 2 - (start_s + section_s / 2)

        def later(pulses: np.ndarray) -> np.ndarray:
            pulses = pulses.copy()
            pulses["time_s"] += start_s
            return pulses

        def pulsar(old: Candidate) -> Candidate:
            assert old.period_s
            growth = (old.accel_m_s2 or 0) * to_middle_s / SPEED_OF_LIGHT_M_S
            folded = f"folded from {start_s:.0f} to {start_s + section_s:.0f} s"
            return replace(
                old,
                period_s=old.period_s * (1 + growth),
                time_s=None if old.time_s is None else old.time_s + start_s,
                pulses=None if old.pulses is None else later(old.pulses),
                notes="; ".join(filter(None, [old.notes, folded])),
            )

        def burst(old: Measurement) -> Measurement:
            assert old.cutout
            cutout = replace(old.cutout, start_s=old.cutout.start_s + start_s)
            return replace(old, time_s=old.time_s + start_s, cutout=cutout)

        return Findings(
            pulsars=list(map(pulsar, self.pulsars)),
            rejected=list(map(pulsar, self.rejected)),
            bursts=list(map(burst, self.bursts)),
            pulses=later(self.pulses),
            mask=replace(self.mask, spike_times_s=self.mask.spike_times_s + start_s),
        )


def joined(parts: Sequence[Findings]) -> Findings:
    masks = [part.mask for part in parts]
    return Findings(
        pulsars=[pulsar for part in parts for pulsar in part.pulsars],
        rejected=[candidate for part in parts for candidate in part.rejected],
        bursts=[burst for part in parts for burst in part.bursts],
        pulses=np.concatenate([part.pulses for part in parts]),
        mask=MaskSummary(
            bandpass=np.mean([mask.bandpass for mask in masks], axis=0),
            masked=np.concatenate([mask.masked for mask in masks])[:: len(parts)],
            spike_times_s=np.sort(np.concatenate([mask.spike_times_s for mask in masks])),
            birdies_hz=np.unique(np.concatenate([mask.birdies_hz for mask in masks]), axis=0),
        ),
    )
