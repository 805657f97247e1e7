"""The little that a survey needs of each beam, so that it need not open their whole results."""

from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from unsweep.candidates import BeamResult
from unsweep.formats.runs import layout
from unsweep.formats.runs.codec import Encoder, decode
from unsweep.formats.runs.table import SCALARS, scalars_of, stored_rows
from unsweep.physics import dispersion_delay_s

DIGEST = "digest.json"
# For comparing rows where another tool's results do not give these.
USUAL_DURATION_S, USUAL_WIDTH_S = 600.0, 0.005
_MOST_BIRDIES = 50
_MOST_TIMES = 5


@dataclass(frozen=True, kw_only=True)
class Digest:
    """Zero or None stands for what is unknown."""

    name: str
    owner: str = ""  # the key of the task that wrote the beam
    rows: list[tuple]  # each candidate's SCALARS
    pulse_times_s: list[list[float]]  # of each one's brightest pulses
    masked_share: float | None = None
    birdies_hz: list[float] = field(default_factory=list)
    telescope: str = ""
    ra_deg: float | None = None
    dec_deg: float | None = None
    start_mjd: float = 0.0
    duration_s: float = 0.0
    centre_mhz: float = 0.0
    bandwidth_mhz: float = 0.0

    @property
    def sweep_s_per_dm(self) -> float:
        low_mhz, high_mhz = (self.centre_mhz + side * self.bandwidth_mhz / 2 for side in (-1, 1))
        return float(dispersion_delay_s(1.0, low_mhz, high_mhz)) if low_mhz > 0 else 0.0


def digest_of(beam: BeamResult, owner: str = "") -> Digest:
    known: dict[str, Any] = {}
    if (header := beam.header) is not None:
        names = "telescope", "ra_deg", "dec_deg", "duration_s", "centre_mhz", "bandwidth_mhz"
        known = {name: getattr(header, name) for name in names}
        known["start_mjd"] = header.mjd() if header.start_mjd_day else 0.0
    if beam.mask is not None:
        known["masked_share"] = float(beam.mask.masked.mean()) if beam.mask.masked.size else 0.0
        known["birdies_hz"] = beam.mask.birdies_hz[:_MOST_BIRDIES, 0].tolist()
    times_s: list = [
        [] if c.pulses is None else c.pulses["time_s"][np.argsort(-c.pulses["snr"])].tolist()
        for c in beam.candidates
    ]
    return Digest(
        name=beam.name,
        owner=owner,
        rows=[scalars_of(candidate) for candidate in beam.candidates],
        pulse_times_s=[times[:_MOST_TIMES] for times in times_s],
        **known,
    )


def digest_json(digest: Digest) -> str:
    return layout.versioned_json({"columns": [*SCALARS], "beam": Encoder().encode(asdict(digest))})


def read_digest(folder: Path) -> Digest:
    with layout.naming_damage(folder / DIGEST):
        content = layout.read_versioned_json(folder / DIGEST, partial(decode, {}))
        rows = stored_rows(content["columns"], content["beam"]["rows"])
        return Digest(**content["beam"] | {"rows": rows})
