from dataclasses import replace

import numpy as np
import pytest

from unsweep import sky
from unsweep.candidates import Candidate
from unsweep.errors import InputError
from unsweep.observation import Header

PSRCAT = """#CATALOGUE 0
PSRB     B1157-00
PSRJ     J1200-0030     ref+01
RAJ      12:00:00.0     3    ref+01
DECJ     -00:30         2
F0       2.000000000
F1       -4.0E-12
PEPOCH   50000
DM       100.0     5
@---
PSRJ     J1200-0031
RAJ      12:00:00.0
DECJ     -00:31:00
DM       300.0
@---
PSRJ     J0600+2326
ELONG    90.000
ELAT     0.000
P0       0.00400000000
DM       20.00
BINARY   BT
PB       0.1
A1       0.5
"""
HEADER = Header(
    name="a.fil",
    freqs_mhz=np.linspace(1500, 1200, 64),
    channel_width_mhz=300 / 63,
    tsamp_s=1e-3,
    nsamples=600_000,
    start_mjd_day=60000,
    ra_deg=180.1,
    dec_deg=-0.5,
)
NOW_S = 0.5 + 1e-12 * 10000 * 86400
PULSAR = Candidate(kind="periodic", snr=10, dm=101, dm_err=1, period_s=NOW_S, period_err_s=1e-6)
BURST = Candidate(kind="burst", snr=10, dm=101, dm_err=1, time_s=1)


@pytest.fixture
def catalogue(tmp_path):
    (tmp_path / "psrcat.db").write_text(PSRCAT)
    return sky.read_catalogue(tmp_path / "psrcat.db")


def name(candidate, catalogue, **header):
    return sky.annotate([candidate], replace(HEADER, **header), catalogue=catalogue)[0].known_source


@pytest.mark.parametrize(
    ("candidate", "expected"),
    [
        (PULSAR, "J1200-0030"),
        (replace(PULSAR, period_s=NOW_S / 2), "J1200-0030 (1/2 P)"),
        (replace(PULSAR, period_s=NOW_S * 3), "J1200-0030 (3 P)"),
        (replace(PULSAR, period_s=NOW_S * 2 / 3), "J1200-0030 (2/3 P)"),
        (replace(PULSAR, period_s=NOW_S * 1.002), ""),
        (replace(PULSAR, dm=130), ""),
        (replace(PULSAR, dm=300), "J1200-0031"),
        (BURST, "J1200-0030"),
        (replace(BURST, dm=200), ""),
        (replace(BURST, period_s=NOW_S * 37), "J1200-0030"),
        (replace(BURST, period_s=NOW_S * 3.38), ""),
    ],
)
def test_matches_in_the_beam(catalogue, candidate, expected):
    assert name(candidate, catalogue) == expected
    assert name(candidate, catalogue, ra_deg=190.0) == ""


def test_without_a_position_only_a_period_can_match(catalogue):
    assert name(PULSAR, catalogue, ra_deg=None, dec_deg=None) == "J1200-0030"
    assert name(BURST, catalogue, ra_deg=None, dec_deg=None) == ""
    assert sky.annotate([PULSAR], None, catalogue=catalogue)[0].period_bary_s is None


@pytest.mark.parametrize(("shift", "expected"), [(4e-4, "J0600+2326"), (9e-4, "")])
def test_a_binary_in_ecliptic_coordinates(catalogue, shift, expected):
    candidate = replace(PULSAR, dm=20, period_s=0.004 * (1 + shift), period_err_s=1e-9)
    assert name(candidate, catalogue, ra_deg=90.0, dec_deg=23.44) == expected


