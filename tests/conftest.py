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
