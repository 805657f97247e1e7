"""Cleaning an observation of any length, and reading its sections as one."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from unsweep.candidates import EVENT_DTYPE, MaskSummary
from unsweep.dedispersion import Dedisperser, Plan, Trial
from unsweep.observation import Header, Observation
from unsweep.pipeline.budget import share_out
from unsweep.pipeline.preparation import prepare, user_mask
from unsweep.pipeline.sections import Findings, joined, sections_of
from unsweep.settings import Settings
from unsweep.threads import SERIAL, Workers


def clean_whole(observation: Observation, settings: Settings) -> tuple[Dedisperser, MaskSummary]:
    """Clean every section. They overlap by the sweep of `settings.dm_max`."""
    header = observation.header
    sections = sections_of(observation, settings)
    user, budget = user_mask(header, settings), share_out(sections[0].header, settings)
    budget = replace(
        budget,
        cube_bytes=budget.cube_bytes // len(sections),
        batch_bytes=budget.batch_bytes // len(sections),
    )
    parts, findings = [], []
    with ExitStack() as on_failure, Workers(budget.threads) as workers:
        for section in sections:
            data, mask = prepare(section, user, settings, budget, workers)
            parts.append(on_failure.enter_context(data))
            no_pulses = np.empty(0, EVENT_DTYPE)
            found = Findings(pulsars=[], rejected=[], bursts=[], pulses=no_pulses, mask=mask)
            findings.append(found.moved(section.start_s, data.header.duration_s, header.duration_s))
        on_failure.pop_all()
    if len(parts) == 1:
        return data, mask
    return _Stitched(header, [section.start for section in sections], parts), joined(findings).mask


class _Stitched(Dedisperser):
    """Each part gives the samples from its own start to the next one's."""

    def __init__(self, header: Header, starts: list[int], parts: list[Dedisperser]) -> None:
        self.header, self._starts, self._parts = header, starts, parts

    def _pieces(
        self, start: int, stop: int, decimation: int
    ) -> Iterator[tuple[Dedisperser, int, int, int]]:
        """Each part that has some of these samples: its own start, and the first and last + 1."""
        origins = [origin // decimation for origin in self._starts]
        edges = [start, *np.clip(origins[1:], start, stop).tolist(), stop]
        pieces = zip(self._parts, origins, edges, edges[1:], strict=False)
        return (piece for piece in pieces if piece[2] < piece[3])

    def subbands(
        self, dm: float, decimation: int, start: int, out: np.ndarray, *, bright: bool = False
    ) -> None:
        for part, origin, first, stop in self._pieces(start, start + out.shape[1], decimation):
            piece = np.empty((len(out), stop - first), np.float32)
            part.subbands(dm, decimation, first - origin, piece, bright=bright)
            out[:, first - start : stop - start] = piece

    def subband_layout(self, most: int) -> tuple[np.ndarray, np.ndarray]:
        # The parts differ only where a channel is masked throughout some of them.
        most = min(len(part.subband_layout(most)[0]) for part in self._parts)
        freqs_mhz, shares = np.mean([part.subband_layout(most) for part in self._parts], axis=0)
        return freqs_mhz, shares

    def batches(self, plan: Plan, _workers: Workers = SERIAL) -> Iterator[list[Trial]]:
        header = self.header
        trials = zip(plan.dms.tolist(), plan.decimations.tolist(), strict=True)
        for index, (dm, decimation) in enumerate(trials):
            tsamp_s, nsamples = header.tsamp_s * decimation, header.nsamples // decimation
            series = np.empty((1, nsamples), np.float32)
            self.subbands(dm, decimation, 0, series)
            ncomplete = nsamples - int(dm * header.sweep_s_per_dm / tsamp_s)
            yield [
                Trial(
                    index=index, dm=dm, tsamp_s=tsamp_s,
                    nsamples=nsamples, ncomplete=ncomplete, sums=series[0],
                )
            ]  # fmt: skip

    def close(self) -> None:
        for part in self._parts:
            part.close()
