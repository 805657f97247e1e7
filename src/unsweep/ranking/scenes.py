"""The simulated beams on which the shipped ranker is trained and tested, each from its seed.

They are small, as a ranker sees only ratios. Test scenes have other bands, and only kinds of
interference that no training scene has.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from unsweep.observation import Observation
from unsweep.simulation import (
    Burst,
    Component,
    Interference,
    Pulsar,
    Rrat,
    Source,
    make_header,
    simulated,
)

TRAINING_BANDS_MHZ = (150, 350, 820, 1400, 3000)
TEST_BANDS_MHZ = (220, 600, 2100)


@dataclass(frozen=True, eq=False)
class Scene:
    observation: Observation
    sources: list[Source]  # the astrophysical ones, and each pulse of an RRAT as a burst
    options: dict[str, Any]  # of the search


class _Draws:
    """One beam's random choices."""

    def __init__(self, seed: int, bands_mhz: tuple[int, ...], series: bool) -> None:
        self.rng = rng = np.random.default_rng(seed)
        centre_mhz, half = rng.choice(bands_mhz), rng.uniform(0.06, 0.25)
        self.low_mhz, self.high_mhz = centre_mhz * (1 - half), centre_mhz * (1 + half)
        self.header = make_header(
            self.low_mhz, self.high_mhz, int(rng.choice([32, 64, 64, 128])), self.log(1e-4, 1.5e-3),
            2**16 if series else 2**15, 32 if series else int(rng.choice([1, 2, 4, 8, 8, 8, 32])),
            series_dm=0.0 if series else None,
        )  # fmt: skip
        self.tsamp_s, self.duration_s = self.header.tsamp_s, self.header.duration_s
        self.longest_sweep_s = self.tsamp_s * self.log(200, 900)

    def log(self, low: float, high: float) -> float:
        return float(low * (high / low) ** self.rng.random())

    def chance(self, probability: float) -> bool:
        return bool(self.rng.random() < probability)

    def band(self, least: float, most: float) -> tuple[float, float]:
        share = max(self.log(least, most), 1.01 / self.header.nchans)
        width_mhz = min(share, 1.0) * (self.high_mhz - self.low_mhz)
        low_mhz = self.low_mhz + self.rng.random() * (self.high_mhz - self.low_mhz - width_mhz)
        return low_mhz, low_mhz + width_mhz

    def time_s(self) -> float:
        return self.rng.uniform(0.02, 0.93) * self.duration_s

    def dm(self, width_s: float, fewest_widths: float) -> float:
        if self.header.nchans == 1:
            return 0.0
        longest_s = 0.95 * self.longest_sweep_s
        shortest_s = min(fewest_widths * width_s, longest_s)
        draw = self.log if self.chance(0.5) else self.rng.uniform
        return draw(shortest_s, longest_s) / self.header.sweep_s_per_dm

    def snr(self) -> float:
        return self.log(30, 300) if self.chance(0.15) else self.log(7, 30)

    def emission(self, width_s: float) -> dict[str, Any]:
        extra = [
            Component(width_s * self.rng.normal(0, 2), width_s * self.log(0.4, 2), self.log(0.2, 1))
            for _ in range(self.rng.choice([0, 0, 0, 1, 1, 2]))
        ]
        return {
            "components": extra,
            "scattering_s": width_s * self.log(0.2, 2) * self.chance(0.25),
            "spectral_index": self.rng.normal(-0.5, 2),
        }

    def scintillated(self, source: Source) -> list[Source]:
        """The source as it is, in part of the band, or with bright patches in it."""
        if self.header.nchans == 1 or self.chance(0.55):
            return [source]
        # An RRAT's parts would each pulse on other turns.
        if self.chance(0.4) or isinstance(source, Rrat):
            return [replace(source, band_mhz=self.band(0.22, 0.8))]
        return [
            replace(source, snr=source.snr * self.rng.uniform(0.25, 0.6), band_mhz=band)
            for band in (None, self.band(0.06, 0.3), self.band(0.06, 0.3))
        ]

    def pulsar(self) -> Pulsar:
        period_s = self.log(12 * self.tsamp_s, self.duration_s / 12)
        width_s = min(max(period_s * self.log(0.008, 0.35), self.tsamp_s), self.longest_sweep_s / 3)
        dm = self.dm(width_s, 1.2)
        if self.header.nchans > 1:  # Keep the smearing within a channel well under a turn.
            dm = min(dm, 0.2 * period_s * self.header.nchans / self.header.sweep_s_per_dm)
        emission = self.emission(width_s) if width_s < 0.15 * period_s else {}
        if emission and self.chance(0.15):
            emission["components"].append(Component(period_s / 2, width_s, self.log(0.2, 1)))
        return Pulsar(
            period_s, dm, self.snr(), width_s, phase=self.rng.random(),
            nulling=self.rng.uniform(0.1, 0.65) * self.chance(0.35),
            null_turns=self.log(2, max(self.duration_s / period_s / 3, 3)),
            modulation=self.rng.uniform(0, 1.2) * self.chance(0.6),
            jitter_s=width_s * self.rng.uniform(0, 0.5) * self.chance(0.4), **emission,
        )  # fmt: skip

    def burst(self) -> Burst:
        width_s = self.tsamp_s * self.log(1, 50)
        dm = self.dm(width_s, 2.5)
        return Burst(self.time_s(), dm, self.snr(), width_s, **self.emission(width_s))

    def rrat(self) -> Rrat:
        width_s = self.tsamp_s * self.log(1, 16)
        period_s = self.duration_s / self.log(15, 80)
        pulses = int(self.log(2, 12))
        return Rrat(period_s, self.dm(width_s, 8), self.log(8, 40), width_s, pulses=pulses)

    def transmitter(self, **changes: Any) -> Pulsar:
        period_s = self.log(8 * self.tsamp_s, self.duration_s / 10)
        width_s = period_s * self.log(0.02, 0.45)
        plain = Pulsar(period_s, 0, self.log(10, 150), width_s, phase=self.rng.random())
        return replace(plain, **changes)

    def flash(self, time_s: float, width: float, band_mhz: tuple[float, float]) -> Burst:
        return Burst(time_s, 0, self.log(10, 80), width * self.tsamp_s, band_mhz=band_mhz)

    def background(self) -> Interference:
        """Some of the simulator's own kinds."""
        mains = Interference(
            mains_snr=self.log(10, 300) * self.chance(0.5),
            mains_hz=float(self.rng.choice([50, 60])) + self.rng.normal(0, 0.03),
            red_knee_hz=self.log(5, 200) / self.duration_s * self.chance(0.5),
        )
        if self.header.nchans == 1:  # Nothing else in a series can be told from a source.
            return mains
        return replace(
            mains,
            noisy_fraction=self.log(0.02, 0.12) * self.chance(0.5),
            pulsed_height=(0.1, 3.0),
            spikes_per_s=self.log(2, 40) / self.duration_s * self.chance(0.6),
            spike_snr=(8.0, 200.0),
            spike_width_s=(self.tsamp_s, 40 * self.tsamp_s),
            patches_per_s=self.log(2, 30) / self.duration_s * self.chance(0.6),
            patch_duration_s=(10 * self.tsamp_s, 2000 * self.tsamp_s),
            patch_band_fraction=(0.01, 0.3),
        )


