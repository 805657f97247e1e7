"""Pulsars and bursts that a search should be able to find, spread so that they seldom meet."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from unsweep.errors import InputError
from unsweep.observation import Header, Observation
from unsweep.pipeline.detection import periodic_settings, plan_for
from unsweep.pipeline.sections import sections_of
from unsweep.settings import Settings
from unsweep.simulation import Burst, Component, Pulsar

# In one search: more would crowd each other, and fewer would need more searches.
_MOST_OF_A_KIND = 25
_PERIODS_S = (0.002, 5.0)
_FEWEST_TURNS, _FEWEST_SAMPLES_A_TURN = 16, 8
_DUTIES = (0.01, 0.15)
_WIDEST_BURST_S = 0.03
_MOST_SMEARED_DUTY = 0.25
_FEWEST_SWEEP_WIDTHS = 4.0


class Population:
    """What the settings cover of one observation."""

    def __init__(self, observation: Observation, settings: Settings) -> None:
        self._header = header = observation.header
        self._settings = settings
        each = sections_of(observation, settings)[0].header
        dms = plan_for(each, settings).dms
        self._dms = float(dms[0]), float(dms[-1])
        if header.sweep_s_per_dm:
            fitting = 0.5 * each.duration_s / header.sweep_s_per_dm
            self._dms = self._dms[0], float(np.clip(fitting, *self._dms))
        longest_s = periodic_settings(settings, np.empty((0, 2))).longest_s(each.duration_s)
        shortest_s = max(settings.period_min, _FEWEST_SAMPLES_A_TURN * header.tsamp_s)
        longest_s = min(longest_s, each.duration_s / _FEWEST_TURNS)
        self._periods_s = shortest_s, longest_s
        if shortest_s < _PERIODS_S[1] and longest_s > _PERIODS_S[0]:
            self._periods_s = max(shortest_s, _PERIODS_S[0]), min(longest_s, _PERIODS_S[1])
        self._periodic = settings.searches != ("pulse",) and shortest_s < longest_s
        self._single = "pulse" in settings.searches
        if not self._periodic and not self._single:
            raise InputError("no period that is searched fits in it 16 times", header.name)

    def batches(
        self, count: int, snr_range: tuple[float, float], rng: np.random.Generator
    ) -> list[list[Pulsar | Burst]]:
        """`count` sources, half of each kind if both are searched for, as many searches' worth."""

        def draw(make: Callable[..., Pulsar | Burst], total: int) -> Iterator[list[Pulsar | Burst]]:
            for number in shares_of(total, -(-total // _MOST_OF_A_KIND)):
                # A Latin hypercube: no two share a stretch of S/N, of DM, or of period or time.
                places = np.argsort(rng.random((4, number)), axis=1) + rng.random((4, number))
                rows = (places.T / number).tolist()
                yield [make(_between(snr_range, level), *rest, rng=rng) for level, *rest in rows]

        number = self._periodic * (count // 2 if self._single else count)
        # Apart, since pulsars would claim some bursts, and each kind adds to the other's noise.
        return [*draw(self._pulsar, number), *draw(self._burst, count - number)]

    def _pulsar(self, snr: float, *shares: float, rng: np.random.Generator) -> Pulsar:
        header, (period, dm, duty) = self._header, shares
        period_s = _between(self._periods_s, period)
        trials = np.linspace(*self._dms, 256)
        sharp = trials[header.observed_width_s(trials) < _MOST_SMEARED_DUTY * period_s]
        if not len(sharp):
            period_s = float(header.observed_width_s(trials[0])) / _MOST_SMEARED_DUTY
            sharp = trials[:1]
        width_s = self._told_from_interference(period_s * _between(_DUTIES, duty))
        return Pulsar(
            period_s, self._dm(dm, width_s, sharp[0], sharp[-1]), snr, width_s,
            accel_m_s2=self._settings.accel_max * rng.uniform(-1, 1), phase=rng.random(),
            modulation=rng.uniform(0, 0.8), nulling=rng.uniform(0, 0.4) * (rng.random() < 0.2),
            **_emission(header, width_s, rng),
        )  # fmt: skip

    def _burst(self, snr: float, *shares: float, rng: np.random.Generator) -> Burst:
        header, (time, dm, width) = self._header, shares
        widest_s = min(self._settings.width_max, _WIDEST_BURST_S, header.duration_s / 500)
        width_s = _between((header.tsamp_s, max(widest_s, header.tsamp_s)), width)
        width_s = self._told_from_interference(width_s)
        dm = self._dm(dm, width_s, *self._dms)
        room_s = max(header.duration_s - dm * header.sweep_s_per_dm, 0)
        time_s = (0.01 + 0.98 * time) * room_s
        return Burst(time_s, dm, snr, width_s, **_emission(header, width_s, rng))

    def _told_from_interference(self, width_s: float) -> float:
        """No wider than the longest sweep can show to be dispersed."""
        longest_s = self._dms[1] * self._header.sweep_s_per_dm
        return (
            min(width_s, max(longest_s / _FEWEST_SWEEP_WIDTHS, self._header.tsamp_s))
            if longest_s
            else width_s
        )

    def _dm(self, share: float, width_s: float, low: float, high: float) -> float:
        header = self._header
        if header.sweep_s_per_dm:
            least_s = _FEWEST_SWEEP_WIDTHS * max(width_s, header.tsamp_s)
            low = np.clip(least_s / header.sweep_s_per_dm, low, high)
        return float(low + share * (high - low))


def shares_of(total: int, parts: int) -> list[int]:
    """Whole numbers, as nearly equal as can be, that sum to `total`."""
    return [(total + part) // parts for part in range(parts)]


def _between(ends: tuple[float, float], share: float) -> float:
    return float(ends[0] * (ends[1] / ends[0]) ** share)


def _emission(header: Header, width_s: float, rng: np.random.Generator) -> dict[str, Any]:
    shoulder = Component(width_s * rng.normal(0, 0.8), width_s, rng.uniform(0.2, 0.7))
    emission: dict[str, Any] = {"components": (shoulder,) * (rng.random() < 0.3)}
    if header.nchans > 1:
        emission["scattering_s"] = width_s * rng.uniform(0, 0.7) * (rng.random() < 0.3)
        emission["spectral_index"] = rng.normal(0, 1.0)
    return emission
