"""The place for searches on a GPU, of which there are none yet."""

from unsweep.errors import InputError


def require_cuda() -> None:
    """Refuse, so that a search asked of a GPU never runs on the CPU unannounced."""
    raise InputError("--device cuda is not available in this version; searches run on the CPU")
