"""A figure of one candidate, for print."""

import io
import textwrap
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, FigureBase

from unsweep.candidates import Candidate
from unsweep.errors import InputError
from unsweep.files import atomic_path
from unsweep.reporting.candidate_panels import candidate_panels
from unsweep.reporting.facts import candidate_facts
from unsweep.reporting.panels import Panel

FORMATS = ("png", "pdf", "svg", "eps")
_INK = "#1b2433"
_ACCENT = "#c2410c"
_WIDTH_INCHES, _PAGE_INCHES = 9.0, 7.1
# Each row: its height in inches, and the panels on its left and right. A panel without its
# neighbour takes the whole row.
_ROWS: list[tuple[Any, ...]] = [
    (2.0, "profile", "dm_curve"),
    (3.0, "time_phase", "freq_phase"),
    (1.8, "burst_profile", "dm_time"),
    (3.0, "waterfall", "dm_time"),
    (2.0, "pulses", "pulse_snr"),
    (2.0, "dm_response", "event_snr"),
    (1.8, "snr_counts", "dm_counts"),
    (2.4, "event_times"),
]


class _NotebookFigure(Figure):
    """A notebook draws a plain Figure only once pyplot has been used."""

    def _repr_png_(self) -> bytes:
        self.savefig(png := io.BytesIO(), format="png")
        return png.getvalue()


def plot_candidate(
    candidate: Candidate,
    path: str | Path | None = None,
    *,
    title: str = "",
    bare: bool = False,
    dpi: int = 200,
) -> Figure:
    """Draw a candidate's numbers and diagnostic panels; no display is needed.

    The figure is also saved if `path` is given: as PNG, PDF, SVG or EPS, by its suffix. A `bare`
    figure has only the panels, at the width of a journal's page. Each of `figure.axes` is labelled
    with its panel's name.
    """
    suffix = None if path is None else Path(path).suffix.lower().removeprefix(".")
    if suffix is not None and suffix not in FORMATS:
        raise InputError(f"the name must end in one of .{', .'.join(FORMATS)}", path)

    # Journals refuse the default Type 3 fonts; names from files must not be read as TeX.
    style: Any = {"font.size": 9, "pdf.fonttype": 42, "ps.fonttype": 42, "text.usetex": False}
    with mpl.rc_context(style):
        if bare:
            figure = _bare(candidate)
        else:
            figure = _described(candidate, title or f"{candidate.kind.capitalize()} candidate")
        if path is not None:
            with atomic_path(path) as partial:
                figure.savefig(partial, format=suffix, dpi=dpi)
    return figure


def _rows(candidate: Candidate) -> list[tuple[float, list[Panel]]]:
    panels = {panel.name: panel for panel in candidate_panels(candidate)}
    rows = [(inches, [name for name in names if name in panels]) for inches, *names in _ROWS]
    rows = [(inches, names) for inches, names in rows if names and names != ["dm_time"]]
    rows.sort(key=lambda row: list(panels).index(row[1][0]))
    return [(inches, [panels[name] for name in names]) for inches, names in rows]


def _draw_rows(figure: FigureBase, rows: list[tuple[float, list[Panel]]]) -> None:
    panels = {panel.name: panel for _, row in rows for panel in row}
    mosaic: Any = [[row[0].name, row[-1].name] for _, row in rows]
    for name, axes in figure.subplot_mosaic(mosaic, height_ratios=[r[0] for r in rows]).items():
        _draw(axes, panels[str(name)])


def _bare(candidate: Candidate) -> Figure:
    if not (rows := _rows(candidate)):
        raise InputError("this candidate has no panels to draw")
    inches = sum(row[0] for row in rows) * _PAGE_INCHES / _WIDTH_INCHES
    figure = _NotebookFigure(figsize=(_PAGE_INCHES, inches), layout="constrained")
    _draw_rows(figure, rows)
    named = {axes.get_label(): axes for axes in figure.axes}
    for axes in figure.axes:
        axes.set_title("", loc="left")
    for upper, lower in (("profile", "time_phase"), ("burst_profile", "waterfall")):
        if upper in named and lower in named:
            named[upper].set_xlabel("")
            named[upper].tick_params(labelbottom=False)
    return figure


def _described(candidate: Candidate, title: str) -> Figure:
    rows = _rows(candidate)
    facts = candidate_facts(candidate)
    notes = textwrap.wrap(candidate.notes, 120, max_lines=3)
    lines = -(-len(facts) // 2)
    heights = [0.4 + 0.17 * (lines + len(notes)), *(row[0] for row in rows)]

    figure = _NotebookFigure(figsize=(_WIDTH_INCHES, sum(heights) + 0.2), layout="constrained")
    parts = figure.add_gridspec(2, height_ratios=[heights[0], sum(heights[1:]) or 0.01])
    heading, body = figure.add_subfigure(parts[0]), figure.add_subfigure(parts[1])

    def write(x: float, line: float, text: str, most: int = 130, **style: Any) -> None:
        y = 1 - (0.25 + 0.17 * line) / heights[0]
        text = text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"
        printable = "".join(c if c.isprintable() else "?" for c in text)
        heading.text(x, y, printable, {"color": _INK, **style}, parse_math=False)

    write(0.065, 0, title, 76, size=12, weight="bold")
    for index, (label, text) in enumerate(facts):
        column, line = divmod(index, lines)
        write(0.065 + 0.495 * column, line + 1.4, label, color="#5b6676")
        write(0.215 + 0.495 * column, line + 1.4, text, 38)
    for line, text in enumerate(notes):
        write(0.065, lines + line + 1.5, text, color=_ACCENT)

    if rows:
        _draw_rows(body, rows)
    return figure


def _draw(axes: Axes, panel: Panel) -> None:
    x_axis, y_axis = panel.x_axis, panel.y_axis
    if panel.image is not None:
        axes.imshow(
            np.ma.masked_equal(np.tile(panel.image, panel.repeats), 0),
            extent=(x_axis.low, x_axis.high, y_axis.low, y_axis.high),
            origin="upper",
            aspect="auto",
            interpolation="none",
            cmap="viridis",
            vmin=1,
            vmax=255,
        )
        axes.set_facecolor("#d5d9e0")
    elif panel.y is not None and panel.x is None:
        values = np.tile(panel.y, panel.repeats)
        edges = np.linspace(x_axis.low, x_axis.high, len(values) + 1)
        axes.stairs(values, edges, baseline=None, color=_INK, linewidth=0.9)
    elif panel.y is not None and panel.x is not None:
        if panel.kind == "line":
            axes.plot(panel.x, panel.y, color=_INK, linewidth=1.1)
            if panel.model is not None:
                axes.plot(panel.x, panel.model, color=_ACCENT, linewidth=1.1, linestyle="--")
        else:
            radius = 2 if panel.snr is None else np.clip(1.5 * np.log2(panel.snr.clip(4) / 3), 1, 9)
            axes.scatter(
                panel.x, panel.y, (2 * radius) ** 2, "none", edgecolors=_INK, linewidths=0.7
            )
    for x in panel.rules:
        axes.axvline(x, color=_ACCENT, linewidth=0.8, linestyle="--")
    axes.set(xlim=(x_axis.low, x_axis.high), ylim=(y_axis.low, y_axis.high))
    axes.set(xlabel=x_axis.label, ylabel=y_axis.label)
    axes.set_title(panel.title, loc="left", fontsize=9)
    axes.ticklabel_format(useOffset=False)
