import csv
import io

import numpy as np
import pytest

from unsweep.candidates import BeamResult, Candidate, Fold
from unsweep.features import DPG_NAMES, LYON8_NAMES, dm_response
from unsweep.formats.runs import Run, beam_folder, finish_run, write_beam

BAND = ("--centre-mhz", 350, "--bandwidth-mhz", 50)


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.fixture
def pulse(tmp_path):
    dms = np.arange(1000) / 10
    lines = np.column_stack([dms, 30 * dm_response(dms - 50, 12, 350, 50), dms * 0 + 3])
    np.savetxt(tmp_path / "=a.csv", lines, delimiter=",", header="DM,SNR,time", comments="")
    return tmp_path / "=a.csv"


def test_dpg_goes_on_past_a_bad_file(cli, pulse, tmp_path):
    (tmp_path / "bad.cand").write_text("1 2 3\n")
    result = cli("features", "dpg", tmp_path, *BAND, "-o", tmp_path / "out.csv")
    assert result.exit_code == 1
    assert "bad.cand" in result.stderr
    (row,) = rows((tmp_path / "out.csv").read_text())
    assert list(row) == ["beam", *DPG_NAMES]
    assert row["beam"] == "'" + pulse.name
    assert float(row["FittedWidth"]) == pytest.approx(12, rel=1e-4)


def test_dpg_without_a_band_has_no_width(cli, pulse):
    result = cli("features", "dpg", pulse)
    assert rows(result.stdout)[0]["FittedWidth"] == ""
    assert "--centre-mhz" in result.stderr


def test_mistakes(cli, pulse, tmp_path):
    before = pulse.read_text()
    for words in (["-o", pulse], ["--centre-mhz", 350], ["--bin-size", 1]):
        assert cli("features", "dpg", pulse, *words).exit_code == 2
    assert cli("features", "lyon8", pulse).exit_code == 2
    assert cli("features", "dpg", tmp_path / "absent.csv").exit_code == 2
    assert pulse.read_text() == before


def test_parquet_keeps_the_band(cli, pulse, tmp_path):
    stored = cli("features", "events", pulse, *BAND, "-o", tmp_path / "tables").stdout.strip()
    (again,) = rows(cli("features", "dpg", stored).stdout)
    (first,) = rows(cli("features", "dpg", pulse, *BAND).stdout)
    assert again | {"beam": ""} == first | {"beam": ""}


def test_baseline(cli, tmp_path):
    (tmp_path / "t.csv").write_text("SNRMaxChi2,label\n1,1\n5,0\n,1\n")
    last = rows(cli("features", "baseline", tmp_path / "t.csv").stdout)[-1]
    assert (last["kdr_percent"], last["per_percent"]) == ("50.0", "50.0")


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("0,255,51,102\n", None),
        ("a;b;c;d;Class\n0;2,55;0,51;1,02;1\n", "1"),
        ("# Best DM = 3\n####\n 0 0\n 1 255\n 2 51\n 3 102\n", None),
        ("0,255,51,102," * 4 + "1\n", "1"),
    ],
)
def test_profile_tables(cli, tmp_path, text, label):
    (tmp_path / "p.txt").write_text(text)
    (row,) = rows(cli("features", "profile", tmp_path / "p.txt").stdout)
    assert float(row["profile_mean"]) == 102
    assert row.get("label") == label


def test_lyon8_of_our_own_folds(cli, tmp_path):
    fold = Fold(period_s=1, dm=2, duration_s=9, profile=np.arange(4.0), dm_snr=np.arange(6.0))
    found = [Candidate(kind="periodic", snr=9, dm=2, fold=fold)]
    beam = BeamResult(name="b", paths=(), header=None, candidates=found)
    write_beam(beam_folder(tmp_path, "b"), beam)
    finish_run(Run([beam]), tmp_path)
    (row,) = rows(cli("features", "lyon8", tmp_path).stdout)
    assert list(row) == ["file", *LYON8_NAMES]
    assert (row["profile_mean"], row["dm_mean"]) == ("127.5", "127.5")
