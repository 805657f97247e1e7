"""Time whole searches of a simulated beam, stage by stage, beside the peers found on PATH.

    python benchmarks/speed.py l-band FOLDER --searches fft,pulse --peers

FOLDER keeps the beam between runs. The peers need up to 15 GB there for `l-band`. Give PRESTO its
FFTW wisdom first: without it, accelsearch spends most of its time planning.
"""

import shutil
import tempfile
from pathlib import Path

import click
import peers
from timing import UNSWEEP, Cost, cache, on_path, run
from workloads import DM_MAX, WORKLOADS

import unsweep
from unsweep.simulation import Burst, save
from unsweep.simulation.recovery import rank_of

_SAMPLED_TRIALS = 4  # of each segment of the peers' plan


def describe(name: str, cost: Cost) -> None:
    click.echo(
        f"{name:<26}{cost.cpu_s:8.1f} CPU s {cost.wall_s:8.1f} s wall "
        f"{cost.peak_gib:6.2f} GiB peak {cost.written_gib:7.3f} GiB written"
    )


def time_unsweep(path, beam, options, folder):
    words = [*UNSWEEP, "search", path, "-o", folder, "--overwrite", *options]
    cost = run(words, folder)
    result = unsweep.open_run(folder).beams[0]
    describe(f"unsweep {result.settings['searches']}".replace("'", ""), cost)
    click.echo("  " + ", ".join(f"{stage} {s:.1f}" for stage, s in result.timings_s.items()))
    ranks = [rank_of(source, result.candidates, beam.header) for source in beam.sources]
    click.echo(f"  ranks of the sources, pulsars first: {ranks}")
    return cost, result


def time_peers(path, beam, dm_max, folds, template, folder):
    """The CPU seconds of each stage that a peer is found for."""
    header, seconds = beam.header, {}
    plan = peers.dm_plan(header, dm_max, folder)
    if on_path("transientx_fil"):
        cost, found = peers.transientx(path, header, plan, folder / "bursts")
        describe("transientx_fil", cost)
        bursts = [source for source in beam.sources if isinstance(source, Burst)]
        click.echo(f"  ranks of the bursts: {[rank_of(b, found, header) for b in bursts]}")
        seconds["pulse"] = cost.cpu_s
    if on_path("psrfold_fil") and template and folds:
        cost = peers.psrfold(path, header, folds[:25], template, folder / "folds")
        describe(f"psrfold_fil, {len(folds[:25])} folds", cost)
        seconds["fold"] = cost.cpu_s
    if on_path("dedisperse_all_fil") and peers.have_presto() and folds:
        cost = peers.dedisperse_all(path, plan, folder / "series")
        describe("dedisperse_all_fil", cost)
        seconds |= {"dedisperse": cost.cpu_s, "fft": 0.0, "ffa": 0.0}
        for number, (_, _, _, count) in enumerate(plan, 1):
            files = sorted((folder / "series").glob(f"*_Plan{number}_*.dat"))
            for dat in files[:: len(files) // _SAMPLED_TRIALS][:_SAMPLED_TRIALS]:
                alone = folder / dat.stem
                alone.mkdir()
                for suffix in (".dat", ".inf"):
                    shutil.copy(dat.with_suffix(suffix), alone)
                weight = count / _SAMPLED_TRIALS
                seconds["fft"] += weight * sum(peers.accelsearch(alone / dat.name, 0)[:2])
                if peers.HAVE_RIPTIDE:
                    series = unsweep.open(dat)
                    samples, tsamp_s = series.read(0, 1 << 40)[:, 0], series.header.tsamp_s
                    cpu_s, _ = peers.riptide_ffa(samples, tsamp_s, 0, [(0.1, 10, 240)])
                    seconds["ffa"] += weight * cpu_s
        trials = sum(row[3] for row in plan)
        click.echo(f"{'realfft + accelsearch':<26}{seconds['fft']:8.1f} CPU s, extrapolated")
        click.echo(f"{'riptide':<26}{seconds['ffa']:8.1f} CPU s, extrapolated to {trials} trials")
    return seconds


@click.command()
@click.argument("name", type=click.Choice(list(WORKLOADS)))
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path, resolve_path=True))
@click.option("--searches", multiple=True, default=["fft,ffa,pulse", "fft,pulse", "pulse"])
@click.option("--threads", default=1)
@click.option("--peers", "with_peers", is_flag=True, help="Also run the peers on PATH.")
@click.option("--fold-template", type=click.Path(exists=True), help="psrfold_fil's template.")
def main(name, folder, searches, threads, with_peers, fold_template):
    beam = WORKLOADS[name]()
    path = folder / beam.header.name
    if not path.exists():
        save(path, beam)
    cache(path)
    options = ["--dm-max", DM_MAX[name], "--threads", threads]
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        scratch = Path(scratch)
        # Compiled kernels are cached by a small search first.
        run([*UNSWEEP, "demo"], scratch)
        costs, folds = {}, []
        for choice in searches:
            words = [*options, "--searches", choice]
            costs[choice], result = time_unsweep(path, beam, words, scratch / choice)
            folds = folds or [c for c in result.candidates + result.rejected if c.kind != "burst"]
        if not with_peers:
            return
        seconds = time_peers(path, beam, DM_MAX[name], folds, fold_template, scratch / "peers")
    for choice, cost in costs.items():
        stages = set(choice.split(",")) | (set() if choice == "pulse" else {"dedisperse", "fold"})
        if all(seconds.get(stage) for stage in stages):
            total = sum(seconds[stage] for stage in stages)
            click.echo(f"{choice}: peers {total:.0f} CPU s, {total / cost.cpu_s:.1f}x unsweep's")


if __name__ == "__main__":
    main()
