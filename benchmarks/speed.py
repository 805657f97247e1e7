"""Time whole searches of a simulated beam, stage by stage, beside the peers found on PATH.

    python benchmarks/speed.py l-band FOLDER --searches fft,pulse --peers

FOLDER keeps the beam between runs. The peers need 10 GB there for `l-band` and 30 for `low-band`.
Give PRESTO its FFTW wisdom first: without it, accelsearch spends most of its time planning.
"""

import os
import shutil
import tempfile
from pathlib import Path

import click
import numpy as np
import peers
from timing import UNSWEEP, Cost, cache, on_path, run
from workloads import DM_MAX, WORKLOADS

import unsweep
from unsweep.simulation import Burst, save
from unsweep.simulation.recovery import rank_of

_SAMPLED_TRIALS = 3  # of each segment of the peers' plan
_MOST_STREAMED = 1 << 20  # samples; the series of all of `long` would fill 80 GB
_SEARCH_STAGES = ("dedisperse", "boxcars", "periodic", "inspect")


def describe(name: str, cost: Cost) -> None:
    click.echo(
        f"{name:<26}{cost.cpu_s:8.1f} CPU s {cost.wall_s:8.1f} s wall "
        f"{cost.peak_gib:6.2f} GiB peak {cost.written_gib:7.3f} GiB written"
    )


