"""The neural detector as one of the searches. PyTorch is imported only if it is asked for."""

from typing import TYPE_CHECKING

import numpy as np

from unsweep.candidates import Search
from unsweep.dedispersion import Dedisperser
from unsweep.observation import Header
from unsweep.settings import Settings

if TYPE_CHECKING:
    from unsweep.neural import Model, Reach


def network_for(header: Header, settings: Settings) -> tuple["Model", "Reach"]:
    """The network and what it can search here. Raises InputError if that is nothing."""
    from unsweep import neural

    model = neural.load_model(settings.net_model, settings.device)
    return model, neural.check_reach(header, model.recipe, settings.dm_min, settings.dm_max)


def network_peaks(
    data: Dedisperser, settings: Settings, birdies_hz: np.ndarray, threads: int
) -> np.ndarray:
    """The network's detections, as PEAK_DTYPE."""
    from unsweep import neural

    neural.use_threads(threads)
    model, _ = network_for(data.header, settings)
    dms = {"dm_min": settings.dm_min, "dm_max": settings.dm_max}
    peaks = neural.find_peaks(data, model, birdies_hz=birdies_hz, **dms)
    peaks["searches"] = Search.NET
    return peaks
