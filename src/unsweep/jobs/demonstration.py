"""A first run that needs no data."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from unsweep.formats.runs import Run
from unsweep.jobs.searching import search
from unsweep.simulation import Burst, Interference, Pulsar, Rrat, Source, make_header, simulate
from unsweep.simulation.recovery import rank_of

_SOURCES = (
    Pulsar(0.714519, dm=26.8, snr=30, width_s=0.012),
    Pulsar(0.0057575, dm=71.3, snr=16, width_s=0.0006),
    Rrat(1.3321, dm=190, snr=12, width_s=0.004, pulses=5),
    Burst(12.3, dm=402, snr=18, width_s=0.003),
)


@dataclass(frozen=True)
class Demo:
    run: Run
    ranks: dict[Source, int | None]  # where each source that was put in came out, if it did


def demo(output: str | PathLike[str] = "unsweep-demo") -> Demo:
    """Simulate 30 s with two pulsars, an RRAT, a burst and interference in `output`; search it."""
    path = Path(output, "demo.fil")
    header = make_header(1182, 1582, 256, 256e-6, 120_000, 8)
    simulate(path, _SOURCES, header=header, interference=Interference.typical(), seed=1)
    run = search(path, output, dm_max=500)
    candidates = run.beams[0].candidates
    return Demo(run, {source: rank_of(source, candidates, header) for source in _SOURCES})
