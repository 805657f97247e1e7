"""Ranking one beam of another tool's single-pulse events."""

from dataclasses import dataclass, replace

import numpy as np

from unsweep import sky
from unsweep.candidates import BeamResult, Candidate, DmResponse
from unsweep.features.response import fit_clear, shape
from unsweep.formats.events import EventBeam
from unsweep.groups import EventList, guess_sweep_s_per_dm, guess_width_s, link_bursts
from unsweep.observation import Header
from unsweep.pipeline.inspection import worth_inspecting
from unsweep.pipeline.shortlist import best_first, shortlist
from unsweep.pipeline.timing import Timings
from unsweep.ranking import Ranker, rescore
from unsweep.significance import SearchSpace

USUAL_DM_SPAN = 1000.0  # taken to have been searched, where the files do not say
# The brightest events that are kept for plots.
_MOST_OF_BEAM, _MOST_OF_SOURCE = 50_000, 3000
_LOOSENESS = 2.0  # A boxcar at a trial DM scatters more than a refined fit.
_RESPONSE_OFFSET = 12.0  # pulse widths of smearing


@dataclass(frozen=True, eq=False)
class Grouped:
    """A beam's events as pulses and sources."""

    listed: EventList
    space: SearchSpace
    sources: list[Candidate]


def edge_to_edge(header: Header) -> Header:
    """A band of unknown channels as two at its edges, so that it has a sweep and a top."""
    if header.nchans > 1 or not 0 < header.bandwidth_mhz < 2 * header.centre_mhz:
        return header
    edges_mhz = header.centre_mhz + header.bandwidth_mhz * np.array([0.5, -0.5])
    return replace(header, freqs_mhz=edges_mhz, channel_width_mhz=0.0)


def group_events(beam: EventBeam) -> Grouped:
    """Cluster, measure and link a beam's events, as the search does with its own."""
    events, known_sweep = beam.events.copy(), edge_to_edge(beam.header).sweep_s_per_dm
    sweep = known_sweep or guess_sweep_s_per_dm(events)
    if (unknown := ~np.isfinite(events["width_s"])).any():
        events["width_s"][unknown] = guess_width_s(events, sweep)
    dm_span = max(float(events["dm"].max(initial=0)), USUAL_DM_SPAN)
    if beam.dm_grid is not None and len(beam.dm_grid):
        dm_span = float(np.ptp(beam.dm_grid))
    space = SearchSpace(duration_s=max(beam.duration_s, 1.0), sweep_s_per_dm=sweep, dm_span=dm_span)
    listed = EventList(events, space, bool(known_sweep) and not beam.clustered, unknown.all())
    chosen = listed.leads[worth_inspecting(listed.pulses, space)]
    measurements = [listed.measure(index) for index in chosen.tolist()]
    return Grouped(listed, space, link_bursts(measurements, space, listed.pulses, _LOOSENESS))


def describe_dm_ranges(beam: EventBeam, ranges: np.ndarray) -> list[dict[str, float]]:
    """The DM-time features of the best source from the first to the last DM of each range.

    Where no source peaks, they are those of the range's brightest event.
    """
    grouped = group_events(beam)
    listed, sources = grouped.listed, best_first(grouped.sources)
    source_dms = np.array([source.dm for source in sources])
    described = []
    for low, high in ranges.tolist():
        within = [sources[i] for i in np.flatnonzero((source_dms >= low) & (source_dms <= high))]
        if not within:
            outside = np.maximum(low - listed.events["dm"], listed.events["dm"] - high).clip(0)
            index = np.where(outside == outside.min(), listed.events["snr"], 0).argmax()
            within = link_bursts([listed.measure(int(index))], grouped.space, listed.pulses)
        described.append(within[0].features)
    return described


def rank_events(
    beam: EventBeam,
    catalogue: sky.Catalogue | None = None,
    site: str | None = None,
    ranker: Ranker | None = None,
) -> BeamResult:
    """The sources in one beam's events, best first."""
    timings = Timings()
    with timings.stage("rank"):
        grouped = group_events(beam)
        listed, unlisted = shortlist(rescore(grouped.sources, ranker))
        listed = [_with_events(source, grouped, beam.clustered) for source in listed]
        listed = sky.annotate(listed, edge_to_edge(beam.header), catalogue=catalogue, site=site)

    pulses, sweep = grouped.listed.pulses, grouped.space.sweep_s_per_dm
    coverage = {"Events": f"{len(beam.events):,}, in {len(pulses):,} pulses"}
    if beam.dm_grid is not None and len(grid := beam.dm_grid):
        coverage["DM"] = f"{grid[0]:g} to {grid[-1]:g} in {len(grid):,} trials"
    problems = beam.header.problems
    if len(pulses) and not edge_to_edge(beam.header).sweep_s_per_dm:
        problems += (
            f"the band is unknown, so the sweep is taken as {sweep * 1e3:.2g} ms for each unit of "
            "DM; give --centre-mhz and --bandwidth-mhz",
        )
    if len(pulses) and not np.isfinite(beam.events["width_s"]).any():
        problems += ("widths are unknown, so they are guessed from each pulse's extent in DM",)
        listed, unlisted = ([replace(c, width_s=None) for c in part] for part in (listed, unlisted))
    return BeamResult(
        name=beam.name,
        paths=beam.paths,
        header=replace(beam.header, problems=problems),
        candidates=listed,
        rejected=unlisted,
        pulses=pulses,
        events=_brightest(grouped.listed.events, _MOST_OF_BEAM),
        coverage=coverage,
        timings_s=dict(timings.seconds),
    )


def _brightest(events: np.ndarray, most: int) -> np.ndarray:
    if len(events) <= most:
        return events
    return events[np.sort(np.argpartition(events["snr"], -most)[-most:])]


def _with_events(source: Candidate, grouped: Grouped, clustered: bool) -> Candidate:
    """Add the source's events, and its S/N against DM with the fitted curve."""
    assert source.pulses is not None and source.width_s
    events = grouped.listed.events_of(source.pulses)
    reach = _RESPONSE_OFFSET * max(source.width_s, float(np.median(source.pulses["width_s"])))
    events = events[np.abs(events["dm"] - source.dm) * grouped.space.sweep_s_per_dm < reach]
    source = replace(source, events=_brightest(events, _MOST_OF_SOURCE))
    dms, trials = np.unique(events["dm"], return_inverse=True)
    if clustered or len(dms) < 3:
        return source
    snr = np.zeros(len(dms), np.float32)
    np.maximum.at(snr, trials, events["snr"])
    height, scale = fit_clear(dms - source.dm, snr)
    fitted = height * shape((dms - source.dm) * scale) if np.isfinite(height) else None
    return replace(source, response=DmResponse(dms=dms, snr=snr, fitted=fitted))
