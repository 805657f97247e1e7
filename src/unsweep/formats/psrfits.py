"""Search-mode PSRFITS."""

from pathlib import Path

import numpy as np

from unsweep.errors import InputError
from unsweep.formats.angles import parse_sexagesimal, pointing
from unsweep.formats.checks import check_gaps, check_sampling, describe_gaps, order_channels
from unsweep.formats.options import Overrides
from unsweep.formats.packing import File, Packing, read_exactly
from unsweep.formats.psrfits_header import read_subint_table
from unsweep.observation import Header, Observation

# What each calibration column holds when it changes nothing.
_NEUTRAL = {"DAT_SCL": 1.0, "DAT_OFFS": 0.0, "DAT_WTS": 1.0}


class PsrfitsObservation(Observation):
    """One PSRFITS file."""

    def __init__(self, path: Path, overrides: Overrides) -> None:
        self._path = path
        self._table = table = read_subint_table(path)
        cards, primary = table.cards, table.primary
        tsamp_s, self._row_samples = cards.number("TBIN"), int(cards.number("NSBLK"))
        nbits, nchans, npols = (int(cards.number(key)) for key in ("NBITS", "NCHAN", "NPOL"))
        check_sampling(path, nbits, nchans, npols, tsamp_s)
        overrides.refuse_idle(path, nbits, npols, psrfits=True)
        wanted = zip(
            _NEUTRAL, (overrides.scales, overrides.offsets, overrides.weights), strict=True
        )
        self._applied = [name for name, use in wanted if use is not False and name in table.columns]
        self._check_columns(nbits, nchans, npols)

        promised = int(cards.number("NAXIS2"))
        nrows = min(promised, (path.stat().st_size - table.offset) // table.row_bytes)
        if nrows < 1:
            raise InputError("the file holds a header but not one whole row of data", path)
        with path.open("rb", buffering=0) as file:
            freqs_mhz, width_mhz, rising = self._band(file)
            self._packing = self._choose_packing(overrides, nbits, nchans, npols, rising)
            unscaled = self._packing.fits_bytes and self._is_unscaled(file, nrows)
            first_s, nsamples = self._place_rows(file, nrows, tsamp_s)
        self.dtype = np.dtype(np.uint8 if unscaled else np.float32)
        self._zero_offset = abs(cards.number("ZERO_OFF", 0))
        # Where NSUBOFFS puts this file, for sets whose files all claim the same start.
        self.set_offset_s = cards.number("NSUBOFFS", 0) * self._row_samples * tsamp_s

        ends = self._starts + self._row_samples
        gaps = tuple(
            (int(a), int(b)) for a, b in zip(ends, self._starts[1:], strict=False) if b > a
        )
        problems = describe_gaps(gaps, tsamp_s, "between rows")
        if nrows < promised:
            problems.append(f"the file is cut short: {nrows} of its {promised} rows are whole")
        ra_deg, dec_deg = pointing(*(parse_sexagesimal(primary.text(key)) for key in ("RA", "DEC")))
        x, y, z = (primary.number(f"ANT_{axis}", 0) for axis in "XYZ")
        start_s = first_s + sum(primary.number(k, 0) for k in ("STT_SMJD", "STT_OFFS", "BE_DELAY"))
        if not abs(start_s) < 1e9:
            raise InputError(f"the data start {start_s:g} s after the header's date", path)
        self.header = Header(
            name=path.name,
            freqs_mhz=freqs_mhz,
            channel_width_mhz=width_mhz,
            tsamp_s=tsamp_s,
            nsamples=nsamples,
            nbits=nbits,
            npols=npols,
            band_rises=rising,
            start_mjd_day=int(primary.number("STT_IMJD", 0) + start_s // 86400),
            start_mjd_s=start_s % 86400,
            source_name=primary.text("SRC_NAME"),
            telescope=primary.text("TELESCOP"),
            site_xyz_m=(x, y, z) if x or y or z else None,
            ra_deg=ra_deg,
            dec_deg=dec_deg,
            coherent_dm=primary.number("CHAN_DM", 0),
            gaps=gaps,
            problems=tuple(problems),
        )

    def _fill(self, start: int, block: np.ndarray) -> None:
        stop, done = start + len(block), 0
        first = np.searchsorted(self._starts, start - self._row_samples, side="right")
        with self._path.open("rb", buffering=0) as file:
            for index in range(first, np.searchsorted(self._starts, stop)):
                row, row_start = int(self._rows[index]), int(self._starts[index])
                begin, end = max(start, row_start), min(stop, row_start + self._row_samples)
                block[done : begin - start] = 0
                done = end - start
                scaling = None if block.dtype == np.uint8 else self._scaling(file, row)
                part = block[begin - start : done]
                self._packing.decode(
                    file, self._locate(row, "DATA"), begin - row_start, part, scaling
                )
        block[done:] = 0

    def _locate(self, row: int, name: str) -> int:
        return self._table.offset + row * self._table.row_bytes + self._table.columns[name].offset

    def _cell(self, file: File, row: int, name: str) -> np.ndarray:
        column = self._table.columns[name]
        stored = np.empty(column.nbytes, np.uint8)
        read_exactly(file, self._locate(row, name), stored)
        return stored.view(column.dtype).astype(float) * column.scale + column.zero

    def _calibration(self, file: File, row: int, name: str) -> np.ndarray:
        """One row's values as (summed polarisation, channel); some files give one set for all."""
        shape = (self._packing.nsummed, self._packing.nchans)
        if name not in self._applied:
            return np.full(shape, _NEUTRAL[name])
        return np.broadcast_to(self._cell(file, row, name).reshape(-1, shape[1])[: shape[0]], shape)

    def _scaling(self, file: File, row: int) -> tuple[np.ndarray, np.ndarray]:
        scales, offsets, weights = (self._calibration(file, row, name) for name in _NEUTRAL)
        data = self._table.columns["DATA"]
        zero = data.zero - self._packing.bias * data.scale - self._zero_offset
        with np.errstate(all="ignore"):  # Dead channels can have any scale.
            gains = scales * weights * data.scale
            levels = ((zero * scales + offsets) * weights).sum(axis=0)
            levels[weights[0] == 0] = np.nan
            return gains.astype(np.float32), levels.astype(np.float32)

    def _is_unscaled(self, file: File, nrows: int) -> bool:
        return self._table.columns["DATA"].scale == 1 and all(
            (self._calibration(file, row, name) == _NEUTRAL[name]).all()
            for row in range(nrows)
            for name in self._applied
        )

    def _check_columns(self, nbits: int, nchans: int, npols: int) -> None:
        columns = self._table.columns
        needed = -(-self._row_samples * npols * nchans * nbits // 8)
        if columns["DATA"].nbytes != needed:
            raise InputError(
                f"a row holds {columns['DATA'].nbytes} bytes of data, "
                f"but NSBLK, NPOL, NCHAN and NBITS make {needed}",
                self._path,
            )
        if columns["DATA"].dtype not in ("u1", {16: ">i2", 32: ">f4"}.get(nbits, "u1")):
            raise InputError(
                f"the DATA column's type does not suit {nbits}-bit samples", self._path
            )
        for name in ("DAT_FREQ", *self._applied):
            count = columns[name].nbytes // columns[name].dtype.itemsize
            if count not in (nchans, nchans if name == "DAT_FREQ" else nchans * npols):
                raise InputError(f"{name} has {count} values for {nchans} channels", self._path)

    def _band(self, file: File) -> tuple[np.ndarray, float, bool]:
        stored_mhz = self._cell(file, 0, "DAT_FREQ")
        even_mhz = np.linspace(stored_mhz[0], stored_mhz[-1], len(stored_mhz))
        is_even = np.allclose(stored_mhz, even_mhz, rtol=3e-7, atol=0)  # float32's rounding
        freqs_mhz, rising = order_channels(self._path, even_mhz if is_even else stored_mhz)
        if len(freqs_mhz) == 1:
            return freqs_mhz, abs(self._table.cards.number("CHAN_BW", 0)), rising
        return freqs_mhz, float(np.median(-np.diff(freqs_mhz))), rising

    def _choose_packing(
        self, overrides: Overrides, nbits: int, nchans: int, npols: int, rising: bool
    ) -> Packing:
        cards, stored = self._table.cards, self._table.columns["DATA"].dtype
        kind = cards.text("POL_TYPE").upper()
        if overrides.polarisations:
            nsummed = 2 if overrides.polarisations == "sum" else 1
        elif npols == 1 or kind.startswith(("IQ", "STOKE")):
            nsummed = 1
        elif npols == 2 or kind.startswith(("AABB", "XXYY", "LLRR", "RRLL")):
            nsummed = 2
        else:
            raise InputError(
                f"POL_TYPE {kind!r} does not say how to get total intensity; "
                "set polarisations to 'sum' (the first two) or 'first'",
                self._path,
            )
        signed = stored == ">i2" or cards.number("SIGNINT", 0) == 1
        low_first = nbits == 1 and self._table.primary.text("BACKEND") == "FB_1BIT"
        return Packing(
            nbits=nbits,
            nchans=nchans,
            npols=npols,
            nsummed=nsummed,
            rising=rising,
            signed=signed if overrides.signed is None else overrides.signed,
            high_bits_first=overrides.bit_order == "high" if overrides.bit_order else not low_first,
            big_endian=nbits == 32 or stored == ">i2",
        )

    def _place_rows(self, file: File, nrows: int, tsamp_s: float) -> tuple[float, int]:
        """Set each row's first sample. Return when the first row starts, and the whole length."""
        cards, length = self._table.cards, self._row_samples
        centres_s = np.zeros(nrows)
        if "OFFS_SUB" in self._table.columns:
            stamps = [self._cell(file, row, "OFFS_SUB")[0] for row in range(nrows)]
            centres_s = np.nan_to_num(stamps, posinf=0, neginf=0)
        if not centres_s.any():
            centres_s = (cards.number("NSUBOFFS", 0) + np.arange(nrows) + 0.5) * length * tsamp_s
        # Recorders leave the rows that they dropped as zeros, time stamp included.
        self._rows = np.flatnonzero((centres_s != 0) | (np.arange(nrows) == 0))
        centres_s = centres_s[self._rows]
        data_s = len(centres_s) * length * tsamp_s
        check_gaps(self._path, data_s, np.ptp(centres_s) - data_s, tsamp_s)

        steps = np.rint(np.diff(centres_s) / tsamp_s)
        whole_rows = np.rint(steps / length) * length
        steps = np.where(abs(steps - whole_rows) <= max(1, length / 100), whole_rows, steps)
        unfilled = int(nrows * length - cards.number("NSTOT", 0))
        if 0 < unfilled < length and self._rows[-1] == nrows - 1:
            steps[-1:] = np.maximum(steps[-1:], length)  # A short row's centre comes early.
        else:
            unfilled = 0
        if (steps < length).any():
            row = self._rows[np.argmax(steps < length) + 1] + 1
            raise InputError(f"by its OFFS_SUB, row {row} overlaps the row before it", self._path)
        self._starts = np.concatenate([[0], np.cumsum(steps)]).astype(np.int64)
        first_s = max(0.0, float(centres_s[0]) - length * tsamp_s / 2)
        return first_s, int(self._starts[-1]) + length - unfilled
