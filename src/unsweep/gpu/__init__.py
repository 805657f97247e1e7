"""Dedispersion and the searches on an NVIDIA GPU. Only the modules in here import CuPy."""

from unsweep.errors import InputError


def require_cuda() -> None:
    """Raise InputError unless a search can run on a GPU."""
    try:
        import cupy
    except ImportError:
        raise InputError("--device cuda needs CuPy: pip install 'unsweep[cuda]'") from None
    try:
        cupy.cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        raise InputError(f"--device cuda found no usable NVIDIA GPU ({error})") from None
