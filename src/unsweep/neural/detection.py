"""Scoring an observation with an ensemble, in overlapping segments and passes of DM."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import torch
from scipy.special import expit

from unsweep import formats
from unsweep.candidates import PEAK_DTYPE
from unsweep.dedispersion import Dedisperser
from unsweep.folding import Guess, measure_folds
from unsweep.neural.filtering import filtered
from unsweep.neural.heads import folding_periodogram
from unsweep.neural.locating import locate
from unsweep.neural.model import Model, load_model
from unsweep.neural.network import HEADS, Output
from unsweep.neural.reach import Reach, check_reach
from unsweep.neural.subbands import cleaned, reduce, reduced_length, sections
from unsweep.observation import Observation
from unsweep.progress import track
from unsweep.searches import Periodogram
from unsweep.significance import judge
from unsweep.threads import SERIAL, Workers

_NO_BIRDIES = np.empty((0, 2))
# Half of the training examples hold a pulsar, and far fewer real beams do.
_LOG_PRIOR_ODDS = math.log(0.1)
# Below this logit from the first network, the others would not change the answer.
_HOPELESS = -3.0
_WORTH_FOLDING = -3.0
_NOISE_SNR = 5.8
_MOST_SIGNALS = 4  # in one segment and pass


@dataclass(frozen=True, kw_only=True, eq=False)
class Detection:
    """The most pulsar-like signal in an observation. Where `score` is low, that is noise."""

    score: float  # 0.5 and over means "look at this"
    network_score: float  # before the fold was checked for signs of interference
    period_s: float
    dm: float
    snr: float
    width_s: float
    dm_band: tuple[float, float]  # of the output that carried the signal
    head: str  # the most confident classifier, which gave the period
    head_scores: dict[str, float]
    reach: Reach
    start_s: float  # of the segment
    tsamp_s: float
    series: np.ndarray = field(repr=False)  # the learned series
    periodogram: Periodogram = field(repr=False)
    notes: str = ""


def detect(
    source: str | Path | Observation,
    model: Model | None = None,
    *,
    dm_min: float | None = None,
    dm_max: float | None = None,
    workers: Workers = SERIAL,
) -> Detection:
    """Clean an observation and score it, with the shipped model unless given another.

    A confident signal is folded. If it is undispersed, or confined to a few channels or moments,
    it is filtered out and the networks look again. Raises InputError, with the reason, for an
    observation that is out of the model's reach. PyTorch's own thread count applies to networks.
    """
    model = model or load_model()
    observation = source if isinstance(source, Observation) else formats.open(source)
    parts = sections(observation)
    reach = check_reach(parts[0].header, model.recipe, dm_min, dm_max)

    def detections() -> Iterator[Detection]:
        for part in parts:
            with cleaned(part, workers) as (data, birdies_hz):
                scan = _Scan(data, model, reach, birdies_hz, len(parts))
                for found in scan.run(every_signal=False):
                    yield replace(found, start_s=found.start_s + part.start_s)

    # A bright pulsar convinces neighbouring passes too, but folds best in its own.
    return max(detections(), key=lambda found: (min(found.score, 0.9), found.snr))


def find_peaks(
    data: Dedisperser,
    model: Model | None = None,
    *,
    dm_min: float | None = None,
    dm_max: float | None = None,
    birdies_hz: np.ndarray = _NO_BIRDIES,
) -> np.ndarray:
    """Every signal in a search's cleaned data that is worth a fold, as PEAK_DTYPE rows.

    The `searches` column is left at 0. Raises InputError as `check_reach` does.
    """
    model = model or load_model()
    reach = check_reach(data.header, model.recipe, dm_min, dm_max)
    rows = [
        (found.period_s, found.dm, 0.0, found.snr, found.width_s, 0)
        for found in _Scan(data, model, reach, birdies_hz).run(every_signal=True)
        if found.network_score > expit(2 * _WORTH_FOLDING)
    ]
    return np.array(rows, PEAK_DTYPE)


def segment_starts(nsamples: int, length: int) -> list[int]:
    """Evenly spaced segments that cover everything and overlap by half or more."""
    count = 1 + math.ceil(2 * (nsamples - length) / length)
    return np.linspace(0, nsamples - length, count).astype(int).tolist()


class _Scan:
    """Runs the ensemble over every segment, in every pass."""

    def __init__(
        self,
        data: Dedisperser,
        model: Model,
        reach: Reach,
        birdies_hz: np.ndarray,
        nsections: int = 1,
    ) -> None:
        self._data, self._model, self._reach, self._birdies_hz = data, model, reach, birdies_hz
        self._recipe = model.recipe
        nsamples = reduced_length(data, model.recipe)
        # A little more than a segment is better taken whole than twice.
        whole = nsamples <= 1.25 * model.recipe.nsamples
        self._length = nsamples if whole else model.recipe.nsamples
        starts = segment_starts(nsamples, self._length)
        self._windows = [(offset, start) for offset in reach.dm_offsets for start in starts]
        self._log_prior = _LOG_PRIOR_ODDS - math.log(nsections * len(self._windows))

    def run(self, every_signal: bool) -> Iterator[Detection]:
        recipe = self._recipe
        for offset, start in track(self._windows, "Running the network"):
            subbands = reduce(self._data, recipe, self._reach, offset, start, self._length)
            bands_hz = self._birdies_hz
            passed_over: list[str] = []
            for _ in range(_MOST_SIGNALS):
                subbands = filtered(subbands, bands_hz, recipe, -offset / self._reach.dm_scale)
                found = self._look(subbands, offset, start)
                if found.network_score > expit(_WORTH_FOLDING):
                    found = self._checked(found)
                if not self._wanted(found):
                    found = replace(found, score=0.0, notes="outside the DMs asked for")
                if not every_signal or self._wanted(found):
                    notes = filter(None, [found.notes, *passed_over])
                    yield replace(found, notes="; ".join(notes))
                if found.network_score < 0.5 or (found.score >= 0.5 and not every_signal):
                    break
                passed_over.append(f"a {found.period_s:.6g} s signal was filtered out")
                bands_hz = self._comb_hz(found)

    def _wanted(self, found: Detection) -> bool:
        low, high = self._reach.wanted_dms
        slack = found.width_s / self._data.header.sweep_s_per_dm
        return low - slack <= found.dm <= high + slack

    def _comb_hz(self, found: Detection) -> np.ndarray:
        """The bands of a signal's harmonics, wider for a brighter one."""
        orders = np.arange(1, found.period_s / self._recipe.tsamp_s / 2)
        width_hz = np.clip(found.snr / 3, 4, 40) / (self._length * self._recipe.tsamp_s)
        width_hz = min(width_hz, 0.15 / found.period_s)
        return np.column_stack([orders / found.period_s, np.full(len(orders), width_hz)])

    @torch.inference_mode()
    def _outputs(self, subbands: np.ndarray) -> list[Output]:
        batch = torch.from_numpy(subbands)[None].to(self._model.device)
        first, *others = self._model.networks
        outputs = [first(batch)]
        if outputs[0].logit > _HOPELESS:
            outputs += [network(batch) for network in others]
        return outputs

    def _look(self, subbands: np.ndarray, offset: float, start: int) -> Detection:
        recipe, scale = self._recipe, self._reach.dm_scale
        outputs = self._outputs(subbands)
        score = float(expit(np.mean([float(o.logit) for o in outputs]) + self._log_prior))
        head_logits = torch.cat([output.head_logits for output in outputs]).cpu().numpy()
        head = int(head_logits.mean(axis=0).argmax())
        output = outputs[head_logits[:, head].argmax()]
        channel = int(output.channels[0, head])
        series = output.series[0, channel].cpu().numpy()

        # The Fourier heads' periods are too coarse to fold at, so the nearest FFA peak is taken.
        folded = folding_periodogram(series, recipe)
        misses_hz = np.abs(1 / folded.periods_s - 1 / float(output.periods_s[0, head]))
        near = misses_hz <= misses_hz.min() + 4 / (self._length * recipe.tsamp_s)
        period_s = float(folded.periods_s[near][folded.snr[near].argmax()])

        # A bright signal can come from well outside the band.
        margin = (recipe.dms[1] - recipe.dms[0]) / 2
        dms = max(recipe.dms[0] - margin, -offset / scale), recipe.dms[1] + margin
        period_s, dm, width_s, snr = locate(subbands, period_s, dms, recipe)
        low, high = recipe.dm_bands[channel]
        head_scores = expit(head_logits.mean(axis=0) + self._log_prior).tolist()
        return Detection(
            score=score,
            network_score=score,
            period_s=period_s,
            dm=max(offset + scale * dm, 0.0),
            snr=snr,
            width_s=width_s,
            dm_band=(max(offset + scale * low, 0.0), offset + scale * high),
            head=HEADS[head],
            head_scores=dict(zip(HEADS, head_scores, strict=True)),
            reach=self._reach,
            start_s=start * recipe.tsamp_s,
            tsamp_s=recipe.output_tsamp_s,
            series=series,
            periodogram=folded,
        )

    def _checked(self, found: Detection) -> Detection:
        """Fold the data themselves, and lower the score if the fold looks like interference."""
        guess = Guess(found.period_s, found.dm, width_s=found.width_s)
        (fold,) = measure_folds(self._data, [guess], birdies_hz=self._birdies_hz)
        # Significance is the network's to judge, unless the fold shows no more than noise would.
        steady_snr = max(fold.snr, found.snr) * fold.band_share * fold.time_share
        verdict = judge(fold, log_false=(_NOISE_SNR**2 - steady_snr**2) / 2)
        return replace(
            found,
            score=min(found.score, verdict.score),
            period_s=fold.period_s,
            dm=fold.dm,
            snr=fold.snr,
            width_s=fold.width_s,
            notes=verdict.notes,
        )
