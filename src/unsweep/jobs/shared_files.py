"""The files that settings name, which all the beams of a run share."""

from dataclasses import fields, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from unsweep import sky
from unsweep.settings import RESOURCES, Settings


def _paths(settings: Settings) -> dict[str, str]:
    names = (item.name for item in fields(settings) if item.metadata["kind"] is Path)
    return {name: path for name in names if (path := getattr(settings, name))}


def anchored(settings: Settings) -> Settings:
    """The same settings wherever a worker, or a later command, starts."""
    absolute: dict[str, Any] = {n: str(Path(p).resolve()) for n, p in _paths(settings).items()}
    return replace(settings, **absolute)


def files_of(settings: Settings) -> list[str]:
    return [path for name, path in _paths(settings).items() if name not in RESOURCES]


def read_sky_settings(settings: Settings) -> sky.Catalogue | None:
    """Check the site and read the catalogue, so that a mistake shows before the long work."""
    if settings.site:
        sky.check_site(settings.site)
    if not settings.catalogue:
        return None
    path = Path(settings.catalogue).absolute()
    return _catalogue(path, path.stat().st_mtime_ns)


@lru_cache(1)
def _catalogue(path: Path, _changed_ns: int) -> sky.Catalogue:
    return sky.read_catalogue(path)
