import pytest

from unsweep.ranking.scenes import scene
from unsweep.simulation import Burst
from unsweep.simulation.recovery import rank_of


@pytest.mark.parametrize("seed", [1, 9, 88])
def test_a_bright_burst_is_not_lost_to_the_folds_that_it_makes(found, seed):
    crowded = scene(seed)
    brightest = max((s for s in crowded.sources if isinstance(s, Burst)), key=lambda s: s.snr)
    rows = found(crowded.observation, dm_max=crowded.options["dm_max"], folds=40)
    assert brightest.snr > 100
    assert rank_of(brightest, rows, crowded.observation.header)
