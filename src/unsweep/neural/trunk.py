"""The part of the network that turns sub-bands into one or two dedispersed series."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.parametrizations import weight_norm

from unsweep.neural import spectra
from unsweep.neural.recipe import STRIDE, SUBBANDS, Recipe

LANES = 16
_CLIP_SIGMA = 8.0
# Adam moves every weight at about the same rate, so large taps are not blurred by the empty ones.
_TAP = 4.0


def standardised(series: Tensor) -> Tensor:
    """Zero mean and unit variance along time."""
    return nn.functional.layer_norm(series, series.shape[-1:], eps=1e-12)


class Block(nn.Module):
    """Two dilated convolutions beside a skip. With a `gain` of 0 it starts as the identity."""

    def __init__(self, inputs: int, outputs: int, dilation: int, gain: float) -> None:
        super().__init__()
        self.branch = nn.Sequential()
        for width in (inputs, outputs):
            convolution = nn.Conv1d(width, outputs, 5, padding=2 * dilation, dilation=dilation)
            norm = nn.GroupNorm(4, outputs)
            self.branch.extend([weight_norm(convolution), nn.LeakyReLU(inplace=True), norm])
        nn.init.constant_(norm.weight, gain)
        self.skip = nn.Identity() if inputs == outputs else nn.Conv1d(inputs, outputs, 1)

    def forward(self, series: Tensor) -> Tensor:
        return self.branch(series) + self.skip(series)


class LongConvolution(nn.Conv1d):
    """A centred convolution by overlap-save, which is four times as fast for a whole sweep."""

    def forward(self, series: Tensor) -> Tensor:
        nsamples, taps = series.shape[-1], self.kernel_size[0]
        size = 4 << taps.bit_length()
        step = size - taps + 1
        padded = nn.functional.pad(series, (taps // 2, taps // 2 + -nsamples % step))
        blocks = torch.fft.rfft(padded.unfold(-1, size, step))
        mixed = torch.einsum("oif,eibf->eobf", torch.fft.rfft(self.weight, size).conj(), blocks)
        return torch.fft.irfft(mixed)[..., :step].flatten(-2)[..., :nsamples]


class Gate(nn.Module):
    """Mixes lanes into outputs, favouring in each observation the lanes that look periodic.

    Pulses too faint to be seen singly pass through any convolution linearly, so a fixed mixture
    would carry the noise of every DM in its band.
    """

    allowed: Tensor

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self._recipe = recipe
        edges = _lane_edges(recipe)
        allowed = [(edges[1:] > low) & (edges[:-1] < high) for low, high in recipe.dm_bands]
        self.register_buffer("allowed", torch.from_numpy(np.array(allowed)), persistent=False)
        self.log_sharpness = nn.Parameter(torch.tensor(1.6))
        self.harmonic_bias = nn.Parameter(torch.zeros(len(spectra.HARMONICS)))

    def forward(self, lanes: Tensor) -> Tensor:
        evidence = (self._peaks(lanes) + self.harmonic_bias).amax(-1) * self.log_sharpness.exp()
        return evidence[:, None].masked_fill(~self.allowed, -torch.inf).softmax(-1) @ lanes

    @torch.no_grad()
    def _peaks(self, lanes: Tensor) -> Tensor:
        """The highest harmonic sums, as (example, lane, count of harmonics)."""
        length = spectra.padded_length(lanes.shape[-1])
        span_s, periods_s = length * self._recipe.output_tsamp_s, self._recipe.searched_periods_s
        sums = spectra.harmonic_sums(spectra.whitened_power(lanes.flatten(0, 1), length))
        peaks = []
        for count, total in zip(spectra.HARMONICS, sums, strict=True):
            searched = total[spectra.searched_bins(count, span_s, periods_s)]
            # In two steps, because a maximum is slow unless its rows are long.
            highest = searched.unfold(0, 8, 8).mT.amax(0).amax(0)
            peaks.append(spectra.as_sigma(highest, count))
        return torch.stack(peaks, -1).unflatten(0, lanes.shape[:2])


class Trunk(nn.Module):
    """(example, sub-band, time) to (example, output, time / STRIDE), timed at mid-band."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        published = recipe.trunk == "published"
        width, gain = (24, 1.0) if published else (LANES, 0.0)
        sweep = recipe.dms[1] * recipe.delays_s[-1] / recipe.output_tsamp_s
        reach = 0 if published else int(sweep / 2) + 2

        self.encoder = nn.Conv1d(SUBBANDS, width, STRIDE, stride=STRIDE)
        self.early = nn.Sequential(*(Block(width, width, step, gain) for step in (1, 2)))
        bottleneck = nn.Conv1d if published else LongConvolution
        self.sweep = bottleneck(width, LANES, 2 * reach + 1, bias=False)
        self.late = nn.Sequential(*(Block(LANES, LANES, 5**power, gain) for power in range(5)))
        self.output: nn.Module = Gate(recipe)
        if published:
            self.early.insert(0, nn.Sequential(nn.LeakyReLU(), nn.GroupNorm(4, width)))
            self.late.insert(0, nn.LeakyReLU())
            last = nn.Conv1d(8, len(recipe.dm_bands), 1)
            self.output = nn.Sequential(Block(LANES, 8, 1, gain), last)
        if recipe.trunk == "physical":
            self._start_as_dedispersion(recipe, reach)

    def forward(self, subbands: Tensor) -> Tensor:
        # The scale is that of summed samples, which resampling a file does not change.
        centred = subbands - subbands.mean(-1, keepdim=True)
        coarse = centred.unfold(-1, STRIDE, STRIDE) @ centred.new_ones(STRIDE)
        variance = coarse.square().mean((1, 2), keepdim=True) / STRIDE
        normalised = centred.mul_((variance + 1e-12).rsqrt())
        encoded = self.encoder(normalised.clamp_(-_CLIP_SIGMA, _CLIP_SIGMA))
        lanes = self.late(standardised(self.sweep(self.early(encoded))))
        return standardised(self.output(lanes))

    @torch.no_grad()
    def _start_as_dedispersion(self, recipe: Recipe, reach: int) -> None:
        """The encoder sums samples, and each lane sums sub-bands along the sweep of one DM."""
        edges = _lane_edges(recipe)
        offsets_s = recipe.delays_s - recipe.delays_s[-1] / 2
        shifts = np.outer((edges[1:] + edges[:-1]) / 2, offsets_s) / recipe.output_tsamp_s
        taps = nn.functional.one_hot(torch.from_numpy(shifts).round().long() + reach, 2 * reach + 1)
        self.encoder.weight[:SUBBANDS] = torch.eye(SUBBANDS)[..., None] * STRIDE**-0.5
        self.sweep.weight.zero_()[:, :SUBBANDS] = _TAP * taps


def _lane_edges(recipe: Recipe) -> np.ndarray:
    """Lanes are closer at low DM, where pulses are smeared less."""
    low, high = recipe.dms
    knee = 0.6 * high
    return np.geomspace(low + knee, high + knee, LANES + 1) - knee
