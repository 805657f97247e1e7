import os
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from unsweep.cli import main

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data():
    """The folder of public files with known answers; tests that need it skip without it."""
    folder = Path(os.environ.get("UNSWEEP_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("set UNSWEEP_DATA to the folder of public test data")
    return folder


@pytest.fixture(scope="session")
def cli():
    """Run the command line in this process: cli("info", path) returns click's Result."""
    return lambda *words: CliRunner().invoke(main, [str(w) for w in words], catch_exceptions=False)


@pytest.fixture(scope="session")
def beam():
    """beam(*sources): a small simulated L-band observation, 17 s of 64 channels by default."""
    from unsweep.simulation import make_header, simulated

    def make(*sources, interference=None, seed=0, band_mhz=(1182, 1582), **shape):
        shape = {"nchans": 64, "tsamp_s": 512e-6, "nsamples": 2**15} | shape
        return simulated(make_header(*band_mhz, **shape), sources, interference, seed)

    return make


@pytest.fixture(scope="session")
def found():
    """found(observation, **options): the candidates worth a look, searched to DM 200."""
    import unsweep

    def search(observation, **options):
        options = {"dm_max": 200, "threads": 1, "folds": 20} | options
        if options.get("searches") == "pulse":
            del options["folds"]
        run = unsweep.search(observation, **options)
        return [candidate for candidate in run.beams[0].candidates if candidate.score >= 0.5]

    return search
