from dataclasses import replace

import numpy as np
import pytest
from numpy.random import default_rng

# ruff: noqa: E402
torch = pytest.importorskip("torch")
pytestmark = pytest.mark.usefixtures("one_thread")

from unsweep import neural
from unsweep.errors import InputError
from unsweep.neural.curriculum import Progress
from unsweep.neural.examples import load_noise, make_example
from unsweep.neural.fitting import Trainer
from unsweep.simulation import make_header, save, simulated

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def noise(tiny):
    return load_noise(tiny)


def weights(module):
    return torch.nn.utils.parameters_to_vector(module.parameters()).detach().clone()


def test_a_tiny_model_learns_bright_pulsars_from_random_weights(tiny, noise):
    recipe = replace(tiny, trunk="random", examples=40, batch=2, epochs=(4, 1, 1))
    trainer = Trainer(recipe, 0, noise, CPU)
    unseen = [make_example(noise[:1], recipe, 8192, 150, default_rng(seed)) for seed in range(8)]
    subbands = torch.from_numpy(np.stack([example.samples.T for example in unseen])).float()
    targets = np.stack([example.target for example in unseen])

    @torch.no_grad()
    def likeness():
        marks = trainer.network.marks(trainer.network.trunk(subbands))
        return np.corrcoef(marks.numpy().ravel(), targets.ravel())[0, 1]

    assert likeness() < 0.2
    for _ in range(3):
        trainer.run_epoch()
    first, *_, last = trainer.curves
    assert likeness() > 0.5
    assert last["mcc"] > 0.85
    assert last["classification_loss"] < first["classification_loss"] / 2


def test_the_level_rises_after_three_good_epochs_in_a_row():
    progress, recipe = Progress(), neural.Recipe()
    changes = [progress.advance(mcc, recipe) for mcc in (0.9, 0.9, 0.85, 0.9, 0.9, 0.9)]
    assert changes == [False] * 5 + [True]
    assert progress.level > 0.9
    levels = {}
    while not progress.finished:
        levels.setdefault(progress.stage, []).append(progress.level)
        progress.advance(1.0, recipe)
    assert (levels[0][-1], levels[1][0], levels[1][-1], set(levels[2])) == (15, 15, 35, {35})


def test_the_trunk_is_frozen_as_published(tiny, noise):
    trainer, moved = Trainer(replace(tiny, epochs=(1, 3, 1)), 0, noise, CPU), []
    while not trainer.progress.finished:
        before = weights(trainer.network.trunk)
        trainer.run_epoch()
        moved.append(not before.equal(weights(trainer.network.trunk)))
    assert moved == [True, False, False, True, False]


def test_a_resumed_run_equals_an_unbroken_one(tiny, noise, tmp_path):
    recipe = replace(tiny, epochs=(2, 1, 1))
    whole = neural.train(tmp_path / "whole", recipe=recipe)
    neural.training.claim_folder(tmp_path / "broken", recipe)
    trainer = Trainer(recipe, 0, noise, CPU)
    trainer.run_epoch()
    trainer.save(tmp_path / "broken" / "network-1.checkpoint")
    neural.train(tmp_path / "broken", recipe=recipe)
    assert weights(neural.load_model(tmp_path / "broken").networks[0]).equal(
        weights(whole.networks[0])
    )

    with pytest.raises(InputError, match=r"recipe\.json differs"):
        neural.train(tmp_path / "whole", recipe=replace(recipe, seed=1))
    with pytest.raises(InputError, match="holds other files"):
        neural.train(tmp_path, recipe=recipe)
    (tmp_path / "whole" / "network-1.checkpoint").write_bytes(b"cut short")
    with pytest.raises(InputError, match="damaged"):
        neural.train(tmp_path / "whole", recipe=recipe)


def test_training_on_one_file_of_another_band(cli, tiny, tmp_path):
    beam, recipe, folder = tmp_path / "empty.fil", tmp_path / "recipe.json", tmp_path / "net"
    save(beam, simulated(make_header(700, 900, 32, 500e-6, 2**15)))
    recipe.write_text(tiny.to_json())
    options = ["--recipe", recipe, "--flavour", "two-step", "--networks", 2, "--threads", 1]
    assert cli("net", "train", beam, "-o", folder, *options).exit_code == 0
    model = neural.load_model(folder)
    assert (model.recipe.flavour, len(model.networks)) == ("two-step", 2)
    assert not weights(model.networks[0]).equal(weights(model.networks[1]))
    assert len((folder / "curves.csv").read_text().splitlines()) == 7
    assert (folder / "curves.png").stat().st_size > 1000
    assert neural.detect(beam, model, dm_max=30).score < 0.5


@pytest.mark.parametrize(
    "text", ["[1]", "{", '{"colour": 1}', '{"flavour": "mint"}', '{"dms": [0, 1e9]}',
             '{"batch": 1.5}', '{"periods_s": [1]}', '{"tsamp_s": NaN}'],
)  # fmt: skip
def test_bad_recipes_are_refused(text):
    with pytest.raises(InputError, match=r"^my\.json: "):
        neural.Recipe.from_json(text, "my.json")
