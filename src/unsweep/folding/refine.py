"""Refining a fold's period, DM and acceleration, and measuring what it holds."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from unsweep.candidates import Fold, Measurement
from unsweep.folding.accumulate import TURNS, RawFold
from unsweep.folding.matching import Match, Matcher, peak_offset, profiles_of, rotations
from unsweep.folding.noise import exposure, harmonic_noise
from unsweep.observation import Header
from unsweep.physics import SPEED_OF_LIGHT_M_S
from unsweep.statistics import without_outliers

# Each round tries these offsets, in pulse widths of smearing. Staying this near to the guess
# keeps a fold from sliding to undispersed interference.
_ROUNDS = (np.linspace(-2.4, 2.4, 13), np.linspace(-0.8, 0.8, 9), np.linspace(-0.2, 0.2, 5))
# Slow noise changes with DM, and is measured only at the guess; so the sweep may change by this
# share of itself, or by this time.
_SWEEP_REACH, _SWEEP_REACH_S = 0.08, 0.015
# An acceleration is reported only if it adds this much to S/N², and no binary is wilder.
_ACCEL_GAIN = 9.0
_WILDEST_ACCEL_M_S2 = 1000.0
_DM_CURVE = np.linspace(-12, 12, 65)
_UNEQUAL_TURNS_SIGMA = 4.5


@dataclass(frozen=True, eq=False)
class _Solution:
    """Offsets from the guess, each as the turns of smearing that it makes or mends."""

    drift: float = 0.0
    bend: float = 0.0
    sweep: float = 0.0


class Refiner:
    """Works on the harmonics of a fold, where shifting a profile is a multiplication."""

    def __init__(self, raw: RawFold, header: Header, birdies_hz: np.ndarray) -> None:
        self._raw, self._guess = raw, raw.guess
        nparts, self._nsubbands, nbins = raw.cube.shape
        period_s = raw.guess.period_s
        self._count = max(1, min(nbins // 2 - 1, int(period_s / raw.tsamp_s / 2)))
        self._noise = harmonic_noise(raw, self._count, birdies_hz)
        self._whitening = self._noise.whitening
        self._harmonics = self._spectra(raw.cube)
        self._matcher = Matcher(self._noise.gains, max(raw.tsamp_s / period_s, 2 / nbins))

        self._times = (np.arange(nparts) + 0.5) / nparts - 0.5
        delays_s = header.delays_s_per_dm(raw.subband_mhz)
        self._turns_per_dm = float(np.ptp(delays_s)) / period_s
        self._sweeps = (delays_s - delays_s.mean()) / max(float(np.ptp(delays_s)), 1e-30)
        self._mean_delay_s = float(delays_s.mean())
        self._turns_per_accel = raw.duration_s**2 / (8 * SPEED_OF_LIGHT_M_S * period_s)

    def _spectra(self, profiles: np.ndarray) -> np.ndarray:
        return fft.rfft(profiles)[..., 1 : self._count + 1] * np.float32(self._noise.white**-0.5)

    def _time_turns(self, drift: np.ndarray | float, bend: np.ndarray | float) -> np.ndarray:
        return np.multiply.outer(drift, self._times) + np.multiply.outer(bend, 4 * self._times**2)

    def _by_time(self, at: _Solution) -> np.ndarray:
        """Sub-integrations, aligned in DM only."""
        turned = rotations(at.sweep * self._sweeps, self._count)
        return np.einsum("tsk,sk->tk", self._harmonics, turned)

    def _by_band(self, at: _Solution) -> np.ndarray:
        """Sub-bands, aligned in time only."""
        turned = rotations(self._time_turns(at.drift, at.bend), self._count)
        return np.einsum("tsk,tk->sk", self._harmonics, turned)

    def _summed(self, rows: np.ndarray, turns: np.ndarray) -> np.ndarray:
        return (rows * rotations(turns, self._count)).sum(axis=-2) * self._whitening

    def _match(self, at: _Solution) -> Match:
        return self._matcher.best(self._summed(self._by_band(at), at.sweep * self._sweeps))

    def _climb(self, at: _Solution, bend_range: tuple[float, float]) -> _Solution:
        """Improve one parameter at a time; about their means they are nearly independent."""
        drift, bend, sweep = at.drift, at.bend, at.sweep
        duty = self._guess.width_s / self._guess.period_s
        whole_sweep = self._guess.dm * self._turns_per_dm
        reach = max(_SWEEP_REACH * whole_sweep, _SWEEP_REACH_S / self._guess.period_s)
        for offsets in _ROUNDS:
            steps = offsets * min(duty, 0.3)
            rows = self._by_time(_Solution(drift, bend, sweep))
            profiles = self._summed(rows, self._time_turns(drift + steps, bend))
            drift += peak_offset(steps, self._matcher.snr(profiles, duty))
            if bend_range[1] > bend_range[0]:
                profiles = self._summed(rows, self._time_turns(drift, bend + steps))
                bend += peak_offset(steps, self._matcher.snr(profiles, duty))
                bend = float(np.clip(bend, *bend_range))
            rows = self._by_band(_Solution(drift, bend, sweep))
            if self._turns_per_dm:
                profiles = self._summed(rows, np.outer(sweep + steps, self._sweeps))
                sweep += peak_offset(steps, self._matcher.snr(profiles, duty))
                sweep = float(np.clip(sweep, -min(whole_sweep, reach), reach))
            duty = self._matcher.best(self._summed(rows, sweep * self._sweeps)).duty
        return _Solution(drift, bend, sweep)

    def refined(self, accel_max_m_s2: float = 0.0) -> Measurement:
        """Measure the fold at the best parameters near the guess."""
        limit = max(_WILDEST_ACCEL_M_S2, 1.5 * accel_max_m_s2, 1.5 * abs(self._guess.accel_m_s2))
        none, reach = -self._guess.accel_m_s2 * self._turns_per_accel, limit * self._turns_per_accel
        duty = self._guess.width_s / self._guess.period_s
        if abs(none) > 6 * duty:
            return self.measured(self._climb(_Solution(), (none - reach, none + reach)))
        steady = self._climb(_Solution(bend=none), (none, none))
        if reach < 0.05 * duty:
            return self.measured(steady)
        bent = self._climb(_Solution(), (none - reach, none + reach))
        steady_power, bent_power = self._match(steady).snr ** 2, self._match(bent).snr ** 2
        better = bent_power > 1.02 * steady_power + _ACCEL_GAIN
        return self.measured(bent if better and abs(bent.bend - none) < 0.99 * reach else steady)

    def measured(self, at: _Solution | None = None) -> Measurement:
        """Measure the fold at the given parameters, or at the guess itself."""
        at, guess, raw = at or _Solution(), self._guess, self._raw
        unswept = self._by_band(at)
        by_band = unswept * rotations(at.sweep * self._sweeps, self._count)
        by_time = self._by_time(at) * rotations(self._time_turns(at.drift, at.bend), self._count)
        match = self._matcher.best(by_band.sum(axis=0) * self._whitening)
        time_parts = self._matcher.parts(by_time * self._whitening, match) * len(by_time) ** 0.5
        band_parts = self._matcher.parts(by_band * self._whitening, match)

        period_s = 1 / (1 / guess.period_s - at.drift / raw.duration_s)
        accel_m_s2 = round(guess.accel_m_s2 + at.bend / self._turns_per_accel, 6)
        fairness = exposure(raw, period_s, match.phase, match.duty) ** -0.5
        dm, undispersed_snr, dm_trials, dm_snr = guess.dm, None, None, None
        if self._turns_per_dm:
            dm = max(guess.dm + at.sweep / self._turns_per_dm, 0.0)
            undispersed = self._summed(unswept, -guess.dm * self._turns_per_dm * self._sweeps)
            undispersed_snr = fairness * self._matcher.best(undispersed).snr
            half_span = _DM_CURVE * min(match.duty, 0.25) / self._turns_per_dm
            dm_trials = np.linspace(max(dm + half_span[0], 0), dm + half_span[-1], len(half_span))
            turns = np.outer((dm_trials - guess.dm) * self._turns_per_dm, self._sweeps)
            dm_snr = fairness * self._matcher.snr(self._summed(unswept, turns), match.duty)

        nbins = min(raw.cube.shape[2], max(16, 2 << self._count.bit_length()))
        centring = rotations(np.array(match.phase - 0.5), self._count)
        time_phase, freq_phase = (profiles_of(r * centring, nbins) for r in (by_time, by_band))
        has_bands = self._nsubbands > 1
        return Measurement(
            snr=fairness * match.snr,
            dm=dm,
            width_s=match.duty * period_s,
            undispersed_snr=undispersed_snr,
            band_share=without_outliers(band_parts / np.sqrt(raw.subband_shares)),
            time_share=without_outliers(time_parts),
            noise_dof=self._noise_dof(match.duty),
            fold=Fold(
                period_s=period_s,
                dm=dm,
                accel_m_s2=accel_m_s2,
                duration_s=raw.duration_s,
                peak_phase=(match.phase - (dm - guess.dm) * self._mean_delay_s / period_s) % 1,
                profile=time_phase.sum(axis=0),
                time_phase=time_phase,
                freq_phase=freq_phase if has_bands else None,
                subband_mhz=raw.subband_mhz if has_bands else None,
                dm_trials=dm_trials,
                dm_snr=dm_snr,
            ),
        )

    def _noise_dof(self, duty: float) -> float:
        """Pool the harmonics' levels; neighbours within a quarter of each other share theirs."""
        weights = self._matcher.template(duty).astype(float) ** 2 / 2
        sharing = np.maximum(np.arange(1, self._count + 1) / 2, 1)
        return 1 / max(float((weights**2 * sharing / self._noise.dof).sum()), 1e-12)

    def turns_per_period(self) -> int:
        """1, or 2 or 3 if successive turns differ, as when the guess is a harmonic."""
        nparts = len(self._raw.turns)
        if nparts < 8 or self._raw.duration_s < 4 * TURNS * self._guess.period_s:
            return 1
        turns = self._spectra(self._raw.turns.reshape(nparts, TURNS, -1)) * self._whitening
        match = self._matcher.best(turns.sum(axis=(0, 1)))
        if match.snr < 8:
            return 1
        # Cutting the profiles opposite the pulse keeps each pulse within its own turn.
        nbins = self._raw.cube.shape[2]
        shift = round((match.phase - 0.5) * nbins)
        rolled = np.roll(self._raw.turns, -shift, axis=1).reshape(nparts, TURNS, -1)
        centred = Match(match.snr, match.phase - shift / nbins, match.duty)
        heights = self._matcher.parts(self._spectra(rolled) * self._whitening, centred)
        for count in (2, 3):
            # Judged against the scatter between parts, since real pulses vary by themselves.
            wave = np.exp(2j * np.pi * np.arange(TURNS) / count)
            contrasts = heights @ wave
            scatter = np.sqrt(max(float(contrasts.var(ddof=1)), 1 / nparts) * nparts)
            if abs(contrasts.sum()) > max(_UNEQUAL_TURNS_SIGMA * scatter, 0.05 * match.snr):
                return count
        return 1
