"""Time every command but `search`, and its Python call, on a tiny and a large simulated input.

    python benchmarks/commands.py [COMMAND...]

A command is a whole process on one thread, start-up included. A call is made in a process that
has already made it once on the tiny input. The `net` rows need the neural extra.
"""

import logging
import multiprocessing
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import click
from timing import ONE_THREAD, UNSWEEP, run

import unsweep

SIZES = ("tiny", "large")
# What each input is, when tiny and when large.
INPUTS = {
    "beam.fil": ("4 s, 64 channels, 1 MiB", "34 s, 1024 channels, 512 MiB"),
    "small.fil": ("4 s, 64 channels, 20 injections", "17 s, 256 channels, 50 injections"),
    "published.fil": ("10 s, 14 channels", "256 s, 14 channels"),
    "recipe.json": ("10 s examples, 3 epochs of 4", "64 s examples, 3 epochs of 4"),
    "trials": ("5,766 files, 5,000 events", "5,766 files, 400,000 events"),
    "beams": ("2 beams of 5,000 events", "40 beams of 5,000 events"),
    "ranked": ("2 beams", "40 beams"),
    "searched": ("1 beam", "8 beams"),
    "profiles.csv": ("200 profiles", "20,000 profiles"),
    "labelled.csv": ("300 rows", "20,000 rows"),
    "rows.parquet": ("300 rows", "1,500,000 rows"),
    "shifted.parquet": ("300 shifted rows", "1,500,000 shifted rows"),
}
BAND = {"centre_mhz": 350, "bandwidth_mhz": 50}
BAND_WORDS = "--centre-mhz 350 --bandwidth-mhz 50"
BEAM_WORDS = {
    "tiny": "--nchans 64 --tsamp-us 256 --duration-s 4.194304",
    "large": "--nchans 1024 --tsamp-us 64 --duration-s 33.554432",
}


class Job(NamedTuple):
    words: str  # run in the inputs' folder; results go to `out`
    given: str  # a key of INPUTS
    call: Callable[[], object]


def part(name: str):
    return import_module(f"unsweep.{name}")


def beam_header(size: str):
    shape = (64, 256e-6, 2**14) if size == "tiny" else (1024, 64e-6, 2**19)
    return part("simulation").make_header(1182, 1582, *shape)


def feature_rows(kind: str, name: str) -> list:
    tables = part("features.tables")
    paths, failures = [Path(name)], tables.Failures()
    if kind == "dpg":
        return list(tables.dpg_rows(tables.event_beams(paths, failures), **BAND))
    return list(getattr(tables, f"{kind}_rows")(paths, failures))


def check_drift(name: str) -> object:
    model, table = unsweep.load_model("model"), part("formats.tables").read_table(name)
    return part("learn.adaptation").adapt(model, part("learn.classify").read_features(model, table))


def export_labels() -> None:
    with part("review").Review("ranked") as review:
        review.export("out/labels.csv")


def train_network() -> None:
    recipe = part("neural").Recipe.from_json(Path("recipe.json").read_text(), "recipe.json")
    part("neural").train("out/net", recipe=recipe)


def jobs(size: str) -> dict[str, Job]:
    one = {"threads": 1}
    injections = 20 if size == "tiny" else 50
    return {
        "info": Job("beam.fil", "beam.fil", lambda: unsweep.open("beam.fil").header),
        "simulate": Job(
            f"-o out/new.fil {BEAM_WORDS[size]}",
            "beam.fil",
            lambda: unsweep.simulate("out/new.fil", header=beam_header(size)),
        ),
        "dedisperse": Job(
            "beam.fil -o out --dm 30 --dm 60 --threads 1",
            "beam.fil",
            lambda: unsweep.dedisperse("beam.fil", "out", [30, 60], **one),
        ),
        "fold": Job(
            "beam.fil --period 0.1 --dm 60 --refine -o out --threads 1",
            "beam.fil",
            lambda: unsweep.fold("beam.fil", 0.1, 60, output="out", refine=True, **one),
        ),
        "plot": Job(
            "searched -o out/1.png",
            "searched",
            lambda: unsweep.plot_candidate(unsweep.open_run("searched").candidate(1), "out/1.png"),
        ),
        "rank": Job(
            f"beams -o out {BAND_WORDS}", "beams", lambda: unsweep.rank("beams", "out", **BAND)
        ),
        "rank (one beam)": Job(
            f"trials -o out {BAND_WORDS}", "trials", lambda: unsweep.rank("trials", "out", **BAND)
        ),
        "status": Job("ranked", "ranked", lambda: unsweep.status("ranked")),
        "review": Job("ranked --export out/labels.csv", "ranked", export_labels),
        "features dpg": Job(
            f"trials -o out/f.csv {BAND_WORDS}", "trials", lambda: feature_rows("dpg", "trials")
        ),
        "features lyon8": Job(
            "searched -o out/f.csv", "searched", lambda: feature_rows("lyon8", "searched")
        ),
        "features profile": Job(
            "profiles.csv -o out/f.csv",
            "profiles.csv",
            lambda: feature_rows("profile", "profiles.csv"),
        ),
        "train": Job(
            "labelled.csv -o out/model", "labelled.csv", lambda: unsweep.train("labelled.csv")
        ),
        "evaluate": Job(
            "labelled.csv -o out --repeats 1 --folds 3 --threads 1",
            "labelled.csv",
            lambda: unsweep.evaluate("labelled.csv", repeats=1, folds=3, **one),
        ),
        "classify": Job(
            "model rows.parquet -o out/scored.csv",
            "rows.parquet",
            lambda: unsweep.classify("model", "rows.parquet"),
        ),
        "drift": Job(
            "model shifted.parquet", "shifted.parquet", lambda: check_drift("shifted.parquet")
        ),
        "calibrate": Job(
            f"small.fil -o out --dm-max 300 --injections {injections} --threads 1",
            "small.fil",
            lambda: unsweep.calibrate("small.fil", dm_max=300, injections=injections, **one),
        ),
        "net detect": Job(
            "published.fil -o out/n.csv --threads 1",
            "published.fil",
            lambda: part("neural").detect("published.fil"),
        ),
        "net train": Job(
            "-o out/net --recipe recipe.json --threads 1", "recipe.json", train_network
        ),
    }


