"""One table from many beams, once each has been compared with the others."""

import heapq
import logging
import math
from array import array
from collections.abc import Iterable
from typing import Any

import numpy as np

from unsweep.formats.runs import Digest, Listing
from unsweep.formats.runs.digest import USUAL_DURATION_S, USUAL_WIDTH_S
from unsweep.formats.runs.table import SCALARS, demerit
from unsweep.survey.coincidence import SIGHTING_DTYPE, Line, find_lines
from unsweep.survey.linking import ROW_DTYPE, link_rows
from unsweep.survey.pointings import Pointings

logger = logging.getLogger(__name__)

# The table has every row from this score up, and so many of the best below it.
LOWEST_SCORE, MOST_FAINT_ROWS = 0.01, 20_000
_WITNESS_SIGMA = 2.0  # A row fainter than this may be noise, and says nothing of other beams.
_DEMOTION = 0.02
_FOURIER_BINS, _LEAST_DRIFT = 0.7, 2e-5  # how far the frequency of one signal may differ
_CLOCK_SLACK_S = 0.002


def compare_beams(beams: Iterable[Digest]) -> tuple[list[Listing], list[tuple[float, float]]]:
    """Each beam's rows, with interference demoted and sources linked; and the birdies."""
    survey = _Survey()
    for beam in beams:
        survey.add(beam)
    return survey.listings, survey.conclude()


class _Survey:
    """Holds the rows to be listed, and of all the others only a few numbers."""

    def __init__(self) -> None:
        self.listings: list[Listing] = []
        self._pointings = Pointings()
        self._rows = array("d")
        self._sightings = {"frequency": array("d"), "time": array("d")}
        self._faint: list[tuple] = []  # a heap, the worst first
        self._left_out = 0

    def add(self, beam: Digest) -> None:
        index, placed = len(self.listings), self._pointings.add(beam)
        self.listings.append(Listing(beam.name, dict(enumerate(beam.rows))))
        for number, scalars in enumerate(beam.rows):
            row = dict(zip(SCALARS, scalars, strict=True))
            if not row["score"] >= LOWEST_SCORE:
                heapq.heappush(self._faint, (*(-d for d in demerit(scalars)), -index, -number))
                if len(self._faint) > MOST_FAINT_ROWS:
                    *_, worst_beam, worst_number = heapq.heappop(self._faint)
                    del self.listings[-worst_beam].rows[-worst_number]
                    self._left_out += 1
            if placed:
                self._add_row(beam, index, number, row)
        for hz in beam.birdies_hz if placed else ():
            if hz > 0:
                sighting = *_frequency(beam, 1 / hz), index, math.nan, math.nan, math.nan
                self._sightings["frequency"].extend(sighting)

    def _add_row(self, beam: Digest, index: int, number: int, row: dict[str, Any]) -> None:
        listed, witness = row["score"] >= LOWEST_SCORE, (row["sigma"] or 0) >= _WITNESS_SIGMA
        if not (listed or witness):
            return
        dm_slack = 4 * (row["dm_err"] or 0) + 0.01 * row["dm"] + 0.1
        frequency = _frequency(beam, row["period_s"]) if row["period_s"] else (math.nan,) * 2
        times = []
        if row["kind"] == "burst" and beam.start_mjd and row["time_s"] is not None:
            times_s = beam.pulse_times_s[number] or [row["time_s"]]
            times = [_moment(beam, time_s, row) for time_s in times_s]
        if witness:
            about = index, row["dm"], dm_slack, row["snr"]
            if row["period_s"]:
                self._sightings["frequency"].extend((*frequency, *about))
            for time in times:
                self._sightings["time"].extend((*time, *about))
        if listed:
            self._rows.extend((index, number, row["score"], row["snr"], row["dm"], dm_slack))
            self._rows.extend(
                (row["npulses"], *frequency, *(times[0] if times else [math.nan] * 2))
            )

    def conclude(self) -> list[tuple[float, float]]:
        if self._left_out:
            logger.info(
                "The table leaves out %d rows that score under %g", self._left_out, LOWEST_SCORE
            )
        if len(self.listings) < 2:
            return []
        rows = np.frombuffer(self._rows, ROW_DTYPE)
        lines = {
            key: list(find_lines(np.frombuffer(sightings, SIGHTING_DTYPE), self._pointings))
            for key, sightings in self._sightings.items()
        }
        for key, found in lines.items():
            rows = self._demote(rows, key, found)
        for members in link_rows(rows, self._pointings):
            lead, count = rows[members[0]], len(np.unique(rows["beam"][members]))
            source_id = f"{self.listings[int(lead['beam'])].name}#{int(lead['number']) + 1}"
            for member in rows[members]:
                self._set(member, source_id=source_id, nbeams=count)
        edges_hz = [(math.exp(line.low), math.exp(line.high)) for line in lines["frequency"]]
        return [((low + high) / 2, high - low) for low, high in edges_hz]

    def _demote(self, rows: np.ndarray, key: str, lines: list[Line]) -> np.ndarray:
        """Demote the rows that lie on a line, and return the others."""
        places = np.searchsorted([line.low for line in lines], rows[key], "right") - 1
        spared = np.ones(len(rows), bool)
        highs = np.array([*(line.high for line in lines), -np.inf])
        for index in np.flatnonzero(rows[key] <= highs[places]):
            row, line = rows[index], lines[places[index]]
            on_line = line.dm_low - row["dm_slack"] <= row["dm"] <= line.dm_high + row["dm_slack"]
            if on_line and not (old := self._get(row))["known_source"]:
                reason = f"interference: at the same {key} in {line.beams} beams across the sky"
                notes = "; ".join(filter(None, (old["notes"], reason)))
                score = float(f"{old['score'] * _DEMOTION:.2g}")
                self._set(row, score=score, notes=notes, nbeams=line.beams)
                spared[index] = False
        return rows[spared]

    def _get(self, row: np.void) -> dict[str, Any]:
        scalars = self.listings[int(row["beam"])].rows[int(row["number"])]
        return dict(zip(SCALARS, scalars, strict=True))

    def _set(self, row: np.void, **changes: Any) -> None:
        scalars = tuple((self._get(row) | changes).values())
        self.listings[int(row["beam"])].rows[int(row["number"])] = scalars


def _frequency(beam: Digest, period_s: float) -> tuple[float, float]:
    """The log frequency, and its slack."""
    turns = (beam.duration_s or USUAL_DURATION_S) / period_s
    return -math.log(period_s), max(_FOURIER_BINS / max(turns, 10), _LEAST_DRIFT)


def _moment(beam: Digest, time_s: float, row: dict[str, Any]) -> tuple[float, float]:
    """When a pulse crossed the middle of its sweep, which an error in DM does not move."""
    sweep_s = row["dm"] * beam.sweep_s_per_dm
    slack_s = 2 * (row["width_s"] or USUAL_WIDTH_S) + _CLOCK_SLACK_S
    return beam.start_mjd * 86400 + time_s + sweep_s / 2, slack_s
