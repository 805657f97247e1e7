"""Interference and red noise. Heights are in units of one sample's noise in one channel."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from unsweep.compiled import kernel
from unsweep.errors import InputError
from unsweep.observation import Header
from unsweep.simulation.sources import Pulsar, check_fields

Range = tuple[float, float]

_RED_FLAT_BELOW_HZ = 0.05
_MAX_EVENTS = 10**7

# A rectangle in time and frequency, whose height varies across it as 1 + ½ cos(ripple·c + phase).
EVENT = np.dtype(
    [(name, np.int64) for name in ("start", "stop", "first_channel", "stop_channel")]
    + [(name, np.float64) for name in ("height", "noise_gain", "ripple", "phase")]
)
NOISY_CHANNEL = np.dtype(
    [("channel", np.int64)]
    + [(name, np.float64) for name in ("noise_gain", "height", "period_samples", "duty", "phase")]
)


@dataclass(frozen=True)
class Periodic:
    """Undispersed pulses, as from a radar. `snr` is that of the whole observation's fold."""

    period_s: float
    snr: float
    duty_cycle: float = 0.1
    band_mhz: Range | None = None

    def as_pulsar(self) -> Pulsar:
        width_s = self.duty_cycle * self.period_s
        return Pulsar(self.period_s, 0, self.snr, width_s, modulation=0.2, band_mhz=self.band_mhz)


@dataclass(frozen=True, kw_only=True)
class Interference:
    """What spoils an observation. Each kind is off until its first field is set.

    A pair is a range from which each channel or event draws its own value, log-uniformly.
    `Interference.typical()` turns on all but `periodic`, strongly enough to ruin a search that
    does not clean.
    """

    noisy_fraction: float = 0.0  # of the channels
    noisy_gain: Range = (1.5, 4.0)  # on their noise
    pulsed_height: Range = (1.0, 4.0)  # of the square wave in each; (0, 0) for none
    pulsed_period_s: Range = (0.02, 2.0)

    spikes_per_s: float = 0.0  # broadband and undispersed
    spike_snr: Range = (30.0, 300.0)  # at DM 0
    spike_width_s: Range = (0.0002, 0.005)

    patches_per_s: float = 0.0
    patch_height: Range = (0.5, 3.0)
    patch_duration_s: Range = (0.1, 1.5)
    patch_band_fraction: Range = (0.01, 0.08)

    mains_snr: float = 0.0  # of the fundamental at DM 0, over the whole observation
    mains_hz: float = 50.0
    mains_harmonics: int = 6  # the nth has 1/n of the amplitude
    mains_wander_hz: float = 0.005

    red_knee_hz: float = 0.0  # where red and white power are equal, in the sum of all channels
    red_index: float = 3.0  # power goes as frequency to minus this

    periodic: tuple[Periodic, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "periodic", tuple(self.periodic))
        lengths = ("pulsed_period_s", "spike_width_s", "patch_duration_s", "patch_band_fraction")
        check_fields(self, positive=("noisy_gain", "mains_hz", *lengths))
        if max(self.noisy_fraction, *self.patch_band_fraction) > 1:
            raise InputError("Interference noisy_fraction and patch_band_fraction cannot exceed 1")

    @classmethod
    def typical(cls, **changes: Any) -> "Interference":
        """The benchmarks' interference, with any fields changed."""
        preset = cls(
            noisy_fraction=0.02,
            spikes_per_s=1 / 4,
            patches_per_s=1 / 8,
            mains_snr=150.0,
            red_knee_hz=3.0,
        )
        return replace(preset, **changes)


class InterferencePlan:
    """One draw of an `Interference` for one observation, but for its `periodic` sources."""

    def __init__(self, settings: Interference, header: Header, rng: np.random.Generator) -> None:
        # A stream each, so that changing one kind leaves the others as they were.
        streams = rng.spawn(5)
        self.noisy_channels = _noisy_channels(settings, header, streams[0])
        self.spikes = _spikes(settings, header, streams[1])
        self.patches = _patches(settings, header, streams[2])
        self._red, self._red_per_sample = _red_noise(settings, header, streams[3])

        orders = np.arange(1, settings.mains_harmonics + 1 if settings.mains_snr else 1)
        height = settings.mains_snr * np.sqrt(2 / (header.nsamples * header.nchans))
        turns_per_sample = settings.mains_hz * header.tsamp_s
        phases = np.exp(2j * np.pi * streams[4].random(len(orders)))
        self._mains = height / orders * np.sinc(orders * turns_per_sample) * phases
        wander_s = streams[4].uniform(40, 120)
        self._mains_timing = np.array(
            [
                2 * np.pi * turns_per_sample,
                settings.mains_wander_hz * wander_s,
                2 * np.pi * header.tsamp_s / wander_s,
                streams[4].uniform(0, 2 * np.pi),
            ]
        )
        # Not quite flat, so that subtracting each sample's mean is no perfect cure.
        across = np.linspace(0, 2 * np.pi, header.nchans, endpoint=False)
        spectrum = 1 + 0.2 * np.cos(across + streams[4].uniform(0, 2 * np.pi))
        self._spectrum = (spectrum / spectrum.mean()).astype(np.float32)

    def add_to(self, tile: np.ndarray, start: int) -> None:
        """Spoil the pure noise in `tile`, whose first row is sample `start`."""
        _add_noisy_channels(tile, start, self.noisy_channels)
        _add_events(tile, start, self.patches)
        _add_events(tile, start, self.spikes)
        if len(self._mains) or self._red_per_sample:
            _add_broadband(
                tile, start, self._spectrum, self._red, self._red_per_sample,
                self._mains, self._mains_timing,
            )  # fmt: skip


