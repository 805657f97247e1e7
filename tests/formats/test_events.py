import gzip
import tarfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from unsweep.errors import InputError
from unsweep.formats.events import write_events
from unsweep.formats.events.scanning import scan_rows
from unsweep.formats.inputs import find_inputs, read_events

TITLE = "# DM      Sigma      Time (s)     Sample    Downfact\n"
TRIALS = {
    "0.00": TITLE + "   0.00 6.00 0.000000 0 4\n   0.00 5.50 1.000000 1000 2\n",
    "5.00": "",
    "10.00": TITLE + "  10.00 9.00 4.000000 2000 3\n",  # downsampled by two
}
EVENTS = [(0, 0, 6, 0.004), (1, 0, 5.5, 0.002), (4, 10, 9, 0.006)]
INF = """ Number of bins in the time series      =  8000
 Width of each time series bin (sec)    =  0.001
 Central freq of low channel (MHz)      =  325.5
 Total bandwidth (MHz)                  =  50
 Number of channels                     =  50
 Channel bandwidth (MHz)                =  1
"""


def write_trials(folder, name="b"):
    folder.mkdir(exist_ok=True)
    for dm, text in TRIALS.items():
        (folder / f"{name}_DM{dm}.singlepulse").write_text(text)
    return folder


def bundle(path, files):
    with tarfile.open(path, "w:gz") as archive:
        for file in files:
            archive.add(file, f"inner/{file.name}")


def check(beam, expected=EVENTS):
    assert np.array(beam.events.tolist()) == pytest.approx(np.array(expected), abs=2e-6)


def read_text(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    return read_events(tmp_path / name)


def test_a_file_for_each_dm(tmp_path):
    (beam,) = read_events(write_trials(tmp_path))
    check(beam)
    assert (beam.name, beam.dm_grid.tolist(), beam.centre_mhz) == ("b", [0, 5, 10], None)
    (tmp_path / "b_DM10.00.inf").write_text(INF)
    (tmp_path / "b_DM0.00.singlepulse.gz").write_bytes(gzip.compress(TRIALS["0.00"].encode()))
    (tmp_path / "b_DM0.00.singlepulse").unlink()
    (beam,) = read_events([*tmp_path.iterdir(), tmp_path])
    check(beam)
    assert (beam.centre_mhz, beam.bandwidth_mhz, beam.duration_s) == (350, 50, 8)


@pytest.mark.parametrize("together", [True, False])
def test_bundles(tmp_path, together):
    files = list(write_trials(tmp_path / "loose").iterdir())
    (inf := tmp_path / "loose" / "b_DM0.00.inf").write_text(INF)
    bundle(path := tmp_path / "x_singlepulse.tgz", files + [inf] * together)
    if not together:
        bundle(tmp_path / "x_inf.tgz", [inf])
    (beam,) = read_events(path)
    check(beam)
    assert (beam.dm_grid.tolist(), beam.centre_mhz) == ([0, 5, 10], 350)
    path.write_bytes(path.read_bytes()[:150])
    with pytest.raises(InputError, match=r"x_singlepulse\.tgz: damaged"):
        read_events(path)


@pytest.mark.parametrize("damage", ["header", "cut", "zeros", "checksum"])
def test_a_bundle_never_loses_members_in_silence(tmp_path, damage):
    bundle(path := tmp_path / "x_singlepulse.tgz", sorted(write_trials(tmp_path / "a").iterdir()))
    plain = gzip.decompress(path.read_bytes())
    last = plain.rindex(b"././@PaxHeader")
    contents = {
        "header": plain[:last] + b"?" + plain[last + 1 :],
        "cut": plain[: last + 100],
        "zeros": plain[:last] + bytes(1 << 25),
        "checksum": gzip.compress(plain + bytes(1 << 18), 0).replace(b"9.00", b"6.00"),
    }
    path.write_bytes(contents[damage])
    with pytest.raises(InputError, match="damaged tar bundle"):
        read_events(path)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace(".", ","),
        lambda _: "0 6 0 0 4 1e-03\n0 5.5 1 7 2 0.001\n10 9 4 7 3 0.002",
        lambda _: "# Sigma DM Time Sample Downfact\n6 0 0 0 4\n5.5 0 1 1000 2\n9 10 4 2000 3",
    ],
)
def test_all_dms_in_one_file(tmp_path, change):
    (beam,) = read_text(tmp_path, "b.singlepulse", change("".join(TRIALS.values())))
    check(beam)
    assert beam.dm_grid is None


def test_one_bad_trial_is_named_and_left_out(tmp_path):
    write_trials(tmp_path)
    (tmp_path / "b_DM7.00.singlepulse").write_text(TITLE + "7 6 1 1000 2\n7 6 2 2000 2\n7.00 5.")
    (tmp_path / "b_DM8.00.singlepulse").write_text(TITLE + "8 nan 1 1000 2\n")
    (beam,) = read_events(tmp_path)
    check(beam)
    assert beam.dm_grid.tolist() == [0, 5, 8, 10]
    assert "b_DM7.00.singlepulse: line 4" in beam.unreadable[0]
    assert "1 rows" in beam.header.problems[0]


@given(st.lists(st.lists(st.floats(-1e6, 1e6), min_size=3, max_size=3), min_size=1), st.booleans())
def test_scanning_matches_numpy(rows, exponents):
    form = "{:.6e}" if exponents else "{:14.6f}"
    lines = [" ".join(form.format(round(x, 6)) for x in row) for row in rows]
    assert np.array_equal(scan_rows("\n# c\n".join(lines).encode()), np.loadtxt(lines, ndmin=2))


