"""Dedispersing and searching a whole plan on the GPU."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import lru_cache, partial
from threading import Lock

import cupy
import numpy as np

from unsweep.candidates import EVENT_DTYPE, PEAK_DTYPE
from unsweep.dedispersion import Cube, Dedisperser, Plan, Trial
from unsweep.errors import InputError
from unsweep.gpu.boxcars import find_events
from unsweep.gpu.dedispersion import GpuCube, upload_series
from unsweep.gpu.launch import Gpu, finish
from unsweep.gpu.periodic import GpuPeriodicSearch
from unsweep.searches.periodic import PeriodicPlan, PeriodicSettings
from unsweep.threads import PerThread, Workers

# Threads with a batch and a stream each, so that the GPU is busy while one sorts its hits.
_MOST_STREAMS = 3
_MOST_SAMPLES = 1 << 27
# GPU memory in use for each sample that a stream takes at once, with some margin.
_BYTES_PER_SAMPLE = 48

# How many trials a batch had, its peaks (PEAK_DTYPE) and its events (EVENT_DTYPE).
Searched = tuple[int, np.ndarray, np.ndarray]


def search_on_gpu(
    data: Dedisperser,
    plan: Plan,
    periodic: PeriodicSettings,
    ffa_octaves: np.ndarray,
    max_width_s: float | None,
    workers: Workers,
    stage: Callable[[str], AbstractContextManager[None]],
) -> Iterator[Searched]:
    """Search the plan's batches in order; for single pulses too, if there is a `max_width_s`."""
    streams = min(_MOST_STREAMS, workers.count)
    # Half of the memory is for the channels, and half for the searches.
    room = _free_bytes() // 2
    most_samples = max(1, min(_MOST_SAMPLES, room // (streams * _BYTES_PER_SAMPLE)))
    stream, planning = PerThread(lambda: cupy.cuda.Stream(non_blocking=True)), Lock()

    @lru_cache(2)
    def searcher(nsamples: int, tsamp_s: float) -> GpuPeriodicSearch:
        return GpuPeriodicSearch(PeriodicPlan(nsamples, tsamp_s, periodic), most_samples)

    def search(trials: list[Trial], series: Gpu) -> Searched:
        peaks, events = np.empty(0, PEAK_DTYPE), np.empty(0, EVENT_DTYPE)
        indices = [trial.index for trial in trials]
        if max_width_s:
            with stage("boxcars"):
                events = find_events(series, trials, max_width_s)
        if periodic.fft or ffa_octaves[indices].any():
            with stage("periodic"):
                with planning:
                    fourier = searcher(trials[0].nsamples, trials[0].tsamp_s)
                dms, widths_s = plan.dms[indices], plan.widths_s[indices]
                peaks = fourier(series, dms, widths_s, ffa_octaves[indices])
        return len(trials), peaks, events

    def dedisperse_and_search(cube: GpuCube, batch: tuple[int, range]) -> Searched:
        with stream.get():
            with stage("dedisperse"):
                trials, series = cube.dedisperse(*batch)
                finish()
            return search(trials, series)

    try:
        if isinstance(data, Cube) and GpuCube.nbytes(data, plan) <= room:
            with stage("upload"):
                cube = GpuCube(data, plan, workers)
            with Workers(streams) as drivers:
                yield from drivers.map(partial(dedisperse_and_search, cube), data.schedule(plan))
        else:
            for trials in data.batches(plan, workers):
                yield search(trials, upload_series(trials))
    except cupy.cuda.memory.OutOfMemoryError:
        cause = "needs more GPU memory than is free; a lower --memory makes shorter sections"
        raise InputError(cause, data.header.name) from None


def _free_bytes() -> int:
    try:
        cupy.get_default_memory_pool().free_all_blocks()  # what an earlier search left
        return cupy.cuda.Device().mem_info[0]
    except cupy.cuda.runtime.CUDARuntimeError as error:
        raise InputError(f"--device cuda cannot use the GPU: {error}") from None
