"""The report page: a bounded selection of a run as JSON, and the scripts that draw it."""

import json
import logging
import math
from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

import numpy as np

from unsweep.candidates import LOOK_SCORE, BeamResult, Candidate
from unsweep.formats.runs import Run, beam_folder
from unsweep.reporting.beam_panels import beam_panels
from unsweep.reporting.candidate_panels import candidate_panels
from unsweep.reporting.facts import beam_facts, candidate_facts
from unsweep.reporting.panels import Axis, Panel
from unsweep.version import __version__

logger = logging.getLogger(__name__)

# What the page holds at most, so that a survey's report still opens at once.
MOST_LISTED = 5000
MOST_DRAWN = 300
MOST_BEAMS_LISTED = 5000
MOST_BEAMS_DRAWN = 50
MOST_TABLE_ROWS = 200  # of a beam's rejected candidates, and of its birdies

PAGE = Path(__file__).with_name("page")
_SCRIPTS = ("panels.js", "views.js", "report.js")
_LISTED = ("rank", "score", "kind", "snr", "dm", "period_s", "time_s", "width_s", "known_source")
_REJECTED = ("kind", "snr", "dm", "period_s", "time_s", "notes")


def render_report(run: Run, title: str) -> str:
    """The text of report.html for `run`."""
    import jinja2

    pages = jinja2.Environment(loader=jinja2.FileSystemLoader(PAGE), autoescape=True)
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return pages.get_template("report.html").render(
        title=title,
        version=__version__,
        style=(PAGE / "report.css").read_text("utf-8"),
        scripts=[(PAGE / name).read_text("utf-8") for name in _SCRIPTS],
        data=_page_data(run),
    )


def candidate_view(candidate: Candidate) -> dict[str, Any]:
    """A candidate's numbers and panels, ready for JSON and for `Panels.show` in panels.js."""
    return {
        "facts": candidate_facts(candidate),
        "prepfold": candidate.prepfold,
        "panels": [_packed(panel) for panel in candidate_panels(candidate)],
    }


def _page_data(run: Run) -> dict[str, Any]:
    ranks: dict[int, dict[int, int]] = defaultdict(dict)  # by beam, the best beam first
    for rank, (beam, number) in enumerate(run.ranking, 1):
        ranks[beam][number] = rank
    order = [*ranks, *(beam for beam in range(len(run.beams)) if beam not in ranks)]
    position = {beam: index for index, beam in enumerate(order)}

    candidates = [
        {key: _plain(row[key]) for key in (*_LISTED, "beam", "notes")} | {"in": position[beam]}
        for row, (beam, _) in islice(zip(run.rows(), run.ranking, strict=True), MOST_LISTED)
    ]
    beams: list[dict[str, Any]] = [
        {
            "name": run.beam_names[beam],
            "folder": beam_folder("", run.beam_names[beam]).as_posix(),
            "count": len(ranks[beam]),
            "best": min(ranks[beam].values(), default=None),
        }
        for beam in order[:MOST_BEAMS_LISTED]
    ]
    for index, (beam, entry) in enumerate(zip(order, beams, strict=False)):
        drawn = {number: rank for number, rank in ranks[beam].items() if rank <= MOST_DRAWN}
        if not drawn and index >= MOST_BEAMS_DRAWN:
            break
        with _noting_failure(entry, f"beam {entry['name']}"):
            result = run.beams[beam]
            for number, rank in drawn.items():
                with _noting_failure(candidates[rank - 1], f"candidate {rank}"):
                    candidates[rank - 1] |= candidate_view(result.candidates[number])
            if index < MOST_BEAMS_DRAWN:
                entry |= _beam_view(result, ranks[beam])

    promising = takewhile(lambda row: row["score"] >= LOOK_SCORE, run.rows())
    return {
        "candidates": candidates,
        "beams": beams,
        "failed": [
            {"name": name, "cause": str(cause)}
            for name, cause in islice(run.failed.items(), MOST_BEAMS_LISTED)
        ],
        "totals": {
            "candidates": len(run.ranking),
            "promising": sum(1 for _ in promising),
            "beams": len(run.beams),
            "failed": len(run.failed),
        },
        "limits": {"drawn": MOST_DRAWN, "beamsDrawn": MOST_BEAMS_DRAWN, "lookScore": LOOK_SCORE},
    }


@contextmanager
def _noting_failure(entry: dict[str, Any], subject: str) -> Iterator[None]:
    """One view that cannot be made must not cost the page all the others."""
    try:
        yield
    except Exception as error:
        entry["error"] = f"{type(error).__name__}: {error}"
        logger.warning("the report has no plots of %s: %s", subject, entry["error"])


def _beam_view(beam: BeamResult, ranks: dict[int, int]) -> dict[str, Any]:
    rejected = sorted(beam.rejected, key=lambda candidate: -candidate.snr)[:MOST_TABLE_ROWS]
    birdies_hz = np.empty((0, 2)) if beam.mask is None else beam.mask.birdies_hz
    return {
        "facts": beam_facts(beam),
        "problems": () if beam.header is None else beam.header.problems,
        "coverage": [(key, str(text)) for key, text in beam.coverage.items()],
        "settings": [
            (key, value if isinstance(value, str) else json.dumps(value, default=str))
            for key, value in beam.settings.items()
            if value is not None
        ],
        "timings": [(stage, _plain(time_s)) for stage, time_s in beam.timings_s.items()],
        "rejected": [{key: _plain(getattr(c, key)) for key in _REJECTED} for c in rejected],
        "rejectedCount": len(beam.rejected),
        "birdies": [
            {"centre": _plain(centre), "width": _plain(width)}
            for centre, width in birdies_hz[:MOST_TABLE_ROWS]
        ],
        "birdieCount": len(birdies_hz),
        "panels": [_packed(panel) for panel in beam_panels(beam, ranks)],
    }


def _packed(panel: Panel) -> dict[str, Any]:
    """A panel for JSON: arrays are base64, of bytes for the image and of float32 for the rest."""
    packed: dict[str, Any] = {}
    for field in fields(panel):
        value = getattr(panel, field.name)
        if isinstance(value, np.ndarray):
            stored = value if field.name == "image" else value.astype("<f4")
            packed[field.name] = b64encode(stored.tobytes()).decode()
        elif isinstance(value, Axis):
            packed[field.name] = {key: _plain(part) for key, part in vars(value).items()}
        elif value:
            packed[field.name] = _plain(value)
    if panel.image is not None:
        packed["rows"], packed["columns"] = panel.image.shape
    return packed


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_plain(part) for part in value]
    if isinstance(value, np.generic):
        value = value.item()
    return None if isinstance(value, float) and not math.isfinite(value) else value
