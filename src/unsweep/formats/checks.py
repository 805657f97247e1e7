"""Checks that every reader makes of what a header says."""

from pathlib import Path

import numpy as np

from unsweep.errors import InputError
from unsweep.observation import TSAMP_RANGE_S

BIT_DEPTHS = (1, 2, 4, 8, 16, 32)
MAX_CHANNELS = 1 << 20
# Gaps are searched like data, so a wrong time stamp could otherwise ask for days of samples.
_MAX_GAP_RATIO = 10
_ANY_GAP_SAMPLES = 1 << 20


def check_sampling(path: Path, nbits: float, nchans: float, npols: float, tsamp_s: float) -> None:
    if nbits not in BIT_DEPTHS:
        raise InputError(f"samples of {nbits:g} bits cannot be read; 1 to 32 in powers of 2", path)
    if not 1 <= nchans <= MAX_CHANNELS:
        raise InputError(
            f"the header gives {nchans:g} channels; 1 to {MAX_CHANNELS} can be read", path
        )
    if not 1 <= npols <= 4:
        raise InputError(f"the header gives {npols:g} polarisations; 1 to 4 can be read", path)
    if not TSAMP_RANGE_S[0] <= tsamp_s <= TSAMP_RANGE_S[1]:
        raise InputError(f"the header gives a sampling time of {tsamp_s:g} s", path)


def order_channels(path: Path, freqs_mhz: np.ndarray) -> tuple[np.ndarray, bool]:
    """Channel centres with the highest first, and whether the file has them the other way."""
    rising = bool(freqs_mhz[-1] > freqs_mhz[0])
    ordered = np.array(freqs_mhz[::-1] if rising else freqs_mhz, np.float64)
    if not (np.isfinite(ordered).all() and ordered[-1] > 0):
        raise InputError(f"the channels run from {ordered[0]:g} to {ordered[-1]:g} MHz", path)
    if (np.diff(ordered) >= 0).any():
        raise InputError("the channel frequencies do not rise or fall steadily", path)
    return ordered, rising


def check_gaps(path: Path, data_s: float, missing_s: float, tsamp_s: float) -> None:
    if missing_s > max(_ANY_GAP_SAMPLES * tsamp_s, _MAX_GAP_RATIO * data_s):
        raise InputError(
            f"{data_s:.6g} s of data are split by {missing_s:.6g} s of gaps, "
            "too long for one observation",
            path,
        )


def describe_gaps(gaps: tuple[tuple[int, int], ...], tsamp_s: float, where: str) -> list[str]:
    """One line that reports the loss, or none."""
    if not gaps:
        return []
    missing_s = sum(stop - start for start, stop in gaps) * tsamp_s
    count = "1 gap, at" if len(gaps) == 1 else f"{len(gaps)} gaps, the first at"
    return [f"{missing_s:.6g} s are missing {where}: {count} {gaps[0][0] * tsamp_s:.6g} s"]
