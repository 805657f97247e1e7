"""A plot described as data, so that the browser and matplotlib draw the same thing."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

DM_LABEL = "DM (pc cm⁻³)"
FREQUENCY_LABEL = "Frequency (MHz)"
TIME_LABEL = "Time (s)"


@dataclass(frozen=True)
class Axis:
    label: str
    low: float
    high: float


@dataclass(frozen=True, kw_only=True, eq=False)
class Panel:
    name: str  # its place in a layout
    title: str
    kind: Literal["steps", "line", "points", "image"]
    x_axis: Axis
    y_axis: Axis
    x: np.ndarray | None = None  # none for steps, which divide the x axis evenly
    y: np.ndarray | None = None
    model: np.ndarray | None = None  # a second, dashed line at the same x
    snr: np.ndarray | None = None  # sets the size of each point
    image: np.ndarray | None = None  # uint8, top row first: 0 is blank, 1 to 255 are levels
    colours: Literal["signal", "mask"] = "signal"
    repeats: int = 1  # steps and images are drawn this many times side by side
    rules: tuple[float, ...] = ()  # values of x to mark with a line
    ticks: tuple[float, ...] = ()  # values of x to mark along the top edge
    bands: tuple[tuple[float, float], ...] = ()  # ranges of x to shade
    labels: tuple[tuple[float, float, str], ...] = ()


def axis_around(label: str, values: np.ndarray, margin: float = 0.06) -> Axis:
    """An axis that holds all the finite `values`, with `margin` of their range to spare."""
    finite = values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 1.0)
    spare = (high - low) * margin if high > low else abs(high) * 0.05 or 1.0
    return Axis(label, low - spare, high + spare)


def shrink(values: np.ndarray, most: int, axis: int = 0) -> np.ndarray:
    """Average neighbours along `axis` into at most `most` cells; NaN counts as absent."""
    size = values.shape[axis]
    if size <= most:
        return values
    # Equal groups keep the noise even, so prefer them where they cost little resolution.
    count = next((n for n in range(most, most // 2, -1) if size % n == 0), most)
    starts = np.arange(count) * size // count
    present = np.isfinite(values)
    sums = np.add.reduceat(np.where(present, values, 0), starts, axis, np.float32)
    counts = np.add.reduceat(present, starts, axis, np.float32)
    return sums / np.where(counts > 0, counts, np.nan)


def even_rows(image: np.ndarray, centres: np.ndarray, label: str) -> tuple[np.ndarray, Axis]:
    """The rows of `image` evenly spaced from the highest of their `centres` down, and that axis."""
    order = np.argsort(centres)[::-1]
    centres = np.asarray(centres, float)[order]
    if len(centres) < 2 or centres[0] == centres[-1]:
        return image, axis_around(label, centres)
    steps = centres[:-1] - centres[1:]
    axis = Axis(label, centres[-1] - steps[-1] / 2, centres[0] + steps[0] / 2)
    if steps.max() > 1.05 * steps.min():
        count = 2 * len(centres)
        wanted = axis.high - (np.arange(count) + 0.5) * (axis.high - axis.low) / count
        order = order[np.searchsorted(steps / 2 - centres[:-1], -wanted)]
    return image[order], axis


def levels(image: np.ndarray, brightest: float = 0.999) -> np.ndarray:
    """Stretch `image` over 1 to 255, saturating above the quantile `brightest`; NaN gives 0."""
    present = np.isfinite(image)
    ordered = np.sort(image[present])
    if not ordered.size:
        return np.zeros(image.shape, np.uint8)
    low, high = ordered[int(0.02 * ordered.size)], ordered[int(brightest * (ordered.size - 1))]
    span = float(high - low) or float(ordered[-1] - low) or 1.0
    scaled = np.clip((image - low) * (254 / span), 0, 254) + 1
    return np.where(present, scaled, 0).astype(np.uint8)


def brightest_pulses(pulses: np.ndarray, most: int) -> tuple[np.ndarray, str]:
    """At most `most` pulses, the brightest last so that it is drawn on top; and how many."""
    chosen = pulses[np.argsort(pulses["snr"])[-most:]]
    cut = len(chosen) < len(pulses)
    return chosen, f"the brightest {most:,} of {len(pulses):,}" if cut else f"{len(pulses):,}"
