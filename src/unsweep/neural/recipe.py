"""Everything that decides what a network is and how it is trained."""

import json
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from unsweep.errors import InputError
from unsweep.observation import Header
from unsweep.physics import dispersion_delay_s
from unsweep.simulation import make_header

FLAVOURS = ("two-channel", "one-channel", "two-step")
TRUNKS = ("physical", "random", "published")
FOLDS = 5
SUBBANDS = 14
STRIDE = 4  # input samples to each sample of the learned series
_BAND_MHZ = (1376.25, 1463.75)
_MOST_SWEEP_SAMPLES = 2048


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """A model's make-up. Its DMs are those of 14 channels of 6.25 MHz at 1420 MHz.

    `flavour` sets the outputs: "two-channel" has a low-DM and a high-DM series, and "two-step" is
    "one-channel" with no gradient from the classifiers to the trunk. `trunk` is "physical", which
    starts as dedispersion; "random", the same layers from random weights; or "published".
    """

    flavour: str = "two-channel"
    trunk: str = "physical"
    seed: int = 0
    networks: int = FOLDS  # each is validated on another fifth of the noise

    tsamp_s: float = 640e-6
    nsamples: int = 400_000
    periods_s: tuple[float, float] = (0.03, 0.65)
    dms: tuple[float, float] = (80.0, 700.0)

    beams: int = 80  # of simulated noise, if no files are given
    examples: int = 45  # in an epoch; half as many again are used for validation
    batch: int = 15
    epochs: tuple[int, int, int] = (24, 18, 8)  # the most in each stage

    def __post_init__(self) -> None:
        for name in ("periods_s", "dms", "epochs"):
            object.__setattr__(self, name, tuple(getattr(self, name)))
        counts = (self.seed, self.networks, self.nsamples, self.beams, self.examples, self.batch)
        (shortest_s, longest_s), (low_dm, high_dm) = self.periods_s, self.dms
        rules = {
            f"flavour is one of {', '.join(FLAVOURS)}": self.flavour in FLAVOURS,
            f"trunk is one of {', '.join(TRUNKS)}": self.trunk in TRUNKS,
            "counts and the seed are whole numbers, not below 0": all(
                isinstance(count, int) and count >= 0 for count in (*counts, *self.epochs)
            ),
            f"networks lies between 1 and {FOLDS}": 1 <= self.networks <= FOLDS,
            "periods_s rise, from at least 32 samples to at least 128": (
                0 < 32 * self.tsamp_s <= shortest_s < longest_s >= 128 * self.tsamp_s
            ),
            "nsamples lies between 8,192 and 4,000,000, and holds 64 of the longest period": (
                8192 <= self.nsamples <= 4_000_000
                and self.nsamples * self.tsamp_s >= 64 * longest_s
            ),
            "dms rise, from 0 or more": 0 <= low_dm < high_dm,
            f"beams lies between {FOLDS} and 2,000": FOLDS <= self.beams <= 2000,
            "examples is at least 4, and batch at least 1": self.examples >= 4 and self.batch >= 1,
            "epochs gives three stages at least 1 each": (
                len(self.epochs) == 3 and min(self.epochs) >= 1
            ),
        }
        for rule, kept in rules.items():
            if not kept:
                raise InputError(f"in a recipe, {rule}")
        if high_dm * self.delays_s[-1] > _MOST_SWEEP_SAMPLES * self.tsamp_s:
            raise InputError(f"in a recipe, the sweep is at most {_MOST_SWEEP_SAMPLES} samples")

    def header(self, nsamples: int | None = None) -> Header:
        """The band and sampling to which every observation is reduced."""
        return make_header(*_BAND_MHZ, SUBBANDS, self.tsamp_s, nsamples or self.nsamples)

    @cached_property
    def delays_s(self) -> np.ndarray:
        """Each sub-band's delay after the first, for one unit of DM."""
        header = self.header()
        return dispersion_delay_s(1.0, header.freqs_mhz, header.top_mhz)

    @property
    def output_tsamp_s(self) -> float:
        return STRIDE * self.tsamp_s

    @property
    def searched_periods_s(self) -> tuple[float, float]:
        """The classifiers look beyond the periods that they are trained on."""
        return 0.9 * self.periods_s[0], 1.7 * self.periods_s[1]

    @property
    def dm_bands(self) -> list[tuple[float, float]]:
        """The DMs for which each output answers. Two of them share the middle quarter."""
        low, high = self.dms
        if self.flavour != "two-channel":
            return [(low, high)]
        return [(low, low + 0.625 * (high - low)), (high - 0.625 * (high - low), high)]

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=2) + "\n"

    @classmethod
    def from_json(cls, text: str | bytes, source: str | Path) -> "Recipe":
        try:
            return cls(**json.loads(text))
        except InputError as error:
            raise InputError(str(error), source) from None
        except (TypeError, ValueError, OverflowError, RecursionError) as error:
            raise InputError(f"is not a recipe: {error}", source) from None
