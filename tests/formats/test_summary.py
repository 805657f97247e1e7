import json
import subprocess
import sys

import numpy as np
import pytest


def test_info_gives_the_header_and_the_faults(tmp_path, make_fil, cli):
    path = make_fil(tmp_path / "a.fil", np.zeros((10, 1, 4)), src_dej=-1214.966, nsamples=12)
    facts = json.loads(cli("info", path, "--json").stdout)
    assert [facts[key] for key in ("nchans", "nsamples", "tsamp_s", "ra_deg")] == [4, 10, 1e-3, 0]
    assert facts["dec_deg"] == pytest.approx(-0.2041572)
    text = cli("info", path).stdout
    assert "-00:12:14.9660" in text
    assert "promises 12 samples" in text


def test_info_refuses_in_one_line(tmp_path, cli):
    result = cli("info", tmp_path / "absent.fil")
    assert (result.exit_code, result.stderr.count("\n")) == (2, 1)


def test_a_filterbank_header_needs_no_slow_import(tmp_path, make_fil):
    path = make_fil(tmp_path / "a.fil", np.zeros((10, 1, 4)), nbits=2, foff=1.0)
    script = (
        "import sys; from unsweep.cli import main; import unsweep.sky;"
        "main(['info', sys.argv[1]], standalone_mode=False);"
        "assert not {'numba', 'astropy', 'pandas', 'pyarrow', 'scipy'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script, path], check=False).returncode == 0
