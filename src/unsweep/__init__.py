"""Find pulsars and radio bursts: from a raw telescope file to a short, ranked list.

The public API is that of docs/api.md.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from unsweep.version import __version__ as __version__

if TYPE_CHECKING:
    from unsweep.candidates import BeamResult as BeamResult
    from unsweep.candidates import Candidate as Candidate
    from unsweep.errors import InputError as InputError
    from unsweep.formats import open as open
    from unsweep.formats.folds import read_fold as read_fold
    from unsweep.formats.inputs import read_events as read_events
    from unsweep.formats.runs import Run as Run
    from unsweep.formats.runs import open_run as open_run
    from unsweep.jobs.calibration import calibrate as calibrate
    from unsweep.jobs.demonstration import demo as demo
    from unsweep.jobs.estimate import describe_search as describe_search
    from unsweep.jobs.ranking import rank as rank
    from unsweep.jobs.searching import search as search
    from unsweep.jobs.stages import clean as clean
    from unsweep.jobs.stages import dedisperse as dedisperse
    from unsweep.jobs.stages import fold as fold
    from unsweep.learn.classify import classify as classify
    from unsweep.learn.evaluation import evaluate as evaluate
    from unsweep.learn.model import load_model as load_model
    from unsweep.learn.training import train as train
    from unsweep.observation import Header as Header
    from unsweep.observation import Observation as Observation
    from unsweep.observation import from_array as from_array
    from unsweep.reporting.figure import plot_candidate as plot_candidate
    from unsweep.settings import Settings as Settings
    from unsweep.simulation import simulate as simulate
    from unsweep.survey.status import status as status

# Imported on first use, so that `unsweep --help` need not load NumPy or Numba.
_HOMES = {
    "BeamResult": "candidates",
    "Candidate": "candidates",
    "Header": "observation",
    "InputError": "errors",
    "Observation": "observation",
    "Run": "formats.runs",
    "Settings": "settings",
    "calibrate": "jobs.calibration",
    "classify": "learn.classify",
    "clean": "jobs.stages",
    "dedisperse": "jobs.stages",
    "demo": "jobs.demonstration",
    "describe_search": "jobs.estimate",
    "evaluate": "learn.evaluation",
    "fold": "jobs.stages",
    "from_array": "observation",
    "load_model": "learn.model",
    "open": "formats",
    "open_run": "formats.runs",
    "plot_candidate": "reporting.figure",
    "rank": "jobs.ranking",
    "read_events": "formats.inputs",
    "read_fold": "formats.folds",
    "search": "jobs.searching",
    "simulate": "simulation",
    "status": "survey.status",
    "train": "learn.training",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'unsweep' has no attribute {name!r}")
    return getattr(import_module(f"unsweep.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
