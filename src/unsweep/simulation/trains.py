"""Any source as a train of pulses, scaled to its S/N and drawn into tiles of samples."""

from dataclasses import astuple, dataclass

import numpy as np

from unsweep.compiled import kernel
from unsweep.errors import InputError
from unsweep.observation import Header
from unsweep.physics import SPEED_OF_LIGHT_M_S, dispersion_delay_s, spin_phase
from unsweep.simulation.shapes import Shapes, pulse_shapes
from unsweep.simulation.sources import Burst, Pulsar, Rrat, Source

_MAX_TURNS = 2**26
_MAX_OVERLAP_TURNS = 200
_ENDLESS = 1e15
_MIN_PULSED_FRACTION = 0.01


@dataclass(frozen=True, eq=False)
class Train:
    """The pulses of one source in one observation. Heights are in units of the noise's rms."""

    times_s: np.ndarray  # centres at the highest channel, in order
    snrs: np.ndarray  # of each pulse alone
    shapes: Shapes
    starts: np.ndarray  # where each pulse's table begins, in steps of the table
    energies: np.ndarray  # float32, by pulse
    delays: np.ndarray  # by channel, in steps of the table
    gains: np.ndarray  # float32, by channel
    means: np.ndarray  # by channel: what a pulsar adds on average, which is taken off again

    def add_to(self, tile: np.ndarray, start: int) -> None:
        """Add the pulses to `tile`, whose first row is sample `start`."""
        shapes = self.shapes
        _add_pulses(
            tile, start, self.starts, self.energies, self.delays, self.gains,
            shapes.table, shapes.spans, shapes.groups,
        )  # fmt: skip


def pulse_train(
    source: Source, header: Header, responses: np.ndarray, rng: np.random.Generator
) -> Train:
    """Lay out `source`. A channel keeps the fraction `responses` of a weak signal's S/N."""
    sweeps_s = np.zeros(1)
    if header.nchans > 1:
        sweeps_s = dispersion_delay_s(source.dm, header.freqs_mhz, header.top_mhz)
    weights = (header.freqs_mhz / header.centre_mhz) ** source.spectral_index * (responses > 0)
    if source.band_mhz is not None:
        low_mhz, high_mhz = source.band_mhz
        weights *= (header.freqs_mhz >= low_mhz) & (header.freqs_mhz <= high_mhz)
    if not weights.any():
        raise InputError(f"no live channel lies in the band of the source at DM {source.dm:g}")

    if isinstance(source, Pulsar):
        shapes = pulse_shapes(source, header, source.period_s, source.jitter_s)
        _check_pulsed(source, header, shapes)
        reach_s = shapes.table.shape[2] * header.tsamp_s + 5 * source.jitter_s
        times_s = _turns_s(
            source, header, -sweeps_s[-1] - reach_s, header.duration_s + reach_s, rng
        )
        energies = _energies(source, len(times_s), rng)
        shining = _shining(source, len(times_s), rng)
        # Without one whole pulse, all of the S/N would have to go into a scrap of one.
        off_centre_s = np.abs(times_s - (header.duration_s - sweeps_s[-1]) / 2)
        is_whole = off_centre_s < (header.duration_s - sweeps_s[-1] - source.width_s) / 2
        if len(times_s) and not shining[is_whole].any():
            shining[off_centre_s.argmin()] = True
        energies *= shining
    else:
        shapes = pulse_shapes(source, header)
        times_s = _sporadic_times_s(source, header, sweeps_s[-1], rng)
        energies = _energies(source, len(times_s), rng) if isinstance(source, Rrat) else np.ones(1)

    # Sample i is centred on (i + ½) tsamp.
    centres = (times_s / header.tsamp_s - 0.5 - shapes.lead_samples) * shapes.steps
    starts = np.rint(centres).astype(np.int64)
    delays = np.rint(sweeps_s / header.tsamp_s * shapes.steps).astype(np.int64)
    snrs = energies * _unit_snrs(shapes, delays, weights)[starts % shapes.steps]
    means = np.zeros(header.nchans)
    if isinstance(source, Pulsar):
        powers, means = _folded(source, header, shapes, times_s, energies, sweeps_s)
        snr = np.sqrt(np.sum(weights**2 * powers))
    else:
        snr = snrs.max(initial=0)
    if not snr > 0:
        raise InputError(
            f"no pulse of the {type(source).__name__} at DM {source.dm:g} falls within the "
            f"observation's {header.duration_s:g} s"
        )

    scale = source.snr / snr
    gains = scale * weights / np.where(responses > 0, responses, 1)
    lit = energies > 0
    return Train(
        times_s[lit], scale * snrs[lit], shapes, starts[lit], energies[lit].astype(np.float32),
        delays, gains.astype(np.float32), gains * means,
    )  # fmt: skip


