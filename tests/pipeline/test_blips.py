"""Short, narrow-band interference, as from aircraft, that comes all the time."""

import pytest
from pytest import approx

from unsweep.simulation import Burst, Interference, Pulsar


def blips(per_s):
    return Interference.typical(
        patches_per_s=per_s,
        patch_height=(3, 20),
        patch_duration_s=(0.001, 0.01),
        patch_band_fraction=(0.004, 0.03),
    )


@pytest.mark.parametrize("per_s", [5, 50])
def test_blips_hide_nothing_and_make_no_convincing_candidate(beam, found, per_s):
    sources = Burst(7, dm=150, snr=14, width_s=0.002), Pulsar(0.3, dm=50, snr=16, width_s=0.008)
    rows = found(beam(*sources, interference=blips(per_s), nchans=256))
    assert sorted(row.dm for row in rows if row.score > 0.9) == approx([50, 150], abs=4)


@pytest.mark.parametrize("snr", [60, 100, 400])
def test_a_bright_burst_among_blips_is_not_taken_for_them(beam, found, snr):
    burst = Burst(7, dm=150, snr=snr, width_s=0.004)
    best = found(beam(burst, interference=blips(50), nchans=256), searches="pulse")[0]
    assert best.dm == approx(150, abs=2)
    assert best.snr > 0.75 * snr
