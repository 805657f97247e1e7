"""A trained classifier, and its file: JSON and plain arrays in a zip, with no code in it."""

import json
import zipfile
import zlib
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np

from unsweep.errors import InputError
from unsweep.features import profile_shape
from unsweep.files import atomic_path
from unsweep.learn.reference import DAMAGE, check_summary, finite
from unsweep.learn.scorers import Chain, Rules, Stage
from unsweep.version import __version__

FORMAT, FORMAT_VERSION = "unsweep-model", 1
_HEADER = "model.json"
_LARGEST_BYTES = 4 << 30  # unpacked; a forest on a million rows comes to under 1 GiB
_BLOCK_ROWS = 4096  # scored at a time, to stay in cache


@dataclass(frozen=True, kw_only=True, eq=False)
class Model:
    """A trained classifier. Its methods take arrays of (rows, features); NaN is a blank."""

    scorer: Stage  # features to class probabilities
    features: tuple[str, ...]
    classes: tuple[str, ...]  # those that are not sources come first
    negatives: int = 1  # how many classes are not sources
    threshold: float | None = 0.5  # None: the likeliest class wins
    learner: str = ""
    imbalance: str = "none"
    validation: dict[str, float] = field(default_factory=dict)  # metrics on held-out folds
    training: dict[str, Any] = field(default_factory=dict)  # summary of the rows; JSON types only
    profile_version: int | None = None  # if set, rows are profiles, which it prepares itself

    def prepare(self, x: np.ndarray) -> np.ndarray:
        """Rows of `features`: from profiles of any length if it was trained on profiles."""
        return np.asarray(x) if self.profile_version is None else profile_shape.shape_features(x)

    def probabilities(self, x: np.ndarray) -> np.ndarray:
        """(rows, classes). Calibrated for the default learner; for others they only rank."""
        return self.from_features(self.prepare(x))

    def from_features(self, x: np.ndarray) -> np.ndarray:
        """`probabilities`, for rows that are already prepared."""
        x = np.asarray(x)
        if x.ndim != 2 or x.shape[1] != len(self.features):
            raise InputError(f"expected rows of {len(self.features)} features, not shape {x.shape}")
        result = np.empty((len(x), len(self.classes)))
        for start in range(0, len(x), _BLOCK_ROWS):
            rows = slice(start, start + _BLOCK_ROWS)
            result[rows] = self.scorer(finite(x[rows]))
        return result.clip(0, 1, out=result)

    def score(self, x: np.ndarray) -> np.ndarray:
        """The probability that each row is a source, of whichever class."""
        return self.decide(self.probabilities(x))[0]

    def predict(self, x: np.ndarray) -> np.ndarray:
        """Each row's class, as an index into `classes`."""
        return self.decide(self.probabilities(x))[1]

    def decide(self, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Scores and class indices. A score above the threshold makes a source; a tie does not."""
        others, sources = np.hsplit(probabilities, [self.negatives])
        scores = sources.sum(axis=1).clip(0, 1)
        if self.threshold is None:
            return scores, probabilities.argmax(axis=1)
        best_source = self.negatives + sources.argmax(axis=1)
        return scores, np.where(scores > self.threshold, best_source, others.argmax(axis=1))

    def rules(self) -> str | None:
        """What C4.5, PART or RIPPER learnt, one rule a line; None for other learners."""
        stages = self.scorer.stages if isinstance(self.scorer, Chain) else (self.scorer,)
        if not isinstance(stages[0], Rules):
            return None
        return stages[0].describe(list(self.features), list(self.classes))

    def save(self, path: str | Path) -> None:
        """Write the model. The same model always gives the same bytes."""
        arrays: list[np.ndarray] = []
        header = {"format": FORMAT, "version": FORMAT_VERSION, "unsweep": __version__}
        header |= vars(self) | {"scorer": _pack(self.scorer, arrays)}
        with atomic_path(path) as partial, zipfile.ZipFile(partial, "w") as archive:

            def member(name: str) -> zipfile.ZipInfo:
                info = zipfile.ZipInfo(name)
                info.compress_type = zipfile.ZIP_DEFLATED
                return info

            archive.writestr(member(_HEADER), json.dumps(header))
            for i, array in enumerate(arrays):
                with archive.open(member(f"{i}.npy"), "w", force_zip64=True) as file:
                    np.save(file, np.ascontiguousarray(array), allow_pickle=False)


def load_model(path: str | Path) -> Model:
    """Read a model that `Model.save` wrote. Nothing in the file is run."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(info.file_size for info in archive.infolist()) > _LARGEST_BYTES:
                raise ValueError("it unpacks to over 4 GiB")
            header = json.loads(archive.read(_HEADER))
            if header["format"] != FORMAT:
                raise ValueError(f"its format is {header['format']!r}")
            if header["version"] > FORMAT_VERSION:
                cause = f"this model has format {header['version']}, which needs a newer unsweep"
                raise InputError(cause, path)
            if header["profile_version"] not in (None, profile_shape.VERSION):
                cause = "this model prepares profiles as another unsweep did; train it again"
                raise InputError(cause, path)
            header["scorer"] = _unpack(header["scorer"], archive)
        header |= {name: tuple(map(str, header[name])) for name in ("features", "classes")}
        model = Model(**{item.name: header[item.name] for item in fields(Model)})
        _check(model)
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, MemoryError, RuntimeError, *DAMAGE) as error:
        cause = f"not an unsweep model from `train`, or a damaged one ({error})"
        raise InputError(cause, path) from None
    return model


def _check(model: Model) -> None:
    width = len(model.features)
    if model.scorer.outputs(width) != len(model.classes):
        raise ValueError("it does not give one probability a class")
    if model.negatives not in range(1, len(model.classes)):
        raise ValueError("it lacks a positive or a negative class")
    if model.threshold is not None and not -1 < model.threshold <= 1:
        raise ValueError("its threshold is no score")
    if np.isnan(model.score(np.zeros((1, width)))).any():
        raise ValueError("its scores are not numbers")
    if model.training != {}:
        check_summary(model.training, width)
    if "columns" in model.training:
        places = range(model.training["columns"])
        if not all(column in places for column in model.training["feature_columns"]):
            raise ValueError("its columns are out of range")


def _pack(value: Any, arrays: list[np.ndarray]) -> Any:
    if isinstance(value, Stage):
        settings = {name: _pack(item, arrays) for name, item in vars(value).items()}
        return {"stage": type(value).__name__} | settings
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return {"array": f"{len(arrays) - 1}.npy"}
    return [_pack(item, arrays) for item in value] if isinstance(value, tuple) else value


def _unpack(value: Any, archive: zipfile.ZipFile) -> Any:
    if isinstance(value, list):
        return tuple(_unpack(item, archive) for item in value)
    if not isinstance(value, dict):
        return value
    if "array" in value:
        with archive.open(value["array"]) as file:
            return np.lib.format.read_array(file, allow_pickle=False)
    kind = {stage.__name__: stage for stage in Stage.__subclasses__()}[value.pop("stage")]
    return kind(**{name: _unpack(item, archive) for name, item in value.items()})
