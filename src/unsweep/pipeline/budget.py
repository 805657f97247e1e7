"""Sharing out the memory and the threads that a search is allowed."""

from dataclasses import dataclass, replace

from unsweep.dedispersion.cube import LEVELS, MOST_HELD, level_bytes
from unsweep.dedispersion.tree import MOST_TRIALS
from unsweep.errors import InputError
from unsweep.observation import Header
from unsweep.searches.periodic import FFA_RESOLUTION_S
from unsweep.settings import Settings
from unsweep.threads import available_cores

MIB = 1 << 20
PROGRAM_BYTES = 340 * MIB  # Python, its libraries and the compiler
# Bytes for each sample of the observation, measured with some margin.
_CLEANING = 76
_SHARED = 10
_FOURIER, _ACCELERATION, _BOXCARS = 20, 16, 12
_FFA = 48  # for each sample at the FFA's resolution
_THREAD_BYTES = 40 * MIB
_LEAST_ROOM = 64 * MIB  # for batches, and then for folds
_NETWORK = 250 * MIB


@dataclass(frozen=True, kw_only=True)
class Budget:
    threads: int
    batch_bytes: int  # dedispersed series waiting to be searched
    fold_bytes: int
    cube_bytes: int  # cleaned channels; the rest of them go to scratch disk
    working_bytes: int  # the most in use at once besides the program and those channels


def longest_section(header: Header, settings: Settings) -> int:
    """How many samples can be searched at once."""
    free = _free_bytes(settings) - _THREAD_BYTES
    return int(free / max(_CLEANING, _SHARED + _thread_bytes_per_sample(header, settings) + 16))


def longest_in_memory(header: Header, settings: Settings) -> int:
    """How many samples two threads can search without the scratch disk."""
    padding = sum(level_bytes(replace(header, nsamples=0)))
    channels = sum(header.nchans / level for level in LEVELS)
    working = _SHARED + 2 * _thread_bytes_per_sample(header, settings) + 2 * MOST_TRIALS
    return int(
        (_free_bytes(settings) - 2 * _THREAD_BYTES - padding - _LEAST_ROOM) / (channels + working)
    )


def share_out(header: Header, settings: Settings) -> Budget:
    """The budget for an observation no longer than `longest_section`."""
    free = _free_bytes(settings)
    if header.nchans * 16 * 1024 > free:
        raise InputError(f"has too many channels for --memory {settings.memory:g}", header.name)
    shared = _SHARED * header.nsamples
    each = _THREAD_BYTES + int(_thread_bytes_per_sample(header, settings) * header.nsamples)
    # Threads may take up to two thirds; a batch needs the rest to share its reads.
    threads = max(1, min(settings.threads or available_cores(), (free - shared) * 2 // 3 // each))
    left = free - shared - threads * each
    # Each series held saves reading the channels again, but keeping those in memory saves more.
    spare = left - sum(level_bytes(header))
    fewest, most = (2 * trials * header.nsamples + MIB for trials in (MOST_TRIALS, MOST_HELD))
    room = spare if spare >= max(fewest, _LEAST_ROOM) else left * 4 // 5
    batch, folds = min(most, room), min(192 * MIB, room // 2)
    working = shared + threads * each + max(batch, folds + batch // 2)
    return Budget(
        threads=threads,
        batch_bytes=batch,
        fold_bytes=folds,
        cube_bytes=free - working,
        working_bytes=working,
    )


def _free_bytes(settings: Settings) -> int:
    return (
        int(settings.memory * 1024 * MIB) - PROGRAM_BYTES - _NETWORK * ("net" in settings.searches)
    )


def _thread_bytes_per_sample(header: Header, settings: Settings) -> float:
    searches = settings.searches
    return (
        _BOXCARS * ("pulse" in searches)
        + _FOURIER * ("fft" in searches or "ffa" in searches)
        + _ACCELERATION * (settings.accel_max > 0)
        + _FFA * ("ffa" in searches) * min(1.0, header.tsamp_s / FFA_RESOLUTION_S)
    )
