"""Everything that a user can choose about a search. The command line's options are made from it."""

import math
import tomllib
from dataclasses import asdict, dataclass, field, fields
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from unsweep.errors import InputError
from unsweep.files import read_text

SEARCHES = ("fft", "ffa", "pulse", "net")
# These change how a search runs, not what it finds.
RESOURCES = ("threads", "memory", "scratch")
PLANNING = ("dm_min", "dm_max", "max_loss")
READING = ("bit_order", "signed", "polarisations")
CLEANING = ("clean", "zap_mhz", "zap_channels", "zap_list", "mask", *READING)
SKY = ("catalogue", "site")
RANKING = ("model", *SKY)


def _setting(default: Any, kind: type, text: str, needs: tuple[str, ...] = SEARCHES) -> Any:
    """`kind` is how the value is typed; `needs` lists the searches on which it has an effect."""
    return field(default=default, metadata={"kind": kind, "help": text, "needs": needs})


_PERIODIC = ("fft", "ffa")
_FOLDING = (*_PERIODIC, "net")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The options of `unsweep search`, with underscores for hyphens."""

    dm_min: float = _setting(0.0, float, "Lowest DM, in pc/cm³.")
    dm_max: float = _setting(1000.0, float, "Highest DM, in pc/cm³.")
    accel_max: float = _setting(0.0, float, "Largest acceleration, in m/s².", ("fft",))
    searches: tuple[str, ...] = _setting(SEARCHES[:3], str, "Some of fft,ffa,pulse,net.")
    period_min: float = _setting(0.0008, float, "Shortest period, in s.", _PERIODIC)
    period_max: float = _setting(30.0, float, "Longest period, in s.", _PERIODIC)
    width_max: float = _setting(0.1, float, "Widest single pulse, in s.", ("pulse",))
    max_loss: float = _setting(0.18, float, "S/N that the DM plan may cost the narrowest pulse.")
    folds: int = _setting(100, int, "How many periodic candidates to fold.", _FOLDING)
    net_model: str | None = _setting(None, Path, "A network made by `net train`.", ("net",))

    clean: bool = _setting(True, bool, "Find and remove interference.")
    zap_mhz: tuple[tuple[float, float], ...] = _setting((), str, "Bands to mask: LOW:HIGH,...")
    zap_channels: tuple[tuple[float, float], ...] = _setting(
        (), str, "Channels to mask, from 0 at the lowest frequency: FIRST:LAST,N,..."
    )
    zap_list: str | None = _setting(None, Path, "A PRESTO .zaplist or .birds file.", _FOLDING)
    mask: str | None = _setting(None, Path, "An rfifind mask to apply as well.")

    catalogue: str | None = _setting(None, Path, "psrcat.db or a CSV of known sources.")
    model: str | None = _setting(None, Path, "A ranker made by `calibrate` or `review`.")
    site: str | None = _setting(None, str, "The telescope's name, or its ITRF X,Y,Z in m.")

    bit_order: str | None = _setting(None, str, "Overrule where bytes start: 'low' or 'high'.")
    signed: bool | None = _setting(None, bool, "Overrule whether samples are signed.")
    polarisations: str | None = _setting(None, str, "Overrule: 'sum' two or take the 'first'.")

    device: str = _setting("cpu", str, "Where to search: 'cpu' or 'cuda'.")
    threads: int | None = _setting(None, int, "Threads to use.  [default: all cores allowed]")
    memory: float = _setting(2.0, float, "Most memory to use, in GiB.")
    scratch: str | None = _setting(None, Path, "Folder for data that do not fit in memory.")

    def __post_init__(self) -> None:
        for item in fields(self):
            value = _parsed(
                item.name, item.metadata["kind"], getattr(self, item.name), item.default
            )
            object.__setattr__(self, item.name, value)
        for item in fields(self):
            needs = item.metadata["needs"]
            if self.changed(item.name) and not set(needs) & set(self.searches):
                raise InputError(f"{option(item.name)} needs the {' or '.join(needs)} search")
        rules = {
            "--dm-min must lie between 0 and --dm-max": 0 <= self.dm_min <= self.dm_max,
            "--dm-max must be at most 1000000": self.dm_max <= 1e6,
            "--accel-max must lie between 0 and 100000": 0 <= self.accel_max <= 1e5,
            "--period-min must lie between 1e-6 and --period-max": (
                1e-6 <= self.period_min < self.period_max
            ),
            "--period-max must be at most 1000000 (s)": self.period_max <= 1e6,
            "--width-max must lie between 1e-6 and 1000 (s)": 1e-6 <= self.width_max <= 1e3,
            "--max-loss must lie between 0.01 and 0.6": 0.01 <= self.max_loss <= 0.6,
            "--folds must lie between 1 and 10000": 1 <= self.folds <= 10_000,
            "--device must be 'cpu' or 'cuda'": self.device in ("cpu", "cuda"),
            "--threads must be at least 1": self.threads is None or self.threads >= 1,
            "--memory must lie between 0.6 and 100000 (GiB)": 0.6 <= self.memory <= 1e5,
        }
        for rule, kept in rules.items():
            if not kept:
                raise InputError(rule)

    def changed(self, name: str) -> bool:
        """Whether a setting differs from its default."""
        return bool(getattr(self, name) != self.__dataclass_fields__[name].default)

    def record(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def load(
        cls,
        config: str | PathLike[str] | None = None,
        *,
        only: tuple[str, ...] | None = None,
        **options: Any,
    ) -> "Settings":
        """Settings from a TOML file, if given, and from `options`, which overrule it.

        A job that uses `only` some settings refuses the others.
        """
        stored = _read_config(Path(config)) if config else {}
        for names, source in ((stored, config), (options, None)):
            if unknown := names.keys() - cls.__dataclass_fields__.keys():
                raise InputError(f"there is no setting called {min(unknown)!r}", source)
        if only is not None and (idle := options.keys() - set(only)):
            raise InputError(f"{option(min(idle))} has no effect here")
        try:
            return cls(**(stored | options))
        except InputError as error:
            if any(option(name) in str(error) for name in stored.keys() - options.keys()):
                raise InputError(str(error), config) from None
            raise


def option(name: str) -> str:
    """A setting's name on the command line."""
    return "--" + name.replace("_", "-")


