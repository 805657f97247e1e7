"""The diagnostic panels of one candidate."""

import math
from collections.abc import Iterator

import numpy as np

from unsweep.candidates import Candidate, Cutout, Fold
from unsweep.reporting.event_panels import event_panels, response_panel
from unsweep.reporting.panels import (
    DM_LABEL,
    FREQUENCY_LABEL,
    TIME_LABEL,
    Axis,
    Panel,
    axis_around,
    brightest_pulses,
    even_rows,
    levels,
    shrink,
)

_MOST_BINS = 1024
_MOST_COLUMNS = 256
_MOST_ROWS = 64
_MOST_PULSES = 1000


def candidate_panels(candidate: Candidate) -> list[Panel]:
    """Every panel for which `candidate` has the data."""
    fold = [] if candidate.fold is None else list(_fold_panels(candidate, candidate.fold))
    burst = [] if candidate.cutout is None else list(_burst_panels(candidate, candidate.cutout))
    panels = fold + burst if candidate.kind == "periodic" else burst + fold
    if candidate.response is not None:
        panels.append(response_panel(candidate.response))
    if candidate.events is not None and len(candidate.events):
        panels += event_panels(candidate.events, _MOST_PULSES)
    elif candidate.pulses is not None and len(candidate.pulses) > (1 if panels else 0):
        panels += _pulse_panels(candidate, candidate.pulses)
    return panels


def _profile_panel(name: str, title: str, values: np.ndarray, x_axis: Axis, repeats: int) -> Panel:
    y = _in_noise_units(shrink(values, _MOST_BINS))
    y_axis = axis_around("Intensity (σ)", y)
    return Panel(
        name=name, title=title, kind="steps", x_axis=x_axis, y_axis=y_axis, y=y, repeats=repeats
    )


def _fold_panels(candidate: Candidate, fold: Fold) -> Iterator[Panel]:
    bins = len(fold.profile)
    turn = bins // 2 - int(np.argmax(np.nan_to_num(fold.profile, nan=-np.inf)))
    phase = Axis("Pulse phase (turns)", 0, 2)
    yield _profile_panel("profile", "Profile", np.roll(fold.profile.astype(float), turn), phase, 2)
    if fold.dm_trials is not None and fold.dm_snr is not None and len(fold.dm_trials) > 1:
        yield Panel(
            name="dm_curve",
            title="DM curve",
            kind="line",
            x_axis=axis_around(DM_LABEL, fold.dm_trials, 0),
            y_axis=axis_around("S/N", fold.dm_snr),
            x=shrink(fold.dm_trials, _MOST_BINS),
            y=shrink(fold.dm_snr, _MOST_BINS),
            rules=(candidate.dm,),
        )

    # A faint pulse shows only in cells about as wide as itself.
    columns = _MOST_COLUMNS
    if candidate.width_s and candidate.width_s > 0 and candidate.snr < 40:
        columns = int(min(max(3 * fold.period_s / candidate.width_s, 64), columns))

    def against_phase(name: str, title: str, image: np.ndarray, y_axis: Axis) -> Panel:
        image = shrink(_level_rows(np.roll(image, turn, 1)), _rows_for(candidate.snr))
        return Panel(
            name=name,
            title=title,
            kind="image",
            x_axis=phase,
            y_axis=y_axis,
            image=levels(shrink(image, columns, 1)),
            repeats=2,
        )

    if fold.time_phase is not None:
        time = Axis(TIME_LABEL, 0, fold.duration_s)
        if not fold.duration_s > 0:
            time = Axis("Sub-integration", 0, len(fold.time_phase))
        yield against_phase("time_phase", "Time and phase", fold.time_phase[::-1], time)
    if fold.freq_phase is not None and len(fold.freq_phase) > 1:
        image, band = fold.freq_phase, Axis("Sub-band", 0, len(fold.freq_phase))
        if fold.subband_mhz is not None:
            image, band = even_rows(image, fold.subband_mhz, FREQUENCY_LABEL)
        yield against_phase("freq_phase", "Frequency and phase", image, band)


def _burst_panels(candidate: Candidate, cutout: Cutout) -> Iterator[Panel]:
    subbands, samples = cutout.waterfall.shape
    span_s = samples * cutout.step_s
    centre_s = cutout.start_s + span_s / 2 if candidate.time_s is None else candidate.time_s
    unit, per_s = ("ms", 1e3) if span_s < 4 else ("s", 1.0)
    left = (cutout.start_s - centre_s) * per_s
    time = Axis(f"Time from {centre_s:.4f} s ({unit})", left, left + span_s * per_s)

    profile = np.nansum(cutout.waterfall, 0, float)
    yield _profile_panel("burst_profile", "Dedispersed pulse", profile, time, 1)
    if cutout.dm_time is not None and cutout.dm_trials is not None:
        image, dm = even_rows(cutout.dm_time.astype(np.float32), cutout.dm_trials, DM_LABEL)
        yield Panel(
            name="dm_time",
            title="DM and time",
            kind="image",
            x_axis=time,
            y_axis=dm,
            image=levels(shrink(shrink(image, 2 * _MOST_ROWS), _MOST_COLUMNS, 1), brightest=1),
        )
    if subbands > 1:
        image, band = even_rows(cutout.waterfall, cutout.subband_mhz, FREQUENCY_LABEL)
        image = shrink(_level_rows(image), _rows_for(candidate.snr))
        yield Panel(
            name="waterfall",
            title="Dedispersed waterfall",
            kind="image",
            x_axis=time,
            y_axis=band,
            image=levels(shrink(image, _MOST_COLUMNS, 1)),
        )


def _pulse_panels(candidate: Candidate, pulses: np.ndarray) -> Iterator[Panel]:
    pulses, count = brightest_pulses(pulses, _MOST_PULSES)
    dm = axis_around(DM_LABEL, pulses["dm"], 0.15)
    yield Panel(
        name="pulses",
        title=f"Single pulses ({count})",
        kind="points",
        x_axis=axis_around(TIME_LABEL, pulses["time_s"]),
        y_axis=dm,
        x=pulses["time_s"],
        y=pulses["dm"],
        snr=pulses["snr"],
    )
    yield Panel(
        name="pulse_snr",
        title="Their S/N and DM",
        kind="points",
        x_axis=dm,
        y_axis=axis_around("S/N", pulses["snr"], 0.1),
        x=pulses["dm"],
        y=pulses["snr"],
        rules=(candidate.dm,),
    )


def _rows_for(snr: float) -> int:
    """As many rows as leave a signal of `snr` visible in each."""
    return int(min(max((snr / 2.5) ** 2, 16), _MOST_ROWS)) if math.isfinite(snr) else _MOST_ROWS


def _level_rows(image: np.ndarray) -> np.ndarray:
    """Take each row's median from it. Flat rows, which were masked, become NaN."""
    ordered = np.sort(image, axis=1)  # NaN goes last
    rows, last = np.arange(len(image)), np.count_nonzero(~np.isnan(image), axis=1) - 1
    medians = np.where(ordered[:, 0] < ordered[rows, last], ordered[rows, last // 2], np.nan)
    return (image - medians[:, None]).astype(np.float32)


def _in_noise_units(profile: np.ndarray) -> np.ndarray:
    """Take off the median, and divide by the noise that the steps between bins imply."""
    finite = profile[np.isfinite(profile)]
    if finite.size < 2:
        return profile
    steps = np.sort(np.abs(np.diff(finite)))
    noise = steps[steps.size // 2] / 0.954 or finite.std() or 1.0  # the median of |N(0, 2)|
    return (profile - np.sort(finite)[finite.size // 2]) / noise
