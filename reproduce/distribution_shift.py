"""The experiments of Lyon's (2017) notebook on distribution shift, and tests of adaptation.

python reproduce/distribution_shift.py notebook|surveys|distorted|harm|profiles DATA_FOLDER
"""

import argparse
from dataclasses import replace
from pathlib import Path

import distortions
import numpy as np
from matplotlib.figure import Figure

from unsweep.features.lyon import moments
from unsweep.features.profile_shape import shape_features
from unsweep.features.profiles import resample, rescale
from unsweep.learn.adaptation import adapt
from unsweep.learn.dataset import Dataset, read_dataset
from unsweep.learn.drift import check
from unsweep.learn.fitting import fit
from unsweep.learn.folds import cross_validation

random = np.random.default_rng(2017)


def trained(x, labels, learner):
    data = Dataset(x=x, labels=labels, features=tuple(map(str, range(x.shape[1]))))
    return replace(fit(data, learner, "none", validate=False), training=data.summary())


def f1(scores, labels):
    return 2 * labels[scores > 0.5].sum() / ((scores > 0.5).sum() + labels.sum())


def read_profiles(folder):
    names = ("HTRU2_nonpulsar.csv", "HTRU2_pulsar.csv")
    sides = [np.loadtxt(folder / "htru2-profiles" / name, delimiter=",") for name in names]
    return np.vstack(sides), np.repeat([0, 1], list(map(len, sides)))


def notebook(folder):
    figure = Figure(figsize=(13, 4), layout="constrained")
    *drifts, bars = figure.subplots(1, 3)
    labels, steps = np.repeat([0, 1], 1000), np.arange(-1.75, 2, 0.25)

    def gaussians(mean, spread):
        others = random.normal([0.1, 0.2, 0.3], np.array([2, 2.5, 3]) + spread, (1000, 3))
        return np.vstack([others, random.normal(mean, 1, (1000, 3))])

    model = trained(gaussians(0, 0), labels, "naive-bayes")
    for widens, (axes, title) in enumerate(zip(drifts, ("Mean", "Mean and spread"), strict=True)):
        tables = [gaussians(0.1 + step, widens * step) for step in steps]
        for name, score in ("Plain", model.score), ("Ours", lambda x: adapt(model, x).score(x)):
            accuracy = [np.mean((score(x) > 0.5) == labels) for x in tables]
            axes.plot(steps, accuracy, label=name)
            print(f"{title} drift, {name}: mean accuracy {np.mean(accuracy):.3f}")
        axes.set(title=f"{title} drift", xlabel="Displacement", ylabel="Accuracy")
        axes.legend()

    x, labels = read_profiles(folder)
    train, test = next(iter(cross_validation(labels, None, 2, 0)))
    x, unseen = rescale(x), rescale(x[test])
    forms = {"same": unseen, "range 0-255": 255 * unseen, "64 bins": resample(unseen, 64)}
    for side, name, describe in (
        (-0.3, "Plain", lambda p: moments(p, ddof=1)),
        (0.3, "Ours", shape_features),
    ):
        model = trained(describe(x[train]), labels[train], "naive-bayes")
        accuracy = [np.mean(model.predict(describe(p)) == labels[test]) for p in forms.values()]
        bars.bar(list(forms), accuracy, side, align="edge")
        print(name, list(forms), np.round(accuracy, 3))
    figure.savefig("distribution_shift.png")


def profiles(folder):
    x, labels = read_profiles(folder)
    moved = np.array([np.roll(row, random.integers(128)) for row in x]) / 255 - 3
    forms = [shape_features(p) for p in (x, moved, x.reshape(-1, 64, 2).mean(axis=2))]
    scores = np.zeros((3, len(x)))
    for train, test in cross_validation(labels, None, 5, 0):
        model = trained(forms[0][train], labels[train], "default")
        scores[:, test] = [model.score(form[test]) for form in forms]
    print(f"F1 {f1(scores[0], labels):.3f}; in 64 bins {f1(scores[2], labels):.3f}")
    print("Changed by range, offset and phase:", np.sum((scores[0] > 0.5) != (scores[1] > 0.5)))


def surveys(folder):
    htru = read_dataset(folder / "htru2/HTRU_2.csv")
    lotaas = read_dataset(folder / "lotaas1/LOTAAS_1_Lyon_Features_8.csv")
    model = trained(htru.x, htru.labels, "default")
    plan = adapt(model, lotaas.x)
    print(
        "LOTAAS",
        *(f"{f1(m.score(lotaas.x), lotaas.labels):.3f}" for m in (model, plan)),
        plan.steps,
    )


def distorted(folder):
    htru = read_dataset(folder / "htru2/HTRU_2.csv")
    train, test = next(iter(cross_validation(htru.labels, None, 2, 0)))
    model, labels = trained(htru.x[train], htru.labels[train], "boosting"), htru.labels[test]
    print("Flagged; F1 as it is, adapted, and retrained")
    for distort in distortions.GUARD_DEVELOPMENT + distortions.HELD_OUT:
        x = distort(htru.x, htru.labels, random)
        plan = adapt(model, x[test])
        scorers = model, plan, trained(x[train], htru.labels[train], "boosting")
        print(
            distort.__name__,
            plan.drift.shifted,
            *(f"{f1(m.score(x[test]), labels):.3f}" for m in scorers),
        )
    flagged = 0
    for rows in np.geomspace(50, 8000, 60).astype(int):
        order = random.permutation(len(htru.x))
        half = replace(model, training=htru.rows(order[:9000]).summary())
        flagged += check(replace(half, features=htru.features), htru.x[order[-rows:]]).shifted
    print(f"Random splits flagged: {flagged} of 60")


def harm(folder):
    htru = read_dataset(folder / "htru2/HTRU_2.csv")
    train, test = next(iter(cross_validation(htru.labels, None, 2, 0)))
    model, labels = trained(htru.x[train], htru.labels[train], "default"), htru.labels[test]
    print("Mean F1 as it is and adapted; worst change; tables left alone, and harmed by over 0.02")
    hardest = distortions.crosstalk, distortions.heavy_noise, distortions.fainter_sources
    for distort in hardest + distortions.HELD_OUT:
        results, alone = [], 0
        for sources, others in [(1, 1), (1, 0.1), (0.15, 1)] * 4:  # the shares that are kept
            rows = random.random(len(test)) < np.where(labels, sources, others)
            x = distort(htru.x[test], labels, random)[rows]
            plan = adapt(model, x)
            results.append([f1(m.score(x), labels[rows]) for m in (model, plan)])
            alone += not plan.steps
        changes = np.diff(results)
        figures = np.round([*np.mean(results, axis=0), changes.min()], 3)
        print(distort.__name__, *figures, alone, (changes < -0.02).sum(), "of", len(results))


if __name__ == "__main__":
    experiments = {run.__name__: run for run in (notebook, profiles, surveys, distorted, harm)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", choices=experiments)
    parser.add_argument("data", type=Path)
    given = parser.parse_args()
    experiments[given.experiment](given.data)