def _radar(d: _Draws) -> Iterator[Source]:
    yield d.transmitter(band_mhz=d.band(0.5, 1), spectral_index=d.rng.normal(0, 3))


def _beacons(d: _Draws) -> Iterator[Source]:
    for _ in range(3):
        yield d.transmitter(band_mhz=d.band(0.01, 0.12))


def _relay(d: _Draws) -> Iterator[Source]:
    """Narrow bands that pulse at one rate, but out of step, which some DM always mends."""
    first = d.transmitter()
    for _ in range(d.rng.integers(2, 4)):
        yield replace(first, band_mhz=d.band(0.01, 0.06), phase=d.rng.random())


def _intermittent(d: _Draws) -> Iterator[Source]:
    whole = d.transmitter(band_mhz=d.band(0.03, 1))
    yield replace(whole, nulling=0.7, null_turns=max(d.duration_s / whole.period_s / 4, 1))


def _blips(d: _Draws) -> Iterator[Source]:
    for _ in range(8):
        yield d.flash(d.time_s(), d.log(1, 60), d.band(0.01, 0.15))


def _flashes(d: _Draws) -> Iterator[Source]:
    for _ in range(6):
        yield d.flash(d.time_s(), d.log(1, 150), d.band(0.15, 1))


def _hopping(d: _Draws) -> Iterator[Source]:
    """Trains of short pulses, each in another narrow band."""
    for start_s in (d.time_s(), d.time_s()):
        width = d.log(2, 20)
        for hop in range(5):
            yield d.flash(start_s + 3 * hop * width * d.tsamp_s, width, d.band(0.02, 0.08))