def make_input(name: str, size: str) -> None:
    """Write one of INPUTS, and those that it is made from, in the working folder."""
    import numpy as np
    import pandas as pd
    from pulse_groups import GRID, beam_events, write_trials

    from unsweep.simulation import Interference, Pulsar, make_header

    if Path(name).exists():
        return
    large, random = size == "large", np.random.default_rng(0)

    def beam(path: str, header, dm: float = 60, seed: int = 0) -> None:
        pulsar, interference = Pulsar(0.1, dm, 20, 0.005), Interference.typical()
        unsweep.simulate(path, [pulsar], header=header, interference=interference, seed=seed)

    def events(count: int, sources: int) -> np.ndarray:
        made = beam_events(count, sources)
        nearest = np.rint(GRID.searchsorted(made["dm"]) / len(GRID) * (sources - 1)).astype(int)
        bright = made["snr"] > 6
        made["time_s"][bright] = random.uniform(1, 130, sources)[nearest[bright]]
        return made

    def table(rows: int) -> pd.DataFrame:
        labels = random.random(rows) < 0.1
        x = random.normal(size=(rows, 8)) + labels[:, None] * np.linspace(0.2, 1.6, 8)
        return pd.DataFrame(x, columns=list("abcdefgh")).assign(label=labels.astype(int))

    match name:
        case "beam.fil":
            beam(name, beam_header(size))
        case "small.fil":
            beam(name, make_header(1182, 1582, 256, 256e-6, 2**16) if large else beam_header(size))
        case "published.fil":
            beam(name, part("neural").Recipe().header(400_000 if large else 2**14), dm=300)
        case "recipe.json":
            recipe = part("neural").Recipe(
                nsamples=100_000 if large else 2**14, periods_s=(0.05, 0.15),
                networks=1, beams=5, examples=4, epochs=(1, 1, 1),
            )  # fmt: skip
            Path(name).write_text(recipe.to_json())
        case "trials":
            Path(name).mkdir()
            write_trials(events(400_000 if large else 5000, 36 if large else 3), Path(name))
        case "beams":
            Path(name).mkdir()
            for number in range(40 if large else 2):
                pd.DataFrame(events(5000, 3)).to_csv(f"{name}/beam-{number}.csv", index=False)
        case "ranked":
            make_input("beams", size)
            unsweep.rank("beams", name, **BAND)
        case "searched":
            paths = [f"searched-{seed}.fil" for seed in range(8 if large else 1)]
            for seed, path in enumerate(paths):
                beam(path, beam_header("tiny"), seed=seed)
            unsweep.search(paths, name, dm_max=100, threads=1)
        case "profiles.csv":
            np.savetxt(name, random.integers(256, size=(20_000 if large else 200, 128)), "%d", ",")
        case "labelled.csv":
            table(20_000 if large else 300).to_csv(name, index=False)
        case "rows.parquet" | "shifted.parquet":
            if not Path("model").exists():
                make_input("labelled.csv", size)
                unsweep.train("labelled.csv").save("model")
            gain = 3 if name.startswith("shifted") else 1
            (gain * table(1_500_000 if large else 300).drop(columns="label")).to_parquet(name)


def empty_output(folder: Path) -> None:
    shutil.rmtree(folder / "out", ignore_errors=True)
    (folder / "out").mkdir(parents=True)


def time_call(name: str, size: str, folder: Path) -> float:
    logging.getLogger("unsweep").setLevel(logging.ERROR)
    job = jobs(size)[name]
    empty_output(folder)
    os.chdir(folder)
    make_input(job.given, size)
    for _ in range(2 if size == "tiny" else 1):  # the first loads modules and kernels
        empty_output(folder)
        start = time.perf_counter()
        job.call()
    return time.perf_counter() - start


@click.command(help=__doc__)
@click.argument("commands", nargs=-1)
def main(commands: tuple[str, ...]) -> None:
    names = [name for name in jobs("tiny") if not commands or name.split()[0] in commands]
    names = [name for name in names if find_spec("torch") or not name.startswith("net")]
    os.environ.update(ONE_THREAD)
    click.echo("| Command | Input | Command (s) | Peak (MiB) | Call (s) |\n|---|---|---|---|---|")
    # A child's peak memory starts from its parent's, so this process loads nothing large.
    apart = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    with tempfile.TemporaryDirectory() as scratch, apart:
        for name in names:
            for index, size in enumerate(SIZES):
                job, folder = jobs(size)[name], Path(scratch, size)
                call_s = apart.submit(time_call, name, size, folder).result()
                empty_output(folder)
                words = name.partition(" (")[0]
                cost = run([*UNSWEEP, *words.split(), *job.words.split()], folder)
                cells = f"{cost.wall_s:.2f} | {1024 * cost.peak_gib:.0f} | {call_s:.3f}"
                shown = f"`{words}`" if size == "tiny" else ""
                click.echo(f"| {shown} | {INPUTS[job.given][index]} | {cells} |")


if __name__ == "__main__":
    main()
