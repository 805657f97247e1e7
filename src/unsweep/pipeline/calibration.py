"""Calibrating one beam: searches with sources added, and one search of the beam run backwards.

Backwards, every sweep from the sky runs the wrong way while interference looks much as it did.
What that search finds is therefore false, without anyone having to say which sources are real.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from unsweep import sky
from unsweep.candidates import Candidate
from unsweep.observation import Header, Observation, Section
from unsweep.pipeline.beam import search_beam
from unsweep.pipeline.calibration_tracing import FOUND_SCORE, Injection, Tracer
from unsweep.pipeline.watching import Watcher
from unsweep.ranking.labels import label_of
from unsweep.settings import Settings
from unsweep.simulation import Burst, Pulsar, injected

# Interference is as bright backwards as forwards; a dispersed source keeps less than this share.
_SMEARED_SHARE = 0.9
_RATIOS = np.unique(np.outer(np.arange(1, 17), 1 / np.arange(1, 17)))


@dataclass(frozen=True, kw_only=True, eq=False)
class BeamCalibration:
    injections: list[Injection]
    real: list[Candidate]  # injected sources, as the search found them
    false: list[Candidate]


class Reversed(Observation):
    """Another observation, from its end to its start."""

    def __init__(self, forward: Observation) -> None:
        self._forward, self.dtype = forward, forward.dtype
        count = forward.header.nsamples
        gaps = tuple((count - stop, count - start) for start, stop in forward.header.gaps[::-1])
        self.header = replace(forward.header, gaps=gaps)

    def _fill(self, start: int, block: np.ndarray) -> None:
        block[:] = self._forward.read(self.header.nsamples - start - len(block), len(block))[::-1]


def calibrate_beam(
    name: str,
    observation: Observation,
    batches: Sequence[Sequence[Pulsar | Burst]],
    settings: Settings,
    catalogue: sky.Catalogue | None = None,
    seed: int = 0,
) -> BeamCalibration:
    """Search the observation once for each batch of sources, and once backwards."""
    header = observation.header
    if not header.top_mhz:  # The injector needs a frequency, though for a series any will do.
        observation = Section(observation, 0, header.nsamples)
        observation.header = header = replace(header, freqs_mhz=np.array([1400.0]))
    injections, real, native = [], [], []
    for sources in batches:
        tracer = Tracer(sources, header)
        own = _settings_for(sources, settings, header)
        result = search_beam(injected(observation, sources, seed), own, catalogue, tracer)
        injections += tracer.outcomes(name)
        real += [_bare(c) for c in tracer.candidates if label_of(c, sources, header)]
        native += [
            _bare(c)
            for c in result.candidates
            if (c.score >= FOUND_SCORE or c.known_source) and not label_of(c, sources, header)
        ]
    watcher = Watcher()
    if header.nchans > 1:  # A series has no sweep, so its pulsars are as real backwards.
        search_beam(Reversed(observation), settings, watcher=watcher)
    false = [
        _bare(c) for c in watcher.candidates if not any(_is_trace(c, n, header) for n in native)
    ]
    return BeamCalibration(injections=injections, real=real, false=false)


def _settings_for(
    sources: Sequence[Pulsar | Burst], settings: Settings, header: Header
) -> Settings:
    pulsars = sum(isinstance(source, Pulsar) for source in sources)
    # The periodic searches cost the most, and bear on a burst only at a pulsar's own DM.
    if not pulsars and header.nchans > 1:
        kept = (item.name for item in fields(Settings) if "pulse" in item.metadata["needs"])
        options = {name: getattr(settings, name) for name in kept}
        return replace(Settings(**options), searches=("pulse",))
    # Injected pulsars must not use up the folds that the beam's own peaks would have had.
    return replace(settings, folds=min(settings.folds + pulsars, 10_000))


def _bare(candidate: Candidate) -> Candidate:
    return replace(candidate, fold=None, cutout=None)


def _is_trace(backward: Candidate, source: Candidate, header: Header) -> bool:
    """Whether a candidate of the reversed beam may be what is left of a real source."""
    if backward.snr > _SMEARED_SHARE * source.snr and not source.known_source:
        return False
    if backward.kind == "periodic" and backward.period_s and source.period_s:
        turns = header.duration_s * (1 / backward.period_s - _RATIOS / source.period_s)
        return bool(np.abs(turns).min() < 1)
    if backward.kind == "periodic" or backward.time_s is None:
        return False
    if source.pulses is None:
        return False
    lags_s = header.duration_s - backward.time_s - source.pulses["time_s"]
    reach_s = (backward.dm + source.dm) * header.sweep_s_per_dm
    slack_s = 2 * (backward.width_s or 0)
    return bool(((lags_s > -slack_s) & (lags_s < reach_s + slack_s)).any())