def _drifting(d: _Draws) -> Iterator[Source]:
    """Oscillators whose rate slides by a turn or so over the observation."""
    for _ in range(3):
        steady = d.transmitter(band_mhz=d.band(0.03, 0.6), modulation=0.8)
        bend = d.rng.normal(0, 0.5) * steady.period_s / d.duration_s**2
        most_m_s2 = 2e7 / d.duration_s  # within what the simulator takes
        accel_m_s2 = float(np.clip(2.4e9 * bend, -most_m_s2, most_m_s2))
        yield replace(steady, accel_m_s2=accel_m_s2, jitter_s=0.3 * steady.width_s)


def _packets(d: _Draws) -> Iterator[Source]:
    """Messages of a few pulses in one part of the band."""
    band_mhz, width = d.band(0.05, 0.5), d.log(1, 12)
    for _ in range(4):
        width_s = width * d.tsamp_s
        later = [Component(width_s * d.log(2, 30), width_s) for _ in range(4)]
        yield replace(d.flash(d.time_s(), width, band_mhz), components=tuple(later))


Kind = Callable[[_Draws], Iterator[Source]]
TRAINING_KINDS: tuple[Kind, ...] = (_radar, _beacons, _relay, _intermittent, _blips, _flashes)
TEST_KINDS: tuple[Kind, ...] = (_hopping, _drifting, _packets)


def scene(seed: int, *, test: bool = False, series: bool = False) -> Scene:
    """A beam, or a dedispersed `series`, with a few sources and some interference."""
    d = _Draws(seed, TEST_BANDS_MHZ if test else TRAINING_BANDS_MHZ, series)
    sources: list[Source] = [d.pulsar() for _ in range(1 if series else 3)]
    sources += [d.burst(), d.burst(), d.rrat() if d.chance(0.5) else d.burst()]
    signals = [part for source in sources for part in d.scintillated(source)]
    options: dict[str, Any] = {"folds": 16, "threads": 1}
    if not series:
        for kind in TEST_KINDS if test else TRAINING_KINDS:
            signals += kind(d) if d.chance(0.7 if test else 0.4) else ()
        # Other tools' folds and events come from data that were cleaned less well.
        options["clean"] = test or d.chance(0.8)
        options["dm_max"] = d.longest_sweep_s / d.header.sweep_s_per_dm
    interference = None if test else d.background()
    observation = simulated(d.header, signals, interference, seed)
    for signal, train in zip(signals, observation.trains, strict=True):
        if isinstance(signal, Rrat):
            pulses = zip(train.times_s.tolist(), train.snrs.tolist(), strict=True)
            sources += [Burst(time_s, signal.dm, snr, signal.width_s) for time_s, snr in pulses]
    return Scene(observation, sources, options)
