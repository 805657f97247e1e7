"""A view of the search's stages, for work that must know what became of a signal."""

from dataclasses import dataclass

import numpy as np

from unsweep.candidates import Candidate, MaskSummary, Measurement
from unsweep.dedispersion import Dedisperser
from unsweep.observation import Section


@dataclass(frozen=True, kw_only=True, eq=False)
class Stages:
    """What each stage left of one section. Times count from the section's start."""

    section: Section
    data: Dedisperser  # cleaned; closed once the watcher returns
    mask: MaskSummary
    peaks: np.ndarray  # PEAK_DTYPE: detected
    chosen: np.ndarray  # PEAK_DTYPE: those that were folded
    folds: list[Measurement]
    pulses: np.ndarray  # EVENT_DTYPE: detected
    unclaimed: np.ndarray  # EVENT_DTYPE: those that no pulsar explained
    inspected: np.ndarray  # EVENT_DTYPE: those of them that were measured
    bursts: list[Measurement]


class Watcher:
    """Keeps every scored candidate with its features, listed or not."""

    def __init__(self) -> None:
        self.candidates: list[Candidate] = []

    def searched(self, stages: Stages) -> None:
        """Called after each section."""
