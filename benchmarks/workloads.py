"""The simulated beams that the benchmarks search.

Each function returns a lazy observation whose `sources` are the truth. To write them:

    python benchmarks/workloads.py FOLDER l-band low-band long
    python benchmarks/workloads.py FOLDER faint faint-empty --seeds 10
"""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path

import click
import numpy as np

from unsweep.simulation import (
    Burst,
    Interference,
    Pulsar,
    SimulatedObservation,
    make_header,
    save,
    simulated,
)

DM_MAX = defaultdict(lambda: 1000, {"low-band": 500, "faint": 300, "faint-empty": 300})

_PULSARS = (
    Pulsar(0.714519, dm=26.8, snr=25, width_s=0.010, phase=0.31),
    Pulsar(0.0033712, dm=71.3, snr=20, width_s=0.0003, phase=0.77),
    Pulsar(0.0051873, dm=143, snr=22, width_s=0.0004, phase=0.12, accel_m_s2=250),
    Pulsar(0.18773, dm=412, snr=11, width_s=0.006, phase=0.58),
    Pulsar(3.4179, dm=188, snr=12, width_s=0.015, phase=0.43),
)
_BURSTS = (
    Burst(12.3, dm=557, snr=14, width_s=0.002),
    Burst(31.7, dm=88, snr=10, width_s=0.0005),
    Burst(50.1, dm=910, snr=12, width_s=0.012),
)


def _stretched(duration_s: float) -> list[Pulsar | Burst]:
    """The sources spread over another length, with the same drift in Fourier bins."""
    ratio = duration_s / (2**20 * 64e-6)
    pulsars = [replace(pulsar, accel_m_s2=pulsar.accel_m_s2 / ratio**2) for pulsar in _PULSARS]
    return pulsars + [replace(burst, time_s=burst.time_s * ratio) for burst in _BURSTS]


def l_band(seed: int = 0) -> SimulatedObservation:
    """67 s and 1 GiB, with five pulsars and three bursts."""
    header = make_header(1182, 1582, 1024, 64e-6, 2**20, 8, name="l-band.fil")
    return simulated(header, _PULSARS + _BURSTS, Interference.typical(), seed)


def low_band(seed: int = 0) -> SimulatedObservation:
    """86 s and 2 GiB at 350 MHz, with the sources of `l_band` at half their DMs."""
    header = make_header(325, 375, 2048, 81.92e-6, 2**20, 8, name="low-band.fil")
    sources = [replace(source, dm=source.dm / 2) for source in _PULSARS + _BURSTS]
    return simulated(header, sources, Interference.typical(), seed)


def long(seed: int = 0) -> SimulatedObservation:
    """537 s and 2 GiB at 2 bits, with the sources of `l_band`."""
    header = make_header(1182, 1582, 1024, 64e-6, 2**23, 2, name="long.fil")
    return simulated(header, _stretched(header.duration_s), Interference.typical(), seed)


def odd_shape(
    name: str, nchans: int, tsamp_s: float, nsamples: int, nbits: int, seed: int = 0
) -> SimulatedObservation:
    """The band and the sources of `l_band`, in another shape."""
    header = make_header(1182, 1582, nchans, tsamp_s, nsamples, nbits, name=f"{name}.fil")
    return simulated(header, _stretched(header.duration_s), Interference.typical(), seed)


def hostile(seed: int = 0) -> SimulatedObservation:
    """`l_band` with ten times the noisy channels, spikes, patches and hum."""
    usual = Interference.typical()
    names = "noisy_fraction", "spikes_per_s", "patches_per_s", "mains_snr"
    heavy = replace(usual, **{name: 10 * getattr(usual, name) for name in names})
    header = make_header(1182, 1582, 1024, 64e-6, 2**20, 8, name="hostile.fil")
    return simulated(header, _PULSARS + _BURSTS, heavy, seed)


def faint(seed: int = 0, empty: bool = False) -> SimulatedObservation:
    """Six pulsars and four bursts near the limit of detection; `empty` is the same beam without."""
    name = f"faint-empty-{seed}.fil" if empty else f"faint-{seed}.fil"
    header = make_header(1182, 1582, 256, 256e-6, 2**18, 8, name=name)
    rng = np.random.default_rng(seed)

    def log_uniform(low: float, high: float) -> float:
        return low * (high / low) ** rng.random()

    sources: list[Pulsar | Burst] = []
    for _ in range(6):
        period_s = log_uniform(0.005, 4)
        width_s = period_s * log_uniform(0.01, 0.1)
        dm, snr = rng.uniform(20, 280), rng.uniform(6.5, 12)
        sources.append(Pulsar(period_s, dm, snr, width_s, phase=rng.random()))
    for _ in range(4):
        time_s = rng.uniform(1, header.duration_s - 1)
        dm, snr = rng.uniform(40, 280), rng.uniform(6.5, 10)
        sources.append(Burst(time_s, dm, snr, log_uniform(0.0005, 0.016)))
    return simulated(header, [] if empty else sources, Interference.typical(), seed)


WORKLOADS = {
    "l-band": l_band,
    "low-band": low_band,
    "long": long,
    "one-bit": partial(odd_shape, "one-bit", 96, 250e-6, 1_000_003, 1),
    "16k-channels": partial(odd_shape, "16k-channels", 16384, 1e-3, 60_013, 8),
    "floats": partial(odd_shape, "floats", 333, 128e-6, 500_009, 32),
    "hostile": hostile,
    "usual": partial(odd_shape, "usual", 256, 256e-6, 2**18, 8),
    "ten-times": partial(odd_shape, "ten-times", 256, 256e-6, 10 * 2**18, 8),
    "faint": faint,
    "faint-empty": lambda seed=0: faint(seed, empty=True),
}


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.argument("names", nargs=-1, required=True, type=click.Choice(list(WORKLOADS)))
@click.option("--seeds", default=10, show_default=True, help="How many of each faint beam.")
@click.option("--first-seed", default=0, show_default=True)
def main(folder: Path, names: tuple[str, ...], seeds: int, first_seed: int) -> None:
    """Write benchmark beams, each with its truth, to FOLDER."""
    for name in names:
        for seed in range(first_seed, first_seed + (seeds if name.startswith("faint") else 1)):
            beam = WORKLOADS[name](seed)
            save(folder / beam.header.name, beam)
            click.echo(folder / beam.header.name)


if __name__ == "__main__":
    main()
