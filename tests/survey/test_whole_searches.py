"""Real searches, whose workers and commands are killed."""

import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

import unsweep
from unsweep.simulation import Burst, make_header, simulate

OPTIONS = {"searches": "pulse", "dm_max": 200}


@pytest.fixture(scope="module")
def beams(tmp_path_factory):
    folder = tmp_path_factory.mktemp("beams")
    header = make_header(1182, 1582, 64, 512e-6, 2**13)
    for i in range(8):
        path = folder / f"day{i % 2}" / f"beam{i // 2}.fil"
        path.parent.mkdir(exist_ok=True)
        simulate(path, [Burst(2.0, 50 + 15 * i, 20, 0.002)], header=header, seed=i)
    return folder


@pytest.fixture(scope="module")
def serial(beams, tmp_path_factory):
    output = tmp_path_factory.mktemp("serial")
    table = unsweep.search(beams, output, **OPTIONS).candidates
    assert table.query("score > 0.5").beam.nunique() == 8
    return (output / "candidates.csv").read_text()


def wait_for(condition):
    deadline = time.monotonic() + 180
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return value


def test_a_dask_worker_killed_mid_beam_changes_nothing(beams, serial, tmp_path):
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_port": 0}
    with ExitStack() as stack:
        cluster = stack.enter_context(
            distributed.LocalCluster(n_workers=0, protocol="tcp://", **local)
        )
        address, workers = cluster.scheduler_address, {}
        command = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--nthreads=1"]
        command += ["--no-nanny", "--no-dashboard", "--host=127.0.0.1"]
        command += ["--dashboard-address=127.0.0.1:0", f"--local-directory={tmp_path}"]
        for name in ("first", "second"):
            workers[name] = stack.enter_context(subprocess.Popen([*command, f"--name={name}"]))
            stack.callback(workers[name].kill)
        states = cluster.scheduler.workers
        wait_for(lambda: len(states) == 2)
        with ThreadPoolExecutor() as thread:
            run = thread.submit(unsweep.search, beams, tmp_path / "o", scheduler=address, **OPTIONS)
            busy = wait_for(lambda: [w.name for w in list(states.values()) if w.executing])
            workers[busy[0]].kill()
            assert not run.result().failed
        assert len(states) == 1
    assert (tmp_path / "o" / "candidates.csv").read_text() == serial


def test_killing_the_command_at_random_moments_changes_nothing(beams, serial, tmp_path):
    command = [sys.executable, "-c", "from unsweep.cli import main; main()", "search", beams]
    command += ["-o", tmp_path, "--searches=pulse", "--dm-max=200"]
    moments = random.Random(0)
    for entries in (1, 4, 7):
        with subprocess.Popen(command) as process:
            wait_for(lambda n=entries: len([*tmp_path.glob("beams/*")]) >= n)
            time.sleep(moments.uniform(0, 0.03))
            process.kill()
    subprocess.run([*command, "--workers=2"], check=True)
    assert (tmp_path / "candidates.csv").read_text() == serial
