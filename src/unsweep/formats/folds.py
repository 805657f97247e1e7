"""Other tools' folded candidates: PRESTO's .pfd and PulsarHunter's .phcx."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from unsweep.errors import InputError
from unsweep.formats.archives import is_bundle, members, plain_name, read_bytes
from unsweep.formats.fold_file import FoldFile
from unsweep.formats.pfd import parse_pfd
from unsweep.formats.phcx import parse_phcx
from unsweep.observation import MAX_DM

__all__ = ["FoldFile", "is_fold", "read_fold", "read_folds"]


def is_fold(name: str) -> bool:
    return plain_name(name).endswith((".pfd", ".phcx"))


def read_fold(path: str | Path) -> FoldFile:
    """Read a .pfd or .phcx file, which may be gzipped, aligned at its best period and DM."""
    if not is_fold(str(path)):
        raise InputError("not a .pfd or .phcx file", path)
    return _parse(read_bytes(path), Path(path).name, str(path))


def read_folds(path: str | Path) -> Iterator[FoldFile | InputError]:
    """The fold in a file, or each of those in a tar bundle; an error stands for a damaged one."""
    try:
        if not is_bundle(str(path)):
            yield read_fold(path)
            return
        for name, content in members(Path(path), is_fold):
            try:
                yield _parse(content, Path(name).name, f"{path}:{name}")
            except InputError as error:
                yield error
    except InputError as error:
        yield error
    except OSError as error:
        yield InputError(error.strerror or str(error), path)


def _parse(content: bytes, name: str, path: str) -> FoldFile:
    file = (parse_pfd if plain_name(name).endswith(".pfd") else parse_phcx)(content, name, path)
    fold = file.fold
    if not (1e-6 <= fold.period_s <= 1e6 and abs(fold.dm) <= MAX_DM and fold.duration_s < 1e9):
        cause = f"a period of {fold.period_s:g} s at DM {fold.dm:g} over {fold.duration_s:g} s"
        raise InputError(f"damaged fold: it gives {cause}", path)
    return replace(file, header=file.header.checked(path))
