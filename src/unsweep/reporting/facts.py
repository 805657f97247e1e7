"""The numbers of a candidate or a beam in words, for the report and the figures."""

import math

from unsweep.candidates import BeamResult, Candidate
from unsweep.observation import Header

Facts = list[tuple[str, str]]


def measured(
    value: float | None, error: float | None = None, unit: str = "", digits: int = 6
) -> str:
    """`value` ± `error`, to the error's second digit, or else to `digits`; empty if unknown."""
    if value is None or not math.isfinite(value):
        return ""
    if error is None or not 0 < error < math.inf:
        return f"{value:.{digits}g} {unit}".rstrip()
    places = max(0, 1 - math.floor(math.log10(error)))
    return f"{value:z.{places}f} ± {error:.{places}f} {unit}".rstrip()


def _duration(value_s: float | None, error_s: float | None = None, digits: int = 9) -> str:
    if value_s is None or value_s >= 1:
        return measured(value_s, error_s, "s", digits)
    return measured(value_s * 1e3, error_s and error_s * 1e3, "ms", digits)


def candidate_facts(c: Candidate) -> Facts:
    """What is known of a candidate, as labels and values."""
    facts = [
        ("Known source", c.known_source),
        ("Score", f"{c.score:.3f}"),
        ("S/N", "" if math.isnan(c.snr) else f"{c.snr:.1f}"),
        ("Significance", "" if c.sigma is None else f"{c.sigma:.1f} σ after trials"),
        ("DM", measured(c.dm, c.dm_err, "pc cm⁻³")),
        ("Period", _duration(c.period_s, c.period_err_s)),
        ("Barycentric period", _duration(c.period_bary_s, c.period_err_s)),
        ("Acceleration", measured(c.accel_m_s2, c.accel_err_m_s2, "m s⁻²", 4)),
        ("Width", _duration(c.width_s, digits=3)),
        ("Brightest pulse at", measured(c.time_s, c.time_err_s, "s", 8)),
        ("Single pulses", f"{c.npulses:,}" if c.npulses else ""),
        ("MJD", measured(c.mjd, digits=14)),
        ("Barycentric MJD", measured(c.mjd_bary, unit="TDB", digits=14)),
        ("Found by", c.searches),
        ("Beams that saw it", f"{c.nbeams:,}" if c.nbeams else ""),
        ("Brightest in", c.source_id.rpartition("#")[0]),
    ]
    return [fact for fact in facts if fact[1]]


def beam_facts(beam: BeamResult) -> Facts:
    """What was observed, and how much of it cleaning removed."""
    facts = [] if beam.header is None else _header_facts(beam.header, beam.mask is not None)
    if beam.mask is not None and beam.mask.masked.size:
        masked = beam.mask.masked
        facts += [
            ("Masked", f"{masked.mean():.1%} of the data"),
            ("Channels masked throughout", f"{masked.all(axis=0).sum():,}"),
            ("Broadband spikes removed", f"{len(beam.mask.spike_times_s):,}"),
        ]
    more = f"\nand {len(beam.paths) - 5:,} more" if len(beam.paths) > 5 else ""
    facts.append(("Input", "\n".join(map(str, beam.paths[:5])) + more))
    return [fact for fact in facts if fact[1]]


def _header_facts(header: Header, sampled: bool) -> Facts:
    position = ""
    if header.ra_deg is not None and header.dec_deg is not None:
        sign = "−" if header.dec_deg < 0 else "+"
        position = f"{_sixtieths(header.ra_deg / 15)} {sign}{_sixtieths(abs(header.dec_deg))}"
    band = f"{header.bandwidth_mhz:.6g} MHz at {header.centre_mhz:.6g} MHz"
    channels = f", {header.nchans:,} channels" if header.nchans > 1 else ""
    bits = f", {header.nbits}-bit" if sampled else ""
    return [
        ("Source", header.source_name),
        ("Telescope", header.telescope),
        ("RA, Dec", position),
        ("Start MJD", f"{header.mjd():.8f}" if header.start_mjd_day else ""),
        ("Length", measured(header.duration_s or None, unit="s", digits=5)),
        ("Sampling", f"{header.tsamp_s * 1e6:.6g} µs{bits}" if header.tsamp_s else ""),
        ("Band", band + channels if header.bandwidth_mhz > 0 else ""),
        ("Dedispersed at", measured(header.series_dm, unit="pc cm⁻³")),
    ]


def _sixtieths(value: float) -> str:
    if not math.isfinite(value):
        return "?"
    minutes, tenths = divmod(round(value * 36000), 600)
    return f"{minutes // 60:02d}:{minutes % 60:02d}:{tenths / 10:04.1f}"
