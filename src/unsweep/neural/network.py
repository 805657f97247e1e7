"""One whole network: the trunk, its classifiers and their combination."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from unsweep.neural.heads import FfaHead, FftHead, StftHead
from unsweep.neural.recipe import Recipe
from unsweep.neural.trunk import Trunk

HEADS = ("fft", "stft", "ffa")
TARGET_SIGMA = 3.75  # of the Gaussian that marks a pulse, in samples of the learned series


class Output(NamedTuple):
    series: Tensor  # (example, output, time), with zero mean and unit variance
    logit: Tensor  # (example,): the log-odds of a pulsar, were half of all beams to hold one
    head_logits: Tensor  # (example, head), as are the next two
    periods_s: Tensor
    channels: Tensor


class Network(nn.Module):
    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.recipe = recipe
        self.trunk = Trunk(recipe)
        # Pulse marks are read off the series by one more filter. The series itself can then stay
        # sharper than the marks, which would otherwise blur the shortest periods away.
        self.readout = nn.Conv1d(1, 1, 27, padding=13)
        with torch.no_grad():
            self.readout.weight[:] = (
                0.02 * (-0.5 * (torch.arange(-13, 14) / TARGET_SIGMA) ** 2).exp()
            )
            self.readout.get_parameter("bias").zero_()
        self.reset_heads()

    def reset_heads(self) -> None:
        device = self.readout.weight.device
        heads = [kind(self.recipe) for kind in (FftHead, StftHead, FfaHead)]
        self.heads = nn.ModuleList(heads).to(device)
        # Logarithms, since a negative weight would turn the brightest pulsars into noise.
        self.log_weights = nn.Parameter(torch.tensor([0.5, 0.25, 1.0], device=device).log())

    def forward(self, subbands: Tensor, nheads: int = len(HEADS)) -> Output:
        """Judge (example, sub-band, time) data with the first `nheads` of HEADS."""
        series = self.trunk(subbands)
        seen = series.detach() if self.recipe.flavour == "two-step" else series
        votes = [head(seen) for head in list(self.heads)[:nheads]]
        logits, periods_s, channels = (torch.stack(part, -1) for part in zip(*votes, strict=True))
        logits = logits.float()
        return Output(series, logits @ self.log_weights[:nheads].exp(), logits, periods_s, channels)

    def marks(self, series: Tensor) -> Tensor:
        """The network's estimate of the Gaussian-peak target."""
        return self.readout(series.flatten(0, 1)[:, None]).view_as(series)
