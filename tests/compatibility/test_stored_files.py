"""Files that each release wrote must give what they gave then. See make.py."""

import json
import runpy
import shutil
from pathlib import Path

import pytest

import unsweep
from unsweep.reporting.report import render_report
from unsweep.review import Review

HERE = Path(__file__).parent
contents = runpy.run_path(str(HERE / "make.py"))["contents"]


@pytest.fixture(params=sorted(path.parent.name for path in HERE.glob("*/expected.json")))
def stored(request, tmp_path):
    return shutil.copytree(HERE / request.param, tmp_path / "stored")


def assert_kept(old, new, where=""):
    """Later versions may add fields, but not change or drop one."""
    if isinstance(old, dict):
        for key, item in old.items():
            assert_kept(item, new[key], f"{where}.{key}")
    elif isinstance(old, list):
        for index, pair in enumerate(zip(old, new, strict=True)):
            assert_kept(*pair, f"{where}[{index}]")
    elif where.startswith((".models", ".rescored")):
        assert new == pytest.approx(old, rel=1e-4, abs=1e-7), where
    else:
        assert new == old, where


def test_every_stored_value_is_read_back(stored):
    assert_kept(json.loads((stored / "expected.json").read_text()), contents(stored))


def test_a_stored_run_can_be_drawn_and_its_review_taken_up(stored, caplog):
    run = unsweep.open_run(stored / "run")
    assert {run.candidate(rank).kind for rank in (1, 2)} == {"periodic", "burst"}
    assert all(unsweep.plot_candidate(run.candidate(rank)).axes for rank in (1, 2))
    assert "bad.fil" in render_report(run, "stored")
    assert not caplog.records
    with Review(stored / "run", who="injection truth") as review:
        assert review.view(1)["panels"]
        assert review.retrain().exists()
        review.undo()
        assert (review.counts()["tier 1"], review.counts()["noise"]) == (2, 0)
