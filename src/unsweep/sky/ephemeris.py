"""Handing a periodic candidate on to other tools."""

import math
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from unsweep.candidates import Candidate
from unsweep.errors import InputError
from unsweep.formats.angles import format_pointing
from unsweep.observation import Header
from unsweep.physics import SPEED_OF_LIGHT_M_S
from unsweep.sky.annotation import annotate


def _spin(period_s: float | None, accel_m_s2: float | None) -> tuple[float, float]:
    """Frequency and its derivative. Positive acceleration lengthens the period."""
    if not period_s:
        raise InputError("this candidate has no period, so it cannot be folded")
    return 1 / period_s, -(accel_m_s2 or 0.0) / (SPEED_OF_LIGHT_M_S * period_s) + 0.0


def par_file(candidate: Candidate, header: Header) -> str:
    """The text of a TEMPO par file for a candidate with a period, at the beam's position.

    It is barycentric if `annotate` made the candidate so, or the header allows it. Otherwise
    its values are topocentric, and a comment says so.
    """
    if candidate.period_bary_s is None:
        (candidate,) = annotate([candidate], header)
    spin_hz, slowing_hz_s = _spin(
        candidate.period_bary_s or candidate.period_s, candidate.accel_m_s2
    )
    ra, dec = format_pointing(header.ra_deg, header.dec_deg)
    dec = dec if dec.startswith("-") else f"+{dec}"
    spin_err_hz = candidate.period_err_s and candidate.period_err_s * spin_hz**2
    slowing_err = (
        candidate.accel_err_m_s2 and candidate.accel_err_m_s2 * spin_hz / SPEED_OF_LIGHT_M_S
    )
    epoch_mjd = candidate.mjd_bary or header.mjd(header.duration_s / 2)

    def line(key: str, value: str, error: float | None = None) -> str:
        return f"{key:<8} {value:<24} {f'0 {error:.3g}' if error else ''}".rstrip() + "\n"

    warnings = []
    if candidate.period_bary_s is None:
        warnings.append("# F0 and PEPOCH are topocentric: the site, position or date is unknown.\n")
    if header.ra_deg is None:
        warnings.append("# The position is unknown: fill in RAJ and DECJ.\n")
    return "".join(
        [
            *warnings,
            line("PSRJ", f"J{ra[:5]}{dec[:6]}".replace(":", "")),
            line("RAJ", ra),
            line("DECJ", dec),
            line("F0", f"{spin_hz:.15g}", spin_err_hz),
            line("F1", f"{slowing_hz_s:.9g}", slowing_err),
            line("PEPOCH", f"{epoch_mjd:.10f}"),
            line("DM", f"{candidate.dm:.7g}", candidate.dm_err),
            line("EPHEM", "DE421"),
            line("UNITS", "TDB"),
        ]
    )


def prepfold_command(
    candidate: Candidate, header: Header, paths: str | Path | Sequence[str | Path]
) -> str:
    """The shell command that makes PRESTO fold `paths`, in time order, as the candidate was."""
    spin_hz, slowing_hz_s = _spin(candidate.period_s, candidate.accel_m_s2)
    start_hz = spin_hz - slowing_hz_s * header.duration_s / 2  # prepfold's epoch is the start
    files = [Path(path) for path in ([paths] if isinstance(paths, str | Path) else paths)]
    files = [file.with_suffix(".dat") if file.suffix == ".inf" else file for file in files]
    names = [f"./{file}" if str(file).startswith("-") else str(file) for file in files]
    stem, suffix = Path(header.name).stem, Path(header.name).suffix.lower()
    dm = f"{max(candidate.dm, 0):.7g}"
    is_raw, is_psrfits = suffix not in (".dat", ".inf"), bool(re.search("fit|[sr]f", suffix))

    commands = []
    if is_raw and not is_psrfits and header.nchans > 1 and (header.band_rises or header.npols > 1):
        # PRESTO takes every .fil for a falling band with one IF, so it gets our series instead.
        commands.append(["unsweep", "dedisperse", *names, "--dm", dm, "-o", "series"])
        names, is_raw = [f"series/{stem}_DM{float(dm):.2f}.dat"], False
    words = ["prepfold", "-noxwin", "-nosearch"]
    if is_raw:
        words.append("-psrfits" if is_psrfits else "-filterbank")
    if is_raw or not header.barycentric:
        words.append("-topo")
    words += ["-f", f"{start_hz:.15g}", "-fd", f"{slowing_hz_s:.9g}"]
    words += ["-dm", dm, "-n", str(_count_bins(candidate, header))]
    if is_raw:  # Sub-bands must divide the channels.
        words += ["-nsub", str(max(n for n in range(1, 129) if header.nchans % n == 0))]
    words += ["-o", f"{re.sub(r'[^A-Za-z0-9_.+]', '_', stem)}_DM{candidate.dm:.2f}", *names]
    return " && ".join(map(shlex.join, [*commands, words]))


def _count_bins(candidate: Candidate, header: Header) -> int:
    """Enough bins to resolve the pulse, none much shorter than a sample."""
    period_s = candidate.period_s or 0.0
    wanted = min(max(64, 2 * period_s / (candidate.width_s or period_s)), 1024)
    return max(2, min(2 ** math.ceil(math.log2(wanted)), round(period_s / header.tsamp_s)))
