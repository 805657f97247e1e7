"""What a run folder remembers of each task. Any number of processes may write to it at once."""

import json
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any

from unsweep import sky
from unsweep.candidates import BeamResult
from unsweep.errors import InputError
from unsweep.files import atomic_path
from unsweep.formats.runs import beam_folder, layout, read_digest, write_beam
from unsweep.survey.tasks import Failure, Task, file_states, short_hash

# Turns a task's source into its beams, and a Failure for each part that cannot be read.
Work = Callable[[Task], Iterable[BeamResult | Failure]]


@dataclass(frozen=True, kw_only=True, slots=True)
class Receipt:
    """Written once a task's beams are in place: work without one is done again."""

    key: str
    name: str
    settings: str  # their hash
    inputs: str  # the hash of the state of its files
    beams: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Ledger:
    """A run folder, as one command with its settings sees it."""

    folder: Path
    settings: str = ""
    context: Any = None  # what else makes earlier work stale

    def path_of(self, key: str) -> Path:
        return self.folder / layout.TASKS / f"{key}.json"

    def read(self, key: str) -> Receipt | None:
        try:
            return Receipt(**layout.read_versioned_json(self.path_of(key))["task"])
        except InputError:
            raise
        except (FileNotFoundError, ValueError, LookupError, TypeError):
            return None  # as a power cut may leave it

    def keys(self) -> list[str]:
        return sorted(path.stem for path in (self.folder / layout.TASKS).glob("[!.]*.json"))

    def receipts(self) -> Iterator[Receipt]:
        return filter(None, map(self.read, self.keys()))

    def blank(self, task: Task) -> Receipt:
        inputs = short_hash([self.context, file_states(task.paths)])
        return Receipt(key=task.key, name=task.name, settings=self.settings, inputs=inputs)

    def is_current(self, task: Task, receipt: Receipt | None) -> bool:
        """Whether the receipt stands for all of this task. Results outlive an archived input."""
        return (
            receipt is not None
            and bool(task.paths)
            and receipt.settings == self.settings
            and all(beam_folder(self.folder, name).is_dir() for name in receipt.beams)
            and (task.is_absent or receipt.inputs == self.blank(task).inputs)
        )

    def perform(self, work: Work, task: Task) -> Receipt:
        """Do a task, keeping each beam as it comes, and then its receipt."""
        receipt = self.blank(task)  # first, so that a file that changes meanwhile is noticed
        for item in work(task):
            if isinstance(item, Failure):
                receipt.failed[item.name] = item.cause
            else:
                receipt.beams.append(self._keep(item, task, receipt.beams))
        self.write(receipt)
        return receipt

    def write(self, receipt: Receipt) -> None:
        earlier = self.read(receipt.key)
        layout.mark_unfinished(self.folder)
        with atomic_path(self.path_of(receipt.key)) as path:
            path.write_text(layout.versioned_json({"task": asdict(receipt)}))
        for name in set(earlier.beams if earlier else ()) - set(receipt.beams):
            shutil.rmtree(beam_folder(self.folder, name), ignore_errors=True)

    def _keep(self, beam: BeamResult, task: Task, taken: list[str]) -> str:
        """Write a beam, with a par file for each period, under a name that no other input has."""
        ephemerides = {
            f"{number}.par": sky.par_file(candidate, beam.header)
            for number, candidate in enumerate(beam.candidates, 1)
            if beam.header and candidate.period_s
        }
        names = _longer_names(beam.name, task)
        while True:
            if (name := next(names)) not in taken:
                with suppress(FileExistsError):
                    folder = beam_folder(self.folder, name)
                    write_beam(folder, replace(beam, name=name), ephemerides, owner=task.key)
                    return name

    def owner_of(self, folder: Path) -> str:
        with suppress(InputError):
            return read_digest(folder).owner
        return ""

    def announce(self, tasks: Iterable[Task]) -> Path:
        """Note the tasks that are to come, for `status`."""
        names = {task.key: task.name for task in tasks}
        target = self.folder / layout.TASKS / f"{short_hash(sorted(names))}.plan"
        with atomic_path(target) as path:
            path.write_text(json.dumps(names))
        return target

    def announced(self) -> dict[str, str]:
        names: dict[str, str] = {}
        for path in (self.folder / layout.TASKS).glob("[!.]*.plan"):
            with suppress(FileNotFoundError, ValueError):
                names |= json.loads(path.read_text())
        return names


def _longer_names(name: str, task: Task) -> Iterator[str]:
    yield name
    folders = Path(*task.paths[:1]).parent.parts[1:]
    shown = sum(
        name.startswith("/".join(folders[-n:]) + "/") * n for n in range(1, len(folders) + 1)
    )
    longer = name
    for folder in reversed(folders[: max(len(folders) - shown, 0)]):
        yield (longer := f"{folder}/{longer}")
    yield from (f"{name} ({number})" for number in count(2))
