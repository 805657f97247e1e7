"""The plots of a list of events: Figures 1 and 3 of Devine et al. (2016)."""

import numpy as np

from unsweep.candidates import DmResponse
from unsweep.reporting.panels import (
    DM_LABEL,
    TIME_LABEL,
    Axis,
    Panel,
    axis_around,
    brightest_pulses,
    shrink,
)

_BARS = 80
_MOST_TRIALS = 1024


def response_panel(response: DmResponse) -> Panel:
    fitted = None if response.fitted is None else shrink(response.fitted, _MOST_TRIALS)
    return Panel(
        name="dm_response",
        title="Greatest S/N" + ("; no curve fits" if fitted is None else " and the fitted curve"),
        kind="line",
        x_axis=axis_around(DM_LABEL, response.dms),
        y_axis=axis_around("S/N", response.snr, 0.15),
        x=shrink(response.dms, _MOST_TRIALS),
        y=shrink(response.snr, _MOST_TRIALS),
        model=fitted,
    )


def event_panels(events: np.ndarray, most_points: int) -> list[Panel]:
    """S/N against DM, the histograms of both, and DM against time."""
    shown, count = brightest_pulses(events, most_points)
    dm, snr = axis_around(DM_LABEL, events["dm"]), axis_around("S/N", events["snr"])
    return [
        Panel(
            name="event_snr",
            title="Each event's S/N",
            kind="points",
            x_axis=dm,
            y_axis=snr,
            x=shown["dm"],
            y=shown["snr"],
        ),
        _histogram("snr_counts", "Events by S/N", events["snr"], snr, logarithmic=True),
        _histogram("dm_counts", "Events by DM", events["dm"], dm, logarithmic=False),
        Panel(
            name="event_times",
            title=f"Events ({count}), sized by S/N",
            kind="points",
            x_axis=axis_around(TIME_LABEL, events["time_s"]),
            y_axis=dm,
            x=shown["time_s"],
            y=shown["dm"],
            snr=shown["snr"],
        ),
    ]


def _histogram(name: str, title: str, values: np.ndarray, axis: Axis, logarithmic: bool) -> Panel:
    # Bars finer than the DM trials would show the grid rather than the events.
    bars = min(_BARS, max(len(np.unique(values)) // 4, 8))
    counts = np.histogram(values.astype(float), bars, (axis.low, axis.high))[0].astype(float)
    heights = np.log10(1 + counts) if logarithmic else counts
    label = "log₁₀ (1 + events)" if logarithmic else "Events"
    y_axis = Axis(label, 0, 1.08 * float(heights.max()))
    return Panel(name=name, title=title, kind="steps", x_axis=axis, y_axis=y_axis, y=heights)
