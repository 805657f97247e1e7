"""An output folder, guarded so that two kinds of run are never mixed and none is lost unasked."""

import json
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from unsweep.errors import InputError
from unsweep.formats.runs import beam_folder, layout, read_beam
from unsweep.settings import RESOURCES, option
from unsweep.survey.receipts import Ledger, Receipt

_SET_ASIDE = ".replaced"
_ABANDONED_S = 3600


def deciding(settings: dict[str, Any]) -> dict[str, Any]:
    """The settings that decide what is found, as they read back from a file."""
    kept = sorted(settings.keys() - {*RESOURCES, "device"})
    return json.loads(json.dumps({n: settings[n] for n in kept if settings[n] is not None}))


def refuse_another_run(ledger: Ledger, receipts: list[Receipt], settings: dict[str, Any]) -> None:
    """Raise if the folder holds results that these settings would not give."""
    folder, cause = ledger.folder, ""
    if other := next((r for r in receipts if r.beams and r.settings != ledger.settings), None):
        cause = "holds a run with other settings"
        with suppress(InputError):
            ours, theirs = deciding(settings), read_beam(beam_folder(folder, other.beams[0]))
            stored = deciding(theirs.settings)
            changed = [name for name in ours | stored if ours.get(name) != stored.get(name)]
            if changed:
                cause = f"holds a run with another {option(changed[0])}"
    elif any(not ledger.owner_of(path) for path in _unclaimed(folder, receipts)):
        cause = f"holds other results in {layout.BEAMS}/"
    elif not (folder / layout.TASKS).is_dir():
        found = [name for name in layout.SUMMARIES if (folder / name).exists()]
        cause = f"holds a {found[0]} already" if found else ""
    if cause:
        raise InputError(f"{cause}; choose another folder, or give --overwrite", folder)


def _unclaimed(folder: Path, receipts: list[Receipt]) -> list[Path]:
    claimed = {beam_folder(folder, name).name for receipt in receipts for name in receipt.beams}
    results = (folder / layout.BEAMS).glob("[!.]*/")
    return [p for p in results if p.name not in claimed and (p / layout.RECORD).exists()]


@contextmanager
def replacing(ledger: Ledger, kept: list[Receipt]) -> Iterator[None]:
    """Set all other results aside. They go only once there is something to put in their place."""
    folder, aside = ledger.folder, ledger.folder / _SET_ASIDE
    shutil.rmtree(aside, ignore_errors=True)
    stale = [
        *(folder / name for name in layout.SUMMARIES if (folder / name).exists()),
        *map(ledger.path_of, set(ledger.keys()) - {receipt.key for receipt in kept}),
        *(folder / layout.TASKS).glob("*.plan"),
        *_unclaimed(folder, kept),
    ]
    aside.mkdir(parents=True)
    for number, path in enumerate(stale):
        path.rename(aside / str(number))
    try:
        yield
    finally:
        if not any(receipt.beams for receipt in ledger.receipts()):
            for number, path in enumerate(stale):
                with suppress(OSError):
                    (aside / str(number)).replace(path)
        shutil.rmtree(aside)


def tidy(folder: Path) -> None:
    """Remove the drafts of processes that were killed long ago."""
    patterns = [
        f"{part}/.*.{end}"
        for part in (layout.BEAMS, layout.TASKS)
        for end in ("partial", "replaced")
    ]
    for pattern in (*patterns, *(f".{name}.*.partial" for name in layout.SUMMARIES)):
        for path in folder.glob(pattern):
            with suppress(OSError):
                if time.time() - path.stat().st_mtime > _ABANDONED_S:
                    shutil.rmtree(path) if path.is_dir() else path.unlink()
