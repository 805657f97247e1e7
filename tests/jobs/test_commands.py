import csv
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

import unsweep
from unsweep.cli._shared import print_candidates
from unsweep.dedispersion import plan_at
from unsweep.simulation import Burst, Pulsar, make_header, simulate

QUICK = ("--dm-max", 100, "--folds", 5)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("beam") / "beam.fil"
    sources = Pulsar(0.0713, dm=50, snr=25, width_s=0.003), Burst(3.0, 90, 15, 0.002)
    simulate(path, sources, header=make_header(1182, 1582, 64, 512e-6, 2**14))
    return path


def rows_of(folder):
    with (folder / "candidates.csv").open() as file:
        return list(csv.DictReader(file))


def test_search_writes_the_table_report_and_par_file(cli, path, tmp_path):
    result = cli("search", path, "-o", tmp_path, *QUICK)
    assert result.exit_code == 0
    assert "periodic" in result.stdout
    first, second, *_ = rows_of(tmp_path)
    assert list(first)[:11] == [
        *("rank", "score", "beam", "kind", "snr", "dm", "period_s", "accel_m_s2", "time_s"),
        *("width_s", "known_source"),
    ]
    assert (first["beam"], first["kind"], second["kind"]) == ("beam.fil", "periodic", "burst")
    assert first["prepfold"].startswith("prepfold ")
    assert first["period_bary_s"] == ""  # The telescope is unknown.
    assert "beam.fil" in (tmp_path / "report.html").read_text()
    assert "F0" in (tmp_path / "beams" / "beam.fil" / "1.par").read_text()

    refold = ("--period", first["period_s"], "--dm", first["dm"], "--accel", first["accel_m_s2"])
    assert cli("fold", path, *refold, "-o", tmp_path / "fold").exit_code == 0
    assert float(rows_of(tmp_path / "fold")[0]["snr"]) == approx(float(first["snr"]), rel=0.02)
    assert cli("plot", tmp_path, 1, "-o", tmp_path / "1.png").exit_code == 0


def test_demo_finds_what_it_put_in(cli, tmp_path):
    result = cli("demo", "-o", tmp_path)
    assert sorted(line[-1] for line in result.stdout.splitlines() if "found at" in line) == [
        *"1234"
    ]


def test_dry_run_prints_the_plan_and_writes_nothing(cli, path, tmp_path):
    result = cli("search", path, "--dry-run", "-o", tmp_path / "out")
    assert all(word in result.stdout for word in ("trials", "Time", "Memory", "Scratch"))
    assert not list(tmp_path.iterdir())


def test_another_run_is_neither_mixed_in_nor_lost(cli, path, tmp_path):
    cli("search", path, "-o", tmp_path, *QUICK)
    before = rows_of(tmp_path)
    refused = cli("search", path, "-o", tmp_path, *QUICK, "--dm-min", 60)
    assert refused.exit_code == 2
    assert "--dm-min" in refused.stderr
    assert cli("search", tmp_path / "missing.fil", "-o", tmp_path, "--overwrite").exit_code == 2
    assert rows_of(tmp_path) == before
    assert cli("search", path, "-o", tmp_path, *QUICK, "--threads", 1).exit_code == 0
    assert cli("search", path, "-o", tmp_path, *QUICK, "--dm-min", 60, "--overwrite").exit_code == 0
    assert rows_of(tmp_path) != before


def test_a_bad_beam_is_named_and_the_rest_finish(cli, path, tmp_path):
    (tmp_path / "bad.fil").write_bytes(b"not a filterbank")
    alone = cli("search", tmp_path / "bad.fil", "-o", tmp_path / "one")
    assert alone.exit_code == 2
    assert len(alone.stderr.splitlines()) == 1
    assert "bad.fil" in alone.stderr
    batch = cli("search", tmp_path / "bad.fil", path, "-o", tmp_path / "two", *QUICK)
    assert batch.exit_code == 1
    assert "bad.fil" in batch.stderr
    assert rows_of(tmp_path / "two")[0]["beam"] == "beam.fil"


def test_an_interrupt_leaves_nothing_that_looks_finished(path, tmp_path, monkeypatch):
    def interrupt(*_args, **_options):
        raise KeyboardInterrupt

    monkeypatch.setattr("unsweep.pipeline.beam.measure_folds", interrupt)
    monkeypatch.setattr("unsweep.jobs.stages.write_inf", interrupt)
    with pytest.raises(KeyboardInterrupt):
        unsweep.search(path, tmp_path, dm_max=10)
    with pytest.raises(KeyboardInterrupt):
        unsweep.dedisperse(path, tmp_path, [1, 2])
    assert not [p for p in tmp_path.rglob("*") if p.suffix in (".csv", ".html", ".dat", ".partial")]


