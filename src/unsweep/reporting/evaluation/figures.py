"""The figures of the evaluation report."""

from collections.abc import Sequence
from itertools import cycle, product

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from unsweep.learn import metrics
from unsweep.learn.evaluation import Classifier, Evaluation

MOST_CURVES = 8
MOST_FEATURES = 24
_COLOURS = mpl.color_sequences["tab10"]
_WIDTH_INCHES = 11.0


def _grid(count: int, columns: int, inches_a_row: float) -> tuple[Figure, list[Axes]]:
    rows = -(-count // columns)
    figure = Figure(figsize=(_WIDTH_INCHES, rows * inches_a_row), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, i + 1) for i in range(count)]


def curves(result: Evaluation, shown: Sequence[Classifier]) -> Figure:
    figure, (roc, precision) = _grid(2, 2, 4.2)
    positive = result.data.positive
    for classifier, colour in zip(shown, cycle(_COLOURS)):
        _, hits, false_alarms = metrics.sweep(positive, result.scores[classifier])
        recall = hits / hits[-1]
        roc.plot(np.r_[0, false_alarms] / false_alarms[-1], np.r_[0, recall], color=colour)
        precision.plot(recall, hits / (hits + false_alarms), color=colour, label=str(classifier))
        flagged = result.flagged[classifier]
        point = metrics.measure(positive, flagged, result.scores[classifier])
        roc.plot(point["fpr"], point["recall"], "o", color=colour)
        precision.plot(point["recall"], point["precision"], "o", color=colour)
    # Surveys work at false positive rates that a linear axis would hide.
    roc.set_xscale("symlog", linthresh=1e-3, linscale=0.4)
    roc.xaxis.set_major_formatter("{x:g}")
    roc.set(title="ROC", xlabel="False positive rate", ylabel="Recall", xlim=(0, 1), ylim=(0, 1.02))
    precision.set(title="Precision and recall", xlabel="Recall", ylabel="Precision", ylim=(0, 1.02))
    precision.legend(loc="lower left")
    return figure


def thresholds(result: Evaluation, shown: Sequence[Classifier]) -> Figure:
    figure, panels = _grid(len(shown), min(4, len(shown)), 2.7)
    for classifier, axes in zip(shown, panels, strict=True):
        levels, hits, false_alarms = metrics.sweep(result.data.positive, result.scores[classifier])
        axes.step(levels, hits / hits[-1], label="Recall", where="post")
        axes.step(levels, hits / (hits + false_alarms), label="Precision", where="post")
        axes.step(levels, 2 * hits / (hits[-1] + hits + false_alarms), label="F1", where="post")
        axes.set(title=str(classifier), xlabel="Threshold", xlim=(0, 1), ylim=(0, 1.02))
    panels[0].legend(loc="lower center")
    return figure


def boxes(result: Evaluation) -> Figure:
    trials = result.trials[result.trials["protocol"] == "cross-validation"]
    learners, treatments = list(trials["learner"].unique()), list(trials["imbalance"].unique())
    class_counts = list(trials["classes"].unique())
    names = {"recall": "Recall", "precision": "Precision", "fpr": "False positive rate", "f1": "F1"}
    columns = 2 if len(result.scores) <= 8 * len(class_counts) else 1
    figure, panels = _grid(len(names) * len(class_counts), columns, 2.6)
    for (count, name), axes in zip(product(class_counts, names), panels, strict=True):
        for i, learner in enumerate(learners):
            own = trials[(trials["learner"] == learner) & (trials["classes"] == count)]
            groups = list(own.groupby("imbalance", sort=False))
            for j, (treatment, group) in enumerate(groups):
                axes.boxplot(
                    group[name].dropna(),
                    positions=[i + 0.8 * ((j + 0.5) / len(groups) - 0.5)],
                    widths=min(0.4, 0.65 / len(groups)),
                    patch_artist=True,
                    manage_ticks=False,
                    boxprops={"facecolor": _COLOURS[treatments.index(treatment)]},
                    medianprops={"color": "black"},
                    flierprops={"markersize": 3},
                )
        axes.set_xticks(range(len(learners)), learners)
        axes.set(title=f"{names[name]}, {count} classes", xlim=(-0.5, len(learners) - 0.5))
    key = [Patch(color=colour, label=t) for t, colour in zip(treatments, _COLOURS, strict=False)]
    figure.legend(handles=key, loc="outside upper center", ncols=len(key))
    return figure


def epochs(result: Evaluation) -> Figure:
    figure, panels = _grid(2, 2, 3.2)
    styles = cycle(product(["-", "--", ":"], _COLOURS))
    for (name, curve), (dashes, colour) in zip(
        result.epochs.groupby("classifier", sort=False), styles, strict=False
    ):
        panels[0].plot(curve["epoch"], curve["accuracy"], dashes, color=colour)
        panels[1].plot(curve["epoch"], curve["f1"], dashes, color=colour, label=name)
    panels[0].set(title="Accuracy", xlabel="Epoch")
    panels[1].set(title="F1", xlabel="Epoch")
    figure.legend(loc="outside right upper", fontsize="small")
    return figure


def features(result: Evaluation) -> Figure:
    data = result.data
    filled = [np.flatnonzero(np.isfinite(column)) for column in data.x.T]

    def separation(feature: int) -> float:
        positive, values = data.positive[filled[feature]], data.x[filled[feature], feature]
        if positive.all() or not positive.any():
            return 0.0
        return abs(metrics.measure(positive, positive, values)["roc_auc"] - 0.5)

    shown = sorted(range(len(filled)), key=separation, reverse=True)[:MOST_FEATURES]
    figure, panels = _grid(len(shown), min(4, len(shown)), 2.3)
    for feature, axes in zip(shown, panels, strict=True):
        values, labels = data.x[filled[feature], feature], data.labels[filled[feature]]
        blank = 1 - len(values) / len(data.x)
        axes.set(
            title=_short(data.features[feature]) + f" ({blank:.0%} blank)" * (blank > 0), yticks=[]
        )
        if len(values) == 0:
            continue
        low, median, high = np.percentile(values, [0.2, 50, 99.8])
        long_tailed = low > 0 and high > 20 * median
        edges = (np.geomspace if long_tailed else np.linspace)(
            low, high if high > low else low + 1, 41
        )
        if long_tailed:
            axes.set_xscale("log")
            axes.xaxis.set(major_formatter="{x:g}", minor_formatter="")
        for label, colour in zip(range(len(data.classes)), cycle(_COLOURS)):
            counts, _ = np.histogram(values[labels == label].clip(low, high), edges)
            axes.stairs(counts / max(counts.sum(), 1), edges, color=colour, linewidth=1.3)
    key = [
        Patch(color=colour, label=_short(name))
        for name, colour in zip(data.classes, cycle(_COLOURS))
    ]
    figure.legend(handles=key, loc="outside upper center", ncols=min(6, len(key)))
    return figure


def _short(name: str) -> str:
    name = "".join(c if c.isprintable() else "?" for c in name)
    return name if len(name) <= 28 else f"{name[:14]}…{name[-13:]}"