def _folded(
    source: Pulsar,
    header: Header,
    shapes: Shapes,
    times_s: np.ndarray,
    energies: np.ndarray,
    sweeps_s: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """By channel: the fold's S/N², and the mean per sample.

    Pulses are counted by component, as a slow pulsar may show one more of some than of others.
    """
    offsets_s, widths_s, heights = np.array([astuple(part) for part in source.profile]).T
    earliest_s = -sweeps_s - offsets_s[:, None]
    first, stop = np.searchsorted(times_s, [earliest_s, earliest_s + header.duration_s])
    running = np.pad(np.cumsum([energies, energies**2], axis=1), [(0, 0), (1, 0)])
    totals, squares = running[:, stop] - running[:, first]
    powers = totals**2 * shapes.turn_variances[shapes.groups]
    powers += squares * shapes.jitter_variances[shapes.groups]
    powers = np.average(powers / np.maximum(stop - first, 1), 0, heights**2 * widths_s)
    means = np.average(totals, 0, heights * widths_s) / header.nsamples
    return powers * source.period_s / header.tsamp_s, means


def _unit_snrs(shapes: Shapes, delays: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The S/N of a pulse of unit energy, for each step within a sample at which it may start."""
    powers = np.square(shapes.table, dtype=np.float64).sum(axis=2)
    rows = -(np.arange(shapes.steps)[:, None] + delays) % shapes.steps
    return np.sqrt(np.sum(powers[shapes.groups, rows] * weights**2, axis=1))


def _check_pulsed(source: Pulsar, header: Header, shapes: Shapes) -> None:
    turn_samples = source.period_s / header.tsamp_s
    pulsed_fraction = np.sqrt(shapes.turn_variances.max()) * turn_samples
    overlap_turns = shapes.table.shape[2] / turn_samples
    if pulsed_fraction < _MIN_PULSED_FRACTION or overlap_turns > _MAX_OVERLAP_TURNS:
        raise InputError(
            f"sampling, smearing and scattering leave no pulse of the {source.period_s:g} s "
            f"pulsar at DM {source.dm:g}"
        )


def _turns_s(
    source: Pulsar | Rrat, header: Header, from_s: float, to_s: float, rng: np.random.Generator
) -> np.ndarray:
    """The arrival time of every turn's pulse between two times."""
    accel_m_s2 = source.accel_m_s2 if isinstance(source, Pulsar) else 0.0
    if abs(accel_m_s2) * (to_s - from_s) > 0.1 * SPEED_OF_LIGHT_M_S:
        raise InputError(f"{accel_m_s2:g} m/s² would change the period by more than a tenth")
    spin = source.period_s, accel_m_s2, header.duration_s
    first, last = spin_phase(np.array([from_s, to_s]), *spin) - source.phase
    if last - first > _MAX_TURNS:
        raise InputError(f"a period of {source.period_s:g} s gives over {_MAX_TURNS:,} pulses")
    phases = np.arange(np.ceil(first), last) + source.phase
    times_s = header.duration_s / 2 + phases * source.period_s
    for _ in range(10 if accel_m_s2 else 0):  # Each pass gains at least a digit.
        times_s += (phases - spin_phase(times_s, *spin)) * source.period_s
    return np.sort(times_s + rng.normal(0, source.jitter_s, len(times_s)))


def _sporadic_times_s(
    source: Burst | Rrat, header: Header, sweep_s: float, rng: np.random.Generator
) -> np.ndarray:
    if isinstance(source, Burst):
        if not -sweep_s <= source.time_s <= header.duration_s:
            raise InputError(
                f"the burst at {source.time_s:g} s lies outside the observation's "
                f"{header.duration_s:g} s"
            )
        return np.array([float(source.time_s)])
    times_s = _turns_s(source, header, 0, header.duration_s, rng)
    whole = times_s[times_s + sweep_s < header.duration_s]
    times_s = whole if len(whole) else times_s
    return np.sort(rng.choice(times_s, min(int(source.pulses), len(times_s)), replace=False))


def _energies(source: Pulsar | Rrat, count: int, rng: np.random.Generator) -> np.ndarray:
    return rng.lognormal(0, np.sqrt(np.log1p(source.modulation**2)), count)


def _shining(source: Pulsar, count: int, rng: np.random.Generator) -> np.ndarray:
    """Which turns have a pulse: alternating runs, of geometrically distributed lengths."""
    if source.nulling == 0:
        return np.ones(count, bool)
    on_per_off = np.clip(1 / source.nulling - 1, 1 / _ENDLESS, _ENDLESS)
    mean_turns = np.clip(source.null_turns, 1 / _ENDLESS, _ENDLESS) * np.array([1, on_per_off])
    mean_turns /= min(1, mean_turns.min())
    states = (np.arange(count) + (rng.random() >= source.nulling)) % 2
    ends = np.cumsum(np.minimum(rng.geometric(1 / mean_turns[states]), count))
    return states[np.searchsorted(ends, np.arange(count), side="right")] == 1


@kernel
def _add_pulses(
    tile: np.ndarray,
    start: int,
    starts: np.ndarray,
    energies: np.ndarray,
    delays: np.ndarray,
    gains: np.ndarray,
    table: np.ndarray,
    spans: np.ndarray,
    groups: np.ndarray,
) -> None:
    rows, width = tile.shape
    _, steps, length = table.shape
    shift = 0
    while 1 << shift < steps:
        shift += 1
    earliest, latest = (start - length) * steps, (start + rows) * steps

    # Later channels hold earlier pulses, so one search serves and `newest` only moves back.
    newest, above = -1, len(starts)
    while above - newest > 1:
        middle = (newest + above) // 2
        if starts[middle] < latest:
            newest = middle
        else:
            above = middle
    if newest < 0 or starts[newest] + delays[-1] < earliest:
        return

    flat = tile.reshape(-1)
    for channel in range(len(gains)):
        delay = delays[channel]
        while newest >= 0 and starts[newest] + delay >= latest:
            newest -= 1
        pulse = newest
        while pulse >= 0 and starts[pulse] + delay >= earliest:
            group = groups[channel]
            position = starts[pulse] + delay
            row = ((position + steps - 1) >> shift) - start
            step = -position & (steps - 1)
            height = gains[channel] * energies[pulse]
            first = max(spans[group, 0], -row)
            cell = np.uint64((row + first) * width + channel)
            for k in range(first, min(spans[group, 1], rows - row)):
                flat[cell] += height * table[group, step, np.uint64(k)]
                cell += np.uint64(width)
            pulse -= 1
