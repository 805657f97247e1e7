"""The FFA beside riptide and the acceleration search beside accelsearch, on simulated series.

python benchmarks/series.py ffa
python benchmarks/series.py accel
python benchmarks/series.py accel-completeness
"""

import time
from itertools import pairwise

import click
import numpy as np
import peers

from unsweep.physics import SPEED_OF_LIGHT_M_S, spin_phase
from unsweep.searches import PeriodicSettings, find_peaks, periodogram
from unsweep.significance import SearchSpace


def series_with(rng, nsamples, tsamp_s, period_s, duty, snr, accel_m_s2=0.0):
    times_s = (np.arange(nsamples) + 0.5) * tsamp_s
    phases = spin_phase(times_s, period_s, accel_m_s2, nsamples * tsamp_s) + rng.random()
    train = np.exp(-4 * np.log(2) * ((phases % 1 - 0.5) / duty) ** 2)
    train -= train.mean()
    return (rng.standard_normal(nsamples) + snr * train / np.linalg.norm(train)).astype(np.float32)


def cpu_s(job, repeats=15):
    """The median, after a first call that may compile."""
    costs = []
    for _ in range(repeats + 1):
        start = time.process_time()
        job()
        costs.append(time.process_time() - start)
    return float(np.median(costs[1:]))


def accel_reach(zmax, nsamples, tsamp_s):
    """The acceleration that `zmax` covers for every harmonic up to the Nyquist frequency."""
    return zmax * SPEED_OF_LIGHT_M_S * 2 * tsamp_s / (nsamples * tsamp_s) ** 2


@click.group()
def main():
    pass


@main.command()
def ffa():
    """2²⁰ samples of 64 µs; periods of 0.1 to 10 s in 240 to 260 bins; detrending included."""
    import riptide

    def theirs(series):
        return riptide.ffa_search(
            riptide.TimeSeries.from_numpy_array(series, 64e-6),
            period_min=0.1, period_max=10, bins_min=240, bins_max=260, ducy_max=0.3,
        )[1].snrs  # fmt: skip

    def ours(series):
        return periodogram(series, 64e-6, 0.1, 10).snr

    rng = np.random.default_rng(2718)
    ratios = []
    for _ in range(30):
        period_s, duty = 0.11 * 50 ** rng.random(), 0.01 * 10 ** rng.random()
        series = series_with(rng, 2**20, 64e-6, period_s, duty, 20)
        prepared = riptide.TimeSeries.from_numpy_array(series, 64e-6).deredden(4.0).normalise()
        same = periodogram(prepared.data, 64e-6, 0.1, 10, whitened=True).snr
        ratios.append(np.array([same.max(), ours(series).max()]) / theirs(series).max())
    for label, column in zip(
        ("the same detrending", "whitening"), np.transpose(ratios), strict=True
    ):
        spread = f"{column.min():.3f} to {column.max():.3f}"
        click.echo(f"S/N over riptide's, after {label}: mean {column.mean():.3f}, {spread}")
    costs = [cpu_s(lambda job=job: job(series)) for job in (ours, theirs)]
    click.echo("unsweep {:.3f} s, riptide {:.3f} s: {:.1f}x".format(*costs, costs[1] / costs[0]))


@main.command()
def accel():
    """2²⁰ samples of 64 µs, from the series to its candidates."""
    series = series_with(np.random.default_rng(0), 2**20, 64e-6, 0.0046, 0.1, 14, 300)
    for zmax in (50, 200):
        settings = PeriodicSettings(ffa=False, accel_max_m_s2=accel_reach(zmax, 2**20, 64e-6))
        ours = cpu_s(lambda settings=settings: find_peaks(series, 64e-6, settings), 5)
        theirs = np.median([peers.accelsearch(series, 64e-6, 0, zmax, 8)[1] for _ in range(3)])
        click.echo(
            f"zmax {zmax} (±{settings.accel_max_m_s2:.0f} m/s²): "
            f"unsweep {ours:.3f} s, accelsearch {theirs:.2f} s: {theirs / ours:.1f}x"
        )


@main.command("accel-completeness")
@click.option("--count", default=120)
def accel_completeness(count):
    """How often a pulsar of 2 to 20 ms and S/N 6 to 11 is a tool's best candidate (zmax 100)."""
    nsamples, tsamp_s, rng = 2**18, 256e-6, np.random.default_rng(31415)
    duration_s, reach = nsamples * tsamp_s, accel_reach(100, nsamples, tsamp_s)
    settings = PeriodicSettings(ffa=False, accel_max_m_s2=reach)
    space = SearchSpace(duration_s=duration_s, sweep_s_per_dm=0, accel_span_m_s2=2 * reach)
    rows = []
    for _ in range(count):
        period_s, snr, accel = 0.002 * 10 ** rng.random(), rng.uniform(6, 11), rng.uniform(-1, 1)
        duty = max(0.04 * 5 ** rng.random(), 1.5 * tsamp_s / period_s)
        series = series_with(rng, nsamples, tsamp_s, period_s, duty, snr, accel * reach)
        peaks = find_peaks(series, tsamp_s, settings)
        chances = space.log_false_pulsars(peaks["snr"], peaks["period_s"], peaks["width_s"])
        best = [peaks["period_s"][chances.argmin()]]
        if peers.have_presto():
            found = peers.accelsearch(series, tsamp_s, 0, 100, 8)[2]
            best.append(found[0].period_s if found else np.inf)
        drifts = duration_s * (np.outer(1 / np.array(best), [1, 2, 1 / 2, 1 / 3]) - 1 / period_s)
        rows.append((snr, abs(accel) * reach, *(np.abs(drifts).min(axis=1) < 1)))
    table = np.array(rows)
    click.echo(f"{'':<22}pulsars  unsweep  accelsearch")
    bins = {"S/N": (0, range(6, 12)), "|a| m/s²": (1, np.linspace(0, reach, 4))}
    for label, (column, edges) in bins.items():
        for low, high in pairwise(edges):
            part = table[(table[:, column] >= low) & (table[:, column] < high)]
            counts = "".join(f"{n:9.0f}" for n in (len(part), *part[:, 2:].sum(axis=0)))
            click.echo(f"{f'{label} {low:.0f}-{high:.0f}':<20}{counts}")


if __name__ == "__main__":
    main()
