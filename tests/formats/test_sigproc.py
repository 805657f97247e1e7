from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from unsweep import formats
from unsweep.errors import InputError
from unsweep.formats.sigproc import write_filterbank
from unsweep.observation import Header

HEADER = Header(
    name="a.fil",
    freqs_mhz=1500 - 0.5 * np.arange(7),
    channel_width_mhz=0.5,
    tsamp_s=64e-6,
    nsamples=8,
    start_mjd_day=60000,
    start_mjd_s=4321.5,
    source_name="J0000-0012",
    telescope="Parkes",
    ra_deg=123.456,
    dec_deg=-0.2041572,
)
ZEROS = np.zeros((10, 1, 4))


def test_a_declination_just_south_keeps_its_sign(tmp_path, make_fil):
    header = formats.open(make_fil(tmp_path / "a", ZEROS, src_dej=-1214.966, telescope_id=9)).header
    assert header.dec_deg == pytest.approx(-0.2041572, abs=1e-7)
    assert header.telescope == ""


def test_length_comes_from_the_size_and_the_loss_is_reported(tmp_path, make_fil):
    path = make_fil(tmp_path / "a", ZEROS, nsamples=10)
    path.write_bytes(path.read_bytes()[:-5])
    header = formats.open(path).header
    assert header.nsamples == 8
    assert "last 3 bytes" in header.problems[0]
    assert "promises 10" in header.problems[1]


def test_an_uneven_frequency_table_is_read_and_written(tmp_path, make_fil):
    path = make_fil(
        tmp_path / "a", ZEROS + np.arange(4), table=[100, 101, 102, 110], fch1=None, foff=None
    )
    first = formats.open(path)
    write_filterbank(tmp_path / "b", first.header, [first.read(0, 10)])
    for observation in (first, formats.open(tmp_path / "b")):
        assert observation.header.freqs_mhz.tolist() == [110, 102, 101, 100]
        assert observation.read(0, 1).tolist() == [[3, 2, 1, 0]]


@pytest.mark.parametrize(
    ("flag", "mean", "added"), [(1, 0, 128), (1, 128, 0), (-1, 0, 128), (0, 128, 0)]
)
def test_both_meanings_of_signed(tmp_path, make_fil, flag, mean, added):
    samples = np.random.default_rng(0).integers(-20, 20, (50, 1, 4)) + mean
    observation = formats.open(make_fil(tmp_path / "a", samples, signed=flag))
    np.testing.assert_array_equal(observation.read(0, 50), samples[:, 0] + added)


@pytest.mark.parametrize(("levels", "total"), [([90, 80, 3, 2], 170), ([90, 5, 3, 2], 90)])
def test_four_ifs_are_told_apart_by_their_bandpasses(tmp_path, make_fil, levels, total):
    observation = formats.open(make_fil(tmp_path / "a", ZEROS + np.array(levels)[:, None]))
    assert (observation.read(0, 10) == total).all()
    assert "4 IFs" in observation.header.problems[0]


@pytest.mark.parametrize("order", "<>")
def test_floats_come_through_in_either_byte_order(tmp_path, make_fil, order):
    samples = np.array([[[1.5, np.nan, np.inf, -2]]])
    observation = formats.open(make_fil(tmp_path / "a", samples, order, nbits=32))
    np.testing.assert_array_equal(observation.read(0, 1), samples[0])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"colour": 1}, "'colour'"),
        ({"tsamp": None}, "lacks 'tsamp'"),
        ({"tsamp": 0.0}, "sampling time"),
        ({"nbits": 3}, "3 bits"),
        ({"nchans": 2**31 - 1}, "channels"),
        ({"nchans": 1000}, "not one whole spectrum"),
        ({"foff": 0.0}, "steadily"),
        ({"data_type": 3}, "folded"),
    ],
)
def test_a_bad_header_is_refused_by_cause(tmp_path, make_fil, change, cause):
    with pytest.raises(InputError, match=cause):
        formats.open(make_fil(tmp_path / "a", ZEROS, **change))


def test_real_series(data):
    for name in ("f32", "i8", "ui8"):
        series = formats.open(data / f"format-samples/test_{name}.tim")
        assert series.read(0, 99).ravel().tolist() == list(range(16))
    header = formats.open(data / "gbt-j1807/GBT_J1807-0847.tim").header
    assert (header.series_dm, header.top_mhz, header.telescope) == (112.3802, 920, "GBT")


@given(
    nbits=st.sampled_from([1, 2, 4, 8, 16, 32]),
    cut=st.integers(0, 8),
    kind=st.sampled_from(["u1", "i8", "f4"]),
)
def test_what_is_written_is_read_back(tmp_path_factory, nbits, cut, kind):
    path = tmp_path_factory.getbasetemp() / "written.fil"
    samples = np.random.default_rng(cut).integers(0, 2 ** min(nbits, 8), (8, 7)).astype(kind)
    write_filterbank(path, replace(HEADER, nbits=nbits), np.split(samples, [cut]))
    observation = formats.open(path)
    np.testing.assert_array_equal(observation.read(0, 99), samples)
    for name in ("tsamp_s", "start_mjd_s", "source_name", "telescope", "ra_deg", "dec_deg"):
        assert getattr(observation.header, name) == pytest.approx(getattr(HEADER, name), abs=1e-6)


def test_values_are_rounded_and_clipped(tmp_path):
    block = np.array([[-5, 0.4, 0.6, np.nan, 14.7, 16, np.inf]])
    write_filterbank(tmp_path / "a", replace(HEADER, nbits=4), [block])
    assert formats.open(tmp_path / "a").read(0, 1).tolist() == [[0, 0, 1, 0, 15, 15, 15]]


def test_a_failed_write_leaves_nothing(tmp_path):
    with pytest.raises(InputError, match="7 channels"):
        write_filterbank(tmp_path / "a", HEADER, [np.zeros((2, 7)), np.zeros((2, 6))])
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("nbits", [8, 16, 32])
def test_your_reads_what_we_write(tmp_path, nbits):
    your = pytest.importorskip("your")
    samples = np.arange(56).reshape(8, 7)
    write_filterbank(tmp_path / "a.fil", replace(HEADER, nbits=nbits), [samples])
    theirs = your.Your(str(tmp_path / "a.fil"))
    header = theirs.your_header
    assert (header.fch1, header.foff, header.tsamp, header.nspectra) == (1500, -0.5, 64e-6, 8)
    assert (header.source_name, header.tstart) == (HEADER.source_name, HEADER.mjd())
    assert (header.ra_deg, header.dec_deg) == pytest.approx((123.456, -0.2041572), abs=1e-6)
    np.testing.assert_array_equal(theirs.get_data(0, 8), samples)


def test_riptide_reads_our_series(tmp_path):
    riptide = pytest.importorskip("riptide")
    header = replace(HEADER, freqs_mhz=HEADER.freqs_mhz[:1], series_dm=12.5)
    write_filterbank(tmp_path / "a.tim", header, [np.arange(8.0)[:, None]])
    theirs = riptide.TimeSeries.from_sigproc(str(tmp_path / "a.tim"))
    assert (theirs.tsamp, theirs.metadata["dm"], theirs.data.tolist()) == (64e-6, 12.5, [*range(8)])
