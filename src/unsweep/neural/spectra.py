"""Power spectra and harmonic sums that gradients pass through. Frequency is the first axis."""

from functools import lru_cache

import torch
from scipy.fft import next_fast_len
from torch import Tensor

HARMONICS = (1, 2, 4, 8, 16)
_EULER_GAMMA = 0.5772156649
_LEVEL_BLOCK = 32


def padded_length(nsamples: int) -> int:
    """Twice the length, so that a line between two Fourier bins loses little."""
    return 2 * next_fast_len(nsamples, real=True)


def whitened_power(series: Tensor, length: int) -> Tensor:
    """The (bin, row) power of (row, time) series padded to `length`, over that of their noise."""
    spectrum = torch.fft.rfft(series - series.mean(-1, keepdim=True), length, norm="ortho")
    blocks = length // 2 // _LEVEL_BLOCK
    spectrum = spectrum[:, : blocks * _LEVEL_BLOCK]
    real, imaginary = spectrum.real, spectrum.imag
    power = (real * real).addcmul_(imaginary, imaginary).unflatten(1, (blocks, -1))
    with torch.no_grad():
        # The geometric mean over an octave, which bright lines hardly move.
        sums = torch.nn.functional.pad((power + 1e-12).log_().mean(-1).cumsum(-1), (1, 0))
        index = torch.arange(blocks, device=series.device)
        firsts, stops = (index * 2 // 3 - 1).clamp(min=0), (index * 3 // 2 + 2).clamp(max=blocks)
        level = ((sums[:, stops] - sums[:, firsts]) / (stops - firsts) + _EULER_GAMMA).exp()
    return (power / level[..., None]).flatten(1).T.contiguous()


@lru_cache(16)
def _lower_harmonics(nbins: int, device: torch.device) -> list[list[Tensor]]:
    """For each sum, the bins of the harmonics that the sum before it lacks."""
    with torch.inference_mode(False):
        top = torch.arange(nbins, device=device)
        return [
            [(top * order + count // 2) // count for order in range(1, count, 2)]
            for count in HARMONICS[1:]
        ]


def harmonic_sums(power: Tensor) -> list[Tensor]:
    """For each count H of HARMONICS, the sum at bin i of the power at i/H, 2i/H... i."""
    sums = [power]
    for harmonics in _lower_harmonics(len(power), power.device):
        total = sums[-1] + power.index_select(0, harmonics[0])
        for bins in harmonics[1:]:
            total += power.index_select(0, bins)
        sums.append(total)
    return sums


def as_sigma(total: Tensor, terms: Tensor | int) -> Tensor:
    """A sum of `terms` noise powers as a Gaussian deviate (Wilson and Hilferty 1931)."""
    return ((total / terms + 1e-6) ** (1 / 3) - 1 + 1 / (9 * terms)) * (9 * terms) ** 0.5


def searched_bins(count: int, span_s: float, periods_s: tuple[float, float]) -> slice:
    """The bins, in a sum of `count` harmonics, whose fundamental is one of `periods_s`."""
    return slice(int(count * span_s / periods_s[1]) + 1, int(count * span_s / periods_s[0]) + 1)
