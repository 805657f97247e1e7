"""The three stages of training, and the rule that makes pulsars fainter."""

from dataclasses import dataclass

import numpy as np

from unsweep.neural.recipe import Recipe

# A pulsar's ideal S/N in a full-length example is this over the noise level: 9 at the last level.
SNR_AT_LEVEL_ONE = 315.0
FIRST_LEVEL = 0.9
PASS_MCC = 0.85
_PASSES_NEEDED = 3


@dataclass(frozen=True, kw_only=True)
class Stage:
    length: float  # as a share of the recipe's
    nheads: int
    classification_weight: float  # the reconstruction loss has 1
    top_level: float
    level_step: float  # the factor by which the level is raised
    frozen_epochs: float  # for which the trunk is not trained


STAGES = (
    Stage(
        length=0.25,
        nheads=2,
        classification_weight=0.01,
        top_level=15,
        level_step=1.6,
        frozen_epochs=0,
    ),
    Stage(
        length=1,
        nheads=2,
        classification_weight=0.1,
        top_level=35,
        level_step=1.25,
        frozen_epochs=2,
    ),
    Stage(
        length=1,
        nheads=3,
        classification_weight=0.1,
        top_level=35,
        level_step=1,
        frozen_epochs=np.inf,
    ),
)


@dataclass
class Progress:
    """Where training stands. `stage` counts from 0, and reaches 3 at the end."""

    stage: int = 0
    epoch: int = 0  # finished in this stage
    level: float = FIRST_LEVEL
    passes: int = 0  # epochs in a row above PASS_MCC

    @property
    def finished(self) -> bool:
        return self.stage == len(STAGES)

    @property
    def current(self) -> Stage:
        return STAGES[min(self.stage, len(STAGES) - 1)]

    def advance(self, mcc: float, recipe: Recipe) -> bool:
        """Count an epoch. Returns whether the level or the stage has changed."""
        stage = self.current
        self.epoch += 1
        self.passes = self.passes + 1 if mcc > PASS_MCC else 0
        promoted = self.passes == _PASSES_NEEDED and stage.level_step > 1
        ended = self.epoch == recipe.epochs[self.stage] or (
            promoted and self.level == stage.top_level
        )
        if promoted:
            self.level = min(self.level * stage.level_step, stage.top_level)
        if ended:
            self.stage, self.epoch = self.stage + 1, 0
            if self.stage == 1:
                # Four times the length doubles the S/N, even for a network that fell short.
                self.level = min(2 * self.level, stage.top_level)
        if promoted or ended:
            self.passes = 0
        return promoted or ended


def matthews(truth: np.ndarray, flagged: np.ndarray) -> float:
    """The Matthews coefficient: the correlation of two yes-or-no arrays; 0 if undefined."""
    varied = truth.std() > 0 and flagged.std() > 0
    return float(np.corrcoef(truth, flagged)[0, 1]) if varied else 0.0
