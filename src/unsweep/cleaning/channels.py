"""Cleaning data that has channels."""

import numpy as np

from unsweep.candidates import MaskSummary
from unsweep.cleaning import kernels
from unsweep.cleaning.bandpass import Bandpass, UserMask
from unsweep.cleaning.broadband import Broadband, find_broadband
from unsweep.observation import Observation
from unsweep.progress import track
from unsweep.threads import SERIAL, Workers

_SUBBANDS = 8
_SUBBAND_COUNTS_PER_SIGMA = 32
_BLOCK = 1 << 14
_DITHER_OFFSETS = 1 << 12


class Cleaner:
    """Decides what to remove, in two passes over the data; `clean` then removes it from a block.

    The result does not depend on the blocks asked for, nor on the number of threads.
    """

    counts_per_sigma = (kernels.COUNTS_PER_SIGMA**2 + 1 / 6) ** 0.5  # dither and rounding

    def __init__(
        self,
        observation: Observation,
        user: UserMask | None = None,
        *,
        find_interference: bool = True,
        workers: Workers = SERIAL,
    ) -> None:
        self._header = header = observation.header
        user = user or UserMask()
        self._bandpass = Bandpass(observation, user, find_interference, workers)
        self.channels = self._bandpass.channels
        self._couplings = self._bandpass.couplings()
        uniform = np.linspace(-0.5, 0.5, _DITHER_OFFSETS, dtype=np.float32)
        shuffled = np.random.default_rng(0).permutation(uniform)
        self._dither = np.resize(shuffled, _DITHER_OFFSETS + header.nchans)

        self._present = self._bandpass.present
        self._common = np.zeros(header.nsamples, np.float32)
        spike_times_s, birdies_hz = np.empty(0), user.birdies_hz
        if find_interference and len(self.channels) >= _SUBBANDS:
            broadband = self._find_broadband(workers)
            self._present = self._present & ~broadband.blanked
            self._common, spike_times_s = broadband.common, broadband.spike_times_s
            birdies_hz = np.concatenate([birdies_hz, broadband.birdies_hz])
        self.summary = MaskSummary(
            bandpass=self._bandpass.levels(),
            masked=self._bandpass.masked(),
            spike_times_s=spike_times_s,
            birdies_hz=birdies_hz,
        )

    def _find_broadband(self, workers: Workers) -> Broadband:
        header, bandpass, nlive = self._header, self._bandpass, len(self.channels)
        firsts = np.arange(_SUBBANDS) * nlive // _SUBBANDS
        edges = np.append(self.channels[firsts], header.nchans)
        subbands = np.empty((_SUBBANDS, header.nsamples), np.int16)
        series = np.empty(header.nsamples, np.float32)
        empty = ~bandpass.present
        noise = kernels.COUNTS_PER_SIGMA * nlive**0.5
        to_short = np.float32(_SUBBAND_COUNTS_PER_SIGMA * _SUBBANDS**0.5 / noise)

        def add_up(start: int) -> None:
            stop = min(start + _BLOCK, header.nsamples)
            offsets, gains = bandpass.scaling(start, stop)
            sums = []
            for first, block in bandpass.pieces(start, stop):
                row = (first - start) // bandpass.tile
                sums.append(np.empty((_SUBBANDS, len(block)), np.float32))
                kernels.subband_sums(
                    block, bandpass.tile, offsets[row:], gains[row:], edges, sums[-1]
                )
            # Shared interference must not seem to dip where some channels are masked.
            share = ((gains > 0) @ self._couplings / nlive).repeat(bandpass.tile)[: stop - start]
            weights = bandpass.present[start:stop] * to_short / np.maximum(share, 0.25)
            empty[start:stop] |= share < 0.25
            counts = np.hstack(sums) * weights
            np.clip(counts, -32767, 32767, out=counts)
            subbands[:, start:stop] = np.rint(counts)
            series[start:stop] = counts.sum(axis=0) / (noise * to_short)

        starts = range(0, header.nsamples, _BLOCK)
        for _ in track(workers.map(add_up, starts), "Finding interference", len(starts)):
            pass
        delays = header.delays_s_per_dm(header.freqs_mhz[self.channels]) / header.tsamp_s
        centres = np.add.reduceat(delays, firsts) / np.diff(firsts, append=nlive)
        broadband = find_broadband(series, empty, subbands, centres, header.tsamp_s)
        broadband.common[:] *= noise / nlive  # to counts in one channel
        return broadband

    def clean(self, start: int, out: np.ndarray) -> None:
        """Fill `out`, int8 (channel, time), from sample `start`; both are multiples of 1024."""
        bandpass = self._bandpass
        stop = start + out.shape[1]
        offsets, gains = bandpass.scaling(start, stop)
        out[:, self._header.nsamples - start :] = 0
        for first, block in bandpass.pieces(start, stop):
            row = (first - start) // bandpass.tile
            kernels.to_byte_rows(
                block, self._present[first:], bandpass.tile, offsets[row:], gains[row:],
                self._common[first:], self._couplings, self._dither, first,
                out.view(np.int32), (first - start) // 4,
            )  # fmt: skip
