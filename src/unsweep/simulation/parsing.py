"""Sources and interference written as text, such as `0.714,26.8,25,0.01,nulling=0.3`."""

from dataclasses import MISSING, fields
from typing import Any

from unsweep.errors import InputError
from unsweep.simulation.interference import Interference, Periodic
from unsweep.simulation.sources import KINDS, Component, Source

# Settings that may be repeated: the field that collects them, and what each one is.
_REPEATED = {"component": ("components", Component), "periodic": ("periodic", Periodic)}
# The setting that turns on each kind of interference, by the first word of the kind's settings.
_SWITCHES = {
    "noisy": "noisy_fraction",
    "pulsed": "noisy_fraction",
    "spike": "spikes_per_s",
    "patch": "patches_per_s",
    "mains": "mains_snr",
    "red": "red_knee_hz",
}


def parse_source(kind: str, text: str) -> Source:
    """A source from its required fields in order, or by name, and then any `name=value`."""
    return KINDS[kind](**_settings(KINDS[kind], text.split(",")))


def parse_interference(text: str) -> Interference:
    """Interference from `name=value` settings, which start from the preset after `typical`."""
    first, *rest = text.split(",")
    typical = first.strip().lower() == "typical"
    settings = _settings(Interference, rest if typical else [first, *rest])
    interference = Interference.typical(**settings) if typical else Interference(**settings)
    for name in settings:
        switch = _SWITCHES.get(name.split("_")[0], name)
        if switch != name and not getattr(interference, switch):
            raise InputError(f"Interference {name} has no effect without {switch}")
    return interference


def _settings(record: type, words: list[str], unnamed: int = 0) -> dict[str, Any]:
    """The first words may go without names: the required fields, or else `unnamed` of them."""
    what = record.__name__
    types = {field.name: field.type for field in fields(record)}
    required = [field.name for field in fields(record) if field.default is MISSING]
    in_order = list(types)[:unnamed] or required
    settings: dict[str, Any] = {}
    for index, word in enumerate(words):
        name, named, value = (part.strip().lower() for part in word.rpartition("="))
        if not named:
            if index >= len(in_order):
                raise InputError(f"{what}: {word!r} is not of the form name=value")
            name = in_order[index]
        if name in _REPEATED and _REPEATED[name][0] in types:
            name, part = _REPEATED[name]
            item = part(**_settings(part, value.split(":", 3), unnamed=4))
            settings[name] = (*settings.get(name, ()), item)
        elif name not in types or name == "components":
            known = ", ".join(types).replace("components", "component")
            raise InputError(f"{what} has no setting {name!r}; it has {known}")
        elif name in settings:
            raise InputError(f"{what} {name} is given twice")
        else:
            settings[name] = _value(f"{what} {name}", value, types[name])
    if missing := [name for name in required if name not in settings]:
        raise InputError(f"{what} needs {', '.join(missing)}")
    return settings


def _value(name: str, text: str, kind: Any) -> Any:
    try:
        if kind in (int, float):
            return kind(text)
        low, high = text.split(":")
        return float(low), float(high)
    except ValueError:
        form = {int: "a whole number", float: "a number"}.get(kind, "a range, LOW:HIGH")
        raise InputError(f"{name} must be {form}, not {text!r}") from None
