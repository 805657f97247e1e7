import json
import logging
from dataclasses import replace

import numpy as np
import pytest

from unsweep.candidates import BeamResult, Candidate, Odds
from unsweep.errors import InputError
from unsweep.ranking import check_drift, fit_ranker, load_ranker, report_drift, rescore
from unsweep.ranking.fitting import untrained
from unsweep.ranking.ranker import NOTE, SHIPPED


def candidates(count, seed=0, log_noise=-30.0, **means):
    """Significant folds that the rules find clean."""
    rng = np.random.default_rng(seed)
    means = {"undispersed_ratio": 0.3, "band_modulation": 0.4, "dip_ratio": 0.3} | means
    return [
        Candidate(
            kind="periodic", score=1.0, snr=12, dm=50, period_s=0.1, odds=Odds(log_noise, -12),
            features={name: rng.normal(mean, 0.1) for name, mean in means.items()},
        )
        for _ in range(count)
    ]  # fmt: skip


def scores(rows, ranker):
    return np.array([c.score for c in rescore(rows, ranker)])


@pytest.fixture(scope="module")
def taught():
    return fit_ranker(candidates(50) + candidates(50, 1, dip_ratio=0.9), np.arange(100) < 50)


def test_a_hundred_labels_teach_a_new_kind_of_interference(taught):
    new = candidates(100, 2, dip_ratio=0.9)
    assert np.mean(scores(new, load_ranker()) < 0.5) < 0.5
    assert np.mean(scores(new, taught) < 0.5) > 0.95
    assert np.mean(scores(candidates(100, 3), taught) == 1) > 0.9


def test_the_reason_is_noted_once_and_withdrawn(taught):
    twice = rescore(rescore(candidates(1, dip_ratio=1.1), taught), taught)
    assert twice[0].notes == NOTE
    assert rescore(twice, untrained())[0].notes == ""


def test_no_ranker_lifts_noise_and_noise_teaches_nothing():
    noise = candidates(50, log_noise=6.0)
    assert scores(noise, fit_ranker(noise, [True] * 50)).max() < 0.003
    assert scores(candidates(20, 1), fit_ranker(noise, [False] * 50, untrained())).min() == 1


def test_candidates_without_features_keep_their_scores(taught):
    bare = [replace(c, features={}, score=0.7) for c in candidates(2)]
    assert rescore(bare, taught) == bare
    assert fit_ranker(bare, [True, False], taught).networks == taught.networks


def test_a_saved_ranker_gives_the_same_scores(taught, tmp_path):
    taught.save(tmp_path / "ranker.json")
    rows = candidates(40, 4, dip_ratio=0.6)
    assert list(scores(rows, load_ranker(tmp_path / "ranker.json"))) == list(scores(rows, taught))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda content: content.update(version=99), "newer unsweep"),
        (lambda content: content["networks"]["burst"]["first"].pop(), "not a ranker"),
        (lambda content: content["networks"]["burst"]["training"].pop("rows"), "not a ranker"),
        (lambda content: content.clear(), "not a ranker"),
    ],
)
def test_a_damaged_file_is_refused(change, cause, tmp_path):
    change(content := json.loads(SHIPPED.read_text()))
    (tmp_path / "bad.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match=f"bad.json.*{cause}"):
        load_ranker(tmp_path / "bad.json")


def test_only_a_large_shift_is_warned_of(taught, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("unsweep"), "handlers", [])

    def warnings(rows):
        caplog.clear()
        report_drift([BeamResult(name="", paths=(), header=None, candidates=rows)], taught)
        return [r.getMessage() for r in caplog.records if r.levelno == logging.WARNING]

    assert not check_drift(candidates(29, band_modulation=3), taught)
    assert not warnings(candidates(50, 5) + candidates(30, 6, dip_ratio=0.9))
    (warning,) = warnings(candidates(80, 5, band_modulation=3))
    assert "band_modulation" in warning
