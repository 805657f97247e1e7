from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

from unsweep.simulation import Burst, simulated


@pytest.fixture(scope="module")
def scripts():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[2] / "reproduce")
        return import_module("pulse_groups_survey"), import_module("pulse_groups")


@pytest.fixture(scope="module")
def groups(scripts):
    counts = {"pulsars": 5, "pulsar_groups": 10, "rrats": 2, "rrat_groups": 2}
    design = scripts[0].Design(groups=100, **counts, full_groups=150, additional=2, new=2)
    return scripts[0].survey(0, design)


def test_only_an_injected_pulse_counts_as_a_detection(scripts):
    sky = scripts[0]
    loud = simulated(sky.HEADER, [Burst(5.0, 60.0, 20, 0.01)])
    events = sky.search(loud).events
    best = sky.best_detection(loud, events)
    assert (best["time_s"], best["dm"]) == (pytest.approx(5, abs=0.02), pytest.approx(60, abs=2))
    for other in (Burst(9.0, 60.0, 20, 0.01), Burst(5.0, 120.0, 20, 0.01), Burst(5, 60, 2, 0.01)):
        assert sky.best_detection(simulated(sky.HEADER, [other]), events) is None


def test_the_survey_has_the_counts_asked_for(groups):
    assert groups["role"].value_counts().to_dict() == {
        "": 134,
        "known": 12,
        "additional": 2,
        "new": 2,
    }
    sources = groups[groups["label"] != "non-pulsar"]
    assert (sources["role"] != "").all() and sources["beam"].is_unique
    assert (sources["in_benchmark"] == (sources["role"] == "known")).all()
    assert groups["in_benchmark"].sum() == 100
    assert (groups.groupby("beam")["source"].nunique() == 1).all()


def test_tables_add_up_and_are_taken_from_the_folder_next_time(scripts, groups, tmp_path):
    script = scripts[1]
    study = script.Study(groups, tmp_path, quick=True)
    table_3, table_4, table_5, table_6, grouped = (t for _, t in study.tables(["c45"], "c45"))
    assert len(table_3) == 8 and table_3["f1"].max() > 0
    assert np.allclose(table_3["recall"] + table_3["fnr"], 1)
    assert table_4["features"].tolist() == ["both"]
    assert (table_5["CKs"] == 12).all()  # A forest knows its training rows.
    assert table_6["groups"].iloc[-1] == groups["SNRMaxChi2"].count()
    assert set(grouped["features"]) == set(script.FEATURES) and (grouped["folds"] == 5).all()
    assert study.cross_validated(script.Classifier("c45")) == table_3.iloc[0].to_dict()
