import csv
import os
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest

import unsweep
from unsweep.errors import InputError
from unsweep.ranking import load_ranker
from unsweep.review import Review
from unsweep.simulation import Burst, make_header, simulate


def labels(review):
    return {row["rank"]: row["label"] for row in review.rows(review.select()) if row["label"]}


def exported(review):
    review.export(review.folder / "labels.csv")
    with (review.folder / "labels.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_undo_brings_back_the_label_before_even_in_a_later_session(review, survey):
    review.label([1, 2], "noise")
    review.label([2], "tier 1")
    review.label([1], None)
    assert labels(review) == {2: "tier 1"}
    with Review(survey, who="ada") as later:
        assert later.undo().tolist() == [1]
        assert labels(later) == {1: "noise", 2: "tier 1"}
        later.undo()
        assert labels(later) == {1: "noise", 2: "noise"}
        later.undo()
        with pytest.raises(InputError, match="no labels to undo"):
            later.undo()
    assert labels(review) == {}


def test_people_see_each_others_labels_and_undo_only_their_own(review, survey):
    with Review(survey, who="jocelyn") as other:
        review.label([1], "noise")
        other.label([2], "tier 1")
        review.undo()
        assert labels(review) == labels(other) == {2: "tier 1"}
    assert review.view(2)["author"][0] == "jocelyn"


def test_the_umask_decides_who_else_may_label(survey):
    earlier = os.umask(0o002)
    try:
        Review(survey).close()
    finally:
        os.umask(earlier)
    assert (survey / "labels.sqlite").stat().st_mode & 0o777 == 0o664


def test_the_export_has_who_and_when_and_no_formulas(review):
    review.label([1], "interference")
    [row] = exported(review)
    assert (row["label"], row["who"], row["rank"]) == ("interference", "ada", "1")
    assert (datetime.now(UTC) - datetime.fromisoformat(row["labelled_at"])).total_seconds() < 600
    assert row["beam"].startswith("'=1+1<img")


def test_labels_follow_their_sources_into_another_search(make, tmp_path):
    pulsar, burst = make.pulsar, make.burst
    before = [pulsar(0.5, 50, 30), pulsar(0.7, 80, 20), pulsar(0.9, 80, 15), burst(20, 400, 12)]
    before += [burst(30, 200, 10, npulses=4), burst(40, 600, 8)]
    make.write(tmp_path, make.beam("a.fil", before))
    with Review(tmp_path) as review:
        names = ("tier 1", "noise", "noise", "tier 2", "known", "noise")
        for rank, label in enumerate(names, 1):
            review.label([rank], label)

        after = [
            pulsar(0.35, 80, 40),  # a harmonic
            pulsar(0.9, 120, 35),  # another DM
            pulsar(0.5004, 51, 25),
            burst(50, 201, 14, npulses=3),  # the repeater, by another pulse
            burst(19.997, 403, 11),
            burst(45, 600, 9),  # another time
        ]
        make.write(tmp_path, make.beam("night1/a.fil", after))
        review.refresh()
        assert labels(review) == {3: "tier 1", 4: "known", 5: "tier 2"}
        assert [row["rank"] for row in exported(review)] == ["3", "4", "5", "", "", ""]

        make.write(tmp_path, make.beam("a.fil", before, day=60311))
        review.refresh()
        assert labels(review) == {}

        make.write(tmp_path, make.beam("a.fil", before))
        review.refresh()
        assert labels(review) == dict(enumerate(names, 1))


def test_of_two_sources_that_fit_one_row_the_closer_gives_its_label(make, tmp_path):
    pair = [make.pulsar(0.5, 50, 30), make.pulsar(0.502, 52, 9)]
    with Review(make.write(tmp_path, make.beam("a.fil", pair))) as review:
        review.label([1], "tier 1")
        review.label([2], "noise")
    with Review(make.write(tmp_path, make.beam("a.fil", [make.pulsar(0.5001, 50, 28)]))) as review:
        assert labels(review) == {1: "tier 1"}


def test_labels_survive_overwriting_the_search_with_other_settings(tmp_path):
    path, output = tmp_path / "beam.fil", tmp_path / "out"
    bursts = [Burst(3, 40, 15, 0.004), Burst(5, 150, 30, 0.004)]
    simulate(path, bursts, header=make_header(nchans=64, tsamp_s=512e-6, nsamples=2**14))
    unsweep.search(path, output, searches="pulse", dm_max=70, threads=1)
    with Review(output) as review:
        review.label(review.select("dm>35 dm<45 score>0.5"), "tier 1")
    unsweep.search(path, output, searches="pulse", dm_max=200, threads=1, overwrite=True)
    with Review(output) as review:
        assert labels(review) == {2: "tier 1"}
        assert review.view(2)["time_s"] == pytest.approx(3, abs=0.01)


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("PRAGMA user_version = 2", "format 2"),
        ("PRAGMA application_id = 7", "not a file of labels"),
    ],
)
def test_a_file_that_is_not_understood_is_left_alone(review, survey, cli, statement, cause):
    path = review.folder / "labels.sqlite"
    with closing(sqlite3.connect(path)) as database:
        database.execute(statement)
    for content, words in ((path.read_bytes(), cause), (b"notes\n" * 99, "not a database")):
        path.write_bytes(content)
        result = cli("review", survey, "--export", survey / "labels.csv")
        assert (result.exit_code, path.read_bytes()) == (2, content)
        assert "labels.sqlite" in result.output
        assert words in result.output


def test_mistakes_are_refused(review, survey, cli, tmp_path):
    for ranks, label in (([0], "noise"), ([151], "noise"), ([1.5], "noise"), ([1], "pulsar")):
        with pytest.raises(InputError):
            review.label(ranks, label)
    with pytest.raises(InputError, match="label some"):
        review.retrain()
    assert "not the output folder" in cli("review", tmp_path).output
    assert not (tmp_path / "labels.sqlite").exists()
    assert "no effect" in cli("review", survey, "--export", "a.csv", "--port", 0).output
    for name in ("candidates.csv", "labels.sqlite"):
        assert cli("review", survey, "--export", survey / name).exit_code == 2


def test_filters_and_orders(review):
    assert review.select("DM >= 100, period<0.9").tolist() == [21, 22, 23]
    assert review.select("B.FIL rank<5").tolist() == [2, 4]
    assert review.select(sort="period_s", descending=True)[[0, -1]].tolist() == [30, 150]
    review.label([3, 5], "known")
    assert review.select(label="known").tolist() == [3, 5]
    assert review.select("rank<5", "unlabelled").tolist() == [1, 2, 4]
    with pytest.raises(InputError, match="not a number"):
        review.select("period<0,03")


def test_retraining_uses_only_the_labels(review, survey):
    review.label([21, 22], "tier 1")
    review.retrain()
    assert min(row["retrained"] for row in review.rows(range(21, 31))) > 0.9
    review.label(range(1, 7), "interference")
    load_ranker(review.retrain())
    with Review(survey) as later:
        assert sorted(later.select()[:10]) == list(range(21, 31))


def test_a_damaged_beam_or_index_costs_only_its_plots(review, survey):
    (survey / "beams/b.fil/arrays.npz").write_bytes(b"PK")
    (survey / "review/index.npz").write_bytes(b"PK")
    with Review(survey) as later:
        assert "arrays.npz" in later.view(2)["error"]
        assert later.view(1)["panels"] == review.view(1)["panels"]
