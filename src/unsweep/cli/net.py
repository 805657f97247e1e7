"""`unsweep net`: the neural detector."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from unsweep.cli._shared import PATH, files_argument, given
from unsweep.errors import InputError

logger = logging.getLogger(__name__)

_device_option = click.option("--device", default="cpu", show_default=True, help="cpu or cuda.")
_threads_option = click.option(
    "--threads", type=click.IntRange(1), help="Threads to use.  [default: all cores allowed]"
)


@click.group("net")
def command() -> None:
    """Find pulsars with a neural network, or train one."""


@command.command()
@files_argument
@click.option("-o", "--output", metavar="CSV", type=PATH, required=True, help="Table to write.")
@click.option("--model", type=PATH, help="From `net train`.  [default: the shipped model]")
@click.option("--dm-min", type=float, help="Lowest DM.  [default: the model's, in this band]")
@click.option("--dm-max", type=float, help="Highest DM.  [default: the model's, or more]")
@click.option("--plots/--no-plots", default=True, help="Draw each file, in a folder beside CSV.")
@_device_option
@_threads_option
def detect(
    files: tuple[Path, ...],
    output: Path,
    model: Path | None,
    plots: bool,
    device: str,
    threads: int | None,
    **dms: float | None,
) -> None:
    """Give each file a score, a period and a DM.

    FILES are SIGPROC or search-mode PSRFITS; each is one beam. A score of 0.5 and over means
    "look at this". A file that is out of the model's reach is refused, with the reason.
    """
    if output.suffix.lower() not in (".csv", ".tsv", ".parquet") or output.is_dir():
        raise InputError("the output must be a .csv, .tsv or .parquet file", output)
    from unsweep import neural
    from unsweep.reporting.neural import write_detections
    from unsweep.threads import Workers

    neural.check_dms(**dms)
    ensemble = neural.load_model(model, device)
    unique = len({file.name for file in files}) == len(files)
    refusals: list[Exception] = []

    def results(workers: Workers) -> Iterator[tuple[str, "neural.Detection | Exception"]]:
        for file in files:
            name = file.name if unique else str(file)
            try:
                found = neural.detect(file, ensemble, workers=workers, **dms)
            except (InputError, OSError) as error:
                if len(files) == 1:
                    raise
                logger.error("%s", error)
                refusals.append(error)
                yield name, error
                continue
            yield name, found
            signal = f", period {found.period_s:.7g} s, DM {found.dm:.1f}" * (found.score >= 0.5)
            click.echo(f"{name}: score {found.score:.2f}{signal} (searched {found.reach})")

    with Workers(neural.use_threads(threads)) as workers:
        write_detections(results(workers), output, plots=plots)
    click.echo(output)
    if refusals:
        raise SystemExit(1)


@command.command()
@click.argument("files", nargs=-1, type=PATH)
@click.option("-o", "--output", metavar="DIR", type=PATH, required=True, help="Folder to fill.")
@click.option("--recipe", type=PATH, help="A recipe.json, which the options below overrule.")
@click.option("--flavour", help="two-channel, one-channel or two-step.  [default: two-channel]")
@click.option("--trunk", help="physical, random or published.  [default: physical]")
@click.option("--networks", type=int, help="How many of the five folds to train.  [default: 5]")
@click.option("--examples", type=int, help="Training examples in an epoch.  [default: 45]")
@click.option("--seed", type=int, help="[default: 0]")
@_device_option
@_threads_option
def train(
    files: tuple[Path, ...],
    output: Path,
    recipe: Path | None,
    device: str,
    threads: int | None,
    **changes: Any,
) -> None:
    """Train an ensemble on simulated pulsars.

    They are injected into FILES, which should hold no pulsar, or without FILES into simulated
    beams. The same command again resumes an interrupted run.
    """
    from unsweep import neural
    from unsweep.reporting.neural import plot_curves

    base = neural.Recipe.from_json(recipe.read_bytes(), recipe) if recipe else neural.Recipe()
    neural.use_threads(threads)
    neural.train(output, files, replace(base, **given(changes)), device=device)
    plot_curves(output / "curves.csv", output / "curves.png")
    click.echo(output / "model.safetensors")
