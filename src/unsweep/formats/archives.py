"""The bytes of small files, plain or gzipped, loose or in tar bundles."""

import gzip
import io
import lzma
import os
import tarfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from unsweep.errors import InputError

BUNDLE_SUFFIXES = (".tgz", ".tar", ".tar.gz", ".tar.bz2", ".tar.xz")
MAX_BYTES = 1 << 30  # twenty million events, or a hundred times the largest usual fold

_CHUNK = 1 << 16
_MOST_PADDING = 1 << 24  # A longer run of zeros is an unfinished download.
_DAMAGE = (tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, gzip.BadGzipFile)
_TOO_LARGE = f"holds more than the limit of {MAX_BYTES >> 30} GiB"


def plain_name(name: str) -> str:
    """A file's name in lower case, without `.gz`, for telling its kind."""
    return name.lower().removesuffix(".gz")


def is_gzip(content: bytes) -> bool:
    return content.startswith(b"\x1f\x8b")


def is_bundle(name: str) -> bool:
    return name.lower().endswith(BUNDLE_SUFFIXES)


def read_bytes(path: str | Path) -> bytes:
    """A file's content, unzipped."""
    with Path(path).open("rb") as file:
        if os.fstat(file.fileno()).st_size > MAX_BYTES:
            raise InputError(_TOO_LARGE, path)
        return _unzipped(file.read(), path)


def read_many(paths: Iterable[str], name: str) -> tuple[dict[str, bytes], list[str]]:
    """The unzipped content of each file, and an error for each that cannot be read.

    For thousands of tiny files, file objects and path look-ups would cost more than the reading.
    """
    contents, unreadable, size = {}, [], 0
    folder, within = "", None
    try:
        for path in paths:
            head, slash, tail = path.rpartition("/")
            try:
                if head + slash != folder:
                    within, previous = os.open(head + slash or ".", os.O_RDONLY), within
                    folder = head + slash
                    if previous is not None:
                        os.close(previous)
                descriptor = os.open(path if within is None else tail, os.O_RDONLY, dir_fd=within)
                try:
                    content = os.read(descriptor, _CHUNK)
                finally:
                    os.close(descriptor)
                if len(content) == _CHUNK or is_gzip(content):
                    content = read_bytes(path)
            except OSError as error:
                unreadable.append(f"{path}: {error.strerror}")
            except InputError as error:
                unreadable.append(str(error))
            else:
                contents[path] = content
                if (size := size + len(content)) > MAX_BYTES:
                    raise InputError(_TOO_LARGE, name)
    finally:
        if within is not None:
            os.close(within)
    return contents, unreadable


def _unzipped(content: bytes, path: str | Path) -> bytes:
    if not is_gzip(content):
        return content
    unzipped = io.BytesIO()
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(content)) as file:
            while unzipped.write(file.read(_CHUNK)):
                if unzipped.tell() > MAX_BYTES:
                    raise InputError(_TOO_LARGE, path)
    except _DAMAGE as error:
        raise InputError(f"damaged gzip file ({error})", path) from None
    return unzipped.getvalue()


@contextmanager
def _opened(bundle: Path) -> Iterator[tarfile.TarFile]:
    with bundle.open("rb") as file:
        try:
            with tarfile.open(fileobj=file) as archive:
                yield archive
                _check_end(archive)
        except (*_DAMAGE, OSError, MemoryError) as error:  # tarfile believes any name's length
            cause = str(error).partition(":")[0] or "a member is too large"
            raise InputError(f"damaged tar bundle ({cause})", bundle) from None


def _check_end(archive: tarfile.TarFile) -> None:
    """tarfile takes a damaged header for the end, and stops short of gzip's checksum."""
    assert archive.fileobj is not None
    rest = archive.fileobj.read(_MOST_PADDING)
    if rest.strip(b"\0") or len(rest) == _MOST_PADDING:
        raise tarfile.ReadError("a member's header is unreadable")
    if archive.fileobj.tell() < archive.offset + tarfile.BLOCKSIZE:
        raise tarfile.ReadError("it is cut short")


def member_names(bundle: Path) -> list[str]:
    with _opened(bundle) as archive:
        return archive.getnames()


def members(bundle: Path, wanted: Callable[[str], bool]) -> Iterator[tuple[str, bytes]]:
    """The name and unzipped content of each file whose bare name is `wanted`. None is extracted."""
    with _opened(bundle) as archive:
        for member in archive:
            name = member.name.rpartition("/")[2]
            if member.isfile() and not name.startswith(".") and wanted(name):
                if member.size > MAX_BYTES:
                    raise InputError(_TOO_LARGE, f"{bundle}:{member.name}")
                file = archive.extractfile(member)
                assert file is not None
                yield member.name, _unzipped(file.read(), f"{bundle}:{member.name}")
