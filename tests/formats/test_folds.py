import gzip
import re
import tarfile

import numpy as np
import pytest

from unsweep.formats.folds import read_fold, read_folds
from unsweep.formats.pfd import parse_pfd


@pytest.mark.parametrize(("order", "position"), [("<", True), (">", True), ("<", False)])
def test_a_pfd_is_aligned(pfd_bytes, order, position):
    file = parse_pfd(pfd_bytes(order, position), "a.pfd", "a.pfd")
    fold = file.fold
    assert (fold.period_s, fold.dm, fold.duration_s) == (0.1, 40, 80)
    assert fold.profile[[-1, 0, 1]].sum() == 3 * 3200 + 32
    assert fold.subband_mhz.tolist() == [365, 345, 325, 305]
    assert fold.dm_trials[fold.dm_snr.argmax()] == 40
    assert file.header.dec_deg == (-0.5 if position else None)


def test_a_phcx_gives_its_refined_fold(tmp_path, phcx_bytes):
    (tmp_path / "a.phcx.gz").write_bytes(gzip.compress(phcx_bytes))
    file = read_fold(tmp_path / "a.phcx.gz")
    assert file.fold.profile.tolist() == [0, 255, 51, 102]
    assert file.fold.dm_snr.tolist() == [5, 9]
    assert (file.fold.freq_phase[0, 0], file.fold.subband_mhz[0]) == (2, 1450)
    assert (file.snr, file.width_s, file.survey_dm_curve.tolist()) == (9, 0.125, [0, 255, 0])


def test_a_bundle_goes_on_past_a_damaged_fold(tmp_path, pfd_bytes, phcx_bytes):
    with tarfile.open(tmp_path / "all.tgz", "w:gz") as archive:
        for name, content in {"a.phcx": phcx_bytes[:99], "b.pfd": pfd_bytes()}.items():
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
