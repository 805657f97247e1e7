import struct
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from unsweep.errors import InputError
from unsweep.formats.masks import read_rfifind_mask, read_zap_list
from unsweep.observation import Header

HEADER = Header(
    name="a.fil",
    freqs_mhz=1503.0 - np.arange(4),
    channel_width_mhz=1,
    tsamp_s=1e-3,
    nsamples=4500,
    start_mjd_day=60000,
)


def write_mask(path, low_mhz=1500):
    """Channel 0 always; interval 1 always; channel 2 in interval 0; all of interval 3."""
    words = [1, 0, 1, 1, 1, 0, 0, 4, 2]
    path.write_bytes(struct.pack("<6d12i", 10, 4, 60000, 1, low_mhz, 1, 4, 4, 1000, *words))
    return path


def test_mask_is_the_union_with_the_highest_channel_first(tmp_path):
    interval_s, masked = read_rfifind_mask(write_mask(tmp_path / "a"), HEADER)
    assert interval_s == 1
    assert masked.tolist() == [[0, 1, 0, 1], [1] * 4, [0, 0, 0, 1], [1] * 4, [0, 0, 0, 1]]


def test_mask_of_a_rising_band_that_presto_mislabelled(tmp_path):
    _, masked = read_rfifind_mask(write_mask(tmp_path / "a", low_mhz=1497), HEADER)
    assert masked[0].tolist() == [1, 0, 1, 0]


def test_mask_of_another_day_gives_only_its_channels(tmp_path, caplog):
    _, masked = read_rfifind_mask(write_mask(tmp_path / "a"), replace(HEADER, start_mjd_day=60001))
    assert masked.tolist() == [[0, 0, 0, 1]] * 5
    assert "only channels" in caplog.text


@pytest.mark.parametrize(
    ("start_s", "counts"), [(2, [1, 4, 1, 1, 1]), (-3, [1, 1, 1, 2, 4]), (1.5, [4, 4, 4, 1, 1])]
)
def test_mask_of_a_set_of_files_is_placed_by_time(tmp_path, caplog, start_s, counts):
    _, masked = read_rfifind_mask(write_mask(tmp_path / "a"), replace(HEADER, start_mjd_s=start_s))
    assert masked.sum(axis=1).tolist() == counts
    assert not caplog.text


def test_wrong_masks_are_refused(tmp_path):
    with pytest.raises(InputError, match="4 channels from 800 to 803 MHz"):
        read_rfifind_mask(write_mask(tmp_path / "a", low_mhz=800), HEADER)
    whole = write_mask(tmp_path / "a").read_bytes()
    for length in range(len(whole)):
        (tmp_path / "a").write_bytes(whole[:length])
        with pytest.raises(InputError):
            read_rfifind_mask(tmp_path / "a", HEADER)


def test_real_mask(data):
    freqs = 1182.1953125 + 0.390625 * np.arange(1024)[::-1]
    header = replace(HEADER, freqs_mhz=freqs, channel_width_mhz=0.390625, nsamples=67109)
    interval_s, masked = read_rfifind_mask(data / "peer-output/w1_rfifind.mask", header)
    assert (interval_s, masked.shape, masked.all(axis=0).sum()) == (1.9968, (34, 1024), 20)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", []),
        (
            "#Freq Width #harm grow? bary?\n50 0.1 2 1 0\n7 0.2 2\n3 0.5",
            [50, 0.1, 100, 0.2, 7, 0.2, 14, 0.2, 3, 0.5],
        ),
        ("60 0.1\nP 0437-4715 10\n100 0.1 1 0 1\n", [60, 0.1, 100, 0.1206]),
        ("# list\nB   100  0.1\n    60  0.1\n", [100, 0.1206, 60, 0.1]),
        ("\ufefffreq;width\r\n\r\n50,5;0,1\r\n", [50.5, 0.1]),
        ("Harmonics,Width (Hz),Note,Frequency (Hz)\n2,0.1,mains,50\n", [50, 0.1, 100, 0.1]),
        ("freq,width,beams\n50,0.1,13\n", [50, 0.1]),
    ],
)
def test_zap_lists(tmp_path, text, expected):
    (tmp_path / "a").write_text(text, "utf-8")
    np.testing.assert_allclose(read_zap_list(tmp_path / "a"), np.reshape(expected, (-1, 2)))


def test_a_list_of_radio_bands_is_no_zap_list(tmp_path):
    (tmp_path / "a").write_text("freq_mhz,width_mhz\n1200,10\n")
    with pytest.raises(InputError, match="--zap-mhz"):
        read_zap_list(tmp_path / "a")


def test_zap_lists_and_catalogues_are_read_without_pandas(tmp_path):
    (tmp_path / "a").write_text("freq;width;name;period\n50,5;0,1;A;1\n60;0,1;B;n/a\n")
    script = (
        "import sys; from unsweep.formats.masks import read_zap_list; from unsweep import sky;"
        "read_zap_list('a'); sky.read_catalogue('a'); assert 'pandas' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


@pytest.mark.parametrize("line", ["60", "60 wide", "-60 0.1", "60 0.1 2.5", "60 0.1 1e12"])
def test_a_bad_row_is_refused_by_line(tmp_path, line):
    (tmp_path / "a").write_text(f"50 0.1\n51 0.1\n{line}\n")
    with pytest.raises(InputError, match="line 3"):
        read_zap_list(tmp_path / "a")
