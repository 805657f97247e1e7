import pytest

from unsweep.errors import InputError
from unsweep.gpu import require_cuda


@pytest.fixture(scope="session")
def cupy():
    """CuPy; tests that take it skip without a GPU."""
    try:
        require_cuda()
    except InputError as error:
        pytest.skip(str(error))
    import cupy

    return cupy
