"""Training one network, an epoch at a time."""

import json
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from unsweep.errors import InputError
from unsweep.neural.curriculum import FIRST_LEVEL, SNR_AT_LEVEL_ONE, STAGES, Progress, matthews
from unsweep.neural.examples import Example, log_uniform, make_example
from unsweep.neural.model import read_tensors, write_tensors
from unsweep.neural.network import HEADS, Network
from unsweep.neural.recipe import FOLDS, Recipe

logger = logging.getLogger(__name__)

# After each full-length stage, a network is also validated on pulsars of these S/Ns.
BENCHMARK_SNRS = (9.0, 25.0)
_BRIGHTER_SHARE = 0.25
_TRAINING, _VALIDATION, _BENCHMARK, _WEIGHTS = range(1, 5)
# Thresholds, slopes and the like have far to go in a few hundred steps.
_SCALAR_RATE = 40

Brightness = Callable[[np.random.Generator], float]


class Trainer:
    """Examples depend only on the seed and their place, so a resumed run is the same run."""

    def __init__(
        self, recipe: Recipe, fold: int, noise: Sequence[np.ndarray], device: torch.device
    ) -> None:
        self._recipe, self._fold, self._device = recipe, fold, device
        self._validation_noise = noise[fold::FOLDS]
        self._training_noise = [beam for i, beam in enumerate(noise) if i % FOLDS != fold]
        self.progress = Progress()
        self.curves: list[dict[str, float]] = []
        self.network = self._seeded(lambda: Network(recipe)).to(device)
        self._reset_optimiser()

    def run_epoch(self) -> None:
        started_s, cpu_s = time.perf_counter(), time.process_time()
        recipe, progress = self._recipe, self.progress
        stage, level, number = progress.current, progress.level, progress.stage + 1
        self.network.trunk.requires_grad_(progress.epoch >= stage.frozen_epochs)
        rate = 1e-3 if level == FIRST_LEVEL else 5e-4
        if number == len(STAGES):
            rate *= 2 * (1 - progress.epoch / recipe.epochs[-1])
        for group, factor in zip(self._optimiser.param_groups, (1, _SCALAR_RATE), strict=True):
            group["lr"] = rate * factor

        def training_snr(rng: np.random.Generator) -> float:
            # Some stay bright, or nothing would keep the network good at those.
            if rng.random() < _BRIGHTER_SHARE:
                return SNR_AT_LEVEL_ONE / log_uniform(rng, FIRST_LEVEL, level)
            return SNR_AT_LEVEL_ONE / min(level * rng.uniform(1, stage.level_step), stage.top_level)

        losses, _ = self._pass(_TRAINING, recipe.examples, training_snr)
        _, mccs = self._pass(_VALIDATION, recipe.examples // 2, lambda _: SNR_AT_LEVEL_ONE / level)
        row = {
            "network": self._fold + 1,
            "stage": number,
            "epoch": len(self.curves) + 1,
            "noise_level": level,
            "snr": SNR_AT_LEVEL_ONE / level * stage.length**0.5,
            "reconstruction_loss": losses[0],
            "classification_loss": losses[1],
            **dict(zip(("mcc", *(f"mcc_{head}" for head in HEADS)), mccs, strict=False)),
        }
        after = Progress(**asdict(progress))
        changed = after.advance(row["mcc"], recipe)
        if after.stage != progress.stage and stage.length == 1:
            row["mcc_snr_9_25"] = self.benchmark(recipe.examples)
        self.progress = after
        if (progress.stage, after.stage) == (0, 1):
            self._seeded(self.network.reset_heads)
        if changed:
            self._reset_optimiser()

        before = self.curves[-1] if self.curves else {"wall_s": 0.0, "cpu_s": 0.0}
        row["wall_s"] = before["wall_s"] + time.perf_counter() - started_s
        row["cpu_s"] = before["cpu_s"] + time.process_time() - cpu_s
        self.curves.append(row)
        logger.info(
            "Network %(network)d, stage %(stage)d, epoch %(epoch)d: "
            "validation MCC %(mcc).2f at S/N %(snr).1f",
            row,
        )

    def benchmark(self, count: int) -> float:
        """The MCC on `count` validation examples, whose pulsars are uniform in BENCHMARK_SNRS."""
        return self._pass(_BENCHMARK, count, lambda rng: rng.uniform(*BENCHMARK_SNRS))[1][0]

    def save(self, path: Path) -> None:
        tensors = {f"network/{name}": value for name, value in self.network.state_dict().items()}
        for index, moments in self._optimiser.state_dict()["state"].items():
            tensors |= {f"{index}/{name}": value for name, value in moments.items()}
        write_tensors(path, tensors, state=json.dumps([asdict(self.progress), self.curves]))

    def restore(self, path: Path) -> None:
        try:
            tensors, metadata = read_tensors(path)
            owned: dict[str, dict[str, Tensor]] = defaultdict(dict)
            for key, value in tensors.items():
                owner, name = key.split("/")
                owned[owner][name] = value
            self.network.load_state_dict(owned.pop("network"))
            moments = {int(index): values for index, values in owned.items()}
            self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": moments})
            progress, self.curves = json.loads(metadata["state"])
            self.progress = Progress(**progress)
        except (KeyError, TypeError, ValueError, RuntimeError):
            cause = "is damaged or from another version; delete it to train this network again"
            raise InputError(cause, path) from None

    def _stream(self, *place: int) -> np.random.Generator:
        return np.random.default_rng([self._recipe.seed, *place, self._fold, len(self.curves)])

    def _seeded(self, make: Callable[[], Any]) -> Any:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(int(self._stream(_WEIGHTS).integers(2**62)))
            return make()

    def _reset_optimiser(self) -> None:
        scalars: list[Tensor] = []
        others: list[Tensor] = []
        for name, parameter in self.network.named_parameters():
            is_scalar = parameter.ndim == 0 or name == "log_weights"
            (scalars if is_scalar else others).append(parameter)
        self._optimiser = torch.optim.Adam([{"params": others}, {"params": scalars}])

    def _batches(self, purpose: int, count: int, brightness: Brightness) -> Iterator[list[Example]]:
        """Each batch is made while the one before it is in use."""
        recipe, length = self._recipe, self.progress.current.length
        noise = self._training_noise if purpose == _TRAINING else self._validation_noise

        def make(index: int) -> Example:
            rng = self._stream(purpose, index)
            snr = brightness(rng) * length**0.5 if index % 2 else None
            return make_example(noise, recipe, int(recipe.nsamples * length), snr, rng)

        with ThreadPoolExecutor(min(torch.get_num_threads(), 8)) as pool:
            coming = pool.map(make, range(min(recipe.batch, count)))
            for stop in range(recipe.batch, count + recipe.batch, recipe.batch):
                batch = list(coming)
                coming = pool.map(make, range(stop, min(stop + recipe.batch, count)))
                yield batch

    def _pass(
        self, purpose: int, count: int, brightness: Brightness
    ) -> tuple[list[float], list[float]]:
        """Return the two mean losses, and the MCC of the combination and then of each head."""
        learning = purpose == _TRAINING
        weight = self.progress.current.classification_weight
        totals, votes = torch.zeros(2, device=self._device), []
        for batch in self._batches(purpose, count, brightness):
            # One example at a time stays in a CPU's cache, and the gradient is the same.
            size = 1 if self._device.type == "cpu" else len(batch)
            for first in range(0, len(batch), size):
                with torch.set_grad_enabled(learning):
                    losses, logits = self._losses(batch[first : first + size])
                if learning:
                    ((losses[0] + weight * losses[1]) / len(batch)).backward()
                totals += losses.detach()
                votes.append(logits.detach() > 0)
            if learning:
                self._optimiser.step()
                self._optimiser.zero_grad()
        truth = np.arange(count) % 2
        flagged = torch.cat(votes).cpu().numpy().T
        return (totals / count).tolist(), [matthews(truth, each) for each in flagged]

    def _losses(self, examples: list[Example]) -> tuple[Tensor, Tensor]:
        """The summed reconstruction and classification losses, and the logits behind the latter."""
        samples = torch.stack([torch.from_numpy(e.samples).to(self._device) for e in examples])
        targets = torch.stack([torch.from_numpy(e.target).to(self._device) for e in examples])
        truth = targets.new_tensor([[e.pulsar is not None] for e in examples])
        subbands = samples.mT.contiguous().float()
        output = self.network(subbands, self.progress.current.nheads)
        logits = torch.cat([output.logit[:, None], output.head_logits], 1)
        reconstruction = (self.network.marks(output.series) - targets).square().mean((1, 2)).sum()
        classification = nn.functional.binary_cross_entropy_with_logits(
            logits, truth.expand_as(logits), reduction="sum"
        )
        return torch.stack([reconstruction, classification]), logits
