import csv
import json
from dataclasses import fields, is_dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from unsweep.candidates import EVENT_DTYPE, BeamResult, Candidate, Cutout, Fold, MaskSummary
from unsweep.errors import InputError
from unsweep.formats.runs import (
    Run,
    beam_folder,
    finish_run,
    open_run,
    read_beam,
    write_beam,
)
from unsweep.formats.runs.table import csv_lines
from unsweep.observation import Header


def source(score=0.5, **changes):
    return Candidate(**{"kind": "periodic", "snr": 10.0, "dm": 30.0, "score": score} | changes)


def beam(name, *candidates, **changes):
    return BeamResult(name=name, paths=(name,), header=None, candidates=list(candidates), **changes)


def store(folder, *beams, failed=None):
    for result in beams:
        write_beam(beam_folder(folder, result.name), result)
    finish_run(Run(beams, failed or {}), folder)


def assert_same(a, b):
    assert type(a) is type(b)
    if is_dataclass(a):
        for field in fields(a):
            assert_same(getattr(a, field.name), getattr(b, field.name))
    elif isinstance(a, list | tuple):
        for pair in zip(a, b, strict=True):
            assert_same(*pair)
    elif isinstance(a, np.ndarray):
        np.testing.assert_array_equal(a, b, strict=True)
    else:
        np.testing.assert_equal(a, b)


@pytest.fixture
def full_beam():
    noise = np.random.default_rng(0).normal
    pulses = np.array([(1.25, 30, 8, 0.002), (2.5, 31, 9, 0.004)], EVENT_DTYPE)
    folds = [
        Fold(period_s=0.1, dm=30.0, duration_s=9.0, profile=noise(size=bins).astype(kind))
        for bins, kind in [(16, "f4"), (32, "f8"), (8, "f4")]
    ]
    cutout = Cutout(start_s=1.0, step_s=0.1, waterfall=noise(size=(8, 4)).T, subband_mhz=np.ones(4))
    return BeamResult(
        name="ß \udcff.fil",
        paths=("a.fil", "b.fil"),
        header=Header(
            name="a.fil",
            freqs_mhz=np.linspace(1500, 1200, 4),
            channel_width_mhz=100.0,
            tsamp_s=1e-3,
            nsamples=9000,
            site_xyz_m=(1.0, 2.0, 3.0),
            gaps=((1, 2), (5, 9)),
            problems=("cut short",),
        ),
        candidates=[
            *(source(fold=fold, period_s=0.1 + 1e-15, sigma=np.inf) for fold in folds),
            source(kind="burst", cutout=cutout, pulses=pulses[:1], dm_err=np.nan),
        ],
        rejected=[source(notes="mains, 50 Hz")],
        pulses=pulses,
        mask=MaskSummary(
            bandpass=noise(size=4),
            masked=noise(size=(3, 4)) > 0,
            spike_times_s=np.empty(0),
            birdies_hz=np.empty((0, 2)),
        ),
        coverage={"DM": "0 to 100"},
        settings={"dm_max": 100.0, "searches": ["fft"], "model": None},
        timings_s={"fold": 0.5},
    )


def test_a_beam_comes_back_whole_from_open_files(tmp_path, full_beam):
    write_beam(tmp_path, full_beam, {"1.par": "F0 10\n"})
    assert_same(read_beam(tmp_path), full_beam)
    json.loads((tmp_path / "beam.json").read_text(), parse_constant=pytest.fail)
    assert (tmp_path / "1.par").read_text() == "F0 10\n"
    assert list(pd.read_csv(tmp_path / "pulses.csv").time_s) == [1.25, 2.5]
    assert list(pd.read_csv(tmp_path / "rejected.csv").notes) == ["mains, 50 Hz"]


def test_numpy_numbers_and_paths_are_kept_as_plain_values(tmp_path):
    settings = {"mask": Path("a.mask"), "zap": ((1, 2),), "names": np.array(["a", None])}
    store(tmp_path, beam("a", source(np.float32(0.25), npulses=np.int64(3)), settings=settings))
    run = open_run(tmp_path)
    assert (run.candidate(1).score, run.candidate(1).npulses) == (0.25, 3)
    assert run.beams[0].settings == {"mask": "a.mask", "zap": [[1, 2]], "names": ["a", None]}


def test_the_table_ranks_across_beams_by_score_then_sigma_then_snr():
    table = Run(
        [
            beam("a", source(0.9, dm=4.0, snr=50.0), source(np.nan, dm=6.0), source(0.1, dm=5.0)),
            beam("b", source(0.9, dm=3.0, sigma=7.0), source(0.9, dm=2.0, sigma=7.0, snr=11.0)),
            beam("c", source(0.95, dm=0.0), source(0.9, dm=1.0, sigma=8.0)),
        ]
    ).candidates
    assert list(table.dm) == [0, 1, 2, 3, 4, 5, 6]
    assert list(table["rank"]) == [1, 2, 3, 4, 5, 6, 7]
    assert "".join(table.beam) == "ccbbaaa"
    assert ",".join(table.columns).startswith(
        "rank,score,beam,kind,snr,dm,period_s,accel_m_s2,time_s,width_s,known_source,sigma,"
    )
    assert "fold" not in table
    assert table.time_s.dtype == float


