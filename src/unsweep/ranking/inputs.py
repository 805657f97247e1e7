"""What a ranker looks at. Each input is held within a range, so nothing is extrapolated."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from unsweep.candidates import Candidate


class Input(NamedTuple):
    name: str
    low: float
    usual: float  # of a real source; it stands in for an unknown value
    high: float
    logarithmic: bool = False


def _persistence(axis: str) -> tuple[Input, ...]:
    return (
        Input(f"{axis}_share", 0.4, 1, 1),
        Input(f"{axis}_modulation", 0, 0.3, 4),
        Input(f"{axis}_best_eighth", 0.1, 0.25, 1.2),
        Input(f"{axis}_best_quarter", 0.25, 0.33, 1.2),
        Input(f"{axis}_worst_half", -0.2, 0.42, 0.5),
        Input(f"{axis}_wander", 0, 0.25, 1.5),
        Input(f"{axis}_noise_ratio", 1, 1.5, 8, True),
    )


_SHARED = (
    Input("rule_log_odds", -8, -8, 8),
    Input("noise_log_odds", -20, -20, 5),
    Input("snr", 5, 12, 30, True),
    Input("undispersed_ratio", 0, 0.35, 1.1),
    Input("sweep_widths", 0.3, 15, 30, True),
    Input("narrow_ratio", 0.4, 0.8, 1.3),
    Input("wide_ratio", 0.3, 0.75, 1.2),
    Input("dip_ratio", 0, 0.25, 1.2),
    Input("rival_ratio", -0.5, 0.15, 1.2),
    *_persistence("band"),
)
# These tell of a site and a survey, not of the sky, so only a person's labels give them weight.
LOCAL = (
    Input("dm", 1, 100, 3000, True),
    Input("width_s", 3e-5, 0.005, 1, True),
    Input("period_s", 1e-3, 0.3, 30, True),
)
INPUTS = {
    "periodic": (
        *_SHARED,
        *_persistence("time"),
        Input("duty", 0.02, 0.06, 0.5, True),
        Input("mains_offset", 3e-4, 0.03, 0.03, True),
        Input("dm_curve_excess", -0.1, 0.08, 0.8),
        Input("dm_curve_scatter", 0, 0.05, 0.4),
        Input("dm_curve_peak", 0.6, 1, 1),
        *LOCAL,
    ),
    "burst": (
        *_SHARED,
        Input("source_pulses", 1, 1, 8, True),
        Input("period_log_chance", -10, 0, 0),
        Input("low_dm_share", 0, 0, 1),
        Input("low_dm_snr", 4, 4, 60, True),
        Input("dm_extent_ratio", 0.4, 1, 10, True),
        Input("dm_symmetry", 0, 0.8, 1),
        Input("simultaneous_pulses", 0, 0, 6),
        Input("rival_pulses", 0, 0, 12),
        *LOCAL,
    ),
}


def values_of(candidates: Sequence[Candidate], inputs: Sequence[Input]) -> np.ndarray:
    """(candidates, inputs), each within its range; NaN is unknown."""
    rows = []
    for c in candidates:
        assert c.odds
        known: dict[str, float | None] = {**c.features, **(c.cutout_features or {})}
        known |= {"snr": c.snr, "dm": c.dm, "width_s": c.width_s}
        known |= {"period_s": c.period_s, "rule_log_odds": c.odds.log_interference}
        known["noise_log_odds"] = c.odds.log_noise
        rows.append([known.get(item.name) for item in inputs])
    values = np.array(rows, float).reshape(len(rows), len(inputs))
    return values.clip([item.low for item in inputs], [item.high for item in inputs])


def encoded(values: np.ndarray, inputs: Sequence[Input]) -> np.ndarray:
    """Offsets from the usual in half ranges; then a column for each that says if it is unknown."""
    table = np.vstack([np.transpose([(i.low, i.usual, i.high) for i in inputs]), values])
    logarithmic = [item.logarithmic for item in inputs]
    table[:, logarithmic] = np.log(table[:, logarithmic])
    scaled = 2 * (table[3:] - table[1]) / (table[2] - table[0])
    # Whole groups of inputs go missing together, which would otherwise outweigh the rest.
    return np.hstack([np.nan_to_num(scaled), 0.5 * np.isnan(scaled)])
