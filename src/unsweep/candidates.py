"""What a search finds: sources, the data behind them, and one beam's whole result."""

from dataclasses import dataclass, field
from enum import IntFlag
from typing import Any, Literal

import numpy as np

from unsweep.observation import Header

LOOK_SCORE = 0.5  # from here up, a candidate is worth a look

# One row per boxcar detection, or per pulse once they are clustered. Times are pulse centres.
EVENT_DTYPE = np.dtype([("time_s", "f8"), ("dm", "f4"), ("snr", "f4"), ("width_s", "f4")])
# One row per periodic detection in one series. `searches` holds Search flags.
PEAK_DTYPE = np.dtype(
    [("period_s", "f8")]
    + [(name, "f4") for name in ("dm", "accel_m_s2", "snr", "width_s")]
    + [("searches", "u1")],
    align=True,
)


class Search(IntFlag):
    FFT = 1
    FFA = 2
    PULSE = 4
    NET = 8

    def label(self) -> str:
        """Such as "fft+pulse"."""
        return "+".join(str(member.name).lower() for member in self)


@dataclass(frozen=True, kw_only=True, eq=False)
class Fold:
    """Data folded and aligned at their best period, DM and acceleration."""

    period_s: float
    dm: float
    accel_m_s2: float = 0.0
    duration_s: float
    peak_phase: float = 0.0  # the pulse's `spin_phase`, in turns
    profile: np.ndarray  # (bins,); the images below sum to it, up to scale and offset
    time_phase: np.ndarray | None = None  # (sub-integrations, bins), earliest first
    freq_phase: np.ndarray | None = None  # (sub-bands, bins), highest frequency first
    subband_mhz: np.ndarray | None = None
    dm_trials: np.ndarray | None = None
    dm_snr: np.ndarray | None = None  # S/N, or the writing tool's own statistic, at each trial


@dataclass(frozen=True, kw_only=True, eq=False)
class Cutout:
    """The data around one pulse, in units of their noise."""

    start_s: float  # the left edge of the first column of both images
    step_s: float
    waterfall: np.ndarray  # (sub-bands, time), dedispersed, highest frequency first
    subband_mhz: np.ndarray
    dm_time: np.ndarray | None = None  # (DM trials, time); None for a dedispersed series
    dm_trials: np.ndarray | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class DmResponse:
    """A source's greatest S/N at each DM, and the fitted curve of Cordes and McLaughlin (2003)."""

    dms: np.ndarray
    snr: np.ndarray
    fitted: np.ndarray | None = None  # None where no curve fits


@dataclass(frozen=True, kw_only=True, eq=False)
class Measurement:
    """What the data say of one fold or one pulse, before it is judged."""

    snr: float
    dm: float
    width_s: float
    time_s: float = np.nan  # of a single pulse
    undispersed_snr: float | None = None  # at DM 0; None where there are no channels to tell
    # The shares of the S/N that are left without a few dominant sub-bands, or sub-integrations.
    band_share: float = 1.0
    time_share: float = 1.0
    noise_dof: float = np.inf  # the degrees of freedom with which its noise is known
    # For a pulse in a list of events: the log chance of its brightest events far from its DM,
    # and the features of its S/N against DM.
    log_strays: float = 0.0
    shape: dict[str, float] = field(default_factory=dict)
    fold: Fold | None = None
    cutout: Cutout | None = None

    @property
    def period_s(self) -> float:
        return self.fold.period_s if self.fold else np.nan

    @property
    def accel_m_s2(self) -> float:
        return self.fold.accel_m_s2 if self.fold else 0.0

    @property
    def steady_snr(self) -> float:
        """The S/N that a few channels, a moment or a misjudged noise level cannot have made."""
        snr = self.snr * self.band_share * self.time_share
        # Student's t as a Gaussian deviate; the factor is frozen where no doubt is left.
        ratio = min(max(snr, 1.0), 9.0) ** 2 / self.noise_dof
        return snr * (float(np.log1p(ratio) / ratio) ** 0.5 if ratio else 1.0)


