"""Sorting files and folders of other tools' results into beams of events and files of folds."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from unsweep.errors import InputError
from unsweep.formats.archives import is_bundle, member_names, plain_name
from unsweep.formats.events import EventBeam, EventSource, read_source
from unsweep.formats.events.beam import source_of
from unsweep.formats.events.naming import heimdall_block, is_pulsarx, kind_of
from unsweep.formats.events.singlepulse import is_singlepulse, sort_into_beams
from unsweep.formats.folds import is_fold
from unsweep.formats.runs import layout

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

# These lie beside results, so a shell's `*` brings them along.
_COMPANIONS = (".inf", "inf.txt", "_inf.tgz", ".bestprof", "_bestprof.tgz", ".polycos")
_PICTURES = (".ps", ".png", ".jpg", ".pdf")
_KINDS = ".singlepulse, .cand, .cands, .spccl, .csv, .parquet, .pfd, .phcx or a tar bundle"


@dataclass(frozen=True, kw_only=True)
class Inputs:
    """What some files and folders hold. Each source and each fold file can be read on its own."""

    events: list[EventSource] = field(default_factory=list)  # for `events.read_source`
    folds: list[Path] = field(default_factory=list)  # for `folds.read_folds`
    runs: list[Path] = field(default_factory=list)  # our own output folders
    unreadable: list[str] = field(default_factory=list)  # an error for each path that is no use


def find_inputs(paths: Paths) -> Inputs:
    """Sort files, and all that lies under folders, into sources of events and files of folds.

    A beam's many files become one source, and no two sources have the same name. In a folder,
    files of other kinds are passed over; named outright, they are listed as `unreadable`.
    """
    found = Inputs()
    trials: list[str] = []
    blocks: dict[tuple[Path, str], list[str]] = defaultdict(list)
    for file, name, is_named in _files(paths, found):
        if name.endswith(".singlepulse") or is_singlepulse(name):
            trials.append(file)
            continue
        if name.endswith(_COMPANIONS) or plain_name(name).endswith((".inf", *_PICTURES)):
            continue
        path, kind = Path(file), kind_of(name)
        if is_fold(name):
            found.folds.append(path)
        elif is_bundle(name):
            _add_bundle(path, is_named, found)
        elif kind == "heimdall" and (block := heimdall_block(name)):
            blocks[path.parent, block[1]].append(file)
        elif kind and (is_named or _lists_events(path, kind)):
            found.events.append(source_of(path, kind))
        elif is_named:
            found.unreadable.append(f"{path}: not a file of events or folds ({_KINDS})")

    for name, files in sort_into_beams(trials):
        order = sorted(files, key=files.__getitem__)  # type: ignore[arg-type]  # None stands alone
        dms = tuple(map(files.get, order))
        name = name if len(order) > 1 else Path(order[0]).name
        found.events.append(
            EventSource(name=name, kind="singlepulse", paths=tuple(order), trial_dms=dms)
        )
    for order in map(sorted, blocks.values()):
        name = Path(order[0]).name
        found.events.append(EventSource(name=name, kind="heimdall", paths=tuple(order)))
    found.folds.sort()
    found.runs.sort()
    names = named_apart([s.name for s in found.events], [s.paths[0] for s in found.events])
    events = [replace(s, name=name) for s, name in zip(found.events, names, strict=True)]
    return replace(found, events=sorted(events, key=lambda source: source.name))


def read_events(paths: Paths) -> list[EventBeam]:
    """Every beam of events in these files and folders. The first unusable path is an InputError."""
    found = find_inputs(paths)
    if found.unreadable:
        raise InputError(found.unreadable[0])
    return [beam for source in found.events for beam in read_source(source)]


def _files(paths: Paths, found: Inputs) -> Iterator[tuple[str, str, bool]]:
    """Each file once: its path, its name, and whether it was named outright."""
    given = [paths] if isinstance(paths, str | os.PathLike) else paths
    seen: set[tuple[str, str]] = set()
    real_folders: dict[Path, str] = {}
    # Named files first, so that they count as named even if their folder is given too.
    for is_folder, path in sorted(((p.is_dir(), p) for p in map(Path, given)), key=lambda p: p[0]):
        if is_folder:
            yield from _walk(str(path), seen, found)
        elif not path.is_file():
            found.unreadable.append(f"{path}: no such file or folder")
        else:
            if path.parent not in real_folders:
                real_folders[path.parent] = os.path.realpath(path.parent)
            if (key := (real_folders[path.parent], path.name)) not in seen:
                seen.add(key)
                yield str(path), path.name, True


def _walk(
    folder: str, seen: set[tuple[str, str]], found: Inputs
) -> Iterator[tuple[str, str, bool]]:
    real = os.path.realpath(folder)
    if (real, "") in seen:
        return
    seen.add((real, ""))
    ours: tuple[str, ...] = ()
    if Path(folder, layout.BEAMS).is_dir() and any(
        Path(folder, name).exists() for name in (layout.INDEX, layout.TASKS)
    ):
        found.runs.append(Path(folder))
        ours = (layout.BEAMS, layout.TASKS, *layout.SUMMARIES)
    try:
        with os.scandir(folder) as listing:
            entries = list(listing)
    except OSError as error:
        found.unreadable.append(f"{folder}: {error.strerror}")
        return
    for entry in entries:
        if (name := entry.name)[0] == "." or name in ours:
            continue
        if entry.is_file():
            if (real, name) not in seen:
                yield entry.path, name, False
        elif entry.is_dir():
            yield from _walk(entry.path, seen, found)


def _lists_events(path: Path, kind: str) -> bool:
    if kind in ("table", "parquet"):
        from unsweep.formats.events.named import lists_events

        return lists_events(path)
    try:
        return not is_pulsarx(path)
    except OSError:
        return True  # so that the reader names it


def _add_bundle(path: Path, is_named: bool, found: Inputs) -> None:
    has_events, has_folds = "singlepulse" in path.name.lower(), "_pfd." in path.name.lower()
    if not (has_events or has_folds):
        try:
            names = member_names(path)
        except (InputError, OSError) as error:
            found.unreadable.append(str(error))
            return
        has_events, has_folds = any(map(is_singlepulse, names)), any(map(is_fold, names))
    if has_events:
        found.events.append(source_of(path, "bundle"))
    if has_folds:
        found.folds.append(path)
    if is_named and not (has_events or has_folds):
        found.unreadable.append(f"{path}: holds no .singlepulse, .pfd or .phcx files")


def named_apart(names: list[str], paths: Sequence[str | Path]) -> list[str]:
    """Names that are shared get as many of their files' folders before them as tell them apart."""
    names, depth = list(names), 0
    while True:
        counts, depth = Counter(names), depth + 1
        clashing = {
            i: folders[-depth]
            for i, name in enumerate(names)
            if counts[name] > 1 and len(folders := Path(paths[i]).absolute().parts[1:-1]) >= depth
        }
        if not clashing:
            return names
        for i, folder in clashing.items():
            names[i] = f"{folder}/{names[i]}"
