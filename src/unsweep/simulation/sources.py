"""What can be put into an observation: pulsars, bursts and rotating radio transients."""

import math
from dataclasses import dataclass, fields
from typing import Any

from unsweep.errors import InputError


def check_fields(record: Any, positive: tuple[str, ...] = (), signed: tuple[str, ...] = ()) -> None:
    """Refuse numbers that are not finite or, unless named in `signed`, are negative."""
    for field in fields(record):
        value = getattr(record, field.name)
        for number in value if isinstance(value, tuple) else (value,):
            if number is None or hasattr(number, "__dataclass_fields__"):
                continue
            name = f"{type(record).__name__} {field.name}"
            if not math.isfinite(number):
                raise InputError(f"{name} must be finite, not {number}")
            if field.name in positive and number <= 0:
                raise InputError(f"{name} must be above 0, not {number}")
            if field.name not in signed and number < 0:
                raise InputError(f"{name} cannot be negative, but is {number}")


@dataclass(frozen=True)
class Component:
    """A further Gaussian in a profile. Its offset and peak height are relative to the main one."""

    offset_s: float
    width_s: float
    height: float = 1.0

    def __post_init__(self) -> None:
        check_fields(self, positive=("width_s", "height"), signed=("offset_s",))


@dataclass(frozen=True, kw_only=True)
class _Emission:
    """The shape and spectrum that any source may have."""

    components: tuple[Component, ...] = ()
    scattering_s: float = 0.0  # 1/e time at the band's centre; it goes as frequency⁻⁴
    spectral_index: float = 0.0  # of the signal relative to each channel's noise
    band_mhz: tuple[float, float] | None = None  # (low, high), if it fills only part of the band

    def __post_init__(self) -> None:
        object.__setattr__(self, "components", tuple(self.components))
        if self.band_mhz is not None:
            object.__setattr__(self, "band_mhz", tuple(sorted(self.band_mhz)))
        check_fields(
            self,
            positive=("period_s", "snr", "width_s", "pulses", "null_turns"),
            signed=("spectral_index", "accel_m_s2", "phase", "time_s"),
        )

    @property
    def profile(self) -> tuple[Component, ...]:
        """Every component, the main one first."""
        return (Component(0.0, self.width_s), *self.components)  # type: ignore[attr-defined]


@dataclass(frozen=True)
class Pulsar(_Emission):
    """A periodic source.

    `snr` is the ideal matched-filter S/N of the whole observation's fold, with the mean removed,
    in white noise, after smearing, scattering, nulling and jitter. `width_s` is the main
    component's FWHM before any of those. `period_s` holds at mid-observation, and pulses reach the
    highest channel when `physics.spin_phase` equals `phase` plus a whole number.

    Keywords for any source: `components`, `scattering_s`, `spectral_index` and `band_mhz`.
    """

    period_s: float
    dm: float
    snr: float
    width_s: float
    accel_m_s2: float = 0.0
    phase: float = 0.0
    nulling: float = 0.0  # the fraction of turns with no pulse
    null_turns: float = 5.0  # the mean length of a null
    jitter_s: float = 0.0  # rms scatter of single pulses' arrival times
    modulation: float = 0.0  # rms over mean of single pulses' log-normal energies

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.nulling >= 1:
            raise InputError(f"Pulsar nulling is a fraction below 1, not {self.nulling}")
        if max(self.width_s, self.jitter_s) >= self.period_s:
            raise InputError(
                f"Pulsar width_s and jitter_s must be below its period, {self.period_s} s"
            )


@dataclass(frozen=True)
class Burst(_Emission):
    """One pulse, whose unscattered centre reaches the highest channel at `time_s`.

    `snr` is the ideal matched-filter S/N in white noise, after smearing and scattering, of the
    whole sweep, even if the file ends before it does. `width_s` is the FWHM before either.
    """

    time_s: float
    dm: float
    snr: float
    width_s: float


@dataclass(frozen=True)
class Rrat(_Emission):
    """A few pulses on randomly chosen turns. `snr` is the brightest one's, as for a `Burst`."""

    period_s: float
    dm: float
    snr: float
    width_s: float
    pulses: int = 5  # or every turn, if the observation holds fewer
    phase: float = 0.0
    jitter_s: float = 0.0
    modulation: float = 0.3


Source = Pulsar | Burst | Rrat
KINDS: dict[str, type[Source]] = {"pulsar": Pulsar, "burst": Burst, "rrat": Rrat}