@dataclass(frozen=True)
class Odds:
    """Log odds against a real source: calculated for noise, and by fixed rules for interference."""

    log_noise: float
    log_interference: float


@dataclass(frozen=True, kw_only=True, eq=False)
class Candidate:
    """One source in one beam. Fields that hold a number or text are columns of the output."""

    score: float = 0.0  # the probability that the source is astrophysical
    kind: Literal["periodic", "burst"]
    snr: float  # matched-filter S/N of the fold or of the brightest pulse
    dm: float
    period_s: float | None = None  # topocentric fundamental at mid-observation; or burst spacing
    accel_m_s2: float | None = None
    time_s: float | None = None  # the brightest pulse's centre, at the highest channel
    width_s: float | None = None
    known_source: str = ""
    sigma: float | None = None  # significance after all trials, as a Gaussian equivalent
    dm_err: float | None = None
    period_err_s: float | None = None
    accel_err_m_s2: float | None = None
    time_err_s: float | None = None
    period_bary_s: float | None = None
    mjd: float | None = None  # topocentric: the period's epoch, or the burst's arrival
    mjd_bary: float | None = None  # the same at the barycentre and infinite frequency, in TDB
    npulses: int = 0  # single pulses detected
    searches: str = ""  # those that saw it, such as "fft+pulse"
    notes: str = ""  # why the score was lowered, or why the candidate was rejected
    prepfold: str = ""  # the PRESTO command that makes the same fold
    nbeams: int | None = None  # how many beams of the run saw it, if more than one
    source_id: str = ""  # shared by its rows in neighbouring beams: the brightest's, as BEAM#N

    fold: Fold | None = None
    cutout: Cutout | None = None
    pulses: np.ndarray | None = None  # EVENT_DTYPE, this source's own
    events: np.ndarray | None = None  # EVENT_DTYPE: another tool's detections of those pulses
    response: DmResponse | None = None
    features: dict[str, float] = field(default_factory=dict)  # for a ranker; NaN is unknown
    cutout_features: dict[str, float] | None = None  # those that no list of events can give
    odds: Odds | None = None  # for a ranker too

    def __repr__(self) -> str:
        names = "score", "snr", "dm", "period_s", "time_s", "width_s"
        known = (f"{n} {value:.7g}" for n in names if (value := getattr(self, n)) is not None)
        return f"<Candidate: {self.kind}, {', '.join(known)}>"


@dataclass(frozen=True, kw_only=True, eq=False)
class MaskSummary:
    """What cleaning found and removed."""

    bandpass: np.ndarray  # (channels,) mean level, highest frequency first
    masked: np.ndarray  # (intervals, channels) bool; the intervals divide the observation evenly
    spike_times_s: np.ndarray  # broadband spikes that were removed
    birdies_hz: np.ndarray  # (n, 2): the centre and full width of each band left out of the FFT


@dataclass(frozen=True, kw_only=True, eq=False)
class BeamResult:
    """Everything found in one beam."""

    name: str
    paths: tuple[str, ...]  # the input files
    header: Header | None  # None where another tool's output does not say
    candidates: list[Candidate]  # best first
    rejected: list[Candidate] = field(default_factory=list)  # the reason is in `notes`
    pulses: np.ndarray = field(default_factory=lambda: np.empty(0, EVENT_DTYPE))
    events: np.ndarray | None = None  # EVENT_DTYPE: the brightest of another tool's list
    mask: MaskSummary | None = None
    coverage: dict[str, str] = field(default_factory=dict)  # what was searched, in words
    settings: dict[str, Any] = field(default_factory=dict)
    timings_s: dict[str, float] = field(default_factory=dict)

    def __repr__(self) -> str:
        counts = f"candidates {len(self.candidates)}, pulses {len(self.pulses)}"
        return f"<BeamResult: {self.name}, {counts}>"
