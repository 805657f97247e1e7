"""The experiments of Künkel, Thomas and Verbiest (2021), on simulated beams.

    python reproduce/neural_detector.py train FOLDER --device cuda --jobs 9
    python reproduce/neural_detector.py compare FOLDER --device cuda --jobs 15

`train` makes the shipped ensemble in FOLDER/two-channel, and one network of each other variant.
`compare` prints the tables, and writes them with their figure to FOLDER.
"""

import logging
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path

import click
import numpy as np
import pandas as pd
import torch
from matplotlib.figure import Figure
from sklearn.metrics import average_precision_score, matthews_corrcoef, precision_recall_curve

from unsweep import neural
from unsweep.neural import subbands, training
from unsweep.neural.examples import load_noise
from unsweep.neural.filtering import filtered
from unsweep.neural.heads import folding_periodogram
from unsweep.neural.network import HEADS
from unsweep.neural.recipe import STRIDE
from unsweep.neural.survey import simulated_survey

VARIANTS = {
    "two-channel": {},
    "one-channel": {"flavour": "one-channel", "networks": 1},
    "two-step": {"flavour": "two-step", "networks": 1},
    "random-start": {"trunk": "random", "networks": 1},
    "published-trunk": {"trunk": "published", "networks": 1},
}
BASELINES = ("true DM", "true DM, zero-DM filter", "true DM, cleaned")

folder_argument = click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
device_option = click.option("--device", default="cpu", show_default=True)
jobs_option = click.option("--jobs", default=1, show_default=True, help="Processes to run.")


