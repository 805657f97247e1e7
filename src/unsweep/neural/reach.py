"""Which DMs and periods a model can search in an observation, and in how many passes."""

import math
from dataclasses import dataclass

import numpy as np

from unsweep.errors import InputError
from unsweep.neural.recipe import Recipe
from unsweep.observation import Header
from unsweep.physics import channel_smearing_s

FEWEST_CHANNELS = 8
_FEWEST_TURNS = 8
_MOST_PASSES = 256
# The highest DM that anything is known to have is a few thousand.
_HIGHEST_LOWEST_DM = 2000.0
_MOST_SMEARING_TURNS = 0.1


@dataclass(frozen=True, kw_only=True, eq=False)
class Reach:
    """What is searched. In each pass, DM = the pass's offset + `dm_scale` × the model's DM."""

    dm_min: float
    dm_max: float
    periods_s: tuple[float, float]
    dm_scale: float
    dm_offsets: tuple[float, ...]
    # A bright pulsar is seen from outside the passes too, and counts unless the user says not.
    wanted_dms: tuple[float, float]

    def __str__(self) -> str:
        passes = len(self.dm_offsets)
        return (
            f"DM {self.dm_min:.4g} to {self.dm_max:.4g} in {passes} pass{'es' * (passes > 1)}, "
            f"periods {self.periods_s[0]:g} to {self.periods_s[1]:g} s"
        )


def check_dms(dm_min: float | None = None, dm_max: float | None = None) -> None:
    """Refuse a range of DMs that no observation could have."""
    if not all(dm is None or 0 <= dm < math.inf for dm in (dm_min, dm_max)) or (
        dm_min is not None and dm_max is not None and dm_min > dm_max
    ):
        raise InputError("--dm-min must lie between 0 and --dm-max")


def check_reach(
    header: Header, recipe: Recipe, dm_min: float | None = None, dm_max: float | None = None
) -> Reach:
    """What a model made by `recipe` can search; InputError gives the reason if that is nothing.

    A model knows a range of sweeps, which in another band belong to other DMs. Passes at
    shifted DMs extend that range. By default they run from the model's shortest sweep to at least
    its own highest DM. They stop where smearing or the observation's length does.
    """
    check_dms(dm_min, dm_max)

    def refuse(cause: str) -> InputError:
        return InputError(f"is out of the network's reach: {cause}", header.name)

    longest_s = recipe.periods_s[1]
    if header.nchans < FEWEST_CHANNELS:
        raise refuse(f"it needs {FEWEST_CHANNELS} channels or more, not {header.nchans}")
    if header.tsamp_s > 1.001 * recipe.output_tsamp_s:
        raise refuse(
            f"it needs samples of {recipe.output_tsamp_s * 1e3:g} ms or less, "
            f"not {header.tsamp_s * 1e3:g} ms"
        )
    needed_s = max(_FEWEST_TURNS * longest_s, 2048 * recipe.tsamp_s)
    if header.duration_s < needed_s:
        raise refuse(f"it needs {needed_s:.3g} s of data or more, not {header.duration_s:.3g} s")

    scale = float(recipe.delays_s[-1]) / max(header.sweep_s_per_dm, 1e-30)
    first, last = (scale * dm for dm in recipe.dms)
    if first > _HIGHEST_LOWEST_DM:
        raise refuse(f"the band is so narrow that its shortest sweep needs DM {first:.0f}")
    low = dm_min if dm_min is not None else 0.0 if dm_max is not None and dm_max < first else first
    high = dm_max if dm_max is not None else max(low + last - first, recipe.dms[1])
    smearing_s = channel_smearing_s(1.0, header.centre_mhz, header.channel_width_mhz)
    limits = {
        f"a channel smears pulses by over {_MOST_SMEARING_TURNS * longest_s * 1e3:g} ms": (
            header.coherent_dm + _MOST_SMEARING_TURNS * longest_s / max(smearing_s, 1e-30)
        ),
        "the sweep lasts over half the observation": header.duration_s / 2 / header.sweep_s_per_dm,
    }
    for cause, limit in limits.items():
        if low > limit:
            raise refuse(f"beyond DM {limit:.3g}, {cause}")
    span = last - first
    high = min(high, *limits.values(), low + _MOST_PASSES * span)
    # The outermost lanes reach a little beyond their own DMs.
    passes = max(1, math.ceil((high - low) / span - 0.02))
    offsets = np.linspace(low, max(low, high - span) if passes > 1 else low, passes) - first
    return Reach(
        dm_min=low,
        dm_max=high,
        periods_s=recipe.periods_s,
        dm_scale=scale,
        wanted_dms=(dm_min or 0.0, math.inf if dm_max is None else dm_max),
        dm_offsets=tuple(offsets.tolist()),
    )
