"""The neural detector's table and figures."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from unsweep.files import atomic_path
from unsweep.formats.tables import write_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from unsweep.neural import Detection

logger = logging.getLogger(__name__)

_TURNS_SHOWN = 20
_MOST_POINTS = 3000


def write_detections(
    results: Iterable[tuple[str, "Detection | Exception"]], path: Path, *, plots: bool = True
) -> None:
    """Write a row for each named result, and its figure into the folder STEM-plots beside them.

    An exception gives a row with the reason and no score. If `results` stops short, the rows so
    far are kept as STEM-unfinished.
    """
    rows: list[dict[str, Any]] = []
    used: set[str] = set()
    try:
        for name, found in results:
            if isinstance(found, Exception):
                rows.append({"file": name, "score": None, "period_s": None, "notes": str(found)})
                continue
            rows.append(_row(name, found))
            if plots:
                stem = Path(name).name
                stem += f"-{len(rows)}" * (stem in used)
                used.add(stem)
                place = Path(f"{path.stem}-plots", f"{stem}.png")
                try:
                    plot_detection(found, path.parent / place, title=name)
                    rows[-1]["plot"] = str(place)
                except (OSError, ValueError) as error:
                    logger.warning("%s: no plot: %s", name, error)
    except BaseException:
        path = path.with_stem(f"{path.stem}-unfinished")
        raise
    finally:
        if rows:
            names = max(rows, key=len)
            write_table(pa.table({name: [row.get(name) for row in rows] for name in names}), path)


def _row(name: str, found: "Detection") -> dict[str, Any]:
    def rounded(**values: float) -> dict[str, float]:
        return {key: float(f"{value:.4g}") for key, value in values.items()}

    return {
        "file": name,
        **rounded(score=found.score),
        "period_s": found.period_s,
        **rounded(
            dm=found.dm,
            snr=found.snr,
            width_s=found.width_s,
            dm_band_low=found.dm_band[0],
            dm_band_high=found.dm_band[1],
        ),
        "head": found.head,
        **rounded(
            network_score=found.network_score,
            **{f"score_{head}": score for head, score in found.head_scores.items()},
            searched_dm_min=found.reach.dm_min,
            searched_dm_max=found.reach.dm_max,
        ),
        "notes": found.notes,
    }


def plot_detection(found: "Detection", path: str | Path, *, title: str = "") -> None:
    """Save a PNG of the learned series: its start, its fold and its periodogram."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 6))
    margins = {"left": 0.07, "right": 0.98, "top": 0.88, "bottom": 0.09, "hspace": 0.3}
    grid = figure.add_gridspec(2, 2, width_ratios=[2.5, 1], **margins)
    start, fold, periods = (figure.add_subplot(at) for at in (grid[0, 0], grid[0, 1], grid[1, :]))
    figure.suptitle(
        "".join(c if c.isprintable() else "?" for c in title)
        + f"\nscore {found.score:.2f} ({found.head.upper()}), period {found.period_s:.7g} s, "
        f"DM {found.dm:.1f}, S/N {found.snr:.1f}",
        parse_math=False,
    )
    times_s = np.arange(len(found.series)) * found.tsamp_s
    shown = times_s < _TURNS_SHOWN * found.period_s
    start.plot(found.start_s + times_s[shown], found.series[shown], linewidth=0.5)
    start.set(xlabel="Time (s)", ylabel="Learned series")

    nbins = min(64, int(found.period_s / found.tsamp_s))
    bins = (times_s / found.period_s * nbins).astype(int) % nbins
    profile = np.bincount(bins, found.series) / np.sqrt(np.maximum(np.bincount(bins), 1))
    fold.stairs(np.tile(profile, 2), np.linspace(0, 2, 2 * len(profile) + 1), baseline=None)
    fold.set(xlabel="Phase (turns)", ylabel="Folded (σ)")

    _draw_periodogram(periods, found)
    _save(figure, path)


def _draw_periodogram(axes: "Axes", found: "Detection") -> None:
    folded = found.periodogram
    edges_s = np.geomspace(folded.periods_s[0], folded.periods_s[-1], _MOST_POINTS, endpoint=False)
    firsts = np.unique(np.searchsorted(folded.periods_s, edges_s))
    axes.axvline(found.period_s, color="C1", linewidth=5, alpha=0.3)
    axes.semilogx(folded.periods_s[firsts], np.maximum.reduceat(folded.snr, firsts), linewidth=0.6)
    axes.set(xlabel="Period (s)", ylabel="FFA S/N")
    axes.xaxis.set_major_formatter("{x:g}")


def plot_curves(table: str | Path, path: str | Path) -> None:
    """Save a PNG of each network's progress, from the `curves.csv` that training writes."""
    from matplotlib.figure import Figure

    rows = np.genfromtxt(table, delimiter=",", names=True)
    figure = Figure(figsize=(10, 6), layout="constrained")
    panels = {
        "noise_level": "Noise level",
        "mcc": "Validation MCC at that level",
        "reconstruction_loss": "Reconstruction loss",
        "classification_loss": "Classification loss",
    }
    for axes, (column, label) in zip(figure.subplots(2, 2).flat, panels.items(), strict=True):
        for number in np.unique(rows["network"]):
            own = rows[rows["network"] == number]
            axes.plot(own["epoch"], own[column], ".-", label=f"Network {number:.0f}")
        axes.set(xlabel="Epoch", ylabel=label)
    figure.axes[0].legend()
    _save(figure, path)


def _save(figure: "Figure", path: str | Path) -> None:
    with atomic_path(path) as partial:
        figure.savefig(partial, format="png", dpi=110)
