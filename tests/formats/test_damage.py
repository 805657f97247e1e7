"""Seeded damage to a file of each kind gives a result or a refusal that names the file.

UNSWEEP_FUZZ_ROUNDS sets how many damaged copies of each are tried.
"""

import gzip
import io
import os
import random
import re
import resource
import signal
import struct
import tarfile
import traceback
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

import unsweep
from unsweep import formats, sky
from unsweep.candidates import Candidate
from unsweep.errors import InputError
from unsweep.formats.events import write_events
from unsweep.formats.folds import read_folds
from unsweep.formats.inputs import read_events
from unsweep.formats.masks import read_rfifind_mask, read_zap_list
from unsweep.formats.presto import write_series
from unsweep.formats.summary import describe
from unsweep.formats.tables import read_table
from unsweep.pipeline.listed_events import rank_events
from unsweep.pipeline.listed_folds import rank_fold
from unsweep.settings import Settings

ROUNDS = int(os.environ.get("UNSWEEP_FUZZ_ROUNDS", 40))
SPARE_BYTES, CPU_S = 1 << 30, 60

WORDS = b'0 -1 1 2 3 0.5 1e-300 1e-30 1e-9 1e9 1e30 1e308 nan inf -1e9 2147483647 67108864 x * "'
NUMBERS = [
    *(struct.pack("<i", n) for n in (0, 1, 2, 3, -1, 4096, 1 << 26, 2**31 - 1)),
    *(
        struct.pack(f"{order}d", x)
        for x in (0, -1, 1e-300, 1e-9, 1e9, 1e30, 1e300, np.nan, np.inf)
        for order in "<>"
    ),
]


def damaged(content, head, rng):
    """`content` with one or two faults, most of them in its first `head` bytes."""
    for _ in range(rng.choice([1, 1, 2])):
        head = min(head, len(content))
        at, kind = rng.randrange(head + 1), rng.randrange(10)
        written = list(re.finditer(rb"(?<![\w.])-?\d[\d.]*(?:[eE][-+]?\d+)?", content[:head]))
        if kind < 6 and len(written) > 5:
            at, stop = rng.choice(written).span()
            word = rng.choice([*WORDS.split(), b"9" * 25])
            if content.startswith(b"SIMPLE"):  # FITS cards have fixed widths.
                at, word = min(at, stop - len(word)), word.upper().rjust(stop - at)
            content = content[:at] + word + content[stop:]
        elif kind < 7:
            fields = [name.end() for name in re.finditer(rb"\0[a-z_]{4,}\d?", content[:head])]
            at = rng.choice(fields) if content[4:10] == b"HEADER" and fields else at // 4 * 4
            number = rng.choice(NUMBERS)
            content = content[:at] + number + content[at + len(number) :]
        elif kind == 7:
            content = content[:at] + rng.randbytes(1) + content[at + 1 :]
        elif kind == 8:
            content = content[: rng.choice([at, rng.randrange(len(content) + 1)])]
        else:
            content = content[:at] + content[max(0, at + rng.randrange(-200, 200)) :]
    return content


def search(path):
    describe(formats.open(path).header)
    unsweep.search(path, folds=2, threads=1)


def rank(path):
    for beam in read_events(path.parent):
        rank_events(beam)


def rank_folds(path):
    for file in read_folds(path):
        if isinstance(file, InputError):
            raise file
        rank_fold(file)


def read_numbers(path):
    table = read_table(path)
    for column in range(len(table.names)):
        table.numbers(column) if table.is_numeric(column) else table.text(column)


def label(path):
    pulsar = Candidate(kind="periodic", snr=10, dm=100, period_s=0.5)
    sky.annotate([pulsar], None, catalogue=sky.read_catalogue(path))


def lines(form, title=""):
    rows = (
        form.format(dm=40 + n, snr=12 - abs(n - 6), s=2 - n / 1e3, sample=2000 - n, n=n)
        for n in range(12)
    )
    return (title + "\n".join(rows) + "\n").encode()


def bundled(name, content):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", format=tarfile.GNU_FORMAT) as archive:
        member = tarfile.TarInfo(name)
        member.size = len(content)
        archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


SINGLEPULSE = lines("{dm} {snr} {s} {sample} 4", "# DM Sigma Time (s) Sample Downfact\n")
PSRCAT = (
    b"PSRJ J1200-0030\nRAJ 12:00:00.0 3\nDECJ -00:30 2\nF0 2.0 1\nF1 -4.0E-12\nPEPOCH 50000\n"
    b"DM 100.0 5\n@\nPSRJ J0600+23\nELONG 90.0\nELAT 0.1\nP0 0.004\nPB 0.1\nA1 0.5\nECC 0.1\n"
)
TEXTS = {
    "a.singlepulse": (SINGLEPULSE, rank),
    "a.singlepulse.gz": (gzip.compress(SINGLEPULSE, mtime=0), rank),
    "a_singlepulse.tar": (bundled("a.singlepulse", SINGLEPULSE)[:1536], rank),
    "a_singlepulse.tgz": (gzip.compress(bundled("a.singlepulse", SINGLEPULSE), mtime=0), rank),
    "a.cand": (lines("{snr}\t{sample}\t{s}\t3\t{n}\t{dm}\t7\t1\t2"), rank),
    "a.cands": (lines("b\t{n}\t60000.{sample}\t{dm}\t2.5\t{snr}\t1500\t1200\tp\t1\tf"), rank),
    "a.spccl": (lines("60000.{sample}\t{dm}\t4\t{snr}\t1\t01:00:00\t-00:30:00\ta\tb"), rank),
    "events.csv": (lines("{dm},{snr},{s},0.004", "dm,snr,time_s,width_s\n"), rank),
    "table.csv": (lines('{dm};{snr},5;"a;{n}";{sample}', "Title\n\na;b;c;d\n"), read_numbers),
    "a.arff": (lines("{dm},'a {n}'", "@attribute a real\n@attribute b\n@data\n"), read_numbers),
    "psrcat.db": (PSRCAT, label),
    "known.csv": (lines("J{n},{n}:00:00,-{dm}:30,{dm},{s}", "name,ra,dec,dm,period\n"), label),
    "a.birds": (lines("{dm} 0.1 3 1 0", "#Freq Width\nB 7.5 0.1\n"), read_zap_list),
    "a.toml": (
        b'dm_min = 1\ndm_max = 30.5\nfolds = 7\nmemory = 2\nzap_mhz = ["1200:1210", [3, 4]]\n',
        Settings.load,
    ),
}
BINARIES = [
    *("a.fil", "a.tim", "a.fits", "a.inf", "events.inf", "a.pfd", "a.phcx", "a.mask"),
    *("events.parquet", "table.parquet"),
]


