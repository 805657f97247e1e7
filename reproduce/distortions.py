"""Synthetic changes of survey, for tables with the eight HTRU2 features.

Each takes rows, their labels and a random generator, and returns new rows. Adaptation was
developed on DEVELOPMENT and SELECTIONS, and its guard against harm on those and GUARD_DEVELOPMENT.
HELD_OUT was written once both were fixed.
"""

import numpy as np

DM = slice(4, 8)


def _spread(x):
    return np.subtract(*np.percentile(x, [84, 16], axis=0)) / 2


def _some(x, changed, random):
    return np.where(random.permutation(8) < random.integers(2, 6), changed, x)


def units(x, _labels, random):
    return (x + _spread(x) * random.normal(0, 2, 8)) * np.exp(random.normal(0, 1.5, 8))


def some_units(x, labels, random):
    return _some(x, units(x, labels, random), random)


def slight_units(x, _labels, random):
    return x * random.uniform(0.8, 1.25, 8) + _spread(x) * random.normal(0, 0.5, 8)


def logarithms(x, _labels, _random):
    return np.sign(x) * np.log1p(np.abs(x))


def swapped(x, _labels, _random):
    return x[:, [0, 1, 3, 2, 4, 5, 7, 6]]


def plain_kurtosis(x, _labels, _random):
    return x + np.array([0, 0, 0, 3, 0, 0, 0, 3])


def reversed_signs(x, _labels, random):
    return _some(x, -x, random)


def useless_dm_curve(x, _labels, random):
    return np.hstack([x[:, :4], random.permutation(x[:, DM]) ** 2])


def noise(x, _labels, random):
    return x + _spread(x) * random.normal(0, 0.8, x.shape)


def moved_bulk(x, labels, random):
    others = labels == 0
    centre, towards = np.median(x[others], axis=0), np.median(x[~others], axis=0)
    moved = centre + (x - centre) * random.uniform(1, 1.6, 8) + 0.2 * (towards - centre)
    return np.where(others[:, None], moved, x)


def powers(x, _labels, random):
    return np.sign(x) * np.abs(x) ** random.uniform(0.3, 2, 8)


def saturation(x, _labels, _random):
    return np.tanh((x - np.median(x, axis=0)) / (4 * _spread(x)))


def percentile_ranks(x, _labels, _random):
    return x.argsort(axis=0).argsort(axis=0) / len(x)


def coarse_steps(x, _labels, _random):
    return np.round(x / _spread(x) * 1.5)


def crosstalk(x, _labels, random):
    return x / _spread(x) @ (np.eye(8) + random.normal(0, 0.12, (8, 8))) * _spread(x)


def varying_gain(x, _labels, random):
    return x * np.exp(random.normal(0.4, 0.15, (len(x), 1)))


def stuck_columns(x, _labels, random):
    return np.where(random.permutation(8) < 2, 0.0, x)


def new_interference(x, labels, random):
    """A fifth of the other rows take a pulsar's DM curve and a somewhat peaked profile."""
    sources = x[random.choice(np.flatnonzero(labels), len(x))]
    mimics = np.hstack([0.75 * x[:, :4] + 0.25 * sources[:, :4], sources[:, DM]])
    return np.where(((labels == 0) & (random.random(len(x)) < 0.2))[:, None], mimics, x)


def heavy_noise(x, _labels, random):
    return x + _spread(x) * random.normal(0, 3, x.shape)


def clipped_tails(x, _labels, random):
    low, high = np.percentile(x, [random.uniform(3, 12), random.uniform(88, 97)], axis=0)
    return x.clip(low, high)


def two_pipelines(x, labels, random):
    """Two fifths of the rows have some features in other units."""
    return np.where(random.random((len(x), 1)) < 0.4, some_units(x, labels, random), x)


def fainter_sources(x, labels, random):
    """Sources move part of the way to the other rows, and all gains change a little."""
    others = x[random.choice(np.flatnonzero(labels == 0), len(x))]
    faded = x + random.uniform(0.3, 0.6) * labels[:, None] * (others - x)
    return faded * random.uniform(0.8, 1.25, 8)


def glitches(x, _labels, random):
    """One cell in twelve has a heavy-tailed error."""
    return x + _spread(x) * 3 * random.standard_t(2, x.shape) * (random.random(x.shape) < 1 / 12)


def wandering_baseline(x, _labels, random):
    """Each feature's zero moves steadily from the first row to the last."""
    return x + np.linspace(0, 1, len(x))[:, None] * _spread(x) * random.normal(0, 2, 8)


def coupled_gain(x, _labels, random):
    """Some features are scaled by a power of the profile's standard deviation."""
    gain = (x[:, 1:2] / np.median(x[:, 1])) ** random.normal(0, 2, 8)
    return _some(x, x * gain, random)


DEVELOPMENT = (
    *(units, some_units, slight_units, logarithms, swapped),
    *(plain_kurtosis, reversed_signs, useless_dm_curve, noise, moved_bulk),
)
GUARD_DEVELOPMENT = (
    *(powers, saturation, percentile_ranks, coarse_steps),
    *(crosstalk, varying_gain, stuck_columns, new_interference, heavy_noise),
    *(clipped_tails, two_pipelines, fainter_sources),
)
HELD_OUT = (glitches, wandering_baseline, coupled_gain)


def _top(values, share):
    return values > np.quantile(values, 1 - share)


# Which rows stay. HTRU2 has no S/N, so features that rise with it stand in.
SELECTIONS = {
    "only pulsars": lambda _x, labels, _r: labels == 1,
    "mostly pulsars": lambda x, labels, r: (labels == 1) | (r.random(len(x)) < 0.02),
    "no pulsars": lambda _x, labels, _r: labels == 0,
    "cut on skewness": lambda x, _labels, _r: _top(x[:, 2], 0.2),
    "cut on DM mean": lambda x, _labels, _r: _top(x[:, 4], 0.3),
    "cut on peak S/N": lambda x, _labels, _r: _top((255 - x[:, 0]) / x[:, 1], 0.15),
    "soft cut": lambda x, _labels, r: _top(np.log(x[:, 5]) + r.normal(0, 0.3, len(x)), 0.25),
    "bright pulsars": lambda x, labels, _r: (labels == 1) & _top(x[:, 3] * x[:, 5], 0.05),
    "faint rows": lambda x, _labels, _r: ~_top(x[:, 3] * x[:, 5], 0.3),
}
