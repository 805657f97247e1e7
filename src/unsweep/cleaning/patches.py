"""Finding time-frequency patches of interference without taking bright pulses for them."""

import numpy as np

from unsweep.statistics import median, robust_sigma

# A pulse may pass a threshold in only a few of the channels that it nearly does in, so the
# lower of each pair judges how much of the band is affected.
_PERSISTENT_SIGMA, _NEARLY_PERSISTENT = 2.8, 1.7
_BLIP_SIGMA, _NEARLY_BLIP = 6.5, 4.5
# (tiles in a cell, the share of channels beyond which a wide pulse is the likelier cause).
# Nothing dispersed stays in one channel for three of the longest cells.
_TIME_SCALES = ((1, 0.35), (4, 0.35), (16, 1.0))
_BLIP_SHARE, _WIDEST_BLIP = 1 / 16, 1 / 7


def find_patches(deviations: np.ndarray, *, raised_only: bool = False) -> np.ndarray:
    """Flag the patches in a (tile, channel) plane of unit noise.

    A pulse passes through each channel quickly and visits most of them. A patch stays, for three
    cells in a row, or is confined to a few channels.
    """
    ntiles, nchans = deviations.shape
    flagged = np.zeros(deviations.shape, bool)
    remaining = deviations.copy()

    def flag(cells: np.ndarray, tiles: int, channels: int) -> None:
        grown = cells.copy()  # The ends of a patch fall within cells too faint to be seen.
        grown[1:] |= cells[:-1]
        grown[:-1] |= cells[1:]
        rows = np.minimum(np.arange(ntiles) // tiles, len(cells) - 1)
        columns = np.minimum(np.arange(nchans) // channels, cells.shape[1] - 1)
        flagged[grown.take(rows, 0).take(columns, 1)] = True
        remaining[flagged] = 0

    channel_scales = [size for size in (1, 4, 16, 64) if size == 1 or size <= nchans // 16]
    for tiles, most in _TIME_SCALES:
        for channels in channel_scales if ntiles >= 6 * tiles else ():
            cells = _pooled(remaining, tiles, channels)
            found = _persistent(cells > _PERSISTENT_SIGMA)
            if not raised_only:
                found |= _persistent(cells < -_PERSISTENT_SIGMA)
            if found.any() and _persistent(cells > _NEARLY_PERSISTENT).any(axis=0).mean() <= most:
                flag(found, tiles, channels)

    planes = {size: np.abs(_pooled(remaining, 1, size)) for size in channel_scales[:2]}
    few_channels = (planes[max(planes)].max(axis=0) > _NEARLY_BLIP).mean() <= _BLIP_SHARE
    for channels, cells in planes.items():
        found = cells > _BLIP_SIGMA
        if found.any() and not few_channels:
            found = _scattered(found, planes[max(planes)] > _NEARLY_BLIP)
        if found.any():
            flag(found, 1, channels)
    return flagged


def _scattered(blips: np.ndarray, raised: np.ndarray) -> np.ndarray:
    """The blips that lie on no track through the `raised` cells, if such come at all times.

    The scintles of a bright burst are also on no track, but they come within one sweep.
    """
    from scipy import ndimage

    square, ncolumns = np.ones((3, 3), bool), raised.shape[1]
    # Widening bridges the masked channels and the faint cells of a track.
    labels = ndimage.label(ndimage.maximum_filter1d(raised, 3, axis=1), square)[0]
    extents = [0] + [span.stop - span.start - 2 for _, span in ndimage.find_objects(labels)]
    columns = np.arange(blips.shape[1]) * ncolumns // blips.shape[1]
    alone = blips & (np.array(extents) <= _WIDEST_BLIP * ncolumns)[labels][:, columns]
    eighths = np.unique(np.flatnonzero(alone.any(axis=1)) * 8 // len(blips))
    return alone & (len(eighths) >= 5)


def _pooled(plane: np.ndarray, tiles: int, channels: int) -> np.ndarray:
    """Sum cells, in units of their spread, which a bright pulsar raises along with their level."""
    rows, columns = len(plane) // tiles, plane.shape[1] // channels
    if tiles > 1:
        plane = plane[: rows * tiles].reshape(rows, tiles, -1).sum(axis=1)
    if channels > 1:
        cells = plane[:, : columns * channels].reshape(rows, columns, channels)
        plane = np.einsum("ijk->ij", cells)
    if tiles * channels > 1:
        plane = plane - median(plane[:, :: columns // 64 | 1])[:, None]
    sample = plane.ravel()[:: plane.size // 4096 | 1]
    spread = robust_sigma(sample[sample != 0]) if sample.any() else 0
    return plane / np.float32(max((tiles * channels) ** 0.5, spread))


def _persistent(beyond: np.ndarray) -> np.ndarray:
    runs = beyond[:-2] & beyond[1:-1] & beyond[2:]
    found = np.zeros(beyond.shape, bool)
    for shift in range(3):
        found[shift : shift + len(runs)] |= runs
    return found
