"""PRESTO's .pfd: profiles by time and sub-band, stored at the folding period and DM 0."""

import struct
from typing import NamedTuple

import numpy as np

from unsweep.candidates import Fold
from unsweep.errors import InputError
from unsweep.formats.angles import parse_sexagesimal, pointing
from unsweep.formats.checks import MAX_CHANNELS
from unsweep.formats.fold_file import FoldFile
from unsweep.observation import Header
from unsweep.physics import SPEED_OF_LIGHT_M_S, dispersion_delay_s

_SCALARS = "9d" + "f4x3d" * 3 + "56x"  # the last are the orbit, which the fold already follows
_POSITION_BYTES = 32
_STATISTICS = 7  # for each profile: its samples first, and the variance of its bins sixth
_SURVEY_DM_TRIALS = 100


class _Contents(NamedTuple):
    nchans: int
    telescope: str
    position: list[str]
    scalars: tuple[float, ...]
    dms: np.ndarray
    profiles: np.ndarray  # (parts, sub-bands, bins), lowest frequency first
    statistics: np.ndarray


def _unpack(content: bytes, order: str) -> _Contents | None:
    """The file's parts if, in this byte order, they account for its size exactly."""
    try:
        ndms, nperiods, npdots, nsub, nparts, nbins, nchans = struct.unpack_from(
            order + "7i", content
        )
        offset, texts = 48, []
        for _ in range(4):
            (length,) = struct.unpack_from(order + "I", content, offset)
            texts.append(content[offset + 4 : offset + 4 + min(length, 999)])
            offset += 4 + length
    except struct.error:
        return None
    if min(ndms, nperiods, npdots, nsub - 1, nparts - 1, nbins - 2) < 0 or nchans > MAX_CHANNELS:
        return None
    axes, cells = ndms + nperiods + npdots, nparts * nsub
    arrays_at = len(content) - 8 * (axes + cells * (nbins + _STATISTICS))
    scalars_at = arrays_at - struct.calcsize(order + _SCALARS)
    if scalars_at - offset not in (0, _POSITION_BYTES):  # Early versions stored no position.
        return None
    position = content[offset:scalars_at]
    values = np.frombuffer(content, order + "f8", offset=arrays_at).astype(np.float64)
    return _Contents(
        nchans=max(nchans, nsub),
        telescope=_text(texts[2]),
        position=[_text(position[:16]), _text(position[16:])],
        scalars=struct.unpack_from(order + _SCALARS, content, scalars_at),
        dms=values[:ndms],
        profiles=values[axes : axes + cells * nbins].reshape(nparts, nsub, nbins),
        statistics=values[axes + cells * nbins :].reshape(nparts, nsub, _STATISTICS),
    )


def _text(field: bytes) -> str:
    return field.partition(b"\0")[0].decode(errors="replace").strip()


def _advanced(profiles: np.ndarray, turns: np.ndarray) -> np.ndarray:
    """Profiles moved earlier by whole bins, as prepfold moves them, so that the sums agree."""
    nbins = profiles.shape[-1]
    shifts = np.floor(turns % 1 * nbins + 0.5).astype(np.intp) % nbins
    doubled = np.concatenate([profiles, profiles], axis=-1)
    windows = np.lib.stride_tricks.sliding_window_view(doubled, nbins, axis=-1)
    return windows[(*np.indices(profiles.shape[:-1], sparse=True), shifts)]


