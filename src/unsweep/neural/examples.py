"""Training examples: pulsar-free data, half of them with a simulated pulsar added."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from unsweep import formats
from unsweep.neural.filtering import filtered, refilled
from unsweep.neural.network import TARGET_SIGMA
from unsweep.neural.reach import check_reach
from unsweep.neural.recipe import FOLDS, STRIDE, SUBBANDS, Recipe
from unsweep.neural.subbands import cleaned, reduce, reduced_length, sections
from unsweep.observation import ArrayObservation, Observation
from unsweep.physics import spin_phase
from unsweep.progress import track
from unsweep.simulation import Component, Interference, Pulsar, injected, simulated
from unsweep.threads import Workers, available_cores

# Noise is kept as bytes, so that injection rounds to the same whole numbers.
ZERO = 128
_COUNTS_PER_SIGMA = 12
_MOST_SEGMENTS = 4  # from one file


@dataclass(frozen=True, eq=False)
class Example:
    samples: np.ndarray  # uint8 (time, sub-band)
    target: np.ndarray  # float32 (output, time / STRIDE)
    pulsar: Pulsar | None


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return low * (high / low) ** rng.random()


def draw_pulsar(rng: np.random.Generator, recipe: Recipe, snr: float) -> Pulsar:
    """Uniform in period and DM, with a duty cycle of 1.5 to 12%. Some are double or scattered."""
    period_s = rng.uniform(*recipe.periods_s)
    width_s = period_s * log_uniform(rng, 0.015, 0.12)
    second = Component(width_s * rng.uniform(-2, 2), width_s, rng.uniform(0.2, 1))
    return Pulsar(
        period_s,
        rng.uniform(*recipe.dms),
        snr,
        width_s,
        phase=rng.random(),
        modulation=rng.uniform(0, 0.8),
        spectral_index=rng.uniform(-3, 1),
        components=(second,) if rng.random() < 0.3 else (),
        scattering_s=width_s * rng.random() * (rng.random() < 0.3),
    )


def draw_interference(rng: np.random.Generator, spread: float = 3.0) -> Interference:
    """The typical amounts, each within a factor `spread`. One beam in 3 has a pulsed channel."""
    typical = Interference.typical(
        mains_hz=rng.choice([50.0, 60.0]), noisy_fraction=(rng.random() < 1 / 3) / SUBBANDS
    )
    amounts = ("spikes_per_s", "patches_per_s", "mains_snr", "red_knee_hz")
    return replace(
        typical,
        **{name: getattr(typical, name) * log_uniform(rng, 1 / spread, spread) for name in amounts},
    )


def load_noise(recipe: Recipe, files: Sequence[str | Path] = ()) -> list[np.ndarray]:
    """Cleaned, reduced stretches of the files, or of simulated beams: at least one a fold."""
    observations = [formats.open(path) for path in files] or list(_simulated_beams(recipe))
    for observation in observations:
        check_reach(observation.header, recipe)
    # A real file is cleaned in gigabytes of memory, so those go one at a time.
    with Workers(1 if files else min(available_cores(), 8)) as workers:
        prepared = workers.map(lambda each: _as_bytes(each, recipe), observations)
        beams = list(track(prepared, "Preparing noise", len(observations)))
    if len(beams) >= FOLDS:
        return beams
    return [part for beam in beams for part in np.array_split(beam, FOLDS)]


def _simulated_beams(recipe: Recipe) -> Iterator[Observation]:
    rng = np.random.default_rng([recipe.seed, 0])
    for _ in range(recipe.beams):
        yield simulated(recipe.header(), [], draw_interference(rng), int(rng.integers(2**62)))


def _as_bytes(observation: Observation, recipe: Recipe) -> np.ndarray:
    reach = check_reach(observation.header, recipe)
    with cleaned(sections(observation)[0]) as (data, birdies_hz):
        count = min(reduced_length(data, recipe), _MOST_SEGMENTS * recipe.nsamples)
        subbands = reduce(data, recipe, reach, 0.0, 0, count)
    rng = np.random.default_rng([recipe.seed, zlib.crc32(subbands[:, :4096].tobytes())])
    levelled = refilled(filtered(subbands, birdies_hz, recipe), rng)
    counts = np.where(_blanked(subbands.T == 0), 0, levelled.T) * _COUNTS_PER_SIGMA + ZERO
    return np.rint(counts).clip(0, 255).astype(np.uint8, order="C")


def _blanked(zeros: np.ndarray) -> np.ndarray:
    """Those of the (time, sub-band) zeros that lie in runs, which noise seldom makes."""
    runs = zeros[:-3] & zeros[1:-2] & zeros[2:-1] & zeros[3:]
    blanked = np.zeros_like(zeros)
    for offset in range(4):
        blanked[offset : offset + len(runs)] |= runs
    return blanked


def make_example(
    noise: Sequence[np.ndarray],
    recipe: Recipe,
    nsamples: int,
    snr: float | None,
    rng: np.random.Generator,
) -> Example:
    """Draw `nsamples` of noise and, unless `snr` is None, add a pulsar of that ideal S/N."""
    pieces: list[np.ndarray] = []
    while (missing := nsamples - sum(map(len, pieces))) > 0:
        beam = noise[int(rng.integers(len(noise)))]
        start = rng.integers(max(len(beam) - missing, 0) + 1)
        pieces.append(beam[start : start + missing])
    # Shuffling sub-bands keeps interference as it is, but makes new noise along every sweep.
    samples = np.concatenate(pieces).take(rng.permutation(SUBBANDS), axis=1)
    target = np.zeros((len(recipe.dm_bands), nsamples // STRIDE), np.float32)
    if snr is None:
        return Example(samples, target, None)

    pulsar = draw_pulsar(rng, recipe, snr)
    header = recipe.header(nsamples)
    seed = int(rng.integers(2**62))
    with_pulsar = injected(ArrayObservation(header, samples), [pulsar], seed).read(0, nsamples)
    # A pulse in a stretch that cleaning blanked would give the injection away.
    np.copyto(with_pulsar, ZERO, where=_blanked(samples == ZERO))

    times_s = (np.arange(target.shape[1]) + 0.5) * recipe.output_tsamp_s
    times_s -= pulsar.dm * recipe.delays_s[-1] / 2
    turns = spin_phase(times_s, pulsar.period_s, 0.0, header.duration_s) - pulsar.phase
    distances = (turns - np.rint(turns)) * pulsar.period_s / recipe.output_tsamp_s
    answering = [low <= pulsar.dm <= high for low, high in recipe.dm_bands]
    target[answering] = np.exp(-0.5 * np.minimum(np.square(distances / TARGET_SIGMA), 100))
    return Example(with_pulsar, target, pulsar)
