"""The inner loops of decoding. Importing them costs Numba's start-up, so headers never do."""

import numpy as np

from unsweep.compiled import kernel


@kernel
def look_up(packed: np.ndarray, table: np.ndarray, words: np.ndarray) -> None:
    """Turn each byte into one word that holds its samples, a byte each."""
    for i in range(len(packed)):
        words[i] = table[packed[i]]


@kernel
def add_bytes(samples: np.ndarray, nsummed: int, rising: bool, out: np.ndarray) -> None:
    """Add the first one or two polarisations of (time, polarisation, channel) bytes."""
    nchans = np.uint64(out.shape[1])
    last = nchans - np.uint64(1)
    keep = np.uint8(255 if nsummed == 2 else 0)
    for t in range(len(out)):
        first, second, row = samples[t, 0], samples[t, nsummed - 1], out[t]
        if rising:
            for c in range(nchans):
                row[last - c] = first[c] + (second[c] & keep)
        else:
            for c in range(nchans):
                row[c] = first[c] + (second[c] & keep)


@kernel
def add_scaled(
    samples: np.ndarray, gains: np.ndarray, levels: np.ndarray, rising: bool, out: np.ndarray
) -> None:
    """Add the one or two polarisations that `gains` has rows for, on top of `levels`."""
    nchans = np.uint64(out.shape[1])
    last = nchans - np.uint64(1)
    gain_a, gain_b = gains[0], gains[-1]
    spare = np.empty(out.shape[1], np.float32)
    for t in range(len(out)):
        a, b = samples[t, 0], samples[t, len(gains) - 1]
        row = spare if rising else out[t]
        if len(gains) == 1:
            for c in range(nchans):
                row[c] = np.float32(a[c]) * gain_a[c] + levels[c]
        else:
            for c in range(nchans):
                row[c] = np.float32(a[c]) * gain_a[c] + np.float32(b[c]) * gain_b[c] + levels[c]
        if rising:
            flipped = out[t]
            for c in range(nchans):
                flipped[last - c] = spare[c]
