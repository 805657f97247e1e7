import html
import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from unsweep.formats.runs import Run, beam_folder, open_run, write_beam
from unsweep.reporting import outputs, report, write_outputs

HOSTILE = "</script><img src=x onerror=document.title=1><!--{{7*7}}\udcff"


def embedded(folder):
    page = (folder / "report.html").read_text()
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])


def test_a_candidate_that_cannot_be_drawn_costs_only_its_own_plots(make, tmp_path, caplog):
    broken = make.pulsar(fold=replace(make.pulsar().fold, profile=np.empty(0)))
    write_outputs(Run([make.beam(candidates=[broken, make.burst()])]), tmp_path)
    first, second = embedded(tmp_path)["candidates"]
    assert "error" in first
    assert len(second["panels"]) == 3
    assert "candidate 1" in caplog.text


def test_a_failed_report_loses_no_result_and_leaves_no_old_page(make, tmp_path, monkeypatch):
    write_outputs(Run([]), tmp_path)
    monkeypatch.setattr(outputs, "render_report", lambda *_: 1 / 0)
    write_outputs(Run([make.beam()]), tmp_path)
    assert len((tmp_path / "candidates.csv").read_text().splitlines()) == 5
    assert not (tmp_path / "report.html").exists()


def test_an_interrupt_leaves_nothing_that_looks_finished(make, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    write_outputs(Run([]), tmp_path)
    monkeypatch.setattr(report, "candidate_panels", interrupt)
    with pytest.raises(KeyboardInterrupt):
        write_outputs(Run([make.beam()]), tmp_path)
    assert not list(tmp_path.iterdir())


def test_writing_a_run_imports_nothing_slow(make, tmp_path):
    write_beam(beam_folder(tmp_path, "beam01.fil"), make.beam())
    program = (
        "import sys; from unsweep.formats.runs import open_run; from unsweep import reporting;"
        "reporting.write_outputs(open_run(sys.argv[1]), sys.argv[1]);"
        "print({'pandas', 'matplotlib', 'astropy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program, tmp_path]).strip() == b"set()"
    assert embedded(tmp_path)["candidates"][0]["panels"]


@pytest.fixture
def survey(make, tmp_path, monkeypatch):
    """A run past every limit of the page."""
    limits = {"LISTED": 10, "DRAWN": 4, "BEAMS_LISTED": 4, "BEAMS_DRAWN": 2}
    for name, limit in limits.items():
        monkeypatch.setattr(report, f"MOST_{name}", limit)
    one = make.beam()
    beams = [replace(one, name=f"{number}.fil") for number in range(5)]
    beams.append(make.beam(HOSTILE, HOSTILE, candidates=[make.burst(score=1, notes=HOSTILE)]))
    for beam in beams:
        write_beam(beam_folder(tmp_path, beam.name), beam)
    write_outputs(Run(beams, {"bad.fil": HOSTILE}), tmp_path)
    write_outputs(open_run(tmp_path), tmp_path)
    return tmp_path


def test_the_page_holds_a_bounded_part_of_a_survey(survey):
    data = embedded(survey)
    assert ["panels" in row for row in data["candidates"]] == [True] * 4 + [False] * 6
    assert ["panels" in beam for beam in data["beams"]] == [True, True, False, False]
    assert data["beams"][0]["name"] == HOSTILE
    assert data["totals"] == {"candidates": 21, "promising": 16, "beams": 6, "failed": 1}


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_the_page_works_in_a_browser(survey):
    visit = Path(__file__).with_name("visit.js").read_text()
    page = (survey / "report.html").read_text()
    page = page.replace("<body>", f"<body><script>{visit}</script>", 1)
    (survey / "visited.html").write_text(page)
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update", "--dump-dom"]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={survey / 'profile'}"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    command = ["chromium", *flags, (survey / "visited.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    seen = json.loads(html.unescape(re.search(r"<pre>(.*)</pre>", dom, re.DOTALL)[1]))

    assert seen["errors"] == []
    assert all(step["images"] == 0 for step in seen["steps"].values())
    steps = seen["steps"]
    assert steps["opened"]["drawn"] == ["burst_profile", "dm_time", "waterfall"]
    assert steps["opened"]["text"].count(HOSTILE) == 2
    assert steps["opened"]["footer"].startswith("10 of 21. This page lists only the best")
    assert steps["beam"]["drawn"] == ["bandpass", "mask", "beam_pulses"]
    for words in (HOSTILE, "middle of a spectrum", "1,412 trials", "mains", "50.0000", "14.00 s"):
        assert words in steps["beam"]["text"]
    assert steps["failed"]["text"] == f"bad.fil failed{HOSTILE}"
    assert steps["stepped"]["text"].startswith("#2 B0329+54")
    assert len(steps["stepped"]["drawn"]) == 6
    assert "unsweep plot . 10" in steps["last"]["text"]
    assert steps["sorted"]["rows"] == [2, 3, 4, 5, 6, 1, 7, 8, 9, 10]
    assert steps["filtered"]["rows"] == [8]
    assert steps["emptied"]["text"] == "Nothing matches the filter."
