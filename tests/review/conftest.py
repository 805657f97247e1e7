"""A small survey that looks like a search's, made with NumPy alone."""

import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from unsweep.candidates import BeamResult, Candidate, Fold, Odds
from unsweep.formats.runs import Run, beam_folder, finish_run, write_beam
from unsweep.observation import Header
from unsweep.ranking import described
from unsweep.review import Review

HOSTILE = "=1+1<img src=x onerror=document.title=1>{{7*7}}\udcff"
CATALOGUE = f"""name,ra,dec,dm,period
{HOSTILE[:-1]},18:49:00,-00:12:00,50,0.25
J1850+0100,18:50:00,+01:00:00,300,1.2
J0437-4715,04:37:15,-47:15:09,2.6,0.005757
"""


def pulsar(period_s, dm, snr, duty=0.03, **changes):
    rng = np.random.default_rng(int(snr * 100))
    shape = np.exp(-0.5 * ((np.arange(64) - 20) / (64 * duty / 2.355)) ** 2)
    cube = rng.normal(size=(8, 8, 64)) + shape * snr / 8 / np.linalg.norm(shape)
    fold = Fold(
        period_s=period_s,
        dm=dm,
        duration_s=60.0,
        profile=cube.sum((0, 1)),
        time_phase=cube.sum(1),
        freq_phase=cube.sum(0),
        subband_mhz=np.linspace(1480, 1220, 8),
    )
    values = {"score": 0.99, "sigma": snr - 4, "width_s": duty * period_s, "fold": fold}
    values |= {"odds": Odds(-20.0, -4.0), "dm_err": 0.5} | changes
    return described(Candidate(kind="periodic", snr=snr, dm=dm, period_s=period_s, **values))


def burst(time_s, dm, snr, **changes):
    values = {"score": 0.9, "width_s": 0.003, "npulses": 1} | changes
    return Candidate(kind="burst", snr=snr, dm=dm, time_s=time_s, **values)


def beam(name, candidates, day=60310):
    header = Header(
        name=name,
        freqs_mhz=np.linspace(1500, 1200, 8),
        channel_width_mhz=300 / 7,
        tsamp_s=1e-3,
        nsamples=60_000,
        start_mjd_day=day,
        source_name=HOSTILE,
        ra_deg=282.3,
        dec_deg=-0.2,
    )
    return BeamResult(name=name, paths=(), header=header, candidates=candidates)


def write(folder, *beams):
    for one in beams:
        write_beam(beam_folder(folder, one.name), one)
    finish_run(Run(beams), folder)
    return folder


@pytest.fixture(scope="session")
def make():
    return SimpleNamespace(pulsar=pulsar, burst=burst, beam=beam, write=write, hostile=HOSTILE)


@pytest.fixture
def survey(tmp_path):
    """Ranks 1-20 are a radar near DM 10, 21-30 are pulsars, and 31-150 are faint bursts."""
    radar = [pulsar(0.004 + i / 1e4, 8 + i / 5, 40 - i, duty=0.12) for i in range(20)]
    pulsars = [pulsar(0.5 + i / 7, 100 + 20 * i, 20 - i) for i in range(10)]
    bursts = [burst(i / 2, 500 + i, 7 - i / 100, score=0.01) for i in range(120)]
    (tmp_path / "known.csv").write_text(CATALOGUE)
    beams = beam(HOSTILE, radar[::2] + pulsars), beam("b.fil", radar[1::2]), beam("c.fil", bursts)
    return write(tmp_path / "run", *beams)


@pytest.fixture
def review(survey):
    with Review(survey, who="ada") as opened:
        yield opened


@pytest.fixture
def serve(survey):
    """serve() starts the command, and returns its process and the address that it printed."""
    started = []

    def start():
        words = "review", survey, "--who", "ada", "--catalogue", survey.parent / "known.csv"
        command = [sys.executable, "-c", "from unsweep.cli import main; main()", *words]
        started.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        return started[-1], started[-1].stdout.readline().strip()

    yield start
    for process in started:
        process.kill()
        process.communicate()
