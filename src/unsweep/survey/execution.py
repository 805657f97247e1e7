"""Where tasks run: in this process, in local ones, or on a Dask cluster."""

import logging
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, wait
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

from unsweep.errors import InputError
from unsweep.survey.tasks import Failure, Task
from unsweep.threads import available_cores
from unsweep.version import __version__

logger = logging.getLogger(__name__)

Result = TypeVar("Result")
Job = Callable[[Task], Result]

_MOST_WORKERS = 1024
_MOST_SUBMITTED = 2000  # enough for an adaptive cluster to see that it should grow
_CONNECT_S = 10


@dataclass(frozen=True)
class Workforce:
    """`workers` local processes, or a Dask `scheduler`: an address, a Cluster or a Client."""

    workers: int = 1
    scheduler: Any = None

    def __post_init__(self) -> None:
        if not 1 <= self.workers <= _MOST_WORKERS:
            raise InputError(f"--workers must lie between 1 and {_MOST_WORKERS}")
        if self.workers > 1 and self.scheduler is not None:
            raise InputError("--workers has no effect with --scheduler")

    def threads_each(self, tasks: int) -> int | None:
        """A beam's fair share of the cores; None for all of them."""
        if self.scheduler is not None:
            return 1  # Dask gives each core a task of its own.
        count = min(self.workers, tasks)
        return max(1, available_cores() // count) if count > 1 else None

    def map(
        self, job: Job[Result], tasks: Sequence[Task], forgiving: bool = True
    ) -> Iterator[tuple[Task, Result | Failure]]:
        """Yield each task with the job's result, or its Failure, as they finish.

        Unless `forgiving`, a fault of our own in this process is raised with its traceback.
        """
        if self.scheduler is not None and tasks:
            finished = _on_cluster(job, tasks, self.scheduler)
        elif min(self.workers, len(tasks)) > 1:
            finished = _in_processes(job, tasks, self.workers)
        else:
            caught = Exception if forgiving else (InputError, OSError)
            finished = ((task, (_attempt(job, task, caught), [])) for task in tasks)
        for task, (result, messages) in finished:
            for level, message in messages:
                logger.log(level, "%s", message)
            yield task, result


def _attempt(job: Job[Result], task: Task, caught: Any = Exception) -> Result | Failure:
    try:
        return job(task)
    except caught as error:
        return Failure.of(task.name, error)


class _Collector(logging.Handler):
    """Keeps the warnings of the thread that made it."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.messages: list[tuple[int, str]] = []
        self._thread = threading.get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread:
            self.messages.append((record.levelno, record.getMessage()))


def _attempt_afar(job: Job, task: Task) -> tuple[Any, list[tuple[int, str]]]:
    """A worker's warnings go back with its result, to where the user is."""
    collector, root = _Collector(), logging.getLogger("unsweep")
    root.addHandler(collector)
    try:
        return _attempt(job, task), collector.messages
    finally:
        root.removeHandler(collector)


def _start_worker(parent: int) -> None:
    def leave_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=leave_with_parent, daemon=True).start()
    # Several progress bars would garble one terminal.
    sys.stderr = open(os.devnull, "w")  # noqa: PTH123, SIM115


def _in_processes(job: Job, tasks: Sequence[Task], count: int) -> Iterator[tuple[Task, Any]]:
    """Each worker has a pool to itself, since a pool loses all its work when one of them dies."""
    # Unlike multiprocessing, this neither forks threads nor runs the user's script again.
    from joblib.externals.loky import ProcessPoolExecutor

    def new_pool() -> Any:
        return ProcessPoolExecutor(1, initializer=_start_worker, initargs=(os.getpid(),))

    waiting = deque((task, False) for task in tasks)
    idle = [new_pool() for _ in range(min(count, len(tasks)))]
    running: dict[Any, tuple[Any, Task, bool]] = {}
    try:
        while waiting or running:
            while waiting and idle:
                pool = idle.pop()
                try:
                    future = pool.submit(_attempt_afar, job, waiting[0][0])
                except BrokenExecutor:
                    idle.append(new_pool())
                else:
                    running[future] = pool, *waiting.popleft()
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                pool, task, is_retry = running.pop(future)
                idle.append(pool)
                if not isinstance(future.exception(), BrokenExecutor):
                    yield task, future.result()
                elif is_retry:
                    yield task, (_killed(task), [])
                else:
                    logger.warning("%s: its worker was killed; trying once more", task.name)
                    waiting.appendleft((task, True))
    finally:
        for pool in idle:
            pool.shutdown()
        for pool, *_ in running.values():
            pool.shutdown(kill_workers=True)


def _killed(task: Task) -> Failure:
    cause = "its worker was killed each time, perhaps for want of memory"
    return Failure(task.name, f"{task.name}: {cause}")


def _attempt_on_cluster(version: str, job: Job, task: Task) -> Any:
    # Dask compares the versions of its own libraries only.
    if version != __version__:
        cause = f"its worker has unsweep {__version__}, not {version}"
        return Failure(task.name, f"{task.name}: {cause}"), []
    return _attempt_afar(job, task)


def _on_cluster(job: Job, tasks: Sequence[Task], scheduler: Any) -> Iterator[tuple[Task, Any]]:
    try:
        import distributed
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install 'unsweep[cluster]'") from None

    with ExitStack() as stack:
        client = scheduler
        if not isinstance(scheduler, distributed.Client):
            try:
                client = distributed.Client(scheduler, timeout=_CONNECT_S, set_as_default=False)
            except (OSError, ValueError) as error:
                raise InputError(f"no Dask scheduler answers there ({error})", scheduler) from None
            stack.enter_context(client)
        if not client.nthreads():
            logger.info("Waiting for the cluster's first worker")
        waiting, running = iter(tasks), {}
        finished = distributed.as_completed(loop=client.loop)

        def submit(count: int) -> None:
            for task in islice(waiting, count):
                future = client.submit(_attempt_on_cluster, __version__, job, task, pure=False)
                running[future] = task
                finished.add(future)

        stack.callback(lambda: running and client.cancel(list(running)))
        submit(_MOST_SUBMITTED)
        for future in finished:
            task = running.pop(future)
            try:
                outcome = future.result()
            except distributed.KilledWorker:
                outcome = _killed(task), []
            except Exception as error:
                outcome = Failure.of(task.name, error), []
            future.release()
            if client.status == "running":
                submit(1)
            yield task, outcome
        for task in waiting:
            yield task, (Failure(task.name, f"{task.name}: the Dask scheduler was lost"), [])
