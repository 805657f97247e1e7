"""One pulse as each channel records it: smeared, scattered and integrated over each sample."""

from dataclasses import dataclass

import numpy as np

from unsweep.errors import InputError
from unsweep.observation import Header
from unsweep.physics import FWHM_PER_SIGMA, channel_smearing_s
from unsweep.simulation.sources import Source

_STEPS_PER_WIDTH = 16
_WIDTH_TOLERANCE = 0.02  # channels whose pulses differ by less share a shape
_FAINTEST = 3e-4  # of the peak; the wings beyond are dropped
_MAX_TABLE_VALUES = 2**27


@dataclass(frozen=True, eq=False)
class Shapes:
    """Pulses of unit area, tabulated for each group of channels and each start within a sample."""

    table: np.ndarray  # float32 (group, step within a sample, sample)
    spans: np.ndarray  # (group, 2): the samples of the table that are not zero
    groups: np.ndarray  # the group of each channel
    lead_samples: int  # where the pulse's centre lies in the table
    turn_variances: np.ndarray  # by group, of the mean profile if it repeats; otherwise zeros
    jitter_variances: np.ndarray  # what one turn has on top of that, as jitter blurs only the mean

    @property
    def steps(self) -> int:
        return self.table.shape[1]


def pulse_shapes(
    source: Source, header: Header, period_s: float | None = None, jitter_s: float = 0.0
) -> Shapes:
    """Tabulate `source`'s pulse, and the variance of its fold at `period_s`."""
    tsamp_s = header.tsamp_s
    parts = source.profile
    # A series is one wide channel, from which its own DM has already been removed.
    removed_dm = header.coherent_dm if header.series_dm is None else header.series_dm
    smears_s = channel_smearing_s(
        source.dm - removed_dm, header.freqs_mhz, header.channel_width_mhz
    )
    tails_s = source.scattering_s * (header.freqs_mhz / header.centre_mhz) ** -4
    widths_s = np.hypot(np.hypot(min(part.width_s for part in parts), tsamp_s), smears_s)

    keys = np.log([widths_s, tails_s + widths_s.min()]) // _WIDTH_TOLERANCE
    groups = np.unique(keys[0] * 2**16 + keys[1], return_inverse=True)[1]
    smears_s, tails_s = (np.bincount(groups, x) / np.bincount(groups) for x in (smears_s, tails_s))

    steps = 2 ** max(0, int(np.ceil(np.log2(_STEPS_PER_WIDTH * tsamp_s / widths_s.min()))))
    step_s = tsamp_s / steps
    # Anything sharper than the table's step would ring.
    sigmas_s = [max(part.width_s / FWHM_PER_SIGMA, step_s) for part in parts]
    margin_s = smears_s.max() / 2 + tsamp_s
    before_s = max(5 * s - p.offset_s for p, s in zip(parts, sigmas_s, strict=True)) + margin_s
    after_s = max(5 * s + p.offset_s for p, s in zip(parts, sigmas_s, strict=True)) + margin_s
    lead = int(np.ceil(before_s / tsamp_s))
    length = lead + int(np.ceil((after_s + 10 * tails_s.max()) / tsamp_s))
    if len(smears_s) * length * steps > _MAX_TABLE_VALUES:
        raise InputError(f"a pulse that lasts {length * tsamp_s:.3g} s is too long to simulate")

    def spectrum(freqs_hz: np.ndarray, group: int) -> np.ndarray:
        areas = [part.height * part.width_s for part in parts]
        profile = sum(
            area * np.exp(-2 * (np.pi * sigma * freqs_hz) ** 2 - 2j * np.pi * p.offset_s * freqs_hz)
            for p, sigma, area in zip(parts, sigmas_s, areas, strict=True)
        )
        boxcars = np.sinc(freqs_hz * smears_s[group]) * np.sinc(freqs_hz * tsamp_s)
        return profile / sum(areas) * boxcars / (1 + 2j * np.pi * freqs_hz * tails_s[group])

    size = 2 ** int(np.ceil(np.log2(length * steps)))
    freqs_hz = np.fft.rfftfreq(size, step_s)
    table = np.zeros((len(smears_s), steps, length), np.float32)
    spans = np.zeros((len(table), 2), np.int64)
    variances = np.zeros((2, len(table)))
    for group in range(len(table)):
        pulse = np.roll(np.fft.irfft(spectrum(freqs_hz, group), size), lead * steps) * steps
        pulse = pulse[: length * steps].reshape(length, steps).T
        kept = np.flatnonzero(pulse.max(axis=0) > _FAINTEST * pulse.max())
        spans[group] = first, stop = kept[0], kept[-1] + 1
        table[group, :, first:stop] = pulse[:, first:stop]
        if period_s is not None:
            # Parseval's sum; a long period has so many harmonics that a sample of them will do.
            stride = max(1, int(period_s / (4 * (length * tsamp_s + 10 * jitter_s))))
            orders = np.arange((stride + 1) / 2, period_s / min(sigmas_s) + 1, stride)
            harmonics_hz = orders / period_s
            powers = np.abs(spectrum(harmonics_hz, group) * tsamp_s / period_s) ** 2
            kept_share = np.exp(-((2 * np.pi * jitter_s * harmonics_hz) ** 2))
            variances[:, group] = 2 * stride * np.sum(powers * [kept_share, 1 - kept_share], axis=1)
    return Shapes(table, spans, groups, lead, *variances)
