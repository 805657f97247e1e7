"""The tables and the figure of a calibration."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from unsweep.errors import InputError
from unsweep.files import atomic_path
from unsweep.formats.tables import write_table
from unsweep.pipeline.calibration_curves import Completeness
from unsweep.pipeline.calibration_tracing import STAGES, Injection

RANKER, INJECTIONS, CURVES = "ranker.json", "injections.csv", "completeness.csv"
FIGURE, SUMMARY = "completeness.png", "summary.txt"
_BINS = 10


def check_folder(folder: Path, overwrite: bool) -> None:
    """Make the folder, unless that would lose something."""
    if folder.exists() and not folder.is_dir():
        raise InputError("is a file, and the output must be a folder", folder)
    for name in () if overwrite else (RANKER, INJECTIONS, CURVES, FIGURE, SUMMARY):
        if (folder / name).exists():
            cause = f"holds {name} already; choose another folder, or give --overwrite"
            raise InputError(cause, folder)
    folder.mkdir(parents=True, exist_ok=True)


def write_calibration(
    folder: Path, injections: Sequence[Injection], curves: Mapping[str, Completeness], summary: str
) -> None:
    write_table(pa.Table.from_pylist(list(map(vars, injections))), folder / INJECTIONS)
    parts = [
        pa.table({"kind": [kind] * len(c.snr)} | {n: v.round(4) for n, v in vars(c).items()})
        for kind, c in curves.items()
    ]
    write_table(pa.concat_tables(parts), folder / CURVES)
    with atomic_path(folder / SUMMARY) as path:
        path.write_text(summary + "\n")
    _plot(folder / FIGURE, injections, curves)


def _plot(path: Path, injections: Sequence[Injection], curves: Mapping[str, Completeness]) -> None:
    """Each kind's fitted curve, over what became of the sources in each bin of S/N."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(2 + 4.5 * len(curves), 4), layout="constrained")
    panels = figure.subplots(1, len(curves), squeeze=False, sharey=True)[0]
    for axes, (kind, curve) in zip(panels, curves.items(), strict=True):
        own = [item for item in injections if item.kind == kind]
        edges = np.geomspace(curve.snr[0], curve.snr[-1], _BINS + 1)
        counts = np.array(
            [np.histogram([i.snr for i in own if i.lost_at == s], edges)[0] for s in ("", *STAGES)]
        )
        shares = counts / np.maximum(counts.sum(axis=0), 1)
        for row, stage in enumerate(("", *STAGES)):
            axes.bar(
                edges[:-1], shares[row], np.diff(edges), shares[:row].sum(axis=0), align="edge",
                color=f"C{row - 1}" if stage else "#e3e6eb", alpha=0.65 if stage else 1,
                label=f"lost at {stage}" if stage else "found",
            )  # fmt: skip
        axes.fill_between(curve.snr, curve.low, curve.high, color="black", alpha=0.15, zorder=2)
        axes.plot(curve.snr, curve.share, color="black", label="fitted completeness")
        axes.set(xscale="log", xlim=edges[[0, -1]], ylim=(0, 1), xlabel="Ideal S/N")
        axes.set_xticks(edges[::2], [f"{edge:.3g}" for edge in edges[::2]])
        axes.set_xticks([], minor=True)
        axes.set_title(f"{len(own)} {kind} injections", loc="left")
    panels[0].set_ylabel("Share")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
    with atomic_path(path) as partial:
        figure.savefig(partial, format="png", dpi=110)
