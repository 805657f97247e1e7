"""A simulated 350 MHz drift scan, searched for pulse groups and labelled by what was injected."""

from dataclasses import replace
from itertools import count, cycle
from typing import NamedTuple

import numpy as np
import pandas as pd

import unsweep
from unsweep.dedispersion import Plan, plan_at
from unsweep.features import find_pulse_groups
from unsweep.formats.events import EventBeam
from unsweep.pipeline.listed_events import describe_dm_ranges
from unsweep.searches import Boxcars
from unsweep.simulation import (
    Burst,
    Interference,
    Periodic,
    Pulsar,
    Rrat,
    SimulatedObservation,
    Source,
    make_header,
    simulated,
)

CLASSES = ("non-pulsar", "pulsar", "very-bright", "rrat-or-frb")
HEADER = make_header(325, 375, nchans=64, tsamp_s=2e-3, nsamples=2**13)
# At this threshold, noise gives our short series about as many events as 5 gives the survey's.
THRESHOLD = 3.7
BIN_SIZE = 3  # trials, which are some ten times further apart than the survey's
DETECTED_SNR = 6.0
VERY_BRIGHT_SNR = 40.0
BESIDE_SOURCES = 0.02  # the share of all groups that are a source's wings, or share its beam
# The two settings that fix the difficulty.
INTERFERENCE = 0.5
FAINTEST_SNR = 5.5


class Design(NamedTuple):
    """How many of everything. The benchmark's counts are the paper's."""

    groups: int = 10_000
    pulsars: int = 48
    pulsar_groups: int = 317
    rrats: int = 9
    rrat_groups: int = 10
    full_groups: int = 15_000
    additional: int = 30
    new: int = 40


def dm_plan() -> Plan:
    """Steps that widen with the smearing in a channel, to DM 200."""
    steps = ((0, 40, 0.2, 1), (40, 100, 0.3, 2), (100, 200, 0.5, 4))
    parts = [plan_at(HEADER, np.arange(low, high, step), n) for low, high, step, n in steps]
    return Plan(*(np.concatenate([vars(p)[name] for p in parts]) for name in vars(parts[0])))


PLAN = dm_plan()


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def draw_source(rng: np.random.Generator, sporadic: bool) -> Source:
    """A source at the beam's centre. Its `snr` is that of a typical pulse, or an RRAT's best."""
    dm = float(np.clip(rng.lognormal(np.log(35), 0.7), 3, 170))
    period_s = float(np.clip(rng.lognormal(np.log(1.8 if sporadic else 0.7), 0.6), 0.15, 5))
    shared = {
        "dm": dm,
        "snr": min(FAINTEST_SNR * (1 - rng.random()) ** (-2 / 3), 300),  # Euclidean counts
        "width_s": period_s * log_uniform(rng, *((0.002, 0.015) if sporadic else (0.008, 0.04))),
        "scattering_s": 3e-3 * (dm / 100) ** 3 * log_uniform(rng, 0.3, 3),
        "spectral_index": rng.normal(0, 1.5),
    }
    if not sporadic:
        return Pulsar(
            period_s,
            **shared | {"snr": shared["snr"] / 2},
            nulling=rng.uniform(0, 0.6) * (rng.random() < 0.3),
            modulation=rng.uniform(0.3, 1.2),
            jitter_s=shared["width_s"] / 4,
        )
    if rng.random() < 0.2:
        return Burst(0, **shared | {"dm": rng.uniform(100, 170)})
    return Rrat(period_s, **shared, pulses=int(rng.integers(1, 4)))


def as_seen(source: Source, rng: np.random.Generator) -> Source:
    """The source in one pointing: off the beam's centre, and scintillating."""
    snr = source.snr * 0.5 ** rng.uniform(0, 1.2) ** 2 * rng.lognormal(0, 0.3)
    if isinstance(source, Burst):
        return replace(source, snr=snr, time_s=rng.uniform(1, HEADER.duration_s - 3))
    if isinstance(source, Pulsar):
        snr *= (HEADER.duration_s / source.period_s * (1 - source.nulling)) ** 0.5
    return replace(source, snr=snr, phase=rng.random())


def draw_interference(rng: np.random.Generator) -> Interference:
    """Every kind that the simulator has, from nearly none in one beam to much in another."""
    level = INTERFERENCE * rng.lognormal(0, 1)
    radars = []
    for _ in range(rng.poisson(min(level, 3))):
        period_s, width_mhz = log_uniform(rng, 0.1, 5), log_uniform(rng, 2, 50)
        low_mhz = rng.uniform(325, 375 - width_mhz)
        snr = log_uniform(rng, 4, 40) * (HEADER.duration_s / period_s) ** 0.5
        duty = log_uniform(rng, 0.002, 0.03) / period_s
        radars.append(Periodic(period_s, snr, duty, (low_mhz, low_mhz + width_mhz)))
    return Interference(
        noisy_fraction=rng.uniform(0, 0.06),
        spikes_per_s=0.25 * level,
        spike_snr=(8, 300),
        spike_width_s=(0.002, 0.05),
        patches_per_s=0.5 * level,
        patch_height=(0.5, 8),
        patch_duration_s=(0.004, 1.0),
        patch_band_fraction=(0.02, 0.4),
        mains_snr=log_uniform(rng, 5, 150),
        mains_hz=60,
        mains_harmonics=3,
        red_knee_hz=log_uniform(rng, 0.3, 3),
        periodic=tuple(radars),
    )


