"""Running kernels on several threads."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def available_cores() -> int:
    """The cores that this process may use, which a batch scheduler may have narrowed."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    granted = os.environ.get("SLURM_CPUS_PER_TASK", "")
    return min(cores or 1, int(granted)) if granted.isdigit() else cores or 1


class Workers:
    """A pool whose threads last as long as it does, so that their buffers are reused."""

    def __init__(self, count: int = 1) -> None:
        self.count = count
        self._pool = ThreadPoolExecutor(count) if count > 1 else None

    def map(self, job: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Yield the job's results in the order of `items`."""
        return self._pool.map(job, items) if self._pool else map(job, items)

    def __enter__(self) -> "Workers":
        return self

    def __exit__(self, *_error: object) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)


SERIAL = Workers()


class PerThread(Generic[Result]):
    """One object for each thread, made on first use. Touching fresh memory is slow."""

    def __init__(self, make: Callable[[], Result]) -> None:
        self._make = make
        self._local = threading.local()

    def get(self) -> Result:
        if not hasattr(self._local, "value"):
            self._local.value = self._make()
        return self._local.value
