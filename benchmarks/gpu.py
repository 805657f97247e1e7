"""Whole searches with --device cuda beside the CPU's, and the CPU's scaling with threads.

    python benchmarks/workloads.py FOLDER l-band long
    python benchmarks/gpu.py devices FOLDER/l-band.fil --accel-max 500 --memory 8
    python benchmarks/gpu.py threads FOLDER/l-band.fil --memory 8

Other options go to `unsweep search`. Times are of the whole process, so compile the kernels
first with a search of any file on each device.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import numpy as np

from unsweep.candidates import Candidate
from unsweep.formats.runs import open_run

_PASS_ON = {"ignore_unknown_options": True}
_beam = click.argument("beam", type=click.Path(exists=True, dir_okay=False))
_options = click.argument("options", nargs=-1, type=click.UNPROCESSED)


def timed_search(label: str, beam: str, *options: str) -> list[Candidate]:
    """Run one search, print what it cost, and return its candidates."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-c", "from unsweep.cli import main; main()", "search", beam]
        start = time.perf_counter()
        process = subprocess.Popen([*command, "-o", folder, *options], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        wall_s = time.perf_counter() - start
        if status:
            raise click.ClickException(f"the search with {label} failed")
        result = open_run(Path(folder)).beams[0]
    stages = ", ".join(f"{name} {seconds:.2f}" for name, seconds in result.timings_s.items())
    click.echo(
        f"{label}: {wall_s:.2f} s ({result.header.duration_s / wall_s:.1f}x real time), "
        f"{usage.ru_utime:.1f} + {usage.ru_stime:.1f} s of CPU, {usage.ru_maxrss / 2**20:.2f} GiB"
        f"\n  seconds, summed over threads: {stages}"
    )
    return result.candidates


def same(first: Candidate, second: Candidate) -> bool:
    """Within 1% in S/N, and within the quoted errors in DM, period and time."""
    values = np.array([[c.snr, c.dm, c.period_s or 0, c.time_s or 0] for c in (first, second)])
    errors = [first.snr / 100, first.dm_err or 0, first.period_err_s or 0, first.time_err_s or 0]
    return first.kind == second.kind and bool((np.ptp(values, axis=0) <= errors).all())


@click.group(help=__doc__.splitlines()[0])
def main() -> None:
    pass


@main.command(context_settings=_PASS_ON)
@_beam
@click.option("--repeats", default=3, show_default=True, help="How many runs on the GPU.")
@click.option("--cpu/--no-cpu", default=True, help="Run on the CPU too, and compare the rows.")
@_options
def devices(beam: str, repeats: int, cpu: bool, options: tuple[str, ...]) -> None:
    """Search BEAM on the GPU and on the CPU."""
    for _ in range(repeats):
        rows = timed_search("cuda", beam, "--device", "cuda", *options)
    click.echo(f"rows that score 0.5 or more: {sum(row.score >= 0.5 for row in rows)}")
    if cpu:
        expected = timed_search("cpu", beam, *options)
        for row in expected:
            if not any(same(row, other) for other in rows):
                click.echo(f"differs: {row.kind}, S/N {row.snr:.1f}, score {row.score}")
        click.echo(f"alike and in order: {sum(map(same, rows, expected))} of {len(expected)} rows")


@main.command(context_settings=_PASS_ON)
@_beam
@click.option("--counts", default="1,2,4,8,16", show_default=True)
@_options
def threads(beam: str, counts: str, options: tuple[str, ...]) -> None:
    """Search BEAM on the CPU with several numbers of threads."""
    for count in counts.split(","):
        timed_search(f"--threads {count}", beam, "--threads", count, *options)


if __name__ == "__main__":
    main()
