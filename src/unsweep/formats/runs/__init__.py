"""Run folders: what `search` and `rank` keep of each beam, and the ranking across beams."""

from unsweep.formats.runs.beams import read_beam, write_beam
from unsweep.formats.runs.layout import REPORT, TABLE, beam_folder, mark_unfinished
from unsweep.formats.runs.run import Run, candidate_table, finish_run, open_run, stored_beams
from unsweep.formats.runs.table import COLUMNS

__all__ = [
    "COLUMNS",
    "REPORT",
    "TABLE",
    "Run",
    "beam_folder",
    "candidate_table",
    "finish_run",
    "mark_unfinished",
    "open_run",
    "read_beam",
    "stored_beams",
    "write_beam",
]
