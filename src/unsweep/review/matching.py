"""Finding labelled sources again in a search that may have had other settings.

A wrong match could bury a discovery under "noise", so harmonics are not matched.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from unsweep.formats.runs.digest import USUAL_DURATION_S, USUAL_WIDTH_S
from unsweep.review.index import Beam, Index
from unsweep.review.labels import storable

_MEASURED = ("snr", "dm", "dm_err", "period_s", "time_s", "width_s", "npulses")
MATCHED = ("edition", "rank", "beam", "observation", "kind", *_MEASURED)
_MOST_PERIOD_CHANGE = 0.02
_LABELS_AT_ONCE = 256

Columns = dict[str, np.ndarray]


def find_rows(index: Index, sources: Sequence[Sequence]) -> np.ndarray:
    """The row of each source, given as its MATCHED values, or -1 if it is not in this run."""
    rows = np.full(len(sources), -1)
    earlier = defaultdict(list)
    for place, (edition, rank, beam, observation, *_) in enumerate(sources):
        if edition == index.edition:
            rows[place] = rank - 1
        else:
            earlier[edition, beam, observation].append(place)

    beams: dict[tuple[str, str], dict[str, int]] = defaultdict(dict)
    for code, beam in enumerate(index.beams if earlier else ()):
        name = storable(beam.name)
        beams[name.rpartition("/")[2], beam.observation][name] = code
    for (_, name, observation), places in earlier.items():
        found = _same_beam(name, beams[name.rpartition("/")[2], observation])
        if found is not None and len(index.rows_of(found)):
            rows[places] = _in_beam(index, found, [sources[place] for place in places])
    return rows


def _same_beam(name: str, codes: dict[str, int]) -> int | None:
    """A beam's name gains or loses its folders as files of the same name come and go."""
    fits = [codes[n] for n in codes if n.endswith(f"/{name}") or name.endswith(f"/{n}")]
    return codes.get(name, fits[0] if len(fits) == 1 else None)


def _in_beam(index: Index, beam: int, sources: list[Sequence]) -> np.ndarray:
    rows = index.rows_of(beam)
    new = {name: index.columns[name][rows] for name in _MEASURED}
    new["burst"] = np.array(index.values("kind", rows)) == "burst"
    table = np.array([(s[4] == "burst", *s[5:]) for s in sources], float)
    nearest, least = np.empty(len(table), int), np.empty(len(table))
    for start in range(0, len(table), _LABELS_AT_ONCE):
        part = slice(start, start + _LABELS_AT_ONCE)
        old = dict(zip(("burst", *_MEASURED), table[part].T[:, :, None], strict=True))
        distances = _distances(old, new, index.beams[beam])
        nearest[part], least[part] = distances.argmin(axis=1), distances.min(axis=1)
    # Where two sources of one search fit a row, it is the closer of them.
    best = np.full(len(rows), np.inf)
    np.minimum.at(best, nearest, least)
    return np.where(np.isfinite(least) & (least == best[nearest]), rows[nearest], -1)


def _distances(old: Columns, new: Columns, beam: Beam) -> np.ndarray:
    """(old, new), in units of the tolerances; infinite for what is not the same source."""
    dm_change = abs(old["dm"] - new["dm"])
    dm_error = np.nan_to_num(np.fmax(old["dm_err"], new["dm_err"]))
    dm = dm_change / (1 + 0.02 * abs(old["dm"]) + 3 * dm_error)

    with np.errstate(divide="ignore", invalid="ignore"):
        turns = (beam.duration_s or USUAL_DURATION_S) / old["period_s"]
        period = abs(old["period_s"] / new["period_s"] - 1) * np.fmax(
            turns, 1 / _MOST_PERIOD_CHANGE
        )
    width_s = np.nan_to_num(np.fmax(old["width_s"], new["width_s"]), nan=USUAL_WIDTH_S)
    slack_s = 2 * width_s + dm_change * beam.sweep_s_per_dm + 1e-6
    pulse = abs(old["time_s"] - new["time_s"]) / slack_s
    bursts = old["burst"] + new["burst"]
    # Two folds that differ in period are two sources, whichever pulses they were given.
    pulse = np.where(bursts > 0, pulse, np.nan)
    # Another search of a repeater may pick another pulse as the brightest.
    repeater = (bursts == 2) & (old["npulses"] > 1) & (new["npulses"] > 1)
    signal = np.fmin(np.fmin(period, pulse), np.where(repeater, 1.0, np.nan))

    tie_break = 1e-6 * np.nan_to_num(abs(old["snr"] - new["snr"]))
    return np.where((dm <= 1) & (signal <= 1), dm + signal + tie_break, np.inf)
