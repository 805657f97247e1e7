"""Results as JSON and a few flat arrays, and back, whatever fields their classes have.

Arrays of one field and type are joined end to end, as a zip entry for each of a beam's
thousand small arrays would take longer than searching a small file.
"""

import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from os import PathLike, fspath
from typing import Any

import numpy as np

from unsweep import candidates

# The only classes that a file can ask for.
_CLASSES = {
    name: kind
    for name, kind in vars(candidates).items()
    if isinstance(kind, type) and is_dataclass(kind)
}


class Encoder:
    """Turns results into plain values, setting their arrays aside."""

    def __init__(self) -> None:
        self._names: dict[tuple[str, np.dtype], str] = {}
        self._parts: dict[str, list[np.ndarray]] = {}
        self._sizes: dict[str, int] = {}

    def encode(self, value: Any, label: str = "") -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float):
            return value if math.isfinite(value) else {"$float": str(value)}
        if value is None or isinstance(value, str | int):
            return value
        if isinstance(value, np.ndarray):
            if not value.dtype.hasobject:  # which NumPy would pickle
                return self._set_aside(value, label)
            value = value.tolist()
        if is_dataclass(value):
            kind = type(value).__name__
            content = {
                f.name: self.encode(getattr(value, f.name), f"{kind}.{f.name}")
                for f in fields(value)
                if not (f.default is None and getattr(value, f.name) is None)
            }
            return {"$type": kind} | content if kind in _CLASSES else content
        if isinstance(value, Mapping):
            return {str(key): self.encode(item, label) for key, item in value.items()}
        if isinstance(value, set | frozenset):
            value = sorted(value)
        if isinstance(value, list | tuple):
            return [self.encode(item, label) for item in value]
        return fspath(value) if isinstance(value, PathLike) else str(value)

    def arrays(self) -> dict[str, Any]:
        return {name: np.concatenate(parts) for name, parts in self._parts.items()}

    def _set_aside(self, array: np.ndarray, label: str) -> dict[str, Any]:
        unused = f"{label}.{len(self._names)}" if label in self._parts else label
        name = self._names.setdefault((label, array.dtype), unused)
        start = self._sizes.get(name, 0)
        self._parts.setdefault(name, []).append(array.ravel())
        self._sizes[name] = start + array.size
        return {"$array": name, "start": start, "shape": array.shape}


def decode(arrays: Mapping[str, np.ndarray] | None, item: dict[str, Any]) -> Any:
    """Undo `Encoder.encode` for one JSON object whose members are already decoded."""
    if "$array" in item:
        if arrays is None:
            return None
        start, shape = item["start"], item["shape"]
        return arrays[item["$array"]][start : start + math.prod(shape)].reshape(shape)
    if "$float" in item:
        return float(item["$float"])
    if "$type" in item:
        kind = item["$type"]
        is_tuple = _tuple_fields(kind)
        known = {k: _tuples(v) if is_tuple[k] else v for k, v in item.items() if k in is_tuple}
        return _CLASSES[kind](**known)
    return item


@cache
def _tuple_fields(kind: str) -> dict[str, bool]:
    return {f.name: str(f.type).startswith("tuple") for f in fields(_CLASSES[kind])}


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value
