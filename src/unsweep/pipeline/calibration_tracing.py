"""Following injected sources through the stages of a search."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from unsweep.candidates import Candidate
from unsweep.folding import Guess, measure_folds, measure_pulse
from unsweep.groups import as_events
from unsweep.observation import Header
from unsweep.pipeline.watching import Stages, Watcher
from unsweep.simulation import Burst, Pulsar
from unsweep.simulation.recovery import rank_of

FOUND_SCORE = 0.5
STAGES = {
    "cleaning": "cleaning, interference or red noise took much of its S/N",
    "detection": "no search saw it above its threshold",
    "sifting": "it was detected, but not chosen for a closer look",
    "refinement": "the closer look moved away from it",
    "merging": "it was taken for part of another source",
    "significance": "it was measured, but noise gives as much",
    "ranking": "it was significant, but judged to be interference",
}
# A source was harmed before the search if its S/N is under this share, by this margin for noise.
_KEPT_SHARE, _NOISE_MARGIN = 0.75, 1.5


@dataclass(frozen=True, kw_only=True)
class Injection:
    """One injected source, and what became of it."""

    beam: str
    kind: str  # "periodic" or "burst"
    snr: float  # ideal
    dm: float
    period_s: float | None
    accel_m_s2: float | None
    time_s: float | None
    width_s: float
    found: bool
    lost_at: str  # one of STAGES, or empty
    cleaned_snr: float  # in the cleaned data, where it was put
    found_snr: float | None
    score: float | None


class Tracer(Watcher):
    """Notes how far each source gets."""

    def __init__(self, sources: Sequence[Pulsar | Burst], header: Header) -> None:
        super().__init__()
        self._sources, self._header = sources, header
        self._cleaned_snr = np.zeros(len(sources))
        self._passed: list[set[str]] = [set() for _ in sources]

    def searched(self, stages: Stages) -> None:
        section, header = stages.section, stages.section.header
        folded = np.array(
            [(m.period_s, m.dm) for m in stages.folds], [("period_s", "f8"), ("dm", "f8")]
        )
        periodic = {"detection": stages.peaks, "sifting": stages.chosen, "refinement": folded}
        single = {
            "detection": stages.pulses,
            "unclaimed": stages.unclaimed,
            "sifting": stages.inspected,
            "refinement": as_events(stages.bursts),
        }
        guesses = {}
        for index, source in enumerate(self._sources):
            width_s = float(header.observed_width_s(source.dm, source.width_s))
            if isinstance(source, Pulsar):
                guesses[index] = Guess(source.period_s, source.dm, source.accel_m_s2, width_s)
            else:
                source = replace(source, time_s=source.time_s - section.start_s)
                if 0 <= source.time_s < header.duration_s:
                    snr = measure_pulse(stages.data, source.time_s, source.dm, width_s).snr
                    self._cleaned_snr[index] = max(self._cleaned_snr[index], snr)
            left = periodic if isinstance(source, Pulsar) else single
            self._passed[index] |= {name for name in left if _among(source, left[name], header)}
        folds = measure_folds(
            stages.data, [*guesses.values()], refine=False, birdies_hz=stages.mask.birdies_hz
        )
        for index, fold in zip(guesses, folds, strict=True):
            whole_snr = fold.snr * (self._header.duration_s / header.duration_s) ** 0.5
            self._cleaned_snr[index] = max(self._cleaned_snr[index], whole_snr)

    def outcomes(self, beam: str) -> list[Injection]:
        """Once the search is over."""
        outcomes = []
        for index, source in enumerate(self._sources):
            own = [c for c in self.candidates if self._shows(c, source)]
            best = max(own, key=lambda c: c.score, default=None)
            found = best is not None and best.score >= FOUND_SCORE
            outcomes.append(
                Injection(
                    beam=beam,
                    kind="periodic" if isinstance(source, Pulsar) else "burst",
                    snr=source.snr,
                    dm=source.dm,
                    period_s=getattr(source, "period_s", None),
                    accel_m_s2=getattr(source, "accel_m_s2", None),
                    time_s=getattr(source, "time_s", None),
                    width_s=source.width_s,
                    found=found,
                    lost_at="" if found else self._lost_at(index, best),
                    cleaned_snr=float(self._cleaned_snr[index]),
                    found_snr=best.snr if best else None,
                    score=best.score if best else None,
                )
            )
        return outcomes

    def _shows(self, candidate: Candidate, source: Pulsar | Burst) -> bool:
        if isinstance(source, Pulsar):
            return bool(rank_of(source, [candidate], self._header, harmonics=True))
        pulses = candidate.pulses if candidate.kind == "burst" else None
        return pulses is not None and _among(source, pulses, self._header)

    def _lost_at(self, index: int, best: Candidate | None) -> str:
        source, passed = self._sources[index], self._passed[index]
        if best and best.odds and best.odds.log_noise < -1:
            return "ranking"
        if self._cleaned_snr[index] < _KEPT_SHARE * source.snr - _NOISE_MARGIN:
            return "cleaning"
        if best:
            return "significance"
        if isinstance(source, Burst) and "detection" in passed and "unclaimed" not in passed:
            return "merging"
        missed = (name for name in ("detection", "sifting", "refinement") if name not in passed)
        return "merging" if "refinement" in passed else next(missed)


def _among(source: Pulsar | Burst, rows: np.ndarray, header: Header) -> bool:
    """Whether any of the peaks, or of the events, is the source."""
    reach_s = 4 * header.observed_width_s(source.dm, source.width_s)
    rows = rows[np.abs(rows["dm"] - source.dm) * header.sweep_s_per_dm <= reach_s]
    if isinstance(source, Pulsar):
        pairs = rows[["dm", "period_s"]].tolist()
        near = [Candidate(kind="periodic", snr=0, dm=dm, period_s=p) for dm, p in pairs]
    else:
        pairs = rows[np.abs(rows["time_s"] - source.time_s) < reach_s][["dm", "time_s"]].tolist()
        near = [Candidate(kind="burst", snr=0, dm=dm, time_s=time_s) for dm, time_s in pairs]
    return bool(rank_of(source, near, header, harmonics=True))