@pytest.mark.parametrize(
    "text",
    [
        "Name,RA_val,Dec_val,DM_val,Period_val\nA,12:00:00,-00:30,100.0,0.50086\nB,01:00,+10,5,--",
        "My sources\n\nNAME;RA (deg);DEC (deg);DM;Period (ms)\r\nA;180,0;-0,5;100,0;500,86\r\n",
        "psrj\tdm\tf0\nA\t100.0\t1.99655\n",
        "Period,DM,Dec (deg),RA (h),Name\n(ms),,,,\n500.86,100.0,-0.5,12.0,A\n",
        "#;NAME;;RAJ;;DECJ;;F0;;DM;PSR;\n;;;(hms);;(dms);;(Hz);;(cm^-3pc);TYPE;\n"
        "1;A;ab+01;12:00:00;0.1;-00:30;2;1.99655;1e-5;100.0;*;\n",
        "-----\n#  NAME  RAJ  DECJ  P0  DM\n  (hms)  (dms)  (s)  (cm^-3 pc)\n-----\n"
        "1  A  12:00:00  -00:30  0.50086  100.0\n\n2  B  01:00  +10  *  5\n-----\n",
    ],
)
def test_tables(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    catalogue = sky.read_catalogue(tmp_path / "a.csv")
    assert name(PULSAR, catalogue) == "A"
    assert name(PULSAR, catalogue, ra_deg=190.0) == ("" if "ra" in text.lower() else "A")


@pytest.mark.parametrize(
    "text",
    [
        PSRCAT.replace("\n", "\r"),
        "\ufeffPSR J1200-0030\r\nF0 2.000000000 1 0.0000001\r\nF1 -4.0D-12\r\nPEPOCH 50000\r\n",
    ],
    ids=["old-mac", "par-file"],
)
def test_other_forms_of_ephemeris(tmp_path, text):
    (tmp_path / "a").write_bytes(text.encode())
    catalogue = sky.read_catalogue(tmp_path / "a")
    assert catalogue.period_derivative[0] == pytest.approx(1e-12, rel=1e-6, abs=0)
    assert (catalogue.names[0], catalogue.period_s[0]) == ("J1200-0030", 0.5)


def test_a_table_gives_orbits_too(tmp_path, catalogue):
    (tmp_path / "a").write_text("name,p0,binary,pb,a1\nA,1,*,*,*\nB,1,BT,0.1,0.5\nC,1,DD,*,*\n")
    speeds = sky.read_catalogue(tmp_path / "a").orbit_speed
    assert speeds == pytest.approx([0, catalogue.orbit_speed[2], 1e-3])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "needs the columns"),
        ("name,period\n", "no sources"),
        ("name,flux\nA,1\n", "needs the columns"),
        ("name,ra,dec,dm\nA,noon,10,5\n", "line 2, column ra"),
        ("name,ra,dec,dm\nA,10,100,5\n", "out of range"),
        ("name,period (min)\nA,20\n", "in s or ms"),
        ("PSRJ J0000+00\nDM lots\n", "DM of J0000"),
    ],
)
def test_bad_catalogues_are_refused(tmp_path, text, cause):
    (tmp_path / "a").write_text(text)
    with pytest.raises(InputError, match=cause):
        sky.read_catalogue(tmp_path / "a")


def test_real_catalogues(data):
    atnf = sky.read_catalogue(data / "catalogues/psrcat.db")
    assert len(atnf) == 2659
    assert np.isfinite(atnf.ra_deg + atnf.dec_deg).all()
    cluster = {"ra_deg": 267.0202, "dec_deg": -24.7795, "start_mjd_day": 54721}
    for period_s, dm, letter in [(0.01156305850, 242.3, "A"), (0.00866516395, 238.3, "N")]:
        candidate = replace(PULSAR, period_s=period_s, period_err_s=2e-9, dm=dm)
        assert name(candidate, atnf, **cluster) == f"J1748-2446{letter}"
    rrats = sky.read_catalogue(data / "catalogues/rratalog.csv")
    assert np.isnan(rrats.period_s[rrats.names.index("J0313+36")])
    assert name(replace(BURST, dm=131), rrats, ra_deg=3.1, dec_deg=54.5) == "J0012+5431"
    # Arecibo found J1849+0106 here, 21′ from an older pulsar of nearly the same DM.
    beam = {"ra_deg": 282.48, "dec_deg": 1.1, "telescope": "Arecibo"}
    assert name(replace(BURST, dm=217), atnf, **beam) == ""


@pytest.mark.parametrize("position", [(267.0202, -24.7795), (None, None)])
def test_new_pulsars_are_seldom_named_even_in_a_cluster_or_over_the_whole_sky(data, position):
    periods_s = 10 ** np.random.default_rng(0).uniform(-2.7, 0.5, 500)
    new = [replace(PULSAR, dm=238, period_s=p, period_err_s=1e-5 * p * p) for p in periods_s]
    header = replace(HEADER, ra_deg=position[0], dec_deg=position[1])
    found = sky.annotate(new, header, catalogue=sky.read_catalogue(data / "catalogues/psrcat.db"))
    assert np.mean([bool(candidate.known_source) for candidate in found]) < 0.03
