"""Training an ensemble in a folder, from which an interrupted run carries on."""

import csv
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from unsweep.errors import InputError
from unsweep.files import atomic_path
from unsweep.neural.examples import load_noise
from unsweep.neural.fitting import Trainer
from unsweep.neural.model import MODEL_NAME, Model, torch_device
from unsweep.neural.recipe import Recipe

CURVES_NAME = "curves.csv"


def train(
    folder: str | Path,
    files: Sequence[str | Path] = (),
    recipe: Recipe | None = None,
    *,
    device: str = "cpu",
) -> Model:
    """Train an ensemble on pulsars injected into pulsar-free `files`, or into simulated beams.

    `folder` gets `model.safetensors`, `recipe.json`, `curves.csv`, and a checkpoint for each
    network after every epoch. The same call again resumes; another recipe or other files are
    refused.
    """
    folder, recipe = Path(folder), recipe or Recipe()
    torch_device(device)
    _check_folder(folder, _records(recipe, files))
    noise = load_noise(recipe, files)
    claim_folder(folder, recipe, files)
    return finish(folder, recipe, noise, device)


def finish(folder: Path, recipe: Recipe, noise: Sequence[np.ndarray], device: str = "cpu") -> Model:
    """Train whatever a claimed folder still lacks, and write its model and curves."""
    trainers = [
        train_network(folder, recipe, fold, noise, device) for fold in range(recipe.networks)
    ]
    model = Model(recipe, tuple(each.network.requires_grad_(False) for each in trainers))
    model.save(folder / MODEL_NAME)

    rows = [row for trainer in trainers for row in trainer.curves]
    with atomic_path(folder / CURVES_NAME) as partial, partial.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[-1]), lineterminator="\n")
        writer.writeheader()
        writer.writerows({name: f"{value:.5g}" for name, value in row.items()} for row in rows)
    return model


def train_network(
    folder: Path, recipe: Recipe, fold: int, noise: Sequence[np.ndarray], device: str
) -> Trainer:
    """Finish the network of one fold. Processes may share a claimed folder, a fold each."""
    trainer = Trainer(recipe, fold, noise, torch_device(device))
    checkpoint = folder / f"network-{fold + 1}.checkpoint"
    if checkpoint.exists():
        trainer.restore(checkpoint)
    while not trainer.progress.finished:
        trainer.run_epoch()
        trainer.save(checkpoint)
    return trainer


def claim_folder(folder: Path, recipe: Recipe, files: Sequence[str | Path] = ()) -> None:
    """Record what is trained in `folder`, unless it holds something else."""
    records = _records(recipe, files)
    _check_folder(folder, records)
    for name, text in records.items():
        with atomic_path(folder / name) as partial:
            partial.write_text(text, "utf-8")


def _records(recipe: Recipe, files: Sequence[str | Path]) -> dict[str, str]:
    listed = "".join(f"{Path(file).name!r}, {Path(file).stat().st_size} bytes\n" for file in files)
    return {"recipe.json": recipe.to_json(), "noise.txt": listed or "simulated\n"}


def _check_folder(folder: Path, records: dict[str, str]) -> None:
    if not folder.exists() or not any(folder.iterdir()):
        return
    for name, text in records.items():
        if not (folder / name).is_file():
            raise InputError("holds other files; give a new or empty folder", folder)
        if (folder / name).read_text("utf-8", "replace") != text:
            raise InputError(f"holds a run whose {name} differs; give another folder", folder)
