"""What a digitiser with few levels does to a weak signal in Gaussian noise."""

from statistics import NormalDist

import numpy as np

normal_cdf = np.vectorize(NormalDist().cdf, otypes=[float])
normal_quantile = np.vectorize(NormalDist().inv_cdf, otypes=[float])


def efficiency(thresholds: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The fraction of S/N that is kept: how fast the output's mean moves, over its rms.

    The last axis of `thresholds`, in sigma, holds the boundaries between the output `values`.
    """
    shares = np.diff(normal_cdf(thresholds), prepend=0, append=1)
    variance = shares @ values**2 - (shares @ values) ** 2
    slope = np.exp(-(thresholds**2) / 2) @ np.diff(values) / np.sqrt(2 * np.pi)
    return np.where(variance > 1e-6, slope / np.sqrt(np.maximum(variance, 1e-6)), 0.0)