def _read_config(path: Path) -> dict[str, Any]:
    text = read_text(path, "a file of settings")
    try:
        table = tomllib.loads(text)
    except ValueError as error:
        raise InputError(f"is not TOML: {error}", path) from None
    stored = {key.lower().replace("-", "_"): value for key, value in table.items()}
    for item in fields(Settings):
        if item.metadata["kind"] is Path and isinstance(stored.get(item.name), str):
            stored[item.name] = path.parent / Path(stored[item.name]).expanduser()
    return stored


def _parsed(name: str, kind: type, value: Any, default: Any) -> Any:
    if value is None and default is None:
        return None
    try:
        if name == "searches":
            return _searches(value)
        if name in ("zap_mhz", "zap_channels"):
            return _ranges(value)
        if kind is Path:
            return fspath(value)
        parsed = kind(value)
        if kind is float and not math.isfinite(parsed):
            raise ValueError
        if parsed != value or isinstance(value, bool) != (kind is bool):
            raise ValueError
    except InputError:
        raise
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{option(name)} cannot be {value!r}") from None
    return parsed


def _searches(value: Any) -> tuple[str, ...]:
    words = value.split(",") if isinstance(value, str) else value
    wanted = {str(word).strip().lower() for word in words} - {""}
    if not wanted or wanted - set(SEARCHES):
        raise InputError(f"--searches takes some of {','.join(SEARCHES)}, not {value!r}")
    return tuple(search for search in SEARCHES if search in wanted)


def _ranges(value: Any) -> tuple[tuple[float, float], ...]:
    ranges = []
    for item in value.split(",") if isinstance(value, str) else value:
        given: Any = item.split(":") if isinstance(item, str) else item
        ends = sorted(map(float, given if hasattr(given, "__len__") else [given]))
        if len(ends) not in (1, 2) or not math.isfinite(sum(ends)):
            raise ValueError
        ranges.append((ends[0], ends[-1]))
    return tuple(ranges)
