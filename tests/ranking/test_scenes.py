import numpy as np

from unsweep.candidates import Candidate
from unsweep.ranking.labels import label_of
from unsweep.ranking.scenes import scene
from unsweep.simulation import Rrat


def test_a_seed_makes_one_scene():
    first, again, other = (scene(seed) for seed in (3, 3, 4))
    assert first.sources == again.sources != other.sources
    assert np.array_equal(first.observation.read(0, 512), again.observation.read(0, 512))


def test_a_burst_at_an_rrats_dm_is_real_only_at_one_of_its_pulses():
    made = next(s for s in map(scene, range(20)) if isinstance(s.sources[5], Rrat))
    pulse = made.sources[-1]

    def label(time_s):
        found = Candidate(kind="burst", snr=8, dm=pulse.dm, time_s=time_s, width_s=pulse.width_s)
        return label_of(found, made.sources, made.observation.header)

    assert label(pulse.time_s) is True
    assert label(pulse.time_s + made.sources[5].period_s / 2) is None
