"""A simulated survey on which to test a model, in the proportions of the published test set."""

from dataclasses import replace

import numpy as np

from unsweep.neural.examples import draw_interference, draw_pulsar, log_uniform
from unsweep.neural.recipe import Recipe
from unsweep.observation import Header
from unsweep.simulation import Periodic, SimulatedObservation, simulated

_STREAM = 99  # Training draws from other streams, whatever its seed.


def simulated_survey(
    seed: int,
    pulsars: int = 24,
    empty: int = 81,
    snrs: tuple[float, float] = (9.0, 25.0),
    header: Header | None = None,
    spread: float = 1.0,
) -> list[SimulatedObservation]:
    """Beams with one pulsar each, evenly spaced in ideal S/N, and then beams with none.

    All have typical interference, each kind varied within a factor `spread`. A fifth also have
    undispersed pulses, which training never shows.
    """
    recipe, rng = Recipe(), np.random.default_rng([seed, _STREAM])
    beams = []
    for index, snr in enumerate([*np.linspace(*snrs, pulsars), *[0.0] * empty]):
        interference = draw_interference(rng, spread)
        if rng.random() < 0.2:
            period_s, duty = log_uniform(rng, *recipe.periods_s), log_uniform(rng, 0.02, 0.1)
            radar = Periodic(period_s, log_uniform(rng, 10, 100), duty)
            interference = replace(interference, periodic=(radar,))
        sources = [draw_pulsar(rng, recipe, snr)] if snr else []
        named = replace(header or recipe.header(), name=f"beam-{index:03}.fil")
        beams.append(simulated(named, sources, interference, int(rng.integers(2**62))))
    return beams


def is_harmonic(period_s: float, true_s: float, tolerance: float = 1e-3) -> bool:
    """Whether a period is the true one times a ratio of whole numbers up to 4."""
    ratios = np.divide.outer(np.arange(1, 5), np.arange(1, 5))
    return bool(np.isclose(period_s / true_s, ratios, rtol=tolerance, atol=0).any())
