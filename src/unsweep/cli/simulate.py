"""`unsweep simulate`: make an observation, or inject into a real one."""

import math
from pathlib import Path

import click

from unsweep.errors import InputError

_FILE = click.Path(dir_okay=False, path_type=Path)
_POSITIVE = click.FloatRange(min=0, min_open=True)
_SPIN = "PERIOD_S,DM,SNR,WIDTH_S"
_FOR_NEW_DATA = ("band_mhz", "nchans", "tsamp_us", "duration_s", "nbits", "interference")


@click.command("simulate", context_settings={"show_default": True})
@click.option("-o", "--output", type=_FILE, required=True, help="The .fil file to write.")
@click.option("--into", type=_FILE, help="Inject into a copy of this file, not into new noise.")
@click.option("--pulsar", multiple=True, metavar=_SPIN, help="Add a pulsar.")
@click.option("--rrat", multiple=True, metavar=_SPIN, help="Add a source of a few pulses.")
@click.option("--burst", multiple=True, metavar="TIME_S,DM,SNR,WIDTH_S", help="Add a burst.")
@click.option("--sources", type=_FILE, help="Add the sources of this truth file.")
@click.option("--interference", metavar="SETTINGS", help="'typical', NAME=VALUE,... or both.")
@click.option("--band-mhz", nargs=2, default=(1182.0, 1582.0), help="The band's outer edges.")
@click.option("--nchans", default=256, help="Frequency channels.")
@click.option("--tsamp-us", type=_POSITIVE, default=256.0, help="Sampling time.")
@click.option("--duration-s", type=_POSITIVE, default=30.0, help="Length.")
@click.option("--nbits", type=click.Choice([1, 2, 4, 8, 16, 32]), default=8, help="Bit depth.")
@click.option("--seed", default=0, help="The same seed gives the same file.")
def command(
    output: Path,
    into: Path | None,
    pulsar: tuple[str, ...],
    rrat: tuple[str, ...],
    burst: tuple[str, ...],
    sources: Path | None,
    interference: str | None,
    band_mhz: tuple[float, float],
    nchans: int,
    tsamp_us: float,
    duration_s: float,
    nbits: int,
    seed: int,
) -> None:
    """Make an observation, or inject sources into a real one.

    What was put in is written beside the output, as OUTPUT.truth.json. SNR is the ideal
    matched-filter S/N and WIDTH_S the FWHM. Repeat an option for more sources, and follow a
    source's four numbers with any settings:

    \b
      --pulsar 0.714,26.8,25,0.01 --burst 12.3,557,14,0.002,scattering_s=0.004
      any source  scattering_s, spectral_index, band_mhz=LOW:HIGH,
                  component=OFFSET_S:WIDTH_S:HEIGHT
      pulsar      accel_m_s2, phase, nulling, null_turns, jitter_s, modulation
      rrat        pulses, phase, jitter_s, modulation
    """
    from unsweep.simulation import make_header, read_truth, simulate
    from unsweep.simulation.parsing import parse_interference, parse_source

    texts = {"pulsar": pulsar, "rrat": rrat, "burst": burst}
    wanted = [*read_truth(sources)] if sources else []
    wanted += [parse_source(kind, text) for kind in texts for text in texts[kind]]
    if into is None:
        nsamples = duration_s / tsamp_us * 1e6
        if not math.isfinite(nsamples):
            raise InputError("--duration-s and --tsamp-us must be finite")
        header = make_header(*band_mhz, nchans, tsamp_us / 1e6, round(nsamples), nbits)
        spoiling = None if interference is None else parse_interference(interference)
        truth = simulate(output, wanted, header=header, interference=spoiling, seed=seed)
    else:
        origin = click.get_current_context().get_parameter_source
        for name in _FOR_NEW_DATA:
            if origin(name) is not click.core.ParameterSource.DEFAULT:
                raise InputError(f"--{name.replace('_', '-')} has no effect with --into")
        if not wanted:
            raise InputError("--into needs a --pulsar, --rrat, --burst or --sources to inject")
        truth = simulate(output, wanted, into=into, seed=seed)
    click.echo(f"{output}\n{truth}")
