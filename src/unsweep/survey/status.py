"""How far a run has got."""

from contextlib import suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Literal

from unsweep.formats.runs import beam_folder, layout, read_digest
from unsweep.survey.receipts import Ledger


@dataclass(frozen=True, slots=True)
class BeamStatus:
    beam: str
    state: Literal["done", "failed", "waiting"]  # waiting includes being worked on
    masked_share: float | None = None  # of the data; None for other tools' results
    candidates: int | None = None
    cause: str = ""


def status(folder: str | PathLike[str]) -> list[BeamStatus]:
    """The state of each beam of an output folder, by name. The run may be under way."""
    ledger = Ledger(Path(folder))
    layout.require_run_folder(ledger.folder)
    waiting, found = ledger.announced(), []
    failed: dict[str, str] = {}
    with suppress(FileNotFoundError, ValueError, LookupError):
        failed = layout.read_versioned_json(ledger.folder / layout.INDEX)["failed"]
    for receipt in ledger.receipts():
        waiting.pop(receipt.key, None)
        failed |= receipt.failed
        for name in receipt.beams:
            try:
                digest = read_digest(beam_folder(ledger.folder, name))
                found.append(BeamStatus(name, "done", digest.masked_share, len(digest.rows)))
            except ValueError as error:
                failed[name] = str(error)
    found += [BeamStatus(name, "failed", cause=cause) for name, cause in failed.items()]
    found += [BeamStatus(name, "waiting") for name in waiting.values() if name not in failed]
    return sorted(found, key=lambda entry: entry.beam)
