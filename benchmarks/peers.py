"""The other tools, with the settings that suit them, on one thread."""

import re
import tempfile
import time
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from timing import Cost, on_path, run

from unsweep.formats.presto import write_series
from unsweep.observation import Header
from unsweep.simulation import make_header

HAVE_RIPTIDE = find_spec("riptide") is not None
_CLEANING = ["-z", "kadaneF", "8", "4", "zdot"]


@dataclass(frozen=True)
class Detection:
    """Enough of a candidate for `simulation.recovery.rank_of`."""

    kind: str
    strength: float
    dm: float
    period_s: float | None = None
    time_s: float | None = None


def dm_plan(header: Header, dm_max: float, folder: Path) -> list[tuple[int, float, float, int]]:
    """PRESTO's plan, as rows of (downsampling, first DM, step, trials)."""
    words = ["DDplan.py", "-l", 0, "-d", dm_max, "-f", header.centre_mhz, "-s", 64, "-o", "plan"]
    words += ["-b", header.bandwidth_mhz, "-n", header.nchans, "-t", header.tsamp_s]
    rows = [line.split() for line in run(words, folder).output.splitlines()]
    rows = [row for row in rows if len(row) == 9 and row[3].isdigit()]
    return [(int(row[3]), float(row[0]), float(row[2]), int(row[5])) for row in rows]


def _plan_file(plan: list, folder: Path, extra: str = "") -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "plan.txt"
    path.write_text("".join(f"{td} 1 {dm} {step} {n}{extra}\n" for td, dm, step, n in plan))
    return path


def transientx(path: Path, header: Header, plan: list, folder: Path) -> tuple[Cost, list]:
    """The whole burst search, and its detections, strongest first."""
    words = ["transientx_fil", "-t", 1, "--ddplan", _plan_file(plan, folder, " 0.1 0.1")]
    cost = run([*words, "--thre", 7, "-l", 2, "--drop", *_CLEANING, "-f", path], folder)
    rows = [line.split() for file in folder.glob("*.cands") for line in file.open()]
    found = [
        Detection("burst", float(r[5]), float(r[3]), time_s=(float(r[2]) - header.mjd()) * 86400)
        for r in rows
    ]
    return cost, sorted(found, key=lambda detection: -detection.strength)


def dedisperse_all(path: Path, plan: list, folder: Path) -> Cost:
    words = ["dedisperse_all_fil", "-t", 1, "--ddplan", _plan_file(plan, folder), *_CLEANING]
    return run([*words, "--format", "presto", "-f", path], folder)


def psrfold(path: Path, header: Header, candidates: list, template: Path, folder: Path) -> Cost:
    folder.mkdir(parents=True, exist_ok=True)
    rows = [f"{n} {c.dm} 0 {1 / c.period_s} 0 {c.snr}\n" for n, c in enumerate(candidates, 1)]
    (folder / "candidates.txt").write_text("".join(["#id dm acc F0 F1 S/N\n", *rows]))
    words = ["psrfold_fil", "-t", 1, "--candfile", "candidates.txt", "-n", 32, "-b", 64, "--plotx"]
    words += ["--pepoch", header.mjd(header.duration_s / 2), "--template", template, *_CLEANING]
    return run([*words, "-f", path], folder)


def accelsearch(
    series: np.ndarray, tsamp_s: float, dm: float = 0.0, zmax: int = 0, harmonics: int = 16
) -> tuple[float, float, list]:
    """The CPU seconds of realfft and of accelsearch on one series, and the detections."""
    header = replace(make_header(tsamp_s=tsamp_s, nsamples=len(series)), series_dm=dm)
    with tempfile.TemporaryDirectory() as folder:
        write_series(Path(folder, "a.dat"), header, series)
        return _accelsearch(Path(folder, "a.dat"), dm, zmax, harmonics)


def _accelsearch(dat: Path, dm: float, zmax: int, harmonics: int) -> tuple[float, float, list]:
    transform = run(["realfft", "-rednoise", dat.name], dat.parent)
    words = ["accelsearch", "-zmax", zmax, "-numharm", harmonics, "-flo", 0.2]
    search = run([*words, f"{dat.stem}_red.fft"], dat.parent)
    table = dat.with_name(f"{dat.stem}_red_ACCEL_{zmax}")
    found = []
    for line in (
        table.read_text("latin-1").split("\n\n")[0].splitlines()[3:] if table.exists() else ()
    ):
        cells = line.split()
        freq_hz = float(re.sub(r"\(.*\)", "", cells[6]).replace("x10^", "e"))
        found.append(Detection("periodic", float(cells[1]), dm, 1 / freq_hz))
    return transform.cpu_s, search.cpu_s, found


def have_presto() -> bool:
    return on_path("realfft", "accelsearch")


def riptide_ffa(
    series: np.ndarray, tsamp_s: float, dm: float, ranges: list[tuple[float, float, int]]
) -> tuple[float, list]:
    """The CPU seconds and detections of searches of (shortest, longest period, fewest bins)."""
    import riptide

    start, found = time.process_time(), []
    prepared = riptide.TimeSeries.from_numpy_array(series, tsamp_s).deredden(4.0).normalise()
    for shortest_s, longest_s, bins in ranges:
        bins = min(bins, int(shortest_s / tsamp_s))
        _, result = riptide.ffa_search(
            prepared, period_min=shortest_s, period_max=longest_s, bins_min=bins,
            bins_max=bins * 13 // 12, ducy_max=0.3, deredden=False, already_normalised=True,
        )  # fmt: skip
        peaks, _ = riptide.find_peaks(result, smin=5.0, nstd=5.0)
        found += [Detection("periodic", peak.snr, dm, peak.period) for peak in peaks]
    return time.process_time() - start, found


def sifted(detections: list, duration_s: float, most: int = 20) -> list:
    """The strongest detections that are not simple harmonics of a stronger one."""
    ratios = np.unique([a / b for a in range(1, 9) for b in range(1, 9)])
    kept = []
    for found in sorted(detections, key=lambda detection: -detection.strength):
        drifts = [np.abs(1 / found.period_s - ratios / k.period_s).min() * duration_s for k in kept]
        if min(drifts, default=np.inf) > 0.5:
            kept.append(found)
        if len(kept) == most:
            break
    return kept