def test_an_opened_run_has_the_rows_of_its_csv(tmp_path, full_beam):
    beams = [beam("z", source(0.5, sigma=np.inf)), replace(full_beam, name="a/b"), beam("none")]
    write_beam(beam_folder(tmp_path, "stale"), beam("stale", source(1.0)))
    store(tmp_path, *beams, failed={"bad.fil": "cut short"})
    run = open_run(tmp_path)
    pd.testing.assert_frame_equal(run.candidates, Run(beams).candidates)
    assert [result.name for result in run.beams] == ["z", "a/b", "none"]
    assert list(pd.read_csv(tmp_path / "candidates.csv").beam) == list(run.candidates.beam)
    assert run.failed == {"bad.fil": "cut short"}
    assert_same(run.candidate(2), full_beam.candidates[1])
    for rank in (0, -1, 6):
        with pytest.raises(InputError, match="ranks 1 to 5"):
            run.candidate(rank)


def test_a_run_with_no_candidates_still_has_its_columns(tmp_path):
    store(tmp_path, failed={"a": "unreadable"})
    columns = list(open_run(tmp_path).candidates.columns)
    assert columns == list(pd.read_csv(tmp_path / "candidates.csv").columns)


def test_periods_and_dates_are_written_in_full(tmp_path):
    exact = {"period_s": 0.0015578064688197945, "mjd": 60310.123456789035}
    store(tmp_path, beam("a", source(snr=12.3456, accel_m_s2=-3.0, dm_err=np.nan, **exact)))
    (row,) = csv.DictReader((tmp_path / "candidates.csv").read_text().splitlines())
    assert {name: float(row[name]) for name in exact} == exact
    assert (row["snr"], row["accel_m_s2"], row["dm_err"], row["time_s"]) == ("12.35", "-3", "", "")


@given(st.text('=+-@;,"\t\r\n a1', max_size=12))
def test_text_stays_in_its_cell_and_is_never_a_formula(text):
    lines = csv_lines(["notes", "npulses"], [{"notes": text, "npulses": 1}])
    _, (cell, count) = csv.reader(lines)
    assert (cell.replace("'", ""), count) == (text, "1")
    assert not any(part.lstrip().startswith(tuple("=+-@")) for part in cell.split(";"))


@given(st.lists(st.text("./\\ a_\0é", max_size=4), unique=True))
def test_every_name_has_a_visible_folder_of_its_own(names):
    folders = [beam_folder("run", name) for name in names]
    assert len(set(folders)) == len(names)
    assert all(f.parent == Path("run/beams") and f.name[0] != "." for f in folders)


def test_an_interrupt_keeps_the_earlier_beam(tmp_path, monkeypatch):
    store(tmp_path, beam("a", source(0.25)))
    rename = Path.rename

    def interrupted(path, target):
        if path.suffix == ".partial":
            raise KeyboardInterrupt
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write_beam(beam_folder(tmp_path, "a"), beam("a", source(0.75)))
    assert [path.name for path in (tmp_path / "beams").iterdir()] == ["a"]
    assert open_run(tmp_path).candidate(1).score == 0.25


def test_a_changed_beam_makes_the_run_unfinished(tmp_path):
    store(tmp_path, beam("a", source(0.25)))
    write_beam(beam_folder(tmp_path, "a"), beam("a", source(0.75)))
    assert not (tmp_path / "candidates.csv").exists()
    assert open_run(tmp_path).candidate(1).score == 0.75


def test_other_files_are_never_replaced(tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    with pytest.raises(InputError, match="not a beam's result"):
        write_beam(tmp_path, beam("a"))
    with pytest.raises(ValueError, match="extra file"):
        write_beam(tmp_path / "a", beam("a"), {"../thesis.tex": ""})
    assert (tmp_path / "thesis.tex").read_text() == "mine"


@pytest.mark.parametrize(
    "name", ["beams/a/beam.json", "beams/a/arrays.npz", "run.json", "rows.jsonl"]
)
@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_damaged_file_is_named(tmp_path, name, kept):
    store(tmp_path, beam("a", source()))
    content = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(content[: int(kept * len(content))])
    with pytest.raises(InputError, match=f"{Path(name).name}: is damaged"):
        open_run(tmp_path).candidate(1)


def test_wrong_folders_versions_and_pickles_are_refused(tmp_path):
    with pytest.raises(InputError, match="not the output folder"):
        open_run(tmp_path)
    store(tmp_path, beam("a", source()))
    folder = beam_folder(tmp_path, "a")
    np.savez(folder / "arrays.npz", pickled=np.array([{}]))
    with pytest.raises(InputError, match="allow_pickle"):
        read_beam(folder)
    np.savez(folder / "arrays.npz")
    (folder / "beam.json").write_text('{"format_version": 2}')
    with pytest.raises(InputError, match="run format 2"):
        open_run(tmp_path).candidate(1)
    (folder / "beam.json").unlink()
    with pytest.raises(InputError, match="beam a is missing"):
        open_run(tmp_path)
