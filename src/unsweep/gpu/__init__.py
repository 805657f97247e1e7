"""Dedispersion and the searches on an NVIDIA GPU. Only the modules in here import CuPy."""

from contextlib import suppress
from functools import cache
from importlib import import_module
from threading import Thread

from unsweep.errors import InputError


def require_cuda() -> None:
    """Raise InputError unless a search can run on a GPU, and wake the GPU in the background."""
    try:
        cuda = import_module("cupy.cuda")
    except ImportError:
        raise InputError("--device cuda needs CuPy: pip install 'unsweep[cuda]'") from None
    try:
        cuda.runtime.getDeviceCount()
        cuda.nvrtc.getVersion()
        import_module("cupy.cuda.cufft")
    except (ImportError, RuntimeError) as error:
        reason = " ".join(str(error).split())
        raise InputError(f"--device cuda needs an NVIDIA GPU and CUDA: {reason}") from None
    _wake()


@cache
def _wake() -> None:
    """The first use of CUDA and of cuFFT is slow, and can pass while the CPU cleans the data."""

    def first_use() -> None:
        from cupy.cuda import cufft

        with suppress(RuntimeError, MemoryError):  # The search meets it again, and reports it.
            cufft.Plan1d(1 << 20, cufft.CUFFT_R2C, 1)

    Thread(target=first_use).start()
