"""Writers for small files, made without the package so that they can check its readers."""

import struct

import numpy as np
import pytest

from unsweep.physics import dispersion_delay_s


def _pack(samples, nbits, high_first):
    bits = (samples.astype(np.uint8).reshape(-1, 1) >> np.arange(nbits)) & 1
    if high_first:
        return np.packbits(bits[:, ::-1], bitorder="big").tobytes()
    return np.packbits(bits, bitorder="little").tobytes()


@pytest.fixture(scope="session")
def make_fil():
    """make_fil(path, samples (time, IF, channel), **keywords); None leaves a keyword out."""

    def make(path, samples, order="<", table=(), **keywords):
        def string(text):
            return struct.pack(f"{order}i", len(text)) + text.encode()

        keys = {"nbits": 8, "nifs": samples.shape[1], "nchans": samples.shape[2]}
        keys |= {"tsamp": 1e-3, "tstart": 60000.0, "fch1": 1500.0, "foff": -1.0} | keywords
        header = string("HEADER_START")
        if len(table):
            entries = (string("fchannel") + struct.pack(f"{order}d", freq) for freq in table)
            header += string("FREQUENCY_START") + b"".join(entries) + string("FREQUENCY_END")
        for key, value in keys.items():
            if isinstance(value, str):
                header += string(key) + string(value)
            elif value is not None:
                code = "b" if key == "signed" else "i" if isinstance(value, int) else "d"
                header += string(key) + struct.pack(order + code, value)
        if keys["nbits"] in (1, 2, 4):
            body = _pack(samples, keys["nbits"], high_first=False)
        else:
            body = samples.astype(order + {16: "u2", 32: "f4"}.get(keys["nbits"], "u1")).tobytes()
        path.write_bytes(header + string("HEADER_END") + body)
        return path

    return make


@pytest.fixture(scope="session")
def make_fits():
    """make_fits(path, samples (row, time, polarisation, channel), primary, columns, **cards)."""
    from astropy.io import fits

    def make(path, samples, primary=(), columns=(), **cards):
        nrows, length, npols, nchans = samples.shape
        cards = {"NBITS": 8, "NSBLK": length, "NPOL": npols, "NCHAN": nchans} | cards
        cards = {"TBIN": 1e-3, "POL_TYPE": "AABBCRCI", "NCHNOFFS": "*"} | cards
        if cards["NBITS"] < 8:
            stored = np.frombuffer(_pack(samples, cards["NBITS"], high_first=True), np.uint8)
        else:
            stored = samples.astype({8: "u1", 16: "i2", 32: "f4"}[cards["NBITS"]])
        cells = {
            "OFFS_SUB": (np.arange(nrows)[:, None] + 0.5) * length * 1e-3,
            "DAT_FREQ": 1500 - np.arange(nchans, dtype="f4"),
            "DAT_WTS": np.ones(nchans, "f4"),
            "DAT_OFFS": np.zeros(npols * nchans, "f4"),
            "DAT_SCL": np.ones(npols * nchans, "f4"),
            "DATA": stored.reshape(nrows, -1),
        } | dict(columns)
        codes = {"uint8": "B", "int16": "I", "float32": "E", "float64": "D"}
        table = fits.BinTableHDU.from_columns(
            [
                fits.Column(
                    name,
                    f"{cell.shape[-1]}{codes[cell.dtype.name]}",
                    array=np.broadcast_to(cell, (nrows, cell.shape[-1])),
                )
                for name, cell in cells.items()
            ],
            name="SUBINT",
        )
        table.header.update(cards)
        first = fits.PrimaryHDU()
        first.header.update(FITSTYPE="PSRFITS", OBS_MODE="SEARCH", STT_IMJD=60000, STT_SMJD=0)
        first.header.update(dict(primary))
        fits.HDUList([first, table]).writeto(path, overwrite=True)
        return path

    return make


@pytest.fixture(scope="session")
def pfd_bytes():
    """A pulse of period 0.1 s at DM 40 in 8 parts and 4 sub-bands, folded at 10.01 Hz."""

    def make(order="<", position=True):
        times_s, tops_mhz = np.arange(8)[:, None] * 10.0, 310 + 20 * np.arange(4.0)
        turns = 0.01 * times_s + 10.01 * dispersion_delay_s(40, tops_mhz, 370)
        cube = 100.0 + (np.rint(turns * 32)[..., None] % 32 == np.arange(32))
        statistics = np.tile([10_000.0, 0, 0, 32, 0, 1, 0], 32)
        return b"".join(
            [
                struct.pack(order + "12i", 3, 0, 0, 4, 8, 32, 8, 1, 1, 1, 1, 1),
                struct.pack(order + "i3s", 3, b"GBT") * 4,
                struct.pack("16s16s", b"01:00:00", b"-00:30:00") * position,
                struct.pack(order + "9d", 1e-3, 0, 1, 60000.5, 0, 0, 300, 10, 40),
                struct.pack(order + "f4x3d" * 3, 0, 0.1, 0, 0, 0, 0, 0, 0, 0, 10.01, 0, 0),
                bytes(56),
                np.concatenate([[39, 40, 41], cube.ravel(), statistics])
                .astype(order + "f8")
                .tobytes(),
            ]
        )

    return make


@pytest.fixture(scope="session")
def phcx_bytes():
    return b"""<phcf><head><CentreFreq>1400</CentreFreq><BandWidth>200</BandWidth></head>
<Section name="FFT"><Profile>FF000000</Profile><SnrBlock><DmIndex>1 2 3</DmIndex>
<DataBlock min="0" max="7">00FF00</DataBlock></SnrBlock></Section>
<Section name="FFT-pdmpd"><BestValues><TopoPeriod>0.5</TopoPeriod><Dm>2</Dm><Snr>9</Snr>
<Width>0.25</Width></BestValues><Profile>00FF
 3366</Profile><SubBands>01010101 02020202</SubBands><SnrBlock><DmIndex>1 2</DmIndex>
<DataBlock min="4" max="9">003333FF</DataBlock></SnrBlock></Section></phcf>"""
