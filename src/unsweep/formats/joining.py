"""Several files as one observation: end to end in time, or side by side in frequency."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from unsweep.errors import InputError
from unsweep.formats.checks import check_gaps, describe_gaps
from unsweep.observation import Header, Observation

_START_ERROR_S = 2e-6  # An MJD in one float is no finer than this.
_POINTING_ERROR_DEG = 1 / 60
_STACK_SAMPLES = 1 << 18


def join(parts: Sequence[Observation]) -> Observation:
    """One observation from files of the same beam, given in any order."""
    bands: dict[bytes, list[Observation]] = {}
    for part in parts:
        _check_alike(parts[0].header, part.header)
        bands.setdefault(part.header.freqs_mhz.round(3).tobytes(), []).append(part)
    joined = [band[0] if len(band) == 1 else _Consecutive(band) for band in bands.values()]
    return joined[0] if len(joined) == 1 else _Stacked(joined)


def _check_alike(first: Header, other: Header) -> None:
    differs = {
        "sampling time": abs(other.tsamp_s / first.tsamp_s - 1) > 1e-9,
        "bit depth": other.nbits != first.nbits,
        "channel width": not np.isclose(other.channel_width_mhz, first.channel_width_mhz, 1e-3),
        "DM": (other.series_dm, other.coherent_dm) != (first.series_dm, first.coherent_dm),
        "time frame": other.barycentric != first.barycentric,
        "pointing": _points_elsewhere(first, other),
    }
    for what, different in differs.items():
        if different:
            raise InputError(
                f"its {what} is not that of {first.name}, so they cannot be joined", other.name
            )


def _points_elsewhere(a: Header, b: Header) -> bool:
    if a.ra_deg is None or a.dec_deg is None or b.ra_deg is None or b.dec_deg is None:
        return False
    east_deg = ((a.ra_deg - b.ra_deg + 180) % 360 - 180) * np.cos(np.radians(a.dec_deg))
    return bool(np.hypot(east_deg, a.dec_deg - b.dec_deg) > _POINTING_ERROR_DEG)


def _seconds_after(first: Header, other: Header) -> float:
    return (
        (other.start_mjd_day - first.start_mjd_day) * 86400 + other.start_mjd_s - first.start_mjd_s
    )


def _problems(parts: Sequence[Observation]) -> list[str]:
    return [f"{part.header.name}: {line}" for part in parts for line in part.header.problems]


class _Consecutive(Observation):
    """Files of one band, each placed by its start time."""

    def __init__(self, parts: Sequence[Observation]) -> None:
        problems = _problems(parts)
        times_s = np.array([_seconds_after(parts[0].header, part.header) for part in parts])
        set_offsets_s = np.array([getattr(part, "set_offset_s", 0.0) for part in parts])
        if np.ptp(times_s) < _START_ERROR_S and set_offsets_s.any():
            times_s = set_offsets_s
            problems.append("the files give the same start time, so NSUBOFFS sets their order")
        self._parts = [parts[index] for index in np.argsort(times_s, kind="stable")]
        times_s = np.sort(times_s) - times_s.min()
        first = self._parts[0].header
        data_s = sum(part.header.duration_s for part in parts)
        check_gaps(Path(self._parts[-1].header.name), data_s, times_s[-1] - data_s, first.tsamp_s)

        self._starts: list[int] = []
        between, within, end, previous = [], [], 0, first
        for part, time_s in zip(self._parts, times_s, strict=True):
            start = round(time_s / first.tsamp_s)
            if abs(start - end) <= 1 + _START_ERROR_S / first.tsamp_s:
                start = end
            if start < end:
                raise InputError(
                    f"it overlaps {previous.name} by {(end - start) * first.tsamp_s:.6g} s, "
                    "so they are not parts of one observation",
                    part.header.name,
                )
            if start > end:
                between.append((end, start))
            within += [(start + a, start + b) for a, b in part.header.gaps]
            self._starts.append(start)
            end, previous = start + part.header.nsamples, part.header
        problems += describe_gaps(tuple(between), first.tsamp_s, "between files")
        gaps = tuple(sorted(between + within))
        self.header = replace(first, nsamples=end, gaps=gaps, problems=tuple(problems))
        self.dtype = np.result_type(*{part.dtype for part in parts})

    def _fill(self, start: int, block: np.ndarray) -> None:
        done = 0
        for part, part_start in zip(self._parts, self._starts, strict=True):
            begin = max(start, part_start) - start
            end = min(len(block), part_start + part.header.nsamples - start)
            if begin < end:
                block[done:begin] = 0
                part._fill(start + begin - part_start, block[begin:end])
                done = end
        block[done:] = 0


class _Stacked(Observation):
    """Sub-bands recorded at the same time."""

    def __init__(self, parts: Sequence[Observation]) -> None:
        self._parts = sorted(parts, key=lambda part: -part.header.top_mhz)
        headers = [part.header for part in self._parts]
        for upper, lower in pairwise(headers):
            together = abs(_seconds_after(upper, lower)) <= upper.tsamp_s / 2 + _START_ERROR_S
            if not together or lower.top_mhz >= upper.bottom_mhz or upper.series_dm is not None:
                raise InputError(
                    f"its channels are not those of {upper.name}, "
                    "nor is it another sub-band with the same start",
                    lower.name,
                )
        nsamples = max(header.nsamples for header in headers)
        # A stretch that only some sub-bands lack is flagged in those, which takes NaN.
        ragged = any((h.nsamples, h.gaps) != (nsamples, headers[0].gaps) for h in headers)
        self._holes = [(*h.gaps, (h.nsamples, nsamples)) if ragged else () for h in headers]
        self.dtype = np.result_type(np.float32 if ragged else np.uint8, *{p.dtype for p in parts})
        short = [h for h in headers if h.nsamples < nsamples]
        self.header = replace(
            headers[0],
            freqs_mhz=np.concatenate([header.freqs_mhz for header in headers]),
            nsamples=nsamples,
            gaps=() if ragged else headers[0].gaps,
            problems=(
                *_problems(parts),
                *(f"{h.name} ends early, at {h.duration_s:.6g} s" for h in short),
            ),
        )

    def _fill(self, start: int, block: np.ndarray) -> None:
        channel = 0
        for part, holes in zip(self._parts, self._holes, strict=True):
            band = block[:, channel : channel + part.header.nchans]
            step = max(1, _STACK_SAMPLES // band.shape[1])
            spare = np.empty((step, band.shape[1]), block.dtype)
            for done in range(0, len(block), step):
                piece = part.read(start + done, min(step, len(block) - done), spare)
                band[done : done + len(piece)] = piece
            for first, stop in holes:
                band[max(0, first - start) : max(0, stop - start)] = np.nan
            channel += part.header.nchans
