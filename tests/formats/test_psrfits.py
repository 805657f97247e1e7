import numpy as np
import pytest

from unsweep import formats
from unsweep.errors import InputError

# Three rows of ten spectra, each holding its row's number.
ROWS = np.ones((3, 10, 1, 4)) * np.arange(1, 4)[:, None, None, None]


def centres(*rows):
    return {"OFFS_SUB": (np.array(rows)[:, None] + 0.5) * 0.01}


@pytest.mark.parametrize("signed", [0, 1])
@pytest.mark.parametrize("nbits", [2, 8])
def test_each_row_has_its_own_scales_offsets_and_weights(tmp_path, make_fits, nbits, signed):
    rng = np.random.default_rng(0)
    raw = rng.integers(0, 2**nbits, (3, 8, 4, 6)) - signed * 2 ** (nbits - 1)
    scales, offsets = rng.uniform(1, 9, (2, 3, 1, 4, 6)).astype("f4")
    weights = rng.choice([0, 0.5, 1], (3, 1, 6)).astype("f4")
    scales[0], offsets[0], weights[0] = 1, 0, 1
    columns = {"DAT_SCL": scales, "DAT_OFFS": offsets, "DAT_WTS": weights}
    columns = {name: cells.reshape(3, -1) for name, cells in columns.items()}
    path = make_fits(
        tmp_path / "a", raw, columns=columns, NBITS=nbits, ZERO_OFF=1.5, SIGNINT=signed
    )
    total = ((raw - 1.5) * scales + offsets)[:, :, :2].sum(axis=2)
    weighted = total * np.where(weights, weights, np.nan)
    for expected, options in [(weighted, {}), (total, {"weights": False})]:
        block = formats.open(path, **options).read(0, 24)
        np.testing.assert_allclose(block, expected.reshape(24, 6), atol=1e-3)


def test_polarisation_type_decides_the_total(tmp_path, make_fits):
    samples = np.ones((1, 2, 4, 4)) * np.array([5, 3, 1, 1])[:, None]
    assert (formats.open(make_fits(tmp_path / "a", samples, POL_TYPE="IQUV")).read(0, 2) == 5).all()
    with pytest.raises(InputError, match="POL_TYPE"):
        formats.open(make_fits(tmp_path / "a", samples, POL_TYPE="ODD"))
    assert (formats.open(tmp_path / "a", polarisations="sum").read(0, 2) == 8).all()


def test_a_folded_archive_is_refused(tmp_path, make_fits):
    with pytest.raises(InputError, match="This is a folded archive; search mode is needed"):
        formats.open(make_fits(tmp_path / "a", ROWS, {"OBS_MODE": "PSR"}))


def test_missing_rows_become_gaps(tmp_path, make_fits):
    observation = formats.open(make_fits(tmp_path / "a", ROWS, columns=centres(4, 5, 8)))
    assert observation.header.gaps == ((20, 40),)
    assert observation.header.start_mjd_s == pytest.approx(0.04)
    expected = np.repeat([1, 2, 0, 0, 3], 10)
    for start in range(0, 50, 7):
        block = observation.read(start, 13, np.full((13, 4), 9, np.uint8))
        np.testing.assert_array_equal(block[:, 0], expected[start : start + 13])


def test_rows_without_time_stamps(tmp_path, make_fits):
    dropped = formats.open(make_fits(tmp_path / "a", ROWS, columns=centres(0, -0.5, 2))).header
    unstamped = formats.open(make_fits(tmp_path / "b", ROWS, columns=centres(-0.5))).header
    assert (dropped.gaps, unstamped.gaps, unstamped.nsamples) == (((10, 20),), (), 30)


@pytest.mark.parametrize(
    ("rows", "cause"), [((0, 1, 1), "row 3 overlaps"), ((0, 1, 1e30), "too long")]
)
def test_impossible_time_stamps_are_refused(tmp_path, make_fits, rows, cause):
    with pytest.raises(InputError, match=cause):
        formats.open(make_fits(tmp_path / "a", ROWS, columns=centres(*rows)))


def test_a_short_file_keeps_its_whole_rows(tmp_path, make_fits):
    path = make_fits(tmp_path / "a", ROWS, NSTOT=25)
    assert formats.open(path).header.nsamples == 25
    path.write_bytes(path.read_bytes().rstrip(b"\0")[:-1])
    observation = formats.open(path)
    assert observation.read(0, 99)[:, 0].tolist() == [1] * 10 + [2] * 10
    assert "2 of its 3 rows" in observation.header.problems[0]


@pytest.mark.parametrize(
    "later",
    [
        {"columns": centres(3, 4, 5), "NSUBOFFS": 3},
        {"primary": {"STT_OFFS": 0.03}},
        {"NSUBOFFS": 3},
    ],
)
def test_each_way_of_continuing_in_another_file(tmp_path, make_fits, later):
    scaled = {"DAT_SCL": np.full(4, 10, "f4")}
    paths = (
        make_fits(tmp_path / "b", ROWS, **later),
        make_fits(tmp_path / "a", ROWS, columns=scaled),
    )
    assert formats.open(paths).read(0, 99)[::10, 0].tolist() == [10, 20, 30, 1, 2, 3]


def test_real_four_bit_file_matches_the_formula(data):
    from astropy.io import fits

    path = data / "parkes-uwl/parkes_4bit.sf"
    row = fits.getdata(path, "SUBINT", memmap=False)[1]
    packed = row["DATA"].ravel()
    raw = np.stack([packed >> 4, packed & 15], axis=1).reshape(2048, 4, 416)
    value = (raw - 7.5) * row["DAT_SCL"].reshape(4, -1) + row["DAT_OFFS"].reshape(4, -1)
    np.testing.assert_allclose(formats.open(path).read(2048, 2048), value[:, :2].sum(1), rtol=1e-4)
