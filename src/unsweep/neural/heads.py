"""The three classifiers. Each turns the learned series into a logit, a period and an output."""

from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from unsweep.neural import spectra
from unsweep.neural.recipe import Recipe
from unsweep.searches import Periodogram, periodogram
from unsweep.statistics import median, robust_sigma

FFA_FLOOR = 6.5
_PEAKS = 4  # of each plane
_LOUDEST = 12.0
_SEGMENTS = (1, 2, 4)


class Vote(NamedTuple):
    """One value for each example."""

    logit: Tensor
    period_s: Tensor
    channel: Tensor


class Head(nn.Module):
    """Convolutions along frequency or period, a global maximum, and a linear layer.

    The convolutions correct a significance rather than replace it. They can then be evaluated at
    its highest peaks alone, and start from something useful.
    """

    def __init__(
        self, recipe: Recipe, widths: tuple[int, ...], kernel: int, threshold: float
    ) -> None:
        super().__init__()
        self._recipe = recipe
        self.convolutions = nn.Sequential()
        for depth, (inputs, outputs) in enumerate(pairwise(widths)):
            convolution = nn.Conv1d(inputs, outputs, kernel, dilation=2**depth)
            self.convolutions.extend([convolution, nn.LeakyReLU()])
        last = nn.Conv1d(widths[-1], 1, 1, bias=False)
        nn.init.zeros_(last.weight)
        self.convolutions.append(last)
        self._field = (kernel - 1) * (2 ** (len(widths) - 1) - 1) + 1
        self.threshold = nn.Parameter(torch.tensor(threshold))
        self.log_slope = nn.Parameter(torch.tensor(1.0))
        self.period_bias = nn.Parameter(torch.tensor(0.0))  # short periods have more trials

    def _around(self, rows: Tensor, places: Tensor) -> Tensor:
        """From (bin, series, row) and (series, peak), the (series, peak, row, bin) round each."""
        offsets = torch.arange(self._field, device=rows.device) - self._field // 2
        bins = (places[..., None] + offsets).clamp(0, len(rows) - 1)
        series = torch.arange(len(places), device=rows.device)[:, None, None]
        return rows[bins, series].transpose(-1, -2)

    def _vote(self, windows: Tensor, heights: Tensor, periods_s: Tensor) -> Vote:
        """Choose among (series, peak) peaks, where the series run through examples' outputs."""
        corrections = self.convolutions(windows.flatten(0, 1).clamp(max=_LOUDEST) / 4)
        leaning = self.period_bias * (periods_s / self._recipe.periods_s[1] * 2).log() / 4
        scores = heights + corrections.view_as(heights) + leaning
        shape = -1, len(self._recipe.dm_bands) * heights.shape[1]
        best, index = scores.reshape(shape).max(-1)
        return Vote(
            (best - self.threshold) * self.log_slope.exp(),
            periods_s.reshape(shape).gather(1, index[:, None])[:, 0],
            index // heights.shape[1],
        )

    def _vote_on_power(self, power: Tensor, terms: list[int], span_s: float) -> Vote:
        """Judge (bin, series, row) powers. Each row's are sums of that many `terms`."""
        windows, periods_s = [], []
        each = power.new_tensor(terms)[:, None]
        for count, total in zip(spectra.HARMONICS, spectra.harmonic_sums(power), strict=True):
            bins = spectra.searched_bins(count, span_s, self._recipe.searched_periods_s)
            heights = total.detach()[bins].sum(-1).T
            places = heights.topk(min(_PEAKS, heights.shape[1])).indices + bins.start
            windows.append(spectra.as_sigma(self._around(total, places), count * each))
            periods_s.append(count * span_s / places.double())
        joined = torch.cat(windows, 1)
        return self._vote(joined, joined[..., self._field // 2].mean(-1), torch.cat(periods_s, 1))


class FftHead(Head):
    def __init__(self, recipe: Recipe) -> None:
        super().__init__(recipe, (1, 8, 16), 11, threshold=5.5)

    def forward(self, series: Tensor) -> Vote:
        length = spectra.padded_length(series.shape[-1])
        power = spectra.whitened_power(series.flatten(0, 1), length)
        return self._vote_on_power(power[..., None], [1], length * self._recipe.output_tsamp_s)


class StftHead(Head):
    """Sees the spectra of the whole, the halves and the quarters, at the quarters' resolution."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__(recipe, (sum(_SEGMENTS), 16, 24, 32, 40), 6, threshold=3.2)

    def forward(self, series: Tensor) -> Vote:
        most = max(_SEGMENTS)
        shortest = series.shape[-1] // most // 64 * 64
        whole = series.flatten(0, 1)[:, : most * shortest]
        rows, terms = [], []
        for count in _SEGMENTS:
            pooling = most // count
            power = spectra.whitened_power(
                whole.reshape(-1, pooling * shortest), pooling * shortest
            )
            # Centred, so that a pooled bin has the same frequency in every row.
            power = power.roll(pooling // 2, 0).unflatten(0, (-1, pooling)).sum(1)
            rows.append(power.unflatten(1, (-1, count)))
            terms += [pooling] * count
        span_s = shortest * self._recipe.output_tsamp_s
        return self._vote_on_power(torch.cat(rows, -1), terms, span_s)


class FfaHead(Head):
    """Folds on the CPU, so no gradient reaches the trunk."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__(recipe, (1, 8, 16), 11, threshold=6.2)

    def forward(self, series: Tensor) -> Vote:
        rows = series.detach().flatten(0, 1).cpu().numpy()
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            folded = list(pool.map(lambda row: folding_periodogram(row, self._recipe), rows))
        snr = torch.from_numpy(np.stack([each.snr for each in folded]))
        heights, places = snr.topk(_PEAKS)
        windows = self._around(snr.T[..., None], places)
        periods_s = torch.from_numpy(folded[0].periods_s)[places]
        return self._vote(*(part.to(series.device) for part in (windows, heights, periods_s)))


def folding_periodogram(series: np.ndarray, recipe: Recipe) -> Periodogram:
    """The FFA of a learned series. Where interference raises the noise, S/N is lowered to match."""
    found = periodogram(
        series, recipe.output_tsamp_s, *recipe.searched_periods_s, bins_min=64, bins_max=70
    )
    parts = 16
    size = len(found.snr) // parts
    sample = found.snr[: parts * size].reshape(parts, size)[:, :: size // 512 + 1]
    thresholds = median(sample) + FFA_FLOOR * robust_sigma(sample)
    if thresholds.max() > FFA_FLOOR:
        logs = np.log(found.periods_s)
        curve = np.polyval(np.polyfit(logs[size // 2 :: size][:parts], thresholds, 2), logs)
        found.snr[:] -= np.maximum(curve - FFA_FLOOR, 0)
    return found