def time_unsweep(path, beam, options, folder, repeats, launcher):
    """The cost and the result of the median run, and each run's CPU seconds besides searching."""
    outputs = [folder / str(number) for number in range(repeats)]
    costs = {out: run([*launcher, "search", path, "-o", out, *options], folder) for out in outputs}
    median = sorted(outputs, key=lambda out: costs[out].wall_s)[repeats // 2]
    results = {out: unsweep.open_run(out).beams[0] for out in outputs}
    cost, result = costs[median], results[median]
    describe(f"unsweep {result.settings['searches']}".replace("'", ""), cost)
    click.echo("  " + ", ".join(f"{stage} {s:.1f}" for stage, s in result.timings_s.items()))
    ranks = [rank_of(source, result.candidates, beam.header) for source in beam.sources]
    click.echo(f"  ranks of the sources, pulsars first: {ranks}")
    searching_s = {
        out: sum(results[out].timings_s.get(stage, 0) for stage in _SEARCH_STAGES)
        for out in outputs
    }
    return cost, result, [costs[out].cpu_s - searching_s[out] for out in outputs]


def first_part(path, header, folder):
    """The file for the peers that stream, and how many times longer the whole beam is."""
    if header.nsamples <= _MOST_STREAMED:
        return path, 1.0
    part = Path(shutil.copy(path, folder))
    surplus = (header.nsamples - _MOST_STREAMED) * header.nchans * header.nbits // 8
    os.truncate(part, part.stat().st_size - surplus)
    return part, header.nsamples / _MOST_STREAMED


def time_streaming_peers(path, beam, plan, folds, template, folder):
    """The CPU seconds of each stage that a peer is found for."""
    header, seconds = beam.header, {}
    part, times = first_part(path, header, folder)

    def record(stage, name, cost):
        describe(name, cost)
        if times > 1:
            click.echo(f"  on 1/{times:g} of the beam: {times * cost.cpu_s:.0f} s, extrapolated")
        seconds[stage] = times * cost.cpu_s

    if on_path("transientx_fil"):
        cost, found = peers.transientx(part, header, plan, folder / "bursts")
        record("pulse", "transientx_fil", cost)
        if times == 1:
            bursts = [source for source in beam.sources if isinstance(source, Burst)]
            click.echo(f"  ranks of the bursts: {[rank_of(b, found, header) for b in bursts]}")
    for count in (25, 100) if on_path("psrfold_fil") and template and folds else ():
        cost = peers.psrfold(part, header, folds[:count], template, folder / f"folds-{count}")
        record(f"{count} folds", f"psrfold_fil, {len(folds[:count])} folds", cost)
    if on_path("dedisperse_all_fil") and folds:
        record("dedisperse", "dedisperse_all_fil", peers.dedisperse_all(part, plan, folder / "dat"))
        shutil.rmtree(folder / "dat")
    return seconds


def time_series_peers(path, header, plan):
    """The CPU seconds of the periodic searches, extrapolated from a few trials of each segment."""
    seconds = {"fft": 0.0, "ffa": 0.0}
    with unsweep.clean(path)[0] as data:
        for factor, first_dm, step, count in plan:
            for dm in (
                first_dm + step * count * (np.arange(_SAMPLED_TRIALS) + 0.5) / _SAMPLED_TRIALS
            ):
                series = data.series(dm).reshape(-1, factor).sum(axis=1)
                tsamp_s, weight = header.tsamp_s * factor, count / _SAMPLED_TRIALS
                if peers.have_presto():
                    transform_s, search_s, _ = peers.accelsearch(series, tsamp_s, dm)
                    seconds["fft"] += weight * (transform_s + search_s)
                if peers.HAVE_RIPTIDE:
                    cpu_s, _ = peers.riptide_ffa(series, tsamp_s, dm, [(0.1, 10, 240)])
                    seconds["ffa"] += weight * cpu_s
    trials = sum(row[3] for row in plan)
    for name, stage in (("realfft + accelsearch", "fft"), ("riptide", "ffa")):
        click.echo(f"{name:<26}{seconds[stage]:8.1f} CPU s, extrapolated to {trials} trials")
    return seconds


@click.command()
@click.argument("name", type=click.Choice(list(WORKLOADS)))
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path, resolve_path=True))
@click.option("--searches", multiple=True, default=["fft,ffa,pulse", "fft,pulse", "pulse"])
@click.option("--threads", default=1)
@click.option("--repeats", default=1, help="Report the median of this many runs of unsweep.")
@click.option("--memory", default=2.0, help="GiB. The system refuses unsweep any more (prlimit).")
@click.option("--peers", "with_peers", is_flag=True, help="Also run the peers on PATH.")
@click.option("--fold-template", type=click.Path(exists=True), help="psrfold_fil's template.")
def main(name, folder, searches, threads, repeats, memory, with_peers, fold_template):
    beam = WORKLOADS[name]()
    path = folder / beam.header.name
    if not path.exists():
        save(path, beam)
    cache(path)
    options = ["--dm-max", DM_MAX[name], "--threads", threads, "--memory", memory]
    capped = ["prlimit", f"--data={int(memory * 2**30)}", *UNSWEEP]
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        scratch = Path(scratch)
        # Compiled kernels are cached by a small search first.
        run([*UNSWEEP, "demo"], scratch)
        costs, folds, folding_s = {}, [], []
        for choice in searches:
            words = [*options, "--searches", choice]
            costs[choice], result, rest_s = time_unsweep(
                path, beam, words, scratch / choice, repeats, capped
            )
            if periodic := [c for c in result.candidates + result.rejected if c.kind != "burst"]:
                folds, folding_s = folds or periodic, folding_s + rest_s
        if not with_peers:
            return
        plan = peers.dm_plan(beam.header, DM_MAX[name], scratch)
        seconds = time_streaming_peers(path, beam, plan, folds, fold_template, scratch)
        if folds:
            seconds |= time_series_peers(path, beam.header, plan)
    for choice, cost in costs.items():
        stages = choice.split(",") + ([] if choice == "pulse" else ["dedisperse", "25 folds"])
        if all(seconds.get(stage) for stage in stages):
            total = sum(seconds[stage] for stage in stages)
            click.echo(f"{choice}: peers {total:.0f} CPU s, {total / cost.cpu_s:.1f}x unsweep's")
    if "100 folds" in seconds:
        folding_s = np.median(folding_s)
        ratio = seconds["100 folds"] / folding_s
        click.echo(
            f"100 folds, with start-up, cleaning and report: {folding_s:.1f} s, {ratio:.1f}x"
        )


if __name__ == "__main__":
    main()
