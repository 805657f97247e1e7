from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from unsweep.learn import folds
from unsweep.learn.evaluation import evaluate


def test_nothing_about_a_test_fold_reaches_its_models(blobs):
    """Wreck half of a test fold: scaling, filling or resampling that saw it would move the rest."""
    data = blobs(blank=0.1)
    test = folds.cross_validation(data.labels, None, 2, 42)[0][1]
    wrecked = replace(data, x=data.x.copy())
    wrecked.x[test[::2]] = [1e6, np.nan, -50, 3]
    settings = {"folds": 2, "repeats": 1, "holdout": 0, "recall": 0.9, "threads": 1}
    before, after = (evaluate(d, ["logistic"], ["all"], **settings) for d in (data, wrecked))
    assert len(before.scores) == 5
    for classifier, scores in before.scores.items():
        np.testing.assert_array_equal(after.scores[classifier][test[1::2]], scores[test[1::2]])
        assert (after.flagged[classifier] == before.flagged[classifier])[test[1::2]].all()
        assert (np.delete(after.scores[classifier], test) != np.delete(scores, test)).any()


@given(st.integers(0, 10**6))
def test_groups_stay_whole_and_every_fold_has_sources(seed):
    random = np.random.default_rng(seed)
    groups = np.r_[np.arange(6), random.integers(60, size=300)]
    labels = np.where(groups < 6, 1 + groups % 3, 0)
    splits = folds.cross_validation(labels, groups, 5, seed)
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(306))
    for train, test in [*splits, folds.hold_out(labels, groups, 0.3, seed)]:
        assert not set(groups[train]) & set(groups[test])
        assert labels[test].any() and labels[train].any()


def test_grouped_folds_take_away_the_credit_for_remembering_sources(blobs):
    random = np.random.default_rng(0)
    source = np.repeat(np.arange(60), 8)
    data = replace(blobs(), x=random.normal(size=(60, 4))[source], labels=source % 2)
    auc = [
        evaluate(d, ["c45"], repeats=1, holdout=0, threads=1).summary["roc_auc"][0]
        for d in (data, replace(data, groups=source))
    ]
    assert auc[0] > 0.85 > 0.7 > auc[1]


def test_results_do_not_depend_on_the_number_of_workers(blobs):
    one, two = (evaluate(blobs(), ["sgd-svm"], ["smote"], repeats=1, threads=n) for n in (1, 2))
    pd.testing.assert_frame_equal(
        *(r.trials.drop(columns=["train_s", "test_s"]) for r in (one, two))
    )


def test_command_runs_two_and_four_classes_with_groups_and_blanks(cli, blobs, save, tmp_path):
    data = blobs(classes=4, blank=0.1)
    rows = [
        [f"<b>J{i // 12}{label}" if label else "", *x, data.classes[label]]
        for i, (x, label) in enumerate(zip(data.x, data.labels, strict=True))
    ]
    table = save(tmp_path / "t.csv", rows, ["source", "$\\a", "b", "label_", "d", "kind"])
    rows_out = tmp_path / "out"
    words = ["evaluate", table, "-o", rows_out, "--group", "source", "--threads", 1, "--repeats", 1]
    words += ["--learner", "jrip,perceptron", "--imbalance", "none,smote", "--classes", "both"]
    result = cli(*words, "--label", "kind", "--ignore", "label_")
    assert result.exit_code == 0, result.output
    summary = pd.read_csv(rows_out / "metrics.csv")
    crossed = summary[summary["protocol"] == "cross-validation"]
    assert (len(summary), len(crossed)) == (16, 8)
    assert (crossed["tp"] + crossed["fn"] == 80).all()
    assert ((crossed["f1_low"] < crossed["f1"]) & (crossed["f1"] < crossed["f1_high"])).all()
    trials = pd.read_csv(rows_out / "trials.csv").query("protocol == 'cross-validation'")
    assert trials["f1"].mean() == pytest.approx(crossed["f1"].mean())
    page = (rows_out / "report.html").read_text()
    assert page.count("<img") == 5 and "&lt;b&gt;J" in page and "<b>" not in page
    assert "--overwrite" in cli(*words).stderr
