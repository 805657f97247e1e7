"""From files to cleaned data that are ready to be dedispersed."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

from unsweep import formats
from unsweep.candidates import MaskSummary
from unsweep.cleaning import Cleaner, UserMask, clean_series
from unsweep.dedispersion import Cube, Dedisperser, Series
from unsweep.errors import InputError
from unsweep.formats.masks import read_rfifind_mask, read_zap_list
from unsweep.observation import Header, Observation, Section
from unsweep.pipeline.budget import Budget
from unsweep.settings import PLANNING, READING, Settings, option
from unsweep.threads import Workers

# One file, the files of one observation, or an observation that is open already.
Source = str | PathLike[str] | Sequence[str | PathLike[str]] | Observation

FEWEST_SAMPLES = 256
_NEED_CHANNELS = (*PLANNING, "zap_mhz", "zap_channels", "mask")


def paths_of(source: Source) -> list[Path]:
    if isinstance(source, Observation):
        return []
    return [Path(name) for name in ([source] if isinstance(source, str | PathLike) else source)]


def open_source(source: Source, settings: Settings) -> Observation:
    """Open the source, and refuse settings that could have no effect on it."""
    overrides = {name: getattr(settings, name) for name in READING}
    observation = (
        source if isinstance(source, Observation) else formats.open(paths_of(source), **overrides)
    )
    header = observation.header
    if header.nsamples < FEWEST_SAMPLES:
        cause = f"has {header.nsamples} samples, and at least {FEWEST_SAMPLES} are needed"
        raise InputError(cause, header.name)
    for name in _NEED_CHANNELS if header.nchans == 1 else ():
        if settings.changed(name):
            raise InputError(f"is one series, so {option(name)} has no effect on it", header.name)
    return observation


def user_mask(header: Header, settings: Settings) -> UserMask:
    """What the settings ask to be left out of this observation."""
    bands_mhz = []
    half_mhz = header.channel_width_mhz / 2
    for low, high in settings.zap_mhz:
        if high < header.bottom_mhz - half_mhz or low > header.top_mhz + half_mhz:
            raise InputError(f"--zap-mhz {low:g}:{high:g} is outside its band", header.name)
        bands_mhz.append((low - 0.999 * half_mhz, high + 0.999 * half_mhz))
    rising_mhz = header.freqs_mhz[::-1]
    for first, last in settings.zap_channels:
        if first < 0 or last >= header.nchans or first % 1 or last % 1:
            cause = f"has channels 0 to {header.nchans - 1}, not {first:g}:{last:g}"
            raise InputError(cause, header.name)
        bands_mhz.append((rising_mhz[int(first)], rising_mhz[int(last)]))
    user = UserMask(bands_mhz=tuple(bands_mhz))
    if settings.mask:
        interval_s, cells = read_rfifind_mask(settings.mask, header)
        user = replace(user, interval_s=interval_s, cells=cells)
    if settings.zap_list:
        user = replace(user, birdies_hz=read_zap_list(settings.zap_list))
    return user


def prepare(
    observation: Observation, user: UserMask, settings: Settings, budget: Budget, workers: Workers
) -> tuple[Dedisperser, MaskSummary]:
    """Clean the observation into memory or scratch disk."""
    header = observation.header
    if header.nchans == 1:
        samples, summary = clean_series(observation, user, find_interference=settings.clean)
        return Series(header, samples), summary
    if isinstance(observation, Section):
        user = replace(user, start_s=observation.start_s)
    cleaner = Cleaner(observation, user, find_interference=settings.clean, workers=workers)
    cube = Cube(
        header,
        cleaner.channels,
        cleaner.counts_per_sigma,
        memory_bytes=budget.cube_bytes,
        batch_bytes=budget.batch_bytes,
        scratch=Path(settings.scratch) if settings.scratch else None,
    )
    cube.fill(cleaner.clean, workers)
    return cube, cleaner.summary
