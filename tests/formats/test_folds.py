import gzip
import re
import struct
import tarfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from unsweep.errors import InputError
from unsweep.formats.folds import read_fold, read_folds
from unsweep.formats.pfd import parse_pfd
from unsweep.physics import dispersion_delay_s


def pfd_bytes(order="<", position=True):
    """A pulse of period 0.1 s at DM 40 in 8 parts and 4 sub-bands, folded at 10.01 Hz."""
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
            np.concatenate([[39, 40, 41], cube.ravel(), statistics]).astype(order + "f8").tobytes(),
        ]
    )


PHCX = """<phcf><head><CentreFreq>1400</CentreFreq><BandWidth>200</BandWidth></head>
<Section name="FFT"><Profile>FF000000</Profile><SnrBlock><DmIndex>1 2 3</DmIndex>
<DataBlock min="0" max="7">00FF00</DataBlock></SnrBlock></Section>
<Section name="FFT-pdmpd"><BestValues><TopoPeriod>0.5</TopoPeriod><Dm>2</Dm><Snr>9</Snr>
<Width>0.25</Width></BestValues><Profile>00FF
 3366</Profile><SubBands>01010101 02020202</SubBands><SnrBlock><DmIndex>1 2</DmIndex>
<DataBlock min="4" max="9">003333FF</DataBlock></SnrBlock></Section></phcf>"""


@pytest.mark.parametrize(("order", "position"), [("<", True), (">", True), ("<", False)])
def test_a_pfd_is_aligned(order, position):
    file = parse_pfd(pfd_bytes(order, position), "a.pfd", "a.pfd")
    fold = file.fold
    assert (fold.period_s, fold.dm, fold.duration_s) == (0.1, 40, 80)
    assert fold.profile[[-1, 0, 1]].sum() == 3 * 3200 + 32
    assert fold.subband_mhz.tolist() == [365, 345, 325, 305]
    assert fold.dm_trials[fold.dm_snr.argmax()] == 40
    assert file.header.dec_deg == (-0.5 if position else None)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@given(st.integers(0, 340), st.binary(max_size=8))
def test_a_damaged_pfd_is_refused_or_finite(place, damage):
    content = pfd_bytes()
    try:
        file = parse_pfd(content[:place] + damage + content[place + 8 :], "a", "a")
    except InputError as error:
        assert str(error).startswith("a: ")
    else:
        assert np.isfinite([file.fold.period_s, *file.fold.profile]).all()


def test_a_phcx_gives_its_refined_fold(tmp_path):
    (tmp_path / "a.phcx.gz").write_bytes(gzip.compress(PHCX.encode()))
    file = read_fold(tmp_path / "a.phcx.gz")
    assert file.fold.profile.tolist() == [0, 255, 51, 102]
    assert file.fold.dm_snr.tolist() == [5, 9]
    assert (file.fold.freq_phase[0, 0], file.fold.subband_mhz[0]) == (2, 1450)
    assert (file.snr, file.width_s, file.survey_dm_curve.tolist()) == (9, 0.125, [0, 255, 0])


def test_a_bundle_goes_on_past_a_damaged_fold(tmp_path):
    with tarfile.open(tmp_path / "all.tgz", "w:gz") as archive:
        for name, content in {"a.phcx": PHCX[:99].encode(), "b.pfd": pfd_bytes()}.items():
            (tmp_path / name).write_bytes(content)
            archive.add(tmp_path / name, name)
    error, file = read_folds(tmp_path / "all.tgz")
    assert "a.phcx: damaged" in str(error)
    assert file.name == "b.pfd"


def test_every_pfd_matches_its_bestprof(data):
    answers = sorted(data.glob("pfd-presto/*.bestprof"))
    assert len(answers) == 4
    for answer in answers:
        file, text = read_fold(answer.with_suffix("")), answer.read_text()
        period_ms = float(re.search(r"P_\w+ \(ms\) += +([\d.]+)", text)[1])
        assert file.quoted_period_s == pytest.approx(period_ms / 1e3, rel=1e-13)
        assert file.fold.period_s == pytest.approx(period_ms / 1e3, rel=1e-5)
        dm = re.search(r"Best DM += +([\d.]+)", text) or re.search(r"_DM(\d+\.\d+)", text)
        assert file.fold.dm == pytest.approx(float(dm[1]) if dm else 0)
        assert file.fold.profile == pytest.approx(np.loadtxt(answer)[:, 1], rel=1e-6)


def test_public_pulsars(data):
    for name, period_s, dm in [
        ("HTRU_1_PHCX_Candidate_2.phcx", 0.334414, 165.75),
        ("LOTAAS_1_PFD_Candidate_1.pfd", 1.3586, 35.35),
    ]:
        fold = read_fold(data / "candidates-pfl" / name).fold
        assert (fold.period_s, fold.dm) == pytest.approx((period_s, dm), rel=1e-4)
        assert fold.dm_trials[fold.dm_snr.argmax()] == pytest.approx(dm, abs=0.01)
        assert np.corrcoef(fold.profile, fold.freq_phase.sum(0))[0, 1] > 0.99
