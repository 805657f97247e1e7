"""Completeness on simulated `faint` beams, and false alarms on empty ones.

    python benchmarks/sensitivity.py --first-seed 5000 --beams 30 --empty 10 --peers 10

A source counts if it is among a tool's best 20 rows (`simulation.recovery.rank_of`, with simple
harmonics allowed). riptide and PRESTO, where found, search the series that unsweep cleaned, so
the comparison is of the searches alone. Seeds below 1000 were used in development.
"""

import tempfile
from itertools import pairwise

import click
import numpy as np
import pandas as pd
import peers
from workloads import DM_MAX, faint

import unsweep
from unsweep.observation import ArrayObservation
from unsweep.simulation import Pulsar
from unsweep.simulation.recovery import rank_of

_RIPTIDE_RANGES = [(0.02, 0.06, 24), (0.06, 0.24, 60), (0.24, 13.0, 240)]
_BINS = {
    "snr": (6.5, 7.5, 8.5, 10, 12),
    "period_s": (0.005, 0.02, 0.1, 0.7, 4),
    "dm": (20, 100, 200, 280),
    "duty": (0.01, 0.02, 0.05, 0.1),
}


def peer_lists(observation):
    header, found = observation.header, {}
    with tempfile.TemporaryDirectory() as folder:
        dms = np.arange(0, DM_MAX["faint"], 0.75)
        paths = unsweep.dedisperse(observation, folder, dms, threads=1)
        for index, (dm, path) in enumerate(zip(dms, paths, strict=True)):
            series = np.fromfile(path, np.float32)
            if peers.HAVE_RIPTIDE and index % 2 == 0:
                peaks = peers.riptide_ffa(series, header.tsamp_s, dm, _RIPTIDE_RANGES)[1]
                found.setdefault("riptide", []).extend(peaks)
            if peers.have_presto():
                found.setdefault("PRESTO", []).extend(
                    peers.accelsearch(series, header.tsamp_s, dm)[2]
                )
    return {tool: peers.sifted(peaks, header.duration_s) for tool, peaks in found.items()}


def search(beam, with_peers, threads):
    """A row for each source, with the tools that found it; and unsweep's false rows."""
    header = beam.header
    observation = ArrayObservation(header, beam.read(0, header.nsamples))
    run = unsweep.search(observation, dm_max=DM_MAX["faint"], threads=threads)
    candidates = run.beams[0].candidates
    lists = {"unsweep": candidates[:20]} | (peer_lists(observation) if with_peers else {})
    rows = []
    for source in beam.sources:
        row = {"kind": "burst", "snr": source.snr, "dm": source.dm}
        if isinstance(source, Pulsar):
            row |= {"kind": "pulsar", "period_s": source.period_s}
            row["duty"] = source.width_s / source.period_s
        for tool, listed in lists.items():
            row[tool] = float(bool(rank_of(source, listed, header, harmonics=True)))
        rows.append(row)
    true = {rank_of(source, candidates, header, harmonics=True) for source in beam.sources}
    return rows, sum(c.score >= 0.5 and n not in true for n, c in enumerate(candidates, 1))


def tabulate(table, tools):
    def line(label, part):
        cells = [f"{part[tool].sum():.0f}/{len(part)} ({part[tool].mean():.0%})" for tool in tools]
        click.echo(f"{label:<24}" + "".join(f"{cell:>16}" for cell in cells))

    click.echo(" " * 24 + "".join(f"{tool:>16}" for tool in tools))
    pulsars = table[table.kind == "pulsar"]
    line("pulsars", pulsars)
    for column, edges in _BINS.items():
        for low, high in pairwise(edges):
            line(f"  {column} {low}-{high}", pulsars[pulsars[column].between(low, high)])
    if tools == ["unsweep"]:
        line("bursts", table[table.kind == "burst"])


@click.command()
@click.option("--first-seed", default=5000)
@click.option("--beams", default=30)
@click.option("--empty", default=10, help="How many beams without sources to search as well.")
@click.option("--peers", "peer_beams", default=0, help="On how many beams to run the peers too.")
@click.option("--threads", default=1)
def main(first_seed, beams, empty, peer_beams, threads):
    results = [search(faint(first_seed + n), n < peer_beams, threads) for n in range(beams)]
    table = pd.DataFrame([row for rows, _ in results for row in rows])
    tabulate(table, ["unsweep"])
    click.echo(f"False rows at score 0.5: {sum(false for _, false in results)} in {beams} beams")
    seeds = range(first_seed + beams, first_seed + beams + empty)
    false = sum(search(faint(seed, empty=True), False, threads)[1] for seed in seeds)
    click.echo(f"False rows at score 0.5: {false} in {empty} empty beams")
    if tools := [tool for tool in ("riptide", "PRESTO") if tool in table]:
        click.echo(f"\nOn the first {peer_beams} beams")
        tabulate(table.dropna(subset=tools), ["unsweep", *tools])


if __name__ == "__main__":
    main()
