"""The cost of many beams: python benchmarks/survey.py overhead|workers|table [COUNT]"""

import resource
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

import unsweep
from unsweep.candidates import BeamResult, Candidate
from unsweep.formats.runs import ListedBeams, Run, digest_of
from unsweep.reporting import write_outputs
from unsweep.simulation import Burst, make_header, simulate
from unsweep.survey import status
from unsweep.survey.comparison import compare_beams


def peak_mib():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def timed(job, *arguments, **options):
    start = time.perf_counter()
    job(*arguments, **options)
    return time.perf_counter() - start


def copies(folder, count, header):
    """Files that share one simulation's bytes, but are beams of their own."""
    first = folder / "simulated.fil"
    simulate(first, [Burst(header.duration_s / 2, 20, 15, 0.002)], header=header)
    paths = [folder / f"beam{number:05}.fil" for number in range(count)]
    for path in paths:
        path.hardlink_to(first)
    return paths


def overhead(folder, count=1000):
    paths = copies(folder, count, make_header(nchans=16, tsamp_s=1e-3, nsamples=1024))
    options = {"searches": "pulse", "dm_max": 30, "threads": 1}
    unsweep.search(paths[0], **options)
    for some in (paths[: count // 10], paths):
        output = folder / f"out{len(some)}"
        each_s = timed(unsweep.search, some, output, **options) / len(some)
        print(f"{len(some)} beams: {each_s * 1e3:.1f} ms each in all, peak {peak_mib():.0f} MiB")
    print(f"rerun: {timed(unsweep.search, paths, output, **options):.2f} s")
    print(f"status: {timed(status, output):.2f} s")


def workers(folder, count=14):
    paths = copies(folder, count, make_header(nchans=256, nsamples=2**16))
    options = {"dm_max": 300, "threads": 1}
    unsweep.search(paths[0], **options)
    times_s = [timed(unsweep.search, paths, folder / f"{n}", workers=n, **options) for n in (1, 2)]
    rates = " and ".join(f"{3600 * count / time_s:,.0f}" for time_s in times_s)
    print(f"{rates} beams an hour with 1 and 2 workers: {times_s[0] / times_s[1]:.2f}x")


def table(folder, count=50_000):
    """Made-up beams of 20 rows: noise, a pulsar in one in 50, and a birdie in one in 5."""
    random, header = np.random.default_rng(0), make_header(nsamples=2**21)

    def row(period_s, score, sigma):
        dm = random.uniform(10, 500)
        return Candidate(
            kind="periodic", score=score, sigma=sigma, snr=6 + sigma, dm=dm, period_s=period_s
        )

    def beam(number):
        rows = [row(p, random.uniform(0, 0.0105), 0.0) for p in 10 ** random.uniform(-3, 1, 20)]
        if number % 50 == 1:
            rows[0] = row(random.lognormal(-0.5, 1), 1.0, 9.0)
        if number % 5 == 0:
            rows[0] = row(1 / 77.7, 1.0, 12.0)
        place = {"ra_deg": random.uniform(0, 360), "dec_deg": random.uniform(-60, 60)}
        return BeamResult(
            name=f"beam{number}", paths=(), header=replace(header, **place), candidates=rows
        )

    start = time.process_time()
    listings, birdies_hz = compare_beams(digest_of(beam(number)) for number in range(count))
    run = Run(ListedBeams(listings, [beam(0)] * count), birdies_hz=birdies_hz)
    write_outputs(run, folder)
    elapsed_s = time.process_time() - start
    print(f"{count} beams made, compared and written in {elapsed_s:.0f} s, {peak_mib():.0f} MiB")
    sure = [entry for entry in run.rows() if entry["sigma"]]
    for name, sigma in (("pulsars", 9), ("birdie rows", 12)):
        scores = [entry["score"] for entry in sure if entry["sigma"] == sigma]
        print(f"{name} demoted: {sum(score < 1 for score in scores)} of {len(scores)}")
    sizes = {name: (folder / name).stat().st_size for name in ("candidates.csv", "report.html")}
    print(f"{len(run.ranking)} rows;", *(f"{n} {size / 1e6:.1f} MB" for n, size in sizes.items()))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        job = {"overhead": overhead, "workers": workers, "table": table}[sys.argv[1]]
        job(Path(scratch), *map(int, sys.argv[2:]))
