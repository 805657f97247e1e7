import numpy as np
import pytest

from unsweep.learn.dataset import Dataset


@pytest.fixture(scope="session")
def blobs():
    """Make overlapping classes: a third of the rows are sources, each class off along one axis."""

    def make(rows=240, classes=2, blank=0.0, seed=0):
        random = np.random.default_rng(seed)
        labels = np.where(np.arange(rows) % 3, 0, 1 + np.arange(rows) // 3 % (classes - 1))
        x = random.normal(size=(rows, 4)) + 4 * np.eye(4)[labels] * (labels > 0)[:, None]
        x *= [1, 100, 0.01, 1]
        x[random.random(x.shape) < blank] = np.nan
        names = ("noise", "pulsar", "bright", "rrat")[:classes]
        return Dataset(x=x, labels=labels, features=tuple("abcd"), classes=names)

    return make


@pytest.fixture(scope="session")
def save():
    """Write rows as CSV, with None and NaN left blank."""

    def write(path, rows, header=None):
        lines = [header] * bool(header) + [["" if v != v else v for v in row] for row in rows]
        path.write_text("".join(",".join(map(str, line)) + "\n" for line in lines))
        return path

    return write
