"""The search of one beam, stage by stage."""

import logging
from dataclasses import replace
from itertools import compress

import numpy as np
from threadpoolctl import threadpool_limits

from unsweep import sky
from unsweep.candidates import BeamResult, Candidate
from unsweep.cleaning import UserMask
from unsweep.dedispersion import Plan
from unsweep.folding import Guess, measure_folds
from unsweep.gpu import require_cuda
from unsweep.groups import as_events, find_pulses, link_bursts
from unsweep.observation import Header, Section
from unsweep.pipeline.budget import Budget, share_out
from unsweep.pipeline.coverage import describe_coverage, dm_reach_cut
from unsweep.pipeline.detection import detect, plan_for
from unsweep.pipeline.inspection import distinct_pulses, inspect_pulses, worth_inspecting
from unsweep.pipeline.network import network_peaks
from unsweep.pipeline.preparation import Source, open_source, paths_of, prepare, user_mask
from unsweep.pipeline.sections import Findings, joined, sections_of
from unsweep.pipeline.shortlist import shortlist
from unsweep.pipeline.timing import Timings
from unsweep.pipeline.watching import Stages, Watcher
from unsweep.ranking import described, load_ranker, rescore
from unsweep.settings import Settings
from unsweep.sifting import (
    claim_pulses,
    judge_folds,
    strongest_distinct,
    unexplained,
    without_echoes,
)
from unsweep.significance import SearchSpace
from unsweep.threads import Workers

logger = logging.getLogger(__name__)


def search_beam(
    source: Source,
    settings: Settings,
    catalogue: sky.Catalogue | None = None,
    watcher: Watcher | None = None,
) -> BeamResult:
    """Search one observation, and return its sources, best first."""
    watcher = watcher or Watcher()
    if settings.device == "cuda":
        require_cuda()
    observation = open_source(source, settings)
    header = observation.header
    user = user_mask(header, settings)
    sections = sections_of(observation, settings)
    each = sections[0].header
    plan, budget = plan_for(each, settings), share_out(each, settings)
    space = search_space(each, plan, settings)
    coverage = describe_coverage(each, plan, settings, len(sections))
    for remark in (
        *header.problems,
        *([f"DM {coverage['DM']}"] if dm_reach_cut(each, plan, settings) else []),
        *([f"sections: {coverage['Sections']}"] if "Sections" in coverage else []),
    ):
        logger.warning("%s: %s", header.name, remark)

    timings = Timings()
    with Workers(budget.threads) as workers, threadpool_limits(1):
        parts = [
            _search_section(
                section, user, plan, space, settings, budget, workers, timings, watcher
            ).moved(section.start_s, section.header.duration_s, header.duration_s)
            for section in sections
        ]
        found = joined(parts)
        with timings.stage("rank"):
            pulsars, repeats = without_echoes(found.pulsars, space)
            whole = replace(space, duration_s=header.duration_s)
            pulses = find_pulses(found.pulses, space.sweep_s_per_dm)
            bursts = link_bursts(distinct_pulses(found.bursts, whole), whole, pulses)
            ranker = load_ranker(settings.model)
            watcher.candidates = rescore([*map(described, pulsars + bursts)], ranker)
            listed, unlisted = shortlist(watcher.candidates)
            listed = placed_on_sky(listed, header, source, settings, catalogue)

    return BeamResult(
        name=header.name,
        paths=tuple(str(path.absolute()) for path in paths_of(source)),
        header=header,
        candidates=listed,
        rejected=unlisted + repeats + found.rejected,
        pulses=pulses,
        mask=found.mask,
        coverage=coverage,
        settings=settings.record(),
        timings_s=dict(timings.seconds),
    )


def placed_on_sky(
    candidates: list[Candidate],
    header: Header,
    source: Source,
    settings: Settings,
    catalogue: sky.Catalogue | None,
) -> list[Candidate]:
    """Add dates, barycentric values, known names and the commands that refold."""
    paths = paths_of(source)
    return [
        replace(c, prepfold=sky.prepfold_command(c, header, paths)) if c.period_s and paths else c
        for c in sky.annotate(candidates, header, catalogue=catalogue, site=settings.site)
    ]


def search_space(header: Header, plan: Plan, settings: Settings) -> SearchSpace:
    return SearchSpace(
        duration_s=header.duration_s,
        sweep_s_per_dm=header.sweep_s_per_dm,
        tsamp_s=header.tsamp_s,
        dm_span=float(np.ptp(plan.dms)),
        accel_span_m_s2=2 * settings.accel_max,
    )


def _search_section(
    section: Section,
    user: UserMask,
    plan: Plan,
    space: SearchSpace,
    settings: Settings,
    budget: Budget,
    workers: Workers,
    timings: Timings,
    watcher: Watcher,
) -> Findings:
    space = replace(space, duration_s=section.header.duration_s)
    with timings.stage("clean"):
        data, mask = prepare(section, user, settings, budget, workers)
    with data:
        peaks, pulses = detect(data, plan, space, settings, mask.birdies_hz, workers, timings)
        if "net" in settings.searches:
            with timings.stage("network"):
                learnt = network_peaks(data, settings, mask.birdies_hz, workers.count)
                peaks = np.concatenate([peaks, learnt])
        with timings.stage("sift"):
            chosen = strongest_distinct(peaks, space, settings.folds)
        with timings.stage("fold"):
            folds = measure_folds(
                data,
                [
                    Guess(*row)
                    for row in chosen[["period_s", "dm", "accel_m_s2", "width_s"]].tolist()
                ],
                accel_max_m_s2=settings.accel_max,
                birdies_hz=mask.birdies_hz,
                memory_bytes=budget.fold_bytes,
                workers=workers,
            )
        with timings.stage("sift"):
            pulsars, echoes = judge_folds(folds, chosen["searches"].tolist(), space)
            pulsars, only_pulses, unclaimed = claim_pulses(pulsars, pulses, space)
        with timings.stage("inspect"):
            bursts = inspect_pulses(data, unclaimed, space, workers)
            # Refinement can lead an echo back to the pulsar that made it.
            bursts = list(compress(bursts, unexplained(pulsars, as_events(bursts), space)))
        watcher.searched(
            Stages(
                section=section, data=data, mask=mask, peaks=peaks, chosen=chosen, folds=folds,
                pulses=pulses, unclaimed=unclaimed, bursts=bursts,
                inspected=unclaimed[worth_inspecting(unclaimed, space)],
            )
        )  # fmt: skip
    return Findings(
        pulsars=pulsars, rejected=echoes + only_pulses, bursts=bursts, pulses=pulses, mask=mask
    )
