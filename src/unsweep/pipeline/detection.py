"""Dedispersing at every trial DM, and searching each series while it is fresh."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import lru_cache, partial

import numpy as np

from unsweep.candidates import EVENT_DTYPE, PEAK_DTYPE
from unsweep.dedispersion import Dedisperser, Plan, Trial, plan_dms
from unsweep.groups import find_pulses
from unsweep.observation import Header
from unsweep.pipeline.timing import Timings
from unsweep.progress import track
from unsweep.searches import Boxcars, PeriodicSearch, PeriodicSettings
from unsweep.searches.periodic import FFA_RESOLUTION_S
from unsweep.settings import Settings
from unsweep.sifting import strongest_distinct, worth_keeping
from unsweep.significance import SearchSpace
from unsweep.simd import aligned_zeros
from unsweep.threads import PerThread, Workers

# Lists that grow past this are thinned, so that interference cannot fill the memory.
_MOST_DETECTIONS = 200_000


def plan_for(header: Header, settings: Settings) -> Plan:
    """The DM plan; the FFA alone has no use for trials finer than its own resolution."""
    narrowest_s = FFA_RESOLUTION_S if settings.searches == ("ffa",) else 0.0
    return plan_dms(header, settings.dm_min, settings.dm_max, settings.max_loss, narrowest_s)


def periodic_settings(settings: Settings, birdies_hz: np.ndarray) -> PeriodicSettings:
    return PeriodicSettings(
        fft="fft" in settings.searches,
        ffa="ffa" in settings.searches,
        period_min_s=settings.period_min,
        period_max_s=settings.period_max,
        accel_max_m_s2=settings.accel_max,
        birdies_hz=birdies_hz,
    )


def detect(
    data: Dedisperser,
    plan: Plan,
    space: SearchSpace,
    settings: Settings,
    birdies_hz: np.ndarray,
    workers: Workers,
    timings: Timings,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the periodic peaks (PEAK_DTYPE) and the single pulses (EVENT_DTYPE)."""
    peaks, pulses = np.empty(0, PEAK_DTYPE), np.empty(0, EVENT_DTYPE)
    if settings.searches == ("net",):
        return peaks, pulses
    periodic = periodic_settings(settings, birdies_hz)
    octaves = periodic.ffa_octaves(plan.dms, space.sweep_s_per_dm, data.header.duration_s)
    max_width_s = settings.width_max if "pulse" in settings.searches else None
    search = search_on_cpu
    if settings.device == "cuda":
        from unsweep.gpu.search import search_on_gpu as search

    batches = search(data, plan, periodic, octaves, max_width_s, workers, timings.stage)
    searched = 0
    for index in track(range(len(plan)), "Searching"):
        if index < searched:
            continue
        ntrials, new_peaks, events = next(batches)
        searched += ntrials
        with timings.stage("sift"):
            peaks = np.concatenate([peaks, worth_keeping(new_peaks, space)])
            if len(peaks) > _MOST_DETECTIONS:
                peaks = strongest_distinct(peaks, space, 10 * settings.folds)
            pulses = np.concatenate([pulses, find_pulses(events, space.sweep_s_per_dm)])
            if len(pulses) > _MOST_DETECTIONS:
                pulses = find_pulses(pulses, space.sweep_s_per_dm)
                pulses = pulses[np.argsort(-pulses["snr"])[: _MOST_DETECTIONS // 2]]
    with timings.stage("sift"):
        return peaks, find_pulses(pulses, space.sweep_s_per_dm)


def search_on_cpu(
    data: Dedisperser,
    plan: Plan,
    periodic: PeriodicSettings,
    ffa_octaves: np.ndarray,
    max_width_s: float | None,
    workers: Workers,
    stage: Callable[[str], AbstractContextManager[None]],
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Yield each batch's number of trials, peaks and events; none without a `max_width_s`."""
    nsamples = data.header.nsamples // int(plan.decimations.min())
    boxcars = PerThread(partial(Boxcars, nsamples, max_width_s)) if max_width_s else None
    buffers = PerThread(lambda: aligned_zeros(nsamples))
    searcher = lru_cache(1)(lambda count, tsamp_s: PeriodicSearch(count, tsamp_s, periodic))

    def search(trial: Trial) -> tuple[np.ndarray, np.ndarray]:
        peaks, events = np.empty(0, PEAK_DTYPE), np.empty(0, EVENT_DTYPE)
        fourier, octaves = None, ffa_octaves[trial.index]
        if periodic.fft or octaves.any():
            fourier = searcher(trial.nsamples, trial.tsamp_s)
        with stage("dedisperse"):
            series = trial.series(fourier.buffer() if fourier else buffers.get())
        if boxcars:
            with stage("boxcars"):
                events = boxcars.get()(series, trial.tsamp_s, trial.dm, trial.ncomplete)
        if fourier:
            with stage("periodic"):
                peaks = fourier(series, trial.dm, plan.widths_s[trial.index], octaves)
        return peaks, events

    batches = data.batches(plan, workers)
    while True:
        with stage("dedisperse"):
            batch = next(batches, None)
        if not batch:
            return
        if periodic.fft or periodic.ffa:
            searcher(batch[0].nsamples, batch[0].tsamp_s)  # Made once, before threads share it.
        peaks, events = map(np.concatenate, zip(*workers.map(search, batch), strict=True))
        yield len(batch), peaks, events