def parse_pfd(content: bytes, name: str, path: str) -> FoldFile:
    file = _unpack(content, "<") or _unpack(content, ">")
    if file is None:
        raise InputError("not a whole .pfd file: its size disagrees with its header", path)
    tsamp_s, _, _, topo_mjd, bary_mjd, v_over_c, low_mhz, channel_mhz, dm = file.scalars[:9]
    topo, bary, folded = file.scalars[10:13], file.scalars[14:17], file.scalars[18:21]
    barycentric = bool(bary[0]) and (file.scalars[17] == 1 or not topo[0])
    period_s, pdot, pddot = bary if barycentric else topo
    if not period_s and folded[0] > 0:
        period_s, pdot = 1 / folded[0], -folded[1] / folded[0] ** 2
    samples = file.statistics[:, 0, 0]
    nsub = file.profiles.shape[1]
    sane = (
        np.abs([*file.scalars[:9], *topo, *bary, *folded, *file.dms]).max() < 1e12
        and min(period_s, folded[0], tsamp_s) > 1e-12
        and 0 < samples.sum() < 1e18
        and (nsub == 1 or min(low_mhz, channel_mhz, 1 + v_over_c) > 1e-12)
    )
    if not sane:
        raise InputError("damaged .pfd file: its period, sampling or band is impossible", path)
    if not np.isfinite(file.profiles).all():
        raise InputError("the folded profiles hold NaN or infinite values", path)

    duration_s = float(samples.sum() * tsamp_s)
    starts_s = (np.cumsum(samples) - samples) * tsamp_s
    time_turns = _drift_turns(starts_s, (period_s, pdot, pddot), folded)
    # Each sub-band was dedispersed to its own highest channel.
    sub_mhz = channel_mhz * (file.nchans // nsub)
    tops_mhz = low_mhz + sub_mhz * np.arange(1, nsub + 1) - channel_mhz
    turns_per_dm = np.zeros(1)
    if nsub > 1:
        seen_mhz = tops_mhz * (1 + v_over_c)
        turns_per_dm = dispersion_delay_s(1.0, seen_mhz, seen_mhz[-1]) * folded[0]
    cube = _advanced(file.profiles, dm * turns_per_dm - time_turns[:, None])

    variance = float(np.nansum(file.statistics[..., 5]))
    variance = variance if 0 < variance < np.inf else 0.0
    dm_trials = dm_curve = survey_curve = None
    if nsub > 1 and len(file.dms) > 1 and variance:
        subbands = _advanced(file.profiles, -time_turns[:, None]).sum(0)
        dm_trials = file.dms
        dm_curve = _reduced_chi2(subbands, dm_trials, turns_per_dm, variance)
        evenly = np.linspace(file.dms[0], file.dms[-1], _SURVEY_DM_TRIALS)
        survey_curve = _reduced_chi2(file.profiles.sum(0), evenly, turns_per_dm, variance)

    middle_s = duration_s / 2
    nchans = file.nchans if low_mhz > 0 else 1
    ra_deg, dec_deg = pointing(*map(parse_sexagesimal, file.position))
    header = Header(
        name=name,
        freqs_mhz=low_mhz + channel_mhz * np.arange(nchans)[::-1],
        # A fold of a time series gives the lowest channel but not how many there were.
        channel_width_mhz=channel_mhz if nchans > 1 else 0.0,
        tsamp_s=tsamp_s,
        nsamples=round(samples.sum()),
        telescope="" if file.telescope == "Unknown" else file.telescope,
        ra_deg=ra_deg,
        dec_deg=dec_deg,
        series_dm=dm if nchans == 1 else None,
        barycentric=barycentric,
    ).starting_at(bary_mjd if barycentric else topo_mjd)
    fold = Fold(
        period_s=_period_at(middle_s, period_s, pdot, pddot),
        dm=dm,
        accel_m_s2=SPEED_OF_LIGHT_M_S * (pdot + pddot * middle_s) / period_s,
        duration_s=duration_s,
        profile=cube.sum((0, 1)),
        time_phase=_levelled(cube.sum(1)),
        freq_phase=_levelled(cube.sum(0)[::-1]) if nsub > 1 else None,
        subband_mhz=(tops_mhz - (sub_mhz - channel_mhz) / 2)[::-1] if nsub > 1 else None,
        dm_trials=dm_trials,
        dm_snr=dm_curve,
    )
    return FoldFile(
        name=name,
        path=path,
        header=header,
        fold=fold,
        quoted_period_s=period_s,
        period_bary_s=_period_at(middle_s, *bary) if bary[0] else None,
        bin_sigma=variance**0.5 or None,
        survey_dm_curve=survey_curve,
    )


def _period_at(time_s: float, period_s: float, pdot: float, pddot: float) -> float:
    return period_s + pdot * time_s + pddot * time_s**2 / 2


def _drift_turns(
    times_s: np.ndarray, best: tuple[float, ...], folded: tuple[float, ...]
) -> np.ndarray:
    """How far the best period and its derivatives run ahead of the folding frequency's."""
    period_s, pdot, pddot = best
    hz, fdot, fddot = folded
    extra_fddot = 2 * fdot**2 / hz - pddot * hz**2 - fddot if pddot else 0.0
    return np.polyval(
        [extra_fddot / 6, (-pdot * hz**2 - fdot) / 2, 1 / period_s - hz, 0.0], times_s
    )


def _reduced_chi2(
    subbands: np.ndarray, dms: np.ndarray, turns_per_dm: np.ndarray, variance: float
) -> np.ndarray:
    """How far from flat the summed profile is at each DM."""
    batches = np.array_split(dms, 1 + len(dms) * subbands.size // 2**20)
    spreads = [
        _advanced(subbands, batch[:, None] * turns_per_dm).sum(1).var(1, ddof=1)
        for batch in batches
    ]
    return np.concatenate(spreads) / variance


def _levelled(image: np.ndarray) -> np.ndarray:
    return (image - image.mean(1, keepdims=True)).astype(np.float32)
