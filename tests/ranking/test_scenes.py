import numpy as np

from unsweep.ranking.scenes import scene


def test_a_seed_makes_one_scene():
    first, again, other = (scene(seed) for seed in (3, 3, 4))
    assert first.sources == again.sources != other.sources
    assert np.array_equal(first.observation.read(0, 512), again.observation.read(0, 512))
