import json
from dataclasses import replace

import numpy as np
import pytest

from unsweep.features.profiles import canonical, centre_on_peak, resample, rescale
from unsweep.learn.adaptation import adapt
from unsweep.learn.classify import classify
from unsweep.learn.drift import check, over_order
from unsweep.learn.fitting import fit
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