def _draw(bounds: Range, count: int, rng: np.random.Generator) -> np.ndarray:
    fractions = rng.random(count)
    return bounds[0] ** (1 - fractions) * bounds[1] ** fractions


def _noisy_channels(settings: Interference, header: Header, rng: np.random.Generator) -> np.ndarray:
    count = round(settings.noisy_fraction * header.nchans)
    channels = np.zeros(count, NOISY_CHANNEL)
    channels["channel"] = np.sort(rng.choice(header.nchans, count, replace=False))
    channels["noise_gain"] = _draw(settings.noisy_gain, count, rng)
    channels["height"] = _draw(settings.pulsed_height, count, rng)
    channels["period_samples"] = _draw(settings.pulsed_period_s, count, rng) / header.tsamp_s
    channels["duty"] = rng.uniform(0.05, 0.3, count)
    channels["phase"] = rng.random(count)
    return channels


def _events(per_s: float, length_s: Range, header: Header, rng: np.random.Generator) -> np.ndarray:
    if per_s * header.duration_s > _MAX_EVENTS:
        raise InputError(f"{per_s:g} events a second make over {_MAX_EVENTS:,} in all")
    count = rng.poisson(per_s * header.duration_s)
    events = np.zeros(count, EVENT)
    events["start"] = np.sort(rng.integers(header.nsamples, size=count))
    events["stop"] = events["start"] + np.ceil(_draw(length_s, count, rng) / header.tsamp_s)
    events["stop_channel"] = header.nchans
    events["noise_gain"] = 1
    events["ripple"] = 2 * np.pi * rng.uniform(0.5, 3, count) / header.nchans
    events["phase"] = rng.uniform(0, 2 * np.pi, count)
    return events


def _spikes(settings: Interference, header: Header, rng: np.random.Generator) -> np.ndarray:
    spikes = _events(settings.spikes_per_s, settings.spike_width_s, header, rng)
    cells = (spikes["stop"] - spikes["start"]) * header.nchans
    spikes["height"] = _draw(settings.spike_snr, len(spikes), rng) / np.sqrt(cells)
    return spikes


def _patches(settings: Interference, header: Header, rng: np.random.Generator) -> np.ndarray:
    patches = _events(settings.patches_per_s, settings.patch_duration_s, header, rng)
    fractions = _draw(settings.patch_band_fraction, len(patches), rng)
    widths = np.ceil(fractions * header.nchans).astype(np.int64).clip(1, header.nchans)
    patches["first_channel"] = rng.integers(header.nchans - widths + 1)
    patches["stop_channel"] = patches["first_channel"] + widths
    patches["ripple"] *= header.nchans / widths
    patches["height"] = _draw(settings.patch_height, len(patches), rng)
    patches["noise_gain"] = 1 + patches["height"] / 8  # More power brings more noise.
    return patches


def _red_noise(
    settings: Interference, header: Header, rng: np.random.Generator
) -> tuple[np.ndarray, float]:
    """Red noise on a grid just fine enough to interpolate, and its points per sample."""
    if settings.red_knee_hz == 0:
        return np.zeros(2), 0.0
    step_s = max(header.tsamp_s, 1 / (128 * settings.red_knee_hz))
    count = int(header.duration_s / step_s) + 2
    size = 2 ** math.ceil(math.log2(2 * count))  # Twice the length, or the ends would meet.
    freqs_hz = np.fft.rfftfreq(size, step_s)
    flat_hz = min(_RED_FLAT_BELOW_HZ, settings.red_knee_hz / 10)
    gains = (settings.red_knee_hz / np.hypot(freqs_hz, flat_hz)) ** (settings.red_index / 2)
    white = rng.normal(0, np.sqrt(header.tsamp_s / step_s / header.nchans), size)
    red = np.fft.irfft(np.fft.rfft(white) * gains, size)[:count]
    return red - red.mean(), header.tsamp_s / step_s


@kernel
def _add_noisy_channels(tile: np.ndarray, start: int, channels: np.ndarray) -> None:
    for noisy in channels:
        raised = 4 * (noisy.noise_gain - 1)
        turns_per_sample = 1 / noisy.period_samples
        for row in range(len(tile)):
            turns = (start + row) * turns_per_sample + noisy.phase
            pulse = noisy.height if turns - np.floor(turns) < noisy.duty else 0.0
            tile[row, noisy.channel] = tile[row, noisy.channel] * noisy.noise_gain + raised + pulse


@kernel
def _add_events(tile: np.ndarray, start: int, events: np.ndarray) -> None:
    for event in events:
        if event.start >= start + len(tile):
            break
        if event.stop <= start:
            continue
        for channel in range(event.first_channel, event.stop_channel):
            height = event.height * (1 + 0.5 * math.cos(event.ripple * channel + event.phase))
            for row in range(max(event.start - start, 0), min(event.stop - start, len(tile))):
                tile[row, channel] = tile[row, channel] * event.noise_gain + height


@kernel
def _add_broadband(
    tile: np.ndarray,
    start: int,
    spectrum: np.ndarray,
    red: np.ndarray,
    red_per_sample: float,
    mains: np.ndarray,
    timing: np.ndarray,
) -> None:
    for row in range(len(tile)):
        sample = start + row
        place = min(sample * red_per_sample, len(red) - 1.000001)
        below = int(place)
        level = red[below] + (place - below) * (red[below + 1] - red[below])
        if len(mains):
            angle = timing[0] * sample + timing[1] * math.sin(timing[2] * sample + timing[3])
            turn = complex(math.cos(angle), math.sin(angle))
            harmonic = turn
            for amplitude in mains:
                level += (amplitude * harmonic).real
                harmonic *= turn
        height = np.float32(level)
        for channel in range(len(spectrum)):
            tile[row, channel] += height * spectrum[channel]
