import csv
import io
import shutil

from pytest import approx

from unsweep.features import DPG_NAMES
from unsweep.formats.runs import open_run
from unsweep.groups import DM_TIME_NAMES
from unsweep.jobs.ranking import rank

BAND = ("--centre-mhz", 1400, "--bandwidth-mhz", 300)
EVENTS = "dm,snr,time,width_ms\n100,12,5.0,2\n100.5,11,5.0,2\n30,5.1,50,1\n"


def test_the_rrat_of_a_palfa_beam_comes_first_with_its_period(data, tmp_path):
    rank(data / "sp-palfa", tmp_path)
    best = open_run(tmp_path).candidate(1)
    assert (best.period_s, best.time_s) == approx((1.8323, 258.307), rel=3e-5)
    assert 216 <= best.dm <= 219
    assert best.features["source_pulses"] == best.npulses >= 9
    assert open_run(tmp_path).candidate(2).score < 0.5


def test_presto_bursts_rank_above_the_interference(data):
    top = rank(data / "peer-output" / "w1_singlepulse.tgz").candidates[:3].sort_values("time_s")
    assert list(top.time_s) == approx([12.3, 31.7, 50.1], abs=0.01)
    assert list(top.dm) == approx([557, 88, 910], rel=0.01)


def test_real_pulsars_rank_above_a_beam_without_any(data):
    table = rank([data / "candidates-pfl", data / "phcx-htru-beam"]).candidates
    assert len(table) == 54
    pulsars = {"HTRU_1_PHCX_Candidate_2.phcx", "LOTAAS_1_PFD_Candidate_1.pfd"}
    assert set(table.beam[:2]) == set(table.query("score > 0.1").beam) == pulsars


def test_rapid_groups_get_the_dm_time_features_too(cli, data):
    rows = list(
        csv.DictReader(io.StringIO(cli("features", "dpg", data / "sp-palfa", "--dm-time").stdout))
    )
    assert list(rows[0]) == ["beam", *DPG_NAMES, *DM_TIME_NAMES]
    assert all(row["peak_snr"] for row in rows)
    (source,) = (row for row in rows if float(row["period_share"]))
    assert 216 <= float(source["SNRPeakDM"]) <= 219


def test_bad_files_are_named_and_a_rerun_ignores_its_own_output(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in "ab":
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "events.csv").write_text(EVENTS)
    (tmp_path / "bad.pfd").write_text("not a fold")
    for _ in range(2):
        result = cli("rank", ".", "missing.cand", "-o", ".", *BAND)
        assert result.exit_code == 1
        assert "bad.pfd" in result.stderr and "missing.cand" in result.stderr
        assert open_run(".").beam_names == ["a/events.csv", "b/events.csv"]
    assert "2 done already" in result.stderr
    assert "2 done, 2 failed" in cli("status", ".").stdout
    assert "another --bandwidth-mhz" in cli("rank", "a", "-o", ".").stderr
    assert cli("rank", "bad.pfd", "-o", "one").exit_code == 2
    assert "no effect" in cli("rank", "bad.pfd", "-o", "one", *BAND).stderr


def test_a_header_that_arrives_later_is_noticed(data, tmp_path):
    (tmp_path / "singlepulses.csv").write_text(EVENTS)
    (tmp_path / "beams.list").write_text("singlepulses.csv\n")
    assert not rank(tmp_path / "beams.list", tmp_path / "o").beams[0].header.centre_mhz
    shutil.copy(data / "sp-palfa" / "inf.txt", tmp_path)
    assert rank(tmp_path / "beams.list", tmp_path / "o").beams[0].header.centre_mhz
