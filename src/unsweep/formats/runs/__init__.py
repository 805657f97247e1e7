"""Run folders: what `search` and `rank` keep of each beam, and the ranking across beams."""

from unsweep.formats.runs.beams import read_beam, write_beam
from unsweep.formats.runs.digest import Digest, digest_of, read_digest
from unsweep.formats.runs.layout import REPORT, TABLE, beam_folder, mark_unfinished
from unsweep.formats.runs.run import (
    ListedBeams,
    Listing,
    Run,
    finish_run,
    open_run,
    read_listings,
)
from unsweep.formats.runs.table import COLUMNS

__all__ = [
    "COLUMNS",
    "REPORT",
    "TABLE",
    "Digest",
    "ListedBeams",
    "Listing",
    "Run",
    "beam_folder",
    "digest_of",
    "finish_run",
    "mark_unfinished",
    "open_run",
    "read_beam",
    "read_digest",
    "read_listings",
    "write_beam",
]
