"""SIGPROC filterbanks (.fil) and time series (.tim)."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from unsweep.errors import InputError
from unsweep.files import atomic_path
from unsweep.formats.angles import pointing
from unsweep.formats.checks import check_sampling, order_channels
from unsweep.formats.options import Overrides
from unsweep.formats.packing import Packing
from unsweep.formats.sigproc_header import (
    decode_angle,
    encode_keywords,
    encode_pointing,
    read_keywords,
)
from unsweep.formats.telescopes import TELESCOPES, find_telescope
from unsweep.observation import Header, Observation

_FILTERBANK, _SERIES = 1, 2
_OTHER_DATA = {3: "folded profiles", 4: "a spectrum", 5: "a spectrum", 6: "dedispersed sub-bands"}
_PROBE_SAMPLES = 1 << 19
_WRITE_SAMPLES = 1 << 18


class SigprocObservation(Observation):
    """One SIGPROC file."""

    def __init__(self, path: Path, overrides: Overrides) -> None:
        self._path = path
        with path.open("rb") as file:
            keys, big_endian = read_keywords(file, path)
            self._offset = file.tell()
        is_series = _check_keywords(path, keys)
        nbits, npols = keys["nbits"], keys.get("nifs") or 1
        overrides.refuse_idle(path, nbits, npols)
        packing = Packing(
            nbits=nbits,
            nchans=1 if is_series else keys["nchans"],
            npols=npols,
            high_bits_first=overrides.bit_order == "high",
            big_endian=big_endian,
        )
        data_bits = 8 * (path.stat().st_size - self._offset)
        nsamples, spare_bits = divmod(data_bits, packing.spectrum_bits)
        if nsamples == 0:
            raise InputError("the file holds a header but not one whole spectrum", path)

        self._problems: list[str] = []
        if spare_bits >= 8:
            self._problems.append(
                f"the file is cut short: its last {spare_bits // 8} bytes are not a whole spectrum"
            )
        if keys.get("nsamples", 0) not in (0, nsamples):
            self._problems.append(
                f"the header promises {keys['nsamples']} samples, but the file holds {nsamples}"
            )
        freqs_mhz, width_mhz, rising = _band(path, keys, is_series)
        self._probe_count = min(nsamples, max(2, _PROBE_SAMPLES // (packing.nchans * npols)))
        signed = overrides.signed
        packing = replace(
            packing, signed=self._is_signed(keys, packing) if signed is None else signed
        )
        self._packing = replace(
            packing, rising=rising, nsummed=self._count_summed(overrides, packing)
        )
        self.dtype = np.dtype(
            np.uint8 if self._packing.fits_bytes and not is_series else np.float32
        )

        ra_deg, dec_deg = pointing(*(decode_angle(keys.get(k, 0)) for k in ("src_raj", "src_dej")))
        telescope_id = keys.get("telescope_id", 0)
        self.header = Header(
            name=path.name,
            freqs_mhz=freqs_mhz,
            channel_width_mhz=width_mhz,
            tsamp_s=keys["tsamp"],
            nsamples=nsamples,
            nbits=nbits,
            npols=npols,
            band_rises=rising,
            source_name=keys.get("source_name", ""),
            telescope=next((t.name for t in TELESCOPES if t.sigproc_id == telescope_id), ""),
            ra_deg=ra_deg,
            dec_deg=dec_deg,
            series_dm=keys.get("refdm", 0.0) if is_series else None,
            barycentric=bool(keys.get("barycentric")),
            problems=tuple(self._problems),
        ).starting_at(keys.get("tstart", 0.0))

    def _fill(self, start: int, block: np.ndarray) -> None:
        with self._path.open("rb", buffering=0) as file:
            self._packing.decode(file, self._offset, start, block)

    def _probe(self, packing: Packing) -> np.ndarray:
        with self._path.open("rb", buffering=0) as file:
            return packing.unpack(file, self._offset, 0, self._probe_count)

    def _is_signed(self, keys: dict[str, Any], packing: Packing) -> bool:
        flag = keys.get("signed", 0) if packing.nbits in (8, 16) else 0
        if flag <= 0:
            return flag < 0
        # To SIGPROC a positive flag means unsigned, and to PRESTO signed. The wrong reading
        # wraps around, which makes it the noisier.
        unsigned, signed = (
            self._probe(replace(packing, signed=choice))[:, 0].var(axis=0).mean()
            for choice in (False, True)
        )
        is_signed = bool(signed < 0.999 * unsigned)
        self._problems.append(
            "the header's 'signed' flag is ambiguous; "
            f"the samples look {'signed' if is_signed else 'unsigned'}, and are read so"
        )
        return is_signed

    def _count_summed(self, overrides: Overrides, packing: Packing) -> int:
        if overrides.polarisations:
            return 2 if overrides.polarisations == "sum" else 1
        if packing.npols <= 2:
            return packing.npols
        # Stokes Q has a bandpass like that of U; a second receptor has one like the first's.
        first, second, third = np.nan_to_num(self._probe(packing)[:, :3].mean(axis=0, dtype=float))
        stokes = np.median(abs(second - third)) < 0.5 * np.median(abs(second - first))
        self._problems.append(
            f"the header does not say what its {packing.npols} IFs are; they look like "
            + (
                "Stokes parameters, so the first is used"
                if stokes
                else "AA, BB and cross terms, so the first two are added"
            )
        )
        return 1 if stokes else 2


def _check_keywords(path: Path, keys: dict[str, Any]) -> bool:
    """Refuse a header that cannot be searched, and say whether it is that of a series."""
    data_type = keys.get("data_type", _FILTERBANK)
    if data_type in _OTHER_DATA:
        raise InputError(
            f"this holds {_OTHER_DATA[data_type]}; a filterbank or time series is needed", path
        )
    if keys["fchannel"] or data_type == _SERIES:
        keys.setdefault("nchans", len(keys["fchannel"]) or 1)
    is_series = data_type == _SERIES or keys.get("nchans") == 1
    band_keys = () if is_series or keys["fchannel"] else ("fch1", "foff")
    for key in ("nbits", "nchans", "tsamp", *band_keys):
        if key not in keys:
            raise InputError(f"the SIGPROC header lacks '{key}'", path)
    check_sampling(path, keys["nbits"], keys["nchans"], keys.get("nifs") or 1, keys["tsamp"])
    for key in ("tstart", "refdm", "fch1", "foff"):
        if not np.isfinite(keys.get(key, 0)):
            raise InputError(f"the header's '{key}' is not a number", path)
    return is_series


def _band(path: Path, keys: dict[str, Any], is_series: bool) -> tuple[np.ndarray, float, bool]:
    """Channel centres, their width, and whether the file has the lowest first."""
    first_mhz, step_mhz, nchans = keys.get("fch1", 0.0), keys.get("foff", 0.0), keys["nchans"]
    if is_series:
        top_mhz = max(first_mhz, first_mhz + step_mhz * (nchans - 1))
        return np.array([top_mhz]), abs(step_mhz) * nchans, False
    if not keys["fchannel"]:
        freqs_mhz, rising = order_channels(path, first_mhz + step_mhz * np.arange(nchans))
        return freqs_mhz, abs(step_mhz), rising
    if len(keys["fchannel"]) != nchans:
        raise InputError(
            f"the header lists {len(keys['fchannel'])} frequencies for {nchans} channels", path
        )
    freqs_mhz, rising = order_channels(path, np.array(keys["fchannel"]))
    return freqs_mhz, float(np.median(-np.diff(freqs_mhz))), rising


def write_filterbank(path: str | Path, header: Header, blocks: Iterable[np.ndarray]) -> None:
    """Write (time, channel) blocks, highest channel first, at `header.nbits` bits a sample.

    Below 32 bits, values are rounded and clipped to the unsigned range, and NaN becomes 0.
    The file appears only once it is whole. A header with `series_dm` makes a .tim file.
    """
    check_sampling(Path(path), header.nbits, header.nchans, 1, header.tsamp_s)
    per_byte = max(1, 8 // header.nbits)
    step = max(1, _WRITE_SAMPLES // header.nchans)
    with atomic_path(path) as partial, partial.open("wb") as file:
        file.write(encode_keywords(_keywords(header)))
        pending = np.empty(0, np.uint8)  # samples that do not yet fill a byte
        for block in blocks:
            if block.shape[1:] != (header.nchans,):
                raise InputError(
                    f"a block of shape {block.shape} does not have {header.nchans} channels", path
                )
            for start in range(0, len(block), step):
                samples = _quantise(block[start : start + step], header.nbits).ravel()
                if len(pending):
                    samples = np.concatenate([pending, samples])
                whole = len(samples) - len(samples) % per_byte
                file.write(_pack(samples[:whole], header.nbits).data)
                pending = samples[whole:].copy()
        file.write(_pack(np.pad(pending, (0, -len(pending) % per_byte)), header.nbits).data)


def _keywords(header: Header) -> list[tuple[str, Any]]:
    telescope = find_telescope(header.telescope)
    ra, dec = encode_pointing(header.ra_deg, header.dec_deg)
    step_mhz = -header.channel_width_mhz
    even_mhz = header.top_mhz + step_mhz * np.arange(header.nchans)
    band: list[tuple[str, Any]] = [("fch1", header.top_mhz), ("foff", step_mhz)]
    if abs(header.freqs_mhz - even_mhz).max() > 1e-3 * header.channel_width_mhz:
        table = [("fchannel", freq) for freq in header.freqs_mhz]
        band = [
            ("FREQUENCY_START", None),
            ("nchans", header.nchans),
            *table,
            ("FREQUENCY_END", None),
        ]
    is_series = header.series_dm is not None and header.nchans == 1
    return [
        ("source_name", header.source_name),
        ("telescope_id", (telescope and telescope.sigproc_id) or 0),
        ("machine_id", 0),
        ("data_type", _SERIES if is_series else _FILTERBANK),
        *([("refdm", header.series_dm)] if is_series else []),
        ("barycentric", int(header.barycentric)),
        ("src_raj", ra),
        ("src_dej", dec),
        ("tstart", header.mjd()),
        ("tsamp", header.tsamp_s),
        *band,
        ("nchans", header.nchans),
        ("nbits", header.nbits),
        ("nifs", 1),
    ]


def _quantise(block: np.ndarray, nbits: int) -> np.ndarray:
    if nbits == 32:
        return np.ascontiguousarray(block, "<f4")
    if block.dtype.kind == "f":
        block = np.rint(np.fmin(np.fmax(block, 0), 2**nbits - 1, dtype=np.float32))
    elif block.dtype != np.uint8 or nbits < 8:
        block = block.clip(0, min(2**nbits - 1, np.iinfo(block.dtype).max))
    return np.ascontiguousarray(block, "<u2" if nbits == 16 else "u1")


def _pack(samples: np.ndarray, nbits: int) -> np.ndarray:
    """Put the first sample of each byte in its lowest bits."""
    if nbits == 1:
        return np.packbits(samples, bitorder="little")
    while nbits < 8:
        pairs = samples.view("<u2")
        samples = (pairs | pairs >> 8 - nbits).astype(np.uint8)
        nbits *= 2
    return samples
