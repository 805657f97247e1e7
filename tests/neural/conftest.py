import pytest


@pytest.fixture(scope="session")
def one_thread():
    pytest.importorskip("torch").set_num_threads(1)


@pytest.fixture(scope="session")
def tiny():
    """A recipe of ten-second beams, which trains in seconds."""
    from unsweep.neural import Recipe

    return Recipe(
        nsamples=16384, periods_s=(0.05, 0.15), dms=(80, 300), networks=1,
        beams=5, examples=4, batch=2, epochs=(1, 1, 1),
    )  # fmt: skip
