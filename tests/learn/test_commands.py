import csv

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from unsweep.errors import InputError
from unsweep.features import LYON8_NAMES
from unsweep.learn.classify import classify
from unsweep.learn.dataset import read_dataset
from unsweep.learn.model import load_model
from unsweep.learn.training import train

PUBLIC_HEADER = [
    f" {moment} of the {curve}"
    for curve in ("integrated profile", "DM-SNR curve")
    for moment in ("Mean", "Standard deviation", "Excess kurtosis", "Skewness")
]


@pytest.fixture
def labelled(blobs, save, tmp_path):
    data = blobs(blank=0.02)
    rows = [[*x, data.classes[label]] for x, label in zip(data.x, data.labels, strict=True)]
    return save(tmp_path / "labelled.csv", rows, [*"abcd", "kind"])


def test_train_then_classify_keeps_rows_and_text(cli, labelled, tmp_path):
    model, scored = tmp_path / "model", tmp_path / "scored.csv"
    result = cli("train", labelled, "-o", model, "--learner", "J48", "--recall", 0.9)
    assert "then pulsar" in result.stdout
    stored = load_model(model)
    assert stored.validation["recall"] >= 0.9 and stored.training["class_rows"] == [160, 80]

    table = tmp_path / "new.csv"
    table.write_text(
        'id;D;C;B;A;Score;dec\n007;0;0;450,5;0;x,y;-07:12:33\n=1+1;0;;-3;0;"q""";-A1\n'
    )
    assert cli("classify", model, table, "-o", scored).exit_code == 0
    header, first, second = csv.reader(scored.read_text().splitlines())
    assert header == ["id", "D", "C", "B", "A", "input_Score", "dec", "score", "predicted"]
    assert first[:7] + first[8:] == ["007", "0", "0", "450.5", "0", "x,y", "-07:12:33", "1"]
    assert second[:7] + second[8:] == ["'=1+1", "0", "", "-3", "0", 'q"', "'-A1", "0"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--recall", 0.9, "--max-fpr", 0.1], "choose one"),
        (["--recall", 95], "fraction"),
        (["--learner", "cart"], "choose from default"),
        (["--imbalance", "adasyn"], "choose from none"),
        (["--label", "b"], "cannot be the label"),
        (["--label", "z"], "no column 'z'"),
        (["--positive", "frb"], "noise, pulsar"),
        (["--binary"], "no effect"),
    ],
)
def test_mistakes_get_one_line(cli, labelled, tmp_path, options, message):
    result = cli("train", labelled, "-o", tmp_path / "model", *options)
    assert result.exit_code == 2 and message in result.stderr
    assert not (tmp_path / "model").exists()


def test_a_named_label_is_found_wherever_it_stands(save, tmp_path):
    def read(*header, last):
        rows = [[i % 2, i / 7, last[i % 3 % 2]] for i in range(30)]
        return read_dataset(save(tmp_path / "t.csv", rows, header))

    assert read("Class", "a", "remarks", last=("ok", "see log")).classes == ("0", "1")
    assert read("label", "a", "b", last=(0.5, 2)).features == ("a", "b")
    with pytest.raises(InputError, match="either 'class' or 'is_real'"):
        read("class", "a", "is_real", last=(0, 1))
    rows = [[f"field {i % 3}", i / 7, ("rfi", "pulsar")[i % 2]] for i in range(30)]
    named = read_dataset(save(tmp_path / "t.csv", rows, ["target", "a", "kind"]))
    assert named.classes == ("rfi", "pulsar")


def test_threads_do_not_change_a_forest(labelled, blobs):
    alone, shared = (train(labelled, learner="weka-forest", threads=count) for count in (1, 2))
    assert np.array_equal(alone.score(blobs(seed=1).x), shared.score(blobs(seed=1).x))


def test_an_input_is_never_overwritten(cli, labelled):
    before = labelled.read_bytes()
    assert cli("train", labelled, "-o", labelled).exit_code == 2
    assert labelled.read_bytes() == before


