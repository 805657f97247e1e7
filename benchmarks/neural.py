"""The neural detector beside the classical search, on the same simulated beams.

python benchmarks/neural.py survey [--band l-band] [--seed N]
python benchmarks/neural.py speed [--device cuda]
    python benchmarks/neural.py learning FOLDER
"""

import logging
import time
from dataclasses import replace
from pathlib import Path

import click
import numpy as np

from unsweep import neural
from unsweep.neural import training
from unsweep.neural.examples import load_noise
from unsweep.neural.survey import is_harmonic, simulated_survey
from unsweep.observation import ArrayObservation
from unsweep.simulation import make_header

BANDS = {
    "published": neural.Recipe().header(),
    "l-band": make_header(1182, 1582, 256, 256e-6, 2**18),
    "800-mhz": make_header(720, 920, 512, 327.68e-6, 2**18, nbits=2),
}

model_option = click.option("--model", "path", help="[default: the shipped one]")
device_option = click.option("--device", default="cpu", show_default=True)


def in_memory(beam):
    return ArrayObservation(beam.header, beam.read(0, beam.header.nsamples))


def classical(beam):
    """The best periodic candidate in the network's range of DM and period."""
    from unsweep.pipeline.beam import search_beam
    from unsweep.settings import Settings

    shortest_s, longest_s = neural.Recipe().searched_periods_s
    settings = Settings(
        searches=("fft", "ffa"), dm_min=80, dm_max=700, period_min=shortest_s, period_max=longest_s
    )
    found = search_beam(beam, settings).candidates
    return (found[0].score, found[0].period_s) if found else (0.0, np.nan)


@click.group(help=__doc__)
def main():
    pass


@main.command()
@model_option
@device_option
@click.option("--band", type=click.Choice(list(BANDS)), default="published", show_default=True)
@click.option("--seed", default=2022, show_default=True)
@click.option("--pulsars", default=24, show_default=True)
@click.option("--empty", default=81, show_default=True)
@click.option(
    "--snrs",
    nargs=2,
    type=float,
    default=(9.0, 25.0),
    show_default=True,
    help="Lowest and highest.",
)
@click.option("--spread", default=1.0, show_default=True, help="Of the interference, as a factor.")
@click.option("--only", type=click.Choice(["network", "classical"]))
def survey(path, device, band, seed, pulsars, empty, snrs, spread, only):
    """Completeness, false alarms and CPU time. A find needs a score of 0.5 and the period."""
    model = neural.load_model(path, device)

    def network(beam):
        found = neural.detect(beam, model)
        return found.score, found.period_s

    methods = [each for each in (network, classical) if only in (None, each.__name__)]
    beams = simulated_survey(seed, pulsars, empty, snrs, BANDS[band], spread)
    for method in methods:
        method(beams[0])  # Compiles kernels.
    results = {method.__name__: [] for method in methods}
    for beam in beams:
        data, pulsar = in_memory(beam), beam.sources[0] if beam.sources else None
        for method in methods:
            started_s = time.process_time()
            score, period_s = method(data)
            cpu_s = time.process_time() - started_s
            found = score >= 0.5 and pulsar is not None and is_harmonic(period_s, pulsar.period_s)
            false_alarm = score >= 0.5 and not found
            results[method.__name__].append((found, false_alarm, cpu_s))
            if false_alarm or (pulsar and not found):
                truth = f"{pulsar.period_s:.4f} s, S/N {pulsar.snr:.1f}" if pulsar else "nothing"
                click.echo(
                    f"{method.__name__} on {beam.header.name} ({truth}): "
                    f"score {score:.2f} at {period_s:.4f} s",
                    err=True,
                )
    for name, rows in results.items():
        found, false_alarms, cpu_s = np.sum(rows, axis=0)
        click.echo(
            f"{name}: {found:.0f} of {pulsars} found, {false_alarms:.0f} false alarms in "
            f"{len(beams)} beams, {cpu_s / len(beams):.2f} s of CPU a beam"
        )


@main.command()
@model_option
@device_option
@click.option("--threads", type=int, help="[default: all cores allowed]")
def speed(path, device, threads):
    """Wall and CPU time for one beam of 400,000 samples: the median of five runs after a first."""
    import torch  # after unsweep.neural, which sets how its threads wait

    model = neural.load_model(path, device)
    single = replace(model, networks=model.networks[:1])
    pulsar, empty = map(in_memory, simulated_survey(1, pulsars=1, empty=1, snrs=(15, 15)))
    subbands = torch.randn(1, 14, model.recipe.nsamples)
    jobs = {
        "one network": lambda: float(single.networks[0](subbands.to(model.device)).logit),
        "one network without the FFA": lambda: float(
            single.networks[0](subbands.to(model.device), 2).logit
        ),
        "cleaning, one network and a fold": lambda: neural.detect(pulsar, single),
        "ensemble, empty beam": lambda: neural.detect(empty, model),
        "ensemble, pulsar": lambda: neural.detect(pulsar, model),
    }
    click.echo(f"{device}, {neural.use_threads(threads)} threads")
    for name, job in jobs.items():
        clocks_s = []
        for _ in range(6):
            job()
            clocks_s.append((time.perf_counter(), time.process_time()))
        wall_s, cpu_s = np.median(np.diff(clocks_s, axis=0), axis=0)
        click.echo(f"{name}: {wall_s:.2f} s, with {cpu_s:.2f} s of CPU")


@main.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--trunk", default="physical", show_default=True)
def learning(folder, trunk):
    """CPU time to train one network from nothing in short epochs, and the MCC that it reaches."""
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    started_s = time.process_time()
    recipe = neural.Recipe(trunk=trunk, networks=1, beams=40, examples=8, batch=4)
    noise = load_noise(recipe)
    noise_s = time.process_time() - started_s
    training.claim_folder(folder, recipe)
    trainer = training.train_network(folder, recipe, 0, noise, "cpu")
    training.finish(folder, recipe, noise)
    click.echo(
        f"{noise_s:.0f} s of CPU for noise and {trainer.curves[-1]['cpu_s']:.0f} s for "
        f"{len(trainer.curves)} epochs; MCC {trainer.benchmark(200):.3f} on 200 validation "
        "examples with pulsars of S/N 9-25"
    )


if __name__ == "__main__":
    main()
