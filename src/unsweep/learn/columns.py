"""Which of a table's columns are features, what they really hold, and which a model wants."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from unsweep.errors import InputError
from unsweep.features.columns import is_row_number, named_label
from unsweep.features.lyon import LYON8_NAMES
from unsweep.features.profiles import FEWEST_BINS, rescale
from unsweep.formats.tables import Table, name_key
from unsweep.learn.model import Model

logger = logging.getLogger(__name__)

_LYON_WORDS = {
    "profile": "profile|prof|ip",
    "dm": "dm",
    "mean": "mean",
    "stdev": "standarddeviation|stddev|stdev|std|sd",
    "skewness": "skewness|skew",
    "kurtosis": "kurtosis|kurt",
}
_FILLER = "(?:of|the|integrated|excess|snr|curve)*"
_CHECKED_ROWS = 100_000


def feature_names(x: np.ndarray, header: list[str] | None) -> tuple[str, ...]:
    """What a model calls these columns."""
    if header is not None:
        return tuple(_true_names(header, lambda i: x[:, i]))
    return (
        LYON8_NAMES if _look_like_lyon(x) else tuple(f"feature_{i + 1}" for i in range(x.shape[1]))
    )


def _true_names(header: list[str], values: Callable[[int], np.ndarray]) -> list[str]:
    """The header, with the features of Lyon et al. (2016) under one spelling and rightly named.

    Public copies of HTRU2 call the skewness "excess kurtosis" and the reverse. The data tell
    which is which, since no distribution has an excess kurtosis under its skewness squared less 2.
    """
    names = [_lyon_name(name) for name in header]
    counts = Counter(names)
    names = [new if counts[new] == 1 else old for new, old in zip(names, header, strict=True)]
    pairs = [
        (names.index(skewness), names.index(kurtosis))
        for skewness, kurtosis in (LYON8_NAMES[2:4], LYON8_NAMES[6:8])
        if skewness in names and kurtosis in names
    ]
    verdicts = [_swapped(values(a), values(b)) for a, b in pairs]
    for (a, b), swapped in zip(pairs, verdicts, strict=True):
        if swapped is None:  # these few rows fit both ways: go by the other curve, or the wording
            public_wording = name_key(header[b]).startswith("excesskurtosisofthe")
            swapped = next((v for v in verdicts if v is not None), public_wording)
        if swapped:
            names[a], names[b] = names[b], names[a]
            logger.info(
                "Swapped names: %r holds %s, and %r %s", header[a], names[a], header[b], names[b]
            )
    return names


def _look_like_lyon(x: np.ndarray) -> bool:
    """Whether unnamed columns are HTRU2's eight, in their usual order."""
    if x.shape[1] != len(LYON8_NAMES) or (x[:, [1, 5]] < 0).any():
        return False
    return all(
        _impossible(x[:, i], x[:, i + 1]) == 0 < _impossible(x[:, i + 1], x[:, i]) for i in (2, 6)
    )


def _lyon_name(name: str) -> str:
    for feature in LYON8_NAMES:
        a, b = (f"(?:{_LYON_WORDS[word]}){_FILLER}" for word in feature.split("_"))
        if re.fullmatch(f"{_FILLER}(?:{a}{b}|{b}{a})", name_key(name)):
            return feature
    return name


def _impossible(skewness: np.ndarray, kurtosis: np.ndarray) -> int:
    return int(np.count_nonzero(kurtosis < 0.98 * skewness**2 - 2.05))  # slack for rounding


def _swapped(skewness: np.ndarray, kurtosis: np.ndarray) -> bool | None:
    as_named, exchanged = _impossible(skewness, kurtosis), _impossible(kurtosis, skewness)
    if max(as_named, exchanged) <= 4 * min(as_named, exchanged):
        return None
    return as_named > exchanged


