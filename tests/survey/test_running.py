import errno
import json
import os
import signal

import pytest

from unsweep.candidates import BeamResult, Candidate
from unsweep.errors import InputError
from unsweep.formats.runs import open_run
from unsweep.survey import Failure, Task, Workforce, read_list, run_survey, status
from unsweep.survey.execution import _attempt_on_cluster


@pytest.fixture
def survey(tmp_path):
    """survey(*names): a run over text files that each hold a DM; `.done` lists the work done."""

    def work(task):
        run.done.append(task.name)
        text = task.source.read_text()
        if text == "kill" or (text == "kill once" and task.source.write_text("7")):
            os.kill(os.getpid(), signal.SIGKILL)
        if text == "interrupt":
            raise KeyboardInterrupt
        found = Candidate(kind="burst", snr=9.0, dm=float(text), score=0.9)
        yield BeamResult(name=task.name, paths=task.paths, header=None, candidates=[found])

    def run(*names, settings=None, work=work, **options):
        run.done = []
        paths = [tmp_path / name for name in names]
        tasks = [Task(name=path.name, source=path, paths=(str(path),)) for path in paths]
        return run_survey(work, tasks, tmp_path / "out", settings or {}, **options)

    for name, dm in {"a": "1", "b": "2", "c": "3", "x/a": "4", "y/a": "5"}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(dm)
    return run


def dms(run):
    return {row["beam"]: row["dm"] for row in run.rows()}


def states(folder):
    return {beam.beam: beam.state for beam in status(folder)}


def test_a_rerun_does_only_what_is_new_changed_failed_or_lost(survey, tmp_path):
    (tmp_path / "c").write_text("bad")
    assert list(survey(*"abc").failed) == ["c"]
    assert states(tmp_path / "out") == {"a": "done", "b": "done", "c": "failed"}
    (tmp_path / "b").write_text("22")
    (tmp_path / "c").write_text("33")
    assert dms(survey(*"abc")) == {"a": 1, "b": 22, "c": 33}
    assert survey.done == ["b", "c"]
    (tmp_path / "out/beams/a").rename(tmp_path / "lost")
    (tmp_path / "b").unlink()  # archived
    assert dms(survey(*"abc")) == {"a": 1, "b": 22, "c": 33}
    assert survey.done == ["a"]


def test_a_changed_input_that_fails_leaves_no_stale_row(survey, tmp_path):
    survey(*"ab")
    (tmp_path / "b").write_text("bad")
    assert dms(survey(*"ab")) == dms(open_run(tmp_path / "out")) == {"a": 1}


def test_a_changed_shared_file_makes_every_beam_stale(survey, tmp_path):
    survey(*"ab", shared_files=[str(tmp_path / "c")])
    (tmp_path / "c").write_text("changed")
    survey(*"ab", shared_files=[str(tmp_path / "c")])
    assert survey.done == ["a", "b"]


def test_an_interrupt_keeps_the_finished_beams(survey, tmp_path, cli):
    (tmp_path / "b").write_text("interrupt")
    with pytest.raises(KeyboardInterrupt):
        survey(*"abc")
    shown = json.loads(cli("status", tmp_path / "out", "--json").stdout)
    assert (shown["done"], shown["waiting"], shown["finished"]) == (1, 2, False)
    assert "1 done, 0 failed, 2 waiting" in cli("status", tmp_path / "out").stdout


def test_other_settings_are_refused_unless_they_overwrite(survey, tmp_path):
    survey(*"ab", settings={"dm_max": 1})
    with pytest.raises(InputError, match="--overwrite"):
        survey("a", settings={"dm_max": 2})
    with pytest.raises(InputError, match="missing"):
        survey("missing", "missing too", settings={"dm_max": 2}, overwrite=True)
    survey(*"ab", settings={"dm_max": 1, "threads": 4})
    assert survey.done == []
    assert dms(survey("x/a", settings={"dm_max": 2}, overwrite=True)) == {"a": 4}
    survey("x/a", settings={"dm_max": 2}, overwrite=True)
    assert survey.done == ["a"]
    (tmp_path / "out/candidates.csv").unlink()  # as if it had been killed
    survey("x/a", settings={"dm_max": 2}, overwrite=True)
    assert survey.done == []


def test_separate_commands_share_a_folder_and_keep_equal_names_apart(survey, tmp_path):
    survey("x/a")
    survey("y/a")
    assert dms(survey("b", "typo")) == {"a": 4, "y/a": 5, "b": 2}
    assert not survey("b").failed
    assert not open_run(tmp_path / "out").failed


def test_the_last_part_writes_the_table(survey, tmp_path):
    assert dms(survey(*"abc", part=(2, 2))) == {"b": 2}
    assert not (tmp_path / "out/candidates.csv").exists()
    assert states(tmp_path / "out") == {"a": "waiting", "b": "done", "c": "waiting"}
    survey(*"abc", part=(1, 2))
    assert survey.done == ["a", "c"]
    assert len((tmp_path / "out/candidates.csv").read_text().splitlines()) == 4


def test_a_full_disk_costs_one_beam(survey, tmp_path, monkeypatch):
    import numpy as np

    def save(path, _save=np.savez, **arrays):
        if ".b." in path.parent.name:
            raise OSError(errno.ENOSPC, "No space left on device")
        _save(path, **arrays)

    monkeypatch.setattr(np, "savez", save)
    run = survey(*"abc")
    assert "disk is full" in run.failed["b"]
    assert sorted(path.name for path in (tmp_path / "out/beams").iterdir()) == ["a", "c"]


def test_a_killed_worker_costs_only_a_beam_that_kills_it_twice(survey, tmp_path):
    (tmp_path / "a").write_text("kill")
    (tmp_path / "b").write_text("kill once")
    run = survey(*"abc", workforce=Workforce(2))
    assert dms(run) == {"b": 7, "c": 3}
    assert "killed" in run.failed["a"]


def test_a_task_can_fail_in_part(survey):
    def work(task):
        yield Failure("half", "half: is damaged")
        yield BeamResult(name=task.name, paths=(), header=None, candidates=[])

    run = survey("a", work=work)
    assert (run.beam_names, run.failed) == (["a"], {"half": "half: is damaged"})


def test_a_list_is_read_as_people_save_it(tmp_path):
    (tmp_path / "a b.fil").touch()
    (tmp_path / "list.txt").write_bytes(b'\xef\xbb\xbf# beams\r\n\r\n "a b.fil" \r\n/c.fil')
    assert [*map(str, read_list(tmp_path / "list.txt"))] == [f"{tmp_path}/a b.fil", "/c.fil"]


def test_a_dask_worker_of_another_version_does_no_work():
    done = []
    failure, _ = _attempt_on_cluster("0.0.1", done.append, Task(name="a.fil", source=None))
    assert "not 0.0.1" in failure.cause
    assert done == []