@given(st.text("0123456789.-+e #\n\t,x\0", max_size=30))
def test_scanning_accepts_only_numbers(text):
    if (rows := scan_rows(text.encode())) is not None:
        words = [word for line in text.split("\n") for word in line.partition("#")[0].split()]
        assert rows.ravel() == pytest.approx([float(word) for word in words])


@pytest.mark.parametrize(
    "text",
    [
        "DM,SNR,time,sample,downfact\n0,6,0,0,4\n0,5.5,1,1000,2\n10,9,4,2000,3\n",
        "My beam\nWidth (ms);S/N;Time [s];DM (pc/cc)\n4;6;0;0\n2;5,5;1;0\n6;9;4;10\n",
        "time,dm,snr,width\n(ms),,,(ms)\n0,0,6,4\n1000,0,5.5,2\n4000,10,9,6\n",
        f"toa dm snr w_ms\n60000 0 6 4\n{60000 + 1 / 86400} 0 5.5 2\n{60000 + 4 / 86400} 10 9 6",
        "time_ms\tdm\tsigma\twidth_s\n4000\t10\t9\t.006\n0\t0\t6\t.004\n1000\t0\t5.5\t.002\n",
    ],
)
def test_named_columns(tmp_path, text):
    check(*read_text(tmp_path, "b.csv", text))


def test_tables_do_not_guess(tmp_path):
    (beam,) = read_text(tmp_path, "a.csv", "dm,snr,time,width\n1,6,2,1.5\n2,0,0,0\n")
    assert np.isnan(beam.events["width_s"]).all()
    assert "width_ms" in beam.header.problems[0]
    assert beam.dm_grid.tolist() == [1, 2]
    with pytest.raises(InputError, match=r"b\.csv: .*S/N"):
        read_text(tmp_path, "b.csv", "dm,time\n1,2\n")


def test_heimdall_blocks_make_beams_and_observations(tmp_path):
    for name, sample in [("00:00:00_01", 9), ("00:00:17_01", 300001), ("02:00:00_01", 50)]:
        row = f"8\t{sample}\t{sample * 64e-6:.6g}\t3\t40\t56.5\t7\t1\t2\n"
        (tmp_path / f"2020-01-01-{name}.cand").write_text(row)
    (tmp_path / "2020-01-01-00:00:00_02.cand").touch()
    first, later, empty = read_events(tmp_path)
    assert first.events["time_s"] == pytest.approx([9 * 64e-6, 300001 * 64e-6], rel=1e-5)
    assert first.events["width_s"] == pytest.approx(512e-6, rel=1e-5)
    assert (first.clustered, len(later.events), len(empty.events)) == (True, 1, 0)


def test_transientx_reruns_count_once(tmp_path):
    text = "".join(
        f"cfbf0\t{n}\t{60000.5 + n / 86400:.15f}\t{n}0\t2.5\t9\t1500\t1200\ta.png\t01\ta.fil\n"
        for n in (1, 3)
    )
    (beam,) = read_text(tmp_path, "a.cands", text * 2)
    check(beam, [(0, 10, 9, 0.0025), (2, 30, 9, 0.0025)])
    assert (beam.centre_mhz, beam.bandwidth_mhz) == (1350, 300)
    with pytest.raises(InputError, match=r"line 1, column column_3: 60\.5\d* is not an MJD"):
        read_text(tmp_path, "a.cands", text.replace("60000", "60"))


@pytest.mark.parametrize(("index", "mode"), [("", ""), ("0\t", "C\t")])
def test_meertrap_beams(tmp_path, index, mode):
    text = "".join(
        f"{index}{58657.5 + n / 86400:.11f}\t56\t4\t11\t{n}\t{mode}01:00:00\t-00:30:00\ta\tb\n"
        for n in (1, 3)
    )
    _, second = read_text(tmp_path, "a.spccl", text)
    check(second, [(2, 56, 11, 0.004)])
    assert (second.name, second.header.ra_deg, second.header.dec_deg) == ("a.spccl:3", 15, -0.5)


def test_parquet_round_trip(tmp_path):
    (write_trials(tmp_path / "in") / "b.inf").write_text(INF)
    write_events(*read_events(tmp_path / "in"), tmp_path / "out" / "b.parquet")
    (beam,) = read_events(tmp_path / "out")
    check(beam)
    assert (beam.dm_grid.tolist(), beam.centre_mhz, beam.duration_s) == ([0, 5, 10], 350, 8)


def test_sorting_a_mixed_folder(tmp_path):
    for folder, name in [("one", "b"), ("two", "b"), ("two", "c")]:
        write_trials(tmp_path / folder, name)
    others = {
        "f.pfd": "",
        "notes.txt": "hello",
        "b_ACCEL_0.cand": "",
        "p.cands": "#Filename x\n",
        "candidates.csv": "rank,score,kind,snr,dm,time_s\n1,1,burst,9,9,9\n",
        "x.dat": "",
    }
    for name, text in others.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "one" / "loop").symlink_to(tmp_path)
    found = find_inputs([tmp_path, tmp_path / "x.dat", tmp_path / "absent"])
    assert [source.name for source in found.events] == ["c", "one/b", "two/b"]
    assert found.folds == [tmp_path / "f.pfd"]
    assert len(found.unreadable) == 2


def test_public_files(data):
    (palfa,) = read_events(data / "sp-palfa")
    assert (len(palfa.events), len(palfa.dm_grid)) == (38_565, 6276)
    best = palfa.events[palfa.events["snr"].argmax()]
    assert best.tolist() == pytest.approx((258.3066, 218.2, 14.56, 45 * 130.95e-6), rel=1e-4)
    transientx, presto = read_events(data / "peer-output")
    assert (len(transientx.events), len(presto.dm_grid), presto.centre_mhz) == (14, 1146, 1382)
    (meertrap,) = read_events(data / "sp-meertrap")
    assert len(meertrap.events) == 17
