import json
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import f1_score

from unsweep.features.profiles import canonical, centre_on_peak, resample, rescale
from unsweep.learn.adaptation import adapt
from unsweep.learn.classify import classify
from unsweep.learn.dataset import read_dataset
from unsweep.learn.drift import check, over_order
from unsweep.learn.fitting import fit
from unsweep.learn.separation import is_clearer, separation
from unsweep.learn.training import train


@pytest.fixture(scope="module")
def model(blobs):
    data = blobs(1500)
    return replace(fit(data, "logistic", validate=False), training=data.summary())


def test_the_same_survey_keeps_its_scores(model, blobs):
    data = blobs(1500, seed=1)
    for x in (data.x, data.x[data.positive], data.x[data.x[:, 1] > 100], data.x[:10] * 9):
        assert np.array_equal(adapt(model, x).score(x), model.score(x))
    assert sum(check(model, blobs(seed=seed).x).shifted for seed in range(1, 41)) <= 2
    assert check(model, data.x[:10] * 9).message is None


@pytest.mark.parametrize(
    ("change", "cause"), [(lambda x: x * 50, "scaled"), (lambda x: x[:, [1, 0, 2, 3]], "swapped")]
)
def test_a_shift_is_named_and_undone(model, blobs, change, cause):
    x = blobs(1500, seed=1).x
    plan = adapt(model, change(x))
    assert cause in plan.drift.features[1].cause
    assert np.mean((plan.score(change(x)) > 0.5) == model.predict(x)) > 0.97


def test_verdicts_are_judged_without_labels(blobs):
    data = blobs(1500)
    x, truth = data.x, data.positive
    assert separation(x[:, 1:2], truth) == pytest.approx(np.corrcoef(x[:, 1], truth)[0, 1] ** 2)
    mixed = x @ np.random.default_rng(0).normal(size=(4, 4)) + 7
    padded = np.c_[mixed, np.ones(len(x)), np.full(len(x), np.nan)]
    assert separation(padded, truth) == pytest.approx(separation(x, truth))
    for wrong in (x[:, 1] > 0, x[:, 1] > 400, x[:, 1] > np.inf):
        assert is_clearer(x, wrong, truth)
        assert not is_clearer(x, truth, wrong)


def test_adapting_to_crosstalk_noise_or_fading_does_no_harm(data):
    htru = read_dataset(data / "htru2/HTRU_2.csv")
    known, new = (htru.rows(np.arange(start, len(htru.x), 4)) for start in (0, 1))
    model = replace(fit(known, "boosting", "none", validate=False), training=known.summary())
    spread = np.subtract(*np.percentile(new.x, [84, 16], axis=0)) / 2
    gains, refusals = [], 0
    for seed in range(1, 9):
        random = np.random.default_rng(seed)
        x, truth = new.x / spread, new.positive
        if seed < 6:
            x = x @ (np.eye(8) + random.normal(0, 0.12, (8, 8))) * spread
        elif seed > 6:
            x[truth] = (x[truth] + random.choice(x[~truth], truth.sum())) / 2
            x *= spread * random.uniform(0.8, 1.25, 8)
        else:
            rich = truth | (random.random(len(x)) < 0.1)
            x, truth = (x + random.normal(0, 3, x.shape))[rich] * spread, truth[rich]
        plan = adapt(model, x)
        gains.append(f1_score(truth, plan.score(x) > 0.5) - f1_score(truth, model.predict(x)))
        if not plan.steps:
            refusals += 1
            assert plan.drift.shifted
            assert "Not adapted" in plan.drift.notes[0]
            assert np.array_equal(plan.score(x), model.score(x))
    assert min(gains) > -0.02
    assert max(gains) > 0.05
    assert refusals


def test_a_change_over_time_is_placed(blobs):
    x = blobs(2000).x
    x[1800:, 2] += 0.02
    assert [(s.first, s.feature) for s in over_order(x, "abcd") if s.changed] == [
        (1801, "c"),
        (1901, "c"),
    ]


def test_command(model, blobs, save, cli, tmp_path):
    model.save(tmp_path / "m")
    table = save(tmp_path / "t.csv", (blobs(seed=2).x * 9).tolist(), list("abcd"))
    assert json.loads(cli("drift", tmp_path / "m", table, "--json").stdout)["shifted"]
    assert (
        "differ"
        in cli("drift", tmp_path / "m", table, "--by", "a", "--plot", tmp_path / "p.png").stdout
    )
    assert (tmp_path / "p.png").stat().st_size


def test_a_model_prepares_profiles_itself(save, tmp_path):
    labels = np.arange(200) % 2
    pulse = 5 * np.exp(-0.5 * ((np.arange(128) - 40) / 3) ** 2)
    x = rescale(np.random.default_rng(0).normal(size=(200, 128)) + np.outer(labels, pulse), 0, 255)
    assert (centre_on_peak(x).argmax(axis=1) == 64).all()
    assert np.allclose(canonical(x), canonical(np.roll(x, 17, axis=1) / 7 - 3))
    table = save(tmp_path / "t.csv", np.c_[x, labels].tolist())
    train(table, learner="logistic").save(tmp_path / "m")
    other = save(tmp_path / "o.csv", rescale(resample(np.roll(x, 31, axis=1), 64)).tolist())
    scores = [classify(tmp_path / "m", t)["score"].to_numpy() for t in (table, other)]
    assert np.allclose(*scores, atol=1e-4)
    assert np.mean((scores[0] > 0.5) == labels) > 0.95