def search(observation: SimulatedObservation) -> EventBeam:
    """Clean, dedisperse, and list every trial's boxcar events."""
    boxcars = Boxcars(HEADER.nsamples, threshold=THRESHOLD)
    with unsweep.clean(observation, threads=1)[0] as data:
        trials = (trial for batch in data.batches(PLAN) for trial in batch)
        found = [boxcars(t.series(), t.tsamp_s, t.dm, t.ncomplete) for t in trials]
    events = np.frombuffer(b"".join(found), found[0].dtype)
    grid = PLAN.dms.astype(np.float32)
    return EventBeam(name="", paths=(), header=HEADER, events=events, dm_grid=grid)


def best_detection(observation: SimulatedObservation, events: np.ndarray) -> np.void | None:
    """The brightest event that has an injected pulse's DM and time, and owes it half its S/N."""
    for source, train in zip(observation.sources, observation.trains, strict=True):
        width_s = HEADER.observed_width_s(source.dm, source.width_s) + source.scattering_s
        smears_s = np.abs(events["dm"] - source.dm) * HEADER.sweep_s_per_dm
        near = events[(smears_s < 2 * width_s) & (events["snr"] >= DETECTED_SNR)]
        on_time = np.abs(near["time_s"][:, None] - train.times_s) < 2 * width_s
        near = near[(on_time & (train.snrs > near["snr"][:, None] / 2)).any(axis=1)]
        if len(near):
            return near[near["snr"].argmax()]
    return None


def observe(rng: np.random.Generator, source: Source | None = None) -> pd.DataFrame:
    """A row for each of one beam's groups. The source is the one that holds its best detection.

    A beam whose source is in no group gives no rows.
    """
    sources = [as_seen(source, rng)] if source else []
    interference, nothing = draw_interference(rng), pd.DataFrame({"label": []})
    try:
        observation = simulated(HEADER, sources, interference, int(rng.integers(2**62)))
    except unsweep.InputError as error:
        if "no pulse" not in str(error):  # A pulsar may null throughout.
            raise
        return nothing
    beam = search(observation)
    band = HEADER.centre_mhz, HEADER.bandwidth_mhz
    groups = find_pulse_groups(beam.events, beam.dm_grid, *band, bin_size=BIN_SIZE, fit="paper")
    ranges = groups.curves.dms[groups.trials - [0, 1]]
    labels = np.full(len(groups), CLASSES[0], object)
    if (best := best_detection(observation, beam.events)) is not None:
        kind = 1 + int(best["snr"] >= VERY_BRIGHT_SNR) if isinstance(source, Pulsar) else 3
        labels[(ranges[:, 0] <= best["dm"]) & (best["dm"] <= ranges[:, 1])] = CLASSES[kind]
    if not len(groups) or (source and (labels == CLASSES[0]).all()):
        return nothing
    dm_time = pd.DataFrame(describe_dm_ranges(beam, ranges))
    return pd.concat([pd.DataFrame(groups.features), dm_time], axis=1).assign(label=labels)


def survey(seed: int, design: Design) -> pd.DataFrame:
    """Every group of a survey, with its `beam`, `source`, `role` and `label`.

    The role is "known" for the benchmark's positives, "additional" for further detections of
    the same pulsars, "new" for sources that it lacks, and blank for everything else. A row that
    is no source has its beam's source, or the beam's own name, so that folds keep beams whole.
    """
    rng, numbers = np.random.default_rng(seed), count()
    beams: list[pd.DataFrame] = []

    def detected(source: Source, name: str, role: str) -> bool:
        rows = observe(rng, source)
        is_source = rows["label"] != CLASSES[0]
        if is_source.any():
            beams.append(
                rows.assign(
                    beam=next(numbers), source=name, role=is_source.map({True: role, False: ""})
                )
            )
        return bool(is_source.any())

    def discover(prefix: str, wanted: int, sporadic: bool, role: str) -> dict[str, Source]:
        found: dict[str, Source] = {}
        while len(found) < wanted:
            name, source = f"{prefix}-{len(found)}", draw_source(rng, sporadic)
            if detected(source, name, role):
                found[name] = source
        return found

    def revisit(sources: dict[str, Source], wanted: int, role: str) -> None:
        turns = cycle([item for item in sources.items() if not isinstance(item[1], Burst)])
        while wanted:
            name, source = next(turns)
            wanted -= detected(source, name, role)

    pulsars = discover("pulsar", design.pulsars, False, "known")
    revisit(pulsars, design.pulsar_groups - design.pulsars, "known")
    rrats = discover("rrat", design.rrats, True, "known")
    revisit(rrats, design.rrat_groups - design.rrats, "known")
    revisit(pulsars, design.additional, "additional")
    discover("new-pulsar", design.new // 2, False, "new")
    discover("new-rrat", design.new - design.new // 2, True, "new")

    rows = pd.concat(beams, ignore_index=True)
    # Under 1% of the real survey's beams held a source, so most of their other groups must go.
    beside = rows[rows["role"] == ""].sample(frac=1, random_state=rng)
    parts = [rows[rows["role"] != ""], beside[: round(BESIDE_SOURCES * design.full_groups)]]
    missing = design.full_groups - sum(map(len, parts))
    while missing > 0:
        number = next(numbers)
        parts.append(observe(rng)[:missing].assign(beam=number, source=f"beam-{number}", role=""))
        missing -= len(parts[-1])
    rows = pd.concat([part for part in parts if len(part)], ignore_index=True)
    negatives = design.groups - design.pulsar_groups - design.rrat_groups
    drawn = rows[rows["role"] == ""].sample(negatives, random_state=rng).index
    return rows.assign(in_benchmark=(rows["role"] == "known") | rows.index.isin(drawn))
