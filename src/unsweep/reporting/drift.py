"""What `drift` prints and draws."""

from pathlib import Path

import numpy as np

from unsweep.files import atomic_path
from unsweep.learn.adaptation import Adaptation
from unsweep.learn.drift import FEWEST_ROWS, Stretch, compared
from unsweep.learn.reference import in_order

_MOST_PANELS = 15


def describe(plan: Adaptation, stretches: list[Stretch]) -> list[str]:
    drift = plan.drift
    if not drift.tested:
        return [f"Not tested: that needs {FEWEST_ROWS} rows, and a model with a training summary"]
    width = max(len(f.name) for f in drift.features)
    lines = [drift.message or f"No shift in {drift.rows:,} rows", *drift.notes, ""]
    lines.append(f"{'':{width}}  distance  p-value  median  spread")
    for f in drift.features:
        numbers = (
            f"{f.distance:8.3f}  {f.p_value:7.1g}  {f.median_shift:+6.2f}  {f.spread_ratio:6.2f}"
        )
        lines.append(f"{f.name:{width}}  {numbers}  {f.cause or 'differs' * f.shifted}".rstrip())
    if (joint := drift.joint) and joint.shifted:
        pair = " and ".join(joint.features)
        lines.append(f"Rank correlation of {pair}: {joint.found:.2f}, was {joint.trained:.2f}")
    lines += [f"With classify: {step}" for step in plan.steps]
    return lines + [
        f"Rows {s.first}-{s.last} in order differ from the rest in {s.feature} ({s.distance:.2f})"
        for s in stretches
        if s.changed
    ]


def write_plot(plan: Adaptation, x: np.ndarray, stretches: list[Stretch], path: Path) -> None:
    """The most shifted features beside their training distributions, and change over the order."""
    from matplotlib.figure import Figure

    reference, rows, names = compared(plan.model, x)
    shown = np.argsort([-f.distance for f in plan.drift.features])[:_MOST_PANELS]
    height = len(shown) // 4 + 1
    figure = Figure(figsize=(12, 2.6 * height), layout="constrained")
    levels = np.linspace(0.01, 0.99, 99)
    for place, i in enumerate(shown, 1):
        axes, values = figure.add_subplot(height, 4, place), in_order(rows[:, i])
        if reference and len(values):
            trained = reference.marginals[i].quantiles(levels, plan.drift.source_share or 0)
            axes.plot(trained, levels, label="Training")
            axes.plot(np.quantile(values, levels), levels, label="This table")
            axes.legend(fontsize="small")
        axes.set_xlabel(names[i][:32], parse_math=False)
        axes.set_ylabel("Share of rows below")
    axes = figure.add_subplot(height, 4, len(shown) + 1)
    for s in stretches:
        axes.hlines(s.distance, s.first, s.last, "C3" if s.changed else "C0")
    axes.set(xlabel="Row, in order", ylabel="Distance from the rest", ylim=(0, None))
    with atomic_path(path) as partial:
        figure.savefig(partial, format=path.suffix[1:].lower())