def look_like_profiles(x: np.ndarray, names: Sequence[str]) -> bool:
    """Whether 32 or more numbered columns are phase bins, by their names or their values."""
    stems = {re.sub(r"\d+$", "", name_key(name)) for name in names}
    if len(names) < 32 or len(stems) > 1:
        return False
    if re.search("bin|phase|prof", stems.pop()):
        return True
    x = x[np.isfinite(x).all(axis=1)][:_CHECKED_ROWS]
    if len(x) < 10:
        return False
    one_range = np.ptp(x.min(axis=1)) + np.ptp(x.max(axis=1)) < 1e-6 * np.ptp(x)
    if one_range and len(np.unique(x[0])) > 8:
        return True
    x = rescale(x)
    x -= x.mean(axis=1, keepdims=True)
    typical = x.mean(axis=0)  # unrelated features differ by column more than by row
    smooth = np.sum(x[:, 1:] * x[:, :-1]) > 0.2 * np.sum(x * x)
    return bool(smooth and np.mean(typical**2) < 0.5 * np.mean(x * x))


def _bins(table: Table) -> list[int]:
    """The columns of a table of profiles: the longest series of numbered names, less any label."""
    head = table.rows(0, 2000)
    stems = {
        i: re.sub(r"\d+$", "", name_key(name))
        for i, name in enumerate(table.names)
        if head.is_numeric(i) and not is_row_number(head, i)
    }
    commonest = [stem for stem, _ in Counter(stems.values()).most_common(1)]
    bins = [i for i, stem in stems.items() if stem in commonest]
    for end in (-1, 0):
        if len(bins) % 2 and np.isin(head.numbers(bins[end]), (-1, 0, 1)).all():
            del bins[end]
    if len(bins) < 2 * FEWEST_BINS:
        cause = f"the model takes profiles, in {2 * FEWEST_BINS} or more numbered columns"
        raise InputError(f"{cause}; this table has {_listed(table.names)}", table.path)
    return bins


def match(model: Model, table: Table) -> list[int]:
    """The column that holds each of the model's features: by name, if both sides have names."""
    if model.profile_version is not None:
        return _bins(table)
    if table.has_header:
        renamed = table.renamed(_true_names(table.names, table.rows(0, _CHECKED_ROWS).numbers))
        found = [renamed.find(name, _lyon_name(name)) for name in model.features]
        if None not in found:
            return [column for column in found if column is not None]
        if model.training.get("has_header", True) or set(found) != {None}:
            lacking = [
                name for name, column in zip(model.features, found, strict=True) if column is None
            ]
            cause = f"the model needs the columns {_listed(lacking)}"
            raise InputError(f"{cause}; this table has {_listed(table.names)}", table.path)
    return _by_position(model, table)


def _by_position(model: Model, table: Table) -> list[int]:
    trained, wanted = model.training, len(model.features)
    head = table.rows(0, _CHECKED_ROWS)
    numeric = [
        i for i in range(len(table.names)) if head.is_numeric(i) and not is_row_number(head, i)
    ]

    def like_labels(column: int) -> bool:
        values = np.unique(head.numbers(column))
        values = values[~np.isnan(values)]
        return bool((values == values.round()).all() and (np.abs(values) < 20).all())

    label = named_label(table)
    if label is not None:
        numeric = [i for i in numeric if i != label]
    elif len(numeric) > wanted:
        # The label stands where it stood in training, or last.
        same_layout = not table.has_header and len(table.names) == trained.get("columns")
        place = trained.get("label_column", -1) if same_layout else numeric[-1]
        if place not in numeric or like_labels(place):
            numeric = trained["feature_columns"] if same_layout else numeric[:-1]
    elif len(numeric) == wanted and len(head) >= 20 and like_labels(numeric[-1]):
        fractional = sum(q % 1 > 0 for q in trained.get("quantiles", [[]])[-1]) > 50
        if fractional:  # so a feature is missing, and the label has taken its place
            numeric = numeric[:-1]
    if len(numeric) != wanted:
        cause = f"the model needs {wanted} features, and this table seems to have {len(numeric)}"
        raise InputError(f"{cause}; give it a header with {_listed(model.features)}", table.path)
    if table.has_header:
        logger.info("Taking features by position: %s", _listed([table.names[i] for i in numeric]))
    return numeric


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:16]) + (f" and {len(names) - 16} more" if len(names) > 16 else "")
