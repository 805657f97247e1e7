"""An end-to-end neural pulsar detector, after Künkel, Thomas and Verbiest (2021)."""

# ruff: noqa: E402

import os
from importlib.util import find_spec

from unsweep.errors import InputError


class MissingExtraError(InputError, ImportError):
    """The command line prints this as one line, and Python callers can catch an ImportError."""


if not (find_spec("torch") and find_spec("safetensors")):
    raise MissingExtraError("the neural detector needs PyTorch: pip install 'unsweep[neural]'")

# PyTorch's threads otherwise spin between layers, which is ten times slower on a busy machine.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

from unsweep.neural.detection import Detection, detect, find_peaks
from unsweep.neural.model import Model, load_model, use_threads
from unsweep.neural.reach import Reach, check_dms, check_reach
from unsweep.neural.recipe import Recipe
from unsweep.neural.training import train

__all__ = [
    "Detection",
    "Model",
    "Reach",
    "Recipe",
    "check_dms",
    "check_reach",
    "detect",
    "find_peaks",
    "load_model",
    "train",
    "use_threads",
]
