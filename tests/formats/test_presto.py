from dataclasses import replace

import numpy as np
import pytest

from unsweep import formats
from unsweep.errors import InputError
from unsweep.formats.presto import parse_inf, write_series
from unsweep.observation import Header

SERIES = np.arange(1, 21, dtype="f4")
HEADER = Header(
    name="a.fil",
    freqs_mhz=1500 - 0.5 * np.arange(8),
    channel_width_mhz=0.5,
    tsamp_s=64e-6,
    nsamples=20,
    start_mjd_day=60000,
    start_mjd_s=4321.123456789,
    source_name="P=1 (test)",
    telescope="Parkes",
    ra_deg=123.456,
    dec_deg=-0.2041572,
    series_dm=12.3,
)


@pytest.mark.parametrize("gaps", [(), ((0, 3),), ((4, 6), (15, 20)), ((19, 20),)])
@pytest.mark.parametrize("suffix", [".dat", ".inf"])
def test_what_is_written_is_read_back(tmp_path, suffix, gaps):
    write_series(tmp_path / "a_DM12.30", replace(HEADER, gaps=gaps), SERIES)
    observation = formats.open(tmp_path / f"a_DM12.30{suffix}")
    header, expected = observation.header, SERIES.copy()
    for start, stop in gaps:
        expected[start:stop] = 0
    np.testing.assert_array_equal(observation.read(2, 99)[:, 0], expected[2:])
    assert (header.gaps, header.top_mhz, header.bandwidth_mhz) == (gaps, 1500, 4)
    assert header.start_mjd_s == pytest.approx(HEADER.start_mjd_s, abs=1e-9)
    for name in ("tsamp_s", "series_dm", "source_name", "telescope", "ra_deg", "dec_deg"):
        assert getattr(header, name) == pytest.approx(getattr(HEADER, name), abs=1e-6)


def test_a_pair_that_disagrees_is_refused_with_both_lengths(tmp_path):
    write_series(tmp_path / "a.dat", HEADER, SERIES)
    SERIES[:17].tofile(tmp_path / "a.dat")
    with pytest.raises(InputError, match=r"promises 20 samples, but a\.dat holds 17"):
        formats.open(tmp_path / "a.dat")
    (tmp_path / "a.inf").unlink()
    with pytest.raises(InputError, match=r"needs a\.inf"):
        formats.open(tmp_path / "a.dat")


def test_real_inf_files(data):
    def parse(name):
        path = data / f"format-samples/test_{name}.inf"
        return parse_inf(path.read_text(), path)[0]

    assert parse("radio").dec_deg == pytest.approx(-1 / 3600)
    assert parse("radio_breaks").gaps == ((15, 16),)
    assert (parse("xray").barycentric, parse("xray").series_dm) == (True, 0)
    header = formats.open(data / "gbt-j1807/GBT_J1807-0847.dat").header
    assert (header.nsamples, header.top_mhz, header.series_dm) == (131072, 920, 112.3802)


@pytest.mark.parametrize("gaps", [(), ((15, 20),)])
@pytest.mark.parametrize("telescope", ["Parkes", ""])
def test_riptide_reads_what_we_write(tmp_path, gaps, telescope):
    riptide = pytest.importorskip("riptide")
    write_series(tmp_path / "a", replace(HEADER, gaps=gaps, telescope=telescope), SERIES)
    theirs = riptide.TimeSeries.from_presto_inf(str(tmp_path / "a.inf"))
    np.testing.assert_array_equal(theirs.data, SERIES)
    meta = theirs.metadata
    assert (theirs.tsamp, meta["dm"], meta["source_name"]) == (64e-6, 12.3, HEADER.source_name)
    assert meta["mjd"] == pytest.approx(HEADER.mjd(), abs=1e-10)
    assert meta["skycoord"].dec.deg == pytest.approx(HEADER.dec_deg, abs=1e-6)
