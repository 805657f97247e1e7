"""Going back to the cleaned data to measure candidates: folds, and cut-outs of single pulses."""

from unsweep.folding.accumulate import Guess
from unsweep.folding.cutouts import measure_pulse
from unsweep.folding.folds import measure_folds

__all__ = ["Guess", "measure_folds", "measure_pulse"]
