"""Treatments for a training set in which one class swamps the others."""

import numpy as np

from unsweep.learn import scaling

TREATMENTS = ("none", "weights", "oversample", "smote", "undersample")
_SMOTE_NEIGHBOURS = 5


def treat(
    x: np.ndarray, labels: np.ndarray, treatment: str, seed: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows, labels and weights to train on. Every label up to the largest must be present."""
    counts = np.bincount(labels)
    if treatment == "none":
        return x, labels, np.ones(len(labels))
    if treatment == "weights":
        return x, labels, (len(labels) / (len(counts) * counts))[labels]

    random = np.random.default_rng(seed)
    members = [np.flatnonzero(labels == label) for label in range(len(counts))]
    if treatment == "undersample":
        largest = counts.argmax()
        members[largest] = random.permutation(members[largest])[: len(labels) - counts[largest]]
        parts = [x[rows] for rows in members]
    else:
        scale = scaling.standard(x)
        parts = []
        for rows in members:
            picks = random.integers(len(rows), size=counts.max() - len(rows))
            extra = x[rows[picks]]
            if treatment == "smote" and len(picks) and len(rows) > 1:
                partners = x[rows[_neighbours(scale(x[rows]), picks, random)]]
                # A blank stays blank, for being blank is evidence; a partner's blank moves nothing.
                extra += random.random((len(picks), 1)) * np.nan_to_num(partners - extra)
            parts.append(np.vstack([x[rows], extra]))
    new_labels = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    order = random.permutation(len(new_labels))
    return np.vstack(parts)[order], new_labels[order], np.ones(len(order))


def _neighbours(points: np.ndarray, picks: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """For each pick, one of its nearest neighbours (SMOTE; Chawla et al. 2002)."""
    from sklearn.neighbors import NearestNeighbors

    count = min(_SMOTE_NEIGHBOURS, len(points) - 1)
    nearest = NearestNeighbors(n_neighbors=count).fit(points).kneighbors(return_distance=False)
    return nearest[picks, random.integers(count, size=len(picks))]