@pytest.mark.parametrize(
    ("cells", "classes", "negatives"),
    [
        (["1.0", "1", "0", ""], ("0", "1"), 1),
        (["1", "1", "-1"], ("-1", "1"), 1),
        (["Pulsar", "pulsar", "Non-pulsar", "non_pulsar"], ("Non-pulsar", "Pulsar"), 1),
        (["pulsar", "pulsar", "RFI", "noise", "RRAT"], ("noise", "RFI", "pulsar", "RRAT"), 2),
        (["TRUE", "TRUE", "FALSE"], ("FALSE", "TRUE"), 1),
        (["apple", "pear", "pear"], ("pear", "apple"), 1),
    ],
)
def test_labels_as_people_write_them(save, tmp_path, cells, classes, negatives):
    rows = [[i, i + 0.5, cell] for i, cell in enumerate(cells)]
    data = read_dataset(save(tmp_path / "t.csv", rows, ["", "x", "y"]))
    assert (data.classes, data.negatives, data.features) == (classes, negatives, ("x",))
    assert len(data.x) == sum(map(bool, cells))


def test_a_mistyped_label_does_not_become_a_class(labelled):
    labelled.write_text(labelled.read_text().replace("noise", "niose", 1))
    with pytest.raises(InputError, match="line 3, column kind: no other row is labelled 'niose'"):
        read_dataset(labelled)


def test_four_classes_are_predicted_by_name(blobs, save, tmp_path):
    data = blobs(classes=4)
    rows = [[data.classes[label], *x] for x, label in zip(data.x, data.labels, strict=True)]
    table = save(tmp_path / "t.csv", rows)
    scored = classify(train(table, label="1", learner="logistic"), table).to_pandas()
    assert (scored["predicted"] == scored["column_1"]).mean() > 0.9
    np.testing.assert_allclose(scored["score"], 1 - scored["score_noise"], atol=1e-12)


def test_columns_that_do_not_match_are_refused(blobs, labelled, save, tmp_path):
    model, data = train(labelled, learner="logistic"), blobs()
    with pytest.raises(InputError, match="needs the columns d;"):
        classify(model, save(tmp_path / "t.csv", data.x, [*"abce"]))
    short, numbered = np.c_[data.x[:, :3], data.labels], np.c_[np.arange(240), data.x]
    for rows in (short, numbered):
        with pytest.raises(InputError, match="needs 4 features"):
            classify(model, save(tmp_path / "t.csv", rows))


def test_the_public_headers_swap_changes_no_score(save, tmp_path):
    random = np.random.default_rng(0)
    labels = np.arange(200) % 2
    curves = random.normal(size=(2, 200, 128))
    curves[:, :, :3] += (8 * labels + np.array([[0], [9]]))[:, :, None]
    moments = (np.mean, np.std, stats.skew, stats.kurtosis)
    x = np.column_stack([moment(curve, axis=1) for curve in curves for moment in moments])
    rows = np.c_[x, labels]
    forms = [
        save(tmp_path / "public.csv", rows, [*PUBLIC_HEADER, "target_class"]),
        save(tmp_path / "bare.csv", rows),
        save(tmp_path / "ours.csv", rows, [*LYON8_NAMES, "label"]),
    ]
    reordered = save(tmp_path / "reordered.csv", x[:, ::-1], LYON8_NAMES[::-1])
    one_row = save(tmp_path / "one.csv", [[0, 1, 0.1, 0.5, 0, 1, 0.2, 0.9]], PUBLIC_HEADER)
    for form in forms:
        model = train(form, learner="logistic")
        for table in (*forms, reordered):
            np.testing.assert_allclose(classify(model, table)["score"], model.score(x))
        expected = model.score([[0, 1, 0.1, 0.5, 0, 1, 0.2, 0.9]])
        np.testing.assert_allclose(classify(model, one_row)["score"], expected)


def test_parquet_in_and_out(cli, labelled, tmp_path):
    train(labelled, learner="logistic").save(tmp_path / "model")
    frame = pd.read_csv(labelled).assign(profile=[[1, 2]] * 240)
    frame.to_parquet(tmp_path / "in.parquet")
    for name, read in (("out.parquet", pd.read_parquet), ("out.csv", pd.read_csv)):
        cli("classify", tmp_path / "model", tmp_path / "in.parquet", "-o", tmp_path / name)
        scored = read(tmp_path / name)
        np.testing.assert_allclose(scored[[*"abcd"]], frame[[*"abcd"]])
        assert (scored["predicted"] == (frame["kind"] == "pulsar")).mean() > 0.9