def pool(jobs):
    threads = -(-neural.use_threads() // jobs)
    return ProcessPoolExecutor(jobs, get_context("spawn"), neural.use_threads, (threads,))


@click.group(help=__doc__)
def main():
    pass


def train_one(folder, recipe, fold, noise, device):
    logging.basicConfig(level=logging.INFO, format=f"{folder.name}: %(message)s", force=True)
    training.train_network(folder, recipe, fold, noise, device)


@main.command()
@folder_argument
@device_option
@jobs_option
@click.option("--recipe", "path", type=Path, help="A recipe.json.  [default: the default recipe]")
def train(folder, device, jobs, path):
    """Train every variant on the same noise. Run it again to resume."""
    base = neural.Recipe.from_json(path.read_bytes(), path) if path else neural.Recipe()
    recipes = {folder / name: replace(base, **changes) for name, changes in VARIANTS.items()}
    noise = load_noise(base)
    with pool(jobs) as workers:
        running = []
        for place, recipe in recipes.items():
            training.claim_folder(place, recipe)
            for fold in range(recipe.networks):
                running.append(workers.submit(train_one, place, recipe, fold, noise, device))
        for job in running:
            job.result()
    for place, recipe in recipes.items():
        training.finish(place, recipe, noise)


@cache
def networks(folder, device):
    """Every trained network by variant, and one that has its physical start and no training."""
    found = {name: neural.load_model(folder / name, device).networks for name in VARIANTS}
    torch.manual_seed(0)
    untrained = type(found["two-channel"][0])(neural.Recipe())
    return {**found, "untrained": (untrained.to(device),)}


def ffa_snr(series, pulsar, recipe):
    """The S/N at the true period, less any rise of the periodogram's threshold."""
    folded = folding_periodogram(series, recipe)
    drifts = (
        np.abs(1 / folded.periods_s - 1 / pulsar.period_s) * len(series) * recipe.output_tsamp_s
    )
    return float(folded.snr[drifts < 0.25].max())


def dedispersed(channels, dm, recipe):
    shifts = np.rint(dm * recipe.delays_s / recipe.tsamp_s).astype(int)
    series = sum(np.roll(row, -shift) for row, shift in zip(channels, shifts, strict=True))
    return series.reshape(-1, STRIDE).sum(axis=1)


@torch.inference_mode()
def measure(folder, device, seed, index):
    """One row for each network's, and each baseline's, view of one beam."""
    beam, recipe = simulated_survey(seed)[index], neural.Recipe()
    pulsar = beam.sources[0] if beam.sources else None
    with subbands.cleaned(beam) as (data, birdies_hz):
        reach = neural.check_reach(beam.header, recipe)
        clean = subbands.reduce(data, recipe, reach, 0.0, 0, recipe.nsamples)
    clean = filtered(clean, birdies_hz, recipe)
    facts = {"beam": index, "ideal_snr": pulsar.snr if pulsar else 0.0}
    facts["undispersed_pulses"] = bool(beam.interference.periodic)

    rows = []
    for name, members in networks(folder, device).items():
        for number, network in enumerate(members, 1):
            output = network(torch.from_numpy(clean)[None].to(device))
            row = {**facts, "variant": name, "network": number, "combined": float(output.logit)}
            row |= dict(zip(HEADS, output.head_logits[0].tolist(), strict=True))
            if pulsar:
                outputs = output.series[0].cpu().numpy()
                row["ffa_snr"] = max(ffa_snr(series, pulsar, recipe) for series in outputs)
            rows.append(row)
    if pulsar:
        raw = beam.read(0, recipe.nsamples).T.astype(np.float32)
        raw = (raw - raw.mean(axis=1, keepdims=True)) / raw.std(axis=1, keepdims=True)
        for name, channels in zip(BASELINES, (raw, raw - raw.mean(axis=0), clean), strict=True):
            snr = ffa_snr(dedispersed(channels, pulsar.dm, recipe), pulsar, recipe)
            rows.append({**facts, "variant": name, "network": 1, "ffa_snr": snr})
    return rows


def classification(table):
    """The networks alone, at even odds: no prior, and no fold to check them."""
    rows = []
    for name, group in table.dropna(subset="combined").groupby("variant", sort=False):
        for head in ("combined", *HEADS):
            each = [(g.ideal_snr > 0, g[head]) for _, g in group.groupby("network")]
            mccs = [matthews_corrcoef(truth, logits > 0) for truth, logits in each]
            precisions = [average_precision_score(*pair) for pair in each]
            rows.append((name, head, np.mean(mccs), min(mccs), max(mccs), np.mean(precisions)))
    columns = ["variant", "head", "MCC", "lowest", "highest", "average precision"]
    return pd.DataFrame(rows, columns=columns)


def read_curves(folder):
    return {name: pd.read_csv(folder / name / training.CURVES_NAME) for name in VARIANTS}


def convergence(curves):
    rows = []
    for name, table in curves.items():
        ends = table.groupby("network").tail(1)
        means = ends[["epoch", "snr", "mcc", "mcc_snr_9_25", "wall_s"]].mean()
        rows.append({"variant": name, **means})
    return pd.DataFrame(rows)


def draw(table, curves, path):
    figure = Figure(figsize=(11, 8), layout="constrained")
    learning, heads, against, kept = figure.subplots(2, 2).flat
    for name, rows in curves.items():
        first = rows[rows.network == 1]
        learning.semilogy(first.epoch, first.noise_level, label=name)
    learning.set(xlabel="Epoch", ylabel="Noise level")

    shipped = table[table.variant == "two-channel"].groupby("beam").mean(numeric_only=True)
    for head in ("combined", *HEADS):
        precision, recall, _ = precision_recall_curve(shipped.ideal_snr > 0, shipped[head])
        heads.step(recall, precision, where="post", label=head)
    heads.set(xlabel="Recall", ylabel="Precision", title="The ensemble, by head")

    snrs = table.pivot_table("ffa_snr", "ideal_snr", "variant", sort=False)
    for name in BASELINES:
        against.plot(snrs[name], snrs["two-channel"], ".", label=name)
    against.axline((10, 10), slope=1, color="grey")
    against.set(xlabel="FFA S/N after dedispersion", ylabel="FFA S/N of the network's output")
    for name in VARIANTS:
        kept.plot(snrs.index, snrs[name] / snrs.index, ".", label=name)
    kept.set(xlabel="Ideal S/N", ylabel="Share kept in the network's output")
    for axes in figure.axes:
        axes.legend()
    figure.savefig(path)


@main.command()
@folder_argument
@device_option
@jobs_option
@click.option("--seed", default=2022, show_default=True, help="Of the 105 test beams.")
def compare(folder, device, jobs, seed):
    """Compare the variants, their heads and plain dedispersion on 105 unseen beams."""
    with pool(jobs) as workers:
        parts = workers.map(partial(measure, folder, device, seed), range(105))
        table = pd.DataFrame([row for part in parts for row in part])
    table.to_csv(folder / "beams.csv", index=False)
    curves = read_curves(folder)
    shares = (table.ffa_snr / table.ideal_snr).groupby(table.variant, sort=False).describe()
    tables = {
        "At the end of training": convergence(curves),
        "All beams": classification(table),
        "Beams without undispersed pulses": classification(table[~table.undispersed_pulses]),
        "FFA S/N over ideal S/N": shares[["50%", "min", "max"]].reset_index(),
    }
    text = "\n\n".join(
        f"{title}\n{rows.to_string(index=False, float_format='%.2f')}"
        for title, rows in tables.items()
    )
    (folder / "tables.txt").write_text(text + "\n")
    click.echo(text)
    draw(table, curves, folder / "comparison.png")


if __name__ == "__main__":
    main()
