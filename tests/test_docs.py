"""The manual's examples run, its commands exist, and its links lead somewhere."""

import os
import re
import shlex
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

import click
import numpy as np
import pytest

import unsweep
from unsweep.cli import main
from unsweep.simulation import Pulsar, make_header, simulate

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
PULSAR = Pulsar(0.714519, 26.8, 40, 0.01)
# Examples that read other tools' files take them from the public data.
PUBLIC = {
    "candidate.pfd": "pfd-presto/*2446N.pfd",
    "candidate.phcx.gz": "phcx-htru-beam/*.phcx.gz",
    "beam01/singlepulses.csv": "sp-palfa/singlepulses.csv",
    "beam01/inf.txt": "sp-palfa/inf.txt",
    "survey/singlepulses.csv": "sp-palfa/singlepulses.csv",
}


def blocks(name):
    return re.findall(r"^```(\w*)\n(.*?)^```", PAGES[name].read_text(), re.DOTALL | re.MULTILINE)


def commands(text):
    lines = text.replace("\\\n", "").replace("$SLURM_ARRAY_TASK_ID", "1").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("unsweep ")]


def python_of(name, slurm=False):
    return "\n".join(t for kind, t in blocks(name) if kind == "python" and ("SLURM" in t) == slurm)


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    """A folder with the files that the examples name."""
    folder = tmp_path_factory.mktemp("scene")
    for name in ("beam.fil", "real.fil", "beams/beam.fil"):
        simulate(folder / name, [PULSAR], header=make_header(1182, 1582, 64, 1e-3, 2**13))
    unsweep.search(folder / "beam.fil", folder / "DIR", dm_max=100, folds=10)
    (folder / "psrcat.db").write_text(
        "PSRJ J0332+5434\nRAJ 03:32:59\nDECJ +54:34:43\nP0 0.714519\nDM 26.8\n@----\n"
    )
    labels = np.arange(300) % 4 == 0
    features = np.random.default_rng(0).normal(2 * labels, size=(8, len(labels)))
    np.savetxt(folder / "HTRU_2.csv", np.c_[features.T, labels], "%g", ",")
    return folder


@pytest.fixture
def in_scene(scene, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(scene, tmp_path / "scene"))


@pytest.mark.usefixtures("in_scene")
@pytest.mark.parametrize("name", [n for n in PAGES if python_of(n) and n != "tutorial.md"])
def test_python_examples_run(name, request):
    code = python_of(name)
    if "neural" in code and not find_spec("torch"):
        pytest.skip("needs the neural extra")
    for target, pattern in PUBLIC.items():
        if f'"{target.partition("/")[0]}' in code:
            Path(target).parent.mkdir(exist_ok=True)
            shutil.copy(min(request.getfixturevalue("data").glob(pattern)), target)
    beam = unsweep.open_run("DIR").beams[0]
    names = {"candidates": beam.candidates, "header": beam.header}
    names["real"] = [candidate.score > 0.5 for candidate in beam.candidates]
    exec(code, names)
    if name == "searching.md":
        assert names["best"].period_s == pytest.approx(PULSAR.period_s, rel=1e-3)
        assert names["fold"].snr == pytest.approx(names["best"].snr, rel=0.1)


def test_the_tutorial_runs_from_top_to_bottom(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for kind, text in blocks("tutorial.md"):
        if kind == "python":
            exec(text, {})
        for words in commands(text):
            if words[0] != "review":  # which waits for a browser
                assert cli(*words).exit_code == 0, words
    found = unsweep.open_run("results").candidates.query("score >= 0.5")
    assert list(found.dm) == pytest.approx([26.8, 240, 190], abs=3)
    assert Path("local/ranker.json").exists()


@pytest.mark.usefixtures("in_scene")
def test_the_slurm_example_runs_with_a_stand_in_for_slurm(tmp_path, monkeypatch):
    pytest.importorskip("dask_jobqueue")
    import dask

    scripts = {
        "sbatch": f'setsid sh -c "$(cat "$1")" >>{tmp_path}/log 2>&1 &\necho Submitted job $!',
        "scancel": 'kill -KILL -"$1" || true',
    }
    for name, text in scripts.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    loopback = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
    one_machine = {
        "python": sys.executable,
        "scheduler-options": {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"},
        "worker-extra-args": loopback,
    }
    code = python_of("surveys.md", slurm=True).replace(": 16", ": 1").replace("jobs=20", "jobs=1")
    with dask.config.set({f"jobqueue.slurm.{key}": value for key, value in one_machine.items()}):
        exec(code, names := {})
    assert names["run"].candidate(1).period_s == pytest.approx(PULSAR.period_s, rel=1e-3)
    assert "tls://127.0.0.1" in (tmp_path / "log").read_text()


@pytest.mark.parametrize("name", PAGES)
def test_commands_and_their_options_exist(name):
    for words in commands("".join(text for _, text in blocks(name))):
        command = main
        while isinstance(command, click.Group):
            command = command.get_command(None, words.pop(0))
        command.make_parser(click.Context(command)).parse_args(words)


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    page = PAGES[name]
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / (target or name)
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    readme = PAGES["README.md"].read_text()
    assert [name for name in PAGES if f"docs/{name}" not in readme] == ["README.md"]
