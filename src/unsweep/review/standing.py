"""Which label each row of a run has now."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from unsweep.review.index import Index
from unsweep.review.labels import LABELS, SOURCE, LabelFile, storable
from unsweep.review.matching import MATCHED, find_rows

NAMES = (None, *LABELS)  # by code
EXPORTED = ("label", "who", "labelled_at", *SOURCE)
_ENTRY = np.dtype([(name, np.int64) for name in ("entry", "action", "code", "row")])
_ROWS_AT_ONCE = 50_000


class Standing:
    """The newest label of a source stands, whoever gave it. `codes` has one for each row."""

    def __init__(self, file: LabelFile, index: Index) -> None:
        self._file, self._index = file, index
        self._entries = np.empty(0, _ENTRY)
        self._last_entry = self._undone_count = 0
        self.codes = np.zeros(len(index), np.int8)
        self.catch_up()

    def catch_up(self) -> None:
        """Take in what this process, or another person's, has written since."""
        if added := self._file.history(("entry", "action", "label", *MATCHED), self._last_entry):
            rows = find_rows(self._index, [item[3:] for item in added]).tolist()
            entries = [(a[0], a[1], NAMES.index(a[2]), r) for a, r in zip(added, rows, strict=True)]
            self._entries = np.append(self._entries, np.array(entries, _ENTRY))
            self._last_entry = added[-1][0]
            self._apply(self._entries[-len(added) :])
        if len(undone := self._file.undone()) != self._undone_count:
            self._undone_count = len(undone)
            gone = np.isin(self._entries["action"], undone)
            rows = self._entries["row"][gone]
            self._entries = self._entries[~gone]
            self.codes[rows[rows >= 0]] = 0
            self._apply(self._entries[np.isin(self._entries["row"], rows)])

    def _apply(self, entries: np.ndarray) -> None:
        newest = _newest(entries)
        self.codes[newest["row"]] = newest["code"]

    def add(self, rows: np.ndarray, label: str | None, who: str) -> None:
        self._file.add(label, who, self._index.edition, self._sources(rows))
        self.catch_up()

    def undo(self, who: str) -> np.ndarray | None:
        """Undo a person's last action and return its rows; None if there is none to undo."""
        self.catch_up()
        action = self._file.undo(who)
        rows = self._entries["row"][self._entries["action"] == action]
        self.catch_up()
        return None if action is None else rows[rows >= 0]

    def author(self, row: int) -> tuple[str, str] | None:
        """Who gave a row its label, and when."""
        if not self.codes[row]:
            return None
        return self._file.author(int(self._entries["action"][self._entries["row"] == row][-1]))

    def exported(self) -> Iterator[dict[str, Any]]:
        """Labelled rows as they are now, then the sources that this run lacks, as they were."""
        self.catch_up()
        history = {item[0]: item[1:] for item in self._file.history(("entry", *EXPORTED))}
        newest = _newest(self._entries)
        newest = newest[newest["code"] > 0]
        for entry, source in zip(newest["entry"], self._sources(newest["row"]), strict=True):
            yield dict(zip(EXPORTED, (*history[entry][:3], *source), strict=True))
        absent = {}
        for entry in self._entries["entry"][self._entries["row"] < 0].tolist():
            item = dict(zip(EXPORTED, history[entry], strict=True)) | {"rank": None}
            absent[tuple(item[name] for name in SOURCE if name != "score")] = item
        yield from (item for item in absent.values() if item["label"])

    def _sources(self, rows: np.ndarray) -> Iterator[tuple]:
        index = self._index
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            part = rows[start : start + _ROWS_AT_ONCE]
            beams = [index.beams[code] for code in index.columns["beam"][part].tolist()]
            made = {
                "rank": (part + 1).tolist(),
                "beam": [storable(beam.name) for beam in beams],
                "observation": [beam.observation for beam in beams],
                "known_source": [*map(storable, index.values("known_source", part))],
                "npulses": np.nan_to_num(index.columns["npulses"][part]).astype(int).tolist(),
            }
            yield from zip(*(made.get(n) or index.values(n, part) for n in SOURCE), strict=True)


def _newest(entries: np.ndarray) -> np.ndarray:
    """The last entry of each row that has one, in order of rank."""
    present = entries[entries["row"] >= 0][::-1]
    return present[np.unique(present["row"], return_index=True)[1]]
