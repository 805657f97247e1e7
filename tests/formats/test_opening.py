import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from unsweep import formats
from unsweep.errors import InputError


@pytest.mark.parametrize("npols", [1, 2, 4])
@pytest.mark.parametrize("rising", [False, True])
@pytest.mark.parametrize("nbits", [1, 2, 4, 8, 16, 32])
def test_every_form_gives_the_same_data(tmp_path, make_fil, make_fits, nbits, rising, npols):
    # Five channels: sub-byte spectra then start in the middle of bytes.
    samples = np.random.default_rng(0).integers(0, 2 ** min(nbits, 15), (48, npols, 5))
    freqs = 1500.0 - np.arange(5)
    stored, stored_freqs = (samples[..., ::-1], freqs[::-1]) if rising else (samples, freqs)
    band = {"fch1": stored_freqs[0], "foff": 1.0 if rising else -1.0}
    fil = make_fil(tmp_path / "a.fil", stored, nbits=nbits, **band)
    rows = stored.reshape(3, 16, npols, 5)
    fits = make_fits(tmp_path / "a.sf", rows, columns={"DAT_FREQ": stored_freqs}, NBITS=nbits)
    choice = {"polarisations": "sum"} if npols == 4 else {}
    for observation in (formats.open(fil, **choice), formats.open(fits)):
        assert (observation.dtype == np.uint8) == (nbits < 8 or (nbits, npols) == (8, 1))
        assert observation.header.mjd() == 60000
        np.testing.assert_array_equal(observation.header.freqs_mhz, freqs)
        for start, count in [(0, 48), (3, 30), (47, 9), (60, 2)]:
            expected = samples[start : start + count, :2].sum(axis=1)
            np.testing.assert_array_equal(observation.read(start, count), expected)


def test_the_formats_pack_bits_in_opposite_orders(tmp_path, make_fil, make_fits):
    fil = make_fil(tmp_path / "a.fil", np.zeros((0, 1, 4)), nbits=2)
    fil.write_bytes(fil.read_bytes() + b"\x1b")
    byte = {"DATA": np.array([0x1B], "u1")}
    fits = make_fits(tmp_path / "a.sf", np.zeros((1, 1, 1, 4)), columns=byte, NBITS=2)
    assert formats.open(fil).read(0, 1).tolist() == [[3, 2, 1, 0]]
    assert formats.open(fits).read(0, 1).tolist() == [[0, 1, 2, 3]]
    assert formats.open(fil, bit_order="high").read(0, 1).tolist() == [[0, 1, 2, 3]]


def test_threads_and_copies_read_long_blocks_into_given_buffers(tmp_path, make_fil):
    samples = np.random.default_rng(0).integers(0, 4, (8000, 1, 301), np.uint8)
    observation = pickle.loads(
        pickle.dumps(formats.open(make_fil(tmp_path / "a", samples, nbits=2)))
    )
    out = np.empty((8000, 301), np.uint8)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda at: observation.read(at, 2001, out[at:]), range(0, 8000, 2001)))
    np.testing.assert_array_equal(out, samples[:, 0])


@pytest.mark.parametrize(
    "option", [{"bit_order": "low"}, {"polarisations": "sum"}, {"scales": False}]
)
def test_an_option_with_no_effect_is_refused(tmp_path, make_fil, option):
    with pytest.raises(InputError, match="no effect"):
        formats.open(make_fil(tmp_path / "a.fil", np.zeros((4, 1, 4))), **option)


@pytest.mark.parametrize(
    ("content", "cause"), [(b"", "empty"), (bytes(999), "headerless"), (None, "no such file")]
)
def test_what_is_not_data_is_refused(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "a.fil").write_bytes(content)
    with pytest.raises(InputError, match=f"a.fil: .*{cause}"):
        formats.open(tmp_path / "a.fil")


def test_files_are_joined_by_time_with_their_gaps(tmp_path, make_fil):
    paths = [
        make_fil(tmp_path / name, np.full((10, 1, 4), value), tstart=60000 + start * 1e-3 / 86400)
        for name, value, start in [("a", 3, 25), ("b", 1, 0), ("c", 2, 10)]
    ]
    joined = formats.open(paths)
    assert (joined.header.name, joined.header.gaps) == ("b", ((20, 25),))
    assert "0.005 s are missing" in joined.header.problems[0]
    block = joined.read(5, 99, np.full((99, 4), 7, np.uint8))
    assert block[:, 0].tolist() == [1] * 5 + [2] * 10 + [0] * 5 + [3] * 10


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"tstart": 60000.0}, "overlaps"),
        ({"tstart": 60003.0}, "too long for one observation"),
        ({"tsamp": 2e-3}, "sampling time"),
        ({"fch1": 1400.0}, "channels are not those"),
        ({"src_dej": 13000.0}, "pointing"),
    ],
)
def test_files_that_do_not_belong_together_are_refused(tmp_path, make_fil, change, cause):
    samples, place = np.zeros((10, 1, 4)), {"src_raj": 10000.0, "src_dej": 10000.0}
    second = place | {"tstart": 60000 + 1e-2 / 86400} | change
    with pytest.raises(InputError, match=cause):
        formats.open(
            [
                make_fil(tmp_path / "a", samples, **place),
                make_fil(tmp_path / "b", samples, **second),
            ]
        )


def test_sub_bands_are_stacked(tmp_path, make_fil):
    low = make_fil(tmp_path / "low", np.full((2, 1, 2), 1), fch1=1498.0)
    stacked = formats.open([low, make_fil(tmp_path / "high", np.full((3, 1, 2), 2))])
    assert stacked.header.freqs_mhz.tolist() == [1500, 1499, 1498, 1497]
    np.testing.assert_array_equal(stacked.read(1, 2), [[2, 2, 1, 1], [2, 2, np.nan, np.nan]])


def test_real_files_agree_across_formats_and_depths(data):
    def read(name):
        return formats.open(data / name).read(0, 4096)

    np.testing.assert_array_equal(read("askap-frb180417/28.fits"), read("askap-frb180417/28.fil"))
    deep = read("parkes-uwl/parkes_8bit_1.fil")[:200].ravel()
    for nbits in (1, 2, 4):
        shallow = read(f"parkes-uwl/parkes_{nbits}bit.fil")[:200].ravel()
        assert np.corrcoef(deep, shallow)[0, 1] > 0.75
    both = formats.open([data / f"parkes-uwl/parkes_8bit_{n}.fil" for n in (2, 1)]).header
    assert (both.nsamples, both.gaps) == (8192, ())