@pytest.fixture
def sample(request, tmp_path, make_fil, make_fits, pfd_bytes, phcx_bytes):
    """A sound file, how many of its first bytes are header, and the job that takes it."""
    path = tmp_path / request.param
    noise = np.random.default_rng(0).normal(100, 10, (1024, 1, 8))
    place = {"telescope_id": 4, "src_raj": 120000.0, "src_dej": -3000.0}
    series = unsweep.from_array(noise[:, 0, 0], 1e-3, [1400], dm=30).header
    head, job = 1 << 20, search
    match path.name:
        case "a.fil":
            head = make_fil(path, noise, foff=-30.0, **place).stat().st_size - noise.size
        case "a.tim":
            make_fil(path, noise[..., :1], nbits=32, data_type=2, refdm=30.0, **place)
            head = path.stat().st_size - 4096
        case "a.fits":
            cards = {"ZERO_OFF": 0, "NSUBOFFS": 0, "NSTOT": 1024}
            primary = {"CHAN_DM": 0, "STT_OFFS": 0, "TELESCOP": "GBT", "RA": "1:0", "DEC": "2:0"}
            make_fits(path, noise.reshape(4, -1, 1, 8), primary, **cards)
            head = path.read_bytes().rindex(b"END    ") // 2880 * 2880 + 2880 + 136
        case "a.inf":
            write_series(path, series, noise[:, 0, 0])
        case "events.inf":
            write_series(path, series, noise[:, 0, 0])
            path.with_suffix(".singlepulse").write_bytes(SINGLEPULSE)
            job = rank
        case "a.pfd":
            head, job = 360, rank_folds
            path.write_bytes(pfd_bytes())
        case "a.phcx":
            job = rank_folds
            path.write_bytes(phcx_bytes)
        case "a.mask":
            words = [4, 4, 256, 1, 0, 1, 1, 1, 0, 0, 4, 2]
            path.write_bytes(struct.pack("<6d12i", 10, 4, 0, 0.256, 1500, 1, *words))
            header = unsweep.from_array(noise[:, 0, :4], 1e-3, 1500 + np.arange(4)).header
            return path, head, lambda path: read_rfifind_mask(path, header)
        case "events.parquet":
            (text := tmp_path / "a.singlepulse").write_bytes(SINGLEPULSE)
            write_events(*read_events(text), path)
            text.unlink()
            job = rank
        case "table.parquet":
            job = read_numbers
            parquet.write_table(pa.table({"a": [1.5, 2], "b": ["x", "y"]}), path)
        case name:
            content, job = TEXTS[name]
            path.write_bytes(content)
    return path, head, job


@pytest.fixture
def capped():
    """capped(job, path) raises if the job takes too much memory or processor time."""

    def give_up(*_):
        raise RuntimeError("no end in sight")

    def run(job, path):
        pages = int(Path("/proc/self/statm").read_text().split()[0])
        cap = pages * resource.getpagesize() + SPARE_BYTES
        resource.setrlimit(resource.RLIMIT_AS, (cap, limits[1]))
        signal.setitimer(signal.ITIMER_PROF, CPU_S)
        try:
            job(path)
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
            resource.setrlimit(resource.RLIMIT_AS, limits)

    limits = resource.getrlimit(resource.RLIMIT_AS)
    handler = signal.signal(signal.SIGPROF, give_up)
    yield run
    signal.signal(signal.SIGPROF, handler)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("sample", [*BINARIES, *TEXTS], indirect=True)
def test_damage_gives_a_result_or_a_refusal_that_names_the_file(sample, capped):
    path, head, job = sample
    job(path)
    sound, faults = path.read_bytes(), {}
    for seed in range(ROUNDS):
        path.write_bytes(damaged(sound, head, random.Random(seed)))
        try:
            capped(job, path)
        except InputError as error:
            if f"{path.stem.partition('.')[0]}." not in str(error) or "\n" in str(error):
                faults.setdefault(str(error)[:20], (seed, error))
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            faults.setdefault(f"{Path(place.filename).name}:{place.lineno}", (seed, error))
    assert not faults, "\n".join(f"{path.name} {place} {fault}" for place, fault in faults.items())
