"""Writing an evaluation's tables and its page."""

import base64
import io
import logging
from pathlib import Path
from typing import Any

import jinja2
import matplotlib as mpl
import pyarrow as pa

from unsweep.errors import InputError
from unsweep.files import atomic_path
from unsweep.formats.tables import write_table
from unsweep.learn.evaluation import Classifier, Evaluation
from unsweep.reporting.evaluation import figures
from unsweep.version import __version__

logger = logging.getLogger(__name__)

_FILES = ("metrics.csv", "trials.csv", "disputed.csv", "report.html")
_LISTED_ROWS = 40
_STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "lines.linewidth": 1.2,
    "text.parse_math": False,  # names come from the user's file
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "unsweep",
}


def check_folder(folder: str | Path) -> None:
    """Refuse a folder in which `write_evaluation` would replace something."""
    for name in _FILES:
        if (Path(folder) / name).exists():
            raise InputError(f"{name} is already there; use another folder or --overwrite", folder)


def write_evaluation(result: Evaluation, folder: str | Path) -> Path:
    """Write metrics.csv, trials.csv, disputed.csv and report.html; returns the page's path."""
    *table_paths, page = (Path(folder) / name for name in _FILES)
    page.unlink(missing_ok=True)  # an earlier page must not stand beside new tables
    disputed = result.disputed()
    for frame, path in zip((result.summary, result.trials, disputed), table_paths, strict=True):
        columns = [pa.array(column, from_pandas=True) for _, column in frame.items()]
        write_table(pa.table(columns, names=list(frame.columns)), path)

    crossed = result.summary[result.summary["protocol"] == "cross-validation"]
    ranked = crossed.sort_values("f1", ascending=False, kind="stable")
    best = [Classifier(*row) for row in ranked[list(Classifier._fields)].itertuples(index=False)]
    shown = best[: figures.MOST_CURVES]
    with mpl.rc_context(_STYLE):
        drawn = {
            "curves": figures.curves(result, shown),
            "thresholds": figures.thresholds(result, shown),
            "boxes": figures.boxes(result),
            "features": figures.features(result),
        }
        if len(result.epochs):
            drawn["epochs"] = figures.epochs(result)
        images = {name: _image(figure) for name, figure in drawn.items()}

    # The first four columns, by place: a feature may share a name with one of them.
    rows: list[dict[str, Any]] = [
        dict(zip(("name", "label", "is_source", "wrong"), row, strict=False))
        | {"scores": dict(zip(result.scores, row[4:], strict=False))}
        for row in disputed.iloc[:, : 4 + len(best)].itertuples(index=False)
    ]
    unanimous = [row for row in rows if row["wrong"] == len(best)]
    contested = [row for row in rows if row["wrong"] < len(best)]
    lists = {
        "Sources that every classifier misses": [row for row in unanimous if row["is_source"]],
        "False alarms that every classifier raises": [r for r in unanimous if not r["is_source"]],
        "Candidates that they disagree on": sorted(
            contested, key=lambda r: abs(2 * r["wrong"] - len(best))
        ),
    }
    environment = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    html = environment.get_template("report.html").render(
        version=__version__,
        title=Path(result.data.path or "evaluation").name,
        data=result.data,
        settings=result.settings,
        crossed=ranked.to_dict("records"),
        held_out=result.summary[result.summary["protocol"] == "hold-out"]
        .sort_values("f1", ascending=False)
        .to_dict("records"),
        shown=shown,
        images=images,
        lists=lists,
        listed_rows=_LISTED_ROWS,
        most_features=figures.MOST_FEATURES,
    )
    with atomic_path(page) as partial:
        partial.write_text(html, encoding="utf-8", errors="replace")
    return page


def _image(figure: Any) -> str:
    file = io.BytesIO()
    figure.savefig(file, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(file.getvalue()).decode()
