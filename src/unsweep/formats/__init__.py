"""Reading and writing files. `open` reads any kind of observation."""

from unsweep.formats.opening import open_observation as open

__all__ = ["open"]