@pytest.mark.parametrize("longest", [10**9, 9000], ids=["whole", "sections"])
def test_exported_series_can_be_searched(cli, path, tmp_path, monkeypatch, longest):
    with monkeypatch.context() as patch:
        patch.setattr("unsweep.pipeline.sections.longest_section", lambda *_: longest)
        result = cli("dedisperse", path, "-o", tmp_path, "--dm", 50, "--dm", 90, "--downsample", 2)
    names = ["beam_DM50.00.dat", "beam_DM90.00.dat"]
    assert result.stdout.split() == [str(tmp_path / name) for name in names]
    pulsar, burst = (unsweep.search(tmp_path / name).candidate(1) for name in names)
    assert (pulsar.dm, pulsar.period_s) == approx((50, 0.0713), rel=1e-3)
    assert pulsar.snr == approx(25, abs=3.5)
    assert (burst.dm, burst.time_s) == approx((90, 3.0), abs=0.001)
    assert "exists already" in cli("dedisperse", path, "-o", tmp_path, "--dm", 50).stderr
    assert "no effect" in cli("search", tmp_path / names[0], "-o", tmp_path / "o", *QUICK).stderr


@pytest.mark.parametrize("refine", [False, True])
def test_a_long_observation_folds_as_a_short_one_does(path, monkeypatch, refine):
    whole = unsweep.fold(path, 0.0713, 50, refine=refine).candidate(1)
    monkeypatch.setattr("unsweep.pipeline.sections.longest_section", lambda *_: 9000)
    parts = unsweep.fold(path, 0.0713, 50, refine=refine).candidate(1)
    assert parts.snr == approx(whole.snr, rel=0.03)
    assert parts.period_s == approx(whole.period_s, rel=1e-4)
    assert parts.fold.peak_phase == approx(whole.fold.peak_phase, abs=0.01)


def test_the_sections_of_a_long_observation_are_cleaned_into_one(path, monkeypatch):
    whole = unsweep.clean(path)[0]
    monkeypatch.setattr("unsweep.pipeline.sections.longest_section", lambda *_: 9000)
    parts = unsweep.clean(path, dm_max=100)[0]
    assert type(parts) is not type(whole)
    # In short stretches, so that a fault at a seam would show.
    errors = (parts.series(90) - whole.series(90)).reshape(-1, 64).std(axis=1)
    assert errors.max() < 0.5
    plan = plan_at(whole.header, [50], 4)
    (ours,), (theirs,) = next(parts.batches(plan)), next(whole.batches(plan))
    assert (ours.tsamp_s, ours.ncomplete) == (theirs.tsamp_s, theirs.ncomplete)
    assert np.corrcoef(ours.series(), theirs.series())[0, 1] > 0.8


def test_the_printed_list_says_when_nothing_stands_out_or_it_is_cut(capsys):
    def printed(*scores):
        rows = [unsweep.Candidate(kind="burst", snr=9.0, dm=5.0, score=score) for score in scores]
        beam = unsweep.BeamResult(name="a", paths=(), header=None, candidates=rows)
        print_candidates(unsweep.Run([beam]))
        return capsys.readouterr().out.splitlines()[-1]

    assert printed(0.2).startswith("Nothing scores 0.5")
    assert printed(*[0.9] * 32, 0.1).startswith("and 2 more")
    assert "burst" in printed(0.9, 0.1)


def test_help_lists_every_command_whole(cli):
    text = cli("--help").stdout
    modules = Path(unsweep.cli.__file__).parent.glob("[!_]*.py")
    assert [path.stem for path in modules if f"\n  {path.stem} " not in text] == []
    assert "...\n" not in text.partition("Options")[2]
    assert "[default: cpu]" in " ".join(cli("search", "--help").stdout.split())


def test_an_array_in_either_band_order_is_an_observation(path):
    observation = unsweep.open(path)
    samples, freqs_mhz = observation.read(0, 2**14), observation.header.freqs_mhz
    rising = unsweep.from_array(samples[:, ::-1], 512e-6, freqs_mhz[::-1])
    assert np.array_equal(unsweep.clean(rising)[0].series(50), unsweep.clean(path)[0].series(50))


def test_one_thread_means_one_thread_and_heavy_libraries_stay_out(path, tmp_path):
    script = (
        "import sys, time, unsweep\n"
        "unsweep.search(sys.argv[1], sys.argv[2], dm_max=10, threads=1)\n"
        "others = time.process_time() - time.thread_time()\n"
        "unsweep.search(sys.argv[1], dm_max=100, threads=1)\n"
        "assert time.process_time() - time.thread_time() - others < 0.02\n"
        "assert not {'astropy', 'matplotlib', 'sklearn', 'torch'} & set(sys.modules)\n"
    )
    bare = {key: value for key, value in os.environ.items() if "THREADS" not in key}
    subprocess.run([sys.executable, "-c", script, path, tmp_path], check=True, env=bare)


def test_kernels_run_where_no_cache_can_be_written():
    from unsweep.compiled import kernel

    namespace = {}
    exec("def double(x): return 2 * x", namespace)  # It has no folder for a cache to go in.
    assert kernel(namespace["double"])(4) == 8
