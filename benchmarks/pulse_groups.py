"""Time RAPID and the reading of a beam's .singlepulse files, on simulated events.

python benchmarks/pulse_groups.py
"""

import tempfile
import timeit
import warnings
from pathlib import Path

import numpy as np

from unsweep.candidates import EVENT_DTYPE
from unsweep.features import dm_response, find_pulse_groups
from unsweep.formats.inputs import read_events

BAND_MHZ = 350, 50
TSAMP_S = 81.92e-6
# The paper's 5,766 trials up to DM 1,096, with steps that grow as in a dedispersion plan.
GRID = np.cumsum(np.repeat([0.03, 0.1, 0.3, 0.5], [1500, 2000, 1410, 856])).round(2)


def beam_events(count: int, sources: int = 36) -> np.ndarray:
    """Noise, and sources enough for the paper's mean of 37 groups a beam; in random order."""
    rng = np.random.default_rng(1)
    events = np.zeros(count, EVENT_DTYPE)
    events["time_s"] = rng.integers(1, 1_700_000, count) * TSAMP_S
    events["dm"], events["snr"] = rng.choice(GRID, count), 5 + rng.exponential(0.2, count)
    events["width_s"] = TSAMP_S * 2 ** rng.integers(0, 7, count)
    for number, centre in enumerate(np.linspace(100, len(GRID) - 100, sources).astype(int)):
        dms, mine = GRID[centre - 60 : centre + 60], events[120 * number : 120 * (number + 1)]
        width_ms = 70 * (GRID[centre + 1] - GRID[centre])
        curve = rng.uniform(15, 60) * dm_response(dms - GRID[centre], width_ms, *BAND_MHZ)
        mine["dm"], mine["snr"] = dms, np.maximum(curve, 5)
    return rng.permutation(events)


def write_trials(events: np.ndarray, folder: Path) -> list[Path]:
    events = np.sort(events, order=["dm", "time_s"])
    parts = np.split(events, np.searchsorted(events["dm"], GRID[1:].astype(np.float32)))
    paths = [folder / f"beam_DM{dm:.2f}.singlepulse" for dm in GRID]
    for path, part in zip(paths, parts, strict=True):
        rows = "".join(
            f"{dm:7.2f} {snr:7.2f} {t:13.6f} {t / TSAMP_S:10.0f} {width / TSAMP_S:7.0f}\n"
            for t, dm, snr, width in part.tolist()
        )
        path.write_text(rows and "# DM      Sigma      Time (s)     Sample    Downfact\n" + rows)
    return paths


def best_ms(job, repeats: int) -> float:
    job()
    return 1e3 * min(timeit.repeat(job, number=1, repeat=repeats))


def report(count: int) -> None:
    events = beam_events(count)
    groups = find_pulse_groups(events, GRID, *BAND_MHZ)
    print(f"{len(GRID):,} trials, {count:,} events, {len(groups)} groups")
    for label, job in {
        "RAPID and features": lambda: find_pulse_groups(events, GRID, *BAND_MHZ),
        "  with the paper's fit": lambda: find_pulse_groups(events, GRID, *BAND_MHZ, fit="paper"),
        "  with no DM grid": lambda: find_pulse_groups(events, None, *BAND_MHZ),
    }.items():
        print(f"  {label:24}{best_ms(job, 20):8.2f} ms")
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        paths = write_trials(events, Path(folder))
        ours = best_ms(lambda: read_events(folder), 5)
        loop = best_ms(lambda: [np.loadtxt(path) for path in paths], 3)
    print(f"  {'reading the folder':24}{ours:8.2f} ms")
    print(f"  {'numpy.loadtxt loop':24}{loop:8.2f} ms, {loop / ours:.1f} times as long")


if __name__ == "__main__":
    report(40_000)
    report(400_000)
